#include "server/store/damage.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "server/base/log.h"
#include "server/store/kept.h"
#include "server/store/summary.h"

#define PREFIX "damaged/"
#define SAVED_AT_ONCE 64

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct listed {
	struct fp_damage damage;
	bool saved;
} list[FP_MAX_DAMAGED_ROWS];
static size_t listed_count;
static _Thread_local uint64_t encounters;

/* True if it is new. Once the list is full, its last entry covers all times. */
static bool add(struct fp_damage damage, bool saved)
{
	size_t at = 0;

	pthread_mutex_lock(&lock);
	while (at < listed_count && list[at].damage.key != damage.key) {
		at++;
	}
	bool added = at == listed_count && at < FP_MAX_DAMAGED_ROWS;
	if (added) {
		list[listed_count++] = (struct listed){damage, saved};
	}
	if (added && listed_count == FP_MAX_DAMAGED_ROWS) {
		list[at].damage = (struct fp_damage){damage.key, 0, FP_END_OF_TIME_US};
	}
	pthread_mutex_unlock(&lock);
	return added;
}

void fp_damage_report(const char *what, struct fp_damage damage)
{
	encounters++;
	if (add(damage, false)) {
		fp_log(FP_LOG_ERROR, "%s in the store is damaged, and is set aside", what);
	}
}

static void report(const char *what, uint64_t key, int64_t first_unix_us, int64_t last_unix_us)
{
	int64_t to_unix_us = FP_MIN(last_unix_us, FP_END_OF_TIME_US) + 1;
	fp_damage_report(what, (struct fp_damage){key, first_unix_us, to_unix_us});
}

void fp_damage_report_row(const struct fp_table *table, const void *row)
{
	if (table == &fp_journal_entry_table) {
		const struct fp_journal_entry *entry = row;
		report("a journal entry", XXH3_64bits_withSeed(&entry->origin, 8, entry->sequence),
		       entry->first_unix_us, entry->last_unix_us);
	} else if (table == &fp_window_table) {
		const struct fp_window *window = row;
		int64_t start = FP_MIN(window->start_unix_us, FP_END_OF_TIME_US);
		report("a window of rollups", ~window->id, start,
		       start + fp_tier_us[FP_MIN(window->tier, FP_TIER_DAY)] - 1);
	} else if (table == &fp_rollup_table) {
		const struct fp_rollup *rollup = row;
		struct fp_sums sums = fp_summary_peek(rollup->summary);
		report("a rollup", rollup->id, sums.first_unix_us, sums.last_unix_us);
	} else if (table == &fp_kept_request_table) {
		const struct fp_kept_request *request = row; /* the rollups still count it */
		report("a kept request", fp_kept_key(request->id, request->part), 0, -1);
	} else if (table == &fp_watermark_table) {
		report("a high-water mark", ((const struct fp_watermark *)row)->origin, 0, -1);
	} else {
		const struct fp_state *state = row;
		uint64_t key = XXH3_64bits(state->key, strlen(state->key));
		report("a pin, a directive or a listener's delivery stats",
		       XXH3_64bits_withSeed(state->value.data, state->value.size, key), 0, -1);
	}
}

bool fp_damage_check(enum fp_status status, const struct fp_table *table, const void *row,
                     struct fp_error *error)
{
	if (status == FP_NO_MEMORY) {
		return fp_check(error, status, "cannot read the store");
	}
	if (status != FP_OK) {
		fp_damage_report_row(table, row);
	}
	return true;
}

struct scan {
	fp_rollup_fn *visit;
	void *context;
	uint64_t parts;
};

static bool count_parts(void *context, const struct fp_rollup *rollup)
{
	struct scan *scan = context;

	scan->parts += (uint64_t)fp_summary_peek(rollup->summary).parts;
	return scan->visit == NULL || scan->visit(scan->context, rollup);
}

/* A row whose key is damaged is not found at all, but each scope must add up to its window. */
bool fp_damage_scan_rollups(struct fp_store *store, const struct fp_window *windows, size_t count,
                            enum fp_scope scope, const char *name, fp_rollup_fn *visit,
                            void *context, struct fp_error *error)
{
	if (name != NULL || store->shared || !fp_scope_has_trees(scope)) {
		return store->ops->rollups(store, windows, count, scope, name, visit, context,
		                           error);
	}
	struct scan all = {visit, context, 0};
	bool ok = store->ops->rollups(store, windows, count, scope, NULL, count_parts, &all, error);
	uint64_t expected = 0;

	for (size_t i = 0; i < count; i++) {
		expected += windows[i].parts;
	}
	for (size_t i = 0; ok && all.parts < expected && i < count; i++) {
		struct scan one = {0};
		if (fp_damage_overlaps(windows[i].start_unix_us, fp_window_end(&windows[i]))) {
			continue;
		}
		ok = store->ops->rollups(store, &windows[i], 1, scope, NULL, count_parts, &one,
		                         error);
		if (ok && one.parts < windows[i].parts) {
			fp_damage_report_row(&fp_window_table, &windows[i]);
		}
	}
	return ok;
}

uint64_t fp_damage_count(void)
{
	pthread_mutex_lock(&lock);
	size_t count = listed_count;
	pthread_mutex_unlock(&lock);
	return count;
}

uint64_t fp_damage_encounters(void)
{
	return encounters;
}

bool fp_damage_overlaps(int64_t from_unix_us, int64_t to_unix_us)
{
	bool overlaps = false;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < listed_count; i++) {
		const struct fp_damage *damage = &list[i].damage;
		overlaps |= FP_MAX(damage->from_unix_us, from_unix_us) <
		            FP_MIN(damage->to_unix_us, to_unix_us);
	}
	pthread_mutex_unlock(&lock);
	return overlaps;
}

static bool load_one(void *context, const struct fp_state *state)
{
	struct fp_reader in = {.at = state->value.data, .left = state->value.size};
	struct fp_damage damage = {.key = fp_read_u64(&in)};

	(void)context;
	damage.from_unix_us = (int64_t)fp_read_u64(&in);
	damage.to_unix_us = (int64_t)fp_read_u64(&in);
	add(damage, true);
	return true;
}

bool fp_damage_load(struct fp_store *store, struct fp_error *error)
{
	return fp_store_states(store, PREFIX, load_one, NULL, error);
}

/* `more` says that some may be left. */
static bool save_some(struct fp_store *store, bool *more, struct fp_error *error)
{
	struct {
		struct listed *listed;
		char key[sizeof(PREFIX) + 16];
		uint8_t value[sizeof(struct fp_damage)];
	} rows[SAVED_AT_ONCE];
	struct fp_state states[SAVED_AT_ONCE];
	size_t count = 0;

	/* An entry never changes once it is listed, but for `saved`, which is this thread's. */
	for (size_t i = 0, end = fp_damage_count(); i < end && count < SAVED_AT_ONCE; i++) {
		const struct fp_damage *damage = &list[i].damage;
		if (list[i].saved) {
			continue;
		}
		struct fp_buffer value = fp_buffer_fixed(rows[count].value, sizeof(rows->value));
		fp_write_u64(&value, damage->key);
		fp_write_u64(&value, (uint64_t)damage->from_unix_us);
		fp_write_u64(&value, (uint64_t)damage->to_unix_us);
		(void)snprintf(rows[count].key, sizeof(rows->key), PREFIX "%016" PRIx64,
		               damage->key);
		states[count] = (struct fp_state){rows[count].key, fp_buffer_bytes(&value), 0};
		rows[count++].listed = &list[i];
	}
	const struct fp_arrival arrival = {.states = states, .state_count = count};
	if (count > 0 && !store->ops->append(store, &arrival, error)) {
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		rows[i].listed->saved = true;
	}
	*more = count == SAVED_AT_ONCE;
	return true;
}

bool fp_damage_save(struct fp_store *store, struct fp_error *error)
{
	bool ok = true;

	for (bool more = true; ok && more;) {
		ok = save_some(store, &more, error);
	}
	return ok;
}
