/* Where the answer to one query comes from, as of one moment. */
#ifndef FP_SERVER_STORE_QUERY_SOURCE_H
#define FP_SERVER_STORE_QUERY_SOURCE_H

#include "server/store/journal_entry.h"
#include "server/store/plan.h"
#include "server/store/query/query.h"

enum fp_read_from {
	FP_READ_FROM_ROLLUPS, /* rollups, and the journal entries that are not aggregated yet */
	FP_READ_FROM_JOURNAL, /* journal entries alone */
	FP_READ_FROM_KEPT,    /* the selection names its requests */
};

/* What is asked, and the rollups that it takes. */
struct fp_question {
	const struct fp_selection *selection;
	const char *const *keys; /* that the answer is split by */
	size_t key_count;
	enum fp_scope scope;  /* one that has trees */
	bool needs_breakdown; /* the rollups of that scope don't tell all that it asks apart */
};

/* It borrows its arguments. */
struct fp_question fp_question_of(const struct fp_selection *selection, const char *const *keys,
                                  size_t key_count);

struct fp_query_source {
	struct fp_store *store;
	struct fp_question question;
	struct fp_notes *notes;
	struct fp_error *error;

	enum fp_read_from read_from;
	int64_t from_unix_us, to_unix_us;
	struct fp_catalog catalog;
	struct fp_windows plan;
	enum fp_tier top;    /* of the plan */
	double usual_weight; /* in the fair sample, once that has been read: see fallback.h */
	struct fp_unpacker unpacker;
	uint64_t damage_encounters; /* of this thread, before the query */
	bool begun;
};

/* The first four fields are set already. */
bool fp_query_source_init(struct fp_query_source *source);
void fp_query_source_finish(struct fp_query_source *source);

/* Chooses the windows again, none above `top` if that can be helped. */
bool fp_query_source_plan(struct fp_query_source *source, enum fp_tier top);

/* Chooses the longest windows that lie within steps of this length. */
bool fp_query_source_plan_steps(struct fp_query_source *source, int64_t step_us);

/* The rollups of a scope whose own labels match; none unless the source reads from rollups. */
bool fp_query_source_rollups(struct fp_query_source *source, enum fp_scope scope,
                             fp_rollup_fn *visit, void *context);

/* The requests of the journal that match, and that those rollups don't count. */
bool fp_query_source_journal(struct fp_query_source *source, fp_head_fn *visit, void *context);

/* Notes whether damage may have left requests out so far. Finishing does so too. */
void fp_query_source_note_damage(struct fp_query_source *source);

/* Notes that only the newest kept requests, back to this one, were used. */
void fp_query_source_cut(struct fp_query_source *source, const struct fp_kept_request *oldest);

/* Whether the rollups of a scope tell the values of `key` apart. */
bool fp_scope_has_key(enum fp_scope scope, const char *key);

/* A rollup's value for such a key. */
const char *fp_rollup_label(const struct fp_rollup *rollup, const char *key);

/* The step of a series in which a time lies, or the nearest. */
size_t fp_step_at(int64_t first_unix_us, int64_t step_us, size_t count, int64_t unix_us);

/* Whether the selection has `min_ms` or `max_ms`. */
bool fp_selection_has_band(const struct fp_selection *selection);

#endif
