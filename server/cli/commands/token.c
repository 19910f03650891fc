#include <stdio.h>
#include <unistd.h>

#include "server/cli/fleet.h"

static int token(const struct fp_arguments *arguments, struct fp_error *error)
{
	cJSON *answer = fp_fleet_post(arguments, error);

	if (answer == NULL) {
		return FP_EXIT_FAILED;
	}
	if (!fp_table_print_json(arguments, answer)) {
		puts(fp_field_text(answer, "token"));
		if (isatty(STDOUT_FILENO)) {
			fprintf(stderr,
			        "Until %s, a request with this in the header %s\n"
			        "or the cookie fleetprof_trace is traced.\n",
			        fp_field_text(answer, "expires"), fp_field_text(answer, "header"));
		}
	}
	cJSON_Delete(answer);
	return 0;
}

static const struct fp_option token_options[] = {
	{"ttl", "DURATION", "how long it is valid", .fallback = "10m"},
	FP_OPTION_PATH,
	FP_OPTION_JSON,
	{0},
};

const struct fp_command fp_command_token = {
	.name = "token",
	.summary = "print a signed trigger that has a request traced",
	.details =
		"The collector's FLEETPROF_SECRET must be the agents' profiler.secret. The\n"
		"traced response has the profile's id in the header X-Fleetprof-Id.\n"
		"\n"
		"  curl -i -H \"X-Fleetprof-Trace: $(fleetprof token)\" https://example.com/cart\n",
	.options = token_options,
	.uses_server = true,
	.run = token,
};
