/* The reading handles of the store. Their number bounds the queries that run at one time. */
#ifndef FP_SERVER_HTTP_READERS_H
#define FP_SERVER_HTTP_READERS_H

#include <uv.h>

#include "server/store/store.h"

struct fp_readers {
	uv_mutex_t lock;
	uv_cond_t returned;
	struct fp_store *spare[FP_MAX_QUERIES]; /* a stack, so the warmest is used first */
	unsigned spare_count, lent_count;
};

bool fp_readers_init(struct fp_readers *readers, struct fp_error *error);
void fp_readers_finish(struct fp_readers *readers);

/* Waits up to FP_MAX_QUERY_WAIT_S for its turn. */
struct fp_store *fp_readers_borrow(struct fp_readers *readers, const struct fp_store_config *config,
                                   struct fp_error *error);
void fp_readers_give_back(struct fp_readers *readers, struct fp_store *store);

#endif
