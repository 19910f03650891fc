/*
 * The long lists of an answer, written as raw JSON: cJSON allocates for each value and formats each
 * number twice, which would take most of a report's time. Text must be printable (proto/text.h).
 */
#ifndef FP_SERVER_ANALYSIS_JSON_H
#define FP_SERVER_ANALYSIS_JSON_H

#include "proto/profile.h"
#include "server/base/cjson.h"

/*
 * Each writes the comma that the value needs, if any, and then `"name":` unless `name` is NULL.
 * A name is written as it is.
 */
void fp_json_raw(struct fp_buffer *out, const char *name, const char *json);
void fp_json_text(struct fp_buffer *out, const char *name, const char *text);
void fp_json_bool(struct fp_buffer *out, const char *name, bool value);

/* With three decimals, or six below 1. NAN and the infinities are null. */
void fp_json_number(struct fp_buffer *out, const char *name, double value);

/* Opens an object with the frame's fields. The caller closes it. */
void fp_json_open_frame(struct fp_buffer *out, const char *name, const struct fp_frame *frame);

/* An array of the frames of a stack, which is as proto/stack.h holds it. */
void fp_json_frame_stack(struct fp_buffer *out, const char *name, struct fp_bytes stack);

/* An object with its kind, class, file, line and stack. The caller closes it. */
void fp_json_open_failure(struct fp_buffer *out, const char *name,
                          const struct fp_failure *failure);

/* An array of the names on the path from the root to `node`. */
void fp_json_stack(struct fp_buffer *out, const char *name, const struct fp_profile *profile,
                   uint32_t node);

/*
 * A small profile can have huge text, as names are written again and again. This fails `out` once
 * it is past FP_MAX_EXPORT_BYTES, and returns whether to write on. The functions above call it.
 */
static inline bool fp_output_has_room(struct fp_buffer *out)
{
	out->failed |= out->size > FP_MAX_EXPORT_BYTES;
	return !out->failed;
}

/* Fails, saying why, unless `out` is whole. */
bool fp_output_check(const struct fp_buffer *out, struct fp_error *error);

/* Adds what was written to `object`, and finishes the buffer. */
bool fp_json_attach(cJSON *object, const char *name, struct fp_buffer *json,
                    struct fp_error *error);

/* Numbers the frames that an answer uses, so that each is listed once. Zeroed, it is empty. */
struct fp_json_frames {
	struct fp_index numbers;
	struct fp_buffer list;
};

uint32_t fp_json_frames_add(struct fp_json_frames *frames, const struct fp_frame *frame);

/* Adds them to `object` as "frames", and finishes `frames`. */
bool fp_json_frames_attach(struct fp_json_frames *frames, cJSON *object, struct fp_error *error);

#endif
