/*
 * The one vtable. A store keeps and finds bytes that never change, and understands none of them:
 *
 *   journal   batches as they arrived, in one entry for each delivery
 *   windows   for one stretch of time, a rollup for each route, each host and all, the breakdown
 *             of each, and a fair sample of the requests
 *   requests  the requests that were kept whole
 *
 * Each request is counted in exactly one place at every moment: a journal entry that is not
 * aggregated yet, or a window. Only pins, trace requests, pauses and delivery stats change in
 * place. See docs/storage.md.
 *
 * A handle belongs to one thread at a time, and every call may block. Outside server/store and
 * the journal, read through query.h and fp_store_states(), and write through journal.h.
 */
#ifndef FP_SERVER_STORE_STORE_H
#define FP_SERVER_STORE_STORE_H

#include "proto/array.h"
#include "server/store/selection.h"

struct fp_store;

struct fp_store_config {
	const char *path;           /* the SQLite file */
	const char *clickhouse_url; /* if not NULL, used instead */
};

enum fp_store_mode {
	FP_STORE_READ,  /* any number, once the store exists */
	FP_STORE_WRITE, /* the journal's: creates the store, and locks a SQLite file */
};

/* Shared by all collectors. The last write of a key wins, so give each writer its own keys. */
struct fp_state {
	const char *key;
	struct fp_bytes value;
	int64_t expires_unix_s; /* 0 for never; a time in the past removes the key */
};

/* The key of a pin is this and the request's id. */
#define FP_PIN_PREFIX "pin/"

/* One delivery in the journal. */
struct fp_journal_entry {
	uint64_t origin, sequence;
	int64_t arrived_unix_us;
	int64_t first_unix_us, last_unix_us; /* of its requests */
	struct fp_bytes batches;
};

/* All of an origin's journal entries up to this one. */
struct fp_watermark {
	uint64_t origin, sequence;
};

FP_NAMED_ARRAY(fp_watermarks, struct fp_watermark);

/* The numbers of tiers and scopes are stored. */
enum fp_tier {
	FP_TIER_FRESH, /* a part of a minute, in no other window yet; a minute may have several */
	FP_TIER_MINUTE,
	FP_TIER_TEN_MINUTES,
	FP_TIER_HOUR,
	FP_TIER_SIX_HOURS,
	FP_TIER_DAY,
	FP_TIER_COUNT,
};

extern const int64_t fp_tier_us[FP_TIER_COUNT];
extern const char *const fp_tier_names[FP_TIER_COUNT];

struct fp_window {
	uint64_t id; /* random, so new contents have a new id */
	enum fp_tier tier;
	int64_t start_unix_us;
	int64_t written_unix_us;
	uint64_t parts; /* the requests and progress reports in it */
	uint64_t bytes;
};

FP_NAMED_ARRAY(fp_windows, struct fp_window);

enum fp_scope {
	FP_SCOPE_ALL,
	FP_SCOPE_ROUTE,
	FP_SCOPE_HOST,
	/* Each rollup above has one here, whose `tree` is a batch of its breakdown.h. */
	FP_SCOPE_ALL_BREAKDOWN,
	FP_SCOPE_ROUTE_BREAKDOWN,
	FP_SCOPE_HOST_BREAKDOWN,
	FP_SCOPE_FAIR_SAMPLE, /* one request each, named by its route: see fair_sample.h */
	FP_SCOPE_COUNT,
};

/* Schema 1 has only these scopes. */
static inline bool fp_scope_has_trees(enum fp_scope scope)
{
	return scope <= FP_SCOPE_HOST;
}

static inline enum fp_scope fp_breakdown_scope(enum fp_scope scope)
{
	return scope + FP_SCOPE_ALL_BREAKDOWN;
}

struct fp_rollup {
	uint64_t window;
	uint64_t id; /* counts up from the window's */
	enum fp_scope scope;
	enum fp_kind kind;
	const char *name; /* the route or host; "" for all */
	const char *app, *release, *type;
	struct fp_bytes summary;
	struct fp_bytes tree; /* a batch of one profile; a scan gives only its size */
};

/* A kept request. One that ran for long has several parts with one id. */
struct fp_kept_request {
	uint8_t id[FP_ID_BYTES];
	uint64_t part; /* 0 for the last or only one */
	int64_t unix_us;
	enum fp_kind kind;
	uint32_t flags, http_status;
	uint64_t trace_request;
	int64_t requests, errors, wall_ns, cpu_ns, latency_ns, peak_bytes, retained_bytes;
	uint32_t counted;           /* 0 for an imported merge, which only its id selects */
	uint64_t origin;            /* a hash of its delivery's origin and sequence */
	int64_t safe_until_unix_us; /* it must not expire before this */
	const char *method, *route, *host;
	struct fp_bytes labels; /* with its trace id and its failure: see kept.h */
	uint64_t shape_id;      /* what it shares with similar traces; 0 if nothing */
	struct fp_bytes body;   /* a scan gives only its size */
	struct fp_bytes
		shape; /* written plain, or empty after its first in an arrival; read packed */
};

enum fp_sort {
	FP_SORT_TIME,
	FP_SORT_WALL,
	FP_SORT_CPU,
	FP_SORT_PEAK,
	FP_SORT_RETAINED,
	FP_SORT_LATENCY,
	FP_SORT_COUNT,
};

/* A store may use this to skip requests; the visitor still tests each one. */
struct fp_kept_request_scan {
	const struct fp_selection *selection;
	enum fp_sort sort;
	int64_t floor; /* the visitor raises it once it has no use for smaller values of `sort` */
};

/* What has arrived. After a failure a shared store may have some of it. */
struct fp_arrival {
	const struct fp_journal_entry *entries;
	size_t entry_count;
	const struct fp_kept_request *requests; /* any that is there already is ignored */
	size_t request_count;
	const struct fp_state *states;
	size_t state_count;
};

/* A step in rolling up. Readers see all of it or none. */
struct fp_change {
	const struct fp_window *added;
	size_t added_count;
	const struct fp_rollup *rollups; /* of the added windows */
	size_t rollup_count;
	const struct fp_window *dropped;
	size_t dropped_count;
	const struct fp_watermark
		*aggregated; /* the journal entries that the added windows now count */
	size_t aggregated_count;
};

/* What may go. Pinned requests never do. */
struct fp_expiry {
	int64_t now_unix_us;
	int64_t requests_before_unix_us;
	uint64_t request_bytes;         /* also free about this much, from the oldest requests */
	int64_t entries_before_unix_us; /* only aggregated ones go */
	uint64_t entry_room_bytes;      /* of which no more than this stay */
	int64_t watermarks_before_unix_us;
	uint64_t file_bytes; /* give free space back while the store is larger than this */
};

/* A store stays this far short of filling its disk, unless it is smaller than this. */
#define FP_DISK_HEADROOM_BYTES (64 << 20)

struct fp_usage {
	uint64_t file_bytes; /* on disk, with free space that will be reused */
	uint64_t used_bytes;
	uint64_t request_bytes, entry_bytes;
	uint64_t free_disk_bytes; /* UINT64_MAX if unknown */
};

/* Arguments last only for the call. Returning false fails the scan, with the error as it is. */
typedef bool fp_state_fn(void *context, const struct fp_state *state);
typedef bool fp_journal_entry_fn(void *context, const struct fp_journal_entry *entry);
typedef bool fp_rollup_fn(void *context, const struct fp_rollup *rollup);
typedef bool fp_kept_request_fn(void *context, const struct fp_kept_request *request);

/* Every slot is required. A visitor must not call the store. */
struct fp_store_ops {
	/* Between these, journal entries, windows and rollups are as of one moment. */
	bool (*begin)(struct fp_store *store, struct fp_error *error);
	void (*end)(struct fp_store *store);

	/*
	 * The journal entries with requests in a range, each once and each origin's in order. With
	 * `complete` NULL, those not aggregated yet. Otherwise all of them, or none if some have
	 * expired, which `*complete` tells.
	 */
	bool (*entries)(struct fp_store *store, int64_t from_unix_us, int64_t to_unix_us,
	                bool *complete, fp_journal_entry_fn *visit, void *context,
	                struct fp_error *error);
	/* Sets each struct fp_watermark to the highest sequence stored, or lists all if given none.
	 */
	bool (*watermarks)(struct fp_store *store, struct fp_watermarks *watermarks,
	                   struct fp_error *error);
	/* Appends each struct fp_window that starts in a range, in no order. */
	bool (*windows)(struct fp_store *store, int64_t from_unix_us, int64_t to_unix_us,
	                struct fp_windows *windows, struct fp_error *error);
	/* If `name` is not NULL, only rollups with that name or FP_NAME_OTHER. */
	bool (*rollups)(struct fp_store *store, const struct fp_window *windows, size_t count,
	                enum fp_scope scope, const char *name, fp_rollup_fn *visit, void *context,
	                struct fp_error *error);
	/* These rollups again, in no order, with only their ids and trees. */
	bool (*trees)(struct fp_store *store, const struct fp_rollup *rollups, size_t count,
	              fp_rollup_fn *visit, void *context, struct fp_error *error);
	bool (*requests)(struct fp_store *store, struct fp_kept_request_scan *scan,
	                 fp_kept_request_fn *visit, void *context, struct fp_error *error);
	/* These requests again, in no order, with bodies and shapes. Some may have expired. */
	bool (*bodies)(struct fp_store *store, const struct fp_kept_request *requests, size_t count,
	               fp_kept_request_fn *visit, void *context, struct fp_error *error);
	bool (*states)(struct fp_store *store, const char *prefix, fp_state_fn *visit,
	               void *context, struct fp_error *error);
	bool (*usage)(struct fp_store *store, struct fp_usage *usage, struct fp_error *error);
	/* A consistent copy of a live store, as a new SQLite file. */
	bool (*backup)(struct fp_store *store, const char *path, struct fp_error *error);

	/* The rest need FP_STORE_WRITE. */
	bool (*append)(struct fp_store *store, const struct fp_arrival *arrival,
	               struct fp_error *error);
	/* Whether this collector is the one that may change and expire, for now. */
	bool (*lead)(struct fp_store *store, bool *leading, struct fp_error *error);
	bool (*change)(struct fp_store *store, const struct fp_change *change,
	               struct fp_error *error);
	bool (*expire)(struct fp_store *store, const struct fp_expiry *expiry,
	               struct fp_error *error);
	/* Deletes every part of one kept request. A shared store may do so a little later. */
	bool (*remove)(struct fp_store *store, const uint8_t id[FP_ID_BYTES],
	               struct fp_error *error);
	void (*destroy)(struct fp_store *store);
};

/* The first member of each back end's private struct. */
struct fp_store {
	const struct fp_store_ops *ops;
	bool shared;    /* other collectors write to it too */
	int64_t lag_us; /* a read may lack what was written this recently, yet have later writes */
};

/* The name under which routes, hosts and releases past their caps are rolled up. */
#define FP_NAME_OTHER "{other}"

static inline int64_t fp_round_down(int64_t unix_us, int64_t step_us)
{
	return unix_us - unix_us % step_us;
}

static inline int64_t fp_window_end(const struct fp_window *window)
{
	return window->start_unix_us + fp_tier_us[window->tier];
}

/* Tells apart the rollups of one window and scope. A breakdown has the key of its rollup. */
uint64_t fp_rollup_key(const struct fp_rollup *rollup, bool unsampled);

/* The same, for a rollup that has its summary. */
uint64_t fp_stored_rollup_key(const struct fp_rollup *rollup);

/* Below 2^62, so that it sorts alike as a signed number. */
uint64_t fp_random_id(void);

struct fp_store *fp_store_create(const struct fp_store_config *config, enum fp_store_mode mode,
                                 struct fp_error *error);
void fp_store_destroy(struct fp_store *store);

bool fp_store_states(struct fp_store *store, const char *prefix, fp_state_fn *visit, void *context,
                     struct fp_error *error);

/* `path` must not exist. A reading handle will do, and ingest goes on meanwhile. */
bool fp_store_backup(struct fp_store *store, const char *path, struct fp_error *error);

#endif
