#include "server/analysis/diff/closures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/analysis/diff/stratified_pair.h"

/* Beyond this many pairs in one file, closures are matched by line alone. */
#define MOST_PAIRS (1U << 22)

/* With this many samples, what a closure seems to cost counts for half. */
#define FEW_SAMPLES 5

struct closure {
	const struct fp_frame *frame;
	uint64_t callers; /* a bit for each, by its id */
	double cost;      /* for each request, with its callees */
	double samples;   /* with its callees; infinite in a trace */
};

struct closures {
	struct closure *list; /* by file, then line */
	uint32_t count;
};

static bool is_closure(const struct fp_frame *frame)
{
	return frame->line > 0 && (strncmp(frame->name, "{closure:", strlen("{closure:")) == 0 ||
	                           strstr(frame->name, "@anonymous:") != NULL ||
	                           strstr(frame->name, "@embed:") != NULL);
}

/* "" for a closure, and ":name" for a method of an anonymous class. */
static const char *method_of(const struct fp_frame *frame)
{
	return frame->name[0] == '{' ? "" : strrchr(frame->name, ':');
}

static bool has_id(struct closures closures, uint64_t id)
{
	for (uint32_t i = 0; i < closures.count; i++) {
		if (closures.list[i].frame->id == id) {
			return true;
		}
	}
	return false;
}

static int in_file_order(const void *left, const void *right)
{
	const struct fp_frame *a = ((const struct closure *)left)->frame;
	const struct fp_frame *b = ((const struct closure *)right)->frame;
	int by_file = strcmp(a->file, b->file);
	int by_line = (a->line > b->line) - (a->line < b->line);

	/* On one line, the first closure's name is the shortest, and the others end in #2, #3... */
	int by_size = (int)strlen(a->name) - (int)strlen(b->name);

	return by_file != 0   ? by_file
	       : by_line != 0 ? by_line
	       : by_size != 0 ? by_size
	                      : strcmp(a->name, b->name);
}

static bool list_closures(struct closures *closures, const struct fp_profile *profile,
                          struct fp_error *error)
{
	struct closure *list = fp_array_create(profile->frame_count, sizeof(*list), error);
	double *total = fp_node_totals(profile, FP_METRIC_WALL_NS, error);
	bool is_sampled = profile->self[FP_METRIC_SAMPLES] != NULL;
	double *samples = is_sampled ? fp_node_totals(profile, FP_METRIC_SAMPLES, error) : NULL;

	*closures = (struct closures){.list = list};
	if (list == NULL || total == NULL || (is_sampled && samples == NULL)) {
		free(samples);
		free(total);
		return false;
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		list[i].frame = is_closure(&profile->frames[i]) ? &profile->frames[i] : NULL;
	}
	for (uint32_t node = 1; node < profile->node_count; node++) {
		struct closure *closure = &list[profile->frame[node]];
		uint32_t caller = profile->frame[profile->parent[node]];

		if (closure->frame != NULL) {
			/* A caller that is a closure may have moved too, so those share one bit. */
			closure->callers |= list[caller].frame != NULL
			                            ? 1
			                            : 2ULL << (profile->frames[caller].id % 63);
			closure->cost += total[node] / fp_profile_requests(profile);
			closure->samples += is_sampled ? samples[node] : INFINITY;
		}
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		if (list[i].callers != 0) {
			list[closures->count++] = list[i];
		}
	}
	qsort(list, closures->count, sizeof(*list), in_file_order);
	free(samples);
	free(total);
	return true;
}

/*
 * How much speaks for two closures being one; 0 if they can't be. Rare ones come and go with the
 * luck of sampling, so they must not outvote a busy one that is where it was.
 */
static float likeness(const struct closure *old, const struct closure *new)
{
	bool stayed = old->frame->id == new->frame->id;
	double larger = fmax(old->cost, new->cost);
	double trust = 1 / (1 + FEW_SAMPLES / fmax(fmin(old->samples, new->samples), 1));

	if (!stayed && ((old->callers & new->callers) == 0 ||
	                strcmp(method_of(old->frame), method_of(new->frame)) != 0)) {
		return 0;
	}
	return (float)(trust * ((stayed ? 1.5 : 1) +
	                        (larger > 0 ? fmin(old->cost, new->cost) / larger : 1)));
}

static bool add_rename(struct fp_renames *renames, uint64_t old_id, const struct fp_frame *frame)
{
	uint32_t position = fp_index_add(&renames->index, old_id, renames->index.count);

	fp_array_add(&renames->frames, *frame);
	return position != FP_NONE && !renames->frames.failed;
}

/*
 * Pairs the closures of one file so that they keep their order and are most alike, as a text diff
 * pairs lines. `best` holds the top score for each pair of prefixes.
 */
static bool align(struct fp_renames *renames, struct closures old, struct closures new)
{
	size_t width = new.count + 1;
	float *best = calloc((old.count + 1) * width, sizeof(*best));
	bool ok = best != NULL;

	for (size_t i = 1; ok && i <= old.count; i++) {
		for (size_t j = 1; j <= new.count; j++) {
			float paired = best[(i - 1) * width + j - 1] +
			               likeness(&old.list[i - 1], &new.list[j - 1]);

			best[i * width + j] = fmaxf(
				paired, fmaxf(best[(i - 1) * width + j], best[i * width + j - 1]));
		}
	}
	for (size_t i = old.count, j = new.count; ok &&i > 0;) {
		const struct fp_frame *frame = old.list[i - 1].frame;

		if (j > 0 && best[i * width + j] == best[i * width + j - 1]) {
			j--;
		} else if (best[i * width + j] == best[(i - 1) * width + j]) {
			/* It is gone, and must not be taken for one that has moved onto its line.
			 */
			struct fp_frame gone = *frame;

			gone.id = ~frame->id;
			if (has_id(new, frame->id)) {
				ok = add_rename(renames, frame->id, &gone);
			}
			i--;
		} else {
			ok = add_rename(renames, frame->id, new.list[j - 1].frame);
			i--;
			j--;
		}
	}
	free(best);
	return ok;
}

/* Takes the closures of `file` off the front, and drops those of earlier files. */
static struct closures take_file(struct closures *rest, const char *file)
{
	struct closures taken = {rest->list, 0};

	for (; rest->count > 0; rest->list++, rest->count--) {
		int order = strcmp(rest->list->frame->file, file);

		if (order > 0) {
			break;
		}
		taken.list += order < 0;
		taken.count += order == 0;
	}
	return taken;
}

static bool is_same_release(const struct fp_profile *before, const struct fp_profile *after)
{
	const char *release = fp_label_find(before->labels, before->label_count, "release");

	return release[0] != '\0' &&
	       strcmp(release, fp_label_find(after->labels, after->label_count, "release")) == 0;
}

bool fp_renames_init(struct fp_renames *renames, const struct fp_profile *before,
                     const struct fp_profile *after, struct fp_error *error)
{
	struct closures all_old = {0};
	struct closures all_new = {0};

	*renames = (struct fp_renames){0};
	/* Sampling misses rare closures, so within one release a "move" would be a mistake. */
	if (before->self[FP_METRIC_WALL_NS] == NULL || after->self[FP_METRIC_WALL_NS] == NULL ||
	    (before->kind == FP_KIND_SAMPLE && is_same_release(before, after))) {
		return true;
	}

	bool ok = list_closures(&all_old, before, error) && list_closures(&all_new, after, error);
	for (struct closures old = all_old, new = all_new; ok &&old.count > 0;) {
		const char *file = old.list->frame->file;
		struct closures old_here = take_file(&old, file);
		struct closures new_here = take_file(&new, file);

		if (new_here.count > 0 && (uint64_t)old_here.count * new_here.count <= MOST_PAIRS) {
			ok = align(renames, old_here, new_here) || fp_fail(error, "out of memory");
		}
	}
	free(all_old.list);
	free(all_new.list);
	return ok;
}

void fp_renames_finish(struct fp_renames *renames)
{
	fp_index_finish(&renames->index);
	fp_array_finish(&renames->frames);
}

void fp_renames_apply(const struct fp_renames *renames, struct fp_profile *profile)
{
	for (uint32_t i = 0; renames->index.count > 0 && i < profile->frame_count; i++) {
		uint32_t position = fp_index_find(&renames->index, profile->frames[i].id);

		if (position != FP_NONE) {
			profile->frames[i] = renames->frames.items[position];
		}
	}
}
