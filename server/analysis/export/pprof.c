/* pprof's profile.proto under gzip, with a sample for each node and every metric as a value. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

#define LOCATION_ID_BYTES 4 /* a varint of up to FP_MAX_FRAMES takes three */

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
	return profile->self[metric] != NULL && metric != FP_METRIC_WALL_SQUARES;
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
		put_message(&writer->out, SAMPLE_TYPE, &writer->message);
		if (m == (int)view->options.metric) {
			put_number(&writer->out, DEFAULT_SAMPLE_TYPE, name);
		}
	}
}

static void put_frame(struct writer *writer, const struct fp_frame *frame, uint64_t id)
{
	put_number(&writer->message, FUNCTION_ID, id);
	put_number(&writer->message, FUNCTION_NAME, put_string(writer, frame->name));
	put_number(&writer->message, FUNCTION_FILE, put_string(writer, frame->file));
	put_number(&writer->message, FUNCTION_LINE, frame->line);
	put_message(&writer->out, FUNCTION, &writer->message);

	put_number(&writer->inner, LINE_FUNCTION, id);
	put_number(&writer->inner, LINE_NUMBER, frame->line);
	put_number(&writer->message, LOCATION_ID, id);
	put_message(&writer->message, LOCATION_LINE, &writer->inner);
	put_message(&writer->out, LOCATION, &writer->message);
}

static void put_sample(struct writer *writer, const struct fp_profile *profile, uint32_t node,
                       struct fp_bytes stack)
{
	if (!fp_node_has_value(profile, node)) {
		return;
	}
	for (int m = 0; m < FP_METRIC_COUNT; m++) {
		if (is_written(profile, m)) {
			double value = profile->self[m][node];

			fp_write_varint(&writer->inner, (uint64_t)(fp_whole_weight(value) -
			                                           fp_whole_weight(-value)));
		}
	}
	put_bytes(&writer->message, SAMPLE_LOCATIONS, stack.data, stack.size);
	put_message(&writer->message, SAMPLE_VALUES, &writer->inner);
	put_message(&writer->out, SAMPLE, &writer->message);
}

/* A stack is leaf first, so it is kept ready-encoded at the end of a buffer, and grows forwards. */
static bool put_samples(struct writer *writer, const struct fp_profile *profile,
                        struct fp_error *error)
{
	uint8_t *room = fp_array_create(profile->node_count, LOCATION_ID_BYTES, error);
	size_t end = (size_t)profile->node_count * LOCATION_ID_BYTES;
	size_t top = end;
	struct fp_walk walk;
	bool ok = fp_walk_init(&walk, profile, error) && room != NULL &&
	          fp_walk_check_size(profile, &(uint64_t){0}, error);

	while (ok && fp_output_has_room(&writer->out) && fp_walk_next(&walk)) {
		uint8_t id[FP_VARINT_BYTES];
		size_t size = (size_t)(fp_put_varint(id, profile->frame[walk.node] + 1) - id);

		if (walk.entering) {
			top -= size;
			memcpy(room + top, id, size);
			put_sample(writer, profile, walk.node,
			           (struct fp_bytes){room + top, end - top});
		} else {
			top += size;
		}
	}
	fp_walk_finish(&walk);
	free(room);
	return ok;
}

bool fp_export_pprof(const struct fp_view *view, struct fp_buffer *out, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	struct writer writer = {0};

	put_string(&writer, "");
	put_types(&writer, view);
	put_number(&writer.out, TIME_NANOS, (uint64_t)profile->start_unix_us * 1000);
	for (uint32_t i = 0; i < profile->frame_count && fp_output_has_room(&writer.out); i++) {
		put_frame(&writer, &profile->frames[i], i + 1);
	}

	bool ok = put_samples(&writer, profile, error) && fp_output_check(&writer.out, error) &&
	          (fp_gzip((struct fp_bytes){writer.out.data, writer.out.size}, out) ||
	           fp_fail(error, "out of memory"));
	fp_buffer_finish(&writer.out);
	fp_buffer_finish(&writer.message);
	fp_buffer_finish(&writer.inner);
	return ok;
}
