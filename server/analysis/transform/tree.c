/* The transforms that move nodes: focus, hide and collapse. */
#include <stdlib.h>
#include <string.h>

#include "proto/totals.h"
#include "server/analysis/frames.h"
#include "server/analysis/stages.h"
#include "server/analysis/transform/remap.h"

static bool *match_frames(const struct fp_profile *profile, const char *pattern,
                          struct fp_error *error)
{
	bool *matches = fp_array_create(profile->frame_count, sizeof(*matches), error);

	for (uint32_t frame = 0; matches != NULL && frame < profile->frame_count; frame++) {
		matches[frame] = fp_frame_matches(&profile->frames[frame], pattern);
	}
	return matches;
}

bool fp_transform_focus(const struct fp_profile *profile, const char *value, struct fp_builder *out,
                        struct fp_error *error)
{
	bool *matches = match_frames(profile, value, error);
	struct fp_remap remap;

	if (matches == NULL || !fp_remap_init(&remap, profile, out, error)) {
		free(matches);
		return false;
	}
	remap.nodes[0] = matches[profile->frame[0]] ? 0 : FP_NONE;
	for (uint32_t node = 1; node < profile->node_count; node++) {
		uint32_t parent = remap.nodes[profile->parent[node]];

		if (parent != FP_NONE || matches[profile->frame[node]]) {
			fp_remap_place(&remap, node, parent != FP_NONE ? parent : 0);
		} else {
			remap.nodes[node] = FP_NONE;
		}
	}
	fp_remap_apply(&remap);
	free(matches);
	return true;
}

/* A hidden function's time becomes its caller's, but its calls were never calls of the caller. */
static void take_back_counts(const struct fp_remap *remap, const bool *hidden)
{
	static const enum fp_metric counts[] = {FP_METRIC_CALLS, FP_METRIC_RESUMES,
	                                        FP_METRIC_RETURNS, FP_METRIC_THROWS};
	const struct fp_profile *from = remap->from;

	for (size_t i = 0; i < FP_COUNT_OF(counts) && remap->to->status == FP_OK; i++) {
		const double *old = from->self[counts[i]];

		for (uint32_t node = 1; old != NULL && node < from->node_count; node++) {
			if (hidden[from->frame[node]]) {
				remap->to->profile.self[counts[i]][remap->nodes[node]] -= old[node];
			}
		}
	}
}

bool fp_transform_hide(const struct fp_profile *profile, const char *value, struct fp_builder *out,
                       struct fp_error *error)
{
	struct fp_profile shown = *profile;
	bool *hidden = match_frames(profile, value, error);
	struct fp_remap remap;

	shown.events = fp_array_create(profile->event_count, sizeof(*shown.events), error);
	shown.event_count = 0;

	bool ok =
		hidden != NULL && shown.events != NULL && fp_remap_init(&remap, &shown, out, error);
	if (ok) {
		for (uint32_t i = 0; i < profile->event_count; i++) {
			const struct fp_event *event = &profile->events[i];

			if (event->span != FP_NONE || !hidden[profile->frame[event->node]]) {
				shown.events[shown.event_count++] = *event;
			}
		}
		for (uint32_t node = 1; node < profile->node_count; node++) {
			remap.nodes[node] = remap.nodes[profile->parent[node]];
			if (!hidden[profile->frame[node]]) {
				fp_remap_place(&remap, node, remap.nodes[node]);
			}
		}
		take_back_counts(&remap, hidden);
		fp_remap_apply(&remap);
	}
	free(hidden);
	free(shown.events);
	return ok;
}

bool fp_transform_collapse(const struct fp_profile *profile, const char *value,
                           struct fp_builder *out, struct fp_error *error)
{
	struct fp_remap remap;

	if (strcmp(value, "recursion") != 0) {
		return fp_fail_as(error, FP_FAULT_INPUT, "collapse must be recursion, not \"%s\"",
		                  value);
	}
	if (!fp_remap_init(&remap, profile, out, error)) {
		return false;
	}

	bool *outermost = fp_totals_outermost(profile);
	if (outermost == NULL) {
		fp_remap_finish(&remap);
		return fp_fail(error, "out of memory");
	}
	for (uint32_t node = 1; node < profile->node_count; node++) {
		uint32_t parent = remap.nodes[profile->parent[node]];
		uint32_t frame = fp_remap_frame(&remap, node);
		uint32_t earlier = outermost[node] ? 0 : parent;

		while (earlier != 0 && out->profile.frame[earlier] != frame) {
			earlier = out->profile.parent[earlier];
		}
		remap.nodes[node] = earlier != 0 ? earlier : fp_builder_child(out, parent, frame);
	}
	fp_remap_apply(&remap);
	free(outermost);
	return true;
}
