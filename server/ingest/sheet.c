#include "server/ingest/sheet.h"

#include <string.h>
#include <xxhash.h>

#include "server/store/prune.h"

/* A diff reads the tree of every route, so what bounds its time is the nodes of a whole window. */
#define WINDOW_NODES (4.0 * FP_MAX_ROLLUP_NODES)
#define LEAST_NODES 1024
#define TRACE_FACTOR 4
#define CELL_HEAD_BYTES 100

const uint32_t fp_scope_caps[FP_SCOPE_COUNT] = {1, FP_MAX_ROUTES_IN_WINDOW, FP_MAX_HOSTS_IN_WINDOW};

uint64_t fp_cell_key(const struct fp_cell *cell)
{
	const char *labels[] = {cell->name, cell->app, cell->release, cell->type};
	uint64_t key = cell->scope * FP_KIND_COUNT + cell->kind;

	for (size_t i = 0; i < FP_COUNT_OF(labels); i++) {
		key = XXH3_64bits_withSeed(labels[i], strlen(labels[i]) + 1, key);
	}
	return key;
}

void fp_sheet_finish(struct fp_sheet *sheet)
{
	struct fp_buffer *buffers[] = {&sheet->added,  &sheet->dropped, &sheet->folded,
	                               &sheet->record, &sheet->tree,    &sheet->summary};
	for (size_t i = 0; i < FP_COUNT_OF(buffers); i++) {
		fp_buffer_finish(buffers[i]);
	}
	fp_rows_finish(&sheet->cells);
	fp_codec_finish(&sheet->codec);
	*sheet = (struct fp_sheet){0};
}

void fp_sheet_open(struct fp_sheet *sheet, struct fp_window like)
{
	like.id = fp_random_id();
	like.parts = like.bytes = 0;
	fp_write(&sheet->added, &like, sizeof(like));
	sheet->cells.table = &fp_cell_table;
	/* Minutes fill the disk, but a query takes few of them. */
	sheet->codec.for_rereading = like.tier > FP_TIER_MINUTE;
}

static enum fp_status encode_pruned(struct fp_sheet *sheet, const struct fp_profile *tree,
                                    uint32_t nodes)
{
	struct fp_builder pruned = {0};
	enum fp_status status = FP_OK;

	if (fp_prune_is_needed(tree, nodes)) {
		status = fp_prune(tree, nodes, &pruned);
		tree = &pruned.profile;
	}
	fp_buffer_clear(&sheet->record);
	fp_buffer_clear(&sheet->tree);
	status = status != FP_OK ? status : fp_record_encode(tree, &sheet->record);
	fp_builder_finish(&pruned);
	return status != FP_OK ? status
	                       : fp_batch_encode(&sheet->codec, NULL,
	                                         fp_buffer_bytes(&sheet->record), &sheet->tree);
}

static enum fp_status encode_tree(struct fp_sheet *sheet, const struct fp_profile *tree,
                                  double share)
{
	uint32_t nodes =
		(uint32_t)FP_MAX(LEAST_NODES, FP_MIN(share * WINDOW_NODES, FP_MAX_ROLLUP_NODES));
	enum fp_status status = encode_pruned(
		sheet, tree, tree->kind == FP_KIND_TRACE ? TRACE_FACTOR * nodes : nodes);

	/* The fewest nodes fit in a batch, however long their names are. */
	return status == FP_TOO_LARGE ? encode_pruned(sheet, tree, LEAST_NODES) : status;
}

bool fp_sheet_add(struct fp_sheet *sheet, const struct fp_cell *like, const struct fp_profile *tree,
                  const struct fp_summary *summary, double window_wall_ns, struct fp_error *error)
{
	fp_buffer_clear(&sheet->summary);
	fp_summary_encode(summary, &sheet->summary);
	if (!fp_check_buffer(error, &sheet->added) || !fp_check_buffer(error, &sheet->summary) ||
	    !fp_check(error,
	              encode_tree(sheet, tree, summary->sums.wall_ns / FP_MAX(window_wall_ns, 1)),
	              "cannot write a rollup")) {
		return false;
	}
	struct fp_window *window = (struct fp_window *)(sheet->added.data + sheet->added.size) - 1;
	struct fp_cell cell = *like;

	cell.window = window->id;
	cell.id = window->id + sheet->cells.count;
	cell.summary = fp_buffer_bytes(&sheet->summary);
	cell.tree = fp_buffer_bytes(&sheet->tree);
	window->parts += cell.scope == FP_SCOPE_ALL ? summary->sums.parts : 0;
	window->bytes += cell.summary.size + cell.tree.size + CELL_HEAD_BYTES;
	return fp_rows_add(&sheet->cells, &cell, error);
}

bool fp_sheet_change(const struct fp_sheet *sheet, struct fp_change *change, struct fp_error *error)
{
	*change = (struct fp_change){
		.added = (const struct fp_window *)sheet->added.data,
		.added_count = sheet->added.size / sizeof(struct fp_window),
		.cells = (const struct fp_cell *)sheet->cells.items.data,
		.cell_count = sheet->cells.count,
		.dropped = (const struct fp_window *)sheet->dropped.data,
		.dropped_count = sheet->dropped.size / sizeof(struct fp_window),
		.folded = (const struct fp_mark *)sheet->folded.data,
		.folded_count = sheet->folded.size / sizeof(struct fp_mark),
	};
	return fp_check_buffer(error, &sheet->added) && fp_check_buffer(error, &sheet->dropped) &&
	       fp_check_buffer(error, &sheet->folded);
}
