/*
 * Answers about a selection, from rollups, the journal and kept requests.
 *
 * Each thread passes its own reading store. An empty selection is no failure: look at
 * `notes.empty`. What a visitor gets lasts only for the call.
 */
#ifndef FP_SERVER_STORE_QUERY_QUERY_H
#define FP_SERVER_STORE_QUERY_QUERY_H

#include "proto/builder.h"
#include "server/store/store.h"
#include "server/store/summary.h"

/* How a question was answered. */
struct fp_notes {
	bool empty;
	enum fp_kind kind; /* of the trees, for fp_query_profiles() */
	bool kind_chosen;  /* the selection named no kind */
	bool from_kept;    /* only kept requests were used: on a busy site, a biased few */
	bool cut;          /* and only the newest of those */
	bool has_other;    /* some labels were past their cap, and may belong here */
	bool damaged;      /* damaged rows were set aside, so requests may be missing */
	int64_t from_unix_us, to_unix_us; /* the range really covered: rollups have whole minutes */
};

/* Appends a sentence for each thing that a user should know, each ending in a newline. */
void fp_notes_write(const struct fp_notes *notes, struct fp_buffer *out);

/*
 * `route` is "" unless split by route. The visitor may take `merged`, leaving it zeroed. To fail
 * the query, fill the error and return false.
 */
typedef bool fp_part_fn(void *context, const char *route, struct fp_builder *merged);

/*
 * Visits the selection's merged profile once, or once for each route; never if it is empty.
 * `notes` is filled before the first visit. An id that is not there is FP_FAULT_NOT_FOUND.
 */
bool fp_query_profiles(struct fp_store *store, const struct fp_selection *selection, bool by_route,
                       fp_part_fn *visit, void *context, struct fp_notes *notes,
                       struct fp_error *error);

struct fp_page {
	enum fp_sort sort; /* largest or newest first */
	uint32_t offset, limit;
	bool more; /* set by the query: there is another page */
};

/* `head` has the id, labels, status and main counters, but no tree. */
typedef bool fp_listed_fn(void *context, const struct fp_profile *head, bool pinned);

bool fp_query_requests(struct fp_store *store, const struct fp_selection *selection,
                       struct fp_page *page, fp_listed_fn *visit, void *context,
                       struct fp_error *error);

/* The requests of one route, label value or step in time. */
struct fp_group {
	const char *name;
	int64_t start_unix_us; /* of a step */
	/*
	 * Requests, errors and times of first and last sight cover every request. Sums and
	 * latencies leave out traced ones, unless there are no others.
	 */
	struct fp_summary summary;
	double timed; /* the requests behind the sums and latencies */
	double traces;
};

/* Zeroed, it is empty. */
struct fp_groups {
	struct fp_group *groups;
	size_t count;
	int64_t step_us; /* of a series */
	struct fp_notes notes;
	struct fp_arena strings;
};

void fp_groups_finish(struct fp_groups *groups);

/*
 * A group for each value of a label, most total time first: "route" gives the routes, and
 * "release" each release with its first sight in the range. With `key` NULL, one group for all.
 */
bool fp_query_groups(struct fp_store *store, const struct fp_selection *selection, const char *key,
                     struct fp_groups *groups, struct fp_error *error);

/* At most about `max_steps` equal steps of a minute or more, in order, the empty ones too. */
bool fp_query_series(struct fp_store *store, const struct fp_selection *selection,
                     uint32_t max_steps, struct fp_groups *groups, struct fp_error *error);

/* A group, with only its name, for each label key: the built-in ones, then those seen lately. */
bool fp_query_label_keys(struct fp_store *store, const struct fp_selection *selection,
                         struct fp_groups *groups, struct fp_error *error);

/* For an empty selection: appends a sentence on what nearby does have data. */
bool fp_query_nearby(struct fp_store *store, const struct fp_selection *selection,
                     struct fp_buffer *out, struct fp_error *error);

struct fp_store_size {
	struct fp_usage usage;
	uint64_t tier_bytes[FP_TIER_COUNT];
	int64_t oldest_unix_us; /* of any rollup; 0 if there is none */
};

bool fp_query_size(struct fp_store *store, struct fp_store_size *size, struct fp_error *error);

#endif
