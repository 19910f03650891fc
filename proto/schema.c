#include "proto/schema.h"

#include "proto/bytes.h"

#define ALLOCATIONS "profiler.allocations=1"
#define PAIR_TOTALS "Totals of pairs", .is_internal = true
#define SNAPSHOT "a heap snapshot (kind=heap)"
#define NO_BREAKDOWN .breakdown = FP_METRIC_COUNT

const struct fp_kind_info fp_kinds[] = {
	[FP_KIND_SAMPLE] = {"sample", "Samples"},
	[FP_KIND_TRACE] = {"trace", "Traces"},
	[FP_KIND_HEAP] = {"heap", "Heap snapshots"},
};

/* Nearly all time is CPU time and nearly every call returns, so those differences are zeros. */
const struct fp_metric_info fp_metrics[] = {
	[FP_METRIC_WALL_NS] = {"wall", "Wall time", FP_UNIT_TIME,
                               .pair_totals = FP_METRIC_PAIR_WALL_NS},
	[FP_METRIC_CPU_NS] = {"cpu", "CPU time", FP_UNIT_TIME, .has_base = true,
                              .base = FP_METRIC_WALL_NS, .pair_totals = FP_METRIC_PAIR_CPU_NS},
	[FP_METRIC_MEMORY_BYTES] = {"memory", "Net memory change", FP_UNIT_BYTES, .is_signed = true,
                                    .is_steady = true, .pair_totals = FP_METRIC_PAIR_MEMORY_BYTES,
                                    .needs = "profiler.memory=1"},
	[FP_METRIC_CALLS] = {"calls", "Calls", .is_steady = true},
	[FP_METRIC_RESUMES] = {"resumes", "Resumes", .is_steady = true},
	[FP_METRIC_RETURNS] = {"returns", "Returns", .is_steady = true, .has_base = true,
                               .base = FP_METRIC_CALLS},
	[FP_METRIC_THROWS] = {"throws", "Throws", .is_steady = true},
	[FP_METRIC_SAMPLES] = {"samples", "Samples", .unit = FP_UNIT_COUNT},
	[FP_METRIC_ALLOCATIONS] = {"allocations", "Allocations", .is_steady = true,
                                   .pair_totals = FP_METRIC_PAIR_ALLOCATIONS, .needs = ALLOCATIONS},
	[FP_METRIC_ALLOCATED_BYTES] = {"allocated_bytes", "Bytes allocated", FP_UNIT_BYTES,
                                       .is_steady = true,
                                       .pair_totals = FP_METRIC_PAIR_ALLOCATED_BYTES,
                                       .needs = ALLOCATIONS},
	[FP_METRIC_WALL_SQUARES] = {"wall_squares", "Squares of wall time", .is_internal = true},
	[FP_METRIC_EVENTS] = {"events", "Events", .pair_totals = FP_METRIC_PAIR_EVENTS},
	[FP_METRIC_PAIR_WALL_NS] = {"pair_wall", PAIR_TOTALS, .unit = FP_UNIT_TIME},
	[FP_METRIC_PAIR_CPU_NS] = {"pair_cpu", PAIR_TOTALS, .unit = FP_UNIT_TIME},
	[FP_METRIC_PAIR_MEMORY_BYTES] = {"pair_memory", PAIR_TOTALS, .is_signed = true},
	[FP_METRIC_PAIR_ALLOCATIONS] = {"pair_allocations", PAIR_TOTALS},
	[FP_METRIC_PAIR_ALLOCATED_BYTES] = {"pair_allocated_bytes", PAIR_TOTALS},
	[FP_METRIC_PAIR_EVENTS] = {"pair_events", PAIR_TOTALS},
	[FP_METRIC_BYTES] = {"bytes", "Bytes held", FP_UNIT_BYTES, .needs = SNAPSHOT},
	[FP_METRIC_OBJECTS] = {"objects", "Objects held", .needs = SNAPSHOT},
	[FP_METRIC_OWNERS] = {"owners", "Owners", .is_internal = true},
	[FP_METRIC_LIVE_BYTES] = {"live_bytes", "Bytes still alive", FP_UNIT_BYTES,
                                  .is_steady = true, .needs = ALLOCATIONS},
};

const struct fp_counter_info fp_counters[] = {
	[FP_COUNTER_REQUESTS] = {"requests", "Requests", NO_BREAKDOWN},
	[FP_COUNTER_ERRORS] = {"errors", "Errors", FP_UNIT_COUNT, "errors", NO_BREAKDOWN},
	[FP_COUNTER_WALL_NS] = {"wall_us", "Wall time", FP_UNIT_TIME, "wall",
                                .breakdown = FP_METRIC_WALL_NS},
	[FP_COUNTER_CPU_NS] = {"cpu_us", "CPU time", FP_UNIT_TIME, "cpu",
                               .breakdown = FP_METRIC_CPU_NS},
	[FP_COUNTER_RESPONSE_NS] = {"response_us", "Response time", FP_UNIT_TIME, "response",
                                    .breakdown = FP_METRIC_WALL_NS},
	[FP_COUNTER_PEAK_BYTES] = {"peak_bytes", "Peak memory", FP_UNIT_BYTES, "peak_memory",
                                   .breakdown = FP_METRIC_MEMORY_BYTES},
	[FP_COUNTER_RETAINED_BYTES] = {"retained_bytes", "Memory kept", FP_UNIT_BYTES, "memory",
                                       .breakdown = FP_METRIC_MEMORY_BYTES, .is_signed = true},
	[FP_COUNTER_HOOK_NS] = {"hook_us", "Tracer’s own cost", FP_UNIT_TIME, NO_BREAKDOWN},
	[FP_COUNTER_USER_CALLS] = {"user_calls", "Calls of PHP code", FP_UNIT_COUNT, "user_calls",
                                   .breakdown = FP_METRIC_CALLS},
	[FP_COUNTER_INTERNAL_CALLS] = {"internal_calls", "Built-in calls", FP_UNIT_COUNT,
                                       "internal_calls", .breakdown = FP_METRIC_CALLS},
	[FP_COUNTER_ALLOCATIONS] = {"allocations", "Allocations", FP_UNIT_COUNT, "allocations",
                                    .breakdown = FP_METRIC_ALLOCATIONS},
	[FP_COUNTER_FREES] = {"frees", "Frees", NO_BREAKDOWN},
	[FP_COUNTER_REALLOCATIONS] = {"reallocations", "Reallocations", FP_UNIT_COUNT,
                                      "reallocations", .breakdown = FP_METRIC_ALLOCATIONS},
	[FP_COUNTER_ALLOCATED_BYTES] = {"allocated_bytes", "Bytes allocated", FP_UNIT_BYTES,
                                        "allocated_bytes", .breakdown = FP_METRIC_ALLOCATED_BYTES},
	[FP_COUNTER_OBJECTS] = {"objects", "Objects", FP_UNIT_COUNT, "objects", NO_BREAKDOWN},
	[FP_COUNTER_EXCEPTIONS] = {"exceptions", "Exceptions", FP_UNIT_COUNT, "exceptions",
                                   .breakdown = FP_METRIC_THROWS},
	[FP_COUNTER_FILES] = {"files", "Files", FP_UNIT_COUNT, "files", NO_BREAKDOWN},
	[FP_COUNTER_GC_RUNS] = {"gc_runs", "Garbage collections", FP_UNIT_COUNT, "gc_runs",
                                NO_BREAKDOWN},
	[FP_COUNTER_GC_COLLECTED] = {"gc_collected", "Values collected", NO_BREAKDOWN},
	[FP_COUNTER_GC_NS] = {"gc_us", "Garbage collection time", FP_UNIT_TIME, "gc_time",
                              NO_BREAKDOWN},
	[FP_COUNTER_HEAP_BYTES] = {"heap_bytes", "Memory in use", FP_UNIT_BYTES, NO_BREAKDOWN},
	[FP_COUNTER_REFUSED_BYTES] = {"refused_bytes", "Allocation that failed", FP_UNIT_BYTES,
                                      NO_BREAKDOWN},
	[FP_COUNTER_CACHING_NS] = {"caching_us", "Compiling into opcache", FP_UNIT_TIME,
                                   NO_BREAKDOWN},
	[FP_COUNTER_UNCACHED_NS] = {"uncached_us", "Compiling, not cached", FP_UNIT_TIME,
                                    NO_BREAKDOWN},
	[FP_COUNTER_XDEBUG_NS] = {"xdebug_us", "Xdebug’s work on calls", FP_UNIT_TIME,
                                  NO_BREAKDOWN},
};

const struct fp_span_kind_info fp_span_kinds[] = {
	[FP_SPAN_SQL] = {"sql", "SQL", "queries", "query_time"},
	[FP_SPAN_HTTP] = {"http", "HTTP", "http_calls", "http_time"},
	[FP_SPAN_REDIS] = {"redis", "Redis", "redis_calls", "redis_time"},
	[FP_SPAN_BLOCK] = {"block", "Block", NULL, NULL},
	[FP_SPAN_CONNECT] = {"connect", "Connect", "connections", "connect_time"},
	[FP_SPAN_MEMCACHED] = {"memcached", "Memcached", "memcached_calls", "memcached_time"},
	[FP_SPAN_MONGODB] = {"mongodb", "MongoDB", "mongodb_calls", "mongodb_time"},
	[FP_SPAN_AMQP] = {"amqp", "AMQP", "amqp_calls", "amqp_time"},
	[FP_SPAN_COMMAND] = {"command", "Command", "commands", "command_time"},
	[FP_SPAN_MAIL] = {"mail", "Mail", "mails", "mail_time"},
	[FP_SPAN_SESSION] = {"session", "Session", "session_starts", "session_time"},
};

const struct fp_failure_kind_info fp_failure_kinds[] = {
	[FP_FAILURE_EXCEPTION] = {"exception", "Exception"},
	[FP_FAILURE_FATAL] = {"fatal", "Fatal error"},
	[FP_FAILURE_MEMORY_LIMIT] = {"memory_limit", "Memory limit"},
	[FP_FAILURE_TIME_LIMIT] = {"time_limit", "Time limit"},
	[FP_FAILURE_KILLED] = {"killed", "Killed"},
	[FP_FAILURE_STATUS] = {"status", "Error status"},
	[FP_FAILURE_EXIT] = {"exit", "Exit code"},
};

_Static_assert(FP_COUNT_OF(fp_kinds) == FP_KIND_COUNT &&
                       FP_COUNT_OF(fp_metrics) == FP_METRIC_COUNT &&
                       FP_COUNT_OF(fp_counters) == FP_COUNTER_COUNT &&
                       FP_COUNT_OF(fp_span_kinds) == FP_SPAN_KIND_COUNT &&
                       FP_COUNT_OF(fp_failure_kinds) == FP_FAILURE_KIND_COUNT,
               "a row is missing");
_Static_assert(FP_METRIC_COUNT < 32 && FP_COUNTER_COUNT < 32, "their masks have 32 bits");

const char *fp_unit_name(enum fp_unit unit)
{
	return unit == FP_UNIT_TIME ? "us" : unit == FP_UNIT_BYTES ? "bytes" : "count";
}
