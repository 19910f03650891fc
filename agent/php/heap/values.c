/* Strings, arrays, references and resources. */
#include "agent/php/heap/walk.h"

#include <main/php_memory_streams.h>

#include "agent/core/clock.h"

#define STEPS_BETWEEN_CLOCK_READINGS 65536

bool fp_heap_walk_goes_on(struct fp_heap_walk *walk)
{
	if (++walk->steps % STEPS_BETWEEN_CLOCK_READINGS == 0) {
		walk->is_out_of_time |= fp_clock_ns(CLOCK_MONOTONIC) > walk->deadline_ns;
	}
	return !walk->is_out_of_time;
}

bool fp_heap_charge(struct fp_heap_walk *walk, const void *block, uint32_t node)
{
	size_t size = fp_heap_map_mark(&walk->map, block);

	if (walk->references == NULL) {
		walk->holders.nodes.items[node].bytes += size;
		walk->charged_bytes += size;
	}
	return size > 0;
}

/* Whether `size` bytes can be read there, and start with the header of a `type`. */
static bool is_counted(struct fp_heap_walk *walk, const void *address, size_t size, uint8_t type)
{
	return fp_heap_map_room(&walk->map, address) >= size &&
	       GC_TYPE((const zend_refcounted *)address) == type;
}

static void charge_string(struct fp_heap_walk *walk, const zend_string *string, uint32_t node)
{
	if (is_counted(walk, string, sizeof(*string), IS_STRING)) {
		fp_heap_charge(walk, string, node);
	}
}

struct fp_heap_cursor fp_heap_open_table(struct fp_heap_walk *walk, const HashTable *table,
                                         uint32_t node)
{
	const char *block = HT_GET_DATA_ADDR(table);
	const char *first = (const char *)table->arData;
	size_t room = fp_heap_map_room(&walk->map, block);
	size_t hash_bytes = (size_t)(first - block);
	struct fp_heap_cursor cursor = {first, first, ZEND_HASH_ELEMENT_SIZE(table),
	                                !HT_IS_PACKED(table)};

	if (room > hash_bytes && fp_heap_charge(walk, block, node)) {
		cursor.end += FP_MIN(table->nNumUsed, (room - hash_bytes) / cursor.stride) *
		              cursor.stride;
	}
	return cursor;
}

void fp_heap_walk_object(struct fp_heap_walk *walk, const zend_object *object, uint32_t node)
{
	const zend_objects_store *store = &EG(objects_store);

	if (fp_heap_map_room(&walk->map, object) < sizeof(*object) - sizeof(zval) ||
	    fp_heap_map_is_marked(&walk->map, object) || object->handle >= store->top ||
	    store->object_buckets[object->handle] != object) {
		return;
	}
	if (walk->references != NULL) {
		walk->references[object->handle]++;
		return;
	}
	uint32_t instances = fp_holders_child(
		&walk->holders, node, (struct fp_holder){FP_HOLDER_INSTANCES, .class = object->ce});

	fp_heap_charge(walk, object, instances);
	walk->holders.nodes.items[instances].objects++;
	fp_array_add(&walk->queue, (struct fp_queued_object){object->handle, node});
}

static void charge_stream(struct fp_heap_walk *walk, const php_stream *stream, uint32_t node)
{
	/* The data of php://memory starts with its string, and of php://temp with its inner stream.
	 */
	const void *const *data = stream->abstract;

	fp_heap_charge(walk, stream->readbuf, node);
	fp_heap_charge(walk, stream->orig_path, node);
	if (!fp_heap_charge(walk, data, node)) {
		return;
	}
	if (stream->ops == PHP_STREAM_IS_MEMORY) {
		charge_string(walk, *data, node);
	} else if (stream->ops == PHP_STREAM_IS_TEMP &&
	           fp_heap_map_room(&walk->map, *data) >= sizeof(*stream) &&
	           fp_heap_charge(walk, *data, node)) {
		charge_stream(walk, *data, node);
	}
}

static void charge_resource(struct fp_heap_walk *walk, const zend_resource *resource, uint32_t node)
{
	if (is_counted(walk, resource, sizeof(*resource), IS_RESOURCE) &&
	    fp_heap_charge(walk, resource, node) && resource->type >= 0 &&
	    fp_heap_charge(walk, resource->ptr, node) && resource->type == php_file_le_stream() &&
	    fp_heap_map_room(&walk->map, resource->ptr) >= sizeof(php_stream)) {
		charge_stream(walk, resource->ptr, node);
	}
}

/* An array's values are left for drain(). */
static void visit(struct fp_heap_walk *walk, const zval *value, uint32_t node)
{
	if (Z_TYPE_INFO_P(value) == IS_REFERENCE_EX) {
		const zend_reference *reference = Z_REF_P(value);
		if (!is_counted(walk, reference, sizeof(*reference), IS_REFERENCE) ||
		    !fp_heap_charge(walk, reference, node)) {
			return;
		}
		value = &reference->val;
	}
	switch (Z_TYPE_INFO_P(value)) {
	case IS_STRING_EX:
		charge_string(walk, Z_STR_P(value), node);
		break;
	case IS_ARRAY_EX:
		if (is_counted(walk, Z_ARR_P(value), sizeof(zend_array), IS_ARRAY) &&
		    fp_heap_charge(walk, Z_ARR_P(value), node)) {
			fp_array_add(&walk->cursors,
			             fp_heap_open_table(walk, Z_ARR_P(value), node));
		}
		break;
	case IS_OBJECT_EX:
		fp_heap_walk_object(walk, Z_OBJ_P(value), node);
		break;
	case IS_RESOURCE_EX:
		charge_resource(walk, Z_RES_P(value), node);
		break;
	default:
		break;
	}
}

/* Arrays can be nested a million deep, so they have a stack of their own. */
static void drain(struct fp_heap_walk *walk, uint32_t node)
{
	while (walk->cursors.count > 0 && fp_heap_walk_goes_on(walk)) {
		struct fp_heap_cursor *cursor = &walk->cursors.items[walk->cursors.count - 1];
		const Bucket *bucket = (const Bucket *)cursor->at;
		bool has_key = cursor->has_keys;

		if (cursor->at == cursor->end) {
			walk->cursors.count--;
			continue;
		}
		cursor->at += cursor->stride;
		walk->cursors.count -= cursor->at == cursor->end;
		if (has_key && Z_TYPE(bucket->val) != IS_UNDEF && bucket->key != NULL) {
			charge_string(walk, bucket->key, node);
		}
		visit(walk, &bucket->val, node);
	}
	walk->cursors.count = 0;
}

void fp_heap_walk_value(struct fp_heap_walk *walk, const zval *value, uint32_t node)
{
	visit(walk, value, node);
	drain(walk, node);
}

void fp_heap_walk_named(struct fp_heap_walk *walk, const zval *value, uint32_t parent,
                        struct fp_holder holder)
{
	if (Z_REFCOUNTED_P(value)) {
		uint32_t node = fp_holders_child(&walk->holders, parent, holder);
		size_t before = walk->charged_bytes;

		fp_heap_walk_value(walk, value, node);
		walk->holders.nodes.items[node].owners += walk->charged_bytes > before;
	}
}

void fp_heap_walk_values(struct fp_heap_walk *walk, const zval *first, size_t count, size_t stride,
                         uint32_t node)
{
	const char *at = (const char *)first;
	size_t size = FP_MIN(count, fp_heap_map_room(&walk->map, first) / stride) * stride;

	fp_array_add(&walk->cursors, (struct fp_heap_cursor){at, at + size, stride, false});
	drain(walk, node);
}

void fp_heap_walk_table(struct fp_heap_walk *walk, const HashTable *table, uint32_t node)
{
	fp_array_add(&walk->cursors, fp_heap_open_table(walk, table, node));
	drain(walk, node);
}
