/* Asks another program a question, and takes what it prints as the answer. */
#ifndef FP_SERVER_CLI_CAPTURE_H
#define FP_SERVER_CLI_CAPTURE_H

#include "proto/array.h"
#include "proto/bytes.h"
#include "server/base/error.h"

/* The words of a command line, borrowed. */
FP_NAMED_ARRAY(fp_words, const char *);

/* `list` ends with NULL, which is not added. */
void fp_words_add_all(struct fp_words *words, const char *const *list);

/* Ends the list and returns it as an argv; NULL if memory ran out. */
char **fp_words_end(struct fp_words *words);

/*
 * Runs `command` followed by `more`, which both end with NULL. Returns its standard output and
 * error, in `output`, whatever its exit status; or NULL if it could not be run.
 */
const char *fp_capture(char *const *command, const char *const *more, struct fp_buffer *output,
                       struct fp_error *error);

#endif
