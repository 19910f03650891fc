/* Reads pprof's protocol buffer. */
#include <stdlib.h>

#include "proto/array.h"
#include "server/analysis/import/pprof.pb-c.h"
#include "server/analysis/import/reading.h"
#include "server/analysis/text_lines.h"
#include "server/analysis/view.h"

#define MOST_TYPES 64
#define BLOCK_BYTES (1U << 20)
#define ALIGNMENT 16
/* The unpacked message may take this many times the limit on the file. */
#define UNPACKED_FACTOR 2

/* The message is many small parts that are freed together, and has a limit on its size. */
struct pool {
	FP_ARRAY(uint8_t *) blocks;
	size_t used_bytes, block_bytes; /* of the last */
	size_t bytes_left;
	bool is_full;
};

/* Where a location's frames are in the reader's list, outermost first. */
struct location {
	uint32_t first, count;
};

struct reader {
	struct fp_reading *reading;
	const FpPprof__Profile *message;
	enum fp_metric metrics[MOST_TYPES]; /* FP_METRIC_COUNT for a type that is left out */
	double units[MOST_TYPES];
	struct fp_index functions, mappings; /* their frames, by id */
	struct fp_index location_index;
	FP_ARRAY(struct location) locations;
	FP_ARRAY(uint32_t) frames;
	FP_ARRAY(uint32_t) nodes; /* of the sample before, by depth */
};

static void *allocate(void *context, size_t size)
{
	struct pool *pool = context;

	size = (size + ALIGNMENT) & ~(size_t)(ALIGNMENT - 1);
	if (size > pool->block_bytes - pool->used_bytes) {
		size_t block_bytes = FP_MAX(size, BLOCK_BYTES);

		pool->is_full = block_bytes > pool->bytes_left;
		uint8_t *block = !pool->is_full && fp_array_reserve(&pool->blocks, 1)
		                         ? malloc(block_bytes)
		                         : NULL;
		if (block == NULL) {
			pool->blocks.failed = true;
			return NULL;
		}
		pool->blocks.items[pool->blocks.count++] = block;
		pool->bytes_left -= block_bytes;
		pool->block_bytes = block_bytes;
		pool->used_bytes = 0;
	}
	pool->used_bytes += size;
	return pool->blocks.items[pool->blocks.count - 1] + pool->used_bytes - size;
}

static void release(void *context, void *memory)
{
	(void)context;
	(void)memory;
}

static struct fp_slice text_at(const struct reader *reader, uint64_t index)
{
	const FpPprof__Profile *message = reader->message;

	return index < message->n_strings && message->strings[index].len > 0
	               ? (struct fp_slice){(const char *)message->strings[index].data,
	                                   message->strings[index].len}
	               : fp_slice_of("");
}

static enum fp_metric metric_of(struct fp_slice name, struct fp_slice unit)
{
	static const struct {
		const char *name;
		enum fp_metric metric;
	} others[] = {
		{"sample", FP_METRIC_SAMPLES},
		{"alloc_objects", FP_METRIC_ALLOCATIONS},
		{"alloc_space", FP_METRIC_ALLOCATED_BYTES},
		{"inuse_space", FP_METRIC_MEMORY_BYTES},
		{"space", FP_METRIC_MEMORY_BYTES},
	};
	enum fp_metric metric = fp_metric_named(name);
	bool is_time = fp_time_unit_ns(unit) > 0;

	for (size_t i = 0; i < FP_COUNT_OF(others); i++) {
		metric = fp_slice_equals(name, others[i].name) ? others[i].metric : metric;
	}
	if (metric != FP_METRIC_COUNT && is_time == (fp_metrics[metric].unit == FP_UNIT_TIME)) {
		return metric;
	}
	return is_time ? FP_METRIC_WALL_NS : FP_METRIC_COUNT;
}

static bool read_types(struct reader *reader)
{
	const FpPprof__Profile *message = reader->message;
	struct fp_slice event = {0};
	uint32_t mask = 0;

	if (message->n_types == 0 || message->n_types > MOST_TYPES) {
		return fp_reading_refuse(reader->reading, "there must be 1 to %d sample types",
		                         MOST_TYPES);
	}
	for (size_t i = 0; i < message->n_types; i++) {
		const FpPprof__ValueType *type = message->types[i];
		struct fp_slice unit = text_at(reader, type->unit);
		enum fp_metric metric = metric_of(text_at(reader, type->name), unit);
		/* The type that pprof shows is read whatever it counts. */
		bool is_default = message->default_type != 0 ? type->name == message->default_type
		                                             : i + 1 == message->n_types;

		if (metric == FP_METRIC_COUNT && is_default) {
			metric = FP_METRIC_EVENTS;
			event = text_at(reader, type->name);
		}
		reader->metrics[i] = (mask & FP_BIT(metric)) ? FP_METRIC_COUNT : metric;
		reader->units[i] = FP_MAX(fp_time_unit_ns(unit), 1);
		mask |= metric != FP_METRIC_COUNT ? FP_BIT(metric) : 0;
	}
	fp_reading_start(reader->reading, mask);
	fp_reading_label(reader->reading, "event", event);
	reader->reading->out.profile.start_unix_us = FP_MAX(message->start_unix_ns, 0) / 1000;
	return mask != 0 ||
	       fp_reading_refuse(reader->reading, "its default sample type is not there");
}

/* Code with no symbols goes by its program or library, as it does in pprof. */
static uint32_t frame_of_mapping(struct reader *reader, const FpPprof__Mapping *mapping)
{
	struct fp_slice file = text_at(reader, mapping->file);
	const char *slash = memrchr(file.text, '/', file.size);
	size_t skip = slash != NULL ? (size_t)(slash + 1 - file.text) : 0;
	char name[FP_MAX_LABEL_VALUE_BYTES] = "";

	if (file.size > skip) {
		(void)snprintf(name, sizeof(name), "[%.*s]",
		               (int)FP_MIN(file.size - skip, sizeof(name)), file.text + skip);
	}
	return fp_reading_frame(reader->reading, fp_slice_of(name), fp_slice_of(""), 0, false);
}

static bool read_functions(struct reader *reader)
{
	const FpPprof__Profile *message = reader->message;
	bool ok = fp_index_add(&reader->mappings, 0,
	                       frame_of_mapping(reader, &(FpPprof__Mapping){0})) != FP_NONE;

	for (size_t i = 0; ok && i < message->n_mappings; i++) {
		ok = fp_index_add(&reader->mappings, message->mappings[i]->id,
		                  frame_of_mapping(reader, message->mappings[i])) != FP_NONE;
	}
	for (size_t i = 0; ok && i < message->n_functions; i++) {
		const FpPprof__Function *function = message->functions[i];
		uint32_t line = function->line > 0 && function->line <= INT32_MAX
		                        ? (uint32_t)function->line
		                        : 0;
		uint32_t frame = fp_reading_frame(reader->reading, text_at(reader, function->name),
		                                  text_at(reader, function->file), line, false);

		ok = fp_index_add(&reader->functions, function->id, frame) != FP_NONE;
	}
	return fp_check(reader->reading->error, ok ? FP_OK : FP_NO_MEMORY,
	                reader->reading->file->name);
}

static bool read_location(struct reader *reader, const FpPprof__Location *location)
{
	struct location frames = {(uint32_t)reader->frames.count,
	                          (uint32_t)FP_MAX(location->n_lines, 1)};

	for (uint32_t i = frames.count; i-- > 0;) {
		uint32_t frame =
			location->n_lines > 0
				? fp_index_find(&reader->functions, location->lines[i]->function)
				: fp_index_find(&reader->mappings, location->mapping);
		if (frame == FP_NONE) {
			return fp_reading_refuse(reader->reading,
			                         "a location's function or mapping is not there");
		}
		fp_array_add(&reader->frames, frame);
	}
	uint32_t index = fp_index_add(&reader->location_index, location->id,
	                              (uint32_t)reader->locations.count);
	fp_array_add(&reader->locations, frames);
	return (index != FP_NONE && !reader->frames.failed && !reader->locations.failed) ||
	       fp_check(reader->reading->error, FP_NO_MEMORY, reader->reading->file->name);
}

/* Samples are often in order, so the outer frames that `before` shares are not looked up again. */
static bool read_sample(struct reader *reader, const FpPprof__Sample *sample,
                        const FpPprof__Sample *before, size_t *entries_left)
{
	struct fp_reading *reading = reader->reading;
	const size_t count = sample->n_locations;
	size_t depth = 0;

	while (depth < FP_MIN(count, before->n_locations) &&
	       sample->locations[count - 1 - depth] ==
	               before->locations[before->n_locations - 1 - depth]) {
		depth++;
	}
	uint32_t node = depth > 0 ? reader->nodes.items[depth - 1] : 0;
	for (reader->nodes.count = depth; depth < count; depth++) {
		uint32_t index = fp_index_find(&reader->location_index,
		                               sample->locations[count - 1 - depth]);
		if (index == FP_NONE) {
			return fp_reading_refuse(reading, "a sample's location is not there");
		}
		const struct location *location = &reader->locations.items[index];
		if (__builtin_sub_overflow(*entries_left, location->count, entries_left)) {
			return fp_check(reading->error, FP_TOO_LARGE, reading->file->name);
		}
		for (uint32_t i = 0; i < location->count; i++) {
			node = fp_reading_child(reading, node,
			                        reader->frames.items[location->first + i]);
		}
		fp_array_add(&reader->nodes, node);
	}
	if (!fp_check(reading->error, reader->nodes.failed ? FP_NO_MEMORY : reading->out.status,
	              reading->file->name)) {
		return false;
	}
	if (sample->n_values != reader->message->n_types) {
		return fp_reading_refuse(reading, "a sample does not have one value for each type");
	}
	for (size_t i = 0; i < sample->n_values; i++) {
		if (reader->metrics[i] != FP_METRIC_COUNT) {
			reading->out.profile.self[reader->metrics[i]][node] +=
				(double)sample->values[i] * reader->units[i];
		}
	}
	return true;
}

static bool read_message(struct fp_reading *reading, const FpPprof__Profile *message)
{
	static const FpPprof__Sample nothing;
	struct reader reader = {.reading = reading, .message = message};
	size_t entries_left = FP_MAX_STACK_ENTRIES;
	bool ok = read_types(&reader) && read_functions(&reader);

	for (size_t i = 0; ok && i < message->n_locations; i++) {
		ok = read_location(&reader, message->locations[i]);
	}
	for (size_t i = 0; ok && i < message->n_samples; i++) {
		ok = read_sample(&reader, message->samples[i],
		                 i > 0 ? message->samples[i - 1] : &nothing, &entries_left);
	}
	fp_index_finish(&reader.functions);
	fp_index_finish(&reader.mappings);
	fp_index_finish(&reader.location_index);
	fp_array_finish(&reader.locations);
	fp_array_finish(&reader.frames);
	fp_array_finish(&reader.nodes);
	return ok;
}

/* It has no signature. But it starts with a field of Profile, and its first string is empty. */
bool fp_pprof_recognises(struct fp_slice contents)
{
	static const char first_bytes[] = "\x0a\x12\x1a\x22\x2a\x32\x48\x50\x5a\x60\x70";

	return contents.size > 0 &&
	       memchr(first_bytes, contents.text[0], sizeof(first_bytes) - 1) != NULL &&
	       memmem(contents.text, contents.size, "\x32\x00", 2) != NULL;
}

bool fp_pprof_reads(struct fp_reading *reading)
{
	const struct fp_bytes bytes = reading->input.unread;
	struct pool pool = {.bytes_left = reading->input.max_bytes * UNPACKED_FACTOR};
	FpPprof__Profile *message = fp_pprof__profile__unpack(
		&(ProtobufCAllocator){allocate, release, &pool}, bytes.size, bytes.data);
	bool ok = false;

	if (message != NULL) {
		ok = read_message(reading, message);
	} else if (pool.blocks.failed) {
		fp_check(reading->error, pool.is_full ? FP_TOO_LARGE : FP_NO_MEMORY,
		         reading->file->name);
	} else {
		fp_reading_refuse(reading,
		                  "it starts like a pprof profile, but is damaged or cut short");
	}
	for (size_t i = 0; i < pool.blocks.count; i++) {
		free(pool.blocks.items[i]);
	}
	fp_array_finish(&pool.blocks);
	return ok && fp_reading_deliver(reading);
}
