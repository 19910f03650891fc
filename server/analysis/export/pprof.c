/* pprof's profile.proto under gzip, with every metric as a value, and a location for each line. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/lines.h"
#include "server/analysis/json.h"
#include "server/analysis/stages.h"
#include "server/analysis/walk.h"
#include "server/base/gzip.h"

enum profile_field {
	SAMPLE_TYPE = 1,
	SAMPLE = 2,
	LOCATION = 4,
	FUNCTION = 5,
	STRING_TABLE = 6,
	TIME_NANOS = 9,
	DURATION_NANOS = 10,
	PERIOD_TYPE = 11,
	PERIOD = 12,
	COMMENT = 13,
	DEFAULT_SAMPLE_TYPE = 14,
};

enum {
	TYPE_NAME = 1,
	TYPE_UNIT = 2
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2
};
enum {
	LOCATION_ID = 1,
	LOCATION_LINE = 4
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
	FUNCTION_LINE = 5
};
enum {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2
};

struct writer {
	struct fp_buffer out;
	struct fp_buffer message, inner; /* being put together */
	uint64_t string_count;
};

static void put_number(struct fp_buffer *out, unsigned field, uint64_t value)
{
	fp_write_varint(out, field << 3 | WIRE_VARINT);
	fp_write_varint(out, value);
}

static void put_bytes(struct fp_buffer *out, unsigned field, const void *bytes, size_t size)
{
	fp_write_varint(out, field << 3 | WIRE_BYTES);
	fp_write_varint(out, size);
	fp_write(out, bytes, size);
}

/* Moves `message` into a field of `out`. */
static void put_message(struct fp_buffer *out, unsigned field, struct fp_buffer *message)
{
	put_bytes(out, field, message->data, message->size);
	out->failed |= message->failed;
	fp_buffer_clear(message);
}

static uint64_t put_string(struct writer *writer, const char *text)
{
	put_bytes(&writer->out, STRING_TABLE, text, strlen(text));
	return writer->string_count++;
}

static bool is_written(const struct fp_profile *profile, int metric)
{
	return profile->self[metric] != NULL && !fp_metrics[metric].is_internal;
}

static void put_types(struct writer *writer, const struct fp_view *view)
{
	for (int m = 0; m < FP_METRIC_COUNT; m++) {
		if (!is_written(&view->profile, m)) {
			continue;
		}

		uint64_t name = put_string(writer, fp_metrics[m].name);
		put_number(&writer->message, TYPE_NAME, name);
		put_number(&writer->message, TYPE_UNIT,
		           put_string(writer,
		                      fp_metric_scale(m) > 1 ? "nanoseconds" : fp_metric_unit(m)));
		if (m == (int)view->options.metric) {
			/* Pyroscope and Parca name a profile after the type of its period. */
			put_bytes(&writer->out, PERIOD_TYPE, writer->message.data,
			          writer->message.size);
			put_number(&writer->out, DEFAULT_SAMPLE_TYPE, name);
		}
		put_message(&writer->out, SAMPLE_TYPE, &writer->message);
	}
}

static void put_frame(struct writer *writer, const struct fp_frame *frame, uint64_t id)
{
	put_number(&writer->message, FUNCTION_ID, id);
	put_number(&writer->message, FUNCTION_NAME, put_string(writer, frame->name));
	put_number(&writer->message, FUNCTION_FILE, put_string(writer, frame->file));
	put_number(&writer->message, FUNCTION_LINE, frame->line);
	put_message(&writer->out, FUNCTION, &writer->message);
}

/* A line's location is numbered after its first site. What is at no known line goes on the first.
 */
static void put_locations(struct writer *writer, const struct fp_sites *sites)
{
	for (uint32_t i = 0; i < sites->all.count && fp_output_has_room(&writer->out); i++) {
		const struct fp_site *site = &sites->all.items[i];

		if (site->first == i) {
			put_number(&writer->inner, LINE_FUNCTION, site->frame + 1);
			put_number(&writer->inner, LINE_NUMBER,
			           site->line != 0 ? site->line
			                           : sites->profile->frames[site->frame].line);
			put_number(&writer->message, LOCATION_ID, i + 1);
			put_message(&writer->message, LOCATION_LINE, &writer->inner);
			put_message(&writer->out, LOCATION, &writer->message);
		}
	}
}

/*
 * A sample has a line in each of its frames, but we know only how much of a node each line has.
 * So the lines of a node's calls take its callees' samples in turn, each until it has its share.
 * Every line then has its true flat and cumulative values of the leading metric.
 */
struct stack {
	const struct fp_sites *sites;
	double *left;    /* by part: how much of the leading metric is not in a sample yet */
	uint32_t *parts; /* the call part that each open node is on, outermost first */
	uint32_t depth;
};

/* Moves the calls that have had their share to their next lines, and limits `amount` to all. */
static double take_from_calls(const struct stack *stack, double amount)
{
	const uint32_t *next = stack->sites->next_part;

	for (uint32_t i = 0; i < stack->depth; i++) {
		uint32_t *part = &stack->parts[i];
		while (next[*part] != FP_NONE && stack->left[*part] <= 0) {
			*part = next[*part];
		}
		amount = next[*part] != FP_NONE ? fmin(amount, stack->left[*part]) : amount;
	}
	for (uint32_t i = 0; i < stack->depth; i++) {
		stack->left[stack->parts[i]] -= amount;
	}
	return amount;
}

static int64_t signed_weight(double value)
{
	return fp_whole_weight(value) - fp_whole_weight(-value);
}

/* It has the node's values from one fraction of them to another. */
static void put_sample(struct writer *writer, const struct stack *stack, uint32_t node,
                       uint32_t own_part, double from, double to)
{
	const struct fp_sites *sites = stack->sites;
	const struct fp_profile *profile = sites->profile;
	uint8_t *room =
		fp_buffer_reserve(&writer->inner, ((size_t)stack->depth + 1) * FP_VARINT_BYTES);
	uint8_t *at = room;

	if (room == NULL) {
		writer->out.failed = true;
		return;
	}
	for (uint32_t i = stack->depth + 1; i-- > 0;) {
		uint32_t part = i == stack->depth ? own_part : stack->parts[i];
		at = fp_put_varint(at, sites->all.items[sites->site_of[part]].first + 1);
	}
	put_bytes(&writer->message, SAMPLE_LOCATIONS, room, (size_t)(at - room));
	for (int m = 0; m < FP_METRIC_COUNT; m++) {
		if (is_written(profile, m)) {
			double value = profile->self[m][node];

			fp_write_varint(&writer->inner,
			                (uint64_t)signed_weight(value * to) -
			                        (uint64_t)signed_weight(value * from));
		}
	}
	put_message(&writer->message, SAMPLE_VALUES, &writer->inner);
	put_message(&writer->out, SAMPLE, &writer->message);
}

static void put_node(struct writer *writer, const struct stack *stack, uint32_t node)
{
	const uint32_t *next = stack->sites->next_part;
	const uint32_t whole = fp_own_part(stack->sites, node);
	double all = 0;
	double done = 0;

	for (uint32_t part = whole; part != FP_NONE; part = next[part]) {
		all += stack->left[part];
	}
	if (all <= 0) {
		put_sample(writer, stack, node, whole, 0, 1);
	}
	for (uint32_t part = whole; part != FP_NONE; part = next[part]) {
		for (double left = stack->left[part];
		     left > 0 && fp_output_has_room(&writer->out);) {
			double amount = take_from_calls(stack, left);
			put_sample(writer, stack, node, part, done / all, (done + amount) / all);
			done += amount;
			left -= amount;
		}
	}
}

static bool put_samples(struct writer *writer, const struct fp_view *view,
                        const struct fp_sites *sites, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	enum fp_metric leading = view->options.metric;
	struct stack stack = {
		.sites = sites,
		.left = fp_array_create(sites->part_count, sizeof(double), error),
		.parts = fp_array_create(profile->node_count, sizeof(uint32_t), error),
	};
	struct fp_walk walk;
	bool ok = fp_walk_init(&walk, profile, error) && stack.left != NULL &&
	          stack.parts != NULL && fp_walk_check_size(profile, &(uint64_t){0}, error);

	if (leading == FP_METRIC_CALLS || !fp_lines_measure(profile, leading)) {
		leading = FP_METRIC_WALL_NS;
	}
	if (ok) {
		fp_sites_values(sites, leading, stack.left);
	}
	while (ok && fp_output_has_room(&writer->out) && fp_walk_next(&walk)) {
		if (walk.node > 0 && walk.entering) {
			stack.parts[stack.depth++] = walk.node;
		} else if (walk.node > 0) {
			stack.depth--;
		}
		if (walk.entering && fp_node_has_value(profile, walk.node)) {
			put_node(writer, &stack, walk.node);
		}
	}
	fp_walk_finish(&walk);
	free(stack.left);
	free(stack.parts);
	return ok;
}

/* The time that a sample stands for. Anything else is counted one by one. */
static uint64_t period_of(const struct fp_view *view)
{
	double period_ns = fp_metric_sum(&view->profile, FP_METRIC_WALL_NS) /
	                   fp_metric_sum(&view->profile, FP_METRIC_SAMPLES);

	return fp_metrics[view->options.metric].unit == FP_UNIT_TIME && isfinite(period_ns)
	               ? (uint64_t)fp_whole_weight(period_ns)
	               : 1;
}

static void put_comment(struct writer *writer, const struct fp_profile *profile)
{
	fp_write_text(&writer->message, "Values: ");
	fp_profile_write_extent(&writer->message, profile, "sum");
	put_message(&writer->out, STRING_TABLE, &writer->message);
	put_number(&writer->out, COMMENT, writer->string_count++);
}

bool fp_pprof_write(const struct fp_view *view, int64_t duration_ns, struct fp_buffer *out,
                    struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	struct writer writer = {0};
	struct fp_sites sites;
	bool ok = fp_check(error, fp_sites_init(&sites, profile), "cannot write pprof");

	put_string(&writer, "");
	put_types(&writer, view);
	put_comment(&writer, profile);
	put_number(&writer.out, PERIOD, period_of(view));
	put_number(&writer.out, DURATION_NANOS, (uint64_t)duration_ns);
	put_number(&writer.out, TIME_NANOS, (uint64_t)profile->start_unix_us * 1000);
	for (uint32_t i = 0; i < profile->frame_count && fp_output_has_room(&writer.out); i++) {
		struct fp_frame frame = profile->frames[i];
		frame.file = fp_source_file(profile, i);
		put_frame(&writer, &frame, i + 1);
	}

	if (ok) {
		put_locations(&writer, &sites);
	}
	ok = ok && put_samples(&writer, view, &sites, error) &&
	     fp_output_check(&writer.out, error) &&
	     (fp_gzip((struct fp_bytes){writer.out.data, writer.out.size}, out) ||
	      fp_fail(error, "out of memory"));
	fp_sites_finish(&sites);
	fp_buffer_finish(&writer.out);
	fp_buffer_finish(&writer.message);
	fp_buffer_finish(&writer.inner);
	return ok;
}

bool fp_export_pprof(const struct fp_view *view, struct fp_buffer *out, struct fp_error *error)
{
	return fp_pprof_write(view, 0, out, error);
}
