#include "server/store/store.h"

#include <sodium.h>
#include <string.h>
#include <xxhash.h>

#include "server/store/clickhouse/clickhouse.h"
#include "server/store/sqlite/sqlite.h"
#include "server/store/summary.h"

const int64_t fp_tier_us[FP_TIER_COUNT] = {FP_MINUTE_US, FP_MINUTE_US,   10 * FP_MINUTE_US,
                                           FP_HOUR_US,   6 * FP_HOUR_US, FP_DAY_US};
const char *const fp_tier_names[FP_TIER_COUNT] = {"fresh", "minute",    "ten_minutes",
                                                  "hour",  "six_hours", "day"};

uint64_t fp_rollup_key(const struct fp_rollup *rollup, bool unsampled)
{
	const char *labels[] = {rollup->name, rollup->app, rollup->release, rollup->type};
	uint64_t key = 2 * (uint64_t)rollup->kind + unsampled;

	for (size_t i = 0; i < FP_COUNT_OF(labels); i++) {
		key = XXH3_64bits_withSeed(labels[i], strlen(labels[i]) + 1, key);
	}
	return key;
}

uint64_t fp_stored_rollup_key(const struct fp_rollup *rollup)
{
	return fp_rollup_key(rollup, fp_summary_peek(rollup->summary).unsampled);
}

uint64_t fp_random_id(void)
{
	uint64_t id = 0;
	randombytes_buf(&id, sizeof(id));
	return id >> 2;
}

struct fp_store *fp_store_create(const struct fp_store_config *config, enum fp_store_mode mode,
                                 struct fp_error *error)
{
	if (sodium_init() < 0) {
		fp_fail(error, "cannot open the store: there is no source of random numbers");
		return NULL;
	}
	return config->clickhouse_url != NULL
	               ? fp_clickhouse_create(config->clickhouse_url, mode, error)
	               : fp_sqlite_create(config->path, mode, error);
}

void fp_store_destroy(struct fp_store *store)
{
	if (store != NULL) {
		store->ops->destroy(store);
	}
}

bool fp_store_states(struct fp_store *store, const char *prefix, fp_state_fn *visit, void *context,
                     struct fp_error *error)
{
	return store->ops->states(store, prefix, visit, context, error);
}

bool fp_store_backup(struct fp_store *store, const char *path, struct fp_error *error)
{
	return store->ops->backup(store, path, error);
}
