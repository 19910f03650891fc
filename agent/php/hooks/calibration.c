#include "agent/php/hooks/calibration.h"

#include "agent/php/hooks/calls.h"
#include "agent/php/hooks/names.h"

#define CALLS 32
#define ROUNDS 6
#define FRESH_FOR_NS FP_NS_PER_S /* the processor's speed changes with its load */

/* A function that does nothing, and one that calls it many times. No script can see either. */
struct program {
	zend_function caller, callee;
	zend_op caller_opcodes[2 * CALLS + 1], callee_opcodes[1];
	zval null;
	void *cache[1];
	uint32_t refcount;
};

static ZEND_NAMED_FUNCTION(do_nothing)
{
}

/* Its last opcode becomes a return. */
static void build_function(struct program *program, zend_op_array *code, zend_op *opcodes,
                           uint32_t count)
{
	zend_op *last = &opcodes[count - 1];

	*last = (zend_op){.opcode = ZEND_RETURN, .op1_type = IS_CONST};
	last->op1.constant = (uint32_t)((uintptr_t)&program->null - (uintptr_t)last);
	for (zend_op *op = opcodes; op <= last; op++) {
		zend_vm_set_opcode_handler(op);
	}
	*code = (zend_op_array){
		.type = ZEND_USER_FUNCTION,
		.function_name = ZSTR_KNOWN(ZEND_STR_UNKNOWN),
		.filename = ZSTR_EMPTY_ALLOC(),
		.refcount = &program->refcount,
		.opcodes = opcodes,
		.last = count,
	};
	ZEND_MAP_PTR_INIT(code->run_time_cache, program->cache);
}

static void build(struct program *program, enum fp_call_path path)
{
	*program = (struct program){.cache = {&program->callee}};
	ZVAL_NULL(&program->null);
	if (path == FP_PATH_INTERNAL) {
		program->callee.internal_function = (zend_internal_function){
			.type = ZEND_INTERNAL_FUNCTION,
			.function_name = ZSTR_KNOWN(ZEND_STR_UNKNOWN),
			.handler = do_nothing,
		};
	} else {
		build_function(program, &program->callee.op_array, program->callee_opcodes, 1);
		program->callee.common.fn_flags = path == FP_PATH_CLOSURE ? ZEND_ACC_CLOSURE : 0;
	}
	for (size_t i = 0; i < CALLS; i++) {
		program->caller_opcodes[2 * i] = (zend_op){
			.opcode = ZEND_INIT_FCALL,
			.op1.num = zend_vm_calc_used_stack(0, &program->callee),
			.op2_type = IS_CONST,
		};
		program->caller_opcodes[2 * i + 1] = (zend_op){.opcode = ZEND_DO_FCALL};
	}
	build_function(program, &program->caller.op_array, program->caller_opcodes, 2 * CALLS + 1);
}

static void run(struct program *program)
{
	zend_execute_data *call =
		zend_vm_stack_push_call_frame(ZEND_CALL_TOP_FUNCTION, &program->caller, 0, NULL);

	zend_init_func_execute_data(call, &program->caller.op_array, NULL);
	zend_execute_ex(call);
	zend_vm_stack_free_call_frame(call);
}

/* Here and below the least of a few rounds counts, since whatever else happens only adds time. */
static double measure_untraced(struct program *program)
{
	uint64_t least = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = fp_clock_ticks();
		run(program);
		uint64_t ticks = fp_clock_ticks() - start;
		least = FP_MIN(least, ticks);
	}
	return (double)least / CALLS;
}

static struct fp_call_cost measure(struct fp_worker *worker, enum fp_call_path path)
{
	struct fp_recorder *recorder = &worker->recorder;
	struct fp_node *caller = &recorder->tree.nodes[1];
	struct fp_node *callee = &recorder->tree.nodes[2];
	uint64_t in_caller = UINT64_MAX;
	uint64_t in_callee = UINT64_MAX;
	struct program program;

	build(&program, path);
	double half_call = measure_untraced(&program) / 2;
	fp_recorder_start_trace(recorder, NULL);
	/* With frames ready, nothing looks for their names. */
	for (const zend_function *each = &program.caller; each <= &program.callee; each++) {
		fp_frames_defer_name(&recorder->frames, fp_names_key(worker, each),
		                     (struct fp_deferred_name){.name = each}, FP_FRAME_USER, 0);
	}
	worker->tracing = true;
	fp_calls_update(worker);
	for (int round = 0; round < ROUNDS; round++) {
		caller->ticks = callee->ticks = 0;
		run(&program);
		in_caller = FP_MIN(in_caller, caller->ticks);
		in_callee = FP_MIN(in_callee, callee->ticks);
	}
	worker->tracing = false;
	fp_calls_update(worker);
	return (struct fp_call_cost){
		.in_callee = FP_MAX((double)in_callee / CALLS - half_call, 0),
		.in_caller = FP_MAX((double)in_caller / CALLS - half_call, 0),
		.least = half_call,
	};
}

/* The hooks' state is put aside, as though no PHP code were running. */
static void measure_all(struct fp_worker *worker)
{
	zend_execute_data *const running = EG(current_execute_data);
	const bool was_counting = worker->counting;
	const bool was_watching = worker->watching_jobs;
	volatile bool bailed_out = false;

	EG(current_execute_data) = NULL;
	worker->counting = worker->watching_jobs = false;
	worker->calibrating = true;
	fp_calls_update(worker);
	zend_try
	{
		for (int path = 0; path < FP_PATH_COUNT; path++) {
			worker->recorder.costs[path] = measure(worker, path);
		}
		EG(current_execute_data) = running;
	}
	zend_catch
	{
		bailed_out = true; /* max_execution_time */
	}
	zend_end_try();
	worker->tracing = worker->calibrating = false;
	worker->counting = was_counting;
	worker->watching_jobs = was_watching;
	fp_calls_update(worker);
	if (worker->has_put_off_interrupt) {
		worker->has_put_off_interrupt = false;
		zend_atomic_bool_store_ex(&EG(vm_interrupt), true);
	}
	if (bailed_out) {
		zend_bailout();
	}
}

void fp_calibrate(struct fp_worker *worker, uint64_t now_ns)
{
	bool is_measured = worker->recorder.costs->in_callee > 0;

	if (is_measured && now_ns - worker->calibrated_ns < FRESH_FOR_NS) {
		return;
	}
	worker->calibrated_ns = now_ns;
	/* Another extension's hooks must not be shown our made-up functions. */
	if (fp_calls_are_alone(worker) && EG(exception) == NULL && !worker->compiling &&
	    worker->recorder.tree.path_limit > 2) {
		measure_all(worker);
	} else if (!is_measured) {
		fp_recorder_measure_costs(&worker->recorder);
	}
}
