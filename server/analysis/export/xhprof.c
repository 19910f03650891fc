/* XHProf's JSON: an object with an entry for each "caller==>callee". */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "server/analysis/json.h"
#include "server/analysis/stages.h"
#include "server/analysis/walk.h"

/* XHProf's fields: the calls along an edge, and three metrics with callees. */
static const struct {
	const char *name;
	enum fp_metric metric;
} xhprof_fields[] = {
	{"ct", FP_METRIC_CALLS},        {"wt", FP_METRIC_WALL_NS}, {"cpu", FP_METRIC_CPU_NS},
	{"mu", FP_METRIC_MEMORY_BYTES}, {"mu", FP_METRIC_BYTES},
};

struct xhprof {
	const struct fp_profile *profile;
	uint32_t *level;   /* for each node, how many above it have its name */
	uint32_t *edge_of; /* for each node */
	struct xhprof_edge {
		uint32_t node; /* any one that it leads to */
		double values[FP_COUNT_OF(xhprof_fields)];
	} * edges;
	uint32_t edge_count;
};

/* XHProf knows functions by name alone, so frames with one name get one number. */
static bool number_names(const struct fp_profile *profile, uint32_t *numbers)
{
	struct fp_index index = {0};
	bool ok = true;

	for (uint32_t i = 0; ok && i < profile->frame_count; i++) {
		const char *name = profile->frames[i].name;

		numbers[i] = fp_index_add(&index, XXH3_64bits(name, strlen(name)), i);
		ok = numbers[i] != FP_NONE;
	}
	fp_index_finish(&index);
	return ok;
}

static bool find_edges(struct xhprof *xhprof, struct fp_error *error)
{
	const struct fp_profile *profile = xhprof->profile;
	uint32_t *names = fp_array_create(profile->frame_count, sizeof(*names), error);
	uint32_t *open = fp_array_create(profile->frame_count, sizeof(*open), error);
	struct fp_index index = {0};
	struct fp_walk walk;
	bool ok = fp_walk_init(&walk, profile, error) && names != NULL && open != NULL &&
	          number_names(profile, names);

	while (ok && fp_walk_next(&walk)) {
		uint32_t node = walk.node;
		uint32_t parent = profile->parent[node];
		uint32_t name = names[profile->frame[node]];

		if (!walk.entering) {
			open[name]--;
			continue;
		}
		xhprof->level[node] = open[name]++;

		uint32_t ends[] = {names[profile->frame[parent]], xhprof->level[parent], name,
		                   xhprof->level[node]};
		uint32_t edge =
			fp_index_add(&index, XXH3_64bits(ends, sizeof(ends)), xhprof->edge_count);
		if (edge == xhprof->edge_count) {
			xhprof->edges[xhprof->edge_count++].node = node;
		}
		xhprof->edge_of[node] = edge;
		ok = edge != FP_NONE;
	}
	fp_walk_finish(&walk);
	fp_index_finish(&index);
	free(names);
	free(open);
	return ok || fp_fail(error, "out of memory");
}

static bool add_up_edges(struct xhprof *xhprof, struct fp_error *error)
{
	const struct fp_profile *profile = xhprof->profile;

	for (size_t f = 0; f < FP_COUNT_OF(xhprof_fields); f++) {
		enum fp_metric metric = xhprof_fields[f].metric;

		if (profile->self[metric] == NULL) {
			continue;
		}

		double *total = fp_node_totals(profile, metric, error);
		if (total == NULL) {
			return false;
		}

		const double *values = metric == FP_METRIC_CALLS ? profile->self[metric] : total;
		for (uint32_t node = 0; node < profile->node_count; node++) {
			xhprof->edges[xhprof->edge_of[node]].values[f] += values[node];
		}
		free(total);
	}
	return true;
}

/* A recursive call is `name@1`, and so on down, which keeps cycles out of the graph. */
static void write_xhprof_name(struct fp_buffer *key, const struct xhprof *xhprof, uint32_t node)
{
	const char *name = node == 0 ? "main()" : fp_node_frame(xhprof->profile, node)->name;

	for (const char *at = strstr(name, "==>"); at != NULL; at = strstr(name, "==>")) {
		fp_write(key, name, (size_t)(at - name));
		fp_write_text(key, "==\\x3e");
		name = at + strlen("==>");
	}
	fp_write_text(key, name);
	if (xhprof->level[node] > 0) {
		fp_write_format(key, "@%u", xhprof->level[node]);
	}
}

static void write_xhprof(const struct xhprof *xhprof, struct fp_buffer *out)
{
	const struct fp_profile *profile = xhprof->profile;
	struct fp_buffer key = {0};

	fp_write_u8(out, '{');
	for (uint32_t i = 0; i < xhprof->edge_count && !out->failed; i++) {
		const struct xhprof_edge *edge = &xhprof->edges[i];

		fp_buffer_clear(&key);
		if (edge->node != 0) {
			write_xhprof_name(&key, xhprof, profile->parent[edge->node]);
			fp_write_text(&key, "==>");
		}
		write_xhprof_name(&key, xhprof, edge->node);
		out->failed |= fp_buffer_string(&key) == NULL;
		fp_json_text(out, NULL, out->failed ? "" : (const char *)key.data);
		fp_write_text(out, ":{");
		/* Viewers divide by the count, and a sampled edge was called at least once. */
		double calls =
			edge->node == 0 ? profile->counters[FP_COUNTER_REQUESTS] : edge->values[0];
		fp_json_number(out, "ct", fmax(round(calls), 1));
		for (size_t f = 1; f < FP_COUNT_OF(xhprof_fields); f++) {
			enum fp_metric metric = xhprof_fields[f].metric;

			if (profile->self[metric] != NULL) {
				fp_json_number(out, xhprof_fields[f].name,
				               round(edge->values[f] / fp_metric_scale(metric)));
			}
		}
		fp_write_u8(out, '}');
	}
	fp_write_text(out, "}\n");
	fp_buffer_finish(&key);
}

bool fp_export_xhprof(const struct fp_view *view, struct fp_buffer *out, struct fp_error *error)
{
	uint32_t count = view->profile.node_count;
	struct xhprof xhprof = {
		.profile = &view->profile,
		.level = fp_array_create(count, sizeof(uint32_t), error),
		.edge_of = fp_array_create(count, sizeof(uint32_t), error),
		.edges = fp_array_create(count, sizeof(struct xhprof_edge), error),
	};
	bool ok = xhprof.level != NULL && xhprof.edge_of != NULL && xhprof.edges != NULL &&
	          find_edges(&xhprof, error) && add_up_edges(&xhprof, error);

	if (ok) {
		write_xhprof(&xhprof, out);
	}
	free(xhprof.level);
	free(xhprof.edge_of);
	free(xhprof.edges);
	return ok;
}
