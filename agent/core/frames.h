/*
 * The named frames of one recording, in fixed memory, and a quick way from the caller's keys for
 * functions to them. What does not fit is {overflow}.
 *
 * Reading one name in the middle of a request is a row of cache misses, where reading many in one
 * go is not. So a frame can be added at once, and named later.
 */
#ifndef FP_AGENT_CORE_FRAMES_H
#define FP_AGENT_CORE_FRAMES_H

#include "agent/core/bucket.h"
#include "agent/core/region.h"
#include "proto/bytes.h"
#include "proto/profile.h"

#define FP_MAIN_FRAME 0
#define FP_OVERFLOW_FRAME 1
#define FP_OVERFLOW_KEY 1

/* A key, a deferred name's hash, a frame's id or a file's id, and the frame that it leads to. */
struct fp_frame_link {
	uint64_t key;
	uint32_t frame : 31;
	uint32_t is_first : 1; /* the key is the one in `keys`, which need not then be fetched */
	uint32_t chain;
	void *code; /* what the nodes of this key get as theirs, or NULL */
};

struct fp_frame_map {
	uint32_t *buckets;
	unsigned bucket_bits;
	struct fp_frame_link *links; /* 0 ends a chain */
	uint32_t count;
	uint32_t capacity;
};

/* The caller's pointers to what the frame's name will be made of. */
struct fp_deferred_name {
	const void *name, *scope, *file;
	uint32_t frame;
};

struct fp_frames {
	struct fp_frame *all;
	uint64_t *keys; /* the first that each frame was named with, which the tree goes by */
	uint64_t *file_ids;
	uint32_t count;
	uint32_t capacity;
	struct fp_buffer text;
	struct fp_frame_map by_key, by_id;
	struct fp_deferred_name
		*deferred_names; /* the caller resolves them all, then zeroes the count */
	uint32_t deferred_name_count;
	bool overflowed;
	const void **line_maps; /* by frame, for the first `line_map_count` */
	uint32_t line_map_count;
};

void fp_frames_init(struct fp_frames *frames, struct fp_region *region, uint32_t capacity);

/* Leaves only {main} and {overflow}. Needed before first use. */
void fp_frames_reset(struct fp_frames *frames);

static inline uint32_t *fp_frame_bucket(const struct fp_frame_map *map, uint64_t key)
{
	return &map->buckets[key * FP_HASH_MULTIPLIER >> (64 - map->bucket_bits)];
}

/* NULL if there is none, or it is forgotten. */
static inline struct fp_frame_link *fp_frame_link_of(const struct fp_frame_map *map, uint64_t key)
{
	for (uint32_t at = fp_bucket_search(*fp_frame_bucket(map, key), key); at != 0;
	     at = map->links[at].chain) {
		if (map->links[at].key == key) {
			return &map->links[at];
		}
	}
	return NULL;
}

/* The same, as the frame that it leads to, or FP_NONE. */
static inline uint32_t fp_frame_map_find(const struct fp_frame_map *map, uint64_t key)
{
	const struct fp_frame_link *link = fp_frame_link_of(map, key);

	return link != NULL ? link->frame : FP_NONE;
}

static inline uint32_t fp_frames_find(const struct fp_frames *frames, uint64_t key)
{
	return fp_frame_map_find(&frames->by_key, key);
}

struct fp_frame_name {
	enum fp_frame_kind kind;
	struct fp_bytes parts[8]; /* any bytes; the name is all of them in a row */
	size_t part_count;
	struct fp_bytes file;
	uint32_t neighbour; /* if not 0, a frame whose file is this one's, and `file` is unused */
	uint32_t line;
};

/* Appends the parts as one printable string, cut to FP_MAX_TEXT_BYTES, and returns it. */
const char *fp_frames_write_text(struct fp_buffer *text, const struct fp_bytes *parts,
                                 size_t count);

/* Whether a frame can be added. If not, resolving the deferred names may make room. */
bool fp_frames_has_room(const struct fp_frames *frames);

/* Each finds or adds the frame, and remembers that `key` leads to it. */
uint32_t fp_frames_name(struct fp_frames *frames, uint64_t key, const struct fp_frame_name *name);
uint32_t fp_frames_defer_name(struct fp_frames *frames, uint64_t key,
                              struct fp_deferred_name deferred_name, enum fp_frame_kind kind,
                              uint32_t line);

/* Gives a deferred frame its name and file. */
void fp_frames_resolve_name(struct fp_frames *frames, uint32_t frame,
                            const struct fp_frame_name *name);

/* A line map that knows no line. */
#define FP_NO_LINES ((const void *)1)

/*
 * The lines of generated code are recorded as PHP has them, and its frames have the caller's map to
 * those of the source. A frame that is given two different maps has FP_NO_LINES.
 */
void fp_frames_set_line_map(struct fp_frames *frames, uint32_t frame, const void *map);

/* NULL for most. */
static inline const void *fp_frames_line_map(const struct fp_frames *frames, uint32_t frame)
{
	return frame < frames->line_map_count ? frames->line_maps[frame] : NULL;
}

/* Makes another key lead to a frame. */
void fp_frames_link(struct fp_frames *frames, uint64_t key, uint32_t frame);

#endif
