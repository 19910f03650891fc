/* Reads the source of a compiled Twig template from its class, which spells it out in constants. */
#ifndef FP_AGENT_PHP_HOOKS_TWIG_H
#define FP_AGENT_PHP_HOOKS_TWIG_H

#include "agent/php/hooks/namer.h"

struct fp_twig_source {
	struct fp_bytes name; /* as the application asks for it */
	struct fp_bytes path; /* empty if it came from no file */
	const void *lines;    /* for fp_twig_line(); it lasts as long as the class */
	uint32_t embed_line;  /* of the {% embed %} that the class is for, or 0 */
};

/* False if the class is not a template's. The texts are put in `room`. */
bool fp_twig_read(struct fp_namer *namer, const zend_class_entry *class, struct fp_buffer *room,
                  struct fp_twig_source *source);

/* The template's line for a line of its class, or 0. */
uint32_t fp_twig_line(struct fp_namer *namer, const void *lines, uint32_t line);

/* Whether the method is made from the template's text, and is not one that every template has. */
bool fp_twig_has_lines(const zend_string *method);

#endif
