#include "proto/profile.h"

#include <sodium.h>
#include <string.h>
#include <xxhash.h>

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

void fp_profile_write_extent(struct fp_buffer *out, const struct fp_profile *profile,
                             const char *how)
{
	double requests = profile->counters[FP_COUNTER_REQUESTS];

	if (requests >= 1.5) {
		fp_write_format(out, "the %s of %.0f requests", how, requests);
	} else {
		fp_write_text(out, requests > 0 ? "one request" : "part of a request");
	}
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

struct fp_failure *fp_failure_find(const struct fp_profile *profile,
                                   const struct fp_failure *failure)
{
	for (uint32_t i = 0; i < profile->failure_count; i++) {
		struct fp_failure *known = &profile->failures[i];
		if (known->kind == failure->kind && known->line == failure->line &&
		    strcmp(known->class_name, failure->class_name) == 0 &&
		    strcmp(known->file, failure->file) == 0) {
			return known;
		}
	}
	return NULL;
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
