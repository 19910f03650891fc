#include <string.h>

#include "proto/column.h"
#include "proto/label.h"
#include "proto/record_layout.h"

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

static void read_counters(struct fp_reader *reader, struct fp_profile *profile)
{
	uint64_t mask = fp_read_varint(reader);

	profile->counter_mask = mask & (FP_BIT(FP_COUNTER_COUNT) - 1);
	for (int i = 0; i < FP_COUNTER_COUNT; i++) {
		if (profile->counter_mask & FP_BIT(i)) {
			profile->counters[i] = fp_read_amount(reader, fp_counters[i].is_signed);
		}
	}
	fp_read(reader, (size_t)__builtin_popcountll(mask >> FP_COUNTER_COUNT) * sizeof(double));
}

/* Where later records have their version, those of version 1 have their kind, which is 0 or 1. */
static unsigned version_of(struct fp_bytes record)
{
	return record.size > FP_RECORD_PREFIX_BYTES ? FP_MAX(record.data[FP_RECORD_PREFIX_BYTES], 1)
	                                            : 1;
}

static enum fp_status read_head(struct fp_reader *reader, unsigned version,
                                struct fp_profile *profile)
{
	*profile = (struct fp_profile){0};
	if (version > FP_FORMAT_VERSION) {
		return FP_NEWER_FORMAT;
	}
	fp_read(reader, FP_RECORD_PREFIX_BYTES + (version > 1));
	uint64_t kind = fp_read_varint(reader);
	profile->kind = kind < FP_KIND_COUNT ? (enum fp_kind)kind : 0;
	profile->flags = (uint32_t)fp_read_varint(reader);
	uint64_t start_us = fp_read_u64(reader);
	profile->start_unix_us = (int64_t)start_us;
	const uint8_t *id = fp_read(reader, FP_ID_BYTES);
	if (id != NULL) {
		memcpy(profile->id, id, FP_ID_BYTES);
	}
	profile->http_status = fp_read_below(reader, 1000);
	profile->method = fp_read_string(reader, FP_MAX_LABEL_VALUE_BYTES);
	profile->trace_request = fp_read_varint(reader);
	profile->label_count = fp_labels_read(reader, profile->labels);
	read_counters(reader, profile);
	if (reader->failed || start_us >= 1ULL << 58) {
		return FP_CORRUPT;
	}
	return kind < FP_KIND_COUNT ? FP_OK : FP_UNKNOWN_KIND;
}

enum fp_status fp_record_decode_head(struct fp_profile *profile, struct fp_bytes record)
{
	return read_head(&(struct fp_reader){.at = record.data, .left = record.size},
	                 version_of(record), profile);
}

static enum fp_status read_list(struct fp_reader *reader, struct fp_decoder *decoder,
                                enum fp_section_tag tag, uint64_t count, unsigned version)
{
	const struct fp_list_section *list = &fp_list_sections[tag];
	struct fp_buffer *memory = &decoder->sections[tag];

	/* So that a few bytes can't ask for much memory. */
	if (count > reader->left && list->item_bytes > 0) {
		return FP_CORRUPT;
	}
	if (count > list->max_count) {
		return FP_TOO_LARGE;
	}
	fp_buffer_clear(memory);
	void *items = fp_buffer_reserve(memory, count * list->item_bytes);
	if (items == NULL) {
		return FP_NO_MEMORY;
	}
	(version == 1 && tag == FP_SECTION_SPANS ? fp_spans_read_version_1 : list->read)(
		reader, &decoder->profile, items, (uint32_t)count);
	return reader->failed ? FP_CORRUPT : FP_OK;
}

/* Version 1 has no tags or sizes: everything is there, in a fixed order. */
static enum fp_status read_version_1(struct fp_reader *reader, struct fp_decoder *decoder)
{
	static const enum fp_metric order[] = {
		FP_METRIC_CALLS,           FP_METRIC_RETURNS,      FP_METRIC_RESUMES,
		FP_METRIC_THROWS,          FP_METRIC_MEMORY_BYTES, FP_METRIC_ALLOCATIONS,
		FP_METRIC_ALLOCATED_BYTES, FP_METRIC_WALL_NS,      FP_METRIC_CPU_NS,
		FP_METRIC_SAMPLES,         FP_METRIC_WALL_SQUARES,
	};
	struct fp_profile *profile = &decoder->profile;
	uint64_t span_count = fp_read_varint(reader);
	uint64_t event_count = fp_read_varint(reader);
	enum fp_status status =
		fp_tree_section_read(reader, profile, &decoder->sections[FP_SECTION_TREE]);
	uint32_t unread = fp_profile_metrics(profile);

	for (size_t i = 0; status == FP_OK && i < FP_COUNT_OF(order); i++) {
		if (unread & FP_BIT(order[i])) {
			fp_column_read(reader, profile, order[i]);
			unread &= ~FP_BIT(order[i]);
		}
	}
	status = status == FP_OK ? read_list(reader, decoder, FP_SECTION_SPANS, span_count, 1)
	                         : status;
	status = status == FP_OK ? read_list(reader, decoder, FP_SECTION_EVENTS, event_count, 1)
	                         : status;
	return status == FP_OK && (reader->left > 0 || unread != 0) ? FP_CORRUPT : status;
}

/* The sections of one record that this release knows. One that is absent has no bytes. */
struct contents {
	struct fp_reader sections[FP_SECTION_TAG_COUNT];
	struct fp_reader columns[FP_METRIC_COUNT];
};

static bool find_sections(struct fp_reader *reader, struct contents *contents)
{
	struct fp_section section;

	while (fp_section_next(reader, &section)) {
		struct fp_reader *place = NULL;
		if (section.tag == FP_SECTION_COLUMN) {
			uint64_t metric = fp_read_varint(&section.body);
			place = metric < FP_METRIC_COUNT ? &contents->columns[metric] : NULL;
		} else if (section.tag < FP_SECTION_TAG_COUNT) {
			place = &contents->sections[section.tag];
		}
		if (place != NULL && (place->left > 0 || section.body.left == 0)) {
			return false;
		}
		if (place != NULL) {
			*place = section.body;
		}
	}
	return !reader->failed;
}

static enum fp_status read_sections(struct fp_reader *reader, struct fp_decoder *decoder)
{
	struct fp_profile *profile = &decoder->profile;
	struct contents contents = {0};

	if (!find_sections(reader, &contents)) {
		return FP_CORRUPT;
	}
	enum fp_status status = fp_tree_section_read(&contents.sections[FP_SECTION_TREE], profile,
	                                             &decoder->sections[FP_SECTION_TREE]);
	for (int metric = 0; status == FP_OK && metric < FP_METRIC_COUNT; metric++) {
		struct fp_reader *column = &contents.columns[metric];
		if (profile->self[metric] != NULL && column->left > 0) {
			fp_column_read(column, profile, metric);
			status = column->failed ? FP_CORRUPT : FP_OK;
		} else if (profile->self[metric] != NULL) {
			fp_column_set_default(profile, metric);
		}
	}
	for (int tag = FP_FIRST_LIST_TAG; status == FP_OK && tag < FP_SECTION_TAG_COUNT; tag++) {
		struct fp_reader *list = &contents.sections[tag];
		if (list->left > 0 &&
		    !(decoder->skips_lines && fp_list_sections[tag].is_of_lines)) {
			uint64_t count = fp_read_varint(list);
			status = read_list(list, decoder, tag, count, FP_FORMAT_VERSION);
		}
	}
	return status;
}

enum fp_status fp_record_decode(struct fp_decoder *decoder, struct fp_bytes record)
{
	struct fp_reader reader = {.at = record.data, .left = record.size};
	struct fp_bytes parts[3];
	unsigned version = version_of(record);
	enum fp_status status = read_head(&reader, version, &decoder->profile);

	status = status == FP_OK ? fp_record_split(record, parts) : status;
	if (status == FP_OK) {
		status = version == 1 ? read_version_1(&reader, decoder)
		                      : read_sections(&reader, decoder);
	}
	return status == FP_OK ? fp_drop_unknown_spans(&decoder->profile) : status;
}

void fp_decoder_finish(struct fp_decoder *decoder)
{
	for (int tag = 0; tag < FP_SECTION_TAG_COUNT; tag++) {
		fp_buffer_finish(&decoder->sections[tag]);
	}
	*decoder = (struct fp_decoder){0};
}
