#include "server/store/write/writer.h"

#include <stdlib.h>

#include "server/store/damage.h"
#include "server/store/write/rollup.h"

/* How often the leader of a shared store aggregates its journal. */
#define CATCH_UP_US (5 * FP_SECOND_US)
/* How often a collector learns of the damage that others have found. */
#define DAMAGE_LOAD_US (10 * FP_SECOND_US)
#define GROUP_MEMORY_BYTES (32 << 20)

bool fp_writer_init(struct fp_writer *writer, const struct fp_journal_config *config,
                    struct fp_error *error)
{
	*writer = (struct fp_writer){
		.store_lock = PTHREAD_MUTEX_INITIALIZER,
		.intake.route_counters = &writer->route_counters,
		.route_counters.lock = PTHREAD_MUTEX_INITIALIZER,
		.retention = {config->max_bytes, config->retain_us},
	};
	struct fp_store **handles[] = {&writer->store, &writer->intake.store, &writer->reader};
	for (size_t i = 0; i < FP_COUNT_OF(handles); i++) {
		*handles[i] = fp_store_create(&config->store,
		                              i == 0 ? FP_STORE_WRITE : FP_STORE_READ, error);
		if (*handles[i] == NULL) {
			return false;
		}
	}
	writer->behind = !writer->store->shared;
	writer->intake.aggregator = writer->store->shared ? NULL : &writer->aggregator;
	return fp_damage_load(writer->reader, error);
}

void fp_writer_finish(struct fp_writer *writer)
{
	if (writer->store != NULL) {
		fp_damage_save(writer->store, &(struct fp_error){0});
	}
	fp_intake_finish(&writer->intake);
	fp_aggregator_finish(&writer->aggregator);
	fp_route_counters_finish(&writer->route_counters);
	fp_store_destroy(writer->intake.store);
	fp_store_destroy(writer->reader);
	fp_store_destroy(writer->store); /* last, so that it can empty SQLite's log */
}

static bool apply(struct fp_writer *writer, const struct fp_pending_change *pending,
                  struct fp_error *error)
{
	struct fp_change change;

	if (!fp_pending_change_get(pending, &change, error)) {
		return false;
	}
	if (change.added_count + change.dropped_count + change.aggregated_count == 0) {
		return true;
	}
	pthread_mutex_lock(&writer->store_lock);
	bool ok = writer->store->ops->change(writer->store, &change, error);
	pthread_mutex_unlock(&writer->store_lock);
	return ok;
}

static bool write_aggregator(struct fp_writer *writer, struct fp_aggregator *aggregator,
                             int64_t now_unix_us, struct fp_error *error)
{
	bool ok = fp_aggregator_seal(aggregator, now_unix_us, error) &&
	          apply(writer, &aggregator->pending, error);
	fp_aggregator_finish(aggregator);
	return ok;
}

struct replay {
	struct fp_aggregator aggregator;
	struct fp_unpacker unpacker;
	struct fp_error *error;
	int64_t now_unix_us, lag_us;
	bool is_waiting; /* so the entries of `waiting_origin` are left for later */
	uint64_t waiting_origin;
	bool full;
};

static bool replay_request(void *context, const struct fp_profile *head, struct fp_bytes record)
{
	struct replay *replay = context;
	const struct fp_profile *profile =
		fp_journal_entry_open(&replay->unpacker, head, record, replay->error);
	return profile != NULL && fp_aggregator_add(&replay->aggregator, profile, replay->error);
}

/*
 * A replica may have an entry and still lack the one before it, which a high-water mark would then
 * pass for good. So young entries wait, and the rest of their origin with them.
 */
static bool must_wait(struct replay *replay, const struct fp_journal_entry *entry)
{
	replay->is_waiting = (replay->is_waiting && replay->waiting_origin == entry->origin) ||
	                     llabs(replay->now_unix_us - entry->arrived_unix_us) < replay->lag_us;
	replay->waiting_origin = entry->origin;
	return replay->is_waiting;
}

static bool replay_entry(void *context, const struct fp_journal_entry *entry)
{
	struct replay *replay = context;

	if (must_wait(replay, entry)) {
		return true;
	}
	if (!fp_journal_entry_visit(&replay->unpacker, entry, replay_request, replay,
	                            replay->error)) {
		return false;
	}
	fp_aggregator_watermark(&replay->aggregator, entry);
	replay->full = fp_aggregator_is_full(&replay->aggregator);
	return !replay->full;
}

/* Aggregates journal entries from the store itself. `more` says that some may be left. */
static bool catch_up(struct fp_writer *writer, struct fp_store *reader, int64_t now_unix_us,
                     bool *more, struct fp_error *error)
{
	struct replay replay = {
		.error = error, .now_unix_us = now_unix_us, .lag_us = reader->lag_us};

	if (!reader->ops->begin(reader, error)) {
		return false;
	}
	bool ok = reader->ops->entries(reader, 0, FP_END_OF_TIME_US, NULL, replay_entry, &replay,
	                               error);
	reader->ops->end(reader);
	ok = (ok || replay.full) &&
	     write_aggregator(writer, &replay.aggregator, now_unix_us, error);
	*more = replay.full;
	fp_aggregator_finish(&replay.aggregator);
	fp_unpacker_finish(&replay.unpacker);
	return ok;
}

bool fp_writer_flush(struct fp_writer *writer, int64_t now_unix_us, struct fp_error *error)
{
	if (!write_aggregator(writer, &writer->aggregator, now_unix_us, error)) {
		writer->behind = true;
		return false;
	}
	for (bool more = false; writer->behind; writer->behind = more) {
		if (!catch_up(writer, writer->intake.store, now_unix_us, &more, error)) {
			return false;
		}
	}
	return true;
}

static bool find_repeats(struct fp_store *store, struct fp_delivery *const *deliveries,
                         size_t count, struct fp_error *error)
{
	struct fp_watermarks list = {0};

	for (size_t i = 0; i < count; i++) {
		struct fp_watermark watermark = {.origin = deliveries[i]->origin};
		if (deliveries[i]->sequence != 0) {
			fp_array_add(&list, watermark);
		}
	}
	bool ok = fp_check_buffer(error, &list) &&
	          (list.count == 0 || store->ops->watermarks(store, &list, error));
	struct fp_watermark *watermarks = list.items;
	for (size_t i = 0, at = 0; ok && i < count; i++) {
		struct fp_delivery *delivery = deliveries[i];
		delivery->repeated =
			delivery->sequence != 0 && delivery->sequence <= watermarks[at++].sequence;
		/* A sender that gave up waiting may have its retry in the same group. */
		for (size_t later = at; later < list.count; later++) {
			if (watermarks[later].origin == delivery->origin) {
				watermarks[later].sequence =
					FP_MAX(watermarks[later].sequence, delivery->sequence);
			}
		}
	}
	fp_array_finish(&list);
	return ok;
}

static bool can_join(const struct fp_writer *writer, const struct fp_delivery *first,
                     const struct fp_delivery *next)
{
	return !first->is_file && !next->is_file && !fp_aggregator_is_full(&writer->aggregator) &&
	       fp_intake_bytes(&writer->intake) < GROUP_MEMORY_BYTES;
}

size_t fp_writer_commit(struct fp_writer *writer, struct fp_delivery *const *deliveries,
                        size_t count, int64_t now_unix_us, struct fp_error *error)
{
	struct fp_intake *intake = &writer->intake;
	struct fp_arrival arrival;

	if (((writer->behind || fp_aggregator_is_full(&writer->aggregator)) &&
	     !fp_writer_flush(writer, now_unix_us, error)) ||
	    !find_repeats(intake->store, deliveries, count, error)) {
		return 0;
	}
	fp_intake_clear(intake);
	bool ok = fp_intake_add(intake, deliveries[0], now_unix_us, error);
	size_t taken = 1;
	while (ok && taken < count && can_join(writer, deliveries[0], deliveries[taken])) {
		ok = fp_intake_add(intake, deliveries[taken++], now_unix_us, error);
	}
	ok = ok && fp_intake_arrival(intake, &arrival, error);
	if (ok) {
		pthread_mutex_lock(&writer->store_lock);
		ok = writer->store->ops->append(writer->store, &arrival, error);
		pthread_mutex_unlock(&writer->store_lock);
	}
	fp_route_counters_settle(&writer->route_counters, ok, now_unix_us);
	if (ok) {
		return taken;
	}
	/* The aggregate has requests that were not stored, so it starts again from the journal. */
	fp_aggregator_finish(&writer->aggregator);
	writer->behind = intake->aggregator != NULL;
	return 0;
}

static bool expire(struct fp_writer *writer, const struct fp_catalog *catalog, int64_t now_unix_us,
                   bool *busy, struct fp_error *error)
{
	struct fp_store *reader = writer->reader;
	struct fp_pending_change pending = {0};
	struct fp_usage before;
	struct fp_usage after;
	struct fp_expiry expiry;

	if (!reader->ops->usage(reader, &before, error)) {
		return false;
	}
	fp_retention_plan(&writer->retention, catalog, &before, now_unix_us, &expiry,
	                  &pending.dropped);
	bool ok = apply(writer, &pending, error);
	fp_pending_change_finish(&pending);

	pthread_mutex_lock(&writer->store_lock);
	ok = ok && writer->store->ops->usage(writer->store, &before, error) &&
	     writer->store->ops->expire(writer->store, &expiry, error) &&
	     writer->store->ops->usage(writer->store, &after, error);
	pthread_mutex_unlock(&writer->store_lock);
	*busy |= ok && (after.request_bytes + (1 << 20) < before.request_bytes ||
	                after.file_bytes < before.file_bytes);
	return ok;
}

static bool roll_up(struct fp_writer *writer, struct fp_catalog *catalog, int64_t now_unix_us,
                    bool *changed, struct fp_error *error)
{
	struct fp_store *reader = writer->reader;
	struct fp_pending_change pending = {0};

	if (!reader->ops->begin(reader, error)) {
		return false;
	}
	bool ok = fp_catalog_init(catalog, reader, 0, FP_END_OF_TIME_US, error) &&
	          fp_rollup_step(reader, catalog, fp_retention_top(&writer->retention), now_unix_us,
	                         &pending, error);
	reader->ops->end(reader);
	ok = ok && apply(writer, &pending, error);
	*changed = ok && pending.added.count > 0;
	fp_pending_change_finish(&pending);
	return ok;
}

/* Expiring goes first, since it is what mends a full disk. */
static bool maintain_windows(struct fp_writer *writer, int64_t now_unix_us, bool *busy,
                             struct fp_error *error)
{
	struct fp_store *reader = writer->reader;
	struct fp_catalog catalog = {0};
	bool changed = false;

	if (!reader->ops->begin(reader, error)) {
		return false;
	}
	bool ok = fp_catalog_init(&catalog, reader, 0, FP_END_OF_TIME_US, error);
	reader->ops->end(reader);
	ok = ok && expire(writer, &catalog, now_unix_us, busy, error);
	fp_catalog_finish(&catalog);
	ok = ok && roll_up(writer, &catalog, now_unix_us, &changed, error);
	fp_catalog_finish(&catalog);
	*busy |= changed;
	return ok;
}

bool fp_writer_maintain(struct fp_writer *writer, int64_t now_unix_us, bool *busy,
                        struct fp_error *error)
{
	*busy = false;
	writer->is_leading = false;
	pthread_mutex_lock(&writer->store_lock);
	/* On a full disk the list waits, since expiring is what makes room. */
	fp_damage_save(writer->store, error);
	bool ok = writer->store->ops->lead(writer->store, &writer->is_leading, error);
	pthread_mutex_unlock(&writer->store_lock);
	if (ok && writer->store->shared &&
	    llabs(now_unix_us - writer->damage_loaded_unix_us) >= DAMAGE_LOAD_US) {
		writer->damage_loaded_unix_us = now_unix_us;
		ok = fp_damage_load(writer->reader, error);
	}
	if (!ok || !writer->is_leading) {
		return ok;
	}
	if (writer->store->shared &&
	    llabs(now_unix_us - writer->caught_up_unix_us) >= CATCH_UP_US) {
		if (!catch_up(writer, writer->reader, now_unix_us, busy, error)) {
			return false;
		}
		writer->caught_up_unix_us = *busy ? 0 : now_unix_us;
	}
	return maintain_windows(writer, now_unix_us, busy, error);
}
