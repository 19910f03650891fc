#include <endian.h>
#include <string.h>

#include "proto/column.h"
#include "proto/label.h"
#include "proto/record.h"
#include "proto/record_layout.h"

#define FILE_SLOT_BITS 11
#define NODES_AT_ONCE 256

static void write_head(struct fp_buffer *out, const struct fp_profile *profile)
{
	fp_write_varint(out, profile->kind);
	fp_write_varint(out, profile->flags);
	fp_write_u64(out, (uint64_t)profile->start_unix_us);
	fp_write(out, profile->id, FP_ID_BYTES);
	fp_write_varint(out, profile->http_status);
	fp_write_string(out, profile->method != NULL ? profile->method : "");
	fp_write_varint(out, profile->trace_request);
	fp_labels_write(out, profile->labels, profile->label_count);
	fp_write_varint(out, profile->counter_mask);
	for (int i = 0; i < FP_COUNTER_COUNT; i++) {
		if (profile->counter_mask & FP_BIT(i)) {
			fp_write_amount(out, profile->counters[i]);
		}
	}
	fp_write_varint(out, profile->span_count);
	fp_write_varint(out, profile->event_count);
}

/*
 * Frames in one file nearly always point to one copy of its name, so files are told apart by
 * address. Where that fails, or this forgets, the file is only written again.
 */
struct files {
	uintptr_t origin; /* the first, so that equal profiles give equal bytes in any process */
	uint32_t after_latest[1U << FILE_SLOT_BITS]; /* each file's last frame, plus 1 */
};

static uint32_t file_code(const struct fp_frame *frames, uint32_t index, struct files *files)
{
	const char *file = frames[index].file;

	if (*file == '\0') {
		return FP_FILE_NONE;
	}
	files->origin = files->origin != 0 ? files->origin : (uintptr_t)file;
	uint64_t hash = ((uintptr_t)file - files->origin) * FP_HASH_MULTIPLIER;
	for (uint32_t at = (uint32_t)(hash >> (64 - FILE_SLOT_BITS)), tries = 0;;
	     at = (at + 1) % (1U << FILE_SLOT_BITS), tries++) {
		uint32_t after_previous = files->after_latest[at];
		bool same = after_previous > 0 && frames[after_previous - 1].file == file;
		if (same || after_previous == 0 || tries == 8) {
			files->after_latest[at] = index + 1;
			return FP_FILE_NEW + (same ? index + 1 - after_previous : 0);
		}
	}
}

static void write_frames(struct fp_buffer *out, const struct fp_profile *profile)
{
	struct files files = {0};
	size_t code_at = out->size;

	for (uint32_t i = 0; i < profile->frame_count; i++) {
		uint32_t file = file_code(profile->frames, i, &files);
		fp_write_varint(out, file * FP_FILE_CODE_STEP + profile->frames[i].kind);
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		fp_write_varint(out, profile->frames[i].line);
	}
	for (uint32_t i = 0; i < profile->frame_count && !out->failed; i++) {
		struct fp_reader codes = {.at = out->data + code_at, .left = out->size - code_at};
		bool file_is_new = fp_read_varint(&codes) / FP_FILE_CODE_STEP == FP_FILE_NEW;
		code_at = out->size - codes.left;
		fp_write_string(out, profile->frames[i].name);
		if (file_is_new) {
			fp_write_string(out, profile->frames[i].file);
		}
	}
}

static void write_tree(struct fp_buffer *out, const struct fp_profile *profile)
{
	uint32_t unseen = 0;

	for (uint32_t node = 0; node < profile->node_count;) {
		uint8_t *room = fp_buffer_reserve(out, (size_t)NODES_AT_ONCE * FP_VARINT_BYTES);
		if (room == NULL) {
			return;
		}
		uint8_t *at = room;
		for (uint32_t end = FP_MIN(node + NODES_AT_ONCE, profile->node_count); node < end;
		     node++) {
			bool is_new = profile->frame[node] == unseen;
			unseen += is_new;
			at = fp_put_varint(at, node - profile->parent[node]);
			at = fp_put_varint(at, is_new ? 0 : profile->frame[node] + 1);
		}
		out->size += (size_t)(at - room);
	}
}

static void write_columns(struct fp_buffer *out, const struct fp_profile *profile, int first,
                          int end)
{
	for (int i = first; i < end; i++) {
		if (profile->self[fp_column_order[i]] != NULL) {
			fp_column_write(out, profile, fp_column_order[i]);
		}
	}
}

static void write_spans(struct fp_buffer *out, const struct fp_profile *profile)
{
	for (uint32_t i = 0; i < profile->span_count; i++) {
		const struct fp_span *span = &profile->spans[i];
		fp_write_varint(out, span->kind);
		fp_write_varint(out, span->node);
		fp_write_string(out, span->text);
		fp_write_amount(out, span->count);
		fp_write_amount(out, span->most_in_request);
		fp_write_amount(out, span->wall_ns);
	}
}

static void write_events(struct fp_buffer *out, const struct fp_profile *profile)
{
	int64_t last_end_us = 0;
	int64_t last_node = 0;

	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct fp_event *event = &profile->events[i];
		/* Rounding the end, not the length, keeps a callee inside its caller. */
		int64_t end_us = (int64_t)((event->start_ns + event->wall_ns) / 1000);
		fp_write_varint(out, fp_zigzag(end_us - last_end_us));
		fp_write_varint(out, (uint64_t)end_us - event->start_ns / 1000);
		fp_write_varint(out, fp_zigzag(event->node - last_node));
		fp_write_varint(out, (uint32_t)(event->span + 1));
		last_end_us = end_us;
		last_node = event->node;
	}
}

enum fp_status fp_record_encode(const struct fp_profile *profile, struct fp_buffer *out)
{
	size_t start = out->size;

	fp_buffer_extend(out, FP_RECORD_PREFIX_BYTES);
	write_head(out, profile);
	size_t steady_start = out->size - start;
	fp_write_varint(out, profile->frame_count);
	fp_write_varint(out, profile->node_count);
	fp_write_varint(out, fp_profile_metrics(profile));
	write_frames(out, profile);
	write_tree(out, profile);
	write_columns(out, profile, 0, FP_STEADY_METRIC_COUNT);
	size_t steady_end = out->size - start;
	write_columns(out, profile, FP_STEADY_METRIC_COUNT, FP_METRIC_COUNT);
	write_spans(out, profile);
	write_events(out, profile);

	size_t size = out->size - start;
	if (out->failed || size > FP_MAX_INFLATED_BYTES) {
		out->size = start;
		return out->failed && !out->fixed ? FP_NO_MEMORY : FP_TOO_LARGE;
	}
	const uint32_t prefix[] = {htole32(size), htole32(steady_start), htole32(steady_end)};
	memcpy(out->data + start, prefix, FP_RECORD_PREFIX_BYTES);
	return FP_OK;
}
