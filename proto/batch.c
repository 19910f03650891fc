#include "proto/batch.h"

#include <string.h>
#include <xxhash.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "proto/label.h"
#include "proto/section.h"

/* The magic, the version and the batch's size. Every later version starts with the first two. */
#define MAGIC                                                                                      \
	"\x89"                                                                                     \
	"FPR"
#define MAGIC_BYTES 4
#define PREFIX_BYTES 12
#define CHECKSUM_BYTES 8
#define BLOCK_BYTES (32U << 10)
#define BYTES_WORTH_BLOCKS (256U << 10)

void fp_codec_finish(struct fp_codec *codec)
{
	ZSTD_freeCCtx(codec->compressor);
	ZSTD_freeDCtx(codec->decompressor);
	fp_buffer_finish(&codec->inflated);
	*codec = (struct fp_codec){0};
}

static void write_sender(struct fp_buffer *out, const struct fp_sender *sender)
{
	fp_write_u64(out, sender->id);
	fp_write_varint(out, sender->sequence);
	fp_write_varint(out, sender->requests);
	fp_write_varint(out, sender->finished);
	for (int cause = 0; cause < FP_DROP_CAUSE_COUNT; cause++) {
		fp_write_varint(out, sender->dropped[cause]);
	}
	fp_write_u32(out, sender->pid);
	fp_write_u8(out, sender->goodbye);
	fp_labels_write(out, sender->labels, sender->label_count);
	fp_write_sized(out, sender->sections);
}

static void read_sender(struct fp_reader *reader, uint32_t version, struct fp_sender *sender)
{
	sender->id = fp_read_u64(reader);
	sender->sequence = fp_read_varint(reader);
	sender->requests = fp_read_varint(reader);
	sender->finished = fp_read_varint(reader);
	for (int cause = 0; cause < FP_DROP_CAUSE_COUNT; cause++) {
		sender->dropped[cause] = fp_read_varint(reader);
	}
	sender->pid = fp_read_u32(reader);
	sender->goodbye = fp_read_u8(reader) != 0;
	sender->label_count = fp_labels_read(reader, sender->labels);
	sender->sections = version > 1 ? fp_read_sized(reader) : (struct fp_bytes){0};
}

/* A small table is a fifth quicker on a trace, for 1% more bytes. */
static ZSTD_CCtx *create_compressor(void)
{
	ZSTD_CCtx *compressor = ZSTD_createCCtx();

	if (compressor != NULL) {
		ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, 12);
	}
	return compressor;
}

/* Each block has its own entropy tables. Columns differ, so short blocks save 3% of a trace. */
static size_t compress_in_blocks(ZSTD_CCtx *compressor, ZSTD_outBuffer out, struct fp_bytes records)
{
	ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
	size_t result = ZSTD_CCtx_setPledgedSrcSize(compressor, records.size);

	for (size_t at = 0; at < records.size && result == 0; at += BLOCK_BYTES) {
		ZSTD_inBuffer in = {records.data + at, FP_MIN(records.size - at, BLOCK_BYTES), 0};
		result = ZSTD_compressStream2(compressor, &out, &in,
		                              at + in.size < records.size ? ZSTD_e_flush
		                                                          : ZSTD_e_end);
	}
	return result == 0 ? out.pos : (size_t)-ZSTD_error_GENERIC;
}

static void write_packed(struct fp_codec *codec, struct fp_bytes records, struct fp_buffer *out)
{
	size_t bound = ZSTD_compressBound(records.size);

	if (codec->compressor == NULL) {
		codec->compressor = create_compressor();
	}
	void *room = fp_buffer_reserve(out, bound);
	if (room == NULL || codec->compressor == NULL) {
		out->failed = true;
		return;
	}
	/* Below level 1, zstd leaves the bytes between its matches as they are. */
	ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_compressionLevel,
	                       codec->for_rereading ? -1 : 1);
	size_t size = records.size >= BYTES_WORTH_BLOCKS && !codec->for_rereading
	                      ? compress_in_blocks(codec->compressor,
	                                           (ZSTD_outBuffer){room, bound, 0}, records)
	                      : ZSTD_compress2(codec->compressor, room, bound, records.data,
	                                       records.size);
	if (ZSTD_isError(size)) {
		out->failed = true;
		return;
	}
	out->size += size;
}

enum fp_status fp_batch_encode(struct fp_codec *codec, const struct fp_sender *sender,
                               struct fp_bytes records, struct fp_buffer *out)
{
	static const struct fp_sender nobody;
	size_t start = out->size;

	if (records.size > FP_MAX_INFLATED_BYTES) {
		return FP_TOO_LARGE;
	}
	fp_buffer_extend(out, PREFIX_BYTES);
	write_sender(out, sender != NULL ? sender : &nobody);
	fp_write_varint(out, records.size);
	if (records.size > 0) {
		write_packed(codec, records, out);
	}
	size_t size = out->size - start + CHECKSUM_BYTES;
	if (fp_buffer_reserve(out, CHECKSUM_BYTES) == NULL || size > FP_MAX_BATCH_BYTES) {
		out->size = start;
		return out->failed && !out->fixed ? FP_NO_MEMORY : FP_TOO_LARGE;
	}
	struct fp_buffer prefix = fp_buffer_fixed(out->data + start, PREFIX_BYTES);
	fp_write(&prefix, MAGIC, MAGIC_BYTES);
	fp_write_u32(&prefix, FP_FORMAT_VERSION);
	fp_write_u32(&prefix, (uint32_t)size);
	fp_write_u64(out, XXH3_64bits(out->data + start, size - CHECKSUM_BYTES));
	return FP_OK;
}

enum fp_status fp_batch_encode_profile(const struct fp_profile *profile, struct fp_buffer *out)
{
	struct fp_codec codec = {0};
	struct fp_buffer record = {0};
	enum fp_status status = fp_record_encode(profile, &record);

	if (status == FP_OK) {
		status = fp_batch_encode(&codec, NULL, (struct fp_bytes){record.data, record.size},
		                         out);
	}
	fp_buffer_finish(&record);
	fp_codec_finish(&codec);
	return status;
}

static enum fp_status read_prefix(struct fp_bytes input, uint32_t *version, size_t *size)
{
	struct fp_reader reader = {.at = input.data, .left = input.size};

	if (input.size > 0 && memcmp(input.data, MAGIC, FP_MIN(input.size, MAGIC_BYTES)) != 0) {
		return FP_NOT_A_BATCH;
	}
	fp_read(&reader, MAGIC_BYTES);
	*version = fp_read_u32(&reader);
	if (*version > FP_FORMAT_VERSION) {
		return FP_NEWER_FORMAT;
	}
	*size = fp_read_u32(&reader);
	if (reader.failed) {
		return FP_CUT_OFF;
	}
	if (*version == 0 || *size < PREFIX_BYTES + CHECKSUM_BYTES) {
		return FP_CORRUPT;
	}
	return *size > FP_MAX_BATCH_BYTES ? FP_TOO_LARGE : *size > input.size ? FP_CUT_OFF : FP_OK;
}

enum fp_status fp_batch_next(struct fp_bytes *input, struct fp_batch *batch)
{
	batch->bytes = (struct fp_bytes){.data = input->data};
	uint32_t version = 0;
	enum fp_status status = read_prefix(*input, &version, &batch->bytes.size);
	if (status != FP_OK) {
		return status;
	}
	size_t checked_size = batch->bytes.size - CHECKSUM_BYTES;
	struct fp_reader checksum = {.at = input->data + checked_size, .left = CHECKSUM_BYTES};
	struct fp_reader reader = {.at = input->data + PREFIX_BYTES,
	                           .left = checked_size - PREFIX_BYTES};
	read_sender(&reader, version, &batch->sender);
	uint64_t inflated_size = fp_read_varint(&reader);
	if (reader.failed || fp_read_u64(&checksum) != XXH3_64bits(input->data, checked_size)) {
		return FP_CORRUPT;
	}
	if (inflated_size > FP_MAX_INFLATED_BYTES) {
		return FP_TOO_LARGE;
	}
	batch->inflated_size = inflated_size;
	batch->packed = (struct fp_bytes){reader.at, reader.left};
	*input =
		(struct fp_bytes){input->data + batch->bytes.size, input->size - batch->bytes.size};
	return FP_OK;
}

enum fp_status fp_batch_inflate(struct fp_codec *codec, const struct fp_batch *batch,
                                struct fp_bytes *records)
{
	if (codec->decompressor == NULL) {
		codec->decompressor = ZSTD_createDCtx();
	}
	fp_buffer_clear(&codec->inflated);
	uint8_t *room = fp_buffer_reserve(&codec->inflated, batch->inflated_size);
	if (room == NULL || codec->decompressor == NULL) {
		return FP_NO_MEMORY;
	}
	size_t size = ZSTD_decompressDCtx(codec->decompressor, room, batch->inflated_size,
	                                  batch->packed.data, batch->packed.size);
	if (size != batch->inflated_size) {
		return FP_CORRUPT;
	}
	*records = (struct fp_bytes){room, size};
	return FP_OK;
}

enum fp_status fp_batch_visit(struct fp_codec *codec, struct fp_decoder *decoder,
                              struct fp_bytes batches, fp_profile_fn *visit, void *context)
{
	enum fp_status status = FP_OK;
	struct fp_bytes records = {0};

	while (status == FP_OK && (records.size > 0 || batches.size > 0)) {
		if (records.size == 0) {
			struct fp_batch batch;
			status = fp_batch_next(&batches, &batch);
			status = status == FP_OK ? fp_batch_inflate(codec, &batch, &records)
			                         : status;
		} else {
			struct fp_bytes record;
			status = fp_record_next(&records, &record);
			status = status == FP_OK ? fp_record_decode(decoder, record) : status;
			status = status == FP_OK ? visit(context, &decoder->profile, record)
			                         : status;
			status = status == FP_UNKNOWN_KIND ? FP_OK : status;
		}
	}
	return status;
}
