#include "server/analysis/diff/names.h"

#include "server/analysis/transform/remap.h"

bool fp_names_are_foreign(const struct fp_merge_set *merge_set)
{
	for (uint32_t i = 0; i < merge_set->part_count; i++) {
		if (merge_set->parts[i].profile.flags & FP_FLAG_FOREIGN) {
			return true;
		}
	}
	return false;
}

static bool identify(struct fp_builder *part, struct fp_error *error)
{
	struct fp_builder renamed = {0};
	struct fp_remap remap;
	bool ok = fp_remap_init(&remap, &part->profile, &renamed, error);

	for (uint32_t i = 0; ok && i < part->profile.frame_count; i++) {
		struct fp_frame frame = part->profile.frames[i];

		if (frame.kind != FP_FRAME_ENGINE) {
			frame.id = fp_frame_id(FP_FRAME_USER, frame.name, "");
		}
		remap.frames[i] = fp_builder_frame(&renamed, &frame);
	}
	for (uint32_t node = 1; ok && node < part->profile.node_count; node++) {
		fp_remap_place(&remap, node, remap.nodes[part->profile.parent[node]]);
	}
	if (ok) {
		fp_remap_apply(&remap);
	}
	fp_builder_finish(part);
	*part = renamed;
	return ok && fp_check(error, part->status, "cannot match the functions");
}

bool fp_names_identify(struct fp_merge_set *merge_set, struct fp_error *error)
{
	for (uint32_t i = 0; i < merge_set->part_count; i++) {
		if (!identify(&merge_set->parts[i], error)) {
			return false;
		}
	}
	return true;
}
