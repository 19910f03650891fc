#include "proto/merge_lines.h"

#include <math.h>

#include "proto/lines.h"

/* Stands for a line in a node whose cost has been given to a line already. */
#define CHARGED FP_NONE

/* Enough for a sampled request. A trace has too many to keep in the cache until their turn. */
#define LINES_AHEAD 64

/* The totals of each node, less its calls from other lines. NULL if out of memory. */
static double (*find_main_calls(struct fp_builder *builder,
                                const struct fp_profile *source))[FP_LINE_VALUE_COUNT]
{
	static const double zero;
	const uint32_t count = source->node_count;
	double(*rest)[FP_LINE_VALUE_COUNT] =
		fp_buffer_reserve(&builder->main_calls, count * sizeof(*rest));
	const double *self[FP_LINE_VALUE_COUNT];
	uint32_t mask[FP_LINE_VALUE_COUNT];

	if (rest == NULL) {
		builder->status = builder->status == FP_OK ? FP_NO_MEMORY : builder->status;
		return NULL;
	}
	for (int i = 0; i < FP_LINE_VALUE_COUNT; i++) {
		const double *column = source->self[fp_line_metrics[i]];
		self[i] = column != NULL ? column : &zero;
		mask[i] = column != NULL ? UINT32_MAX : 0;
	}
	for (uint32_t node = 0; node < count; node++) {
		for (int i = 0; i < FP_LINE_VALUE_COUNT; i++) {
			rest[node][i] = self[i][node & mask[i]];
		}
	}
	for (uint32_t node = count - 1; node > 0; node--) {
		for (int i = 0; i < FP_LINE_CALLS; i++) {
			rest[source->parent[node]][i] += rest[node][i];
		}
	}
	for (uint32_t i = 0; i < source->line_count; i++) {
		const struct fp_line *entry = &source->lines[i];
		for (int j = 0; entry->is_call && j < FP_LINE_VALUE_COUNT; j++) {
			rest[entry->node][j] = fmax(rest[entry->node][j] - entry->values[j], 0);
		}
	}
	return rest;
}

static void add(struct fp_builder *builder, uint32_t node, uint32_t line, bool is_call,
                const double *values, double weight)
{
	struct fp_line entry = {.node = node, .line = line, .is_call = is_call};
	bool has_value = false;

	for (int i = 0; i < FP_LINE_VALUE_COUNT; i++) {
		entry.values[i] = is_call || i != FP_LINE_CALLS ? values[i] * weight : 0;
		has_value |= entry.values[i] != 0;
	}
	if (has_value) {
		fp_builder_line(builder, &entry);
	}
}

void fp_lines_merge(struct fp_builder *builder, const struct fp_profile *source,
                    const uint32_t *node_map, double weight, struct fp_main_calls *main_calls)
{
	uint32_t *call_line = builder->profile.call_line;
	const uint32_t *restrict lines = source->call_line;

	for (uint32_t i = 0; i < FP_MIN(source->line_count, LINES_AHEAD); i++) {
		const struct fp_line *entry = &source->lines[i];
		fp_index_prefetch(&builder->line_index,
		                  fp_line_key(node_map[entry->node], entry->line, entry->is_call));
	}
	for (uint32_t node = source->node_count - 1; node > 0; node--) {
		uint32_t line = lines != NULL ? lines[node] : 0;
		uint32_t target = node_map[node];
		if (line == FP_NONE || target == FP_NONE || call_line[target] == line) {
			continue;
		}
		if (call_line[target] == FP_NONE) {
			call_line[target] = line;
		} else {
			if (main_calls->values == NULL &&
			    (main_calls->values = find_main_calls(builder, source)) == NULL) {
				return;
			}
			add(builder, target, line, true, main_calls->values[node], weight);
		}
	}
	for (uint32_t i = 0; i < source->line_count; i++) {
		const struct fp_line *entry = &source->lines[i];
		if (node_map[entry->node] != FP_NONE) {
			add(builder, node_map[entry->node], entry->line, entry->is_call,
			    entry->values, weight);
		}
	}
}

struct mapping {
	struct fp_builder *builder;
	const struct fp_profile *source;
	const uint32_t *node_map;
	struct mapped_node {
		uint32_t line; /* of a hidden node: the line of its shown caller that leads to it */
		bool is_split; /* it is called from several lines */
		bool has_shown_callee;
	} * nodes;
};

/* Whether the node is still its own function, so that its lines are those of its new node. */
static bool is_shown(const struct mapping *mapping, uint32_t node)
{
	const struct fp_profile *sum = &mapping->builder->profile;
	const struct fp_profile *source = mapping->source;
	uint32_t target = mapping->node_map[node];

	return target != FP_NONE &&
	       sum->frames[sum->frame[target]].id == source->frames[source->frame[node]].id;
}

/* Adds what `node` did when called from `line`: a call, or its caller's own work if it is hidden.
 */
static void add_call(const struct mapping *mapping, uint32_t node, uint32_t line,
                     const double *values)
{
	const uint32_t *parent = mapping->builder->profile.parent;
	uint32_t caller = mapping->node_map[mapping->source->parent[node]];
	uint32_t target = mapping->node_map[node];

	if (target == caller) {
		if (!mapping->nodes[node].has_shown_callee) {
			add(mapping->builder, target, line, false, values, 1);
		}
		return;
	}
	/* Pruning may have put {overflow} between the two. */
	target = parent[target] != caller && parent[parent[target]] == caller ? parent[target]
	                                                                      : target;
	if (target != 0) {
		add(mapping->builder, target, line, true, values, 1);
	}
}

static void add_node(const struct mapping *mapping, uint32_t node, const double *main_call)
{
	const struct fp_profile *source = mapping->source;
	struct mapped_node *mapped = &mapping->nodes[node];
	const uint32_t parent = source->parent[node];
	const bool is_direct = is_shown(mapping, parent);
	const uint32_t line = is_direct ? fp_call_line(source, node) : mapping->nodes[parent].line;

	if (line != CHARGED) {
		add_call(mapping, node, line, main_call);
	}
	if (mapping->node_map[node] != mapping->node_map[parent]) {
		return;
	}
	/* Which of several lines led to a hidden node's shown callees was not recorded. */
	mapped->line = !mapped->has_shown_callee       ? CHARGED
	               : is_direct && mapped->is_split ? 0
	                                               : line;
	if (mapped->has_shown_callee) {
		double own[FP_LINE_VALUE_COUNT];
		for (int i = 0; i < FP_LINE_VALUE_COUNT; i++) {
			const double *column = source->self[fp_line_metrics[i]];
			own[i] = column != NULL ? column[node] : 0;
		}
		add(mapping->builder, mapping->node_map[node], mapped->line, false, own, 1);
	}
}

static void add_entry(const struct mapping *mapping, const struct fp_line *entry)
{
	const uint32_t parent = mapping->source->parent[entry->node];

	if (entry->is_call && mapping->node_map[entry->node] != FP_NONE) {
		uint32_t line =
			is_shown(mapping, parent) ? entry->line : mapping->nodes[parent].line;
		if (line != CHARGED) {
			add_call(mapping, entry->node, line, entry->values);
		}
	} else if (!entry->is_call && is_shown(mapping, entry->node)) {
		add(mapping->builder, mapping->node_map[entry->node], entry->line, false,
		    entry->values, 1);
	}
}

void fp_lines_add_mapped(struct fp_builder *builder, const struct fp_profile *source,
                         const uint32_t *node_map)
{
	double(*main_calls)[FP_LINE_VALUE_COUNT] = find_main_calls(builder, source);
	struct mapping mapping = {builder, source, node_map,
	                          calloc(source->node_count, sizeof(*mapping.nodes))};

	if (mapping.nodes == NULL || main_calls == NULL) {
		free(mapping.nodes);
		builder->status = FP_NO_MEMORY;
		return;
	}
	for (uint32_t node = source->node_count - 1; node > 0; node--) {
		mapping.nodes[source->parent[node]].has_shown_callee |=
			mapping.nodes[node].has_shown_callee ||
			node_map[node] != node_map[source->parent[node]];
	}
	for (uint32_t i = 0; i < source->line_count; i++) {
		mapping.nodes[source->lines[i].node].is_split |= source->lines[i].is_call;
	}
	for (uint32_t node = 1; node < source->node_count; node++) {
		if (node_map[node] != FP_NONE) {
			add_node(&mapping, node, main_calls[node]);
		}
	}
	for (uint32_t i = 0; i < source->line_count; i++) {
		add_entry(&mapping, &source->lines[i]);
	}
	free(mapping.nodes);
}

uint32_t fp_builder_mapped_span(struct fp_builder *builder, const struct fp_profile *source,
                                const struct fp_span *span, const uint32_t *node_map)
{
	const struct mapping mapping = {builder, source, node_map, NULL};
	uint8_t room[FP_MAX_SPAN_LINES * FP_VARINT_BYTES];
	uint8_t *end = room;
	struct fp_reader lines = {.at = span->lines.data, .left = span->lines.size};
	struct fp_span copy = *span;
	uint32_t wanted = copy.node = node_map[span->node];
	uint32_t count = 0;

	for (uint32_t node = span->node; lines.left > 0 && count < FP_MAX_SPAN_LINES &&
	                                 node_map[node] != FP_NONE && builder->status == FP_OK;
	     node = source->parent[node]) {
		uint32_t line = fp_span_next_line(&lines);

		/* A new node that stands for no one function, such as {overflow}, has no line. */
		for (; wanted > node_map[node] && count < FP_MAX_SPAN_LINES - 1; count++) {
			*end++ = 0;
			wanted = builder->profile.parent[wanted];
		}
		if (node_map[node] == wanted && is_shown(&mapping, node)) {
			end = fp_put_varint(end, line);
			wanted = builder->profile.parent[wanted];
			count++;
		}
		if (node == 0) {
			break;
		}
	}
	while (end > room && end[-1] == 0) {
		end--;
	}
	copy.lines = (struct fp_bytes){room, (size_t)(end - room)};
	return fp_builder_span(builder, &copy);
}
