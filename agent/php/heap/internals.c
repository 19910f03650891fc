/*
 * Objects of classes that are written in C. Their get_gc handlers would list what they hold, but
 * those allocate, and trust the object to be whole. So their memory is read here instead.
 */
#include "agent/php/heap/walk.h"

#include <Zend/zend_closures.h>
#include <dlfcn.h>

/* The starts of private structs of ext/spl. tests/phpt/heap has a leak in each of them. */
struct storage_entry {
	const zend_object *object;
	zval data;
};

struct fixed_array {
	size_t count;
	const zval *values;
};

struct list_entry {
	const struct list_entry *previous, *next;
	zval data;
};

struct binary_heap {
	const zval *values;
	const void *functions[3];
	uint32_t count, flags;
	size_t capacity, value_bytes;
};

/* Charges a block that has room for `size` bytes. False if it can't be read, or has been. */
static bool enter(struct fp_heap_walk *walk, const void *block, size_t size, uint32_t node)
{
	return block != NULL && fp_heap_map_room(&walk->map, block) >= size &&
	       fp_heap_charge(walk, block, node);
}

static void walk_closure(struct fp_heap_walk *walk, const void *data, uint32_t parent)
{
	const zend_function *function = zend_get_closure_method_def((zend_object *)data);
	zval closure;

	if (function->common.function_name == NULL) {
		return; /* it is still being made */
	}
	uint32_t node = fp_heap_function_node(walk, parent, function);

	ZVAL_OBJ(&closure, (zend_object *)data);
	fp_heap_walk_named(walk, zend_get_closure_this_ptr(&closure), node,
	                   (struct fp_holder){FP_HOLDER_TEXT, .text = "$this"});
	if (function->type != ZEND_USER_FUNCTION) {
		return;
	}
	const zend_op_array *code = &function->op_array;
	if (code->fn_flags & ZEND_ACC_HEAP_RT_CACHE) {
		fp_heap_charge(walk, ZEND_MAP_PTR(code->run_time_cache), node);
	}
	if (code->static_variables != NULL && ZEND_MAP_PTR(code->static_variables_ptr) != NULL) {
		fp_heap_walk_variables(walk, ZEND_MAP_PTR_GET(code->static_variables_ptr), node,
		                       false);
	}
}

static void walk_generator(struct fp_heap_walk *walk, const void *data, uint32_t parent)
{
	const zend_generator *generator = data;
	const zend_execute_data *call = generator->execute_data;
	const zval *values[] = {&generator->value, &generator->key, &generator->retval,
	                        &generator->values};
	uint32_t node = parent;

	if (call != NULL) {
		node = fp_heap_function_node(walk, parent, fp_copies_original(call->func));
		fp_heap_charge(walk, call, node);
		fp_heap_charge(walk, generator->frozen_call_stack, node);
		fp_heap_walk_frame(walk, call, parent);
		fp_heap_walk_object(walk, (const zend_object *)generator->node.parent, node);
	}
	for (size_t i = 0; i < FP_COUNT_OF(values); i++) {
		fp_heap_walk_value(walk, values[i], node);
	}
}

static void walk_fiber(struct fp_heap_walk *walk, const void *data, uint32_t node)
{
	const zend_fiber *fiber = data;

	/* The calls of a fiber that is running, or has resumed another, are roots. */
	if (fiber->context.status == ZEND_FIBER_STATUS_SUSPENDED && fiber->caller == NULL) {
		for (const zend_execute_data *call = fiber->execute_data;
		     call != NULL && call != fiber->stack_bottom && fp_heap_walk_goes_on(walk);
		     call = call->prev_execute_data) {
			fp_heap_walk_frame(walk, call, node);
		}
	}
	if (fiber->stack_bottom != NULL && fiber->context.status != ZEND_FIBER_STATUS_DEAD) {
		fp_heap_charge(walk, (const zval *)fiber->stack_bottom - ZEND_VM_STACK_HEADER_SLOTS,
		               node);
	}
	fp_heap_walk_value(walk, &fiber->fci.function_name, node);
	fp_heap_walk_value(walk, &fiber->result, node);
}

/* Its keys are weak, so it holds only its values. */
static void walk_weak_map(struct fp_heap_walk *walk, const void *data, uint32_t node)
{
	fp_heap_walk_table(walk, data, node);
}

static void walk_object_storage(struct fp_heap_walk *walk, const void *data, uint32_t node)
{
	struct fp_heap_cursor cursor = fp_heap_open_table(walk, data, node);

	for (; cursor.at < cursor.end && fp_heap_walk_goes_on(walk); cursor.at += cursor.stride) {
		const zval *slot = (const zval *)cursor.at;
		const struct storage_entry *entry = Z_PTR_P(slot);

		if (Z_TYPE_P(slot) == IS_PTR && enter(walk, entry, sizeof(*entry), node)) {
			fp_heap_walk_object(walk, entry->object, node);
			fp_heap_walk_value(walk, &entry->data, node);
		}
	}
}

static void walk_fixed_array(struct fp_heap_walk *walk, const void *data, uint32_t node)
{
	const struct fixed_array *array = data;

	if (fp_heap_charge(walk, array->values, node)) {
		fp_heap_walk_values(walk, array->values, array->count, sizeof(zval), node);
	}
}

static void walk_list(struct fp_heap_walk *walk, const void *data, uint32_t node)
{
	const struct list_entry *const *head = *(const struct list_entry *const *const *)data;

	for (const struct list_entry *entry = fp_heap_charge(walk, head, node) ? *head : NULL;
	     enter(walk, entry, sizeof(*entry), node) && fp_heap_walk_goes_on(walk);
	     entry = entry->next) {
		fp_heap_walk_value(walk, &entry->data, node);
	}
}

/* A priority queue has two values in each place: the data and its priority. */
static void walk_binary_heap(struct fp_heap_walk *walk, const void *data, uint32_t node)
{
	const struct binary_heap *heap = *(const struct binary_heap *const *)data;

	if (enter(walk, heap, sizeof(*heap), node) && fp_heap_charge(walk, heap->values, node)) {
		fp_heap_walk_values(walk, heap->values,
		                    heap->count * (heap->value_bytes / sizeof(zval)), sizeof(zval),
		                    node);
	}
}

/* Each is given the start of the object's block, where its class keeps its own fields. */
static const struct {
	const char *class;
	void (*walk)(struct fp_heap_walk *walk, const void *data, uint32_t node);
} layouts[] = {
	{"Closure", walk_closure},
	{"Generator", walk_generator},
	{"Fiber", walk_fiber},
	{"WeakMap", walk_weak_map},
	{"SplObjectStorage", walk_object_storage},
	{"MultipleIterator", walk_object_storage},
	{"SplFixedArray", walk_fixed_array},
	{"SplDoublyLinkedList", walk_list},
	{"SplHeap", walk_binary_heap},
	{"SplPriorityQueue", walk_binary_heap},
};

/* An object that memory_limit left half made may have no handlers yet, but some stale address. */
static bool has_handlers(struct fp_heap_walk *walk, const zend_object *object)
{
	uint32_t known = fp_index_find(&walk->known_handlers, (uintptr_t)object->handlers);
	Dl_info library;

	if (known == FP_NONE) {
		known = dladdr(object->handlers, &library) != 0;
		fp_index_add(&walk->known_handlers, (uintptr_t)object->handlers, known);
	}
	return known == 1;
}

void fp_heap_walk_internals(struct fp_heap_walk *walk, const zend_object *object, uint32_t node)
{
	const zend_class_entry *base = object->ce;

	if (!has_handlers(walk, object)) {
		return;
	}
	size_t size = (size_t)object->handlers->offset;
	const char *data = (const char *)object - size;
	if (fp_heap_map_room(&walk->map, data) <= size) {
		return;
	}
	while (base->parent != NULL) {
		base = base->parent;
	}
	for (size_t i = 0; i < FP_COUNT_OF(layouts); i++) {
		if (strcmp(ZSTR_VAL(base->name), layouts[i].class) == 0) {
			layouts[i].walk(walk, data, node);
			return;
		}
	}
	/* In any other class, such as ArrayObject, a value is known by its type and its target's.
	 */
	for (size_t at = 0; at + sizeof(zval) <= size; at += sizeof(void *)) {
		fp_heap_walk_value(walk, (const zval *)(data + at), node);
	}
}
