/* Reads what fp_breakdown_encode() wrote. */
#include "server/store/breakdown.h"

void fp_breakdown_reader_finish(struct fp_breakdown_reader *reader)
{
	fp_array_finish(&reader->values);
}

enum fp_status fp_breakdown_open(struct fp_breakdown_reader *reader, struct fp_bytes encoded)
{
	struct fp_reader *input = &reader->input;

	*input = (struct fp_reader){.at = encoded.data, .left = encoded.size};
	fp_array_clear(&reader->values);
	reader->lacks_keys = fp_read_u8(input) != 0;
	uint64_t columns = fp_read_varint(input);
	if (columns > FP_MAX_BREAKDOWN_KEYS) {
		fp_read_fail(input);
	}
	reader->column_count = input->failed ? 0 : (uint32_t)columns;
	for (uint32_t i = 0; i < reader->column_count; i++) {
		reader->columns[i].key = fp_read_string(input, FP_MAX_LABEL_KEY_BYTES);
		uint64_t count = fp_read_varint(input);
		reader->columns[i].gave_way = count == 0;
		reader->columns[i].first_value = (uint32_t)reader->values.count;
		reader->columns[i].value_count = (uint32_t)FP_MAX(count, 1);
		fp_array_add(&reader->values, "");
		for (uint64_t value = 1; value < count && !input->failed; value++) {
			fp_array_add(&reader->values,
			             fp_read_string(input, FP_MAX_LABEL_VALUE_BYTES));
			if (reader->values.failed) {
				return FP_NO_MEMORY;
			}
		}
	}
	return reader->values.failed ? FP_NO_MEMORY : input->failed ? FP_CORRUPT : FP_OK;
}

bool fp_breakdown_next(struct fp_breakdown_reader *reader)
{
	struct fp_reader *input = &reader->input;

	if (input->left == 0) {
		return false;
	}
	for (uint32_t i = 0; i < reader->column_count; i++) {
		uint64_t number = fp_read_varint(input);
		if (number >= reader->columns[i].value_count) {
			fp_read_fail(input);
		}
		reader->row[i] = reader->columns[i].first_value + (uint32_t)number;
	}
	reader->summary.size = fp_read_varint(input);
	reader->summary.data = fp_read(input, reader->summary.size);
	return !input->failed;
}
