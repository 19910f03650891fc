/* Where the answer to one query comes from, as of one moment. */
#ifndef FP_SERVER_STORE_SOURCE_H
#define FP_SERVER_STORE_SOURCE_H

#include "server/store/parcel.h"
#include "server/store/plan.h"
#include "server/store/query.h"

enum fp_way {
	FP_WAY_ROLLUPS, /* cells, and the parcels that are not folded yet */
	FP_WAY_JOURNAL, /* parcels alone */
	FP_WAY_KEPT,
};

struct fp_source {
	struct fp_store *store;
	const struct fp_selection *selection;
	struct fp_notes *notes;
	struct fp_error *error;

	enum fp_way way;
	enum fp_scope scope;
	int64_t from_unix_us, to_unix_us;
	struct fp_catalog catalog;
	struct fp_buffer plan; /* struct fp_window */
	struct fp_unpacker unpacker;
	bool begun;
};

/* The first four fields are set already. `key` is a label that the answer is split by, or NULL. */
bool fp_source_init(struct fp_source *source, const char *key);
void fp_source_finish(struct fp_source *source);

/* Chooses the windows again, none above `top` if that can be helped. */
bool fp_source_plan(struct fp_source *source, enum fp_tier top);

/* What matches the selection; nothing if that is not this source's way. */
bool fp_source_cells(struct fp_source *source, fp_cell_fn *visit, void *context);
bool fp_source_journal(struct fp_source *source, fp_head_fn *visit, void *context);

/* Notes that only the newest kept requests, back to this one, were used. */
void fp_source_cut(struct fp_source *source, const struct fp_request *oldest);

/* A cell's value for a built-in label, or "" if it spans several. */
const char *fp_cell_label(const struct fp_cell *cell, const char *key);

#endif
