/* The state of one PHP thread: the extension's module globals. */
#ifndef FP_AGENT_PHP_WORKER_H
#define FP_AGENT_PHP_WORKER_H

#include "agent/core/blade.h"
#include "agent/core/labels.h"
#include "agent/core/recorder.h"
#include "agent/core/release.h"
#include "agent/core/root.h"
#include "agent/core/ticker.h"
#include "agent/php/compat.h"
#include "agent/php/counters/counts.h"
#include "agent/php/failures/state.h"
#include "agent/php/heap/state.h"
#include "agent/php/hooks/firing_state.h"
#include "agent/php/running/state.h"
#include "agent/php/spans/drivers.h"
#include "agent/ship/shipper.h"

struct fp_settings {
	bool enabled;
	bool memory;
	bool tracing;
	bool spans;
	bool allocations;
	bool snapshots;
	bool snapshot_peak;
	bool finish_on_signal;
	bool whole_command;
	zend_long max_frames;
	zend_long trace_one_in;
	uint64_t sample_ns;
	char *output, *collector, *app, *release, *labels, *root, *jobs;
	/* Kept here alone, so that no script can read them back from the INI table. */
	char secret[FP_MAX_SECRET_BYTES + 1];
	char startup_secret[FP_MAX_SECRET_BYTES + 1];
};

enum fp_request_type {
	FP_REQUEST_NONE, /* between jobs */
	FP_REQUEST_WEB,
	FP_REQUEST_CLI,
	FP_REQUEST_JOB,
};

enum fp_request_source {
	FP_BEGUN_BY_PHP,    /* it is PHP's own request */
	FP_BEGUN_BY_SCRIPT, /* with profiler_begin(), or by calling a job's function */
	FP_BEGUN_BY_SERVER, /* see servers/servers.h */
};

/* What one profile is of: a web request, a script's run or a job. */
struct fp_request {
	enum fp_request_type type;
	enum fp_request_source source;
	bool ships;     /* to a collector */
	bool recorded;  /* the recorder holds this request */
	bool triggered; /* something other than the script or profiler.enabled wants it traced */
	bool paused;    /* the collector has switched this agent off */
	bool is_only_claimed; /* only a trace request does */
	bool wants_file;      /* the script has switched tracing on or off */
	bool failed;
	bool has_route;          /* the script or a job has named it */
	bool has_noticed_route;  /* a framework has */
	bool has_fallback_route; /* one that takes any path, so that its 404 is no match */
	bool met_router;         /* a framework's routing has been seen at work */
	bool has_token;
	bool watches_heap;    /* a trace request wants its heap snapshot */
	bool has_own_status;  /* its response does not go through PHP's header() */
	bool may_be_boot;     /* it is a worker server's script, which will be discarded */
	bool overlaps;        /* it has a slot: see parking.h */
	bool is_in_coroutine; /* whose C stack we can't see, so that it can't be traced */
	bool is_only_counted; /* it is past FP_MAX_OVERLAPPING_PROFILES */
	uint16_t sent_status; /* 0 until the headers are sent */
	uint32_t flags;
	uint64_t trace_request;
	struct fp_trace_context trace;
	enum fp_evidence evidence;        /* of the cause in the worker's `failure` */
	const zend_string *earlier_error; /* PHP's last as this began; only to compare with */
	uint8_t id[FP_ID_BYTES];
	uint64_t start_ns;
	uint64_t response_ns; /* when the client had its answer, or 0 */
	size_t start_bytes;
	uint64_t paused_ns, paused_cpu_ns; /* for heap snapshots, in this stretch */
	uint64_t unanswered_pause_ns;      /* the same, in all, until the client had its answer */
	/* The start of what is not yet reported. */
	uint64_t stretch_ns, stretch_cpu_ns;
	const zend_execute_data *job_call; /* of the function that delimits this job, if one does */
	char method[16];
	char path[1024]; /* as it came, so it must never be sent */
};

/* For hooks/parsing.h. */
struct fp_parsing {
	uint64_t files; /* that PHP has compiled, and not taken from opcache */
	uint32_t timed_left;
	bool is_in_file, has_parsed;
	uint64_t start_ns; /* of this file, or 0 */
};

/* For release.h. */
struct fp_release_state {
	bool is_known, is_final;
	uint64_t parsed_files; /* the worker's, as PHP's request began */
	char name[FP_RELEASE_BYTES];
};

/* For parking.h and servers/overlap.h. */
struct fp_overlap {
	struct fp_region region;
	struct fp_slot *slots; /* NULL until a request has overlapped. The first is the script's. */
	struct fp_slot *current; /* whose request is in the worker */
	struct fp_slot *free_profiled, *free_counted;
	struct fp_recorder *shared_recorder; /* of those that are only counted */
	uint32_t used_count, open_count;
	zend_fiber_context *fiber;               /* the running one, or NULL outside any */
	const zend_execute_data *main_innermost; /* while a coroutine runs */
	bool has_coroutines;                     /* a request has begun in one */
	bool has_refused;                        /* one was past FP_MAX_OVERLAPPING */
};

struct fp_worker;

/* How the hooks report upward. The request provides it. */
struct fp_hook_listener {
	void (*sampled)(struct fp_worker *worker, uint64_t now_ns);
	void (*compiled)(struct fp_worker *worker, const zend_string *file);
	void (*relabelled)(struct fp_worker *worker);
	void (*in_driver)(struct fp_worker *worker); /* just before its call, and just after */
	/* A framework makes a response in `call`. `status` is 0 if it is not known. */
	void (*responding)(struct fp_worker *worker, const zend_execute_data *call, long status);
	/* For each call while `watching_jobs`. If it returns true, end_job() follows the call. */
	bool (*begin_job)(struct fp_worker *worker, const zend_execute_data *call);
	void (*end_job)(struct fp_worker *worker, const zend_execute_data *call, bool threw);
};

/* The memory of hooks/copies.h. */
struct fp_copies {
	struct fp_region region;
	size_t used_bytes;
	bool has_pages;
	uintptr_t
		stretch; /* counts the times that calls came to be watched after PHP code had run */
	struct fp_copy **buckets;
	struct fp_loan *spare_loans;
	struct fp_fiber_state *spare_fiber_states;
};

struct fp_worker {
	bool tracing;  /* calls are being recorded at this moment */
	bool counting; /* calls are being counted, for profiler_delta() */
	const zend_execute_data
		*owned_call;     /* the innermost that the hook runs; see hooks/calls.h */
	struct fp_c_stack stack; /* of the running fiber */
	struct fp_recorder recorder;

	struct fp_ticker ticker;
	struct fp_firing firing;
	bool sampling;
	bool enabled; /* by the script or by profiler.enabled */
	bool calibrating;
	bool has_put_off_interrupt;
	bool was_watched;     /* when the hooks were last set */
	bool awaits_takeover; /* calls are watched, but the running one is not owned */
	bool watching_jobs;
	bool queue_is_loaded; /* a framework's worker class has been compiled */
	bool compiling;
	bool preloading;
	bool takes_jobs; /* not while preloading, nor in code that runs after our part has ended */
	bool too_deep;
	bool forked;
	uint64_t compile_salt; /* changes whenever freed code's addresses may have been reused */
	uint64_t random;       /* 0 until it is seeded */
	uint64_t calibrated_ns;
	uint64_t token_ns;  /* when a token last gave a trace */
	uint64_t traced_ns; /* when a trace last ended; 0 once its pages are given back */
	size_t hidden_peak_bytes;
	size_t reset_peak_bytes;
	struct fp_alarm alarm;
	zend_atomic_bool *vm_interrupt; /* for the helper thread, which can't use EG() */

	const zend_execute_data *busy_call;      /* its next interrupt comes inside an opcode */
	const zend_execute_data *compiling_call; /* so do all of this one's, while `compiling` */
	struct fp_c_stack main_stack;
	struct fp_copies copies;
	const struct fp_hook_listener *listener;

	struct fp_counts counts;
	struct fp_heap_state heap;
	struct fp_request request;
	/* For frameworks/jobs.c: the queue of the running job, or NULL, and what it has noted. */
	const struct fp_queue *job_queue;
	uint32_t job_note;
	struct fp_labels labels;
	struct fp_settings settings;
	bool root_is_current;
	struct fp_root root;
	struct fp_release_state release;
	struct fp_parsing parsing;
	char script[PATH_MAX]; /* the real path of the main script, once it is compiled */
	bool has_own_output;
	char own_output[PATH_MAX]; /* from profiler_output() */
	char host[HOST_NAME_MAX + 1];
	struct fp_running_state running;
	struct fp_failure_state failure;
	struct fp_drivers drivers;
	struct fp_overlap overlap;
	struct fp_blade_cache blade;
};

typedef struct fp_worker zend_profiler_globals;

#ifdef ZTS
extern int profiler_globals_id;
#else
extern __attribute__((visibility("hidden"))) struct fp_worker profiler_globals;
#endif

/* PHP's own copy of our module entry, to which our functions point. */
extern const zend_module_entry *fp_module;

FP_INLINE struct fp_worker *fp_worker(void)
{
	return ZEND_MODULE_GLOBALS_BULK(profiler);
}

uint64_t fp_worker_random(struct fp_worker *worker);

#endif
