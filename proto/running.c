#include "proto/running.h"

#include <math.h>
#include <string.h>

#include "proto/column.h"
#include "proto/label.h"
#include "proto/lines.h"
#include "proto/section.h"
#include "proto/stack.h"

#define LONGEST_NS (1ULL << 58) /* nine years, so that no sum overflows */

/* A merge keeps only what every part has, so these are all that a sampled request has. */
#define METRICS (FP_BIT(FP_METRIC_WALL_NS) | FP_BIT(FP_METRIC_CPU_NS) | FP_BIT(FP_METRIC_SAMPLES))
#define COUNTERS                                                                                   \
	(FP_BIT(FP_COUNTER_REQUESTS) | FP_BIT(FP_COUNTER_ERRORS) | FP_BIT(FP_COUNTER_WALL_NS) |    \
	 FP_BIT(FP_COUNTER_CPU_NS) | FP_BIT(FP_COUNTER_RESPONSE_NS) |                              \
	 FP_BIT(FP_COUNTER_PEAK_BYTES) | FP_BIT(FP_COUNTER_RETAINED_BYTES) |                       \
	 FP_BIT(FP_COUNTER_OBJECTS) | FP_BIT(FP_COUNTER_EXCEPTIONS) | FP_BIT(FP_COUNTER_FILES) |   \
	 FP_BIT(FP_COUNTER_GC_RUNS) | FP_BIT(FP_COUNTER_GC_COLLECTED) | FP_BIT(FP_COUNTER_GC_NS) | \
	 FP_SETUP_COUNTERS)

void fp_running_write(struct fp_buffer *out, const struct fp_running *running)
{
	const uint64_t numbers[] = {
		running->pid,        running->flags,
		running->age_ns,     running->reported_ns,
		running->cpu_ns,     running->sample_ns,
		running->peak_bytes, running->is_blocked,
		running->blocked_ns, running->blocked_cpu_ns,
		running->span_kind,
	};
	size_t body = fp_section_begin(out, 0);

	fp_write(out, running->id, FP_ID_BYTES);
	for (size_t i = 0; i < FP_COUNT_OF(numbers); i++) {
		fp_write_varint(out, numbers[i]);
	}
	fp_write_string(out, running->span);
	fp_write_string(out, running->method);
	fp_labels_write(out, running->labels, running->label_count);
	fp_write_sized(out, running->stack);
	if (fp_trace_has_id(&running->trace)) {
		fp_trace_write(out, &running->trace);
	}
	fp_section_end(out, body);
}

static bool read_body(struct fp_reader *in, struct fp_running *running)
{
	const uint8_t *id = fp_read(in, FP_ID_BYTES);

	running->pid = fp_read_below(in, 1ULL << 32);
	running->flags = fp_read_below(in, 1ULL << 32) & FP_FLAG_SPANS;
	uint64_t *const amounts[] = {&running->age_ns, &running->reported_ns, &running->cpu_ns,
	                             &running->sample_ns, &running->peak_bytes};
	for (size_t i = 0; i < FP_COUNT_OF(amounts); i++) {
		*amounts[i] = fp_read_varint(in) % LONGEST_NS;
	}
	running->is_blocked = fp_read_varint(in) != 0;
	running->blocked_ns = fp_read_varint(in) % LONGEST_NS;
	running->blocked_cpu_ns = fp_read_varint(in) % LONGEST_NS;
	uint64_t span_kind = fp_read_varint(in);
	running->span = fp_read_string(in, FP_MAX_TEXT_BYTES);
	running->span = span_kind < FP_SPAN_KIND_COUNT ? running->span : "";
	running->span_kind = (enum fp_span_kind)(span_kind % FP_SPAN_KIND_COUNT);
	running->method = fp_read_string(in, FP_MAX_LABEL_VALUE_BYTES);
	running->label_count = fp_labels_read(in, running->labels);
	running->stack = fp_read_sized(in);
	running->trace = (struct fp_trace_context){0};
	if (in->left > 0) {
		fp_trace_read(in, &running->trace);
	}
	if (in->failed || !fp_stack_is_valid(running->stack)) {
		return false;
	}
	memcpy(running->id, id, FP_ID_BYTES);
	return true;
}

bool fp_running_next(struct fp_reader *list, struct fp_running *running)
{
	struct fp_section section;

	while (fp_section_next(list, &section)) {
		if (section.tag == 0) {
			list->failed = !read_body(&section.body, running);
			return !list->failed;
		}
	}
	return false;
}

void fp_running_age(struct fp_running *running, uint64_t by_ns)
{
	running->age_ns += by_ns;
	running->blocked_ns += running->is_blocked ? by_ns : 0;
}

static void start(struct fp_builder *builder, const struct fp_running *running, uint64_t wall_ns,
                  uint64_t cpu_ns, int64_t now_unix_us)
{
	struct fp_profile head = {
		.kind = FP_KIND_SAMPLE,
		.flags = running->flags,
		.start_unix_us = now_unix_us - (int64_t)(wall_ns / 1000),
		.method = running->method,
		.trace = running->trace,
		.label_count = running->label_count,
		.counter_mask = COUNTERS,
		.counters = {[FP_COUNTER_WALL_NS] = (double)wall_ns,
	                     [FP_COUNTER_CPU_NS] = (double)FP_MIN(cpu_ns, wall_ns)},
	};

	memcpy(head.id, running->id, FP_ID_BYTES);
	memcpy(head.labels, running->labels, running->label_count * sizeof(*head.labels));
	fp_builder_start(builder, &head, METRICS);
	fp_builder_use_lines(builder);
}

/* Some time as whole samples, at no node or line yet. */
static struct fp_line as_samples(uint64_t sample_ns, double wall_ns, double cpu_ns)
{
	double samples = rint(wall_ns / (double)sample_ns);

	wall_ns = samples * (double)sample_ns;
	return (struct fp_line){.values = {[FP_LINE_WALL_NS] = wall_ns,
	                                   [FP_LINE_CPU_NS] = fmin(fmax(cpu_ns, 0), wall_ns),
	                                   [FP_LINE_SAMPLES] = samples}};
}

/* Moves `time` down to `frame`, which its node calls from its line. */
static void descend(struct fp_builder *builder, struct fp_line *time, const struct fp_frame *frame)
{
	time->node = fp_builder_child(builder, time->node, fp_builder_frame(builder, frame));
	time->is_call = true;
	fp_builder_line(builder, time);
	time->line = frame->line;
	time->is_call = false;
}

static void add_time(struct fp_builder *builder, const struct fp_line *time)
{
	fp_builder_line(builder, time);
	for (int i = 0; builder->status == FP_OK && i < FP_LINE_CALLS; i++) {
		builder->profile.self[fp_line_metrics[i]][time->node] += time->values[i];
	}
}

static void add_blocked_time(struct fp_builder *builder, const struct fp_running *running,
                             uint64_t wall_ns)
{
	struct fp_reader stack = {.at = running->stack.data, .left = running->stack.size};
	struct fp_frame frame = {0};

	if (running->sample_ns == 0 || wall_ns == 0) {
		return;
	}
	struct fp_line time =
		as_samples(running->sample_ns, (double)wall_ns, (double)running->blocked_cpu_ns);
	if (fp_stack_next(&stack, &frame) && *frame.file != '\0' && builder->status == FP_OK) {
		fp_builder_script(builder, frame.file);
		time.line = frame.line;
	}
	while (fp_stack_next(&stack, &frame)) {
		descend(builder, &time, &frame);
	}
	add_time(builder, &time);
}

void fp_running_build_blocked(struct fp_builder *builder, const struct fp_running *running,
                              int64_t now_unix_us)
{
	start(builder, running, running->blocked_ns, running->blocked_cpu_ns, now_unix_us);
	builder->profile.flags |= FP_FLAG_PROGRESS;
	add_blocked_time(builder, running, running->blocked_ns);
}

static void add_saved(struct fp_builder *builder, const struct fp_profile *saved)
{
	struct fp_buffer map = {0};
	uint32_t *nodes = fp_buffer_extend(&map, saved->node_count * sizeof(*nodes));

	for (uint32_t i = 1; nodes != NULL && i < saved->node_count; i++) {
		nodes[i] = fp_builder_child(
			builder, nodes[saved->parent[i]],
			fp_builder_frame(builder, &saved->frames[saved->frame[i]]));
	}
	if (saved->script != NULL) {
		fp_builder_script(builder, saved->script);
	}
	if (nodes != NULL) {
		fp_builder_add_mapped(builder, saved, nodes);
	}
	fp_buffer_finish(&map);
}

/* What no sample saw goes to {missed}, so that the tree adds up to the request's time. */
static void add_missed_time(struct fp_builder *builder, uint64_t sample_ns)
{
	const struct fp_profile *profile = &builder->profile;
	const struct fp_frame missed = {
		.name = FP_NAME_MISSED, .file = "", .kind = FP_FRAME_ENGINE};
	double wall_ns = profile->counters[FP_COUNTER_WALL_NS];
	double cpu_ns = profile->counters[FP_COUNTER_CPU_NS];

	for (uint32_t i = 0; builder->status == FP_OK && i < profile->node_count; i++) {
		wall_ns -= profile->self[FP_METRIC_WALL_NS][i];
		cpu_ns -= profile->self[FP_METRIC_CPU_NS][i];
	}
	if (sample_ns > 0 && wall_ns > (double)sample_ns / 2) {
		struct fp_line time = as_samples(sample_ns, wall_ns, cpu_ns);
		descend(builder, &time, &missed);
		add_time(builder, &time);
	}
}

/* Its place is the innermost line of PHP that was seen. */
static void add_failure(struct fp_builder *builder, struct fp_bytes stack)
{
	struct fp_failure failure = {.kind = FP_FAILURE_KILLED,
	                             .class_name = "",
	                             .file = "",
	                             .stack = stack,
	                             .count = 1};

	fp_failure_locate(&failure);
	fp_builder_failure(builder, &failure);
}

void fp_running_build_killed(struct fp_builder *builder, const struct fp_running *running,
                             const struct fp_profile *saved, int64_t now_unix_us)
{
	uint64_t wall_ns = running->age_ns - FP_MIN(running->reported_ns, running->age_ns);
	double *counters = builder->profile.counters;

	start(builder, running, wall_ns, running->cpu_ns, now_unix_us);
	builder->profile.flags |= running->reported_ns > 0 ? FP_FLAG_SENT_PROGRESS : 0;
	counters[FP_COUNTER_REQUESTS] = counters[FP_COUNTER_ERRORS] = 1;
	counters[FP_COUNTER_RESPONSE_NS] = (double)running->age_ns;
	counters[FP_COUNTER_PEAK_BYTES] = (double)running->peak_bytes;
	if (saved != NULL && (fp_profile_metrics(saved) & METRICS) == METRICS) {
		add_saved(builder, saved);
	}
	add_blocked_time(builder, running, FP_MIN(running->blocked_ns, wall_ns));
	add_missed_time(builder, running->sample_ns);
	add_failure(builder, running->stack);
}
