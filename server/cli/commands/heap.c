#include "server/cli/fleet.h"

static int heap(const struct fp_arguments *arguments, struct fp_error *error)
{
	return fp_fleet_request(arguments, "newest snapshot", error);
}

static const struct fp_option heap_options[] = {
	{"next", "N", "how many snapshots to take, across the fleet", .fallback = "1"},
	FP_OPTION_PATH,
	{"ttl", "DURATION", "give up after this long", .fallback = "10m"},
	{"wait", .help = "print each snapshot's id as it arrives, until all have"},
	FP_OPTION_JSON,
	{0},
};

const struct fp_command fp_command_heap = {
	.name = "heap",
	.operands = "[SELECTION]",
	.summary = "ask the fleet who holds the memory in its next requests or jobs",
	.details = "Each snapshot is taken near its request's peak. The selection picks agents by\n"
		   "their labels, and may name one route. Agents on UDP can't be reached.\n"
		   "\n"
		   "  fleetprof heap --wait app=shop route=SendInvoice\n"
		   "  fleetprof top 'kind=heap route=SendInvoice'\n",
	.options = heap_options,
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = heap,
};
