#include "proto/label.h"

#include <string.h>

void fp_labels_write(struct fp_buffer *out, const struct fp_label *labels, uint32_t count)
{
	fp_write_varint(out, count);
	for (uint32_t i = 0; i < count; i++) {
		fp_write_string(out, labels[i].key);
		fp_write_string(out, labels[i].value);
	}
}

uint32_t fp_labels_read(struct fp_reader *reader, struct fp_label labels[FP_MAX_LABELS])
{
	uint64_t count = fp_read_varint(reader);
	bool valid = count <= FP_MAX_LABELS;

	for (uint32_t i = 0; valid && i < count; i++) {
		labels[i].key = fp_read_string(reader, FP_MAX_LABEL_KEY_BYTES);
		labels[i].value = fp_read_string(reader, FP_MAX_LABEL_VALUE_BYTES);
		valid = *labels[i].key != '\0';
		for (uint32_t earlier = 0; valid && earlier < i; earlier++) {
			valid = strcmp(labels[earlier].key, labels[i].key) != 0;
		}
	}
	if (!valid) {
		fp_read_fail(reader);
		return 0;
	}
	return (uint32_t)count;
}

void fp_trace_write(struct fp_buffer *out, const struct fp_trace_context *trace)
{
	fp_write(out, trace->id, FP_ID_BYTES);
	fp_write_varint(out, trace->is_sampled);
}

void fp_trace_read(struct fp_reader *reader, struct fp_trace_context *trace)
{
	const uint8_t *id = fp_read(reader, FP_ID_BYTES);

	if (id != NULL) {
		memcpy(trace->id, id, FP_ID_BYTES);
		trace->is_sampled = (fp_read_varint(reader) & 1) != 0;
	}
}
