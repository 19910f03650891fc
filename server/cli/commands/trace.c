#include <stdio.h>

#include "server/cli/fleet.h"

static int cancel(const struct fp_arguments *arguments, const char *id, struct fp_error *error)
{
	struct fp_buffer target = {0};

	fp_write_text(&target, "/api/trace/cancel");
	fp_remote_write_parameter(&target, "order", id);
	cJSON *answer = fp_client_ask_once(arguments, "POST", &target, error);
	const bool ok = answer != NULL;
	if (ok && !fp_table_print_json(arguments, answer)) {
		printf("Cancelled the order %s.\n", id);
	}
	cJSON_Delete(answer);
	return ok ? 0 : FP_EXIT_FAILED;
}

static int trace(const struct fp_arguments *arguments, struct fp_error *error)
{
	const char *cancelled = fp_argument(arguments, "cancel");

	return cancelled != NULL ? cancel(arguments, cancelled, error)
	                         : fp_fleet_request(arguments, "traces", error);
}

static const struct fp_option trace_options[] = {
	{"next", "N", "how many requests to trace, across the fleet", .fallback = "1"},
	FP_OPTION_PATH,
	{"ttl", "DURATION", "give up after this long", .fallback = "10m"},
	{"wait", .help = "print each trace's id as it arrives, until all have"},
	{"cancel", "ID", .help = "end an earlier order for traces or heap snapshots"},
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
