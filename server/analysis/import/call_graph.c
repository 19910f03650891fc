#include "server/analysis/import/call_graph.h"

#include <ctype.h>

#define LEVEL_DIGITS 6

bool fp_call_graph_start(struct fp_call_graph *graph, struct fp_reading *reading)
{
	uint32_t mask = graph->counts_calls ? FP_BIT(FP_METRIC_CALLS) : 0;

	for (uint32_t i = 0; i < graph->cost_count; i++) {
		mask |= FP_BIT(graph->metrics[i]) |
		        FP_BIT(fp_metrics[graph->metrics[i]].pair_totals);
	}
	fp_reading_start(reading, mask);
	return fp_call_graph_function(graph, reading, 0, 0) != FP_NONE;
}

void fp_call_graph_finish(struct fp_call_graph *graph)
{
	fp_array_finish(&graph->functions);
	fp_array_finish(&graph->pairs);
	fp_index_finish(&graph->function_index);
	fp_index_finish(&graph->pair_index);
}

/* Whether the entry at `position` is there, and the profile is still whole. */
static bool check_room(struct fp_reading *reading, uint32_t position, size_t count)
{
	if (count > FP_MAX_PAIRS) {
		return fp_fail_as(reading->error, FP_FAULT_TOO_LARGE,
		                  "%s has more than the limit of %u functions or pairs of them",
		                  reading->file->name, FP_MAX_PAIRS);
	}
	return fp_check(reading->error, position < count ? reading->out.status : FP_NO_MEMORY,
	                reading->file->name);
}

uint32_t fp_call_graph_function(struct fp_call_graph *graph, struct fp_reading *reading,
                                uint32_t frame, uint32_t level)
{
	uint32_t count = (uint32_t)graph->functions.count;
	uint32_t index = fp_index_add(&graph->function_index, (uint64_t)level << 32 | frame, count);

	if (index == count) {
		fp_array_add(&graph->functions,
		             (struct fp_graph_function){.frame = frame, .is_nested = level > 0});
	}
	return check_room(reading, index, graph->functions.count) ? index : FP_NONE;
}

struct fp_graph_pair *fp_call_graph_pair(struct fp_call_graph *graph, struct fp_reading *reading,
                                         uint32_t caller, uint32_t callee)
{
	uint32_t count = (uint32_t)graph->pairs.count;
	uint32_t index = fp_index_add(&graph->pair_index, (uint64_t)caller << 32 | callee, count);

	if (index < count) {
		return &graph->pairs.items[index];
	}
	fp_array_add(&graph->pairs, (struct fp_graph_pair){.caller = caller, .callee = callee});
	return check_room(reading, index, graph->pairs.count) ? &graph->pairs.items[index] : NULL;
}

uint32_t fp_take_recursion_level(struct fp_slice *name, char mark)
{
	uint32_t level = 0;
	uint32_t place = 1;

	for (size_t at = name->size; at > 1 && name->size - at <= LEVEL_DIGITS; at--, place *= 10) {
		char byte = name->text[at - 1];

		if (byte == mark && level > 0) {
			name->size = at - 1;
			return level;
		}
		if (!isdigit((unsigned char)byte)) {
			break;
		}
		level += place * (uint32_t)(byte - '0');
	}
	return 0;
}
