#include "server/analysis/json.h"

#include <math.h>
#include <string.h>

#include "proto/array.h"
#include "proto/stack.h"
#include "server/analysis/frames.h"

#define NUMBER_BYTES 32

static void begin(struct fp_buffer *out, const char *name)
{
	size_t size = name != NULL ? strlen(name) : 0;
	uint8_t *at = fp_output_has_room(out) ? fp_buffer_reserve(out, size + 4) : NULL;

	if (at == NULL) {
		return;
	}
	if (out->size > 0 && at[-1] != '[' && at[-1] != '{' && at[-1] != ':') {
		*at++ = ',';
	}
	if (name != NULL) {
		*at++ = '"';
		at = mempcpy(at, name, size);
		*at++ = '"';
		*at++ = ':';
	}
	out->size = (size_t)(at - out->data);
}

void fp_json_raw(struct fp_buffer *out, const char *name, const char *json)
{
	begin(out, name);
	fp_write_text(out, json);
}

static void write_slice(struct fp_buffer *out, const char *name, struct fp_slice slice)
{
	begin(out, name);

	uint8_t *at = fp_buffer_reserve(out, 2 * slice.size + 2);
	if (at == NULL) {
		return;
	}
	*at++ = '"';
	for (size_t i = 0; i < slice.size; i++) {
		if (slice.text[i] == '"' || slice.text[i] == '\\') {
			*at++ = '\\';
		}
		*at++ = (uint8_t)slice.text[i];
	}
	*at++ = '"';
	out->size = (size_t)(at - out->data);
}

void fp_json_text(struct fp_buffer *out, const char *name, const char *text)
{
	write_slice(out, name, (struct fp_slice){text, strlen(text)});
}

void fp_json_bool(struct fp_buffer *out, const char *name, bool value)
{
	fp_json_raw(out, name, value ? "true" : "false");
}

void fp_json_number(struct fp_buffer *out, const char *name, double value)
{
	double size = fabs(value);

	if (!isfinite(value)) {
		fp_json_raw(out, name, "null");
		return;
	}
	begin(out, name);
	if (size >= 9e15) {
		fp_write_format(out, "%.0f", value);
		return;
	}

	/* Digits are written backwards, from the end of `text`. */
	char text[NUMBER_BYTES];
	char *at = text + sizeof(text);
	int decimals = size < 1 ? 6 : 3;
	uint64_t one = size < 1 ? 1000000 : 1000;
	uint64_t whole = (uint64_t)size;
	double fraction = size - (double)whole;
	uint64_t part = fraction > 0 ? (uint64_t)llround(fraction * (double)one) : 0;

	if (part == one) {
		whole++;
		part = 0;
	}
	bool negative = value < 0 && (whole > 0 || part > 0);
	if (part > 0) {
		for (; part % 10 == 0; part /= 10) {
			decimals--;
		}
		for (; decimals > 0; decimals--, part /= 10) {
			*--at = (char)('0' + part % 10);
		}
		*--at = '.';
	}
	do {
		*--at = (char)('0' + whole % 10);
		whole /= 10;
	} while (whole > 0);
	if (negative) {
		*--at = '-';
	}
	fp_write(out, at, (size_t)(text + sizeof(text) - at));
}

void fp_json_open_frame(struct fp_buffer *out, const char *name, const struct fp_frame *frame)
{
	static const char *const kinds[FP_FRAME_KIND_COUNT] = {"user", "internal", "file",
	                                                       "engine"};
	char id[FP_FRAME_ID_TEXT_BYTES];

	fp_frame_id_format(frame->id, id);
	fp_json_raw(out, name, "{");
	fp_json_text(out, "name", frame->name);
	fp_json_text(out, "file", frame->file);
	fp_json_number(out, "line", frame->line);
	fp_json_text(out, "kind", kinds[frame->kind]);
	write_slice(out, "package", fp_frame_package(frame));
	fp_json_text(out, "id", id);
}

void fp_json_frame_stack(struct fp_buffer *out, const char *name, struct fp_bytes stack)
{
	struct fp_reader reader = {.at = stack.data, .left = stack.size};

	fp_json_raw(out, name, "[");
	for (struct fp_frame frame; fp_stack_next(&reader, &frame);) {
		frame.id = fp_frame_id(frame.kind, frame.name,
		                       frame.kind == FP_FRAME_ENGINE ? "" : frame.file);
		fp_json_open_frame(out, NULL, &frame);
		fp_write_u8(out, '}');
	}
	fp_write_u8(out, ']');
}

static void write_text_or_null(struct fp_buffer *out, const char *name, const char *text)
{
	if (*text != '\0') {
		fp_json_text(out, name, text);
	} else {
		fp_json_raw(out, name, "null");
	}
}

void fp_json_open_failure(struct fp_buffer *out, const char *name, const struct fp_failure *failure)
{
	fp_json_raw(out, name, "{");
	fp_json_text(out, "kind", fp_failure_kinds[failure->kind].name);
	write_text_or_null(out, "class", failure->class_name);
	write_text_or_null(out, "file", failure->file);
	fp_json_number(out, "line", failure->line > 0 ? (double)failure->line : NAN);
	fp_json_frame_stack(out, "stack", failure->stack);
}

void fp_json_stack(struct fp_buffer *out, const char *name, const struct fp_profile *profile,
                   uint32_t node)
{
	FP_ARRAY(uint32_t) upward = {0};

	for (; node != 0; node = profile->parent[node]) {
		fp_array_add(&upward, profile->frame[node]);
	}
	fp_array_add(&upward, profile->frame[0]);
	out->failed |= upward.failed;

	const uint32_t *frames = upward.items;
	fp_json_raw(out, name, "[");
	for (size_t i = upward.count; i-- > 0 && !out->failed;) {
		fp_json_text(out, NULL, profile->frames[frames[i]].name);
	}
	fp_write_u8(out, ']');
	fp_array_finish(&upward);
}

bool fp_output_check(const struct fp_buffer *out, struct fp_error *error)
{
	if (out->size > FP_MAX_EXPORT_BYTES) {
		return fp_fail_as(error, FP_FAULT_TOO_LARGE,
		                  "this would take over %u MB: first focus on a part, hide some "
		                  "functions or collapse recursion",
		                  FP_MAX_EXPORT_BYTES >> 20);
	}
	return !out->failed || fp_fail(error, "out of memory");
}

bool fp_json_attach(cJSON *object, const char *name, struct fp_buffer *json, struct fp_error *error)
{
	const char *text = fp_buffer_string(json);
	bool ok = fp_output_check(json, error) &&
	          (fp_cjson_set(object, name, cJSON_CreateRaw(text)) != NULL ||
	           fp_fail(error, "out of memory"));

	fp_buffer_finish(json);
	return ok;
}

uint32_t fp_json_frames_add(struct fp_json_frames *frames, const struct fp_frame *frame)
{
	uint32_t next = frames->numbers.count;
	uint32_t number = fp_index_add(&frames->numbers, frame->id, next);

	if (number == next) {
		fp_write_text(&frames->list, next == 0 ? "[" : "");
		fp_json_open_frame(&frames->list, NULL, frame);
		fp_write_u8(&frames->list, '}');
	}
	frames->list.failed |= number == FP_NONE;
	return number;
}

bool fp_json_frames_attach(struct fp_json_frames *frames, cJSON *object, struct fp_error *error)
{
	fp_write_text(&frames->list, frames->numbers.count == 0 ? "[]" : "]");
	fp_index_finish(&frames->numbers);
	return fp_json_attach(object, "frames", &frames->list, error);
}
