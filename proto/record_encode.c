#include <endian.h>
#include <string.h>

#include "proto/column.h"
#include "proto/label.h"
#include "proto/record_layout.h"

static void write_head(struct fp_buffer *out, const struct fp_profile *profile)
{
	fp_write_u8(out, FP_FORMAT_VERSION);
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
}

static void write_columns(struct fp_buffer *out, const struct fp_profile *profile, bool steady)
{
	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		if (profile->self[metric] != NULL && fp_metrics[metric].is_steady == steady &&
		    !fp_column_is_default(profile, metric)) {
			size_t section = fp_section_begin(out, FP_SECTION_COLUMN);
			fp_write_varint(out, (uint64_t)metric);
			fp_column_write(out, profile, metric);
			fp_section_end(out, section);
		}
	}
}

static void write_lists(struct fp_buffer *out, const struct fp_profile *profile, bool steady)
{
	for (int tag = FP_FIRST_LIST_TAG; tag < FP_SECTION_TAG_COUNT; tag++) {
		const struct fp_list_section *list = &fp_list_sections[tag];
		uint32_t count = list->count(profile);

		if (count > 0 && list->is_steady == steady) {
			size_t section = fp_section_begin(out, (uint64_t)tag);
			fp_write_varint(out, count);
			list->write(out, profile);
			fp_section_end(out, section);
		}
	}
}

enum fp_status fp_record_encode(const struct fp_profile *profile, struct fp_buffer *out)
{
	size_t start = out->size;

	fp_buffer_extend(out, FP_RECORD_PREFIX_BYTES);
	write_head(out, profile);
	size_t steady_start = out->size - start;
	size_t tree = fp_section_begin(out, FP_SECTION_TREE);
	fp_tree_section_write(out, profile);
	fp_section_end(out, tree);
	write_columns(out, profile, true);
	write_lists(out, profile, true);
	size_t steady_end = out->size - start;
	write_columns(out, profile, false);
	write_lists(out, profile, false);

	size_t size = out->size - start;
	if (out->failed || size > FP_MAX_INFLATED_BYTES) {
		out->size = start;
		return out->failed && !out->fixed ? FP_NO_MEMORY : FP_TOO_LARGE;
	}
	const uint32_t prefix[] = {htole32(size), htole32(steady_start), htole32(steady_end)};
	memcpy(out->data + start, prefix, FP_RECORD_PREFIX_BYTES);
	return FP_OK;
}
