/*
 * Turns each stack upside down. Inverted stacks share little, so the result can be as large as
 * all the stacks laid end to end: for a large tree, the faintest paths are not followed to the
 * root.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/analysis/stages.h"
#include "server/analysis/transform/remap.h"
#include "server/analysis/walk.h"

#define MOST_EXACT_ENTRIES 2000000
#define FAINTEST_SHARE 0.00005

/* One stack on its way up. All move a step at a time, so that a new node's weight is known. */
struct climber {
	uint32_t origin;
	uint32_t next; /* the caller to add next; FP_NONE for {other callers} */
	uint32_t end;  /* the new node that it has reached */
	float share;   /* its largest of any metric */
};

static uint32_t list_climbers(const struct fp_profile *tree, struct climber *climbers)
{
	uint32_t count = 0;

	for (uint32_t node = 1; node < tree->node_count; node++) {
		if (fp_node_has_value(tree, node)) {
			climbers[count++] = (struct climber){node, node, 0, 0};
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

struct ascent {
	struct fp_remap remap;
	struct climber *climbers; /* those with one `end` are together */
	struct climber *spare;
	uint32_t count;
	float faintest;
	uint32_t *latest; /* the last node that was made for each new frame */
	struct ledge {
		float share;
		uint32_t place; /* first how many climbers go on from it, then where they go */
	} * ledges;             /* for each node of the newest level */
};

/* The children of one node are made in a row, so a frame's latest node is the only one to check. */
static uint32_t step(struct ascent *ascent, const struct climber *climber)
{
	static const struct fp_frame others = {
		.name = "{other callers}", .file = "", .kind = FP_FRAME_ENGINE};
	struct fp_builder *out = ascent->remap.to;
	uint32_t frame = climber->next != FP_NONE ? fp_remap_frame(&ascent->remap, climber->next)
	                                          : fp_builder_frame(out, &others);
	uint32_t *latest = &ascent->latest[frame];

	if (*latest == 0 || out->profile.parent[*latest] != climber->end) {
		*latest = fp_builder_append(out, climber->end, frame);
	}
	return *latest;
}

/* Moves each climber up one caller, and keeps those that go on. */
static void climb(struct ascent *ascent)
{
	const struct fp_builder *out = ascent->remap.to;
	const uint32_t first = out->profile.node_count; /* every node of this level is new */
	struct climber *climbers = ascent->climbers;
	uint32_t left = 0;

	memset(ascent->ledges, 0, ascent->count * sizeof(*ascent->ledges));
	for (struct climber *each = climbers; each < climbers + ascent->count; each++) {
		each->end = step(ascent, each);
		if (out->status != FP_OK) {
			return;
		}
		each->next = each->next != FP_NONE ? ascent->remap.from->parent[each->next] : 0;
		ascent->ledges[each->end - first].share += each->share;
		ascent->ledges[each->end - first].place += each->next != 0;
	}
	for (uint32_t i = 0; i < out->profile.node_count - first; i++) {
		left += ascent->ledges[i].place;
		ascent->ledges[i].place = left - ascent->ledges[i].place;
	}
	for (struct climber *each = climbers; each < climbers + ascent->count; each++) {
		struct ledge *ledge = &ascent->ledges[each->end - first];

		if (each->next == 0) {
			ascent->remap.nodes[each->origin] = each->end;
		} else {
			each->next = ledge->share < ascent->faintest ? FP_NONE : each->next;
			ascent->spare[ledge->place++] = *each;
		}
	}
	ascent->climbers = ascent->spare;
	ascent->spare = climbers;
	ascent->count = left;
}

bool fp_transform_invert(const struct fp_profile *profile, const char *value,
                         struct fp_builder *out, struct fp_error *error)
{
	struct fp_profile tree = *profile;
	struct ascent ascent = {
		.climbers = fp_array_create(tree.node_count, sizeof(struct climber), error),
		.spare = fp_array_create(tree.node_count, sizeof(struct climber), error),
		.latest = fp_array_create(tree.frame_count + 2, sizeof(uint32_t), error),
		.ledges = fp_array_create(tree.node_count, sizeof(struct ledge), error),
	};
	uint64_t entries = 0;

	(void)value;
	tree.span_count = 0;
	tree.event_count = 0;

	bool ok = ascent.climbers != NULL && ascent.spare != NULL && ascent.latest != NULL &&
	          ascent.ledges != NULL && fp_walk_check_size(&tree, &entries, error) &&
	          fp_remap_init(&ascent.remap, &tree, out, error);
	if (ok) {
		ascent.faintest = entries > MOST_EXACT_ENTRIES ? (float)FAINTEST_SHARE : 0;
		ascent.count = list_climbers(&tree, ascent.climbers);
		fp_builder_reserve(out, (uint32_t)FP_MIN(entries + 1, MOST_EXACT_ENTRIES));
		while (ascent.count > 0 && out->status == FP_OK) {
			climb(&ascent);
		}
		fp_remap_apply(&ascent.remap);
	}
	free(ascent.climbers);
	free(ascent.spare);
	free(ascent.latest);
	free(ascent.ledges);
	return ok;
}
