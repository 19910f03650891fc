/*
 * cJSON, made safe to build answers with. By itself it leaves out a member that it can't allocate
 * and carries on, so here each thread remembers that. Build without checking, and end with
 * fp_cjson_print() or fp_cjson_check() on the same thread. An object or array may be NULL.
 */
#ifndef FP_SERVER_BASE_CJSON_H
#define FP_SERVER_BASE_CJSON_H

#include <cJSON.h>

#include "proto/bytes.h"
#include "server/base/error.h"

/* Fails if cJSON has run out of memory in this thread since the last check. */
bool fp_cjson_check(struct fp_error *error);

/* For a part of an answer that could not be made: the next check fails. */
void fp_cjson_note_no_memory(void);

/* Deletes `answer`, and makes it the text of the empty `out`; or fails if it may lack anything. */
bool fp_cjson_print(cJSON *answer, struct fp_buffer *out, struct fp_error *error);

/* `source` is named in the message if it is not JSON. The caller deletes the result. */
cJSON *fp_cjson_parse(const struct fp_buffer *text, const char *source, struct fp_error *error);

/* Both take over `item`, and return it unless they fail. The first replaces an earlier member. */
cJSON *fp_cjson_set(cJSON *object, const char *name, cJSON *item);
cJSON *fp_cjson_append(cJSON *array, cJSON *item);

/* Null for NULL or "". */
void fp_cjson_add_text(cJSON *object, const char *name, const char *text);

/* In RFC 3339; null unless it is after 1970 began. */
void fp_cjson_add_time(cJSON *object, const char *name, int64_t unix_us);

#endif
