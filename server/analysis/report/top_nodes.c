#include "server/analysis/report/top_nodes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/analysis/json.h"

#define BAND_SHIFT 20 /* leaves a float's exponent and three more bits */

/*
 * A node that could be drawn. `size` is the bits of a positive float, which sort as the float
 * does. No node is larger than its parent, or comes before it, so the largest always form a tree.
 */
struct candidate {
	uint32_t size;
	uint32_t node;
};

static bool find_under(struct fp_top_nodes *top, uint64_t key, struct fp_error *error)
{
	for (uint32_t node = 0; node < top->tree->node_count; node++) {
		if (top->keys[node] == key) {
			top->under = node;
			return true;
		}
	}
	return fp_fail_as(error, FP_FAULT_NOT_FOUND, "no call path here has the key %llu",
	                  (unsigned long long)key);
}

/* Lists the path down to `under`, as the largest of all, and what is below it. */
static uint32_t list_candidates(struct fp_top_nodes *top, const double *size,
                                struct candidate *candidates, uint32_t *path_count)
{
	const struct fp_profile *tree = top->tree;
	uint32_t *below = top->position; /* still all zero, and not needed yet */
	uint32_t count = 1;

	for (uint32_t node = top->under; node != 0; node = tree->parent[node]) {
		count++;
	}
	for (uint32_t node = top->under, i = count; i-- > 0; node = tree->parent[node]) {
		candidates[i] = (struct candidate){UINT32_MAX, node};
	}
	*path_count = count;
	below[top->under] = true;
	for (uint32_t node = top->under + 1; node < tree->node_count; node++) {
		float rounded = (float)size[node];

		below[node] = below[tree->parent[node]];
		if (below[node] && rounded > 0) {
			memcpy(&candidates[count].size, &rounded, sizeof(rounded));
			candidates[count++].node = node;
		}
	}
	return count;
}

/*
 * Drops, without sorting, most of those that are too small to be among the `largest`. The others
 * keep their order. Returns how many are left.
 */
static uint32_t drop_smallest(struct candidate *candidates, uint32_t count, uint32_t largest)
{
	uint32_t in_band[(UINT32_MAX >> BAND_SHIFT) + 1] = {0};
	uint32_t band = FP_COUNT_OF(in_band);
	uint32_t left = 0;

	for (uint32_t i = 0; i < count; i++) {
		in_band[candidates[i].size >> BAND_SHIFT]++;
	}
	for (uint32_t found = 0; found < largest;) {
		found += in_band[--band];
	}
	for (uint32_t i = 0; i < count; i++) {
		candidates[left] = candidates[i];
		left += candidates[i].size >> BAND_SHIFT >= band;
	}
	return left;
}

/* A radix sort, so equal sizes keep their order. `spare` is as long as `candidates`. */
static void sort_larger_first(struct candidate *candidates, struct candidate *spare, uint32_t count)
{
	for (int shift = 0; shift < 32; shift += 8) {
		const struct candidate *from = shift % 16 == 0 ? candidates : spare;
		struct candidate *to = shift % 16 == 0 ? spare : candidates;
		uint32_t starts[256 + 1] = {0};

		for (uint32_t i = 0; i < count; i++) {
			starts[(~from[i].size >> shift & 255) + 1]++;
		}
		for (int byte = 0; byte < 256; byte++) {
			starts[byte + 1] += starts[byte];
		}
		for (uint32_t i = 0; i < count; i++) {
			to[starts[~from[i].size >> shift & 255]++] = from[i];
		}
	}
}

/* `sorted` has parents before children. Each node takes the next free stretch of its parent's. */
static bool place(struct fp_top_nodes *top, const struct candidate *sorted, struct fp_error *error)
{
	const struct fp_profile *tree = top->tree;
	uint32_t *room = fp_array_create(tree->node_count, sizeof(*room), error);

	if (room == NULL) {
		return false;
	}
	for (uint32_t i = top->count - 1; i > 0; i--) {
		room[tree->parent[sorted[i].node]] += ++room[sorted[i].node];
	}
	memset(top->position, 0xff, tree->node_count * sizeof(*top->position));
	top->position[0] = 0;
	room[0] = 1;
	for (uint32_t i = 1; i < top->count; i++) {
		uint32_t node = sorted[i].node;
		uint32_t position = room[tree->parent[node]];

		/* A placed node's entry turns from the room that it needs into its next free place.
		 */
		room[tree->parent[node]] += room[node];
		room[node] = position + 1;
		top->position[node] = position;
		top->nodes[position] = node;
	}
	free(room);
	return true;
}

bool fp_top_nodes_init(struct fp_top_nodes *top, const struct fp_profile *tree, const double *self,
                       const double *other_self, const struct fp_view_options *options,
                       struct fp_error *error)
{
	uint32_t count = tree->node_count;
	double *size = fp_array_create(count, sizeof(*size), error);
	struct candidate *candidates =
		fp_array_create(2 * (size_t)count, sizeof(*candidates), error);

	*top = (struct fp_top_nodes){
		.tree = tree,
		.nodes = fp_array_create(count, sizeof(uint32_t), error),
		.position = fp_array_create(count, sizeof(uint32_t), error),
		.keys = fp_node_keys(tree, error),
	};
	bool ok = size != NULL && candidates != NULL && top->nodes != NULL &&
	          top->position != NULL && top->keys != NULL &&
	          find_under(top, options->under, error);
	if (ok) {
		uint32_t path_count = 0;

		for (uint32_t node = count - 1; node > 0; node--) {
			size[node] += fabs(self[node]) +
			              (other_self != NULL ? fabs(other_self[node]) : 0);
			size[tree->parent[node]] += size[node];
		}
		top->wanted = list_candidates(top, size, candidates, &path_count);
		top->count = FP_MIN(top->wanted, path_count - 1 + options->nodes);
		sort_larger_first(candidates, candidates + count,
		                  drop_smallest(candidates, top->wanted, top->count));
		ok = place(top, candidates, error);
	}
	free(size);
	free(candidates);
	return ok;
}

void fp_top_nodes_finish(struct fp_top_nodes *top)
{
	free(top->nodes);
	free(top->position);
	free(top->keys);
}

bool fp_top_nodes_write_shape(const struct fp_top_nodes *top, cJSON *object, struct fp_error *error)
{
	struct fp_json_frames frames = {0};
	struct fp_buffer parent = {0};
	struct fp_buffer frame = {0};
	struct fp_buffer key = {0};

	for (uint32_t i = 0; i < top->count; i++) {
		uint32_t node = top->nodes[i];
		uint8_t separator = i == 0 ? '[' : ',';

		fp_write_u8(&parent, separator);
		fp_write_decimal(&parent,
		                 i == 0 ? -1 : (int64_t)top->position[top->tree->parent[node]]);
		fp_write_u8(&frame, separator);
		fp_write_decimal(&frame,
		                 fp_json_frames_add(&frames, fp_node_frame(top->tree, node)));
		fp_write_u8(&key, separator);
		fp_write_decimal(&key, (int64_t)top->keys[node]);
	}
	fp_write_u8(&parent, ']');
	fp_write_u8(&frame, ']');
	fp_write_u8(&key, ']');
	cJSON_AddNumberToObject(object, "node_count", top->wanted);
	cJSON_AddNumberToObject(object, "pruned_nodes", top->wanted - top->count);
	cJSON_AddNumberToObject(object, "under", top->position[top->under]);

	bool ok = fp_json_frames_attach(&frames, object, error);
	ok &= fp_json_attach(object, "parent", &parent, error);
	ok &= fp_json_attach(object, "frame", &frame, error);
	ok &= fp_json_attach(object, "key", &key, error);
	return ok;
}

static bool write_column(const struct fp_top_nodes *top, const char *name, const double *values,
                         double scale, cJSON *object, struct fp_error *error)
{
	struct fp_buffer json = {0};

	fp_write_u8(&json, '[');
	for (uint32_t i = 0; i < top->count; i++) {
		fp_json_number(&json, NULL, values[top->nodes[i]] / scale);
	}
	fp_write_u8(&json, ']');
	return fp_json_attach(object, name, &json, error);
}

bool fp_top_nodes_write_metric(const struct fp_top_nodes *top, const struct fp_profile *values,
                               enum fp_metric metric, cJSON *object, struct fp_error *error)
{
	double scale = fp_metric_scale(metric);
	double *total = fp_node_totals(values, metric, error);
	double *pruned = fp_array_create(values->node_count, sizeof(*pruned), error);
	bool ok = total != NULL && pruned != NULL;

	for (uint32_t node = 1; ok && node < values->node_count; node++) {
		if (top->position[node] == FP_NONE) {
			pruned[values->parent[node]] += total[node];
		}
	}
	ok = ok && write_column(top, "self", values->self[metric], scale, object, error) &&
	     write_column(top, "total", total, scale, object, error) &&
	     write_column(top, "pruned", pruned, scale, object, error);
	free(total);
	free(pruned);
	return ok;
}

bool fp_top_nodes_write_calls(const struct fp_top_nodes *top, const struct fp_profile *values,
                              bool inverted, cJSON *object, struct fp_error *error)
{
	if (values->self[FP_METRIC_CALLS] == NULL) {
		cJSON_AddNullToObject(object, "calls");
		return true;
	}
	if (!inverted) {
		return write_column(top, "calls", values->self[FP_METRIC_CALLS], 1, object, error);
	}

	/* Upside down, a function's calls lie at the far ends of its callers' paths. */
	double *total = fp_node_totals(values, FP_METRIC_CALLS, error);
	bool ok = total != NULL && write_column(top, "calls", total, 1, object, error);
	free(total);
	return ok;
}
