/* Where the answer to one query comes from, as of one moment. */
#ifndef FP_SERVER_STORE_QUERY_SOURCE_H
#define FP_SERVER_STORE_QUERY_SOURCE_H

#include "server/store/journal_entry.h"
#include "server/store/plan.h"
#include "server/store/query/query.h"

enum fp_read_from {
	FP_READ_FROM_ROLLUPS, /* rollups, and the journal entries that are not aggregated yet */
	FP_READ_FROM_JOURNAL, /* journal entries alone */
	FP_READ_FROM_KEPT,
};

struct fp_query_source {
	struct fp_store *store;
	const struct fp_selection *selection;
	struct fp_notes *notes;
	struct fp_error *error;

	enum fp_read_from read_from;
	enum fp_scope scope;
	int64_t from_unix_us, to_unix_us;
	struct fp_catalog catalog;
	struct fp_windows plan;
	struct fp_unpacker unpacker;
	uint64_t damage_encounters; /* of this thread, before the query */
	bool begun;
};

/* The first four fields are set already. `key` is a label that the answer is split by, or NULL. */
bool fp_query_source_init(struct fp_query_source *source, const char *key);
void fp_query_source_finish(struct fp_query_source *source);

/* Chooses the windows again, none above `top` if that can be helped. */
bool fp_query_source_plan(struct fp_query_source *source, enum fp_tier top);

/* What matches the selection; nothing if that is not this source's way. */
bool fp_query_source_rollups(struct fp_query_source *source, fp_rollup_fn *visit, void *context);
bool fp_query_source_journal(struct fp_query_source *source, fp_head_fn *visit, void *context);

/* Notes whether damage may have left requests out so far. Finishing does so too. */
void fp_query_source_note_damage(struct fp_query_source *source);

/* Notes that only the newest kept requests, back to this one, were used. */
void fp_query_source_cut(struct fp_query_source *source, const struct fp_kept_request *oldest);

/* A rollup's value for a built-in label, or "" if it spans several. */
const char *fp_rollup_label(const struct fp_rollup *rollup, const char *key);

#endif
