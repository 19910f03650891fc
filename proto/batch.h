/*
 * A batch is what travels and what is stored: who sent it, and its records under zstd.
 * A stream, an upload and a .fprof file are all batches end to end. See docs/formats.md.
 */
#ifndef FP_PROTO_BATCH_H
#define FP_PROTO_BATCH_H

#include "proto/record.h"

enum fp_drop_cause {
	FP_DROP_OUTBOX_FULL,
	FP_DROP_TOO_LARGE,
	FP_DROP_UNDELIVERED, /* the send failed, or the process ended first */
	FP_DROP_CAUSE_COUNT,
};

/* All zero in a file or a store. Counts are of requests since the agent began. */
struct fp_sender {
	uint64_t id;       /* random, and new after a fork */
	uint64_t sequence; /* 1 for its first batch; with `id`, this names the batch for good */
	uint64_t requests; /* in this batch */
	uint64_t finished; /* those in this batch and the earlier ones, and all that were dropped */
	uint64_t dropped[FP_DROP_CAUSE_COUNT];
	uint32_t pid;
	bool goodbye; /* this is its last batch */
	struct fp_label labels[FP_MAX_LABELS];
	uint32_t label_count;
	struct fp_bytes sections; /* for what later releases add: see section.h */
};

/* Zeroed, it is ready. It keeps its zstd state and memory from one batch to the next. */
struct fp_codec {
	struct ZSTD_CCtx_s *compressor;
	struct ZSTD_DCtx_s *decompressor;
	struct fp_buffer inflated;
	bool for_rereading; /* a rollup is then a seventh larger, and inflates twice as fast */
};

void fp_codec_finish(struct fp_codec *codec);

/* Appends a batch of `records`, which may be empty. `sender` may be NULL. */
enum fp_status fp_batch_encode(struct fp_codec *codec, const struct fp_sender *sender,
                               struct fp_bytes records, struct fp_buffer *out);

/* Appends a batch of just this profile: the simplest .fprof file. */
enum fp_status fp_batch_encode_profile(const struct fp_profile *profile, struct fp_buffer *out);

struct fp_batch {
	struct fp_bytes bytes;   /* all of it, borrowed */
	struct fp_sender sender; /* its strings point into `bytes` */
	struct fp_bytes packed;
	size_t inflated_size;
};

/*
 * Takes the next batch off the front of `input`, checking its checksum but inflating nothing.
 * FP_CUT_OFF means that more bytes are needed; it takes constant time, and `batch->bytes.size` is
 * then the batch's whole size, or 0 if that is not known yet. On failure `input` stays as it was.
 */
enum fp_status fp_batch_next(struct fp_bytes *input, struct fp_batch *batch);

/* The batch's records, for fp_record_next(). They last until the codec inflates another. */
enum fp_status fp_batch_inflate(struct fp_codec *codec, const struct fp_batch *batch,
                                struct fp_bytes *records);

/* Both arguments last only for the call. Anything but FP_OK ends the visit with that status. */
typedef enum fp_status fp_profile_fn(void *context, const struct fp_profile *profile,
                                     struct fp_bytes record);

/* Decodes each profile of each batch in `batches`, but for those of an unknown kind. */
enum fp_status fp_batch_visit(struct fp_codec *codec, struct fp_decoder *decoder,
                              struct fp_bytes batches, fp_profile_fn *visit, void *context);

#endif
