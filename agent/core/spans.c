#include "agent/core/spans.h"

#include <string.h>
#include <xxhash.h>

#include "agent/core/random.h"

#define BUCKETS 1024
#define SPARE_TEXT_BYTES (FP_SPAN_KIND_COUNT * sizeof(FP_NAME_OVERFLOW))

void fp_spans_init(struct fp_spans *spans, struct fp_region *region, const struct fp_tree *tree,
                   size_t frame_capacity)
{
	const size_t capacity = FP_MAX_RECORDED_SPANS + FP_SPAN_KIND_COUNT;
	const size_t text_bytes = FP_MAX_RECORDED_SPAN_BYTES + SPARE_TEXT_BYTES;

	spans->buckets = fp_region_take(region, BUCKETS, sizeof(*spans->buckets));
	spans->links = fp_region_take(region, 2 * capacity, sizeof(*spans->links));
	spans->tree = tree;
	spans->frame_counts = fp_region_take(region, frame_capacity, sizeof(*spans->frame_counts));
	spans->all = fp_region_take(region, capacity, sizeof(*spans->all));
	spans->text = fp_buffer_fixed(fp_region_take(region, text_bytes, 1), text_bytes);
}

void fp_spans_reset(struct fp_spans *spans)
{
	if (spans->count > 0) {
		memset(spans->buckets, 0, BUCKETS * sizeof(*spans->buckets));
		memset(spans->frame_counts, 0, spans->frame_limit * sizeof(*spans->frame_counts));
	}
	spans->node = spans->frame_limit = 0;
	spans->frames_hash = 0;
	spans->count = 0;
	spans->was_cut = false;
	fp_buffer_clear(&spans->text);
}

/* The index of the link with that key, or FP_NONE. */
static uint32_t find_link(const struct fp_spans *spans, uint64_t key)
{
	uint32_t at = spans->buckets[key % BUCKETS];

	while (at != 0 && spans->links[at - 1].key != key) {
		at = spans->links[at - 1].chain;
	}
	return at != 0 ? at - 1 : FP_NONE;
}

static void add_link(struct fp_spans *spans, uint32_t index, uint64_t key)
{
	spans->links[index] =
		(struct fp_span_link){.key = key, .chain = spans->buckets[key % BUCKETS]};
	spans->buckets[key % BUCKETS] = index + 1;
}

/* It visits only the nodes in which this path and the last one differ. Parents come first. */
static uint64_t hash_frames(struct fp_spans *spans, uint32_t node)
{
	const struct fp_tree *tree = spans->tree;

	for (uint32_t from = spans->node, to = node; from != to;) {
		const bool leaves = from > to;
		uint32_t *at = leaves ? &from : &to;
		const uint32_t frame = tree->frame[*at];
		if (leaves ? --spans->frame_counts[frame] == 0
		           : spans->frame_counts[frame]++ == 0) {
			spans->frames_hash ^= fp_random_mix(frame + 1);
		}
		spans->frame_limit = FP_MAX(spans->frame_limit, frame + 1);
		*at = tree->parent[*at];
	}
	spans->node = node;
	return spans->frames_hash;
}

/* FP_NONE if it is new and `may_add` is false. */
static uint32_t find(struct fp_spans *spans, const struct fp_span_run *run, bool may_add)
{
	const uint64_t statement = XXH3_64bits_withSeed(run->text.data, run->text.size, run->kind);
	const uint64_t key = XXH3_64bits_withSeed(run->lines.data, run->lines.size,
	                                          fp_random_mix(statement + run->node + 1));
	const uint32_t found = find_link(spans, key);

	if (found != FP_NONE || !may_add) {
		return found != FP_NONE ? found / 2 : FP_NONE;
	}
	const uint32_t index = spans->count++;
	const uint64_t loop_key = statement ^ hash_frames(spans, run->node);
	uint32_t loop = find_link(spans, loop_key);
	if (loop == FP_NONE) {
		loop = 2 * index + 1;
		add_link(spans, loop, loop_key);
		spans->links[loop].leader = index;
	}
	add_link(spans, 2 * index, key);
	spans->links[2 * (size_t)index].loop = loop;
	spans->all[index] = (struct fp_span){
		.text = (const char *)spans->text.data + spans->text.size,
		.kind = run->kind,
		.node = run->node,
		.most_in_request = 1,
	};
	fp_write(&spans->text, run->text.data, run->text.size);
	fp_write_u8(&spans->text, '\0');
	spans->all[index].lines =
		(struct fp_bytes){spans->text.data + spans->text.size, run->lines.size};
	fp_write(&spans->text, run->lines.data, run->lines.size);
	return index;
}

uint32_t fp_spans_add(struct fp_spans *spans, const struct fp_span_run *run)
{
	bool has_room =
		spans->count < FP_MAX_RECORDED_SPANS &&
		spans->text.size + run->text.size + run->lines.size < FP_MAX_RECORDED_SPAN_BYTES;
	/* Past half of the room, new spans go without lines, so that fewer are distinct. */
	bool has_ample_room = spans->count < FP_MAX_RECORDED_SPANS / 2 &&
	                      spans->text.size < FP_MAX_RECORDED_SPAN_BYTES / 2;
	uint32_t index = find(spans, run, has_room && has_ample_room);

	if (index == FP_NONE) {
		struct fp_span_run bare = *run;
		bare.lines.size = 0;
		index = find(spans, &bare, has_room);
	}
	if (index == FP_NONE) {
		const struct fp_span_run rest = {
			.kind = run->kind,
			.text = {(const uint8_t *)FP_NAME_OVERFLOW, strlen(FP_NAME_OVERFLOW)},
		};
		spans->was_cut = true;
		index = find(spans, &rest, true);
	} else if (run->is_repeatable) {
		struct fp_span_link *loop = &spans->links[spans->links[2 * (size_t)index].loop];
		if (spans->all[index].count >= spans->all[loop->leader].count) {
			spans->all[loop->leader].most_in_request = 1;
			loop->leader = index;
		}
		spans->all[loop->leader].most_in_request = ++loop->repeats;
	}
	spans->all[index].count++;
	spans->all[index].wall_ns += (double)run->wall_ns;
	return index;
}
