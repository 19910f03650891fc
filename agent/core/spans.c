#include "agent/core/spans.h"

#include <string.h>
#include <xxhash.h>

#define BUCKETS 1024
#define SPARE_TEXT_BYTES (FP_SPAN_KIND_COUNT * sizeof(FP_NAME_OVERFLOW))

void fp_spans_init(struct fp_spans *spans, struct fp_region *region)
{
	const size_t capacity = FP_MAX_RECORDED_SPANS + FP_SPAN_KIND_COUNT;
	const size_t text_bytes = FP_MAX_RECORDED_SPAN_BYTES + SPARE_TEXT_BYTES;

	spans->buckets = fp_region_take(region, BUCKETS, sizeof(*spans->buckets));
	spans->links = fp_region_take(region, capacity, sizeof(*spans->links));
	spans->all = fp_region_take(region, capacity, sizeof(*spans->all));
	spans->text = fp_buffer_fixed(fp_region_take(region, text_bytes, 1), text_bytes);
}

void fp_spans_reset(struct fp_spans *spans)
{
	if (spans->count > 0) {
		memset(spans->buckets, 0, BUCKETS * sizeof(*spans->buckets));
	}
	spans->count = 0;
	spans->was_cut = false;
	fp_buffer_clear(&spans->text);
}

/* FP_NONE if it is new and `may_add` is false. */
static uint32_t find(struct fp_spans *spans, const struct fp_span_run *run, bool may_add)
{
	uint64_t key = XXH3_64bits_withSeed(run->text.data, run->text.size,
	                                    (uint64_t)run->node * FP_SPAN_KIND_COUNT + run->kind);
	uint32_t *bucket = &spans->buckets[key % BUCKETS];

	for (uint32_t at = *bucket; at != 0; at = spans->links[at - 1].chain) {
		if (spans->links[at - 1].key == key) {
			return at - 1;
		}
	}
	if (!may_add) {
		return FP_NONE;
	}
	uint32_t index = spans->count++;
	spans->links[index] = (struct fp_span_link){key, *bucket};
	*bucket = index + 1;
	spans->all[index] = (struct fp_span){
		.text = (const char *)spans->text.data + spans->text.size,
		.kind = run->kind,
		.node = run->node,
	};
	fp_write(&spans->text, run->text.data, run->text.size);
	fp_write_u8(&spans->text, '\0');
	return index;
}

uint32_t fp_spans_add(struct fp_spans *spans, const struct fp_span_run *run)
{
	bool has_room = spans->count < FP_MAX_RECORDED_SPANS &&
	                spans->text.size + run->text.size < FP_MAX_RECORDED_SPAN_BYTES;
	uint32_t index = find(spans, run, has_room);
	bool repeats = !run->is_batched && index != FP_NONE;

	if (index == FP_NONE) {
		const struct fp_span_run rest = {
			.kind = run->kind,
			.text = {(const uint8_t *)FP_NAME_OVERFLOW, strlen(FP_NAME_OVERFLOW)},
		};
		spans->was_cut = true;
		index = find(spans, &rest, true);
	}
	struct fp_span *span = &spans->all[index];
	span->most_in_request += repeats || span->count == 0;
	span->count++;
	span->wall_ns += (double)run->wall_ns;
	return index;
}
