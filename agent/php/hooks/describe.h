/* The names, files and lines that people see for PHP's functions, classes and files. */
#ifndef FP_AGENT_PHP_HOOKS_DESCRIBE_H
#define FP_AGENT_PHP_HOOKS_DESCRIBE_H

#include "agent/php/hooks/namer.h"

/* `name` points into `room` and into PHP's strings. */
struct fp_description {
	struct fp_frame_name name;
	const void *line_map; /* for fp_describe_line(); NULL if PHP's lines are the source's */
	struct fp_buffer room;
	char memory[FP_MAX_TEXT_BYTES];
};

/*
 * Each starts `out` afresh. The first follows pointers only to the function's class, and to their
 * names and files, so another thread can give it copies.
 */
void fp_describe_function(struct fp_namer *namer, const zend_function *function,
                          struct fp_description *out);
void fp_describe_class(struct fp_namer *namer, const zend_class_entry *class,
                       struct fp_description *out);

/* Sets only the file and the line map. `class` is that of the code, if it is known. */
void fp_describe_file(struct fp_namer *namer, const zend_string *file,
                      const zend_class_entry *class, struct fp_description *out);

/* Makes do_action into do_action(HOOK). Another thread may give only what the source spells. */
void fp_describe_hook(struct fp_namer *namer, struct fp_bytes hook, struct fp_description *out);

/* The source's line for one of PHP's, or 0 if it is not known. */
uint32_t fp_describe_line(struct fp_namer *namer, const void *line_map, uint32_t line);

#endif
