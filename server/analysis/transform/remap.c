#include "server/analysis/transform/remap.h"

#include <stdlib.h>
#include <string.h>

bool fp_remap_init(struct fp_remap *remap, const struct fp_profile *from, struct fp_builder *to,
                   struct fp_error *error)
{
	*remap = (struct fp_remap){
		.from = from,
		.to = to,
		.nodes = fp_array_create(from->node_count, sizeof(uint32_t), error),
		.frames = fp_array_create(from->frame_count, sizeof(uint32_t), error),
	};
	if (to->profile.node_count == 0 && to->status == FP_OK) {
		fp_builder_start(to, from, fp_profile_metrics(from));
	}
	if (remap->nodes == NULL || remap->frames == NULL ||
	    !fp_check(error, to->status, "cannot transform the profile")) {
		fp_remap_finish(remap);
		return false;
	}
	memset(remap->frames, 0xff, from->frame_count * sizeof(uint32_t));
	return true;
}

void fp_remap_finish(struct fp_remap *remap)
{
	free(remap->nodes);
	free(remap->frames);
	*remap = (struct fp_remap){0};
}

uint32_t fp_remap_frame(struct fp_remap *remap, uint32_t node)
{
	uint32_t *frame = &remap->frames[remap->from->frame[node]];

	if (*frame == FP_NONE) {
		*frame = fp_builder_frame(remap->to, fp_node_frame(remap->from, node));
	}
	return *frame;
}

void fp_remap_place(struct fp_remap *remap, uint32_t node, uint32_t parent)
{
	remap->nodes[node] = fp_builder_child(remap->to, parent, fp_remap_frame(remap, node));
}

void fp_remap_place_all(struct fp_remap *remap)
{
	const struct fp_profile *to = &remap->to->profile;
	const bool is_first = to->node_count == 1;

	fp_builder_reserve(remap->to, remap->from->node_count);
	for (uint32_t node = 1; node < remap->from->node_count; node++) {
		uint32_t parent = remap->nodes[remap->from->parent[node]];
		uint32_t frame = fp_remap_frame(remap, node);
		uint32_t next = remap->nodes[node - 1] + 1;

		if (is_first) {
			next = fp_builder_append(remap->to, parent, frame);
		} else if (next >= to->node_count || to->parent[next] != parent ||
		           to->frame[next] != frame) {
			/* Similar trees list their paths in the same order, so this look-up is
			 * rare. */
			next = fp_builder_child(remap->to, parent, frame);
		}
		remap->nodes[node] = next;
	}
}

void fp_remap_apply(struct fp_remap *remap)
{
	fp_builder_add_mapped(remap->to, remap->from, remap->nodes);
	fp_remap_finish(remap);
}
