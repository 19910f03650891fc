#include "proto/profile.h"

#include <sodium.h>
#include <string.h>
#include <xxhash.h>

#include "proto/bytes.h"

const char *const fp_kind_names[FP_KIND_COUNT] = {
	[FP_KIND_SAMPLE] = "sample",
	[FP_KIND_TRACE] = "trace",
};

const char *const fp_metric_names[FP_METRIC_COUNT] = {
	[FP_METRIC_WALL_NS] = "wall",
	[FP_METRIC_CPU_NS] = "cpu",
	[FP_METRIC_MEMORY_BYTES] = "memory",
	[FP_METRIC_CALLS] = "calls",
	[FP_METRIC_RESUMES] = "resumes",
	[FP_METRIC_RETURNS] = "returns",
	[FP_METRIC_THROWS] = "throws",
	[FP_METRIC_SAMPLES] = "samples",
	[FP_METRIC_ALLOCATIONS] = "allocations",
	[FP_METRIC_ALLOCATED_BYTES] = "allocated_bytes",
	[FP_METRIC_WALL_SQUARES] = "wall_squares",
};

const char *const fp_counter_names[FP_COUNTER_COUNT] = {
	[FP_COUNTER_REQUESTS] = "requests",
	[FP_COUNTER_ERRORS] = "errors",
	[FP_COUNTER_WALL_NS] = "time_ns",
	[FP_COUNTER_CPU_NS] = "cpu_ns",
	[FP_COUNTER_RESPONSE_NS] = "response_ns",
	[FP_COUNTER_PEAK_BYTES] = "peak_bytes",
	[FP_COUNTER_RETAINED_BYTES] = "retained_bytes",
	[FP_COUNTER_HOOK_NS] = "hook_ns",
	[FP_COUNTER_USER_CALLS] = "user_calls",
	[FP_COUNTER_INTERNAL_CALLS] = "internal_calls",
	[FP_COUNTER_ALLOCATIONS] = "allocations",
	[FP_COUNTER_FREES] = "frees",
	[FP_COUNTER_REALLOCATIONS] = "reallocations",
	[FP_COUNTER_ALLOCATED_BYTES] = "allocated_bytes",
	[FP_COUNTER_OBJECTS] = "objects",
	[FP_COUNTER_EXCEPTIONS] = "exceptions",
	[FP_COUNTER_FILES] = "files",
	[FP_COUNTER_GC_RUNS] = "gc_runs",
	[FP_COUNTER_GC_COLLECTED] = "gc_collected",
	[FP_COUNTER_GC_NS] = "gc_ns",
};

const char *const fp_span_kind_names[FP_SPAN_KIND_COUNT] = {
	[FP_SPAN_SQL] = "sql",
	[FP_SPAN_HTTP] = "http",
	[FP_SPAN_REDIS] = "redis",
	[FP_SPAN_BLOCK] = "block",
};

uint64_t fp_file_id(const char *file)
{
	return *file == '\0' ? 0 : XXH3_64bits(file, strlen(file));
}

uint64_t fp_frame_id_in(enum fp_frame_kind kind, const char *name, size_t name_size,
                        uint64_t file_id)
{
	/* Mixed in afterwards: as seeds, close numbers can collide on short names. */
	return XXH3_64bits(name, name_size) ^ (file_id + kind) * FP_HASH_MULTIPLIER;
}

uint64_t fp_frame_id(enum fp_frame_kind kind, const char *name, const char *file)
{
	return fp_frame_id_in(kind, name, strlen(name), fp_file_id(file));
}

uint32_t fp_profile_metrics(const struct fp_profile *profile)
{
	uint32_t mask = 0;

	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		mask |= profile->self[metric] != NULL ? FP_BIT(metric) : 0;
	}
	return mask;
}

const char *fp_label_find(const struct fp_label *labels, uint32_t count, const char *key)
{
	for (uint32_t i = 0; i < count; i++) {
		if (strcmp(labels[i].key, key) == 0) {
			return labels[i].value;
		}
	}
	return "";
}

bool fp_label_is_reserved(const char *key)
{
	static const char *const reserved[] = {
		"app",      "release",  "host",   "route",  "type",    "kind",   "id",    "from",
		"to",       "status",   "min_ms", "max_ms", "method",  "pinned", "order", "focus",
		"hide",     "collapse", "group",  "invert", "resolve", "metric", "sort",  "limit",
		"function", "nodes",    "under",  "also",   "before",  "after",
	};

	for (size_t i = 0; i < FP_COUNT_OF(reserved); i++) {
		if (strcmp(key, reserved[i]) == 0) {
			return true;
		}
	}
	return false;
}

void fp_id_format(const uint8_t id[FP_ID_BYTES], char text[FP_ID_TEXT_BYTES])
{
	sodium_bin2hex(text, FP_ID_TEXT_BYTES, id, FP_ID_BYTES);
}

bool fp_id_parse(const char *text, uint8_t id[FP_ID_BYTES])
{
	size_t size = strlen(text);

	return size == FP_ID_TEXT_BYTES - 1 &&
	       sodium_hex2bin(id, FP_ID_BYTES, text, size, NULL, NULL, NULL) == 0;
}
