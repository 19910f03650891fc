#include "server/store/write/intake.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "server/base/log.h"
#include "server/base/units.h"
#include "server/store/query/kept_scan.h"

#define MOST_DAMAGED_BATCHES 16 /* in one delivery; the rest of it is then not read */
#define SAFE_US (7 * FP_DAY_US)
/* Records of this size fit in a batch even if they don't compress. */
#define FITTING_BYTES (FP_MAX_BATCH_BYTES / 2)
#define ROW_OVERHEAD_BYTES 32
#define IMPORT_BYTES 256 /* for its id in the index and in the receipt */

static const char taking[] = "cannot take a delivery";

/* One delivery on its way in. */
struct job {
	struct fp_intake *intake;
	struct fp_delivery *delivery;
	struct fp_journal_entry entry;
	struct fp_error *error;
	size_t most_bytes;
	uint64_t excess; /* the requests that came after those were taken */
	bool importing, full;
};

void fp_intake_clear(struct fp_intake *intake)
{
	fp_array_clear(&intake->entries);
	fp_buffer_clear(&intake->batches);
	fp_buffer_clear(&intake->states);
	fp_rows_finish(&intake->requests);
	fp_index_finish(&intake->imported);
	intake->requests.table = &fp_kept_request_table;
	intake->wrong_clock = intake->other_bytes = 0;
}

void fp_intake_finish(struct fp_intake *intake)
{
	fp_intake_clear(intake);
	fp_array_finish(&intake->entries);
	fp_buffer_finish(&intake->batches);
	fp_buffer_finish(&intake->states);
	fp_buffer_finish(&intake->counted);
	fp_keeper_finish(&intake->keeper);
	fp_unpacker_finish(&intake->unpacker);
	fp_packer_finish(&intake->packer);
}

static size_t bytes_of(const struct fp_rows *rows)
{
	return rows->bytes + rows->items.size + rows->count * ROW_OVERHEAD_BYTES;
}

size_t fp_intake_bytes(const struct fp_intake *intake)
{
	return bytes_of(&intake->requests) + intake->other_bytes;
}

static size_t held_bytes(const struct fp_intake *intake)
{
	return fp_intake_bytes(intake) +
	       (intake->aggregator != NULL ? bytes_of(&intake->aggregator->pending.rollups) : 0);
}

static bool has_id(const struct fp_profile *profile)
{
	static const uint8_t none[FP_ID_BYTES];
	return memcmp(profile->id, none, FP_ID_BYTES) != 0;
}

/* Merging keeps only what all parts have, so a profile with less would take it from a rollup. */
static bool can_be_counted(const struct job *job, const struct fp_profile *profile)
{
	double requests = (profile->flags & FP_FLAG_PROGRESS) ? 0 : 1;
	return profile->kind != FP_KIND_HEAP &&
	       profile->counters[FP_COUNTER_REQUESTS] == requests &&
	       !(profile->flags & (FP_FLAG_FOREIGN | FP_FLAG_TRANSFORMED)) &&
	       (!job->importing || (has_id(profile) && profile->self[FP_METRIC_CPU_NS] != NULL &&
	                            (profile->counter_mask & FP_BIT(FP_COUNTER_WALL_NS))));
}

/* Tells apart the deliveries of one origin too. */
static uint64_t delivery_key(const struct fp_delivery *delivery)
{
	return delivery->origin ^ (delivery->sequence - 1) * FP_HASH_MULTIPLIER;
}

/* Whether an imported request came before, in this arrival or in another delivery. */
static bool is_known(struct job *job, const struct fp_profile *profile, struct fp_bytes record,
                     bool *known)
{
	struct fp_intake *intake = job->intake;
	uint64_t part = fp_kept_part(profile, record);
	uint32_t count = intake->imported.count;
	uint32_t first = fp_index_add(&intake->imported, fp_kept_key(profile->id, part), count);
	struct fp_kept_scan scan = {.limit = FP_MAX_PAGE_END};
	struct fp_selection selection;

	fp_selection_init(&selection, 0);
	selection.has_id = true;
	memcpy(selection.id, profile->id, FP_ID_BYTES);
	bool ok = (first != FP_NONE || fp_check(job->error, FP_NO_MEMORY, taking)) &&
	          fp_kept_scan(intake->store, &selection, &scan, job->error);
	*known = first != count;
	for (size_t i = 0; ok && i < scan.rows.count; i++) {
		const struct fp_kept_request *kept = fp_rows_requests(&scan.rows) + i;
		/* A shared store may have it from a first try of this very delivery, but not its
		 * journal entry. */
		bool first_try =
			intake->store->shared && kept->origin == delivery_key(job->delivery);
		*known |= (kept->part == part || part == 0) && !first_try;
	}
	fp_rows_finish(&scan.rows);
	return ok;
}

static bool keep(struct job *job, const struct fp_profile *profile, struct fp_bytes record,
                 bool counted)
{
	struct fp_intake *intake = job->intake;
	bool safe = job->importing || (profile->flags & FP_FLAG_ASKED_FOR);
	struct fp_kept_request request;

	if (!fp_kept_make(&intake->packer, profile, record, &request, job->error)) {
		return false;
	}
	request.counted = counted;
	request.origin = delivery_key(job->delivery);
	request.safe_until_unix_us = safe ? job->entry.arrived_unix_us + SAFE_US : 0;

	/* Many traces in a row have one shape, and the store needs it only with the first. */
	const struct fp_kept_request *last = fp_rows_requests(&intake->requests);
	for (size_t i = intake->requests.count, tries = 0; i > 0 && tries < 16; i--, tries++) {
		request.shape.size =
			last[i - 1].shape_id == request.shape_id ? 0 : request.shape.size;
	}
	return fp_rows_add(&intake->requests, &request, job->error);
}

static bool take_profile(struct job *job, struct fp_profile *profile, struct fp_bytes record,
                         bool *counted)
{
	struct fp_intake *intake = job->intake;
	struct fp_journal_entry *entry = &job->entry;
	bool countable = can_be_counted(job, profile);
	uint64_t requests = (uint64_t)FP_MIN(profile->counters[FP_COUNTER_REQUESTS], 0x1p53);
	bool known = false;

	job->full = held_bytes(intake) > job->most_bytes;
	if (job->full) {
		job->excess += requests;
		return !job->delivery->is_file ||
		       fp_fail_as(job->error, FP_FAULT_TOO_LARGE,
		                  "the file would take over %s of memory to store: split it",
		                  fp_format_size(FP_MAX_INTAKE_BYTES).text);
	}
	intake->other_bytes += job->importing ? IMPORT_BYTES : 0;
	intake->wrong_clock +=
		!job->importing && fp_clock_is_wrong(profile, entry->arrived_unix_us);
	profile->start_unix_us = fp_filing_time(profile, entry->arrived_unix_us);
	if (!has_id(profile)) {
		XXH128_canonicalFromHash((XXH128_canonical_t *)profile->id,
		                         XXH3_128bits(record.data, record.size));
	}
	if (job->importing && job->delivery->ids != NULL) {
		fp_write(job->delivery->ids, profile->id, FP_ID_BYTES);
	}
	if (job->importing && !is_known(job, profile, record, &known)) {
		return false;
	}
	job->delivery->requests += requests;
	*counted = countable && !known && !job->delivery->repeated;
	if (*counted) {
		entry->first_unix_us = FP_MIN(entry->first_unix_us, profile->start_unix_us);
		entry->last_unix_us = FP_MAX(entry->last_unix_us, profile->start_unix_us);
	}
	if (*counted && !job->importing &&
	    !fp_route_counters_add(intake->route_counters, profile)) {
		return fp_check(job->error, FP_NO_MEMORY, taking);
	}
	bool kept = job->importing ? !known
	                           : !countable || fp_keeper_wants(&intake->keeper, profile,
	                                                           entry->arrived_unix_us);
	return (!kept || keep(job, profile, record, countable)) &&
	       (!*counted || intake->aggregator == NULL ||
	        fp_aggregator_add(intake->aggregator, profile, job->error));
}

static bool reject(struct job *job, enum fp_status cause, uint64_t requests)
{
	if (cause == FP_NO_MEMORY) {
		return fp_check(job->error, cause, taking);
	}
	job->delivery->rejected += requests;
	fp_log(FP_LOG_WARNING, "rejected a profile: %s", fp_status_text(cause));
	return true;
}

/* Its sender may have compressed it much better than we would. */
static enum fp_status check_fit(struct fp_intake *intake, struct fp_bytes record)
{
	struct fp_buffer trial = {0};
	enum fp_status status =
		record.size > FITTING_BYTES
			? fp_batch_encode(&intake->unpacker.codec, NULL, record, &trial)
			: FP_OK;

	fp_buffer_finish(&trial);
	return status;
}

/* Makes as many batches of the counted records as they need. */
static enum fp_status repack(struct fp_intake *intake)
{
	struct fp_bytes left = fp_buffer_bytes(&intake->counted);
	size_t start = intake->batches.size;
	enum fp_status status = FP_OK;

	while (status == FP_OK && left.size > 0) {
		struct fp_bytes run = {left.data, 0};
		struct fp_bytes record;
		for (struct fp_bytes rest = left;
		     rest.size > 0 && fp_record_next(&rest, &record) == FP_OK &&
		     (run.size == 0 || run.size + record.size <= FITTING_BYTES);
		     left = rest) {
			run.size += record.size;
		}
		status = fp_batch_encode(&intake->unpacker.codec, NULL, run, &intake->batches);
	}
	intake->other_bytes += intake->batches.size - start;
	return status;
}

/* The journal gets the batch as it is, or else new ones of only the records that count. */
static bool take_batch(struct job *job, const struct fp_batch *batch)
{
	struct fp_intake *intake = job->intake;
	struct fp_decoder *decoder = &intake->unpacker.decoder;
	struct fp_bytes records = {0};
	enum fp_status status = fp_batch_inflate(&intake->unpacker.codec, batch, &records);
	const uint8_t *start = records.data;
	bool whole = true;

	if (status != FP_OK) {
		return reject(job, status, FP_MAX(batch->sender.requests, 1));
	}
	fp_buffer_clear(&intake->counted);
	while (records.size > 0) {
		struct fp_bytes record = records;
		bool counted = false;
		status = fp_record_next(&records, &record);
		records.size = status == FP_OK ? records.size : 0;
		status = status == FP_OK ? fp_record_decode(decoder, record) : status;
		status = status == FP_OK ? check_fit(intake, record) : status;
		/* A later release may send profiles that are not requests. */
		uint64_t requests = status != FP_UNKNOWN_KIND ||
		                    decoder->profile.counters[FP_COUNTER_REQUESTS] > 0;
		if (status == FP_OK ? !take_profile(job, &decoder->profile, record, &counted)
		                    : !reject(job, status, requests)) {
			return false;
		}
		if (whole && !counted) {
			fp_write(&intake->counted, start, (size_t)(record.data - start));
			whole = false;
		}
		fp_write(&intake->counted, record.data, counted && !whole ? record.size : 0);
	}
	if (whole) {
		fp_write(&intake->batches, batch->bytes.data,
		         records.data != start ? batch->bytes.size : 0);
		return true;
	}
	return fp_check_buffer(job->error, &intake->counted) &&
	       fp_check(job->error, repack(intake), taking);
}

bool fp_intake_add(struct fp_intake *intake, struct fp_delivery *delivery, int64_t now_unix_us,
                   struct fp_error *error)
{
	struct job job = {
		.intake = intake,
		.delivery = delivery,
		.entry = {delivery->origin, delivery->sequence, now_unix_us,
	                  .first_unix_us = FP_END_OF_TIME_US},
		.error = error,
		.most_bytes = held_bytes(intake) + FP_MAX_INTAKE_BYTES,
	};
	size_t start = intake->batches.size;
	bool ok = true;

	delivery->requests = delivery->rejected = 0;
	fp_write(&intake->states, delivery->states,
	         delivery->state_count * sizeof(struct fp_state));
	int damaged = 0;
	for (struct fp_bytes input = delivery->batches;
	     ok && input.size > 0 && damaged < MOST_DAMAGED_BATCHES;) {
		struct fp_batch batch = {0};
		enum fp_status status = fp_batch_next_or_skip(&input, &batch);
		if (status != FP_OK) {
			/* Its header is the best count there is, unless that is plainly wrong. */
			uint64_t stated = batch.sender.requests;
			ok = reject(&job, status,
			            stated > 0 && stated <= batch.sender.finished ? stated : 1);
			damaged++;
			continue;
		}
		job.importing = batch.sender.id == 0;
		/* An import is read again for its ids, and in case it has expired since. */
		ok = (delivery->repeated && !job.importing) || take_batch(&job, &batch);
	}
	if (ok && job.full) {
		delivery->rejected += job.excess;
		fp_log(FP_LOG_WARNING,
		       "rejected %" PRIu64 " requests: their delivery would take over %s of memory",
		       job.excess, fp_format_size(FP_MAX_INTAKE_BYTES).text);
	}
	job.entry.batches.size = intake->batches.size - start;
	job.entry.first_unix_us = FP_MIN(job.entry.first_unix_us, job.entry.last_unix_us);
	if (!delivery->repeated && delivery->sequence != 0) {
		fp_array_add(&intake->entries, job.entry);
		if (intake->aggregator != NULL) {
			fp_aggregator_watermark(intake->aggregator, &job.entry);
		}
	}
	return ok && (delivery->ids == NULL || fp_check_buffer(error, delivery->ids));
}

bool fp_intake_arrival(struct fp_intake *intake, struct fp_arrival *arrival, struct fp_error *error)
{
	struct fp_journal_entry *entries = intake->entries.items;

	*arrival = (struct fp_arrival){
		.entries = entries,
		.entry_count = intake->entries.count,
		.requests = fp_rows_requests(&intake->requests),
		.request_count = intake->requests.count,
		.states = (const struct fp_state *)intake->states.data,
		.state_count = intake->states.size / sizeof(struct fp_state),
	};
	/* Only now have the batches stopped moving. */
	for (size_t i = 0, at = 0; i < arrival->entry_count && at < intake->batches.size; i++) {
		entries[i].batches.data = intake->batches.data + at;
		at += entries[i].batches.size;
	}
	return fp_check_buffer(error, &intake->entries) &&
	       fp_check_buffer(error, &intake->batches) && fp_check_buffer(error, &intake->states);
}
