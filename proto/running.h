/*
 * A request that is still running. A worker keeps one in its shared outbox for each request, and
 * sends those that are over a second old to its listener. See docs/protocol.md.
 */
#ifndef FP_PROTO_RUNNING_H
#define FP_PROTO_RUNNING_H

#include "proto/builder.h"

/*
 * A request is listed from this age, and again this often. The agent's other periods follow from
 * it, so that a stress test can build one in which they are all far shorter.
 */
#ifndef FP_RUNNING_LISTED_NS
#define FP_RUNNING_LISTED_NS UINT64_C(1000000000)
#endif

/* The tag of a batch's section that lists the sender's running requests, end to end. */
#define FP_BATCH_SECTION_RUNNING 1

/* A view, as a profile is. */
struct fp_running {
	uint8_t id[FP_ID_BYTES];
	uint32_t pid;
	uint32_t flags; /* those of its profile */
	const char *method;
	struct fp_trace_context trace;
	struct fp_label labels[FP_MAX_LABELS]; /* the route is the best that is known so far */
	uint32_t label_count;

	uint64_t age_ns;
	uint64_t reported_ns; /* the part of its age that progress reports have covered */
	uint64_t cpu_ns;      /* used in the rest */
	uint64_t sample_ns;   /* the period, or 0 */
	uint64_t peak_bytes;

	struct fp_bytes stack; /* see stack.h; it starts with {main}, or is empty */
	enum fp_span_kind span_kind;
	const char *span; /* the statement, URL or command that it is in, or "" */
	/* If it has not left the innermost call since its last sample or report, that time. */
	bool is_blocked;
	uint64_t blocked_ns, blocked_cpu_ns;
};

void fp_running_write(struct fp_buffer *out, const struct fp_running *running);

/* Takes the next one, with strings that point into the list. False at its end, or if it fails. */
bool fp_running_next(struct fp_reader *list, struct fp_running *running);

/* Lets time pass in which nothing more is known of it. */
void fp_running_age(struct fp_running *running, uint64_t by_ns);

/* Each makes a profile that ends at `now_unix_us`, in an empty builder. */

/* A progress report of the blocked time alone. */
void fp_running_build_blocked(struct fp_builder *builder, const struct fp_running *running,
                              int64_t now_unix_us);

/* The last part of a request whose worker has died. `saved` is its unsent samples, or NULL. */
void fp_running_build_killed(struct fp_builder *builder, const struct fp_running *running,
                             const struct fp_profile *saved, int64_t now_unix_us);

#endif
