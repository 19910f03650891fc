#include "proto/builder.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "proto/builder_keys.h"

#define NODES_AHEAD 8

static uint32_t fail(struct fp_builder *builder, enum fp_status status)
{
	if (builder->status == FP_OK) {
		builder->status = status;
	}
	return 0;
}

static const char *copy_text(struct fp_builder *builder, const char *text)
{
	if (text == NULL || *text == '\0') {
		return "";
	}
	const char *copy = fp_arena_copy(&builder->strings, text);
	if (copy == NULL) {
		fail(builder, FP_NO_MEMORY);
		return "";
	}
	return copy;
}

static struct fp_bytes copy_bytes(struct fp_builder *builder, struct fp_bytes bytes)
{
	const uint8_t *copy =
		bytes.size > 0 ? fp_arena_copy_bytes(&builder->strings, bytes.data, bytes.size)
			       : NULL;

	if (copy == NULL && bytes.size > 0) {
		fail(builder, FP_NO_MEMORY);
	}
	return (struct fp_bytes){copy, copy != NULL ? bytes.size : 0};
}

void fp_builder_trim(struct fp_builder *builder)
{
	fp_index_finish(&builder->node_index);
	fp_index_finish(&builder->span_shortcuts);
	fp_buffer_finish(&builder->add_maps);
	fp_buffer_finish(&builder->merge_maps);
	fp_buffer_finish(&builder->main_calls);
	builder->indexed_count = 0;
}

void fp_builder_finish(struct fp_builder *builder)
{
	fp_builder_trim(builder);
	free(builder->profile.parent);
	free(builder->profile.frame);
	free(builder->profile.call_line);
	free(builder->paths);
	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		free(builder->profile.self[metric]);
	}
	fp_arena_finish(&builder->strings);
	fp_index_finish(&builder->frame_index);
	fp_index_finish(&builder->file_index);
	fp_index_finish(&builder->span_index);
	fp_buffer_finish(&builder->frames);
	fp_buffer_finish(&builder->spans);
	fp_buffer_finish(&builder->events);
	fp_buffer_finish(&builder->failures);
	fp_buffer_finish(&builder->lines);
	fp_index_finish(&builder->line_index);
	*builder = (struct fp_builder){0};
}

/* Returns the array as it was if there is no memory. */
static void *resize(struct fp_builder *builder, void *array, size_t size)
{
	void *resized = realloc(array, size);
	if (resized == NULL) {
		fail(builder, FP_NO_MEMORY);
		return array;
	}
	return resized;
}

static void resize_nodes(struct fp_builder *builder, uint32_t capacity, uint32_t metric_mask)
{
	struct fp_profile *profile = &builder->profile;

	profile->parent = resize(builder, profile->parent, capacity * sizeof(uint32_t));
	builder->paths = resize(builder, builder->paths, capacity * sizeof(uint64_t));
	profile->frame = resize(builder, profile->frame, capacity * sizeof(uint32_t));
	if (profile->call_line != NULL) {
		profile->call_line =
			resize(builder, profile->call_line, capacity * sizeof(uint32_t));
	}
	for (int metric = 0; metric < FP_METRIC_COUNT; metric++) {
		if (metric_mask & FP_BIT(metric)) {
			profile->self[metric] =
				resize(builder, profile->self[metric], capacity * sizeof(double));
		}
	}
	builder->node_capacity = capacity;
}

uint32_t fp_builder_append(struct fp_builder *builder, uint32_t parent, uint32_t frame)
{
	struct fp_profile *profile = &builder->profile;
	uint32_t node = profile->node_count;

	if (node == FP_MAX_NODES) {
		return fail(builder, FP_TOO_LARGE);
	}
	if (node == builder->node_capacity && builder->status == FP_OK) {
		resize_nodes(builder, 2 * node, fp_profile_metrics(profile));
	}
	if (builder->status != FP_OK) {
		return 0;
	}
	profile->parent[node] = parent;
	profile->frame[node] = frame;
	if (profile->call_line != NULL) {
		profile->call_line[node] = FP_NONE;
	}
	for (uint32_t left = builder->started_metrics; left != 0; left &= left - 1) {
		double *column = profile->self[__builtin_ctz(left)];
		if (column != NULL) {
			column[node] = 0;
		}
	}
	return profile->node_count++;
}

void fp_builder_start(struct fp_builder *builder, const struct fp_profile *like,
                      uint32_t metric_mask)
{
	struct fp_profile *profile = &builder->profile;
	const struct fp_frame root = {.name = FP_NAME_MAIN, .file = "", .kind = FP_FRAME_ENGINE};

	*profile = (struct fp_profile){
		.kind = like->kind,
		.flags = like->flags,
		.start_unix_us = like->start_unix_us,
		.http_status = like->http_status,
		.method = copy_text(builder, like->method),
		.trace_request = like->trace_request,
		.trace = like->trace,
		.counter_mask = like->counter_mask,
		.script = like->script != NULL ? copy_text(builder, like->script) : NULL,
	};
	memcpy(profile->id, like->id, sizeof(profile->id));
	memcpy(profile->counters, like->counters, sizeof(profile->counters));
	for (uint32_t i = 0; i < like->label_count; i++) {
		fp_builder_label(builder, like->labels[i].key, like->labels[i].value);
	}
	for (uint32_t i = 0; i < like->failure_count; i++) {
		fp_builder_failure(builder, &like->failures[i]);
	}
	builder->started_metrics = metric_mask;
	resize_nodes(builder, 16, metric_mask);
	if (like->call_line != NULL) {
		fp_builder_use_lines(builder);
	}
	fp_builder_append(builder, 0, fp_builder_frame(builder, &root));
}

void fp_builder_reserve(struct fp_builder *builder, uint32_t node_count)
{
	if (builder->status == FP_OK && node_count > builder->node_capacity) {
		resize_nodes(builder, node_count, fp_profile_metrics(&builder->profile));
	}
}

void fp_builder_expect(struct fp_builder *builder, uint32_t node_count)
{
	if (builder->profile.node_count > 0) {
		fp_builder_reserve(builder, node_count + node_count / 8);
		fp_index_reserve(&builder->node_index, node_count); /* failing here does no harm */
	}
}

void fp_builder_index(struct fp_builder *builder)
{
	const struct fp_profile *profile = &builder->profile;
	const uint32_t count = profile->node_count;
	const uint32_t first = FP_MAX(builder->indexed_count, 1);

	if (builder->status != FP_OK || builder->indexed_count == count) {
		return;
	}
	if (!fp_index_reserve(&builder->node_index, count)) {
		fail(builder, FP_NO_MEMORY);
		return;
	}
	builder->paths[0] = 0;
	for (uint32_t node = first; node < count; node++) {
		builder->paths[node] = fp_path_id(builder->paths[profile->parent[node]],
		                                  profile->frames[profile->frame[node]].id);
	}
	for (uint32_t node = first; node < count; node++) {
		fp_index_prefetch(&builder->node_index,
		                  builder->paths[FP_MIN(node + NODES_AHEAD, count - 1)]);
		fp_index_add(&builder->node_index, builder->paths[node], node);
	}
	builder->indexed_count = count;
}

/* Frames in one file share one copy of its name. */
static const char *share_file(struct fp_builder *builder, const char *file, uint32_t frame)
{
	uint32_t first = fp_index_add(&builder->file_index, fp_file_id(file), frame);

	return first < frame ? builder->profile.frames[first].file : copy_text(builder, file);
}

/* Where `key` is, which is `count` if it is new. */
static uint32_t place(struct fp_builder *builder, struct fp_index *index, uint64_t key,
                      uint32_t count, uint32_t limit)
{
	uint32_t position = builder->status == FP_OK ? fp_index_add(index, key, count) : FP_NONE;

	if (position >= limit) {
		return fail(builder, position == FP_NONE ? FP_NO_MEMORY : FP_TOO_LARGE);
	}
	return position;
}

uint32_t fp_builder_frame(struct fp_builder *builder, const struct fp_frame *frame)
{
	struct fp_profile *profile = &builder->profile;
	struct fp_frame copy = *frame;

	if (copy.id == 0) {
		copy.id = fp_frame_id(frame->kind, frame->name, frame->file);
	}
	uint32_t index =
		place(builder, &builder->frame_index, copy.id, profile->frame_count, FP_MAX_FRAMES);
	if (index < profile->frame_count || builder->status != FP_OK) {
		return index;
	}
	copy.name = copy_text(builder, copy.name);
	copy.file = share_file(builder, copy.file, index);
	fp_write(&builder->frames, &copy, sizeof(copy));
	profile->frames = (struct fp_frame *)builder->frames.data;
	return builder->frames.failed ? fail(builder, FP_NO_MEMORY) : profile->frame_count++;
}

uint32_t fp_builder_child(struct fp_builder *builder, uint32_t parent, uint32_t frame)
{
	if (builder->indexed_count != builder->profile.node_count) {
		fp_builder_index(builder);
	}
	if (builder->status != FP_OK) {
		return 0;
	}
	return fp_builder_child_at(
		builder, parent, frame,
		fp_path_id(builder->paths[parent], builder->profile.frames[frame].id));
}

uint32_t fp_builder_child_at(struct fp_builder *builder, uint32_t parent, uint32_t frame,
                             uint64_t path)
{
	uint32_t count = builder->profile.node_count;
	uint32_t node = place(builder, &builder->node_index, path, count, FP_MAX_NODES);
	if (node == count && fp_builder_append(builder, parent, frame) == count) {
		builder->paths[builder->indexed_count++] = path;
	}
	return builder->status == FP_OK ? node : 0;
}

uint64_t fp_span_hash(const struct fp_span *span)
{
	uint64_t lines = span->lines.size > 0 ? XXH3_64bits(span->lines.data, span->lines.size) : 0;

	return XXH3_64bits(span->text, strlen(span->text)) + lines * FP_HASH_MULTIPLIER +
	       span->kind;
}

uint32_t fp_builder_span(struct fp_builder *builder, const struct fp_span *span)
{
	return fp_builder_hashed_span(builder, span, fp_span_hash(span));
}

uint32_t fp_builder_hashed_span(struct fp_builder *builder, const struct fp_span *span,
                                uint64_t hash)
{
	struct fp_profile *profile = &builder->profile;
	uint32_t index = place(builder, &builder->span_index, fp_span_key(hash, span->node),
	                       profile->span_count, FP_MAX_SPANS);

	if (builder->status != FP_OK) {
		return 0;
	}
	if (index < profile->span_count) {
		fp_span_add(&profile->spans[index], span);
		return index;
	}
	struct fp_span copy = *span;
	copy.text = copy_text(builder, span->text);
	copy.lines = copy_bytes(builder, span->lines);
	fp_write(&builder->spans, &copy, sizeof(copy));
	profile->spans = (struct fp_span *)builder->spans.data;
	return builder->spans.failed ? fail(builder, FP_NO_MEMORY) : profile->span_count++;
}

void fp_builder_use_lines(struct fp_builder *builder)
{
	struct fp_profile *profile = &builder->profile;

	if (profile->call_line == NULL && builder->status == FP_OK) {
		profile->call_line = calloc(builder->node_capacity, sizeof(uint32_t));
		builder->status = profile->call_line != NULL ? FP_OK : FP_NO_MEMORY;
	}
}

void fp_builder_line(struct fp_builder *builder, const struct fp_line *line)
{
	struct fp_profile *profile = &builder->profile;

	if (builder->status != FP_OK || (!line->is_call && line->line == 0)) {
		return;
	}
	uint32_t *call_line = &profile->call_line[line->node];
	if (line->is_call && (*call_line == FP_NONE || *call_line == line->line)) {
		*call_line = line->line;
		return;
	}
	/* Similar profiles list their lines in the same order, which saves most look-ups. */
	const uint64_t key = fp_line_key(line->node, line->line, line->is_call);
	uint32_t index = builder->next_line;
	if (index >= profile->line_count ||
	    key != fp_line_key(profile->lines[index].node, profile->lines[index].line,
	                       profile->lines[index].is_call)) {
		index = place(builder, &builder->line_index, key, profile->line_count,
		              FP_MAX_LINES);
	}
	builder->next_line = index + 1;
	if (builder->status == FP_OK && index < profile->line_count) {
		for (int i = 0; i < FP_LINE_VALUE_COUNT; i++) {
			profile->lines[index].values[i] += line->values[i];
		}
	} else if (builder->status == FP_OK) {
		fp_write(&builder->lines, line, sizeof(*line));
		profile->lines = (struct fp_line *)builder->lines.data;
		profile->line_count += builder->lines.failed ? fail(builder, FP_NO_MEMORY) : 1;
	}
}

void fp_builder_failure(struct fp_builder *builder, const struct fp_failure *failure)
{
	struct fp_profile *profile = &builder->profile;
	struct fp_failure copy = *failure;
	struct fp_failure *known = fp_failure_find(profile, &copy);

	/* The last places are kept for one {overflow} of each kind, so that the counts stay exact.
	 */
	if (known == NULL && profile->failure_count >= FP_MAX_FAILURES - FP_FAILURE_KIND_COUNT) {
		copy = (struct fp_failure){.kind = failure->kind,
		                           .class_name = FP_NAME_OVERFLOW,
		                           .file = "",
		                           .count = failure->count};
		known = fp_failure_find(profile, &copy);
	}
	if (known != NULL) {
		known->count += copy.count;
		return;
	}
	copy.class_name = copy_text(builder, copy.class_name);
	copy.file = copy_text(builder, copy.file);
	copy.stack = copy_bytes(builder, copy.stack);
	fp_write(&builder->failures, &copy, sizeof(copy));
	profile->failures = (struct fp_failure *)builder->failures.data;
	if (builder->failures.failed) {
		fail(builder, FP_NO_MEMORY);
	} else {
		profile->failure_count++;
	}
}

void fp_builder_script(struct fp_builder *builder, const char *script)
{
	builder->profile.script = copy_text(builder, script);
}

void fp_builder_label(struct fp_builder *builder, const char *key, const char *value)
{
	struct fp_profile *profile = &builder->profile;
	uint32_t at = 0;

	while (at < profile->label_count && strcmp(profile->labels[at].key, key) != 0) {
		at++;
	}
	if (at == FP_MAX_LABELS) {
		fail(builder, FP_TOO_LARGE);
		return;
	}
	if (at == profile->label_count) {
		profile->labels[profile->label_count++].key = copy_text(builder, key);
	}
	profile->labels[at].value = copy_text(builder, value);
}
