#include "server/http/readers.h"

#include "server/base/units.h"

bool fp_readers_init(struct fp_readers *readers, struct fp_error *error)
{
	*readers = (struct fp_readers){0};
	return (uv_mutex_init(&readers->lock) == 0 && uv_cond_init(&readers->returned) == 0) ||
	       fp_check(error, FP_NO_MEMORY, "cannot start the HTTP server");
}

void fp_readers_finish(struct fp_readers *readers)
{
	while (readers->spare_count > 0) {
		fp_store_destroy(readers->spare[--readers->spare_count]);
	}
}

struct fp_store *fp_readers_borrow(struct fp_readers *readers, const struct fp_store_config *config,
                                   struct fp_error *error)
{
	const int64_t deadline_ns = (int64_t)uv_hrtime() + FP_MAX_QUERY_WAIT_S * FP_SECOND_NS;

	uv_mutex_lock(&readers->lock);
	while (readers->lent_count == FP_MAX_QUERIES) {
		const int64_t left_ns = deadline_ns - (int64_t)uv_hrtime();
		if (left_ns <= 0) {
			uv_mutex_unlock(&readers->lock);
			fp_fail_as(error, FP_FAULT_TRY_LATER,
			           "the collector is busy with %d other queries", FP_MAX_QUERIES);
			return NULL;
		}
		uv_cond_timedwait(&readers->returned, &readers->lock, (uint64_t)left_ns);
	}
	readers->lent_count++;
	struct fp_store *store =
		readers->spare_count > 0 ? readers->spare[--readers->spare_count] : NULL;
	uv_mutex_unlock(&readers->lock);

	if (store == NULL) {
		store = fp_store_create(config, FP_STORE_READ, error);
	}
	if (store == NULL) {
		fp_readers_give_back(readers, NULL);
	}
	return store;
}

void fp_readers_give_back(struct fp_readers *readers, struct fp_store *store)
{
	uv_mutex_lock(&readers->lock);
	if (store != NULL) {
		readers->spare[readers->spare_count++] = store;
	}
	readers->lent_count--;
	uv_cond_signal(&readers->returned);
	uv_mutex_unlock(&readers->lock);
}
