/*
 * Finds the trees of a selection, in the first of these ways that gives a true answer: rollups
 * whose requests all match, kept requests, or the fair sample.
 */
#include "server/store/query/fallback.h"
#include "server/store/query/tree_sum.h"

#define KEPT_MERGED_BYTES (16 << 20)
#define WHOLE_TRACES_BYTES (4 << 20)
/* Past this many, the fair sample is quicker than looking through the kept requests. */
#define KEPT_SAMPLES 5000

static const char merging[] = "cannot merge the selection";

struct query {
	struct fp_query_source source;
	struct fp_selection selection; /* of one kind */
	struct fp_tree_sum sum;
	bool wants_unsampled;

	struct fp_rows rollups; /* or members of the fair sample */
	struct fp_picks picks;  /* of those */
};

/* Requests that were never sampled would lower every mean, so they are shown only by themselves. */
static bool wants(struct query *query, bool unsampled)
{
	query->source.notes->unsampled_left_out |= unsampled && !query->wants_unsampled;
	return unsampled == query->wants_unsampled;
}

static bool is_of_traces(const struct query *query)
{
	return query->selection.kinds == FP_BIT(FP_KIND_TRACE);
}

static bool add_record(void *context, const struct fp_profile *head, struct fp_bytes record)
{
	struct query *query = context;

	return !wants(query, head->flags & FP_FLAG_UNSAMPLED) ||
	       fp_tree_sum_add_record(&query->sum, head, record);
}

static bool hold_rollup(void *context, const struct fp_rollup *rollup)
{
	struct query *query = context;

	return !wants(query, fp_summary_peek(rollup->summary).unsampled) ||
	       fp_rows_add(&query->rollups, rollup, query->source.error);
}

/* How many of the first picks are within `max_bytes`; at least one. */
static size_t count_fitting(const struct fp_kept_scan *kept, const struct fp_picks *picks,
                            size_t max_bytes)
{
	size_t count = 0;

	for (size_t bytes = 0; count < picks->count && bytes < max_bytes; count++) {
		bytes += fp_rows_requests(&kept->rows)[picks->items[count].position].body.size;
	}
	return count;
}

static void pick_all(struct fp_picks *picks, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		fp_array_add(picks, (struct fp_pick){i, .weight = 1});
	}
}

static bool merge_named(struct query *query)
{
	struct fp_query_source *source = &query->source;
	bool one = query->selection.has_id;
	struct fp_kept_scan kept = {.limit = one ? FP_MAX_PAGE_END : FP_MAX_KEPT_MERGED};
	struct fp_picks picks = {0};
	bool ok = fp_kept_scan(source->store, &query->selection, &kept, source->error);

	pick_all(&picks, kept.rows.count);
	picks.count = count_fitting(&kept, &picks, one ? SIZE_MAX : KEPT_MERGED_BYTES);
	if (ok && !picks.failed && (kept.more || picks.count < kept.rows.count)) {
		fp_query_source_cut(source, fp_rows_requests(&kept.rows) + picks.count - 1);
	}
	ok = ok && fp_tree_sum_add_kept(&query->sum, fp_rows_requests(&kept.rows), &picks);
	fp_array_finish(&picks);
	fp_rows_finish(&kept.rows);
	return ok;
}

/* Rollups are pruned, so traces are taken whole where they are few and none has expired. */
static bool try_whole_traces(struct query *query, bool *taken)
{
	struct fp_breakdown_scan exact = {0};
	struct fp_kept_scan kept = {.limit = FP_MAX_KEPT_MERGED};
	struct fp_picks picks = {0};

	for (size_t i = 0; i < query->rollups.count; i++) {
		exact.parts += fp_summary_peek(fp_rows_rollups(&query->rollups)[i].summary).parts;
	}
	bool ok = fp_fallback_kept(&query->source, &exact, &kept, taken);
	pick_all(&picks, kept.rows.count);
	*taken = *taken && count_fitting(&kept, &picks, WHOLE_TRACES_BYTES) == picks.count;
	if (*taken) {
		fp_rows_finish(&query->rollups);
		ok = fp_tree_sum_add_kept(&query->sum, fp_rows_requests(&kept.rows), &picks);
	}
	fp_array_finish(&picks);
	fp_rows_finish(&kept.rows);
	return ok;
}

/* The rollups that are held, and the journal, have just the requests of the selection. */
static bool merge_exactly(struct query *query)
{
	bool taken = false;

	query->source.notes->empty &= query->rollups.count == 0;
	if (is_of_traces(query) && query->rollups.count > 0 && !try_whole_traces(query, &taken)) {
		return false;
	}
	pick_all(&query->picks, query->rollups.count);
	return taken || fp_query_source_journal(&query->source, add_record, query);
}

static int by_part(const void *left, const void *right)
{
	const struct fp_pick *a = left;
	const struct fp_pick *b = right;

	return a->part != b->part ? FP_COMPARE(a->part, b->part)
	                          : FP_COMPARE(a->position, b->position);
}

/* Calibrates the picks of each part whose sums are known, and notes the errors that are left. */
static void estimate(struct query *query, struct fp_picks *picks, bool are_sums_known)
{
	struct fp_notes *notes = query->source.notes;
	struct fp_tree_part *parts = query->sum.parts.items;
	struct fp_sums unweighted = {0};

	fp_array_sort(picks, by_part);
	for (size_t i = 0; i < query->sum.parts.count; i++) {
		parts[i].sampled = are_sums_known ? parts[i].sampled : (struct fp_sums){0};
		fp_sums_add(&unweighted, &parts[i].unweighted, 1);
	}
	for (size_t first = 0, end = 0; first < picks->count; first = end) {
		struct fp_pick *own = &picks->items[first];
		struct fp_tree_part *part = &parts[own->part];
		while (end < picks->count && picks->items[end].part == own->part) {
			end++;
		}
		if (part->sampled.parts > 0) {
			fp_estimate_calibrate(own, end - first, &part->sampled);
		}
		part->estimate = fp_estimate_tree(own, end - first, &part->unweighted, 0);
	}
	notes->empty = false;
	notes->estimated = true;
	notes->sample_size = picks->count;
	notes->tree = fp_estimate_tree(picks->items, picks->count, &unweighted,
	                               are_sums_known ? 0 : query->source.usual_weight);
}

static int by_random_key(const void *left, const void *right, void *requests)
{
	const struct fp_kept_request *all = requests;
	const struct fp_kept_request *a = all + ((const struct fp_pick *)left)->position;
	const struct fp_kept_request *b = all + ((const struct fp_pick *)right)->position;

	return FP_COMPARE(fp_kept_key(a->id, a->part), fp_kept_key(b->id, b->part));
}

static bool pick_kept(struct query *query, const struct fp_kept_scan *kept, struct fp_picks *picks)
{
	for (size_t i = 0; i < query->sum.parts.count; i++) {
		query->sum.parts.items[i].sampled = (struct fp_sums){0};
	}
	for (size_t i = 0; i < kept->rows.count; i++) {
		const struct fp_kept_request *request = fp_rows_requests(&kept->rows) + i;
		struct fp_profile head;
		fp_kept_head(request, &head);
		struct fp_sums one = fp_sums_of(&head);
		if (!fp_selection_matches(&query->selection, &head) ||
		    !wants(query, one.unsampled)) {
			continue;
		}
		struct fp_tree_part *part =
			fp_tree_sum_part(&query->sum, request->route, request->unix_us);
		if (part == NULL) {
			return false;
		}
		fp_sums_add(&part->sampled, &one, 1);
		fp_array_add(picks, (struct fp_pick){i, (uint32_t)(part - query->sum.parts.items),
		                                     1, one.wall_ns, one.wall_ns});
	}
	return fp_check_buffer(query->source.error, picks);
}

/* `kept` has every request of the selection. If they are too many, some are taken at random. */
static bool merge_kept(struct query *query, const struct fp_kept_scan *kept)
{
	struct fp_picks picks = {0};
	bool ok = pick_kept(query, kept, &picks);
	size_t all = picks.count;

	if (all > 0) {
		qsort_r(picks.items, all, sizeof(*picks.items), by_random_key,
		        fp_rows_requests(&kept->rows));
	}
	size_t fitting = count_fitting(
		kept, &picks, is_of_traces(query) ? WHOLE_TRACES_BYTES : KEPT_MERGED_BYTES);
	picks.count =
		FP_MIN(FP_MAX(fitting, FP_FEWEST_IN_ESTIMATE), FP_MIN(all, FP_MAX_KEPT_MERGED));
	if (ok && picks.count < all) {
		for (size_t i = 0; i < picks.count; i++) {
			picks.items[i].weight = (double)all / (double)picks.count;
		}
		estimate(query, &picks, true);
	}
	query->source.notes->from_kept = all > 0;
	ok = ok && fp_tree_sum_add_kept(&query->sum, fp_rows_requests(&kept->rows), &picks);
	fp_array_finish(&picks);
	return ok;
}

static bool pick_members(struct query *query)
{
	const struct fp_rollup *members = fp_rows_rollups(&query->rollups);
	struct fp_candidates drawn = {0};
	bool ok = fp_fair_sample_draw(members, query->rollups.count, FP_MAX_SAMPLE_MERGED,
	                              FP_TIER_COUNT, &drawn) ||
	          fp_check(query->source.error, FP_NO_MEMORY, merging);

	for (size_t i = 0; ok && i < drawn.count; i++) {
		size_t position = drawn.items[i].position;
		struct fp_member member = fp_member_decode(members[position].summary);
		struct fp_tree_part *part = fp_tree_sum_part(&query->sum, members[position].name,
		                                             member.sums.first_unix_us);
		ok = part != NULL;
		if (ok) {
			fp_array_add(&query->picks,
			             (struct fp_pick){position,
			                              (uint32_t)(part - query->sum.parts.items),
			                              drawn.items[i].weight, member.sums.wall_ns,
			                              member.tree_ns});
		}
	}
	fp_array_finish(&drawn);
	return ok && fp_check_buffer(query->source.error, &query->picks);
}

static bool merge_fair_sample(struct query *query, const struct fp_breakdown_scan *exact)
{
	struct fp_query_source *source = &query->source;
	bool can = exact->outcome != FP_SCAN_MISSING && !is_of_traces(query);
	bool are_sums_known = exact->outcome == FP_SCAN_EXACT;
	double known_parts = 0;

	for (size_t i = 0; i < query->sum.parts.count; i++) {
		known_parts += query->sum.parts.items[i].sampled.parts;
	}
	if (are_sums_known && known_parts == 0) { /* all that match have sampling off */
		return fp_query_source_journal(source, add_record, query);
	}
	if (can &&
	    !(fp_fallback_plan(source, NULL) && fp_fallback_members(source, hold_rollup, query))) {
		return false;
	}
	if (query->rollups.count < FP_FEWEST_IN_ESTIMATE) {
		fp_rows_finish(&query->rollups);
		fp_fallback_refuse(source, exact,
		                   is_of_traces(query) ? FP_TRACES_NOT_KEPT : FP_TOO_FEW_IN_SAMPLE);
		return true;
	}
	if (!pick_members(query) || !fp_query_source_journal(source, add_record, query)) {
		return false;
	}
	estimate(query, &query->picks, are_sums_known);
	return true;
}

static bool count_sampled(void *context, const struct fp_count *count)
{
	struct query *query = context;
	struct fp_sums sums = fp_summary_peek(count->summary);

	if (!wants(query, sums.unsampled)) {
		return true;
	}
	struct fp_tree_part *part = fp_tree_sum_part(
		&query->sum, query->sum.by_route ? count->values[0] : "", sums.first_unix_us);
	if (part != NULL) {
		fp_sums_add(&part->sampled, &sums, 1);
	}
	return part != NULL;
}

/* A label that is the same for all of a host, such as its region, selects whole rollups of hosts.
 */
static bool try_hosts(struct query *query, struct fp_breakdown_scan *exact)
{
	struct fp_breakdown_scan hosts = {0};

	query->source.question.scope = FP_SCOPE_HOST;
	bool ok = fp_breakdown_scan(&hosts, &query->source, NULL);
	query->source.question.scope = FP_SCOPE_ALL;
	if (hosts.outcome == FP_SCAN_EXACT && !hosts.has_partial && hosts.parts == exact->parts) {
		struct fp_breakdown_scan all = *exact;
		*exact = hosts;
		hosts = all;
	}
	fp_breakdown_scan_finish(&hosts);
	return ok;
}

static bool collect_in_detail(struct query *query)
{
	struct fp_query_source *source = &query->source;
	struct fp_kept_scan kept = {.limit = is_of_traces(query) ? FP_MAX_KEPT_COUNTED
	                                                         : KEPT_SAMPLES};
	struct fp_breakdown_scan exact = {0};
	bool complete = false;
	bool ok = fp_breakdown_scan(&exact, source,
	                            &(struct fp_count_visitor){count_sampled, .context = query});

	if (ok && exact.outcome == FP_SCAN_EXACT && exact.has_partial &&
	    source->question.scope == FP_SCOPE_ALL) {
		ok = try_hosts(query, &exact);
	}
	if (ok && exact.outcome == FP_SCAN_EXACT && !exact.has_partial) {
		for (size_t i = 0; ok && i < exact.whole.count; i++) {
			ok = hold_rollup(query, fp_rows_rollups(&exact.whole) + i);
		}
		ok = ok && merge_exactly(query);
	} else if (ok) {
		kept.limit = exact.outcome == FP_SCAN_EXACT ? kept.limit : FP_MAX_KEPT_COUNTED;
		ok = fp_fallback_kept(source, &exact, &kept, &complete) &&
		     (complete ? merge_kept(query, &kept) : merge_fair_sample(query, &exact));
	}
	fp_rows_finish(&kept.rows);
	fp_breakdown_scan_finish(&exact);
	return ok;
}

static bool collect(struct query *query)
{
	struct fp_query_source *source = &query->source;

	if (source->read_from == FP_READ_FROM_KEPT) {
		return merge_named(query);
	}
	if (source->read_from == FP_READ_FROM_ROLLUPS && source->question.needs_breakdown) {
		return collect_in_detail(query);
	}
	return fp_query_source_rollups(source, source->question.scope, hold_rollup, query) &&
	       merge_exactly(query);
}

static bool collect_kind(struct query *query, enum fp_kind kind)
{
	struct fp_notes *notes = query->source.notes;

	query->selection.kinds = FP_BIT(kind);
	bool ok = collect(query);
	if (ok && notes->empty && notes->unsampled_left_out) {
		notes->unsampled_left_out = false;
		query->wants_unsampled = true;
		ok = collect(query);
		query->wants_unsampled = false;
	}
	notes->kind = notes->empty && notes->kind_chosen ? FP_KIND_SAMPLE : kind;
	return ok;
}

/* `sum` says how the trees are split and visited. */
static bool add_up(struct fp_store *store, const struct fp_selection *selection,
                   const struct fp_tree_sum *sum, struct fp_notes *notes, struct fp_error *error)
{
	static const char *const keys[] = {"route"};
	struct query query = {
		.selection = *selection,
		.sum = *sum,
		.rollups.table = &fp_rollup_table,
	};
	query.sum.source = &query.source;
	query.source = (struct fp_query_source){
		store, fp_question_of(&query.selection, keys, sum->by_route), notes,
		.error = error};
	bool ok = fp_query_source_init(&query.source) &&
	          (sum->series == NULL ||
	           fp_query_source_plan_steps(&query.source, sum->series->step_us));

	notes->kind_chosen = __builtin_popcount(selection->kinds) > 1;
	for (uint32_t i = 0; ok && notes->empty && !notes->unanswerable && i < FP_KIND_COUNT; i++) {
		/* A script that began a trace after its progress reports is listed as that trace.
		 */
		enum fp_kind kind = selection->has_id ? FP_KIND_COUNT - 1 - i : i;
		ok = !(selection->kinds & FP_BIT(kind)) || collect_kind(&query, kind);
	}
	notes->kind_chosen &= !selection->has_id;
	ok = ok &&
	     fp_tree_sum_add_rollups(&query.sum, fp_rows_rollups(&query.rollups), &query.picks);
	if (ok && notes->empty && selection->has_id) {
		fp_query_source_note_damage(&query.source);
		ok = notes->damaged
		             ? fp_fail_as(error, FP_FAULT_NOT_FOUND,
		                          "that request is damaged in the store, and was set aside")
		             : fp_kept_exists(store, selection->id, selection->only_app, error);
	}
	fp_query_source_finish(&query.source);
	ok = ok && fp_tree_sum_visit(&query.sum);
	notes->empty |= notes->damaged && !query.sum.visited;
	fp_rows_finish(&query.rollups);
	fp_array_finish(&query.picks);
	fp_tree_sum_finish(&query.sum);
	return ok;
}

bool fp_query_profiles(struct fp_store *store, const struct fp_selection *selection, bool by_route,
                       fp_part_fn *visit, void *context, struct fp_notes *notes,
                       struct fp_error *error)
{
	const struct fp_tree_sum sum = {.by_route = by_route, .visit = visit, .context = context};

	return add_up(store, selection, &sum, notes, error);
}

bool fp_query_step_profiles(struct fp_store *store, const struct fp_selection *selection,
                            const struct fp_groups *series, fp_step_fn *visit, void *context,
                            struct fp_notes *notes, struct fp_error *error)
{
	const struct fp_tree_sum sum = {.context = context, .series = series, .visit_step = visit};

	return add_up(store, selection, &sum, notes, error);
}
