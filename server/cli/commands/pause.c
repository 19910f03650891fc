#include "server/cli/fleet.h"

static int run(const struct fp_arguments *arguments, struct fp_error *error)
{
	return fp_fleet_pause_or_resume(arguments, "Paused", error);
}

const struct fp_command fp_command_pause = {
	.name = "pause",
	.operands = "[SELECTION]",
	.summary = "stop agents from recording, with no restart",
	.details =
		"The selection picks agents by their labels; with none, all are paused. It holds\n"
		"for agents that start later too, until \"fleetprof resume\". Agents on UDP can't\n"
		"be reached.\n"
		"\n"
		"  fleetprof pause app=shop host=web-3\n",
	.options = (const struct fp_option[]){FP_OPTION_JSON, {0}},
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = run,
};
