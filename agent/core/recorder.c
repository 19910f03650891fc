#include "agent/core/recorder.h"

#define CALIBRATION_ROUNDS 8
#define CALIBRATION_CALLS 32

static const size_t no_bytes;

static void lay_out(struct fp_recorder *recorder, uint32_t path_limit)
{
	struct fp_region *region = &recorder->region;
	size_t capacity = fp_tree_capacity(path_limit);

	recorder->root = fp_region_take(region, FP_MAX_DEPTH + 2, sizeof(*recorder->root));
	recorder->found = fp_region_take(region, FP_MAX_DEPTH, sizeof(*recorder->found));
	recorder->found_lines =
		fp_region_take(region, FP_MAX_DEPTH + 2 + FP_SPARE_LINES, sizeof(uint32_t));
	fp_spans_init(&recorder->spans, region, &recorder->tree, FP_MAX_FRAMES / 8 + 1);
	fp_timeline_init(&recorder->timeline, region);
	fp_frames_init(&recorder->frames, region, FP_MIN(path_limit + 2, FP_MAX_FRAMES / 8));
	fp_tree_init(&recorder->tree, region, path_limit);
	fp_line_table_init(&recorder->lines, region, path_limit);
	recorder->events = fp_region_take(region, FP_TIMELINE_EVENTS, sizeof(*recorder->events));
	recorder->columns = fp_region_take(region, capacity * FP_METRIC_COUNT, sizeof(double));
	recorder->zeros = fp_region_take(region, capacity, sizeof(double));
}

bool fp_recorder_init(struct fp_recorder *recorder, uint32_t path_limit)
{
	*recorder = (struct fp_recorder){0};
	lay_out(recorder, path_limit);
	if (!fp_region_map(&recorder->region)) {
		return false;
	}
	lay_out(recorder, path_limit);
	recorder->deepest = recorder->root + FP_MAX_DEPTH;
	recorder->short_ticks = fp_clock_has_counter ? fp_clock_short_ticks() : 0;
	fp_recorder_start_samples(recorder, 0);
	return true;
}

void fp_recorder_finish(struct fp_recorder *recorder)
{
	fp_region_finish(&recorder->region);
	*recorder = (struct fp_recorder){0};
}

static void reset(struct fp_recorder *recorder, enum fp_kind kind)
{
	struct fp_node *root = recorder->tree.nodes;

	recorder->kind = kind;
	fp_tree_reset(&recorder->tree);
	fp_frames_reset(&recorder->frames);
	fp_spans_reset(&recorder->spans);
	fp_line_table_reset(&recorder->lines, kind);
	fp_timeline_reset(&recorder->timeline);
	recorder->origin = fp_clock_stamp();
	recorder->last_ticks = recorder->origin.ticks;
	recorder->top = recorder->root;
	*recorder->root = (struct fp_call){.node = root, .guess = &root->first_guess};
	recorder->was_cut = recorder->has_allocations = recorder->lacks_live_bytes = false;
	recorder->frees = recorder->reallocations = 0;
}

/* The least of a few rounds, since anything else that happens only adds time. */
void fp_recorder_measure_costs(struct fp_recorder *recorder)
{
	uint64_t least_ticks = UINT64_MAX;

	fp_recorder_start_trace(recorder, NULL);
	struct fp_node *node = recorder->root->node;
	for (int round = 0; round < CALIBRATION_ROUNDS; round++) {
		uint64_t start = fp_clock_ticks();
		for (int call = 0; call < CALIBRATION_CALLS; call++) {
			fp_recorder_enter(recorder, node, 0, fp_clock_counter());
			fp_recorder_leave(recorder);
		}
		uint64_t ticks = fp_clock_ticks() - start;
		least_ticks = FP_MIN(least_ticks, ticks);
	}
	double event_ticks = (double)least_ticks / (2 * CALIBRATION_CALLS + 1);
	for (int path = 0; path < FP_PATH_COUNT; path++) {
		recorder->costs[path] = (struct fp_call_cost){event_ticks, event_ticks, 0};
	}
}

void fp_recorder_set_code(struct fp_recorder *recorder, struct fp_node *node, void *code)
{
	struct fp_frame_link *link = fp_frame_link_of(&recorder->frames.by_key, node->key);

	node->code = code;
	if (link != NULL) {
		link->code = code;
	}
}

void fp_recorder_forget_code(struct fp_recorder *recorder)
{
	for (uint32_t i = 0; i < recorder->tree.count; i++) {
		recorder->tree.nodes[i].code = NULL;
	}
	for (uint32_t i = 0; i < recorder->frames.by_key.count; i++) {
		recorder->frames.by_key.links[i].code = NULL;
	}
}

static void read_cpu_clock(struct fp_recorder *recorder)
{
	/* In this order: a thread is often preempted as it returns from a system call. */
	recorder->wall_ns = fp_clock_ns(CLOCK_MONOTONIC);
	recorder->cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void fp_recorder_start_trace(struct fp_recorder *recorder, const size_t *heap_bytes)
{
	recorder->has_memory = heap_bytes != NULL;
	recorder->heap_bytes = heap_bytes != NULL ? heap_bytes : &no_bytes;
	reset(recorder, FP_KIND_TRACE);
	recorder->skipped_ticks = 0;
	fp_recorder_skip(recorder);
}

void fp_recorder_start_samples(struct fp_recorder *recorder, uint64_t sample_ns)
{
	reset(recorder, FP_KIND_SAMPLE);
	recorder->sample_ns = sample_ns;
	recorder->timeline.least_ticks /= 8;
}

void fp_recorder_skip(struct fp_recorder *recorder)
{
	read_cpu_clock(recorder);
	recorder->last_bytes = *recorder->heap_bytes;
	recorder->last_ticks = fp_clock_ticks();
}

void fp_recorder_skip_own_work(struct fp_recorder *recorder)
{
	uint64_t start = recorder->last_ticks;

	recorder->last_ticks = fp_clock_ticks();
	/* Any wait in that time is nobody's either. */
	if (recorder->last_ticks - start >= fp_clock_short_ticks()) {
		fp_recorder_skip(recorder);
	}
	recorder->skipped_ticks += recorder->last_ticks - FP_MIN(start, recorder->last_ticks);
}

/*
 * The CPU clock is a real system call, so it is read only after a gap that is long enough to hold
 * a wait. All the waiting since the reading before must then have been in this gap.
 */
static void charge_wait(struct fp_recorder *recorder, uint64_t gap_ticks)
{
	uint64_t now = recorder->last_ticks;
	int64_t wait_ns = (int64_t)(recorder->cpu_ns - recorder->wall_ns);

	read_cpu_clock(recorder);
	wait_ns += (int64_t)(recorder->wall_ns - recorder->cpu_ns);
	/* Less than a microsecond is the jitter of the two readings. */
	if (wait_ns >= 1000) {
		double ns_per_tick = (double)(recorder->wall_ns - recorder->origin.monotonic_ns) /
		                     (double)(now - recorder->origin.ticks);
		fp_tree_detail(&recorder->tree, recorder->top->node)->wait_ns +=
			FP_MIN((uint64_t)wait_ns, (uint64_t)((double)gap_ticks * ns_per_tick));
	}
	fp_recorder_skip_own_work(recorder);
}

void fp_recorder_charge(struct fp_recorder *recorder)
{
	uint64_t now = fp_clock_ticks();

	/* The counter steps back if the machine is suspended or moved. */
	recorder->last_ticks = FP_MIN(recorder->last_ticks, now);
	uint64_t gap_ticks = now - recorder->last_ticks;
	fp_recorder_advance(recorder, now);
	if (gap_ticks >= fp_clock_short_ticks()) {
		charge_wait(recorder, gap_ticks);
	}
}

void fp_recorder_enter_after_gap(struct fp_recorder *recorder, struct fp_node *node, uintptr_t mark)
{
	fp_recorder_charge(recorder);
	fp_recorder_push(recorder, node, mark);
}

void fp_recorder_leave_after_gap(struct fp_recorder *recorder)
{
	fp_recorder_charge(recorder);
	fp_recorder_pop(recorder);
}

void fp_recorder_pop(struct fp_recorder *recorder)
{
	const struct fp_call *call = recorder->top;

	if (recorder->last_ticks - call->start_ticks >= recorder->timeline.least_ticks &&
	    call->node != call[-1].node) {
		fp_timeline_add(&recorder->timeline,
		                (struct fp_moment){call->start_ticks, recorder->last_ticks,
		                                   fp_recorder_node(recorder), FP_NONE});
	}
	fp_recorder_drop_top(recorder);
}

void fp_recorder_unwind(struct fp_recorder *recorder, const struct fp_call *call)
{
	while (recorder->top > call) {
		if (fp_call_origin(recorder->top) <= FP_CALL_ENGINE) {
			fp_tree_detail(&recorder->tree, recorder->top->node)->unreturned++;
		}
		fp_recorder_pop(recorder);
	}
}

static struct fp_node *predict(struct fp_recorder *recorder, uint32_t index)
{
	struct fp_node *node = &recorder->tree.nodes[index];

	if (FP_LIKELY(node->key != FP_OVERFLOW_KEY)) {
		*recorder->top->guess = index;
	} else {
		/* It can be its own callee, and no sibling must be guessed from below it. */
		node->next_guess = 0;
	}
	return node;
}

struct fp_node *fp_recorder_add_first(struct fp_recorder *recorder, uint64_t key, uint32_t frame)
{
	return predict(recorder,
	               fp_tree_add(&recorder->tree, fp_recorder_node(recorder), key, frame));
}

struct fp_node *fp_recorder_add(struct fp_recorder *recorder, uint64_t key, uint32_t frame)
{
	/* One function can have several keys, but it has one node. */
	uint64_t first_key = recorder->frames.keys[frame];
	uint32_t index = first_key != key ? fp_tree_find(&recorder->tree,
	                                                 fp_recorder_node(recorder), first_key)
	                                  : 0;

	return index != 0 ? predict(recorder, index)
	                  : fp_recorder_add_first(recorder, first_key, frame);
}

void fp_recorder_cut(struct fp_recorder *recorder, uintptr_t address)
{
	recorder->was_cut = true;
	if (fp_call_origin(recorder->top) != FP_CALL_CUT) {
		fp_recorder_push(recorder,
		                 fp_recorder_add(recorder, FP_OVERFLOW_KEY, FP_OVERFLOW_FRAME),
		                 address | FP_CALL_CUT);
		if (recorder->kind == FP_KIND_TRACE) {
			fp_recorder_called_from(recorder, 0, 0);
		}
	}
}

void fp_recorder_called_from(struct fp_recorder *recorder, uint32_t line, uint64_t calls)
{
	struct fp_call *call = recorder->top;

	/* The root and {overflow} can be their own callees. */
	if (call->node != call[-1].node) {
		call->site =
			fp_line_table_call(&recorder->lines, &recorder->tree, call->node, line);
	}
	if (call->site != NULL) {
		call->site->runs += calls;
		call->site->time -= fp_recorder_charged_ticks(recorder);
	}
}

static void add_samples(struct fp_line_count *line, uint64_t count, uint64_t wait_ns)
{
	if (line != NULL) {
		line->runs += count;
		line->time += wait_ns;
	}
}

void fp_recorder_sample(struct fp_recorder *recorder, uint64_t count, double cpu_share,
                        const uint32_t *lines)
{
	struct fp_node *node = recorder->top->node;
	uint64_t wait_ns =
		cpu_share < 1 ? (uint64_t)((double)(count * recorder->sample_ns) * (1 - cpu_share))
			      : 0;

	node->runs += count;
	if (wait_ns > 0) {
		fp_tree_detail(&recorder->tree, node)->wait_ns += wait_ns;
	}
	if (recorder->top > recorder->root && lines[0] != 0) {
		add_samples(fp_line_table_find(&recorder->lines, &recorder->tree,
		                               fp_recorder_node(recorder), lines[0], false),
		            count, wait_ns);
	}
	for (const struct fp_call *call = recorder->top; call > recorder->root; call--, lines++) {
		if (call->node != call[-1].node) {
			uint32_t line = call - 1 > recorder->root ? lines[1] : 0;
			add_samples(fp_line_table_call(&recorder->lines, &recorder->tree,
			                               call->node, line),
			            count, wait_ns);
		}
	}
}
