/*
 * The spans of one recording, in fixed memory: one for each kind, text, call path and lines. Those
 * that don't fit are added up as {overflow}, so each kind's count and time stay right.
 *
 * A loop is the spans of one kind and text whose paths have the same set of functions, as those of
 * a recursion do. Its repeats are counted in the `most_in_request` of its most frequent span.
 */
#ifndef FP_AGENT_CORE_SPANS_H
#define FP_AGENT_CORE_SPANS_H

#include "agent/core/tree.h"
#include "proto/bytes.h"
#include "proto/profile.h"

struct fp_spans {
	struct fp_span *all;
	uint32_t count;
	bool was_cut;
	uint32_t *buckets; /* an index plus one, or 0 */
	struct fp_span_link {
		uint64_t key;
		uint32_t chain;
		uint32_t repeats; /* in the link of a loop */
		uint32_t leader;  /* the same: its most frequent span */
		uint32_t loop;    /* in the link of a path: that of its loop */
	} * links;                /* two for each span: by its path, then by its loop */
	const struct fp_tree *tree;
	/* The functions on the path of `node`: how often each frame is there, and a hash of the
	 * set. */
	uint32_t node;
	uint32_t *frame_counts;
	uint64_t frames_hash;
	uint32_t frame_limit; /* the counts from here on are 0 */
	struct fp_buffer text;
};

/* One run of a statement, request, command or block. */
struct fp_span_run {
	enum fp_span_kind kind;
	struct fp_bytes text; /* printable, and at most FP_MAX_SPAN_TEXT_BYTES */
	uint32_t node;
	struct fp_bytes lines; /* as in struct fp_span */
	uint64_t wall_ns;
	bool is_repeatable; /* several such runs could have been one, so a loop of them is an N+1 */
};

/* The nodes of runs are those of `tree`, which has at most `frame_capacity` frames. */
void fp_spans_init(struct fp_spans *spans, struct fp_region *region, const struct fp_tree *tree,
                   size_t frame_capacity);
void fp_spans_reset(struct fp_spans *spans);

/* Returns the index of the span that it went into. */
uint32_t fp_spans_add(struct fp_spans *spans, const struct fp_span_run *run);

#endif
