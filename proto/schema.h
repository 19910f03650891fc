/*
 * What a profile can hold: its kinds, metrics, counters, span kinds and failure kinds. Each has an
 * enum here and a table in schema.c, which the codecs, reports, budgets, help and viewer read.
 *
 * To add one, put it at the end of its enum, since the numbers are part of the format, and give it
 * a row. The format's version stays: an older reader skips what it does not know.
 */
#ifndef FP_PROTO_SCHEMA_H
#define FP_PROTO_SCHEMA_H

#include <stdbool.h>

#define FP_BIT(n) (1U << (n))

enum fp_kind {
	FP_KIND_SAMPLE,
	FP_KIND_TRACE,
	FP_KIND_HEAP, /* a snapshot of who holds the memory; it is no request, and is never merged
	               */
	FP_KIND_COUNT,
};

/* A column with one value for each node: the node's own, without its callees. */
enum fp_metric {
	FP_METRIC_WALL_NS,
	FP_METRIC_CPU_NS,
	FP_METRIC_MEMORY_BYTES, /* the net change; the only metric that can be negative */
	FP_METRIC_CALLS,
	FP_METRIC_RESUMES, /* of a generator, after its first run */
	FP_METRIC_RETURNS,
	FP_METRIC_THROWS,
	FP_METRIC_SAMPLES,
	FP_METRIC_ALLOCATIONS,
	FP_METRIC_ALLOCATED_BYTES,
	/*
	 * For estimating noise; merging makes it. Summed over the nodes of one frame, it is the
	 * sum over requests of the square of that frame's self wall time, in microseconds.
	 */
	FP_METRIC_WALL_SQUARES,
	FP_METRIC_EVENTS, /* what an imported file counts, if no other metric does */
	/* See `pair_totals` below. */
	FP_METRIC_PAIR_WALL_NS,
	FP_METRIC_PAIR_CPU_NS,
	FP_METRIC_PAIR_MEMORY_BYTES,
	FP_METRIC_PAIR_ALLOCATIONS,
	FP_METRIC_PAIR_ALLOCATED_BYTES,
	FP_METRIC_PAIR_EVENTS,
	FP_METRIC_BYTES, /* these three are a heap snapshot's */
	FP_METRIC_OBJECTS,
	FP_METRIC_OWNERS, /* how many objects, closures or calls hold something under the name */
	FP_METRIC_LIVE_BYTES, /* allocated there, and not yet freed when the trace ended */
	FP_METRIC_COUNT,
};

/* A number about the whole request. Merging adds them: divide by the requests for a mean. */
enum fp_counter {
	FP_COUNTER_REQUESTS, /* 0 in a progress report: see FP_FLAG_PROGRESS */
	FP_COUNTER_ERRORS,   /* requests with a fatal error, a failed job or a status of 5xx */
	FP_COUNTER_WALL_NS,
	FP_COUNTER_CPU_NS,
	FP_COUNTER_RESPONSE_NS, /* the latency: under WALL_NS after fastcgi_finish_request() */
	FP_COUNTER_PEAK_BYTES,
	FP_COUNTER_RETAINED_BYTES, /* memory at the end less memory at the start */
	FP_COUNTER_HOOK_NS,        /* our own cost, already taken out of a trace's tree */
	FP_COUNTER_USER_CALLS,
	FP_COUNTER_INTERNAL_CALLS,
	FP_COUNTER_ALLOCATIONS,
	FP_COUNTER_FREES,
	FP_COUNTER_REALLOCATIONS,
	FP_COUNTER_ALLOCATED_BYTES,
	FP_COUNTER_OBJECTS,
	FP_COUNTER_EXCEPTIONS,
	FP_COUNTER_FILES,
	FP_COUNTER_GC_RUNS,
	FP_COUNTER_GC_COLLECTED,
	FP_COUNTER_GC_NS,
	FP_COUNTER_HEAP_BYTES,    /* memory_get_usage() at a heap snapshot */
	FP_COUNTER_REFUSED_BYTES, /* the allocation that passed memory_limit */
	FP_COUNTER_CACHING_NS,    /* compiling files that opcache then kept */
	FP_COUNTER_UNCACHED_NS,   /* compiling those that it did not */
	FP_COUNTER_XDEBUG_NS,
	FP_COUNTER_COUNT,
};

/* These are zero where PHP is well set up, and has warmed up. */
#define FP_SETUP_COUNTERS                                                                          \
	(FP_BIT(FP_COUNTER_CACHING_NS) | FP_BIT(FP_COUNTER_UNCACHED_NS) |                          \
	 FP_BIT(FP_COUNTER_XDEBUG_NS))

enum fp_span_kind {
	FP_SPAN_SQL,
	FP_SPAN_HTTP,
	FP_SPAN_REDIS,
	FP_SPAN_BLOCK,
	FP_SPAN_CONNECT,
	FP_SPAN_MEMCACHED,
	FP_SPAN_MONGODB,
	FP_SPAN_AMQP,
	FP_SPAN_COMMAND,
	FP_SPAN_MAIL,
	FP_SPAN_SESSION,
	FP_SPAN_KIND_COUNT,
};

enum fp_failure_kind {
	FP_FAILURE_EXCEPTION,
	FP_FAILURE_FATAL,
	FP_FAILURE_MEMORY_LIMIT,
	FP_FAILURE_TIME_LIMIT,
	FP_FAILURE_KILLED,
	FP_FAILURE_STATUS,
	FP_FAILURE_EXIT,
	FP_FAILURE_KIND_COUNT,
};

enum fp_unit {
	FP_UNIT_COUNT,
	FP_UNIT_BYTES,
	FP_UNIT_TIME, /* nanoseconds in a profile, and microseconds in an answer */
};

/* In every table, `name` is the word of the API and the CLI, and `title` that of the viewer. */

struct fp_kind_info {
	const char *name, *title;
};

struct fp_metric_info {
	const char *name, *title;
	enum fp_unit unit;
	bool is_signed;
	bool is_internal; /* users can't ask for it */
	bool is_steady;   /* it often repeats from one trace of a page to the next */

	/* It is stored as its difference from `base`: an earlier metric that is just as steady. */
	bool has_base;
	enum fp_metric base;

	/*
	 * If not 0, a column that a profile with estimated stacks has beside this one. Over the
	 * nodes of one caller and callee, it adds up to the total that the imported file gives that
	 * pair.
	 */
	enum fp_metric pair_totals;

	const char *needs; /* the setting without which it is not recorded, or NULL */
};

struct fp_counter_info {
	const char *name, *title;
	enum fp_unit unit;
	const char *budget_key;   /* NULL if a budget can't limit it */
	enum fp_metric breakdown; /* shows which functions it comes from; or FP_METRIC_COUNT */
	bool is_signed;
};

struct fp_span_kind_info {
	const char *name, *title;
	const char *count_budget_key, *time_budget_key; /* NULL if a budget can't limit them */
};

struct fp_failure_kind_info {
	const char *name, *title;
};

/* Each is indexed by its enum. */
extern const struct fp_kind_info fp_kinds[];
extern const struct fp_metric_info fp_metrics[];
extern const struct fp_counter_info fp_counters[];
extern const struct fp_span_kind_info fp_span_kinds[];
extern const struct fp_failure_kind_info fp_failure_kinds[];

/* The unit of a value in an answer: "count", "bytes" or "us". */
const char *fp_unit_name(enum fp_unit unit);

/* What a profile's value is divided by to give one in that unit. */
static inline double fp_unit_scale(enum fp_unit unit)
{
	return unit == FP_UNIT_TIME ? 1000 : 1;
}

#endif
