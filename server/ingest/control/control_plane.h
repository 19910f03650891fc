/*
 * A collector's view of the fleet's directives. They live in the store, with each listener's
 * progress on each trace request, so they outlast a restart and every collector of a shared store
 * sees the same. From those it works out how many traces each listener may take. Any thread may
 * call these.
 */
#ifndef FP_SERVER_INGEST_CONTROL_CONTROL_PLANE_H
#define FP_SERVER_INGEST_CONTROL_CONTROL_PLANE_H

#include "server/ingest/listen/listener.h"

struct fp_control_plane;

/* Gives the listener its directives at once, and then keeps them up to date. Borrows both. */
struct fp_control_plane *fp_control_plane_create(struct fp_journal *journal,
                                                 struct fp_listener *listener,
                                                 struct fp_error *error);
void fp_control_plane_destroy(struct fp_control_plane *control_plane);

/* Stores a new directive, setting its `id` and `since_unix_us`, and passes it to the local agents.
 */
bool fp_control_plane_add(struct fp_control_plane *control_plane, struct fp_directive *directive,
                          struct fp_error *error);

/* Ends a trace request now, unless it is for more than `only_app`, which may be "". */
bool fp_control_plane_cancel(struct fp_control_plane *control_plane, uint64_t id,
                             const char *only_app, struct fp_error *error);

/* Notes a relay's progress, and appends its directives to `answer`. */
bool fp_control_plane_exchange(struct fp_control_plane *control_plane, uint64_t listener,
                               struct fp_progress *progress, size_t count, unsigned version,
                               struct fp_buffer *answer, struct fp_error *error);

/* Appends a copy of each directive. A trace request's `taken` is the whole fleet's. */
void fp_control_plane_list(struct fp_control_plane *control_plane,
                           struct fp_directives *directives);

#endif
