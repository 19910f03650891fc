#include "agent/php/hooks/lines.h"

#include "agent/php/hooks/delegates.h"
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

/* Whether `own` is a generator that waits in `yield from` between `call` and its caller. */
static bool is_delegate(const zend_execute_data *own, const zend_execute_data *call)
{
	struct fp_delegates delegates;

	for (; call != NULL && !fp_names_is_shown(call); call = call->prev_execute_data) {
		fp_delegates_find(&(struct fp_namer){.worker = fp_worker()}, call, &delegates);
		for (uint32_t i = 0; i < delegates.count; i++) {
			if (delegates.calls[i] == own) {
				return true;
			}
		}
	}
	return false;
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

		if (origin == FP_CALL_DELEGATE) {
			lines[count++] = is_delegate(own, call) ? fp_lines_of_call(own) : 0;
			continue;
		}
		call = first_shown(call);
		bool is_in_chain = own == call && call != NULL && origin != FP_CALL_ENGINE &&
		                   origin != FP_CALL_CUT;
		lines[count++] = is_in_chain ? fp_lines_of_call(own) : 0;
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

static const void *line_map_of(const struct fp_recorder *recorder, uint32_t node)
{
	return fp_frames_line_map(&recorder->frames, recorder->tree.frame[node]);
}

static uint32_t source_line(const struct fp_recorder *recorder, uint32_t node, uint32_t line)
{
	const void *map = line_map_of(recorder, node);

	return map != NULL ? fp_describe_line(&(struct fp_namer){.worker = fp_worker()}, map, line)
	                   : line;
}

/* Adds `entry` to one of the first `count` that is of the same place. A trace's are by node. */
static bool join(struct fp_profile *profile, uint32_t count, const struct fp_line *entry)
{
	for (struct fp_line *known = profile->lines + count; known-- > profile->lines;) {
		if (known->node != entry->node && profile->kind == FP_KIND_TRACE) {
			break;
		}
		if (known->node == entry->node && known->line == entry->line &&
		    known->is_call == entry->is_call) {
			for (int i = 0; i < FP_LINE_VALUE_COUNT; i++) {
				known->values[i] += entry->values[i];
			}
			return true;
		}
	}
	return false;
}

void fp_lines_move_to_sources(const struct fp_recorder *recorder, struct fp_profile *profile)
{
	uint32_t count = 0;

	if (recorder->frames.line_map_count == 0) {
		return;
	}
	for (uint32_t node = 1; node < profile->node_count; node++) {
		uint32_t *line = &profile->call_line[node];
		*line = *line != FP_NONE ? source_line(recorder, profile->parent[node], *line)
		                         : *line;
	}
	for (uint32_t i = 0; i < profile->line_count; i++) {
		struct fp_line entry = profile->lines[i];
		const uint32_t owner = entry.is_call ? profile->parent[entry.node] : entry.node;
		if (line_map_of(recorder, owner) != NULL) {
			entry.line = source_line(recorder, owner, entry.line);
			/* What no entry lists is at the node's call line, or at no known line. */
			if (entry.line == (entry.is_call ? profile->call_line[entry.node] : 0) ||
			    join(profile, count, &entry)) {
				continue;
			}
		}
		profile->lines[count++] = entry;
	}
	profile->line_count = count;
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
			const uint32_t node = (uint32_t)(known->node - recorder->tree.nodes);
			end = fp_put_varint(end, source_line(recorder, node, lines[i]));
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
