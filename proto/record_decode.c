#include <string.h>

#include "proto/column.h"
#include "proto/label.h"
#include "proto/record.h"
#include "proto/record_layout.h"

#define LONGEST_TIMELINE_US (1ULL << 52)
#define NODES_AT_ONCE 128

enum fp_status fp_record_next(struct fp_bytes *records, struct fp_bytes *record)
{
	struct fp_reader reader = {.at = records->data, .left = records->size};
	uint32_t size = fp_read_u32(&reader);

	if (size < FP_RECORD_PREFIX_BYTES || size > records->size) {
		return FP_CORRUPT;
	}
	*record = (struct fp_bytes){records->data, size};
	*records = (struct fp_bytes){records->data + size, records->size - size};
	return FP_OK;
}

enum fp_status fp_record_split(struct fp_bytes record, struct fp_bytes parts[3])
{
	struct fp_reader reader = {.at = record.data, .left = record.size};
	uint32_t size = fp_read_u32(&reader);
	uint32_t start = fp_read_u32(&reader);
	uint32_t end = fp_read_u32(&reader);

	if (size != record.size || start < FP_RECORD_PREFIX_BYTES || start > end || end > size) {
		return FP_CORRUPT;
	}
	parts[0] = (struct fp_bytes){record.data, start};
	parts[1] = (struct fp_bytes){record.data + start, end - start};
	parts[2] = (struct fp_bytes){record.data + end, size - end};
	return FP_OK;
}

/* A number below `limit`. */
static uint32_t read_below(struct fp_reader *reader, uint64_t limit)
{
	uint64_t value = fp_read_varint(reader);

	if (value >= limit) {
		fp_read_fail(reader);
		return 0;
	}
	return (uint32_t)value;
}

static double read_amount(struct fp_reader *reader, bool is_signed)
{
	double value = fp_read_f64(reader);

	if (!fp_is_plausible(value) || (value < 0 && !is_signed)) {
		fp_read_fail(reader);
		return 0;
	}
	return value;
}

static struct fp_reader read_head(struct fp_profile *profile, struct fp_bytes record)
{
	struct fp_reader reader = {.at = record.data, .left = record.size};

	*profile = (struct fp_profile){0};
	fp_read(&reader, FP_RECORD_PREFIX_BYTES);
	profile->kind = read_below(&reader, FP_KIND_COUNT);
	profile->flags = read_below(&reader, 1ULL << 32);
	uint64_t start_us = fp_read_u64(&reader);
	profile->start_unix_us = (int64_t)start_us;
	const uint8_t *id = fp_read(&reader, FP_ID_BYTES);
	if (id != NULL) {
		memcpy(profile->id, id, FP_ID_BYTES);
	}
	profile->http_status = read_below(&reader, 1000);
	profile->method = fp_read_string(&reader, FP_MAX_LABEL_VALUE_BYTES);
	profile->trace_request = fp_read_varint(&reader);
	profile->label_count = fp_labels_read(&reader, profile->labels);
	profile->counter_mask = read_below(&reader, FP_BIT(FP_COUNTER_COUNT));
	for (int i = 0; i < FP_COUNTER_COUNT; i++) {
		if (profile->counter_mask & FP_BIT(i)) {
			profile->counters[i] = read_amount(&reader, i == FP_COUNTER_RETAINED_BYTES);
		}
	}
	if (start_us >= 1ULL << 58) {
		fp_read_fail(&reader);
	}
	return reader;
}

enum fp_status fp_record_decode_head(struct fp_profile *profile, struct fp_bytes record)
{
	return read_head(profile, record).failed ? FP_CORRUPT : FP_OK;
}

static void read_frames(struct fp_reader *reader, struct fp_profile *profile, uint64_t *file_ids)
{
	struct fp_frame *frames = profile->frames;

	for (uint32_t i = 0; i < profile->frame_count; i++) {
		uint32_t code =
			read_below(reader, (uint64_t)(FP_FILE_NEW + i + 1) * FP_FILE_CODE_STEP);
		frames[i].kind = code % FP_FILE_CODE_STEP;
		file_ids[i] = code / FP_FILE_CODE_STEP; /* for the last loop */
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		frames[i].line = read_below(reader, 1ULL << 32);
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		uint64_t code = file_ids[i];
		size_t left = reader->left;
		frames[i].name = fp_read_string(reader, FP_MAX_TEXT_BYTES);
		if (*frames[i].name == '\0') {
			fp_read_fail(reader);
			return;
		}
		size_t name_size = left - reader->left - 1;
		if (code > FP_FILE_NEW) {
			frames[i].file = frames[i + FP_FILE_NEW - code].file;
			file_ids[i] = file_ids[i + FP_FILE_NEW - code];
		} else {
			frames[i].file = code == FP_FILE_NEW
			                         ? fp_read_string(reader, FP_MAX_TEXT_BYTES)
			                         : "";
			file_ids[i] = fp_file_id(frames[i].file);
		}
		frames[i].id =
			fp_frame_id_in(frames[i].kind, frames[i].name, name_size, file_ids[i]);
	}
}

static void read_tree(struct fp_reader *reader, struct fp_profile *profile)
{
	uint64_t numbers[2 * NODES_AT_ONCE];
	uint32_t unseen = 0;
	bool valid = true;

	for (uint32_t node = 0; node < profile->node_count; node++) {
		size_t at = node % NODES_AT_ONCE;
		if (at == 0) {
			fp_read_varints(reader, numbers,
			                (size_t)2 *
			                        FP_MIN(NODES_AT_ONCE, profile->node_count - node));
		}
		uint64_t back = numbers[2 * at];
		uint64_t code = numbers[2 * at + 1];
		valid &= (back <= node) & ((back > 0) | (node == 0)) &
		         (code <= profile->frame_count);
		profile->parent[node] = node - (uint32_t)back;
		profile->frame[node] = code == 0 ? unseen : (uint32_t)code - 1;
		unseen += code == 0;
	}
	if (reader->failed || !valid || unseen > profile->frame_count ||
	    profile->frames[profile->frame[0]].id !=
	            fp_frame_id(FP_FRAME_ENGINE, FP_NAME_MAIN, "")) {
		fp_read_fail(reader);
	}
}

static void read_spans(struct fp_reader *reader, struct fp_profile *profile)
{
	for (uint32_t i = 0; i < profile->span_count; i++) {
		struct fp_span *span = &profile->spans[i];
		span->kind = read_below(reader, FP_SPAN_KIND_COUNT);
		span->node = read_below(reader, profile->node_count);
		span->text = fp_read_string(reader, FP_MAX_TEXT_BYTES);
		span->count = read_amount(reader, false);
		span->most_in_request = read_amount(reader, false);
		span->wall_ns = read_amount(reader, false);
	}
}

static void read_events(struct fp_reader *reader, struct fp_profile *profile)
{
	uint64_t end_us = 0;
	uint64_t node = 0;

	for (uint32_t i = 0; i < profile->event_count; i++) {
		end_us += (uint64_t)fp_unzigzag(fp_read_varint(reader));
		uint64_t wall_us = fp_read_varint(reader);
		node += (uint64_t)fp_unzigzag(fp_read_varint(reader));
		profile->events[i] = (struct fp_event){
			.start_ns = (end_us - wall_us) * 1000,
			.wall_ns = wall_us * 1000,
			.node = (uint32_t)node,
			.span = read_below(reader, profile->span_count + 1) - 1,
		};
		if (end_us > LONGEST_TIMELINE_US || wall_us > end_us ||
		    node >= profile->node_count) {
			fp_read_fail(reader);
		}
	}
}

static void *carve(uint8_t **memory, size_t size)
{
	*memory += size;
	return *memory - size;
}

/* Points the profile's arrays into the decoder's memory, and returns a spare one for frames. */
static uint64_t *make_room(struct fp_decoder *decoder, uint32_t metrics)
{
	struct fp_profile *profile = &decoder->profile;
	size_t frames_size = profile->frame_count * sizeof(struct fp_frame);
	size_t spare_size = profile->frame_count * sizeof(uint64_t);
	size_t spans_size = profile->span_count * sizeof(struct fp_span);
	size_t events_size = profile->event_count * sizeof(struct fp_event);
	size_t column_size = profile->node_count * sizeof(double);

	fp_buffer_clear(&decoder->memory);
	uint8_t *memory = fp_buffer_reserve(
		&decoder->memory, frames_size + spare_size + spans_size + events_size +
					  column_size * ((size_t)__builtin_popcount(metrics) + 1));
	if (memory == NULL) {
		return NULL;
	}
	profile->frames = carve(&memory, frames_size);
	profile->spans = carve(&memory, spans_size);
	profile->events = carve(&memory, events_size);
	profile->parent = carve(&memory, column_size / 2);
	profile->frame = carve(&memory, column_size / 2);
	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		profile->self[metric] =
			metrics & FP_BIT(metric) ? carve(&memory, column_size) : NULL;
	}
	return carve(&memory, spare_size);
}

enum fp_status fp_record_decode(struct fp_decoder *decoder, struct fp_bytes record)
{
	struct fp_profile *profile = &decoder->profile;
	struct fp_bytes parts[3];
	struct fp_reader reader = read_head(profile, record);

	profile->span_count = read_below(&reader, UINT32_MAX);
	profile->event_count = read_below(&reader, UINT32_MAX);
	profile->frame_count = read_below(&reader, UINT32_MAX);
	profile->node_count = read_below(&reader, UINT32_MAX);
	uint32_t metrics = read_below(&reader, FP_BIT(FP_METRIC_COUNT));

	/* So that a few bytes can't ask for much memory. */
	uint64_t least_size =
		(uint64_t)profile->node_count * (2 + __builtin_popcount(metrics)) +
		4 * ((uint64_t)profile->frame_count + profile->span_count + profile->event_count);
	if (reader.failed || least_size > reader.left || profile->node_count == 0 ||
	    fp_record_split(record, parts) != FP_OK) {
		return FP_CORRUPT;
	}
	if (profile->node_count > FP_MAX_NODES || profile->frame_count > FP_MAX_FRAMES ||
	    profile->span_count > FP_MAX_SPANS || profile->event_count > FP_MAX_EVENTS) {
		return FP_TOO_LARGE;
	}
	uint64_t *file_ids = make_room(decoder, metrics);
	if (file_ids == NULL) {
		return FP_NO_MEMORY;
	}
	read_frames(&reader, profile, file_ids);
	read_tree(&reader, profile);
	for (int i = 0; i < FP_METRIC_COUNT; i++) {
		if (metrics & FP_BIT(fp_column_order[i])) {
			fp_column_read(&reader, profile, fp_column_order[i]);
		}
	}
	read_spans(&reader, profile);
	read_events(&reader, profile);
	return reader.failed || reader.left > 0 ? FP_CORRUPT : FP_OK;
}

void fp_decoder_finish(struct fp_decoder *decoder)
{
	fp_buffer_finish(&decoder->memory);
	*decoder = (struct fp_decoder){0};
}
