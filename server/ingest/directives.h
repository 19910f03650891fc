/* Pauses and trace requests, as they are stored and as a listener is told them. */
#ifndef FP_SERVER_INGEST_DIRECTIVES_H
#define FP_SERVER_INGEST_DIRECTIVES_H

#include "proto/array.h"
#include "server/store/selection.h"

enum fp_directive_kind {
	FP_DIRECTIVE_RESUME,
	FP_DIRECTIVE_PAUSE,
	FP_DIRECTIVE_TRACE_REQUEST,
	FP_DIRECTIVE_KIND_COUNT,
};

/* It owns no memory. */
struct fp_directive {
	enum fp_directive_kind kind;
	uint64_t id;
	int64_t since_unix_us;
	char text[FP_MAX_DIRECTIVE_SELECTION_BYTES + 1]; /* the selection, as it was given */
	struct fp_selection agents;                      /* its terms that choose agents */

	/* Of a trace request. */
	char pattern[FP_MAX_PATTERN_BYTES + 1];
	uint64_t route;              /* as in struct fp_control */
	uint32_t wanted, lifetime_s; /* the latter is 0 once it is cancelled */

	/* Of a trace request, for the listener that is told it. */
	uint32_t taken;   /* there, as far as the store knows */
	uint32_t allowed; /* there, in all */
};

/* The oldest first. */
FP_NAMED_ARRAY(fp_directives, struct fp_directive);

/* How a trace request is going at one listener. */
struct fp_progress {
	uint64_t trace_request, listener;
	uint32_t taken;
	uint32_t agents; /* that have been told of it */
	int64_t seen_unix_us;
};

/* Sets `text`, `agents` and `route`, once `kind` is set. */
bool fp_directive_select(struct fp_directive *directive, const char *selection,
                         struct fp_error *error);

/* A trace request whose selection has `kind=heap` asks for heap snapshots. */
static inline bool fp_directive_wants_heap(const struct fp_directive *directive)
{
	return directive->agents.kinds == FP_BIT(FP_KIND_HEAP);
}

/* Whether `directive` chooses every agent that `other` can. */
bool fp_directive_covers(const struct fp_directive *directive, const struct fp_directive *other);

/* Whether a token of that app may see it. Any other may name another app's hosts or releases. */
bool fp_directive_is_for_app(const struct fp_directive *directive, const char *app);

/* Unix microseconds, kept to a range in which sums and differences can't overflow. */
int64_t fp_read_time(struct fp_reader *in);

#define FP_DIRECTIVE_VERSION 2

/* A relay that reports in version 1 needs that version, which leaves out the later kinds. */
void fp_directive_write(struct fp_buffer *out, const struct fp_directive *directive,
                        unsigned version);

/* Appends the directives that lie end to end in `bytes`, but for those of unknown kinds. */
enum fp_status fp_directives_read(struct fp_directives *directives, struct fp_bytes bytes);

void fp_progress_write(struct fp_buffer *out, const struct fp_progress *progress);
void fp_progress_read(struct fp_reader *in, struct fp_progress *progress);

#endif
