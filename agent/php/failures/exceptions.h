/* Reads exceptions as they lie in memory. No PHP code runs, and no message is copied. */
#ifndef FP_AGENT_PHP_FAILURES_EXCEPTIONS_H
#define FP_AGENT_PHP_FAILURES_EXCEPTIONS_H

#include "agent/php/running/stack_reader.h"

struct fp_place {
	const zend_string *file; /* NULL if it is not known */
	uint32_t line;
};

/* Any Throwable. What exit() throws is none. */
bool fp_is_exception(const zend_object *object);

/*
 * The exception that `call` or one of its callers is handling, or NULL: one that it was given as an
 * argument, or whose catch block it is in. Of several, the outermost.
 */
const zend_object *fp_exception_find_handled(const zend_execute_data *call);

/* The exception that the message of a fatal error is about, or NULL. */
const zend_object *fp_exception_find_uncaught(const zend_string *message);

/* Its previous exception, or itself if it has none. */
const zend_object *fp_exception_unwrap(const zend_object *exception);

/* Where it was made, and the calls that led there. */
struct fp_place fp_exception_place(const zend_object *exception);

/* The class whose code is at that place, or NULL. */
const zend_class_entry *fp_exception_class_at_place(const zend_object *exception);
void fp_exception_read_stack(struct fp_namer *namer, const zend_object *exception,
                             struct fp_stack_reading *reading);

#endif
