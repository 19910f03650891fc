/* The work that transforms share: each says only where a node of the old tree goes in the new. */
#ifndef FP_SERVER_ANALYSIS_TRANSFORM_REMAP_H
#define FP_SERVER_ANALYSIS_TRANSFORM_REMAP_H

#include "server/analysis/view.h"

struct fp_remap {
	const struct fp_profile *from;
	struct fp_builder *to;
	uint32_t *nodes; /* the new node for each old one, or FP_NONE to leave it out; at first 0 */
	uint32_t *frames; /* the new frame for each old one, or FP_NONE until it is needed */
};

/* Starts `to` unless it has a tree already. On failure there is nothing to finish. */
bool fp_remap_init(struct fp_remap *remap, const struct fp_profile *from, struct fp_builder *to,
                   struct fp_error *error);
void fp_remap_finish(struct fp_remap *remap);

/* The new frame for the old `node`: a copy of its own, unless `frames` names another. */
uint32_t fp_remap_frame(struct fp_remap *remap, uint32_t node);

/* Maps `node` to the like-named child of the new node `parent`. */
void fp_remap_place(struct fp_remap *remap, uint32_t node, uint32_t parent);

/* Maps every node to the same path in the new tree. `frames` must keep functions apart. */
void fp_remap_place_all(struct fp_remap *remap);

/* Moves the values, spans and events, and finishes the mapping. */
void fp_remap_apply(struct fp_remap *remap);

#endif
