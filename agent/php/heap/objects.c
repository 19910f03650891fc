/* Objects: their properties, and those that no root reaches. */
#include "agent/php/heap/walk.h"

static void walk_properties(struct fp_heap_walk *walk, const zend_object *object, uint32_t node)
{
	const zend_class_entry *class = object->ce;

	for (int i = 0; i < class->default_properties_count; i++) {
		const zend_property_info *info = class->properties_info_table[i];
		if (info != NULL) {
			fp_heap_walk_named(walk, &object->properties_table[i], node,
			                   (struct fp_holder){FP_HOLDER_PROPERTY, .class = info->ce,
			                                      .name = info->name});
		}
	}
	if (object->properties != NULL) {
		zval table;

		ZVAL_ARR(&table, object->properties);
		fp_heap_walk_named(walk, &table, node,
		                   (struct fp_holder){FP_HOLDER_DYNAMIC, .class = class});
	}
	if (class->create_object != NULL) {
		fp_heap_walk_internals(walk, object, node);
	}
}

void fp_heap_walk_queue(struct fp_heap_walk *walk)
{
	for (size_t i = 0; i < walk->queue.count && fp_heap_walk_goes_on(walk); i++) {
		struct fp_queued_object next = walk->queue.items[i];
		walk_properties(walk, EG(objects_store).object_buckets[next.handle], next.node);
	}
	walk->queue.count = 0;
}

/* NULL if the handle is free, or its object has been charged. */
static const zend_object *unreached(struct fp_heap_walk *walk, uint32_t handle)
{
	const zend_object *object = EG(objects_store).object_buckets[handle];

	return IS_OBJ_VALID(object) && !fp_heap_map_is_marked(&walk->map, object) ? object : NULL;
}

/* For each handle, the references to it from unreached objects. NULL if memory runs out. */
static uint32_t *count_references(struct fp_heap_walk *walk)
{
	size_t mark_bytes = walk->map.mark_words * sizeof(*walk->map.marks);
	uint32_t *references = calloc(EG(objects_store).top, sizeof(*references));
	uint64_t *marks = walk->map.marks;
	uint64_t *scratch = malloc(mark_bytes);

	if (references == NULL || scratch == NULL) {
		free(references);
		free(scratch);
		return NULL;
	}
	walk->map.marks = memcpy(scratch, marks, mark_bytes);
	walk->references = references;
	for (uint32_t i = 1; i < EG(objects_store).top && fp_heap_walk_goes_on(walk); i++) {
		const zend_object *object = unreached(walk, i);
		if (object != NULL) {
			walk_properties(walk, object, 0);
		}
	}
	walk->references = NULL;
	walk->map.marks = marks;
	free(scratch);
	return references;
}

/* With `references`, only from the objects that have more of them than those. */
static void walk_from_store(struct fp_heap_walk *walk, const uint32_t *references, const char *name)
{
	uint32_t node = fp_heap_text_node(walk, 0, name);

	for (uint32_t i = 1; i < EG(objects_store).top && fp_heap_walk_goes_on(walk); i++) {
		const zend_object *object = unreached(walk, i);
		if (object != NULL && (references == NULL || GC_REFCOUNT(object) > references[i])) {
			fp_heap_walk_object(walk, object, node);
			fp_heap_walk_queue(walk);
		}
	}
}

/* As in PHP's collector: an object is garbage if only garbage accounts for its references. */
void fp_heap_walk_unreached(struct fp_heap_walk *walk)
{
	uint32_t first = 1;

	while (first < EG(objects_store).top && unreached(walk, first) == NULL) {
		first++;
	}
	uint32_t *references = first < EG(objects_store).top ? count_references(walk) : NULL;
	if (references != NULL) {
		walk_from_store(walk, references, FP_NAME_EXTENSIONS);
		walk_from_store(walk, NULL, FP_NAME_CYCLES);
	}
	free(references);
}
