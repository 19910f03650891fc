/* The answer of `fleetprof check`, for a person. `path` is the budget's. */
#ifndef FP_SERVER_CLI_COMMANDS_CHECK_PRINT_H
#define FP_SERVER_CLI_COMMANDS_CHECK_PRINT_H

#include "server/base/cjson.h"

void fp_check_print_text(const cJSON *answer, const char *path);

/* For a comment on a pull request, or a CI job's summary. */
void fp_check_print_markdown(const cJSON *answer);

#endif
