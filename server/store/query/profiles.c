#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "server/store/damage.h"
#include "server/store/parallel_merge.h"
#include "server/store/prune.h"
#include "server/store/query/kept_scan.h"
#include "server/store/query/source.h"

#define KEPT_MERGED_BYTES (16 << 20)
#define WHOLE_TRACES_BYTES (4 << 20)
#define BODIES_AT_ONCE 200

static const char merging[] = "cannot merge the selection";

/* What single requests add to one route, or to the whole. */
struct part {
	const char *route;
	struct fp_builder builder;
};

struct query {
	struct fp_query_source source;
	struct fp_selection selection; /* of one kind */
	bool by_route, visited;
	fp_part_fn *visit;
	void *context;

	struct fp_rows rollups;
	uint64_t part_count; /* requests and progress reports */
	FP_ARRAY(struct part) parts;
	struct fp_index part_index;
	struct fp_arena routes;
	struct fp_packer packer;
	struct fp_index opened;
};

static uint64_t route_key(const struct query *query, const char *route)
{
	return query->by_route ? XXH3_64bits(route, strlen(route)) : 0;
}

static struct part *find_part(struct query *query, const char *route)
{
	uint32_t count = query->part_index.count;
	if (query->by_route && count >= FP_MAX_GROUPS &&
	    fp_index_find(&query->part_index, route_key(query, route)) == FP_NONE) {
		route = FP_NAME_OTHER;
		query->source.notes->has_other = true;
	}
	uint32_t at = fp_index_add(&query->part_index, route_key(query, route), count);
	if (at == count) {
		struct part part = {
			.route = fp_arena_copy(&query->routes, query->by_route ? route : "")};
		fp_array_add(&query->parts, part);
		query->parts.failed |= part.route == NULL;
	}
	if (at == FP_NONE || query->parts.failed) {
		fp_check(query->source.error, FP_NO_MEMORY, merging);
		return NULL;
	}
	return query->parts.items + at;
}

static bool add_profile(struct query *query, const struct fp_profile *profile)
{
	struct part *part =
		profile == NULL ? NULL
				: find_part(query, fp_label_find(profile->labels,
	                                                         profile->label_count, "route"));
	query->source.notes->empty = false;
	return part != NULL &&
	       fp_check(query->source.error, fp_builder_merge(&part->builder, profile), merging);
}

static bool add_journalled(void *context, const struct fp_profile *head, struct fp_bytes record)
{
	struct query *query = context;
	return add_profile(query, fp_journal_entry_open(&query->source.unpacker, head, record,
	                                                query->source.error));
}

static bool add_kept(void *context, const struct fp_kept_request *request)
{
	struct query *query = context;
	uint32_t count = query->opened.count;
	uint32_t first =
		fp_index_add(&query->opened, fp_kept_key(request->id, request->part), count);

	if (first != count) {
		return first != FP_NONE || fp_check(query->source.error, FP_NO_MEMORY, merging);
	}
	enum fp_status status = fp_kept_open(&query->packer, request);
	return status == FP_OK ? add_profile(query, &query->packer.decoder.profile)
	                       : fp_damage_check(status, &fp_kept_request_table, request,
	                                         query->source.error);
}

/* How many of the newest are within `max_bytes`; at least one. */
static size_t count_fitting(const struct fp_kept_scan *scan, size_t max_bytes)
{
	const struct fp_kept_request *requests = fp_rows_requests(&scan->rows);
	size_t count = 0;

	for (size_t bytes = 0; count < scan->rows.count && bytes < max_bytes; count++) {
		bytes += requests[count].body.size;
	}
	return count;
}

static bool merge_bodies(struct query *query, const struct fp_kept_scan *scan, size_t count)
{
	const struct fp_kept_request *requests = fp_rows_requests(&scan->rows);
	struct fp_store *store = query->source.store;
	bool ok = true;

	for (size_t at = 0; ok && at < count; at += BODIES_AT_ONCE) {
		ok = store->ops->bodies(store, &requests[at], FP_MIN(count - at, BODIES_AT_ONCE),
		                        add_kept, query, query->source.error);
	}
	return ok;
}

static bool merge_kept(struct query *query)
{
	struct fp_query_source *source = &query->source;
	bool one = query->selection.has_id;
	struct fp_kept_scan scan = {.limit = one ? FP_MAX_PAGE_END : FP_MAX_KEPT_MERGED};
	bool ok = fp_kept_scan(source->store, &query->selection, &scan, source->error);
	size_t count = count_fitting(&scan, one ? SIZE_MAX : KEPT_MERGED_BYTES);

	if (ok && (scan.more || count < scan.rows.count)) {
		fp_query_source_cut(source, fp_rows_requests(&scan.rows) + count - 1);
	}
	ok = ok && merge_bodies(query, &scan, count);
	fp_rows_finish(&scan.rows);
	return ok;
}

static bool hold_rollup(void *context, const struct fp_rollup *rollup)
{
	struct query *query = context;
	query->source.notes->empty = false;
	query->part_count += fp_summary_peek(rollup->summary).parts;
	return fp_rows_add(&query->rollups, rollup, query->source.error);
}

static bool count_part(void *context, const struct fp_profile *head, struct fp_bytes record)
{
	(void)head, (void)record;
	((struct query *)context)->part_count++;
	return true;
}

/* Rollups are pruned, so traces are taken whole where they are few and none has expired. */
static bool try_whole_traces(struct query *query, bool *taken)
{
	struct fp_query_source *source = &query->source;
	struct fp_selection covered = query->selection;
	struct fp_kept_scan scan = {.limit = FP_MAX_KEPT_MERGED};

	if (covered.kinds != FP_BIT(FP_KIND_TRACE) || query->part_count == 0 ||
	    query->part_count > scan.limit) {
		return true;
	}
	covered.has_from = covered.has_to = true;
	covered.from_unix_us = source->from_unix_us;
	covered.to_unix_us = source->to_unix_us;
	bool ok = fp_query_source_journal(source, count_part, query) &&
	          fp_kept_scan(source->store, &covered, &scan, source->error);
	*taken = ok && !scan.more && scan.rows.count >= query->part_count &&
	         count_fitting(&scan, WHOLE_TRACES_BYTES) == scan.rows.count;
	if (*taken) {
		fp_rows_finish(&query->rollups);
		ok = merge_bodies(query, &scan, scan.rows.count);
	}
	fp_rows_finish(&scan.rows);
	return ok;
}

static bool collect(struct query *query)
{
	struct fp_query_source *source = &query->source;
	bool taken = false;

	if (source->read_from == FP_READ_FROM_KEPT) {
		return merge_kept(query);
	}
	return fp_query_source_rollups(source, hold_rollup, query) &&
	       try_whole_traces(query, &taken) &&
	       (taken || fp_query_source_journal(source, add_journalled, query));
}

static bool hand_over(struct query *query, const char *route, struct fp_builder *builder)
{
	query->visited = true;
	fp_query_source_note_damage(&query->source);
	if (query->by_route && *route != '\0') {
		fp_builder_label(builder, "route", route);
	}
	bool ok = fp_check(query->source.error, builder->status, merging) &&
	          query->visit(query->context, route, builder);
	fp_builder_finish(builder);
	return ok;
}

static bool add_merged(void *context, const struct fp_piece *pieces, size_t count,
                       struct fp_builder *merged)
{
	struct query *query = context;
	struct part *part = find_part(query, pieces->rollup->name);
	(void)count;

	if (part == NULL) {
		return false;
	}
	struct fp_builder *sum = &part->builder;
	if (sum->profile.node_count < merged->profile.node_count) {
		struct fp_builder smaller = *sum;
		*sum = *merged;
		*merged = smaller;
	}
	if (merged->profile.node_count > 0) {
		fp_prune_and_merge(sum, &merged->profile);
	}
	if (!fp_check(query->source.error, sum->status, merging)) {
		return false;
	}
	return !query->by_route || sum->profile.node_count == 0 ||
	       strcmp(part->route, FP_NAME_OTHER) == 0 || hand_over(query, part->route, sum);
}

static bool merge_rollups(struct query *query)
{
	const struct fp_rollup *rollups = fp_rows_rollups(&query->rollups);
	struct fp_pieces pieces = {0};

	for (size_t i = 0; i < query->rollups.count; i++) {
		struct fp_piece piece = {&rollups[i], route_key(query, rollups[i].name)};
		fp_array_add(&pieces, piece);
	}
	bool ok = fp_parallel_merge(query->source.store, &pieces, true, query->selection.with_lines,
	                            add_merged, query, query->source.error);
	fp_array_finish(&pieces);
	return ok;
}

bool fp_query_profiles(struct fp_store *store, const struct fp_selection *selection, bool by_route,
                       fp_part_fn *visit, void *context, struct fp_notes *notes,
                       struct fp_error *error)
{
	struct query query = {
		.source = {.store = store,
	                   .selection = &query.selection,
	                   .notes = notes,
	                   .error = error},
		.selection = *selection,
		.by_route = by_route,
		.visit = visit,
		.context = context,
		.rollups.table = &fp_rollup_table,
	};
	bool ok = fp_query_source_init(&query.source, by_route ? "route" : NULL);

	query.packer.decoder.skips_lines = !selection->with_lines;
	query.source.unpacker.decoder.skips_lines = !selection->with_lines;
	notes->kind_chosen = __builtin_popcount(selection->kinds) > 1;
	for (uint32_t i = 0; ok && notes->empty && i < FP_KIND_COUNT; i++) {
		/* A script that began a trace after its progress reports is listed as that trace.
		 */
		enum fp_kind kind = selection->has_id ? FP_KIND_COUNT - 1 - i : i;
		if (selection->kinds & FP_BIT(kind)) {
			query.selection.kinds = FP_BIT(kind);
			ok = collect(&query);
			notes->kind = notes->empty && notes->kind_chosen ? FP_KIND_SAMPLE : kind;
		}
	}
	notes->kind_chosen &= !selection->has_id;
	ok = ok && merge_rollups(&query);
	if (ok && notes->empty && selection->has_id) {
		fp_query_source_note_damage(&query.source);
		ok = notes->damaged
		             ? fp_fail_as(error, FP_FAULT_NOT_FOUND,
		                          "that request is damaged in the store, and was set aside")
		             : fp_kept_exists(store, selection->id, selection->only_app, error);
	}
	fp_query_source_finish(&query.source);

	struct part *parts = query.parts.items;
	for (size_t i = 0; i < query.parts.count; i++) {
		ok = ok && (parts[i].builder.profile.node_count == 0 ||
		            hand_over(&query, parts[i].route, &parts[i].builder));
		fp_builder_finish(&parts[i].builder);
	}
	notes->empty |= notes->damaged && !query.visited;
	fp_rows_finish(&query.rollups);
	fp_array_finish(&query.parts);
	fp_index_finish(&query.part_index);
	fp_arena_finish(&query.routes);
	fp_packer_finish(&query.packer);
	fp_index_finish(&query.opened);
	return ok;
}
