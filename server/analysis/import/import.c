#include "server/analysis/import/import.h"

#include <string.h>
#include <xxhash.h>

#include "proto/text.h"
#include "server/analysis/import/reading.h"

bool fp_file_visit(const struct fp_file *file, fp_profile_fn *visit, void *visit_context,
                   struct fp_error *error)
{
	return fp_reading_run(&(struct fp_reading){
		.file = file, .error = error, .visit = visit, .visit_context = visit_context});
}

static enum fp_status add_to_set(void *merge_set, const struct fp_profile *profile,
                                 struct fp_bytes record)
{
	(void)record;
	return fp_merge_set_add(merge_set, profile);
}

static bool feed(void *file, struct fp_merge_set *merge_set, struct fp_error *error)
{
	return fp_reading_run(&(struct fp_reading){.file = file,
	                                           .error = error,
	                                           .visit = add_to_set,
	                                           .visit_context = merge_set,
	                                           .merge_set = merge_set});
}

struct fp_source fp_file_source(struct fp_file *file)
{
	return (struct fp_source){feed, file};
}

struct import {
	const char *route; /* for a foreign profile that names none */
	int64_t now_unix_us;
	struct fp_buffer *batches, *ids;
	struct fp_buffer record;
	struct fp_codec codec;
};

static enum fp_status encode(struct import *import, const struct fp_profile *profile)
{
	fp_buffer_clear(&import->record);
	return fp_record_encode(profile, &import->record);
}

static void add_default_label(struct fp_profile *profile, const char *key, const char *value)
{
	if (profile->label_count < FP_MAX_LABELS &&
	    *fp_label_find(profile->labels, profile->label_count, key) == '\0') {
		profile->labels[profile->label_count++] = (struct fp_label){key, value};
	}
}

static enum fp_status add(void *context, const struct fp_profile *original, struct fp_bytes record)
{
	static const uint8_t no_id[FP_ID_BYTES];
	struct import *import = context;
	struct fp_profile profile = *original;
	enum fp_status status = FP_OK;

	(void)record;
	if (profile.flags & FP_FLAG_FOREIGN) {
		add_default_label(&profile, "app", "imported");
		add_default_label(&profile, "route", import->route);
	}
	if (memcmp(profile.id, no_id, FP_ID_BYTES) == 0) {
		status = encode(import, &profile);

		XXH128_hash_t hash = XXH3_128bits(import->record.data, import->record.size);
		memcpy(profile.id, &hash, FP_ID_BYTES);
	}
	/* A request that was reported in parts is one profile, which has no id until it ends. */
	if (profile.counters[FP_COUNTER_REQUESTS] > 0) {
		profile.flags &= ~(uint32_t)FP_FLAG_PROGRESS;
		fp_write(import->ids, profile.id, FP_ID_BYTES);
	}
	if (profile.start_unix_us == 0) {
		profile.start_unix_us = import->now_unix_us;
	}
	status = status == FP_OK ? encode(import, &profile) : status;
	if (status != FP_OK || import->ids->failed) {
		return status != FP_OK ? status : FP_NO_MEMORY;
	}
	return fp_batch_encode(&import->codec, NULL,
	                       (struct fp_bytes){import->record.data, import->record.size},
	                       import->batches);
}

bool fp_import(struct fp_file *file, int64_t now_unix_us, struct fp_buffer *batches,
               struct fp_buffer *ids, struct fp_error *error)
{
	struct import import = {.now_unix_us = now_unix_us, .batches = batches, .ids = ids};
	char room[FP_MAX_LABEL_VALUE_BYTES + 1];
	struct fp_buffer route = fp_buffer_fixed(room, sizeof(room));
	const char *name = *basename(file->name) != '\0' ? basename(file->name) : "upload";

	fp_text_write_printable(&route, name, strlen(name), FP_MAX_LABEL_VALUE_BYTES);
	import.route = fp_buffer_string(&route);

	bool ok = fp_file_visit(file, add, &import, error);
	fp_buffer_finish(&import.record);
	fp_codec_finish(&import.codec);
	return ok;
}
