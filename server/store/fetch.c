#include "server/store/fetch.h"

#include "server/store/damage.h"

/* A shared store holds each answer in memory, and limits the length of a query. */
#define BYTES_AT_ONCE (8 << 20)
#define ROWS_AT_ONCE 4096

struct fetch {
	const struct fp_rollup *rollups;
	struct fp_index positions; /* by id */
	bool found[ROWS_AT_ONCE];
	struct fp_codec *codec;
	fp_fetched_fn *visit;
	void *context;
	struct fp_error *error;
};

static bool open_value(void *context, const struct fp_rollup *stored)
{
	struct fetch *fetch = context;
	uint32_t at = fp_index_find(&fetch->positions, stored->id);
	struct fp_bytes value = stored->tree;
	struct fp_batch batch;

	if (at == FP_NONE) {
		return true;
	}
	fetch->found[at] = true;
	enum fp_status status = fp_batch_next(&(struct fp_bytes){value.data, value.size}, &batch);
	if (status == FP_OK && fetch->codec != NULL) {
		status = fp_batch_inflate(fetch->codec, &batch, &value);
	}
	return status == FP_OK ? fetch->visit(fetch->context, &fetch->rollups[at], value)
	                       : fp_damage_check(status, &fp_rollup_table, &fetch->rollups[at],
	                                         fetch->error);
}

static bool fetch_some(struct fp_store *store, struct fetch *fetch, uint32_t count)
{
	bool ok = true;

	for (uint32_t i = 0; ok && i < count; i++) {
		fetch->found[i] = false;
		ok = fp_index_add(&fetch->positions, fetch->rollups[i].id, i) != FP_NONE ||
		     fp_check(fetch->error, FP_NO_MEMORY, "cannot read the rollups");
	}
	ok = ok && store->ops->trees(store, fetch->rollups, count, open_value, fetch, fetch->error);
	for (uint32_t i = 0; ok && i < count; i++) {
		/* In a shared store, one that is missing may only be late in reaching a replica. */
		ok = fetch->found[i] ||
		     (store->shared ? fp_fail_as(fetch->error, FP_FAULT_TRY_LATER,
		                                 "a rollup has not reached this replica: ask again")
		                    : fp_damage_check(FP_CORRUPT, &fp_rollup_table,
		                                      &fetch->rollups[i], fetch->error));
	}
	fp_index_finish(&fetch->positions);
	return ok;
}

bool fp_fetch(struct fp_store *store, const struct fp_rollup *rollups, size_t count,
              struct fp_codec *codec, fp_fetched_fn *visit, void *context, struct fp_error *error)
{
	struct fetch fetch = {.codec = codec, .visit = visit, .context = context, .error = error};
	bool ok = true;

	for (size_t at = 0, end = 0; ok && at < count; at = end) {
		for (size_t bytes = 0;
		     end < count && end - at < ROWS_AT_ONCE && bytes < BYTES_AT_ONCE; end++) {
			bytes += rollups[end].tree.size;
		}
		fetch.rollups = &rollups[at];
		ok = fetch_some(store, &fetch, (uint32_t)(end - at));
	}
	return ok;
}
