/*
 * Makes a tree of a call graph, on the assumption that a function behaves alike whoever calls it.
 *
 * A visit is one place in the tree where a function appears, with a share of all its work. Visits
 * are expanded from the root while they are large enough to see. Then each pair that has no visit
 * gets one. Last, the file's values are dealt out over the visits in proportion to their shares.
 */
#include <math.h>
#include <stdlib.h>

#include "server/analysis/import/call_graph.h"
#include "server/analysis/view.h"

/* The tree's size follows the graph's, and a small graph is expanded in full. */
#define SPARE_PAIRS 1000
#define VISITS_PER_PAIR 8
#define MOST_VISITS (FP_MAX_NODES / 4)

/* A share for a visit that only shows that its pair exists. */
#define LEAST_SHARE 1e-12

struct visit {
	uint32_t node, function;
	uint32_t pair; /* that leads to it; FP_NONE for the root */
	double share;
};

/* Deals out a value over visits. Rounding the running sum keeps the parts whole and their sum
 * exact. */
struct dealer {
	double shares, dealt_shares;
};

struct function {
	uint32_t first_pair, pair_count; /* those that it calls, the costliest first */
	double weight;                   /* of all the calls of it */
	uint32_t largest_visit;          /* FP_NONE if it has none */
	bool is_called;
	struct dealer dealer;
};

struct estimate {
	struct fp_call_graph *graph;
	struct fp_reading *reading;
	struct function *functions;
	struct dealer *pairs;
	FP_ARRAY(struct visit) visits;
};

static double weight_of(const struct fp_graph_pair *pair)
{
	return pair->caller != pair->callee ? fmax(pair->total.of[0], 0) : 0;
}

static int by_caller_then_weight(const void *left, const void *right)
{
	const struct fp_graph_pair *a = left;
	const struct fp_graph_pair *b = right;

	if (a->caller != b->caller) {
		return a->caller < b->caller ? -1 : 1;
	}
	if (weight_of(a) != weight_of(b)) {
		return weight_of(a) > weight_of(b) ? -1 : 1;
	}
	return (a->callee > b->callee) - (a->callee < b->callee);
}

/* Adds to the root's call of `function`, if nothing else calls that. */
static bool add_to_root(struct estimate *estimate, uint32_t function, struct fp_costs costs)
{
	if (function == 0 || estimate->functions[function].is_called) {
		return true;
	}

	struct fp_graph_pair *pair =
		fp_call_graph_pair(estimate->graph, estimate->reading, 0, function);
	if (pair != NULL) {
		fp_costs_add(&pair->total, &costs);
	}
	return pair != NULL;
}

/* {main} calls whatever nothing else does, at the cost of that function and its callees. */
static bool connect_roots(struct estimate *estimate)
{
	const struct fp_call_graph *graph = estimate->graph;
	const size_t pair_count = graph->pairs.count;
	bool ok = true;

	for (size_t i = 0; i < pair_count; i++) {
		const struct fp_graph_pair *pair = &graph->pairs.items[i];

		estimate->functions[pair->callee].is_called |= pair->caller != pair->callee;
	}
	for (uint32_t i = 0; ok && i < graph->functions.count; i++) {
		ok = add_to_root(estimate, i, graph->functions.items[i].self);
	}
	for (size_t i = 0; ok && i < pair_count; i++) {
		const struct fp_graph_pair pair = graph->pairs.items[i];

		ok = pair.caller == pair.callee || add_to_root(estimate, pair.caller, pair.total);
	}
	return ok;
}

static void index_pairs(struct estimate *estimate)
{
	struct fp_call_graph *graph = estimate->graph;

	fp_array_sort(&graph->pairs, by_caller_then_weight);
	for (uint32_t i = 0; i < graph->pairs.count; i++) {
		const struct fp_graph_pair *pair = &graph->pairs.items[i];
		struct function *caller = &estimate->functions[pair->caller];

		caller->first_pair = caller->pair_count++ == 0 ? i : caller->first_pair;
		estimate->functions[pair->callee].weight += weight_of(pair);
	}
	for (size_t i = 0; i < graph->functions.count; i++) {
		estimate->functions[i].largest_visit = FP_NONE;
	}
}

static void add_visit(struct estimate *estimate, struct visit visit)
{
	struct function *function = &estimate->functions[visit.function];

	if (!fp_array_reserve(&estimate->visits, 1)) {
		return;
	}
	if (function->largest_visit == FP_NONE ||
	    visit.share > estimate->visits.items[function->largest_visit].share) {
		function->largest_visit = (uint32_t)estimate->visits.count;
	}
	function->dealer.shares += visit.share;
	if (visit.pair != FP_NONE) {
		estimate->pairs[visit.pair].shares += visit.share;
	}
	fp_array_add(&estimate->visits, visit);
}

/* Adds a visit under `node` for the calls of a pair, of which that node made `share`. */
static void call(struct estimate *estimate, uint32_t node, uint32_t pair_index, double share)
{
	const struct fp_graph_pair *pair = &estimate->graph->pairs.items[pair_index];
	uint32_t frame = estimate->graph->functions.items[pair->callee].frame;
	double weight = weight_of(pair);

	share = weight > 0 ? share * weight / estimate->functions[pair->callee].weight : 0;
	add_visit(estimate, (struct visit){fp_builder_child(&estimate->reading->out, node, frame),
	                                   pair->callee, pair_index, fmax(share, LEAST_SHARE)});
}

static void expand(struct estimate *estimate)
{
	const struct fp_call_graph *graph = estimate->graph;
	const size_t size = graph->pairs.count + SPARE_PAIRS;
	const size_t most = FP_MIN(size * VISITS_PER_PAIR, MOST_VISITS);
	double whole = 0;

	for (size_t i = 0; i < graph->functions.count; i++) {
		whole += fabs(graph->functions.items[i].self.of[0]);
	}
	const double least = whole / (double)size;

	add_visit(estimate, (struct visit){0, 0, FP_NONE, 1});
	for (size_t i = 0; i < estimate->visits.count && estimate->visits.count < most; i++) {
		const struct visit visit = estimate->visits.items[i];
		const struct function *function = &estimate->functions[visit.function];
		const uint32_t end = function->first_pair + function->pair_count;

		for (uint32_t pair = function->first_pair;
		     pair < end && visit.share * weight_of(&graph->pairs.items[pair]) > least;
		     pair++) {
			call(estimate, visit.node, pair, visit.share);
		}
	}
}

/* Gives a visit to each pair that has none, under the largest visit of its caller. */
static void complete(struct estimate *estimate)
{
	const struct fp_call_graph *graph = estimate->graph;
	uint32_t unreached = 0;

	for (size_t i = 0; i < estimate->visits.count; i++) {
		struct function *function =
			&estimate->functions[estimate->visits.items[i].function];
		const struct visit largest = estimate->visits.items[function->largest_visit];

		for (; function->pair_count > 0; function->pair_count--, function->first_pair++) {
			if (estimate->pairs[function->first_pair].shares == 0) {
				call(estimate, largest.node, function->first_pair,
				     largest.share / function->dealer.shares);
			}
		}
		/* Functions that only call each other are reached from nowhere. */
		while (i + 1 == estimate->visits.count && ++unreached < graph->functions.count) {
			if (estimate->functions[unreached].largest_visit == FP_NONE) {
				uint32_t node =
					fp_builder_child(&estimate->reading->out, 0,
				                         graph->functions.items[unreached].frame);
				add_visit(estimate, (struct visit){node, unreached, FP_NONE, 1});
			}
		}
	}
}

/* The stretch from 0 to 1 that is the next visit's. */
struct part {
	double from, to;
};

static struct part next_part(struct dealer *dealer, double share)
{
	double from = dealer->dealt_shares / dealer->shares;

	dealer->dealt_shares += share;
	return (struct part){from, dealer->dealt_shares / dealer->shares};
}

static double part_of(double value, struct part part)
{
	return round(value * part.to) - round(value * part.from);
}

static void deal(struct estimate *estimate, const struct visit *visit)
{
	const struct fp_call_graph *graph = estimate->graph;
	const struct fp_graph_function *function = &graph->functions.items[visit->function];
	double **columns = estimate->reading->out.profile.self;
	struct part part = next_part(&estimate->functions[visit->function].dealer, visit->share);

	for (uint32_t i = 0; i < graph->cost_count; i++) {
		double self = part_of(function->self.of[i] * graph->units[i], part);

		columns[graph->metrics[i]][visit->node] += self;
	}
	if (visit->pair == FP_NONE) {
		return;
	}

	const struct fp_graph_pair *pair = &graph->pairs.items[visit->pair];
	part = next_part(&estimate->pairs[visit->pair], visit->share);
	if (graph->counts_calls) {
		columns[FP_METRIC_CALLS][visit->node] += part_of(pair->calls, part);
	}
	/* The cost of a recursive call is already in the total of the outer one. */
	if (function->is_nested || pair->caller == pair->callee || pair->callee == 0) {
		return;
	}
	for (uint32_t i = 0; i < graph->cost_count; i++) {
		columns[fp_metrics[graph->metrics[i]].pair_totals][visit->node] +=
			part_of(pair->total.of[i] * graph->units[i], part);
	}
}

/* No pair leads to the root, so its totals are its own costs and those of its calls. */
static void total_root(const struct fp_call_graph *graph, struct fp_profile *profile)
{
	struct fp_costs total = graph->functions.items[0].self;

	for (size_t i = 0; i < graph->pairs.count && graph->pairs.items[i].caller == 0; i++) {
		if (graph->pairs.items[i].callee != 0) {
			fp_costs_add(&total, &graph->pairs.items[i].total);
		}
	}
	for (uint32_t i = 0; i < graph->cost_count; i++) {
		profile->self[fp_metrics[graph->metrics[i]].pair_totals][0] =
			round(total.of[i] * graph->units[i]);
	}
	if (graph->counts_calls) {
		profile->self[FP_METRIC_CALLS][0] = profile->counters[FP_COUNTER_REQUESTS];
	}
}

bool fp_call_graph_estimate(struct fp_call_graph *graph, struct fp_reading *reading)
{
	struct fp_error *error = reading->error;
	struct estimate estimate = {
		.graph = graph,
		.reading = reading,
		.functions =
			fp_array_create(graph->functions.count, sizeof(struct function), error),
		.pairs = fp_array_create(graph->pairs.count + graph->functions.count,
	                                 sizeof(struct dealer), error),
	};
	bool ok = estimate.functions != NULL && estimate.pairs != NULL && connect_roots(&estimate);

	if (ok) {
		index_pairs(&estimate);
		expand(&estimate);
		complete(&estimate);
		ok = fp_check(error, estimate.visits.failed ? FP_NO_MEMORY : reading->out.status,
		              reading->file->name);
	}
	for (size_t i = 0; ok && i < estimate.visits.count; i++) {
		deal(&estimate, &estimate.visits.items[i]);
	}
	if (ok) {
		total_root(graph, &reading->out.profile);
		reading->out.profile.flags |= FP_FLAG_ESTIMATED;
	}
	free(estimate.functions);
	free(estimate.pairs);
	fp_array_finish(&estimate.visits);
	return ok;
}
