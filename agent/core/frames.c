#include "agent/core/frames.h"

#include <string.h>

#include "agent/core/random.h"
#include "proto/text.h"

#define TEXT_BYTES_PER_FRAME 128
#define MOST_DEFERRED_NAMES 1024

/* A sampled request names few frames, and each cache line that it touches is a miss. */
#define FEWEST_BUCKET_BITS 8
#define MOST_BUCKET_BITS 14
#define GROWTH_BITS 5

static void init_map(struct fp_frame_map *map, struct fp_region *region, uint32_t capacity)
{
	map->buckets = fp_region_take(region, 1 << MOST_BUCKET_BITS, sizeof(*map->buckets));
	map->links = fp_region_take(region, capacity, sizeof(*map->links));
	map->capacity = capacity;
	map->count = 0;
}

static void chain(struct fp_frame_map *map, uint32_t at)
{
	struct fp_frame_link *link = &map->links[at];

	link->chain = fp_bucket_push(fp_frame_bucket(map, link->key), link->key, at);
}

static void use_buckets(struct fp_frame_map *map, unsigned bits)
{
	map->bucket_bits = bits;
	memset(map->buckets, 0, sizeof(*map->buckets) << bits);
	for (uint32_t at = 1; at < map->count; at++) {
		chain(map, at);
	}
}

static void clear_map(struct fp_frame_map *map)
{
	map->count = 1;
	use_buckets(map, FEWEST_BUCKET_BITS);
}

static void link_frame(struct fp_frame_map *map, uint64_t key, uint32_t frame)
{
	if (map->count == map->capacity) {
		clear_map(map);
	} else if (map->count == 1U << map->bucket_bits && map->bucket_bits < MOST_BUCKET_BITS) {
		use_buckets(map, FP_MIN(map->bucket_bits + GROWTH_BITS, MOST_BUCKET_BITS));
	}
	map->links[map->count] = (struct fp_frame_link){.key = key, .frame = frame};
	chain(map, map->count++);
}

void fp_frames_init(struct fp_frames *frames, struct fp_region *region, uint32_t capacity)
{
	size_t text_bytes = (size_t)capacity * TEXT_BYTES_PER_FRAME + 4 * FP_MAX_TEXT_BYTES;

	/* With a spare one, in which a name is tried out. */
	frames->all = fp_region_take(region, capacity + 1, sizeof(*frames->all));
	frames->keys = fp_region_take(region, capacity, sizeof(*frames->keys));
	frames->file_ids = fp_region_take(region, capacity + 1, sizeof(*frames->file_ids));
	frames->deferred_names =
		fp_region_take(region, MOST_DEFERRED_NAMES, sizeof(*frames->deferred_names));
	frames->line_maps = (const void **)fp_region_take(region, capacity, sizeof(void *));
	frames->capacity = capacity;
	frames->text = fp_buffer_fixed(fp_region_take(region, text_bytes, 1), text_bytes);
	/* Keys are many where code is compiled in a loop: forgetting them keeps chains short. */
	init_map(&frames->by_key, region, 2 << MOST_BUCKET_BITS);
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
	frames->deferred_name_count = 0;
	frames->line_map_count = 0;
	frames->overflowed = false;
}

const char *fp_frames_write_text(struct fp_buffer *text, const struct fp_bytes *parts, size_t count)
{
	size_t start = text->size;

	for (size_t i = 0; i < count; i++) {
		fp_text_write_printable(text, (const char *)parts[i].data, parts[i].size,
		                        FP_MAX_TEXT_BYTES - (text->size - start));
	}
	fp_write_u8(text, '\0');
	return (const char *)text->data + start;
}

static bool has_text_room(const struct fp_frames *frames)
{
	return frames->text.capacity - frames->text.size >=
	       ((size_t)frames->deferred_name_count + 1) * 2 * (FP_MAX_TEXT_BYTES + 1);
}

bool fp_frames_has_room(const struct fp_frames *frames)
{
	return frames->count < frames->capacity &&
	       frames->deferred_name_count < MOST_DEFERRED_NAMES && has_text_room(frames);
}

/* Returns whether the file is a new one. */
static bool write_name(struct fp_frames *frames, uint32_t index, const struct fp_frame_name *name)
{
	struct fp_buffer *text = &frames->text;
	struct fp_frame *frame = &frames->all[index];
	uint32_t neighbour = name->neighbour;

	frame->name = fp_frames_write_text(text, name->parts, name->part_count);
	size_t after_name = text->size;
	if (neighbour == 0) {
		frame->file = fp_frames_write_text(text, &name->file, 1);
		frames->file_ids[index] = fp_file_id(frame->file);
		neighbour = fp_frame_map_find(&frames->by_id, frames->file_ids[index]);
	}
	if (neighbour != FP_NONE) {
		frame->file = frames->all[neighbour].file;
		frames->file_ids[index] = frames->file_ids[neighbour];
		text->size = after_name;
	}
	size_t name_size = (size_t)((const char *)text->data + after_name - 1 - frame->name);
	frame->id = fp_frame_id_in(frame->kind, frame->name, name_size, frames->file_ids[index]);
	return neighbour == FP_NONE;
}

static uint32_t add(struct fp_frames *frames, uint64_t key, uint64_t id)
{
	link_frame(&frames->by_id, id, frames->count);
	frames->keys[frames->count] = key;
	return frames->count++;
}

static uint32_t remember(struct fp_frames *frames, uint64_t key, uint32_t frame)
{
	frame = frame != FP_NONE ? frame : FP_OVERFLOW_FRAME;
	frames->overflowed |= frame == FP_OVERFLOW_FRAME;
	link_frame(&frames->by_key, key, frame);
	frames->by_key.links[frames->by_key.count - 1].is_first = frames->keys[frame] == key;
	return frame;
}

uint32_t fp_frames_name(struct fp_frames *frames, uint64_t key, const struct fp_frame_name *name)
{
	const size_t start = frames->text.size;
	const uint32_t next = frames->count;

	if (!has_text_room(frames)) {
		return remember(frames, key, FP_NONE);
	}
	frames->all[next] = (struct fp_frame){.kind = name->kind, .line = name->line};
	bool has_new_file = write_name(frames, next, name);
	uint32_t known = fp_frame_map_find(&frames->by_id, frames->all[next].id);
	if (known != FP_NONE || next == frames->capacity) {
		frames->text.size = start;
		return remember(frames, key, known);
	}
	if (has_new_file) {
		link_frame(&frames->by_id, frames->file_ids[next], next);
	}
	return remember(frames, key, add(frames, key, frames->all[next].id));
}

uint32_t fp_frames_defer_name(struct fp_frames *frames, uint64_t key,
                              struct fp_deferred_name deferred_name, enum fp_frame_kind kind,
                              uint32_t line)
{
	/* Copies of one function have different keys, but point to the same name and scope. */
	uint64_t id = fp_random_mix(fp_random_mix((uintptr_t)deferred_name.scope + kind) ^
	                            (uintptr_t)deferred_name.name);
	uint32_t frame = fp_frame_map_find(&frames->by_id, id);

	if (frame == FP_NONE && fp_frames_has_room(frames)) {
		frame = deferred_name.frame = add(frames, key, id);
		frames->all[frame] = (struct fp_frame){.kind = kind, .line = line};
		frames->deferred_names[frames->deferred_name_count++] = deferred_name;
	}
	return remember(frames, key, frame);
}

void fp_frames_resolve_name(struct fp_frames *frames, uint32_t frame,
                            const struct fp_frame_name *name)
{
	if (write_name(frames, frame, name)) {
		link_frame(&frames->by_id, frames->file_ids[frame], frame);
	}
}

void fp_frames_set_line_map(struct fp_frames *frames, uint32_t frame, const void *map)
{
	while (frames->line_map_count <= frame) {
		frames->line_maps[frames->line_map_count++] = NULL;
	}
	const void *known = frames->line_maps[frame];
	frames->line_maps[frame] = known == NULL || known == map ? map : FP_NO_LINES;
}

void fp_frames_link(struct fp_frames *frames, uint64_t key, uint32_t frame)
{
	link_frame(&frames->by_key, key, frame);
}
