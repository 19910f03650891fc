/*
 * URLs with no text left in them that a visitor chose. Each function appends as much as fits into
 * `out`, which must be fixed.
 */
#ifndef FP_AGENT_CORE_PATH_H
#define FP_AGENT_CORE_PATH_H

#include "agent/core/vocabulary.h"

/* Anyone can make an HTTP method up, so all but the well-known ones become "OTHER". */
const char *fp_path_plain_method(const char *method);

/* The path of a request target or URL, without its scheme, host, query or fragment. */
struct fp_bytes fp_path_of(const char *target);

/*
 * `path`, with `{id}` for each segment that the application does not spell, and for each that looks
 * like a number or a key even if it does. The result is ASCII.
 */
void fp_path_write_template(struct fp_buffer *out, struct fp_bytes path,
                            struct fp_vocabulary *vocabulary);

/* A router's pattern, which may have been made from data. A segment with a `{` is kept. */
void fp_path_write_pattern(struct fp_buffer *out, const char *pattern,
                           struct fp_vocabulary *vocabulary);

/*
 * `host` or `host:port`, which is not empty, with `{host}` and `{port}` for what the application
 * does not spell. Returns false, having written `{invalid}`, if it is neither.
 */
bool fp_path_write_host(struct fp_buffer *out, struct fp_bytes host,
                        struct fp_vocabulary *vocabulary);

/* An outgoing request as `METHOD host/template`, with no user, password or query. `method` may be
 * NULL. */
void fp_path_write_request(struct fp_buffer *out, const char *method, const char *url,
                           struct fp_vocabulary *vocabulary);

/* Whether the application spells the name of a program's file. */
bool fp_path_is_own_program(struct fp_bytes name, struct fp_vocabulary *vocabulary);

/* Whether the query asks for a page of a list other than the first, as `?page=2` does. */
bool fp_path_is_later_page(const char *url);

#endif
