/* Reads pprof's protocol buffer. */
#include <stdlib.h>

#include "proto/array.h"
#include "server/analysis/import/pprof.pb-c.h"
#include "server/analysis/import/reading.h"
#include "server/analysis/import/stacks.h"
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
	uint64_t id;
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
	struct fp_stacks stacks;
	FP_ARRAY(double) values; /* of each sample in turn, for the types that are read */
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

static void finish_pool(struct pool *pool)
{
	for (size_t i = 0; i < pool->blocks.count; i++) {
		free(pool->blocks.items[i]);
	}
	fp_array_finish(&pool->blocks);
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
	struct location frames = {location->id, (uint32_t)reader->frames.count,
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

static const struct location *find_location(const struct reader *reader, uint64_t id)
{
	/* Most writers number them from 1. */
	if (id - 1 < reader->locations.count && reader->locations.items[id - 1].id == id) {
		return &reader->locations.items[id - 1];
	}

	uint32_t index = fp_index_find(&reader->location_index, id);
	return index != FP_NONE ? &reader->locations.items[index] : NULL;
}

static bool read_sample(struct reader *reader, const FpPprof__Sample *sample)
{
	struct fp_reading *reading = reader->reading;
	struct fp_stacks *stacks = &reader->stacks;
	struct fp_stack_span span = {.at = (uint32_t)stacks->frames.count};

	if (sample->n_values != reader->message->n_types) {
		return fp_reading_refuse(reading, "a sample does not have one value for each type");
	}
	for (size_t i = sample->n_locations; i-- > 0;) {
		const struct location *location = find_location(reader, sample->locations[i]);
		if (location == NULL) {
			return fp_reading_refuse(reading, "a sample's location is not there");
		}
		if (stacks->frames.count + location->count >
		    reading->input.max_bytes / sizeof(uint32_t)) {
			return fp_check(reading->error, FP_TOO_LARGE, reading->file->name);
		}
		if (stacks->frames.count + location->count > stacks->frames.capacity &&
		    !fp_array_reserve(&stacks->frames, location->count)) {
			return fp_check(reading->error, FP_NO_MEMORY, reading->file->name);
		}
		for (uint32_t k = 0; k < location->count; k++) {
			stacks->frames.items[stacks->frames.count++] =
				reader->frames.items[location->first + k];
		}
	}
	span.end = (uint32_t)stacks->frames.count;
	while (span.at < span.end && stacks->frames.items[span.at] == 0) {
		span.at++;
	}
	fp_array_add(&stacks->spans, span);
	for (size_t i = 0; i < sample->n_values; i++) {
		if (reader->metrics[i] != FP_METRIC_COUNT) {
			fp_array_add(&reader->values, (double)sample->values[i] * reader->units[i]);
		}
	}
	return true;
}

static bool refuse_unpacking(struct fp_reading *reading, const struct pool *pool)
{
	return pool->blocks.failed
	               ? fp_check(reading->error, pool->is_full ? FP_TOO_LARGE : FP_NO_MEMORY,
	                          reading->file->name)
	               : fp_reading_refuse(
				 reading,
				 "it starts like a pprof profile, but is damaged or cut short");
}

static bool read_samples(struct reader *reader)
{
	const FpPprof__Profile *message = reader->message;
	struct fp_reading *reading = reader->reading;
	struct pool pool = {.bytes_left = reading->input.max_bytes};
	ProtobufCAllocator allocator = {allocate, release, &pool};
	bool ok = true;

	for (size_t i = 0; ok && i < message->n_samples; i++) {
		const ProtobufCBinaryData *bytes = &message->samples[i];
		const FpPprof__Sample *sample =
			fp_pprof__sample__unpack(&allocator, bytes->len, bytes->data);

		ok = sample != NULL ? read_sample(reader, sample)
		                    : refuse_unpacking(reading, &pool);
		pool.used_bytes = 0;
	}
	finish_pool(&pool);
	return ok;
}

static bool build_tree(struct reader *reader)
{
	struct fp_reading *reading = reader->reading;
	const double *value = reader->values.items;
	enum fp_status status = reader->values.failed ? FP_NO_MEMORY : reading->out.status;

	status = status == FP_OK ? fp_stacks_place(&reader->stacks, &reading->out) : status;
	for (size_t i = 0; status == FP_OK && i < reader->stacks.spans.count; i++) {
		for (size_t type = 0; type < reader->message->n_types; type++) {
			if (reader->metrics[type] != FP_METRIC_COUNT) {
				reading->out.profile.self[reader->metrics[type]]
							 [reader->stacks.spans.items[i].node] +=
					*value++;
			}
		}
	}
	return fp_check(reading->error, status, reading->file->name);
}

static bool read_message(struct fp_reading *reading, const FpPprof__Profile *message)
{
	struct reader reader = {.reading = reading, .message = message};
	bool ok = read_types(&reader) && read_functions(&reader);

	for (size_t i = 0; ok && i < message->n_locations; i++) {
		ok = read_location(&reader, message->locations[i]);
	}
	/* An entry of a stack takes at least a byte, so this is rarely outgrown. */
	(void)fp_array_reserve(&reader.stacks.frames,
	                       FP_MIN(reading->input.unread.size, FP_MAX_NODES));
	ok = ok && read_samples(&reader) && build_tree(&reader);
	fp_index_finish(&reader.functions);
	fp_index_finish(&reader.mappings);
	fp_index_finish(&reader.location_index);
	fp_array_finish(&reader.locations);
	fp_array_finish(&reader.frames);
	fp_array_finish(&reader.values);
	fp_stacks_finish(&reader.stacks);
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
	bool ok =
		message != NULL ? read_message(reading, message) : refuse_unpacking(reading, &pool);

	finish_pool(&pool);
	return ok && fp_reading_deliver(reading);
}
