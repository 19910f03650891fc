#include "server/analysis/import/stacks.h"

/* The stacks that run through one node, as a list. */
struct group {
	uint32_t node;
	uint32_t first;
};

/* Where a frame was last seen. */
struct sighting {
	uint32_t parent; /* plus 1 */
	uint32_t group;  /* its index among those still to split */
};

struct placing {
	struct fp_stacks *stacks;
	struct fp_builder *out;
	struct sighting *sightings; /* by frame */
	uint32_t *next;             /* by stack, in its group */
	FP_ARRAY(struct group) groups;
};

void fp_stacks_finish(struct fp_stacks *stacks)
{
	fp_array_finish(&stacks->frames);
	fp_array_finish(&stacks->spans);
}

/* Moves each stack of the group on by one frame, into a group for each callee. */
static void split(struct placing *placing, struct group group)
{
	const uint32_t *frames = placing->stacks->frames.items;

	for (uint32_t stack = group.first, next = 0; stack != FP_NONE; stack = next) {
		struct fp_stack_span *span = &placing->stacks->spans.items[stack];

		next = placing->next[stack];
		span->node = group.node;
		if (span->at == span->end) {
			continue;
		}

		uint32_t frame = frames[span->at++];
		struct sighting *seen = &placing->sightings[frame];
		if (seen->parent != group.node + 1) {
			*seen = (struct sighting){group.node + 1, (uint32_t)placing->groups.count};
			placing->groups.items[placing->groups.count++] = (struct group){
				fp_builder_append(placing->out, group.node, frame), FP_NONE};
		}
		placing->next[stack] = placing->groups.items[seen->group].first;
		placing->groups.items[seen->group].first = stack;
	}
}

enum fp_status fp_stacks_place(struct fp_stacks *stacks, struct fp_builder *out)
{
	const uint32_t count = (uint32_t)stacks->spans.count;
	struct placing placing = {
		.stacks = stacks,
		.out = out,
		.sightings = calloc(out->profile.frame_count, sizeof(struct sighting)),
		.next = calloc(count + 1, sizeof(uint32_t)),
	};
	/* No two groups share a stack, so there are never more groups than stacks. */
	bool ok = !stacks->frames.failed && !stacks->spans.failed && placing.sightings != NULL &&
	          placing.next != NULL && fp_array_reserve(&placing.groups, count + 1);

	for (uint32_t stack = 0; ok && stack < count; stack++) {
		placing.next[stack] = stack + 1 < count ? stack + 1 : FP_NONE;
	}
	if (ok && count > 0) {
		/* Pages that are never touched cost nothing, where growing copies. */
		fp_builder_reserve(out, (uint32_t)FP_MIN(stacks->frames.count + 1, FP_MAX_NODES));
		placing.groups.items[placing.groups.count++] = (struct group){0, 0};
	}
	while (placing.groups.count > 0 && out->status == FP_OK) {
		split(&placing, placing.groups.items[--placing.groups.count]);
	}
	free(placing.sightings);
	free(placing.next);
	fp_array_finish(&placing.groups);
	return ok ? out->status : FP_NO_MEMORY;
}
