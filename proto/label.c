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
