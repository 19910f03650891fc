/* What the commands that steer the agents share: trace, heap, token, pause and resume. */
#ifndef FP_SERVER_CLI_FLEET_H
#define FP_SERVER_CLI_FLEET_H

#include "server/cli/table.h"

#define FP_OPTION_PATH                                                                             \
	{                                                                                          \
		"path", "PATTERN", "only for requests whose path matches, such as /api/*", NULL, 0 \
	}

/* Posts the command's own options and its selection to /api/COMMAND. */
cJSON *fp_fleet_post(const struct fp_arguments *arguments, struct fp_error *error);

/* "1 agent" or "3 agents": those that an answer says were reached. */
struct fp_short_text fp_fleet_agents(const cJSON *answer);

/* Warns of agents that are out of reach, and fails if all that were meant are. */
bool fp_fleet_check_reach(const cJSON *answer, struct fp_error *error);

/* Runs trace or heap. `what` names what arrives. Returns the exit status. */
int fp_fleet_request(const struct fp_arguments *arguments, const char *what,
                     struct fp_error *error);

/* Runs pause or resume. `done` is "Paused" or "Resumed". Returns the exit status. */
int fp_fleet_pause_or_resume(const struct fp_arguments *arguments, const char *done,
                             struct fp_error *error);

#endif
