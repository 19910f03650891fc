#include "proto/stack.h"

#include "proto/column.h"

void fp_stack_write(struct fp_buffer *out, const struct fp_frame *frame)
{
	fp_write_varint(out, frame->kind);
	fp_write_varint(out, frame->line);
	fp_write_string(out, frame->name);
	fp_write_string(out, frame->file);
}

bool fp_stack_next(struct fp_reader *stack, struct fp_frame *frame)
{
	if (stack->left == 0) {
		return false;
	}
	frame->id = 0;
	frame->kind = fp_read_below(stack, FP_FRAME_KIND_COUNT);
	frame->line = fp_read_below(stack, 1ULL << 32);
	frame->name = fp_read_string(stack, FP_MAX_TEXT_BYTES);
	frame->file = fp_read_string(stack, FP_MAX_TEXT_BYTES);
	if (*frame->name == '\0') {
		fp_read_fail(stack);
	}
	return !stack->failed;
}

bool fp_stack_is_valid(struct fp_bytes stack)
{
	struct fp_reader reader = {.at = stack.data, .left = stack.size};
	struct fp_frame frame;

	while (fp_stack_next(&reader, &frame)) {
	}
	return !reader.failed && stack.size <= FP_MAX_STACK_BYTES;
}

void fp_failure_locate(struct fp_failure *failure)
{
	struct fp_reader frames = {.at = failure->stack.data, .left = failure->stack.size};

	for (struct fp_frame frame; fp_stack_next(&frames, &frame);) {
		if (*frame.file != '\0') {
			failure->file = frame.file;
			failure->line = frame.line;
		}
	}
}
