#include "proto/lines.h"

#include "proto/totals.h"

const enum fp_metric fp_line_metrics[FP_LINE_VALUE_COUNT] = {
	[FP_LINE_WALL_NS] = FP_METRIC_WALL_NS,
	[FP_LINE_CPU_NS] = FP_METRIC_CPU_NS,
	[FP_LINE_SAMPLES] = FP_METRIC_SAMPLES,
	[FP_LINE_CALLS] = FP_METRIC_CALLS,
};

/* FP_LINE_VALUE_COUNT if lines don't have it. */
static enum fp_line_value value_of(const struct fp_profile *profile, enum fp_metric metric)
{
	enum fp_line_value value = 0;

	while (value < FP_LINE_VALUE_COUNT && fp_line_metrics[value] != metric) {
		value++;
	}
	return value == FP_LINE_CPU_NS && profile->kind == FP_KIND_TRACE ? FP_LINE_VALUE_COUNT
	                                                                 : value;
}

bool fp_lines_measure(const struct fp_profile *profile, enum fp_metric metric)
{
	return profile->self[metric] != NULL && value_of(profile, metric) < FP_LINE_VALUE_COUNT;
}

static uint32_t find_site(struct fp_sites *sites, struct fp_index *index, uint32_t frame,
                          uint32_t line, uint32_t callee)
{
	uint32_t count = (uint32_t)sites->all.count;
	uint32_t site = fp_index_add(
		index, fp_path_id(fp_path_id(line, 1), (uint64_t)frame << 32 | callee), count);

	if (site == count) {
		fp_array_add(&sites->all, (struct fp_site){frame, line, callee, .first = count});
	}
	sites->all.failed |= site == FP_NONE;
	return site;
}

/* The first sites are each frame's own work at no known line, so they need no look-up. */
static void find_sites(struct fp_sites *sites)
{
	const struct fp_profile *profile = sites->profile;
	struct fp_index index = {0};

	for (uint32_t frame = 0; frame < profile->frame_count; frame++) {
		find_site(sites, &index, frame, 0, FP_NONE);
	}
	for (uint32_t node = 0; node < profile->node_count; node++) {
		sites->site_of[node] =
			node == 0 ? FP_NONE
				  : find_site(sites, &index, profile->frame[profile->parent[node]],
		                              fp_call_line(profile, node), profile->frame[node]);
		sites->site_of[fp_own_part(sites, node)] = profile->frame[node];
	}
	for (uint32_t i = 0; i < profile->line_count; i++) {
		const struct fp_line *entry = &profile->lines[i];
		uint32_t frame = profile->frame[entry->node];
		uint32_t whole = entry->is_call ? entry->node : fp_own_part(sites, entry->node);
		uint32_t part = 2 * profile->node_count + i;

		sites->site_of[part] =
			entry->is_call ? find_site(sites, &index,
		                                   profile->frame[profile->parent[entry->node]],
		                                   entry->line, frame)
				       : find_site(sites, &index, frame, entry->line, FP_NONE);
		sites->next_part[part] = sites->next_part[whole];
		sites->next_part[whole] = part;
	}
	fp_index_finish(&index);
}

static int in_source_order(const void *left, const void *right)
{
	const struct fp_site *a = left;
	const struct fp_site *b = right;

	if (a->frame != b->frame) {
		return a->frame < b->frame ? -1 : 1;
	}
	if (a->line != b->line) {
		return a->line < b->line ? -1 : 1;
	}
	return (a->callee > b->callee) - (a->callee < b->callee);
}

/* Until this has run, a site's `first` is its own index. */
static bool sort_sites(struct fp_sites *sites)
{
	struct fp_site *all = sites->all.items;
	uint32_t *moved_to = calloc(sites->all.count + 1, sizeof(*moved_to));

	if (moved_to == NULL) {
		return false;
	}
	fp_array_sort(&sites->all, in_source_order);
	for (uint32_t i = 0; i < sites->all.count; i++) {
		bool same_line =
			i > 0 && all[i - 1].frame == all[i].frame && all[i - 1].line == all[i].line;
		moved_to[all[i].first] = i;
		all[i].first = same_line ? all[i - 1].first : i;
	}
	for (uint32_t part = 1; part < sites->part_count; part++) {
		sites->site_of[part] = moved_to[sites->site_of[part]];
	}
	free(moved_to);
	return true;
}

enum fp_status fp_sites_init(struct fp_sites *sites, const struct fp_profile *profile)
{
	uint32_t count = 2 * profile->node_count + profile->line_count;

	*sites = (struct fp_sites){
		.profile = profile,
		.part_count = count,
		.site_of = calloc(count, sizeof(uint32_t)),
		.next_part = calloc(count, sizeof(uint32_t)),
	};
	if (sites->site_of == NULL || sites->next_part == NULL) {
		return FP_NO_MEMORY;
	}
	memset(sites->next_part, 0xff, count * sizeof(uint32_t));
	find_sites(sites);
	return !sites->all.failed && sort_sites(sites) ? FP_OK : FP_NO_MEMORY;
}

void fp_sites_finish(struct fp_sites *sites)
{
	fp_array_finish(&sites->all);
	free(sites->site_of);
	free(sites->next_part);
	*sites = (struct fp_sites){0};
}

static void fill_wholes(const struct fp_profile *profile, enum fp_metric metric, double *values)
{
	const size_t size = profile->node_count * sizeof(*values);

	if (metric == FP_METRIC_CALLS) {
		memcpy(values, profile->self[metric], size);
		memset(values + profile->node_count, 0, size);
	} else {
		fp_totals_of_nodes(profile, metric, values);
		memcpy(values + profile->node_count, profile->self[metric], size);
	}
}

void fp_sites_values(const struct fp_sites *sites, enum fp_metric metric, double *values)
{
	const struct fp_profile *profile = sites->profile;
	const enum fp_line_value value = value_of(profile, metric);
	const bool is_shared = value == FP_LINE_VALUE_COUNT;
	const bool has_wall = profile->self[FP_METRIC_WALL_NS] != NULL;
	double *entries = values + (size_t)2 * profile->node_count;

	if (profile->self[metric] == NULL) {
		return;
	}
	if (is_shared && has_wall && profile->line_count > 0) {
		fill_wholes(profile, FP_METRIC_WALL_NS, values);
	}
	for (uint32_t i = 0; i < profile->line_count; i++) {
		const struct fp_line *entry = &profile->lines[i];
		double wall_ns = is_shared && has_wall
		                         ? values[entry->is_call ? entry->node
		                                                 : fp_own_part(sites, entry->node)]
		                         : 0;
		entries[i] = !is_shared    ? entry->values[value]
		             : wall_ns > 0 ? FP_MIN(entry->values[FP_LINE_WALL_NS] / wall_ns, 1)
		                           : 0;
	}
	fill_wholes(profile, metric, values);
	for (uint32_t whole = 0; profile->line_count > 0 && whole < 2 * profile->node_count;
	     whole++) {
		const double all = values[whole];
		for (uint32_t part = sites->next_part[whole]; part != FP_NONE;
		     part = sites->next_part[part]) {
			/* Rounding can leave the entries a little over their whole. */
			values[part] = is_shared ? values[part] * all
			                         : FP_MIN(values[part], values[whole]);
			values[whole] -= values[part];
		}
	}
}
