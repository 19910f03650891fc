#include "server/cli/fleet.h"

#include <stdio.h>

cJSON *fp_fleet_post(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_buffer target = {0};

	fp_write_format(&target, "/api/%s", arguments->command->name);
	fp_client_write_options(&target, arguments);
	fp_client_write_selection(&target, arguments);
	return fp_client_ask_once(arguments, "POST", &target, error);
}

struct fp_short_text fp_fleet_agents(const cJSON *answer)
{
	const double count = fp_field_number(answer, "agents");
	struct fp_short_text text;

	snprintf(text.text, sizeof(text.text), "%.0f agent%s", count, count == 1 ? "" : "s");
	return text;
}

bool fp_fleet_check_reach(const cJSON *answer, struct fp_error *error)
{
	const double reached = fp_field_number(answer, "agents");
	const double unreachable = fp_field_number(answer, "unreachable");

	if (unreachable > 0) {
		fp_fail(error,
		        "%.0f matching agent%s on UDP, which can't be reached: use a unix:// "
		        "socket with a relay",
		        unreachable, unreachable == 1 ? " is" : "s are");
		if (reached == 0) {
			return false;
		}
		fprintf(stderr, "%s.\n", error->message);
	} else if (reached == 0) {
		fputs("No matching agent is connected now. Those that connect later will be "
		      "told.\nAn agent's labels are app, release, host and those of "
		      "profiler.labels, but not those of profiler_label().\n",
		      stderr);
	}
	return true;
}

int fp_fleet_pause_or_resume(const struct fp_arguments *arguments, const char *done,
                             struct fp_error *error)
{
	cJSON *answer = fp_fleet_post(arguments, error);

	if (answer != NULL && !fp_table_print_json(arguments, answer)) {
		printf("%s %s.\n", done, fp_fleet_agents(answer).text);
	}
	const bool ok = answer != NULL && fp_fleet_check_reach(answer, error);
	cJSON_Delete(answer);
	return ok ? 0 : FP_EXIT_FAILED;
}
