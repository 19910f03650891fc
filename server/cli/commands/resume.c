#include "server/cli/fleet.h"

static int run(const struct fp_arguments *arguments, struct fp_error *error)
{
	return fp_fleet_pause_or_resume(arguments, "Resumed", error);
}

const struct fp_command fp_command_resume = {
	.name = "resume",
	.operands = "[SELECTION]",
	.summary = "let paused agents record again",
	.details = "The latest pause or resume that matches an agent is the one that holds.\n",
	.options = (const struct fp_option[]){FP_OPTION_JSON, {0}},
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = run,
};
