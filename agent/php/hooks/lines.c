#include "agent/php/hooks/lines.h"

#include "agent/php/hooks/names.h"
#include "proto/text.h"

const zend_op *fp_lines_opcode(const zend_op_array *code, uintptr_t opline)
{
	uintptr_t offset = opline - (uintptr_t)code->opcodes;

	return offset < code->last * sizeof(zend_op) && offset % sizeof(zend_op) == 0
	               ? &code->opcodes[offset / sizeof(zend_op)]
	               : NULL;
}

uint32_t fp_lines_of_call(const zend_execute_data *call)
{
	if (call == NULL || call->func == NULL || !ZEND_USER_CODE(call->func->type)) {
		return 0;
	}
	const zend_op *op = fp_lines_opcode(&call->func->op_array, (uintptr_t)call->opline);
	return op != NULL ? op->lineno : 0;
}

static const zend_execute_data *first_shown(const zend_execute_data *call)
{
	while (call != NULL && !fp_names_is_shown(call)) {
		call = call->prev_execute_data;
	}
	return call;
}

/* Only frames that are in PHP's chain are read: the recorder's may be returning, or gone. */
uint32_t fp_lines_of_stack(const struct fp_recorder *recorder, const zend_execute_data *call,
                           uint32_t *lines, uint32_t most)
{
	uint32_t count = 0;

	for (const struct fp_call *known = recorder->top; known > recorder->root && count < most;
	     known--) {
		const zend_execute_data *own = (const zend_execute_data *)fp_call_address(known);
		const enum fp_call_origin origin = fp_call_origin(known);

		call = first_shown(call);
		bool is_in_chain = own == call && call != NULL && origin != FP_CALL_ENGINE &&
		                   origin != FP_CALL_CUT;
		lines[count++] = is_in_chain || (origin == FP_CALL_DELEGATE &&
		                                 recorder->kind == FP_KIND_SAMPLE)
		                         ? fp_lines_of_call(own)
		                         : 0;
		call = is_in_chain ? call->prev_execute_data : call;
	}
	return count;
}

uint32_t fp_lines_of_top(const struct fp_recorder *recorder, const zend_execute_data *call)
{
	uint32_t line = 0;

	fp_lines_of_stack(recorder, call, &line, 1);
	return line;
}

struct fp_bytes fp_lines_of_span(const struct fp_recorder *recorder, const zend_execute_data *call,
                                 uint8_t *room, size_t room_bytes)
{
	uint32_t lines[FP_MAX_SPAN_LINES];
	uint32_t count = fp_lines_of_stack(recorder, call, lines, FP_MAX_SPAN_LINES);
	const struct fp_call *known = recorder->top;
	uint8_t *end = room;

	for (uint32_t i = 0; i < count && end + FP_VARINT_BYTES <= room + room_bytes;
	     i++, known--) {
		/* Calls inside {overflow} share its node. */
		if (i == 0 || known->node != known[1].node) {
			end = fp_put_varint(end, lines[i]);
		}
	}
	return (struct fp_bytes){room, (size_t)(end - room)};
}

void fp_lines_note_script(struct fp_worker *worker, const zend_string *file)
{
	struct fp_line_table *table = &worker->recorder.lines;
	const uintptr_t key = zend_string_hash_val((zend_string *)file);

	if (table->script_key == 0) {
		struct fp_bytes name = fp_names_file(worker, ZSTR_VAL(file), ZSTR_LEN(file));
		struct fp_buffer text = fp_buffer_fixed(table->script, sizeof(table->script));
		fp_text_write_printable(&text, (const char *)name.data, name.size,
		                        sizeof(table->script) - 1);
		fp_write_u8(&text, '\0');
		table->script_key = key;
	} else if (table->script_key != key) {
		table->script[0] = '\0';
	}
}
