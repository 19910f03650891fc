#include "server/analysis/report/span_callers.h"

#include <xxhash.h>

#include "proto/lines.h"
#include "server/analysis/frames.h"

#define MOST_HELPERS 2 /* in a row, of those that are found by what they run */

struct search {
	const struct fp_profile *profile;
	uint32_t *depth; /* by node */
	uint32_t *own; /* by node: itself or its nearest caller in the application; else the root */
};

static bool find_own_code(const struct search *search, struct fp_error *error)
{
	const struct fp_profile *profile = search->profile;
	bool *is_own = fp_array_create(profile->frame_count, sizeof(*is_own), error);

	if (is_own == NULL) {
		return false;
	}
	for (uint32_t frame = 0; frame < profile->frame_count; frame++) {
		is_own[frame] = fp_frame_is_own_code(&profile->frames[frame]);
	}
	for (uint32_t node = 1; node < profile->node_count; node++) {
		uint32_t parent = profile->parent[node];

		search->depth[node] = search->depth[parent] + 1;
		search->own[node] = is_own[profile->frame[node]] ? node : search->own[parent];
	}
	free(is_own);
	return true;
}

/* The nearest own code at or above `node`, which is on the span's stack. */
static struct fp_span_caller own_code_from(const struct search *search, const struct fp_span *span,
                                           uint32_t node)
{
	struct fp_reader lines = {.at = span->lines.data, .left = span->lines.size};
	uint32_t own = search->own[node];

	for (uint32_t skip = search->depth[span->node] - search->depth[own];
	     skip > 0 && lines.left > 0; skip--) {
		fp_span_next_line(&lines);
	}
	return (struct fp_span_caller){own, fp_span_next_line(&lines)};
}

static uint64_t key_of(const struct fp_profile *profile, struct fp_span_caller caller)
{
	return fp_path_id(caller.line, fp_node_frame(profile, caller.node)->id);
}

/* What is known of one line that runs statements. */
struct evidence {
	uint64_t first_text, first_caller;
	bool is_helper;
};

/*
 * A line is a helper's if it runs one statement for one caller and another for another: it is
 * given its statements, so it is not where they come from.
 */
static bool skip_helpers(const struct search *search, struct fp_span_caller *callers,
                         struct fp_error *error)
{
	const struct fp_profile *profile = search->profile;
	struct evidence *lines = fp_array_create(profile->span_count, sizeof(*lines), error);
	struct fp_index index = {0};
	bool ok = lines != NULL;

	for (uint32_t i = 0; ok && i < profile->span_count; i++) {
		const struct fp_span *span = &profile->spans[i];
		if (callers[i].line == 0 || span->kind == FP_SPAN_BLOCK) {
			continue;
		}
		uint64_t text = XXH3_64bits(span->text, strlen(span->text));
		uint64_t caller = key_of(
			profile, own_code_from(search, span, profile->parent[callers[i].node]));
		uint32_t first = fp_index_add(&index, key_of(profile, callers[i]), i);
		ok = first != FP_NONE || fp_fail(error, "out of memory");
		if (first == i) {
			lines[i] = (struct evidence){text, caller, false};
		} else if (ok) {
			lines[first].is_helper |= text != lines[first].first_text &&
			                          caller != lines[first].first_caller;
		}
	}
	for (uint32_t i = 0; ok && i < profile->span_count; i++) {
		uint32_t first = fp_index_find(&index, key_of(profile, callers[i]));
		struct fp_span_caller next =
			own_code_from(search, &profile->spans[i], profile->parent[callers[i].node]);

		if (first != FP_NONE && lines[first].is_helper && next.node != 0) {
			callers[i] = next;
		}
	}
	fp_index_finish(&index);
	free(lines);
	return ok;
}

struct fp_span_caller *fp_span_callers(const struct fp_profile *profile, struct fp_error *error)
{
	struct fp_span_caller *callers =
		fp_array_create(profile->span_count, sizeof(*callers), error);
	struct search search = {
		.profile = profile,
		.depth = fp_array_create(profile->node_count, sizeof(uint32_t), error),
		.own = fp_array_create(profile->node_count, sizeof(uint32_t), error),
	};
	bool ok = callers != NULL && search.depth != NULL && search.own != NULL &&
	          find_own_code(&search, error);

	for (uint32_t i = 0; ok && i < profile->span_count; i++) {
		callers[i] = own_code_from(&search, &profile->spans[i], profile->spans[i].node);
	}
	for (int round = 0; ok && round < MOST_HELPERS; round++) {
		ok = skip_helpers(&search, callers, error);
	}
	free(search.depth);
	free(search.own);
	if (!ok) {
		free(callers);
		return NULL;
	}
	return callers;
}
