/*
 * Answers about a selection. Each is exact, or an estimate with its error, or is refused with a
 * reason: struct fp_notes says which.
 *
 * Each thread passes its own reading store. An empty selection is no failure: look at
 * `notes.empty`. What a visitor gets lasts only for the call.
 */
#ifndef FP_SERVER_STORE_QUERY_QUERY_H
#define FP_SERVER_STORE_QUERY_QUERY_H

#include "proto/builder.h"
#include "server/store/store.h"
#include "server/store/summary.h"

/* Why a question has no true answer. */
enum fp_unanswerable {
	FP_ANSWERABLE,
	FP_STORED_WITHOUT_DETAILS, /* schema 1 wrote some of the range, or damage took them */
	FP_TOO_FEW_IN_SAMPLE,
	FP_TRACES_NOT_KEPT, /* some have expired, or there are too many to look through */
};

/* An estimate of a tree. Each margin holds 95% of the time. */
struct fp_tree_estimate {
	double effective_requests;
	double share_margin;    /* of any function's or path's share of the time, from 0 to 1 */
	double mean_margin;     /* of the whole tree's time for one request, as a share of it */
	double requests_margin; /* 0 if the count is exact */
};

/* How a question was answered. */
struct fp_notes {
	bool empty;
	enum fp_unanswerable unanswerable; /* and then it is `empty` too */
	int64_t answerable_unix_us;        /* with FP_STORED_WITHOUT_DETAILS: from this time on */
	bool estimated;                    /* from a weighted sample, of `sample_size` requests */
	size_t sample_size;
	struct fp_tree_estimate tree; /* zeroed, unless a tree was estimated */
	enum fp_kind kind;            /* of the trees, for fp_query_profiles() */
	bool kind_chosen;             /* the selection named no kind */
	bool from_kept;          /* from kept requests, since every one of the selection was kept */
	bool cut;                /* only the newest of the requests that it names were used */
	bool unsampled_left_out; /* requests with FP_FLAG_UNSAMPLED are not in the trees */
	bool has_other;          /* some labels were past their cap, and may belong here */
	bool damaged;            /* damaged rows were set aside, so requests may be missing */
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

/* `head` has the ids, labels, status, failure and main counters, but no tree or stack. */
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

	double effective_requests; /* `timed`, or the effective sample size of an estimate */
	/* Of an estimate; 0 if it is exact. Each holds 95% of the time. */
	double requests_margin, errors_margin;
	double mean_margin_ns; /* NaN if there are too few requests to tell any mean */
};

/* A percentile and its margin. Both are NaN if there are too few requests to tell. */
double fp_group_percentile_ns(const struct fp_group *group, double share, double *margin_ns);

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

/* The same, but in steps of seconds if the journal still has the whole range. */
bool fp_query_fine_series(struct fp_store *store, const struct fp_selection *selection,
                          uint32_t max_steps, struct fp_groups *groups, struct fp_error *error);

/* `estimate` is zeroed unless the step's tree is one. To fail the query, as for fp_part_fn. */
typedef bool fp_step_fn(void *context, size_t step, const struct fp_profile *merged,
                        const struct fp_tree_estimate *estimate);

/* Visits the merged profile of each step of `series` that has one, in no order. */
bool fp_query_step_profiles(struct fp_store *store, const struct fp_selection *selection,
                            const struct fp_groups *series, fp_step_fn *visit, void *context,
                            struct fp_notes *notes, struct fp_error *error);

/*
 * For each of `releases`, when it was deployed: its first request in its app, whatever the
 * selection's range and other filters. That is 0 if the app has no earlier request of another
 * release, since then it only says when the records begin.
 */
bool fp_query_release_starts(struct fp_store *store, const struct fp_selection *selection,
                             const struct fp_groups *releases, int64_t *starts_unix_us,
                             struct fp_error *error);

#define FP_MAX_SPLIT_KEYS 6

/* Some requests of a selection. Several of these may have the same values. */
struct fp_count {
	const char *values[FP_MAX_SPLIT_KEYS]; /* one for each key */
	enum fp_kind kind;
	struct fp_bytes summary; /* encoded */
	double weight;           /* 1, but in an estimate */
};

struct fp_count_visitor {
	bool (*visit)(void *context, const struct fp_count *count);
	void (*restart)(
		void *context); /* forget all so far: the answer must be found another way */
	void *context;
};

/*
 * The selection's counts, split by some keys and into windows no longer than `top`, as far as
 * those are still there. A key is a label, a field, or FP_KEY_CAUSE of breakdown.h.
 */
bool fp_query_counts(struct fp_store *store, const struct fp_selection *selection,
                     const char *const *keys, size_t key_count, enum fp_tier top,
                     const struct fp_count_visitor *visitor, struct fp_notes *notes,
                     struct fp_error *error);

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
