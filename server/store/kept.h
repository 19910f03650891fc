/* A kept request to and from its profile. */
#ifndef FP_SERVER_STORE_KEPT_H
#define FP_SERVER_STORE_KEPT_H

#include "proto/record.h"
#include "server/store/rows.h"

/*
 * A row's `labels` are keys and values, each with its NUL. If the request has a trace id, that is
 * first, in hex, under this key, which no label can have. If it failed, an empty key is last, and
 * then the kind, line, class and file of its failure.
 */
#define FP_KEY_TRACE_ID "trace id"

/* Zeroed, it is ready. What it makes lasts until it is used again. */
struct fp_packer {
	struct ZSTD_CCtx_s *compressor;
	struct ZSTD_DCtx_s *decompressor;
	struct fp_buffer packed, body, shape, record, labels;
	uint64_t shape_id; /* of `shape` */
	struct fp_decoder decoder;
};

void fp_packer_finish(struct fp_packer *packer);

bool fp_kept_pack(struct fp_packer *packer, struct fp_bytes plain, struct fp_bytes *packed,
                  struct fp_error *error);

/* Fills all but `counted`, `origin` and `safe_until_unix_us`. The shape borrows from `record`. */
bool fp_kept_make(struct fp_packer *packer, const struct fp_profile *profile,
                  struct fp_bytes record, struct fp_kept_request *request, struct fp_error *error);

/* The part of a request that a profile is: see struct fp_kept_request. */
uint64_t fp_kept_part(const struct fp_profile *profile, struct fp_bytes record);

/* Tells apart every part of every request. */
uint64_t fp_kept_key(const uint8_t id[FP_ID_BYTES], uint64_t part);

/* Whether someone put it into the store, as an import or a trace that they asked for. */
static inline bool fp_kept_is_deletable(const struct fp_kept_request *request)
{
	return request->safe_until_unix_us != 0;
}

/* A flag of such a request's head. No record has it. */
#define FP_HEAD_DELETABLE (1U << 31)

/* As much of the profile as a scan tells. It borrows from `request`. */
void fp_kept_head(const struct fp_kept_request *request, struct fp_profile *head);

/* Its failure, with no stack, or false if it has none. It borrows from `request`. */
bool fp_kept_failure(const struct fp_kept_request *request, struct fp_failure *failure);

/* Sets `packer->shape` to the request's shape, as it was written. */
enum fp_status fp_kept_open_shape(struct fp_packer *packer, const struct fp_kept_request *request);

/* Sets `packer->decoder.profile` to the whole profile of a request that has its body. */
enum fp_status fp_kept_open(struct fp_packer *packer, const struct fp_kept_request *request);

#endif
