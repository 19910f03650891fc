/* What spans must remember between the calls of a driver. Only caches outlast a PHP request. */
#ifndef FP_AGENT_PHP_SPANS_DRIVERS_H
#define FP_AGENT_PHP_SPANS_DRIVERS_H

#include "agent/core/clock.h"
#include "agent/core/prepared.h"
#include "agent/core/sql_memo.h"
#include "agent/core/vocabulary.h"
#include "agent/php/compat.h"
#include "proto/array.h"
#include "proto/limits.h"
#include "proto/schema.h"

/* A curl handle that is in a multi handle, and has no span yet. Handles are those of objects. */
struct fp_transfer {
	uint32_t multi, easy;
	uint32_t node;                 /* where it was added */
	uint64_t recording_ticks;      /* the origin of the recording that `node` is of, or 0 */
	struct fp_stamp start;         /* zero until the multi handle is run */
	bool overlaps;                 /* it has run at the same time as another */
	uint8_t line_bytes, lines[50]; /* of the innermost frames where it was added */
};

/* A run that has been recorded, and may yet take more time. Zeroed, it is none. */
struct fp_span_ref {
	uint64_t recording_ticks; /* the origin of the recording that it is in */
	uint64_t start_ticks;
	uint32_t span;
};

/* A run that goes on until something is closed, or while the call that began it runs. */
struct fp_open_run {
	struct fp_span_ref run;
	struct fp_stamp since;
	intptr_t resource; /* a process's number, or a stream's address */
	const zend_execute_data *frame;
	const zend_function *function;
};

struct fp_preloaded_file {
	uint64_t key;
	const char *path;
};

/* The vocabulary, and how much of the request it has been told of. */
struct fp_sources {
	struct fp_vocabulary vocabulary;
	bool has_begun;
	bool knows_preloaded;
	uint32_t included_count;
	FP_ARRAY(struct fp_preloaded_file) preloaded;
	char environment_files[2][512];
};

/* The call that is under way, for showing what a request waits on. */
struct fp_driver_call {
	const void *frame; /* NULL if there is none */
	enum fp_span_kind kind;
	uint32_t size; /* of its text */
};

struct fp_drivers {
	struct fp_driver_call call;
	bool are_watched;            /* the text of prepared statements is remembered */
	uint32_t default_postgresql; /* the handle of the connection that was made last */
	/* If that call's text is a statement, where it came from, so that it is normalised once. */
	const void *call_sql;
	bool call_is_repeatable;
	uint8_t call_text[FP_MAX_SPAN_TEXT_BYTES];
	struct fp_prepared prepared;
	struct fp_sources sources;
	struct fp_open_run http_stream, predis, amqplib;
	struct fp_open_run processes[FP_MAX_OPEN_PROCESSES];
	uint32_t transfer_count;
	struct fp_transfer transfers[FP_MAX_TRANSFERS];
	struct fp_sql_memo statements;
};

#endif
