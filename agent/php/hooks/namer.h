/* What names are made with, on PHP's own thread or on another. */
#ifndef FP_AGENT_PHP_HOOKS_NAMER_H
#define FP_AGENT_PHP_HOOKS_NAMER_H

#include "agent/php/worker.h"

struct fp_namer {
	const struct fp_root *root;
	struct fp_worker *worker; /* NULL on another thread, which has this instead: */
	/* Copies PHP's memory, or gives zeros if the address is stale. */
	void (*fetch)(struct fp_namer *namer, void *to, const void *from, size_t size);
};

static inline void fp_namer_fetch(struct fp_namer *namer, void *to, const void *from, size_t size)
{
	if (namer->worker != NULL) {
		memcpy(to, from, size);
	} else {
		namer->fetch(namer, to, from, size);
	}
}

/* Appends a string of PHP's to `room`, and returns the copy. It is empty if it does not fit. */
static inline struct fp_bytes fp_namer_copy_string(struct fp_namer *namer, const zend_string *text,
                                                   struct fp_buffer *room)
{
	const uintptr_t address = (uintptr_t)text;
	uint8_t *copy = room->data + room->size;
	size_t size = 0;

	fp_namer_fetch(namer, &size, (const void *)(address + offsetof(zend_string, len)),
	               sizeof(size));
	size = size <= room->capacity - room->size ? size : 0;
	fp_namer_fetch(namer, copy, (const void *)(address + offsetof(zend_string, val)), size);
	room->size += size;
	return (struct fp_bytes){copy, size};
}

#endif
