#include "agent/core/frames.h"

#include <string.h>

#include "proto/text.h"

#define TEXT_BYTES_PER_FRAME 128

static void init_map(struct fp_frame_map *map, struct fp_region *region, uint32_t capacity)
{
	map->buckets = fp_region_take(region, 1 << FP_FRAME_BUCKET_BITS, sizeof(*map->buckets));
	map->links = fp_region_take(region, capacity, sizeof(*map->links));
	map->capacity = capacity;
	map->count = 0;
}

static void clear_map(struct fp_frame_map *map)
{
	/* Most sampled requests name nothing, and fresh pages are zero. */
	if (map->count > 1) {
		memset(map->buckets, 0, sizeof(*map->buckets) << FP_FRAME_BUCKET_BITS);
	}
	map->count = 1;
}

static void link_frame(struct fp_frame_map *map, uint64_t key, uint32_t frame)
{
	if (map->count == map->capacity) {
		clear_map(map);
	}
	uint32_t *bucket = fp_frame_bucket(map, key);
	map->links[map->count] =
		(struct fp_frame_link){.key = key, .frame = frame, .chain = *bucket};
	*bucket = map->count++;
}

void fp_frames_init(struct fp_frames *frames, struct fp_region *region, uint32_t capacity)
{
	size_t text_bytes = (size_t)capacity * TEXT_BYTES_PER_FRAME + 4 * FP_MAX_TEXT_BYTES;

	frames->all = fp_region_take(region, capacity, sizeof(*frames->all));
	frames->keys = fp_region_take(region, capacity, sizeof(*frames->keys));
	frames->capacity = capacity;
	frames->text = fp_buffer_fixed(fp_region_take(region, text_bytes, 1), text_bytes);
	/* Keys are many where code is compiled in a loop: forgetting them keeps chains short. */
	init_map(&frames->by_key, region, 8 << FP_FRAME_BUCKET_BITS);
	/* A frame and its file: this one never fills. */
	init_map(&frames->by_id, region, 2 * capacity + 1);
}

static struct fp_frame engine_frame(const char *name)
{
	return (struct fp_frame){.id = fp_frame_id(FP_FRAME_ENGINE, name, ""),
	                         .name = name,
	                         .file = "",
	                         .kind = FP_FRAME_ENGINE};
}

void fp_frames_reset(struct fp_frames *frames)
{
	clear_map(&frames->by_key);
	clear_map(&frames->by_id);
	fp_buffer_clear(&frames->text);
	frames->all[FP_MAIN_FRAME] = engine_frame(FP_NAME_MAIN);
	frames->all[FP_OVERFLOW_FRAME] = engine_frame(FP_NAME_OVERFLOW);
	frames->keys[FP_OVERFLOW_FRAME] = FP_OVERFLOW_KEY;
	frames->count = 2;
	frames->overflowed = false;
}

static const char *write_text(struct fp_buffer *text, const struct fp_bytes *parts, size_t count)
{
	size_t start = text->size;

	for (size_t i = 0; i < count; i++) {
		fp_text_write_printable(text, (const char *)parts[i].data, parts[i].size,
		                        FP_MAX_TEXT_BYTES - (text->size - start));
	}
	fp_write_u8(text, '\0');
	return (const char *)text->data + start;
}

static uint32_t find_or_add(struct fp_frames *frames, uint64_t key,
                            const struct fp_frame_name *name)
{
	struct fp_buffer *text = &frames->text;
	size_t start = text->size;
	struct fp_frame frame = {.kind = name->kind, .line = name->line};

	if (text->capacity - start < 2 * (FP_MAX_TEXT_BYTES + 1)) {
		return FP_OVERFLOW_FRAME;
	}
	frame.name = write_text(text, name->parts, name->part_count);
	size_t after_name = text->size;
	frame.file = write_text(text, &name->file, 1);
	uint64_t file_id = fp_file_id(frame.file);
	frame.id = fp_frame_id_in(frame.kind, frame.name, after_name - start - 1, file_id);

	uint32_t known = fp_frame_map_find(&frames->by_id, frame.id);
	if (known != FP_NONE || frames->count == frames->capacity) {
		text->size = start;
		return known != FP_NONE ? known : FP_OVERFLOW_FRAME;
	}
	uint32_t in_same_file = fp_frame_map_find(&frames->by_id, file_id);
	if (in_same_file != FP_NONE) {
		frame.file = frames->all[in_same_file].file;
		text->size = after_name;
	} else {
		link_frame(&frames->by_id, file_id, frames->count);
	}
	link_frame(&frames->by_id, frame.id, frames->count);
	frames->all[frames->count] = frame;
	frames->keys[frames->count] = key;
	return frames->count++;
}

uint32_t fp_frames_name(struct fp_frames *frames, uint64_t key, const struct fp_frame_name *name)
{
	uint32_t frame = find_or_add(frames, key, name);

	frames->overflowed |= frame == FP_OVERFLOW_FRAME;
	link_frame(&frames->by_key, key, frame);
	return frame;
}
