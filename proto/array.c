#include "proto/array.h"

#include "proto/bytes.h"

void *fp_array_grow(void *items, size_t count, size_t item_bytes, size_t *capacity, bool *failed)
{
	if (*failed || (items != NULL && count <= *capacity)) {
		return items;
	}
	size_t wanted = FP_MAX(FP_MAX(count, 2 * *capacity), 4);
	void *moved = wanted <= SIZE_MAX / item_bytes ? realloc(items, wanted * item_bytes) : NULL;
	if (moved == NULL) {
		*failed = true;
		return items;
	}
	*capacity = wanted;
	return moved;
}
