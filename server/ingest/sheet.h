/* A change to the rollups while it is being drawn up: finished windows, compressed, in memory. */
#ifndef FP_SERVER_INGEST_SHEET_H
#define FP_SERVER_INGEST_SHEET_H

#include "proto/batch.h"
#include "proto/builder.h"
#include "server/store/rows.h"
#include "server/store/summary.h"

/* Zeroed, it is empty. */
struct fp_sheet {
	struct fp_buffer added, dropped; /* struct fp_window */
	struct fp_buffer folded;         /* struct fp_mark */
	struct fp_rows cells;

	struct fp_codec codec;
	struct fp_buffer record, tree, summary;
};

void fp_sheet_finish(struct fp_sheet *sheet);

/* Starts a window, with the tier and times of `like`. The cells that follow belong to it. */
void fp_sheet_open(struct fp_sheet *sheet, struct fp_window like);

/*
 * Adds a cell with the labels of `like` and `tree`, pruned. `window_wall_ns` is the time of all the
 * window's requests of this kind: a cell's share of that is its share of the window's nodes.
 */
bool fp_sheet_add(struct fp_sheet *sheet, const struct fp_cell *like, const struct fp_profile *tree,
                  const struct fp_summary *summary, double window_wall_ns, struct fp_error *error);

/* It borrows from the sheet. */
bool fp_sheet_change(const struct fp_sheet *sheet, struct fp_change *change,
                     struct fp_error *error);

/* Tells apart the cells of one window. */
uint64_t fp_cell_key(const struct fp_cell *cell);

/* The most routes or hosts that a window tells apart. */
extern const uint32_t fp_scope_caps[FP_SCOPE_COUNT];

#endif
