/*
 * The one model. A request, a rollup of a million and a query's result are all profiles.
 *
 * A profile is a view: its arrays and strings belong to what made it (a decoder, a builder or
 * the agent's buffer). Strings are never NULL and always printable (text.h).
 *
 * Values are doubles that hold whole numbers, unless a merge was weighted. They are exact up
 * to 2^53, and the nanoseconds of a large fleet's year can't overflow them.
 */
#ifndef FP_PROTO_PROFILE_H
#define FP_PROTO_PROFILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "proto/bytes.h"
#include "proto/index.h"
#include "proto/limits.h"
#include "proto/schema.h"

#define FP_ID_BYTES 16
#define FP_ID_TEXT_BYTES (2 * FP_ID_BYTES + 1)

/* The numbers of every enum here are part of the format: add at the end only. */

/* Merging keeps a flag that any part has; but PROGRESS and SPANS only if all have them. */
enum fp_flag {
	FP_FLAG_OVERFLOW = 1 << 0,  /* profiler.max_frames was too small: see {overflow} */
	FP_FLAG_TOO_DEEP = 1 << 1,  /* calls below some depth were not recorded: see {overflow} */
	FP_FLAG_SPANS_CUT = 1 << 2, /* there were more distinct spans than fit */
	FP_FLAG_ASKED_FOR =
		1 << 3, /* someone asked for this trace, by token or by a trace request */
	/*
	 * A stretch of a request that is still running. It has that request's id, no requests,
	 * and only the tree, spans and times since the last report, so all the parts add up.
	 */
	FP_FLAG_PROGRESS = 1 << 4,
	FP_FLAG_SPANS = 1 << 5, /* spans were recorded, so having none means that there were none */
	FP_FLAG_PRUNED = 1 << 6,     /* the collector folded the smallest paths into {overflow} */
	FP_FLAG_INCOMPLETE = 1 << 7, /* some process of a `fleetprof run` did not send it all */
	FP_FLAG_FOREIGN = 1 << 8,    /* it was read from another profiler's format */
	FP_FLAG_ESTIMATED = 1 << 9,  /* its stacks are estimated from pairs of caller and callee */
	FP_FLAG_TRANSFORMED = 1 << 10, /* it was exported after a transform */
	FP_FLAG_MIXED_CODE = 1 << 11,  /* it has several releases or apps, whose lines may differ */
	FP_FLAG_UNSAMPLED = 1 << 12,   /* sampling was off, so its tree has no time */
	FP_FLAG_INTERPRETED = 1 << 13, /* a trace, which the JIT was on for and took no part in */
	FP_FLAG_NO_OPCACHE = 1 << 14,  /* a web request compiled a file with opcache off */
	FP_FLAG_HEAP_CUT = 1 << 16,    /* a snapshot had more paths than FP_MAX_HEAP_PATHS */
	FP_FLAG_HEAP_TIMED_OUT = 1 << 17, /* what it did not get to is in {unexplained} */
	FP_FLAG_SENT_PROGRESS = 1 << 18, /* the last part of a request that sent progress reports */
};

enum fp_frame_kind {
	FP_FRAME_USER,     /* a function, method or closure written in PHP */
	FP_FRAME_INTERNAL, /* one written in C; it has no file */
	FP_FRAME_FILE,     /* {file:FILE} */
	FP_FRAME_ENGINE,   /* one of the names below */
	FP_FRAME_KIND_COUNT,
};

#define FP_NAME_MAIN "{main}"
#define FP_NAME_ESTIMATED_MAIN "{main, with estimated stacks}" /* in exports of stacks */
#define FP_NAME_GC "{gc}"
#define FP_NAME_COMPILE "{compile}"
#define FP_NAME_MISSED "{missed}" /* sampled time whose stack was not seen */
#define FP_NAME_OVERFLOW "{overflow}"

/* In a heap snapshot. */
#define FP_NAME_OBJECTS "{objects:" /* then a class and a closing brace */
#define FP_NAME_TEMPORARY "{temporary}"
#define FP_NAME_CODE "{code}"
#define FP_NAME_ENGINE "{engine}"
#define FP_NAME_OUTPUT "{output buffers}"
#define FP_NAME_EXTENSIONS "{extensions}"
#define FP_NAME_CYCLES "{cycles}"
#define FP_NAME_UNEXPLAINED "{unexplained}"

struct fp_frame {
	uint64_t id; /* fp_frame_id(): two frames with one id are one function */
	const char *name;
	const char *file; /* "" if none */
	uint32_t line;    /* 0 if none */
	enum fp_frame_kind kind;
};

/* All the runs of one statement, URL, command or block from one call path and its lines. */
struct fp_span {
	const char *text;
	enum fp_span_kind kind;
	uint32_t node; /* the calling stack; in a sampled profile its nodes may have no time */
	double count;
	double wall_ns;
	double most_in_request; /* the most repeats in one request that could have been one run */

	/* Varints: the line that `node` was running, then its callers'. The list may end early. */
	struct fp_bytes lines;
};

/* One call or span on the timeline of a single request. A record keeps whole microseconds. */
struct fp_event {
	uint64_t start_ns; /* since the request began */
	uint64_t wall_ns;
	uint32_t node;
	uint32_t span; /* FP_NONE for a call */

	/* Both are 0, unless it joins several runs of its span, and the gaps between them. */
	uint32_t runs;
	uint64_t busy_ns; /* the time of those runs */
};

enum fp_line_value {
	FP_LINE_WALL_NS,
	FP_LINE_CPU_NS, /* 0 in a trace */
	FP_LINE_SAMPLES,
	FP_LINE_CALLS, /* of the node itself; the others include its callees' */
	FP_LINE_VALUE_COUNT,
};

/*
 * The share of a node that belongs to one line: either its own work on a line of its function, or
 * its calls from a line of its caller other than its `call_line`.
 */
struct fp_line {
	uint32_t node;
	uint32_t line;
	bool is_call;
	double values[FP_LINE_VALUE_COUNT];
};

static inline uint64_t fp_line_key(uint32_t node, uint32_t line, bool is_call)
{
	return (uint64_t)line << 32 | node << 1 | is_call;
}

/* Why requests failed: one cause, and how many had it. It never holds an error's message. */
struct fp_failure {
	enum fp_failure_kind kind;
	uint32_t line;          /* 0 if none */
	const char *class_name; /* of the exception; "" if none */
	const char *file;       /* "" if none */
	struct fp_bytes stack;  /* see stack.h; of one of those requests, and may be empty */
	double count;
};

/* The distributed trace that a request is part of. Zeroed, there is none. */
struct fp_trace_context {
	uint8_t id[FP_ID_BYTES];
	bool is_sampled; /* its tracing system records it */
};

static inline bool fp_trace_has_id(const struct fp_trace_context *trace)
{
	return memcmp(trace->id, (const uint8_t[FP_ID_BYTES]){0}, FP_ID_BYTES) != 0;
}

struct fp_label {
	const char *key;
	const char *value;
};

struct fp_profile {
	enum fp_kind kind;
	uint32_t flags;
	int64_t start_unix_us; /* of the earliest request */

	/* Of one request: zero or "" once different requests are merged. */
	uint8_t id[FP_ID_BYTES];
	uint32_t http_status;
	const char *method;
	uint64_t trace_request; /* the trace request that it answers */
	struct fp_trace_context trace;

	/* With distinct keys: app, release, host, route and type, if not empty, and custom ones. */
	struct fp_label labels[FP_MAX_LABELS];
	uint32_t label_count;

	uint32_t counter_mask; /* FP_BIT() of each that was counted; the others are zero */
	double counters[FP_COUNTER_COUNT];
	double effective_requests; /* the sample size, if the store estimated it; never encoded */

	/* Some frames may belong to no node. */
	struct fp_frame *frames;
	uint32_t frame_count;

	/* Node 0 is {main} and its own parent. Every other node comes after its parent. */
	uint32_t node_count;
	uint32_t *parent;
	uint32_t *frame;
	double *self[FP_METRIC_COUNT]; /* NULL for a metric that was not recorded */

	/*
	 * Lines never split a node. `call_line` has the line of its caller that each node was
	 * called from, but for the calls that `lines` lists. It is 0 if that is not known, and
	 * FP_NONE if the node and its callees have no cost. Own work that `lines` does not list is
	 * at no known line.
	 */
	uint32_t *call_line; /* NULL if lines were not recorded, and then `lines` is empty */
	struct fp_line *lines;
	uint32_t line_count;
	const char *script; /* the file of {main}'s lines: NULL if it has none, "" if they are in
	                       several */

	struct fp_span *spans;
	uint32_t span_count;

	struct fp_event *events; /* in no order; none once different requests are merged */
	uint32_t event_count;

	struct fp_failure *failures; /* a request has at most one */
	uint32_t failure_count;
};

/* A hash of the kind, name and file. The line is left out, so a function may move. */
uint64_t fp_frame_id(enum fp_frame_kind kind, const char *name, const char *file);

/* The same in two steps, for many frames in one file. */
uint64_t fp_file_id(const char *file);
uint64_t fp_frame_id_in(enum fp_frame_kind kind, const char *name, size_t name_size,
                        uint64_t file_id);

/* A hash of a call path, from its caller's and its frame's id. The root's is 0. */
static inline uint64_t fp_path_id(uint64_t caller_path, uint64_t frame_id)
{
	uint64_t mixed = (caller_path ^ frame_id) * FP_HASH_MULTIPLIER;

	return mixed ^ mixed >> 32;
}

/* Writes "the sum of 3 requests", where `how` is "sum"; or "one request". */
void fp_profile_write_extent(struct fp_buffer *out, const struct fp_profile *profile,
                             const char *how);

/* FP_BIT() of each metric that the profile has. */
uint32_t fp_profile_metrics(const struct fp_profile *profile);

/* The value of `key`, or "". */
const char *fp_label_find(const struct fp_label *labels, uint32_t count, const char *key);

/* The profile's entry for the same kind, class, file and line, or NULL. */
struct fp_failure *fp_failure_find(const struct fp_profile *profile,
                                   const struct fp_failure *failure);

/* Ids are shown in lower-case hex. */
void fp_id_format(const uint8_t id[FP_ID_BYTES], char text[FP_ID_TEXT_BYTES]);
bool fp_id_parse(const char *text, uint8_t id[FP_ID_BYTES]);

#endif
