/* Finding kept requests. */
#ifndef FP_SERVER_STORE_QUERY_KEPT_SCAN_H
#define FP_SERVER_STORE_QUERY_KEPT_SCAN_H

#include "server/store/kept.h"

struct fp_kept_scan {
	enum fp_sort sort;
	size_t limit;
	enum {
		FP_KEPT_TO_ADD,  /* not imported merges, unless they are named */
		FP_KEPT_TO_LIST, /* not progress reports */
		FP_KEPT_ALL,
	} use;

	/* The answer. */
	struct fp_rows rows; /* struct fp_kept_request, largest first */
	bool more;           /* there were over `limit` */
};

/* The caller finishes `scan->rows`, even after a failure. */
bool fp_kept_scan(struct fp_store *store, const struct fp_selection *selection,
                  struct fp_kept_scan *scan, struct fp_error *error);

/* Heaps don't add up, so a selection of heap snapshots is narrowed to its newest, by its id. */
bool fp_kept_narrow_to_snapshot(struct fp_store *store, struct fp_selection *selection,
                                struct fp_error *error);

/* Whether any part of a request was kept. `only_app` is as in struct fp_selection. */
bool fp_kept_exists(struct fp_store *store, const uint8_t id[FP_ID_BYTES], const char *only_app,
                    struct fp_error *error);

#endif
