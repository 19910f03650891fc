/*
 * A profile as callgrind and XHProf hold it: functions, and pairs of a caller and a callee.
 *
 * Which stacks ran can't be known from pairs, so the tree that is made of them is an estimate, and
 * is flagged as one. Yet it is exact wherever the file is: over all nodes, each function's own
 * costs add up to the file's, and so do each pair's calls and its totals, which have columns of
 * their own (see `pair_totals` in proto/schema.h).
 */
#ifndef FP_SERVER_ANALYSIS_IMPORT_CALL_GRAPH_H
#define FP_SERVER_ANALYSIS_IMPORT_CALL_GRAPH_H

#include "proto/array.h"
#include "server/analysis/import/reading.h"

#define FP_GRAPH_COSTS 6

/* Values in the file's own units, in the order of the graph's `metrics`. */
struct fp_costs {
	double of[FP_GRAPH_COSTS];
};

static inline void fp_costs_add(struct fp_costs *sum, const struct fp_costs *costs)
{
	for (int i = 0; i < FP_GRAPH_COSTS; i++) {
		sum->of[i] += costs->of[i];
	}
}

struct fp_graph_function {
	uint32_t frame;
	bool is_nested; /* it stands for the calls of its frame from inside another call of it */
	struct fp_costs self;
};

struct fp_graph_pair {
	uint32_t caller, callee;
	double calls;
	struct fp_costs total;
};

/* Zeroed, it is empty. Running out of room is recorded in the reading's builder. */
struct fp_call_graph {
	enum fp_metric metrics[FP_GRAPH_COSTS]; /* stacks are estimated by the first */
	double units[FP_GRAPH_COSTS];           /* what each is multiplied by */
	uint32_t cost_count;
	bool counts_calls;

	FP_ARRAY(struct fp_graph_function) functions; /* the first is {main} */
	FP_ARRAY(struct fp_graph_pair) pairs;
	struct fp_index function_index, pair_index;
};

/* Once the metrics are set: starts the reading's profile, and adds {main}. */
bool fp_call_graph_start(struct fp_call_graph *graph, struct fp_reading *reading);
void fp_call_graph_finish(struct fp_call_graph *graph);

/* Each finds or adds, and gives FP_NONE or NULL on failure. `level` counts recursion from 0. */
uint32_t fp_call_graph_function(struct fp_call_graph *graph, struct fp_reading *reading,
                                uint32_t frame, uint32_t level);
struct fp_graph_pair *fp_call_graph_pair(struct fp_call_graph *graph, struct fp_reading *reading,
                                         uint32_t caller, uint32_t callee);

/* Takes "@2" or "'2" off the end of a name, if `mark` is that sign, and returns the number or 0. */
uint32_t fp_take_recursion_level(struct fp_slice *name, char mark);

/* Fills the reading's profile with the tree. */
bool fp_call_graph_estimate(struct fp_call_graph *graph, struct fp_reading *reading);

#endif
