/*
 * The spans of one recording, in fixed memory: one for each kind, text and call path. Those that
 * don't fit are added up as {overflow}, so each kind's count and time stay right.
 */
#ifndef FP_AGENT_CORE_SPANS_H
#define FP_AGENT_CORE_SPANS_H

#include "agent/core/region.h"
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
	} * links;
	struct fp_buffer text;
};

/* One run of a statement, request, command or block. */
struct fp_span_run {
	enum fp_span_kind kind;
	struct fp_bytes text; /* printable, and at most FP_MAX_SPAN_TEXT_BYTES */
	uint32_t node;
	uint64_t wall_ns;
	bool is_batched; /* it is sent with others, so repeating it is no N+1 */
};

void fp_spans_init(struct fp_spans *spans, struct fp_region *region);
void fp_spans_reset(struct fp_spans *spans);

/* Returns the index of the span that it went into. */
uint32_t fp_spans_add(struct fp_spans *spans, const struct fp_span_run *run);

#endif
