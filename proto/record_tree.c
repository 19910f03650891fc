/* The frames and nodes of a record. */
#include "proto/column.h"
#include "proto/record_layout.h"

#define FILE_SLOT_BITS 11
#define NODES_AT_ONCE 128

/* A frame's code is its kind plus this many times its file code. */
#define FILE_CODE_STEP 4

_Static_assert(FP_FRAME_KIND_COUNT <= FILE_CODE_STEP, "a new kind of frame needs a section");

enum file_code {
	FILE_NONE,
	FILE_NEW, /* it follows the name; FILE_NEW + n is the file of the frame n back */
};

/*
 * Frames in one file nearly always point to one copy of its name, so files are told apart by
 * address. Where that fails, or this forgets, the file is only written again.
 */
struct files {
	uintptr_t origin; /* the first, so that equal profiles give equal bytes in any process */
	uint32_t after_latest[1U << FILE_SLOT_BITS]; /* each file's last frame, plus 1 */
};

static uint32_t file_code(const struct fp_frame *frames, uint32_t index, struct files *files)
{
	const char *file = frames[index].file;

	if (*file == '\0') {
		return FILE_NONE;
	}
	files->origin = files->origin != 0 ? files->origin : (uintptr_t)file;
	uint64_t hash = ((uintptr_t)file - files->origin) * FP_HASH_MULTIPLIER;
	for (uint32_t at = (uint32_t)(hash >> (64 - FILE_SLOT_BITS)), tries = 0;;
	     at = (at + 1) % (1U << FILE_SLOT_BITS), tries++) {
		uint32_t after_previous = files->after_latest[at];
		bool same = after_previous > 0 && frames[after_previous - 1].file == file;
		if (same || after_previous == 0 || tries == 8) {
			files->after_latest[at] = index + 1;
			return FILE_NEW + (same ? index + 1 - after_previous : 0);
		}
	}
}

static void write_frames(struct fp_buffer *out, const struct fp_profile *profile)
{
	struct files files = {0};
	size_t code_at = out->size;

	for (uint32_t i = 0; i < profile->frame_count; i++) {
		uint32_t file = file_code(profile->frames, i, &files);
		fp_write_varint(out, file * FILE_CODE_STEP + profile->frames[i].kind);
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		fp_write_varint(out, profile->frames[i].line);
	}
	for (uint32_t i = 0; i < profile->frame_count && !out->failed; i++) {
		struct fp_reader codes = {.at = out->data + code_at, .left = out->size - code_at};
		bool file_is_new = fp_read_varint(&codes) / FILE_CODE_STEP == FILE_NEW;
		code_at = out->size - codes.left;
		fp_write_string(out, profile->frames[i].name);
		if (file_is_new) {
			fp_write_string(out, profile->frames[i].file);
		}
	}
}

static void write_tree(struct fp_buffer *out, const struct fp_profile *profile)
{
	uint32_t unseen = 0;

	for (uint32_t node = 0; node < profile->node_count;) {
		uint8_t *room = fp_buffer_reserve(out, (size_t)NODES_AT_ONCE * FP_VARINT_BYTES);
		if (room == NULL) {
			return;
		}
		uint8_t *at = room;
		for (uint32_t end = FP_MIN(node + NODES_AT_ONCE, profile->node_count); node < end;
		     node++) {
			bool is_new = profile->frame[node] == unseen;
			unseen += is_new;
			at = fp_put_varint(at, node - profile->parent[node]);
			at = fp_put_varint(at, is_new ? 0 : profile->frame[node] + 1);
		}
		out->size += (size_t)(at - room);
	}
}

void fp_tree_section_write(struct fp_buffer *out, const struct fp_profile *profile)
{
	fp_write_varint(out, profile->frame_count);
	fp_write_varint(out, profile->node_count);
	fp_write_varint(out, fp_profile_metrics(profile));
	write_frames(out, profile);
	write_tree(out, profile);
}

static void read_frames(struct fp_reader *reader, struct fp_profile *profile, uint64_t *file_ids)
{
	struct fp_frame *frames = profile->frames;

	for (uint32_t i = 0; i < profile->frame_count; i++) {
		uint32_t code =
			fp_read_below(reader, (uint64_t)(FILE_NEW + i + 1) * FILE_CODE_STEP);
		frames[i].kind = code % FILE_CODE_STEP;
		file_ids[i] = code / FILE_CODE_STEP; /* for the last loop */
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		frames[i].line = fp_read_below(reader, 1ULL << 32);
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		uint64_t code = file_ids[i];
		size_t left = reader->left;
		frames[i].name = fp_read_string(reader, FP_MAX_TEXT_BYTES);
		if (*frames[i].name == '\0') {
			fp_read_fail(reader);
			return;
		}
		size_t name_size = left - reader->left - 1;
		if (code > FILE_NEW) {
			frames[i].file = frames[i + FILE_NEW - code].file;
			file_ids[i] = file_ids[i + FILE_NEW - code];
		} else {
			frames[i].file =
				code == FILE_NEW ? fp_read_string(reader, FP_MAX_TEXT_BYTES) : "";
			file_ids[i] = fp_file_id(frames[i].file);
		}
		frames[i].id =
			fp_frame_id_in(frames[i].kind, frames[i].name, name_size, file_ids[i]);
	}
}

static void read_tree(struct fp_reader *reader, struct fp_profile *profile)
{
	uint64_t numbers[2 * NODES_AT_ONCE];
	uint32_t unseen = 0;
	bool valid = true;

	for (uint32_t node = 0; node < profile->node_count; node++) {
		size_t at = node % NODES_AT_ONCE;
		if (at == 0) {
			fp_read_varints(reader, numbers,
			                (size_t)2 *
			                        FP_MIN(NODES_AT_ONCE, profile->node_count - node));
		}
		uint64_t back = numbers[2 * at];
		uint64_t code = numbers[2 * at + 1];
		valid &= (back <= node) & ((back > 0) | (node == 0)) &
		         (code <= profile->frame_count);
		profile->parent[node] = node - (uint32_t)back;
		profile->frame[node] = code == 0 ? unseen : (uint32_t)code - 1;
		unseen += code == 0;
	}
	if (reader->failed || !valid || unseen > profile->frame_count ||
	    profile->frames[profile->frame[0]].id !=
	            fp_frame_id(FP_FRAME_ENGINE, FP_NAME_MAIN, "")) {
		fp_read_fail(reader);
	}
}

static void *carve(uint8_t **memory, size_t size)
{
	*memory += size;
	return *memory - size;
}

/* Points the profile's arrays into `buffer`, and returns a spare one with an entry for each frame.
 */
static uint64_t *make_room(struct fp_profile *profile, uint32_t metrics, struct fp_buffer *buffer)
{
	size_t frames_size = profile->frame_count * sizeof(struct fp_frame);
	size_t spare_size = profile->frame_count * sizeof(uint64_t);
	size_t column_size = profile->node_count * sizeof(double);

	fp_buffer_clear(buffer);
	uint8_t *memory = fp_buffer_reserve(
		buffer,
		frames_size + spare_size + column_size * ((size_t)__builtin_popcount(metrics) + 1));
	if (memory == NULL) {
		return NULL;
	}
	profile->frames = carve(&memory, frames_size);
	profile->parent = carve(&memory, column_size / 2);
	profile->frame = carve(&memory, column_size / 2);
	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		profile->self[metric] =
			metrics & FP_BIT(metric) ? carve(&memory, column_size) : NULL;
	}
	return carve(&memory, spare_size);
}

enum fp_status fp_tree_section_read(struct fp_reader *reader, struct fp_profile *profile,
                                    struct fp_buffer *memory)
{
	profile->frame_count = fp_read_below(reader, UINT32_MAX);
	profile->node_count = fp_read_below(reader, UINT32_MAX);
	uint32_t metrics = fp_read_varint(reader) & (FP_BIT(FP_METRIC_COUNT) - 1);

	/* So that a few bytes can't ask for much memory. */
	uint64_t least_size =
		2 * (uint64_t)profile->node_count + 4 * (uint64_t)profile->frame_count;
	if (reader->failed || least_size > reader->left || profile->node_count == 0) {
		return FP_CORRUPT;
	}
	if (profile->node_count > FP_MAX_NODES || profile->frame_count > FP_MAX_FRAMES) {
		return FP_TOO_LARGE;
	}
	uint64_t *file_ids = make_room(profile, metrics, memory);
	if (file_ids == NULL) {
		return FP_NO_MEMORY;
	}
	read_frames(reader, profile, file_ids);
	read_tree(reader, profile);
	return reader->failed ? FP_CORRUPT : FP_OK;
}
