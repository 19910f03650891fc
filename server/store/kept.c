#include "server/store/kept.h"

#include <string.h>
#include <xxhash.h>
#include <zstd.h>

#include "proto/column.h"

/* A smaller shape is not worth a row of its own. */
#define SHARED_SHAPE_BYTES 8192
#define PACK_LEVEL 1

void fp_packer_finish(struct fp_packer *packer)
{
	struct fp_buffer *buffers[] = {&packer->packed, &packer->body, &packer->shape,
	                               &packer->record, &packer->labels};
	for (size_t i = 0; i < FP_COUNT_OF(buffers); i++) {
		fp_buffer_finish(buffers[i]);
	}
	ZSTD_freeCCtx(packer->compressor);
	ZSTD_freeDCtx(packer->decompressor);
	fp_decoder_finish(&packer->decoder);
	*packer = (struct fp_packer){0};
}

bool fp_kept_pack(struct fp_packer *packer, struct fp_bytes plain, struct fp_bytes *packed,
                  struct fp_error *error)
{
	size_t size = ZSTD_compressBound(plain.size);

	fp_buffer_clear(&packer->packed);
	void *room = fp_buffer_reserve(&packer->packed, size);
	packer->compressor = packer->compressor != NULL ? packer->compressor : ZSTD_createCCtx();
	if (room != NULL && packer->compressor != NULL) {
		ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, PACK_LEVEL);
		ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_checksumFlag, 1);
		size = ZSTD_compress2(packer->compressor, room, size, plain.data, plain.size);
		if (!ZSTD_isError(size)) {
			*packed = (struct fp_bytes){room, size};
			return true;
		}
	}
	return fp_check(error, FP_NO_MEMORY, "cannot keep a request");
}

static enum fp_status unpack(struct fp_packer *packer, struct fp_bytes packed,
                             struct fp_buffer *out)
{
	unsigned long long size = ZSTD_getFrameContentSize(packed.data, packed.size);
	if (size > FP_MAX_INFLATED_BYTES + FP_VARINT_BYTES) {
		return FP_CORRUPT;
	}
	fp_buffer_clear(out);
	void *room = fp_buffer_reserve(out, size + 1);
	packer->decompressor =
		packer->decompressor != NULL ? packer->decompressor : ZSTD_createDCtx();
	if (room == NULL || packer->decompressor == NULL) {
		return FP_NO_MEMORY;
	}
	if (ZSTD_decompressDCtx(packer->decompressor, room, size, packed.data, packed.size) !=
	    size) {
		return FP_CORRUPT;
	}
	out->size = size;
	return FP_OK;
}

static int64_t whole(double value)
{
	return (int64_t)FP_MAX(-0x1p62, FP_MIN(value, 0x1p62));
}

uint64_t fp_kept_part(const struct fp_profile *profile, struct fp_bytes record)
{
	bool progress =
		(profile->flags & FP_FLAG_PROGRESS) && profile->counters[FP_COUNTER_REQUESTS] == 0;
	return progress ? XXH3_64bits(record.data, record.size) | 1 : 0;
}

uint64_t fp_kept_key(const uint8_t id[FP_ID_BYTES], uint64_t part)
{
	return XXH3_64bits_withSeed(id, FP_ID_BYTES, part);
}

static uint64_t shape_id_of(struct fp_bytes shape)
{
	return shape.size > 0 ? XXH3_64bits(shape.data, shape.size) | 1 : 0;
}

static void write_labels(struct fp_buffer *out, const struct fp_profile *profile)
{
	fp_buffer_clear(out);
	if (fp_trace_has_id(&profile->trace)) {
		char id[FP_ID_TEXT_BYTES];
		fp_id_format(profile->trace.id, id);
		fp_write_string(out, FP_KEY_TRACE_ID);
		fp_write_string(out, id);
	}
	for (uint32_t i = 0; i < profile->label_count; i++) {
		fp_write_string(out, profile->labels[i].key);
		fp_write_string(out, profile->labels[i].value);
	}
	if (profile->failure_count == 1 && profile->counters[FP_COUNTER_REQUESTS] == 1) {
		fp_write_string(out, "");
		fp_write_varint(out, profile->failures->kind);
		fp_write_varint(out, profile->failures->line);
		fp_write_string(out, profile->failures->class_name);
		fp_write_string(out, profile->failures->file);
	}
}

/* Sets the labels and the trace id of a zeroed `head`, and returns what follows them. */
static struct fp_reader read_labels(const struct fp_kept_request *request, struct fp_profile *head)
{
	struct fp_reader labels = {.at = request->labels.data, .left = request->labels.size};

	while (labels.left > 0 && !labels.failed) {
		const char *key = fp_read_string(&labels, FP_MAX_LABEL_KEY_BYTES);
		if (*key == '\0') {
			break;
		}
		const char *value = fp_read_string(&labels, FP_MAX_LABEL_VALUE_BYTES);
		if (strcmp(key, FP_KEY_TRACE_ID) == 0) {
			fp_id_parse(value, head->trace.id);
		} else if (head->label_count < FP_MAX_LABELS) {
			head->labels[head->label_count++] = (struct fp_label){key, value};
		}
	}
	return labels;
}

/* A body is the size of what comes before the shape, then the record without its shape. */
bool fp_kept_make(struct fp_packer *packer, const struct fp_profile *profile,
                  struct fp_bytes record, struct fp_kept_request *request, struct fp_error *error)
{
	const double *counters = profile->counters;
	struct fp_bytes parts[3];

	if (profile->kind != FP_KIND_TRACE || fp_record_split(record, parts) != FP_OK ||
	    parts[1].size < SHARED_SHAPE_BYTES) {
		parts[0] = record;
		parts[1] = parts[2] = (struct fp_bytes){record.data, 0};
	}
	fp_buffer_clear(&packer->body);
	fp_write_varint(&packer->body, parts[0].size);
	fp_write(&packer->body, parts[0].data, parts[0].size);
	fp_write(&packer->body, parts[2].data, parts[2].size);
	write_labels(&packer->labels, profile);
	*request = (struct fp_kept_request){
		.part = fp_kept_part(profile, record),
		.unix_us = profile->start_unix_us,
		.kind = profile->kind,
		.flags = profile->flags,
		.http_status = profile->http_status,
		.trace_request = profile->trace_request,
		.requests = whole(counters[FP_COUNTER_REQUESTS]),
		.errors = whole(counters[FP_COUNTER_ERRORS]),
		.wall_ns = whole(FP_MAX(counters[FP_COUNTER_WALL_NS], fp_latency_ns(profile))),
		.cpu_ns = whole(counters[FP_COUNTER_CPU_NS]),
		.latency_ns = whole(fp_latency_ns(profile)),
		.peak_bytes = whole(counters[FP_COUNTER_PEAK_BYTES]),
		.retained_bytes = whole(counters[FP_COUNTER_RETAINED_BYTES]),
		.method = profile->method,
		.route = fp_label_find(profile->labels, profile->label_count, "route"),
		.host = fp_label_find(profile->labels, profile->label_count, "host"),
		.labels = fp_buffer_bytes(&packer->labels),
		.shape_id = shape_id_of(parts[1]),
		.shape = parts[1],
	};
	memcpy(request->id, profile->id, FP_ID_BYTES);
	return fp_check_buffer(error, &packer->body) && fp_check_buffer(error, &packer->labels) &&
	       fp_kept_pack(packer, fp_buffer_bytes(&packer->body), &request->body, error);
}

void fp_kept_head(const struct fp_kept_request *request, struct fp_profile *head)
{
	const struct {
		enum fp_counter counter;
		int64_t value;
	} counters[] = {
		{FP_COUNTER_REQUESTS, request->requests},
		{FP_COUNTER_ERRORS, request->errors},
		{FP_COUNTER_WALL_NS, request->wall_ns},
		{FP_COUNTER_CPU_NS, request->cpu_ns},
		{FP_COUNTER_RESPONSE_NS, request->latency_ns},
		{FP_COUNTER_PEAK_BYTES, request->peak_bytes},
		{FP_COUNTER_RETAINED_BYTES, request->retained_bytes},
	};

	*head = (struct fp_profile){
		.kind = request->kind,
		.flags = request->flags | (fp_kept_is_deletable(request) ? FP_HEAD_DELETABLE : 0),
		.start_unix_us = request->unix_us,
		.http_status = request->http_status,
		.method = request->method,
		.trace_request = request->trace_request,
	};
	memcpy(head->id, request->id, FP_ID_BYTES);
	for (size_t i = 0; i < FP_COUNT_OF(counters); i++) {
		/* A row has no nulls, so a zero in an uncounted import is a figure that its file
		 * lacked. */
		if (request->counted || counters[i].value != 0) {
			head->counter_mask |= FP_BIT(counters[i].counter);
		}
		head->counters[counters[i].counter] = (double)counters[i].value;
	}
	read_labels(request, head);
}

bool fp_kept_failure(const struct fp_kept_request *request, struct fp_failure *failure)
{
	struct fp_reader rest = read_labels(request, &(struct fp_profile){0});

	*failure = (struct fp_failure){.count = 1};
	failure->kind = fp_read_below(&rest, FP_FAILURE_KIND_COUNT);
	failure->line = fp_read_below(&rest, 1ULL << 32);
	failure->class_name = fp_read_string(&rest, FP_MAX_TEXT_BYTES);
	failure->file = fp_read_string(&rest, FP_MAX_TEXT_BYTES);
	return !rest.failed;
}

enum fp_status fp_kept_open_shape(struct fp_packer *packer, const struct fp_kept_request *request)
{
	if (packer->shape_id == request->shape_id) {
		return FP_OK;
	}
	fp_buffer_clear(&packer->shape);
	enum fp_status status =
		request->shape_id != 0 ? unpack(packer, request->shape, &packer->shape) : FP_OK;
	packer->shape_id = shape_id_of(fp_buffer_bytes(&packer->shape));
	return status == FP_OK && packer->shape_id != request->shape_id ? FP_CORRUPT : status;
}

enum fp_status fp_kept_open(struct fp_packer *packer, const struct fp_kept_request *request)
{
	enum fp_status status = fp_kept_open_shape(packer, request);

	status = status == FP_OK ? unpack(packer, request->body, &packer->body) : status;
	if (status != FP_OK) {
		return status;
	}
	struct fp_reader body = {.at = packer->body.data, .left = packer->body.size};
	size_t before = fp_read_varint(&body);

	status = FP_CORRUPT;

	if (!body.failed && before <= body.left) {
		fp_buffer_clear(&packer->record);
		fp_write(&packer->record, body.at, before);
		fp_write(&packer->record, packer->shape.data, packer->shape.size);
		fp_write(&packer->record, body.at + before, body.left - before);
		status = packer->record.failed ? FP_NO_MEMORY
		                               : fp_record_decode(&packer->decoder,
		                                                  fp_buffer_bytes(&packer->record));
	}
	/* The head has the id and the time that the request is filed under. */
	memcpy(packer->decoder.profile.id, request->id, FP_ID_BYTES);
	packer->decoder.profile.start_unix_us = request->unix_us;
	return status;
}
