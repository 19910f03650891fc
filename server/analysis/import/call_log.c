#include "server/analysis/import/call_log.h"

#include <stdlib.h>
#include <unistd.h>

#include "proto/column.h"
#include "proto/totals.h"

#define CHUNK_BYTES (128U << 10)

/* The log has each call that a block made, and then the block itself. */
struct entry {
	uint32_t function;
	uint64_t block_calls; /* 0 for a call; for a block, 1 and the number of its calls */
	struct fp_costs costs;
};

/* A block whose callees' blocks are still to come. */
struct caller {
	uint32_t node;
	bool is_outermost; /* no block lists it, so its total is the sum of its parts */
	uint64_t blocks_left;
	uint64_t checksum; /* of the functions that it lists, less those of the blocks so far */
};

struct walk {
	const struct fp_call_graph *graph;
	struct fp_reading *reading; /* NULL to only check */
	FP_ARRAY(struct caller) callers;
};

void fp_call_log_finish(struct fp_call_log *log)
{
	if (log->spilled != NULL) {
		(void)fclose(log->spilled);
	}
	fp_buffer_finish(&log->chunk);
	fp_array_finish(&log->spilled_sizes);
}

static void spill(struct fp_call_log *log)
{
	log->spilled = log->spilled != NULL ? log->spilled : tmpfile();
	fp_array_add(&log->spilled_sizes, (uint32_t)log->chunk.size);
	log->is_unusable = log->spilled == NULL || log->spilled_sizes.failed ||
	                   write(fileno(log->spilled), log->chunk.data, log->chunk.size) !=
	                           (ssize_t)log->chunk.size;
	log->chunk.size = 0;
}

static void append(struct fp_call_log *log, const struct fp_call_graph *graph, uint32_t function,
                   uint64_t block_calls, const struct fp_costs *costs)
{
	uint8_t *start =
		fp_buffer_reserve(&log->chunk, (size_t)(2 + FP_GRAPH_COSTS) * FP_VARINT_BYTES);

	log->is_unusable |= start == NULL;
	if (log->is_unusable) {
		return;
	}

	uint8_t *at = fp_put_varint(fp_put_varint(start, function), block_calls);
	for (uint32_t i = 0; i < graph->cost_count; i++) {
		at = fp_put_varint(
			at, fp_zigzag((int64_t)FP_MAX(FP_MIN(costs->of[i], 0x1p62), -0x1p62)));
	}
	log->chunk.size += (size_t)(at - start);
	if (log->chunk.size >= CHUNK_BYTES) {
		spill(log);
	}
}

void fp_call_log_block(struct fp_call_log *log, const struct fp_call_graph *graph,
                       uint32_t function)
{
	if (log->function != 0) {
		append(log, graph, log->function - 1, log->call_count + 1, &log->self);
	}
	log->function = function + 1;
	log->call_count = 0;
	log->self = (struct fp_costs){0};
}

void fp_call_log_call(struct fp_call_log *log, const struct fp_call_graph *graph, uint32_t callee,
                      const struct fp_costs *total)
{
	append(log, graph, callee, 0, total);
	log->call_count++;
}

static uint64_t checksum_of(uint32_t function)
{
	return fp_path_id(1, function);
}

static uint32_t child_of(const struct walk *walk, uint32_t node, uint32_t function)
{
	return walk->reading != NULL
	               ? fp_builder_child(&walk->reading->out, node,
	                                  walk->graph->functions.items[function].frame)
	               : 0;
}

/* Adds to the node's own costs, or to the totals of its calls. */
static void add(const struct walk *walk, uint32_t node, const struct fp_costs *costs, bool is_total)
{
	const struct fp_call_graph *graph = walk->graph;

	for (uint32_t i = 0; i < graph->cost_count; i++) {
		enum fp_metric metric = graph->metrics[i];

		walk->reading->out.profile
			.self[is_total ? fp_metrics[metric].pair_totals : metric][node] +=
			costs->of[i] * graph->units[i];
	}
}

/* Counts towards the total of a block that nothing lists, and so towards the root's. */
static void add_to_outermost(const struct walk *walk, uint32_t node, const struct fp_costs *costs)
{
	add(walk, node, costs, true);
	if (node != 0) {
		add(walk, 0, costs, true);
	}
}

static bool close_finished(struct walk *walk)
{
	for (; walk->callers.count > 0; walk->callers.count--) {
		const struct caller *top = &walk->callers.items[walk->callers.count - 1];

		if (top->blocks_left > 0 || top->checksum != 0) {
			return top->blocks_left > 0;
		}
	}
	return true;
}

static bool take_block(struct walk *walk, const struct entry *entry)
{
	struct caller block = {.blocks_left = entry->block_calls - 1};

	if (!close_finished(walk) || walk->callers.count == FP_MAX_NODES) {
		return false;
	}
	if (walk->callers.count > 0) {
		struct caller *caller = &walk->callers.items[walk->callers.count - 1];

		caller->blocks_left--;
		caller->checksum -= checksum_of(entry->function);
		block.node = child_of(walk, caller->node, entry->function);
	} else {
		block.is_outermost = true;
		block.node = entry->function != 0 ? child_of(walk, 0, entry->function) : 0;
	}
	fp_array_add(&walk->callers, block);
	if (walk->reading != NULL && walk->reading->out.status == FP_OK) {
		walk->reading->out.profile.self[FP_METRIC_CALLS][block.node]++;
		add(walk, block.node, &entry->costs, false);
		if (block.is_outermost) {
			add_to_outermost(walk, block.node, &entry->costs);
		}
	}
	return !walk->callers.failed;
}

static void take_call(struct walk *walk, const struct entry *entry)
{
	struct caller *caller = &walk->callers.items[walk->callers.count - 1];
	uint32_t node = child_of(walk, caller->node, entry->function);

	caller->checksum += checksum_of(entry->function);
	if (walk->reading != NULL && walk->reading->out.status == FP_OK) {
		add(walk, node, &entry->costs, true);
		if (caller->is_outermost) {
			add_to_outermost(walk, caller->node, &entry->costs);
		}
	}
}

/* Takes the varint that ends at `*end`. Only its last byte has the top bit clear. */
static uint64_t take_last(const uint8_t *start, const uint8_t **end)
{
	uint64_t value = *--*end;

	while (*end > start && (*end)[-1] >= 0x80) {
		value = value << 7 | (*--*end & 0x7f);
	}
	return value;
}

static bool walk_chunk(struct walk *walk, const uint8_t *start, size_t size)
{
	for (const uint8_t *end = start + size; end > start;) {
		struct entry entry = {0};

		for (uint32_t i = walk->graph->cost_count; i-- > 0;) {
			entry.costs.of[i] = (double)fp_unzigzag(take_last(start, &end));
		}
		entry.block_calls = take_last(start, &end);
		entry.function = (uint32_t)take_last(start, &end);
		if (entry.block_calls == 0 && walk->callers.count > 0) {
			take_call(walk, &entry);
		} else if (entry.block_calls == 0 || !take_block(walk, &entry)) {
			return false;
		}
	}
	return true;
}

static bool walk_log(const struct fp_call_log *log, struct walk walk)
{
	uint8_t *chunk = malloc((size_t)2 * CHUNK_BYTES);
	off_t offset = log->spilled != NULL ? lseek(fileno(log->spilled), 0, SEEK_END) : 0;
	bool ok = chunk != NULL && walk_chunk(&walk, log->chunk.data, log->chunk.size);

	for (size_t i = log->spilled_sizes.count; ok && i-- > 0;) {
		size_t size = log->spilled_sizes.items[i];

		offset -= (off_t)size;
		ok = pread(fileno(log->spilled), chunk, size, offset) == (ssize_t)size &&
		     walk_chunk(&walk, chunk, size);
	}
	ok = ok && close_finished(&walk) && walk.callers.count == 0;
	fp_array_finish(&walk.callers);
	free(chunk);
	return ok;
}

bool fp_call_log_is_tree(struct fp_call_log *log, const struct fp_call_graph *graph)
{
	fp_call_log_block(log, graph, FP_NONE);
	return !log->is_unusable && graph->counts_calls &&
	       walk_log(log, (struct walk){.graph = graph});
}

bool fp_call_log_build(struct fp_call_log *log, const struct fp_call_graph *graph,
                       struct fp_reading *reading)
{
	struct fp_profile *profile = &reading->out.profile;
	bool *outermost = NULL;

	if (walk_log(log, (struct walk){.graph = graph, .reading = reading})) {
		if (!fp_check(reading->error, reading->out.status, reading->file->name)) {
			return false;
		}
		outermost = fp_totals_outermost(profile);
	}
	if (outermost == NULL) {
		return fp_fail(reading->error, "%s: cannot put its stacks together: %m",
		               reading->file->name);
	}
	/* The cost of a recursive call is already in the total of the outer one. */
	for (uint32_t i = 0; i < graph->cost_count; i++) {
		double *totals = profile->self[fp_metrics[graph->metrics[i]].pair_totals];

		for (uint32_t node = 0; node < profile->node_count; node++) {
			totals[node] = outermost[node] ? totals[node] : 0;
		}
	}
	free(outermost);
	return true;
}
