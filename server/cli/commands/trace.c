#include "server/cli/fleet.h"

static int trace(const struct fp_arguments *arguments, struct fp_error *error)
{
	return fp_fleet_request(arguments, "traces", error);
}

static const struct fp_option trace_options[] = {
	{"next", "N", "how many requests to trace, across the fleet", .fallback = "1"},
	FP_OPTION_PATH,
	{"ttl", "DURATION", "give up after this long", .fallback = "10m"},
	{"wait", .help = "print each trace's id as it arrives, until all have"},
	FP_OPTION_JSON,
	{0},
};

const struct fp_command fp_command_trace = {
	.name = "trace",
	.operands = "[SELECTION]",
	.summary = "ask the fleet for exact traces of its next requests",
	.details = "The selection picks agents by their labels, and may name one route. Agents on\n"
		   "UDP can't be reached.\n"
		   "\n"
		   "  fleetprof trace --next 5 --path '/cart*' app=shop\n",
	.options = trace_options,
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = trace,
};
