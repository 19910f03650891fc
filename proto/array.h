/*
 * Growable arrays of any type. Zeroed, an array is empty. As in struct fp_buffer, running out of
 * memory sets `failed`, and later additions do nothing: do the work, then test it once.
 *
 * These are macros, which evaluate the array more than once. Adding may move the items.
 */
#ifndef FP_PROTO_ARRAY_H
#define FP_PROTO_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* The type `struct name`, for an array that is passed to functions. */
#define FP_NAMED_ARRAY(name, type)                                                                 \
	struct name {                                                                              \
		__typeof__(type) *items;                                                           \
		size_t count, capacity;                                                            \
		bool failed;                                                                       \
	}

#define FP_ARRAY(type) FP_NAMED_ARRAY(, type)

#define FP_ITEM_BYTES(array) sizeof(__typeof__((array)->items[0]))

/* Makes room for `more` items. False if the array has failed. */
#define fp_array_reserve(array, more)                                                              \
	((array)->items =                                                                          \
	         fp_array_grow((array)->items, (array)->count + (more), FP_ITEM_BYTES(array),      \
	                       &(array)->capacity, &(array)->failed),                              \
	 !(array)->failed)

#define fp_array_add(array, ...)                                                                   \
	(fp_array_reserve(array, 1) ? (void)((array)->items[(array)->count++] = (__VA_ARGS__))     \
	                            : (void)0)

/* Appends `more` zeroed items and returns the first, or NULL. */
#define fp_array_extend(array, more)                                                               \
	(fp_array_reserve(array, more)                                                             \
	         ? (__typeof__((array)->items))memset((array)->items +                             \
	                                                      ((array)->count += (more)) - (more), \
	                                              0, (more)*FP_ITEM_BYTES(array))              \
	         : NULL)

/* As qsort(), which must not be given NULL. */
#define fp_array_sort(array, compare)                                                              \
	((array)->count > 0 ? qsort((array)->items, (array)->count, FP_ITEM_BYTES(array), compare) \
	                    : (void)0)

/* Empties it and forgets any failure, keeping its memory. */
#define fp_array_clear(array) ((void)((array)->count = 0, (array)->failed = false))

#define fp_array_finish(array) (free((array)->items), (void)memset(array, 0, sizeof(*(array))))

/* For the macros above. Returns the items, which have not moved if it sets `*failed`. */
void *fp_array_grow(void *items, size_t count, size_t item_bytes, size_t *capacity, bool *failed);

#endif
