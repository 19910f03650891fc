/*
 * Turns each stack upside down. Inverted stacks share little, so the result can be as large as
 * all the stacks laid end to end: for a large tree, the faintest paths are not followed to the
 * root.
 */
#include <math.h>
#include <stdlib.h>

#include "server/analysis/mapping.h"
#include "server/analysis/stages.h"
#include "server/analysis/walk.h"

#define MOST_EXACT_ENTRIES 2000000
#define FAINTEST_SHARE 0.00005

/* One stack on its way up. All move a step at a time, so that a new node's weight is known. */
struct climber {
	uint32_t origin;
	uint32_t next; /* the caller to add next */
	float share;   /* its largest of any metric */
};

static uint32_t list_climbers(const struct fp_profile *tree, struct climber *climbers)
{
	uint32_t count = 0;

	for (uint32_t node = 1; node < tree->node_count; node++) {
		if (fp_node_has_value(tree, node)) {
			climbers[count++] = (struct climber){node, node, 0};
		}
	}
	for (int m = 0; m < FP_METRIC_COUNT; m++) {
		const double *self = tree->self[m];
		double sum = 0;

		if (self == NULL || m == FP_METRIC_WALL_SQUARES) {
			continue;
		}
		for (uint32_t i = 0; i < count; i++) {
			sum += fabs(self[climbers[i].origin]);
		}
		for (uint32_t i = 0; sum > 0 && i < count; i++) {
			float share = (float)(fabs(self[climbers[i].origin]) / sum);

			climbers[i].share = FP_MAX(climbers[i].share, share);
		}
	}
	return count;
}

/* Moves each climber up one caller, and returns how many go on. `shares` is room for `count`. */
static uint32_t climb(struct fp_mapping *mapping, struct climber *climbers, uint32_t count,
                      float *shares, float faintest)
{
	static const struct fp_frame others = {
		.name = "{other callers}", .file = "", .kind = FP_FRAME_ENGINE};
	struct fp_builder *out = mapping->to;
	uint32_t first = out->profile.node_count; /* every node of this level is new */
	uint32_t left = 0;

	for (uint32_t i = 0; i < count; i++) {
		shares[i] = 0;
	}
	for (uint32_t i = 0; i < count; i++) {
		uint32_t *end = &mapping->nodes[climbers[i].origin];

		*end = fp_builder_child(out, *end, fp_mapping_frame(mapping, climbers[i].next));
		if (out->status != FP_OK) {
			return 0;
		}
		shares[*end - first] += climbers[i].share;
		climbers[i].next = mapping->from->parent[climbers[i].next];
	}
	for (uint32_t i = 0; i < count; i++) {
		uint32_t *end = &mapping->nodes[climbers[i].origin];

		if (climbers[i].next != 0 && shares[*end - first] < faintest) {
			*end = fp_builder_child(out, *end, fp_builder_frame(out, &others));
		} else if (climbers[i].next != 0) {
			climbers[left++] = climbers[i];
		}
	}
	return left;
}

bool fp_transform_invert(const struct fp_profile *profile, const char *value,
                         struct fp_builder *out, struct fp_error *error)
{
	struct fp_profile tree = *profile;
	struct climber *climbers = fp_array_create(tree.node_count, sizeof(*climbers), error);
	float *shares = fp_array_create(tree.node_count, sizeof(*shares), error);
	struct fp_mapping mapping;
	uint64_t entries = 0;

	(void)value;
	tree.span_count = 0;
	tree.event_count = 0;

	bool ok = climbers != NULL && shares != NULL &&
	          fp_walk_check_size(&tree, &entries, error) &&
	          fp_mapping_init(&mapping, &tree, out, error);
	if (ok) {
		float faintest = entries > MOST_EXACT_ENTRIES ? (float)FAINTEST_SHARE : 0;

		for (uint32_t count = list_climbers(&tree, climbers); count > 0;) {
			count = climb(&mapping, climbers, count, shares, faintest);
		}
		fp_mapping_apply(&mapping);
	}
	free(climbers);
	free(shares);
	return ok;
}
