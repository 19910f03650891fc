#include "agent/core/snapshot.h"

#include <math.h>
#include <string.h>

/* A large trace rounds its times more: that packs to half the size. */
#define LARGE_TRACE_NODES 4096
#define FINE_STEP_NS 10
#define COARSE_STEP_NS 100
#define SAMPLE_STEP_NS 1000

void fp_snapshot_count(struct fp_profile *profile, enum fp_counter counter, double value)
{
	profile->counters[counter] = value;
	profile->counter_mask |= FP_BIT(counter);
}

static double *column(const struct fp_recorder *recorder, enum fp_metric metric)
{
	return recorder->columns + (size_t)metric * recorder->tree.count;
}

/*
 * A column starts as another name for one that it nearly equals, and is copied when it first
 * differs. Most never do, which spares their memory.
 */
static double *writable(const struct fp_recorder *recorder, struct fp_profile *profile,
                        enum fp_metric metric)
{
	double *own = column(recorder, metric);

	if (profile->self[metric] != own) {
		memcpy(own, profile->self[metric], profile->node_count * sizeof(*own));
		profile->self[metric] = own;
	}
	return own;
}

static void take_cpu(const struct fp_recorder *recorder, struct fp_profile *profile, double step_ns)
{
	const struct fp_tree *tree = &recorder->tree;

	profile->self[FP_METRIC_CPU_NS] = profile->self[FP_METRIC_WALL_NS];
	for (uint32_t i = 1; i < tree->detail_count; i++) {
		const struct fp_node_detail *detail = &tree->details[i];
		if (detail->wait_ns > 0) {
			double *cpu_ns =
				&writable(recorder, profile, FP_METRIC_CPU_NS)[detail->node];
			*cpu_ns = fmax(*cpu_ns - rint((double)detail->wait_ns / step_ns) * step_ns,
			               0);
		}
	}
}

static void take_samples(const struct fp_recorder *recorder, struct fp_profile *profile)
{
	double *wall_ns = profile->self[FP_METRIC_WALL_NS] = column(recorder, FP_METRIC_WALL_NS);
	double *samples = profile->self[FP_METRIC_SAMPLES] = column(recorder, FP_METRIC_SAMPLES);

	for (uint32_t node = 0; node < profile->node_count; node++) {
		samples[node] = (double)recorder->tree.nodes[node].runs;
		wall_ns[node] = samples[node] * (double)recorder->sample_ns;
		recorder->lines.call_lines[node] = recorder->tree.nodes[node].line;
	}
	profile->flags |= recorder->sample_ns == 0 ? FP_FLAG_UNSAMPLED : 0;
	take_cpu(recorder, profile, SAMPLE_STEP_NS);
}

static const struct fp_call_cost *cost_of(const struct fp_recorder *recorder,
                                          const struct fp_node *node, enum fp_frame_kind kind)
{
	bool runs_php = kind == FP_FRAME_USER || kind == FP_FRAME_FILE;

	return &recorder->costs[!runs_php                          ? FP_PATH_INTERNAL
	                        : node->key & FP_KEY_IS_NO_ADDRESS ? FP_PATH_CLOSURE
	                                                           : FP_PATH_DECLARED];
}

/* Of a node with its callees: as recorded, and with the tracer's cost taken out. */
struct total {
	double ticks, ns;
};

/* A recording has no use for the columns of pairs. */
static struct total *totals_of(const struct fp_recorder *recorder)
{
	_Static_assert(FP_METRIC_PAIR_CPU_NS == FP_METRIC_PAIR_WALL_NS + 1, "they are one array");
	return (struct total *)column(recorder, FP_METRIC_PAIR_WALL_NS);
}

/*
 * The nodes don't fit in the cache, so this is the only pass over them.
 *
 * Each call's cost is taken out, part from its own time and part from its caller's. No call is left
 * with less than an empty one takes. What a node has too little time for comes out of its caller's,
 * but goes no further up.
 */
static void take_nodes(const struct fp_recorder *recorder, struct fp_profile *profile,
                       double ns_per_tick, double step_ns)
{
	const struct fp_tree *tree = &recorder->tree;
	double *wall_ns = profile->self[FP_METRIC_WALL_NS] = column(recorder, FP_METRIC_WALL_NS);
	double *calls = profile->self[FP_METRIC_CALLS] = column(recorder, FP_METRIC_CALLS);
	double *bytes = column(recorder, FP_METRIC_MEMORY_BYTES);
	struct total *totals = totals_of(recorder);
	const double steps_per_tick = ns_per_tick / step_ns;
	double runs_of_kind[FP_FRAME_KIND_COUNT] = {0};
	double raw_ticks = (double)recorder->skipped_ticks;
	double exact_steps = 0;
	int64_t given_steps = 0;

	/* Until a node's turn, its wall time holds the ticks that its callees cost it. */
	memset(wall_ns, 0, tree->count * sizeof(*wall_ns));
	memset(totals, 0, tree->count * sizeof(*totals));
	for (uint32_t i = tree->count; i-- > 0;) {
		const struct fp_node *node = &tree->nodes[i];
		double runs = (double)(int64_t)node->runs;
		double ticks = (double)(int64_t)node->ticks;
		enum fp_frame_kind kind = recorder->frames.all[tree->frame[i]].kind;
		const struct fp_call_cost *cost = cost_of(recorder, node, kind);
		double least_ticks = FP_MIN(runs * cost->least, ticks);
		double less_own_cost = ticks - runs * cost->in_callee;
		double own_ticks = FP_MAX(less_own_cost - wall_ns[i], least_ticks);
		double shortfall = FP_MAX(least_ticks, less_own_cost) - less_own_cost;
		wall_ns[tree->parent[i]] += runs * cost->in_caller + shortfall;
		/* Each node's rounding error goes to the next, so that totals stay exact. */
		exact_steps += own_ticks * steps_per_tick;
		int64_t steps = llrint(exact_steps);
		wall_ns[i] = (double)(steps - given_steps) * step_ns;
		struct total total = {totals[i].ticks + ticks, totals[i].ns + wall_ns[i]};
		totals[tree->parent[i]].ticks += total.ticks;
		totals[tree->parent[i]].ns += total.ns;
		totals[i] = total;
		recorder->lines.call_lines[i] = node->line;
		given_steps = steps;
		calls[i] = runs;
		bytes[i] = (double)node->bytes;
		raw_ticks += ticks;
		runs_of_kind[kind] += runs;
	}
	profile->self[FP_METRIC_MEMORY_BYTES] = recorder->has_memory ? bytes : NULL;
	fp_snapshot_count(profile, FP_COUNTER_HOOK_NS,
	                  fmax(raw_ticks * ns_per_tick - exact_steps * step_ns, 0));
	if (!(profile->flags & (FP_FLAG_OVERFLOW | FP_FLAG_TOO_DEEP))) {
		fp_snapshot_count(profile, FP_COUNTER_USER_CALLS, runs_of_kind[FP_FRAME_USER]);
		fp_snapshot_count(profile, FP_COUNTER_INTERNAL_CALLS,
		                  runs_of_kind[FP_FRAME_INTERNAL]);
	}
}

static void adjust(const struct fp_recorder *recorder, struct fp_profile *profile,
                   enum fp_metric metric, uint32_t node, double change)
{
	if (change != 0) {
		writable(recorder, profile, metric)[node] += change;
	}
}

static void take_outcomes(const struct fp_recorder *recorder, struct fp_profile *profile)
{
	const struct fp_tree *tree = &recorder->tree;

	profile->self[FP_METRIC_RETURNS] = profile->self[FP_METRIC_CALLS];
	profile->self[FP_METRIC_RESUMES] = (double *)recorder->zeros;
	profile->self[FP_METRIC_THROWS] = (double *)recorder->zeros;
	for (const struct fp_call *call = recorder->top; call > recorder->root; call--) {
		adjust(recorder, profile, FP_METRIC_RETURNS, (uint32_t)(call->node - tree->nodes),
		       fp_call_origin(call) <= FP_CALL_ENGINE ? -1 : 0);
	}
	for (uint32_t i = 1; i < tree->detail_count; i++) {
		const struct fp_node_detail *detail = &tree->details[i];
		double resumes = (double)detail->resumes;
		adjust(recorder, profile, FP_METRIC_RETURNS, detail->node,
		       (double)-detail->unreturned);
		adjust(recorder, profile, FP_METRIC_THROWS, detail->node, (double)detail->throws);
		if (resumes > 0) {
			writable(recorder, profile, FP_METRIC_RETURNS);
			adjust(recorder, profile, FP_METRIC_RESUMES, detail->node, resumes);
			adjust(recorder, profile, FP_METRIC_CALLS, detail->node, -resumes);
			if (recorder->frames.all[tree->frame[detail->node]].kind == FP_FRAME_USER &&
			    (profile->counter_mask & FP_BIT(FP_COUNTER_USER_CALLS))) {
				profile->counters[FP_COUNTER_USER_CALLS] -= resumes;
			}
		}
	}
}

static void take_allocations(const struct fp_recorder *recorder, struct fp_profile *profile)
{
	const struct fp_tree *tree = &recorder->tree;
	double count = 0;
	double bytes = 0;

	profile->self[FP_METRIC_ALLOCATIONS] = (double *)recorder->zeros;
	profile->self[FP_METRIC_ALLOCATED_BYTES] = (double *)recorder->zeros;
	profile->self[FP_METRIC_LIVE_BYTES] =
		recorder->lacks_live_bytes ? NULL : (double *)recorder->zeros;
	for (uint32_t i = 1; i < tree->detail_count; i++) {
		const struct fp_node_detail *detail = &tree->details[i];
		adjust(recorder, profile, FP_METRIC_ALLOCATIONS, detail->node,
		       (double)detail->allocations);
		adjust(recorder, profile, FP_METRIC_ALLOCATED_BYTES, detail->node,
		       (double)detail->allocated_bytes);
		if (!recorder->lacks_live_bytes) {
			adjust(recorder, profile, FP_METRIC_LIVE_BYTES, detail->node,
			       (double)detail->live_bytes);
		}
		count += (double)detail->allocations;
		bytes += (double)detail->allocated_bytes;
	}
	fp_snapshot_count(profile, FP_COUNTER_ALLOCATIONS, count);
	fp_snapshot_count(profile, FP_COUNTER_ALLOCATED_BYTES, bytes);
	fp_snapshot_count(profile, FP_COUNTER_FREES, (double)recorder->frees);
	fp_snapshot_count(profile, FP_COUNTER_REALLOCATIONS, (double)recorder->reallocations);
}

static struct fp_line place_of(const struct fp_line_count *count)
{
	return (struct fp_line){.node = (uint32_t)count->key >> 1,
	                        .line = (uint32_t)(count->key >> 32),
	                        .is_call = count->key & 1};
}

static void take_sampled_lines(const struct fp_recorder *recorder)
{
	const struct fp_line_table *table = &recorder->lines;

	for (uint32_t i = 0; i < table->count; i++) {
		struct fp_line *entry = &table->entries[i];
		double wall_ns = (double)(table->all[i].runs * recorder->sample_ns);

		*entry = place_of(&table->all[i]);
		entry->values[FP_LINE_SAMPLES] = (double)table->all[i].runs;
		entry->values[FP_LINE_WALL_NS] = wall_ns;
		entry->values[FP_LINE_CPU_NS] =
			fmax(wall_ns - rint((double)table->all[i].time / SAMPLE_STEP_NS) *
		                               SAMPLE_STEP_NS,
		             0);
	}
}

/* Adds `ticks` to the lines of the calls that are still open. */
static void shift_open_lines(const struct fp_recorder *recorder, uint64_t ticks)
{
	for (const struct fp_call *call = recorder->top; call > recorder->root; call--) {
		if (call->site != NULL) {
			call->site->time += ticks;
		}
	}
}

/* A line has the share of its node's time, less the tracer's cost, that it has of the node's ticks.
 */
static void take_traced_lines(const struct fp_recorder *recorder, double step_ns)
{
	const struct fp_line_table *table = &recorder->lines;
	const struct fp_tree *tree = &recorder->tree;
	const struct total *totals = totals_of(recorder);

	/* A trace has no samples, so that column is free. */
	fp_line_table_sort(table, (uint32_t *)column(recorder, FP_METRIC_SAMPLES), tree->count);
	shift_open_lines(recorder, fp_recorder_charged_ticks(recorder));
	for (uint32_t i = 0; i < table->count; i++) {
		struct fp_line entry = place_of(&table->all[i]);
		const struct fp_node *node = &tree->nodes[entry.node];
		double cost =
			cost_of(recorder, node, recorder->frames.all[tree->frame[entry.node]].kind)
				->in_callee;
		double runs = (double)(int64_t)table->all[i].runs;
		double ticks = (double)(int64_t)table->all[i].time - runs * cost;
		double all_ticks = totals[entry.node].ticks - (double)(int64_t)node->runs * cost;
		double share =
			all_ticks > 0 ? ticks / all_ticks : runs / FP_MAX((double)node->runs, 1);

		entry.values[FP_LINE_CALLS] = runs;
		entry.values[FP_LINE_WALL_NS] =
			rint(FP_MAX(FP_MIN(share, 1), 0) * totals[entry.node].ns / step_ns) *
			step_ns;
		table->entries[table->all[i].place] = entry;
	}
	shift_open_lines(recorder, -fp_recorder_charged_ticks(recorder));
}

static void take_lines(const struct fp_recorder *recorder, struct fp_profile *profile)
{
	const struct fp_line_table *table = &recorder->lines;

	profile->call_line = table->call_lines;
	profile->lines = table->entries;
	profile->line_count = table->count;
	profile->script = table->script_key != 0 ? table->script : NULL;
}

static void take_events(const struct fp_recorder *recorder, struct fp_profile *profile,
                        double ns_per_tick, uint64_t start_ns)
{
	const struct fp_stamp origin = recorder->origin;
	const double origin_ns = (double)(int64_t)(origin.monotonic_ns - start_ns);

	profile->events = recorder->events;
	profile->event_count = recorder->timeline.count;
	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct fp_moment *moment = &recorder->timeline.moments[i];
		double from = (double)(int64_t)(moment->start_ticks - origin.ticks) * ns_per_tick;
		double to = (double)(int64_t)(moment->end_ticks - origin.ticks) * ns_per_tick;
		uint64_t from_ns = (uint64_t)fmax(origin_ns + from, 0);
		uint64_t to_ns = (uint64_t)fmax(origin_ns + to, 0);
		profile->events[i] = (struct fp_event){.start_ns = from_ns,
		                                       .wall_ns = to_ns - from_ns,
		                                       .node = moment->node,
		                                       .span = moment->span};

		const struct fp_runs *runs = &recorder->timeline.runs[i];
		if (moment->span != FP_NONE && runs->count > 1) {
			profile->events[i].runs = runs->count;
			profile->events[i].busy_ns =
				(uint64_t)((double)runs->busy_ticks * ns_per_tick);
		}
	}
}

void fp_snapshot_take(struct fp_recorder *recorder, uint64_t start_ns, struct fp_profile *profile)
{
	const struct fp_tree *tree = &recorder->tree;
	double ns_per_tick = fp_clock_ns_per_tick(recorder->origin);

	profile->kind = recorder->kind;
	profile->flags |= (tree->overflowed || recorder->frames.overflowed ? FP_FLAG_OVERFLOW : 0) |
	                  (recorder->was_cut ? FP_FLAG_TOO_DEEP : 0);
	profile->frames = recorder->frames.all;
	profile->frame_count = recorder->frames.count;
	profile->spans = recorder->spans.all;
	profile->span_count = recorder->spans.count;
	profile->flags |= recorder->spans.was_cut ? FP_FLAG_SPANS_CUT : 0;
	profile->node_count = tree->count;
	profile->parent = tree->parent;
	profile->frame = tree->frame;
	if (recorder->kind == FP_KIND_TRACE) {
		double step_ns = tree->count > LARGE_TRACE_NODES ? COARSE_STEP_NS : FINE_STEP_NS;
		take_nodes(recorder, profile, ns_per_tick, step_ns);
		take_cpu(recorder, profile, step_ns);
		take_outcomes(recorder, profile);
		take_traced_lines(recorder, step_ns);
	} else {
		take_samples(recorder, profile);
		take_sampled_lines(recorder);
	}
	take_lines(recorder, profile);
	if (recorder->has_allocations) {
		take_allocations(recorder, profile);
	}
	take_events(recorder, profile, ns_per_tick, start_ns);
}

/* Each node's remainder goes to the next, so that totals stay right. */
static void draw_samples(const struct fp_recorder *recorder, double sample_ns,
                         struct fp_profile *profile)
{
	double *cpu_ns = writable(recorder, profile, FP_METRIC_CPU_NS);
	double *wall_ns = profile->self[FP_METRIC_WALL_NS];
	double *samples = column(recorder, FP_METRIC_SAMPLES);
	double left_ns =
		(double)(recorder->last_ticks * FP_HASH_MULTIPLIER >> 40) / (1 << 24) * sample_ns;

	for (uint32_t node = 0; node < profile->node_count; node++) {
		const double cpu_share = wall_ns[node] > 0 ? cpu_ns[node] / wall_ns[node] : 0;
		left_ns += wall_ns[node];
		samples[node] = sample_ns > 0 ? floor(left_ns / sample_ns) : 0;
		wall_ns[node] = samples[node] * sample_ns;
		cpu_ns[node] = rint(wall_ns[node] * cpu_share);
		left_ns -= wall_ns[node];
	}
	memset((void *)profile->self, 0, sizeof(profile->self));
	profile->self[FP_METRIC_WALL_NS] = wall_ns;
	profile->self[FP_METRIC_CPU_NS] = cpu_ns;
	profile->self[FP_METRIC_SAMPLES] = samples;
}

void fp_snapshot_make_sampled(const struct fp_recorder *recorder, uint64_t sample_ns,
                              struct fp_profile *profile)
{
	static const enum fp_counter times[] = {FP_COUNTER_WALL_NS, FP_COUNTER_CPU_NS,
	                                        FP_COUNTER_RESPONSE_NS};
	double *counters = profile->counters;
	uint32_t span_events = 0;

	for (size_t i = 0; i < FP_COUNT_OF(times); i++) {
		counters[times[i]] =
			fmax(counters[times[i]] - rint(counters[FP_COUNTER_HOOK_NS]), 0);
	}
	counters[FP_COUNTER_HOOK_NS] = 0;
	profile->counter_mask &= ~FP_BIT(FP_COUNTER_HOOK_NS);
	profile->kind = FP_KIND_SAMPLE;
	profile->flags &= ~(uint32_t)(FP_FLAG_ASKED_FOR | FP_FLAG_INTERPRETED);
	profile->flags |= sample_ns == 0 ? FP_FLAG_UNSAMPLED : 0;
	profile->trace_request = 0;
	draw_samples(recorder, (double)sample_ns, profile);
	/* Which of a node's several call lines a sample fell in is not known. */
	for (uint32_t i = 0; i < profile->line_count; i++) {
		profile->call_line[profile->lines[i].node] = 0;
	}
	profile->line_count = 0;
	for (uint32_t i = 0; i < profile->event_count; i++) {
		if (profile->events[i].span != FP_NONE) {
			profile->events[span_events++] = profile->events[i];
		}
	}
	profile->event_count = span_events;
}
