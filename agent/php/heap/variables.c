/* The variables of calls, closures and the global scope. */
#include "agent/php/heap/walk.h"

#include <Zend/zend_closures.h>

void fp_heap_walk_variables(struct fp_heap_walk *walk, const HashTable *table, uint32_t node,
                            bool names_may_be_data)
{
	bool is_global = table == &EG(symbol_table);

	if (!is_global && (fp_heap_map_room(&walk->map, table) < sizeof(*table) ||
	                   !fp_heap_charge(walk, table, node))) {
		return;
	}
	struct fp_heap_cursor cursor = fp_heap_open_table(
		walk, table, is_global ? fp_heap_text_node(walk, 0, FP_NAME_ENGINE) : node);

	for (; cursor.at < cursor.end && fp_heap_walk_goes_on(walk); cursor.at += cursor.stride) {
		const Bucket *bucket = (const Bucket *)cursor.at;
		/* Such a slot points to a variable that the running code names. */
		bool is_compiled = Z_TYPE(bucket->val) == IS_INDIRECT;
		struct fp_holder holder = {FP_HOLDER_VARIABLE, names_may_be_data && !is_compiled,
		                           .name = cursor.has_keys ? bucket->key : NULL};

		fp_heap_walk_named(walk, is_compiled ? Z_INDIRECT(bucket->val) : &bucket->val, node,
		                   holder);
	}
}

static void walk_unnamed(struct fp_heap_walk *walk, const zval *first, size_t count, uint32_t node)
{
	for (size_t i = 0; i < count; i++) {
		fp_heap_walk_named(walk, &first[i], node,
		                   (struct fp_holder){FP_HOLDER_TEXT, .text = FP_NAME_TEMPORARY});
	}
}

/* At memory_limit, PHP may already have begun to unwind the running call. */
static size_t position_of(const zend_execute_data *call)
{
	const zend_op *op =
		call->opline == EG(exception_op) ? EG(opline_before_exception) : call->opline;

	return ((uintptr_t)op - (uintptr_t)call->func->op_array.opcodes) / sizeof(zend_op);
}

/* The variable to which `op` assigns that temporary, as compiled or as opcache optimises it. */
static const znode_op *assigned_variable(const zend_op *op, uint32_t temporary)
{
	if (op->opcode == ZEND_ASSIGN && op->op1_type == IS_CV) {
		return op->op2_type != IS_CONST && op->op2.var == temporary ? &op->op1 : NULL;
	}
	if (op->opcode == ZEND_QM_ASSIGN && op->result_type == IS_CV) {
		return op->op1_type != IS_CONST && op->op1.var == temporary ? &op->result : NULL;
	}
	return NULL;
}

/*
 * What the opcode before `next` returns, if it is a call. PHP keeps no live range for a result
 * that is used at once. One that is about to be assigned has its variable's name.
 */
static void walk_result(struct fp_heap_walk *walk, const zend_execute_data *call, size_t next,
                        uint32_t node)
{
	const zend_op_array *code = &call->func->op_array;

	if (next == 0 || next >= code->last) {
		return;
	}
	const zend_op *op = &code->opcodes[next - 1];
	struct fp_holder holder = {FP_HOLDER_TEXT, .text = FP_NAME_TEMPORARY};

	if (!(op->result_type & (IS_TMP_VAR | IS_VAR)) ||
	    (op->opcode != ZEND_DO_ICALL && op->opcode != ZEND_DO_FCALL &&
	     op->opcode != ZEND_DO_FCALL_BY_NAME)) {
		return;
	}
	const znode_op *variable = assigned_variable(op + 1, op->result.var);

	if (variable != NULL) {
		holder = (struct fp_holder){FP_HOLDER_VARIABLE,
		                            .name = code->vars[EX_VAR_TO_NUM(variable->var)]};
	}
	fp_heap_walk_named(walk, ZEND_CALL_VAR(call, op->result.var), node, holder);
}

/* A built-in makes its result in its caller's frame, unless it was called from C. */
static void walk_built_in(struct fp_heap_walk *walk, const zend_execute_data *call, uint32_t parent,
                          uint32_t node)
{
	const zend_execute_data *caller = call->prev_execute_data;

	walk_unnamed(walk, ZEND_CALL_ARG(call, 1), ZEND_CALL_NUM_ARGS(call), node);
	if (!(ZEND_CALL_INFO(call) & ZEND_CALL_TOP) && caller != NULL && caller->func != NULL &&
	    ZEND_USER_CODE(caller->func->type)) {
		walk_result(walk, caller, position_of(caller) + 1,
		            fp_heap_function_node(walk, parent, fp_copies_original(caller->func)));
	}
}

/* Such as the array that a foreach is going through. */
static void walk_temporaries(struct fp_heap_walk *walk, const zend_execute_data *call,
                             uint32_t node)
{
	const zend_op_array *code = &call->func->op_array;
	const zend_generator *generator = (const zend_generator *)call->return_value;
	bool has_yielded = (ZEND_CALL_INFO(call) & ZEND_CALL_GENERATOR) &&
	                   !(generator->flags & ZEND_GENERATOR_CURRENTLY_RUNNING);
	size_t at = position_of(call) - has_yielded;

	for (uint32_t i = 0; i < (uint32_t)code->last_live_range; i++) {
		const zend_live_range *range = &code->live_range[i];
		uint32_t kind = range->var & ZEND_LIVE_MASK;

		if (range->start <= at && at < range->end &&
		    (kind == ZEND_LIVE_TMPVAR || kind == ZEND_LIVE_LOOP || kind == ZEND_LIVE_NEW)) {
			walk_unnamed(walk, ZEND_CALL_VAR(call, range->var & ~ZEND_LIVE_MASK), 1,
			             node);
		}
	}
	if (call == EG(current_execute_data)) {
		walk_result(walk, call, at, node);
	}
}

static void walk_locals(struct fp_heap_walk *walk, const zend_execute_data *call, uint32_t node)
{
	const zend_op_array *code = &call->func->op_array;
	uint32_t info = ZEND_CALL_INFO(call);

	/* While a file that it included is running, only the table has its variables. */
	if (info & ZEND_CALL_HAS_SYMBOL_TABLE) {
		fp_heap_walk_variables(walk, call->symbol_table, node, true);
	} else {
		for (int i = 0; i < code->last_var; i++) {
			fp_heap_walk_named(
				walk, ZEND_CALL_VAR_NUM(call, i), node,
				(struct fp_holder){FP_HOLDER_VARIABLE, .name = code->vars[i]});
		}
	}
	if (info & ZEND_CALL_FREE_EXTRA_ARGS) {
		walk_unnamed(walk, ZEND_CALL_VAR_NUM(call, code->last_var + code->T),
		             ZEND_CALL_NUM_ARGS(call) - code->num_args, node);
	}
	walk_temporaries(walk, call, node);
}

void fp_heap_walk_frame(struct fp_heap_walk *walk, const zend_execute_data *call, uint32_t parent)
{
	const zend_function *function = call->func;

	if (function == NULL || (function->common.fn_flags & ZEND_ACC_CALL_VIA_TRAMPOLINE) ||
	    (!ZEND_USER_CODE(function->type) && function->common.function_name == NULL)) {
		return;
	}
	uint32_t node = fp_heap_function_node(walk, parent, fp_copies_original(function));

	/* A bound closure's object is the closure's to hold. */
	if (ZEND_CALL_INFO(call) & ZEND_CALL_CLOSURE) {
		fp_heap_walk_object(walk, ZEND_CLOSURE_OBJECT(fp_copies_original(function)), node);
	} else if (Z_TYPE(call->This) == IS_OBJECT) {
		zval object;

		ZVAL_OBJ(&object, Z_OBJ(call->This));
		fp_heap_walk_named(walk, &object, node,
		                   (struct fp_holder){FP_HOLDER_TEXT, .text = "$this"});
	}
	if (ZEND_USER_CODE(function->type)) {
		walk_locals(walk, call, node);
	} else {
		walk_built_in(walk, call, parent, node);
	}
}
