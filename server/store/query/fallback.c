#include "server/store/query/fallback.h"

#include <math.h>
#include <string.h>

#include "server/store/sql.h"

/* A plan may have this many windows. Those of one route are found without reading the others. */
#define MOST_WINDOWS 72
#define MOST_WINDOWS_OF_ROUTE 1500

/* With no index to use, kept requests are looked through only in a range of this many requests. */
#define MOST_UNINDEXED 200000

bool fp_fallback_plan(struct fp_query_source *source, bool *changed)
{
	size_t most = fp_selection_exact(source->question.selection, "route") != NULL
	                      ? MOST_WINDOWS_OF_ROUTE
	                      : MOST_WINDOWS;
	size_t before = source->plan.count;
	enum fp_tier top = source->top;
	bool ok = fp_query_source_plan(source, FP_TIER_MINUTE);

	while (ok && source->plan.count > most && source->top < top) {
		ok = fp_query_source_plan(source, source->top + 1);
	}
	if (changed != NULL) {
		*changed = source->plan.count != before;
	}
	return ok;
}

static void drop_key(struct fp_selection *selection, const char *key)
{
	uint32_t staying = 0;

	for (uint32_t i = 0; i < selection->term_count; i++) {
		if (strcmp(selection->terms[i].key, key) != 0) {
			selection->terms[staying++] = selection->terms[i];
		}
	}
	selection->term_count = staying;
	selection->failed &= strcmp(key, FP_KEY_FAILED) != 0;
}

/* Takes away the filters that stopped a scan. */
static void widen(struct fp_selection *selection, const struct fp_breakdown_scan *scan)
{
	enum fp_scope scope = fp_question_of(selection, NULL, 0).scope;

	selection->min_ns = 0;
	selection->max_ns = INFINITY;
	if (scan->outcome == FP_SCAN_GAVE_WAY) {
		drop_key(selection, scan->key);
	} else if (scan->outcome == FP_SCAN_MISSING) {
		drop_key(selection, FP_KEY_FAILED);
		for (uint32_t i = selection->term_count; i-- > 0;) {
			if (!fp_scope_has_key(scope, selection->terms[i].key)) {
				selection->terms[i] = selection->terms[--selection->term_count];
			}
		}
	}
}

static bool count_rollup(void *parts, const struct fp_rollup *rollup)
{
	*(double *)parts += fp_summary_peek(rollup->summary).parts;
	return true;
}

static bool count_head(void *parts, const struct fp_profile *head, struct fp_bytes record)
{
	(void)head, (void)record;
	++*(double *)parts;
	return true;
}

/* Widens `selection`, which becomes the source's, until its parts can be counted exactly. */
static bool count_wider(struct fp_query_source *source, const struct fp_breakdown_scan *first,
                        struct fp_selection *selection, double *parts)
{
	struct fp_breakdown_scan again = {0};
	const struct fp_breakdown_scan *scan = first;
	bool ok = true;

	for (; ok && scan->outcome != FP_SCAN_EXACT; scan = &again) {
		widen(selection, scan);
		source->question = fp_question_of(selection, NULL, 0);
		fp_breakdown_scan_finish(&again);
		ok = source->question.needs_breakdown
		             ? fp_breakdown_scan(&again, source, NULL)
		             : fp_query_source_rollups(source, source->question.scope, count_rollup,
		                                       &again.parts);
	}
	*parts = scan->parts;
	fp_breakdown_scan_finish(&again);
	return ok;
}

static bool is_quick_to_scan(const struct fp_query_source *source,
                             const struct fp_selection *selection)
{
	uint64_t parts = 0;

	for (size_t i = 0; i < source->plan.count; i++) {
		parts += source->plan.items[i].parts;
	}
	return parts <= MOST_UNINDEXED || fp_sql_narrow_index(selection) != NULL;
}

bool fp_fallback_kept(struct fp_query_source *source, const struct fp_breakdown_scan *exact,
                      struct fp_kept_scan *kept, bool *complete)
{
	struct fp_question question = source->question;
	struct fp_selection wider = *question.selection;
	double parts = 0;

	*complete = false;
	wider.has_from = wider.has_to = true;
	wider.from_unix_us = source->from_unix_us;
	wider.to_unix_us = source->to_unix_us;
	bool ok = count_wider(source, exact, &wider, &parts);
	if (ok && parts <= (double)kept->limit && is_quick_to_scan(source, &wider)) {
		ok = fp_query_source_journal(source, count_head, &parts) &&
		     fp_kept_scan(source->store, &wider, kept, source->error);
		/* A shared store may have had more since. Only traces are sure to have been kept.
		 */
		*complete =
			ok && !kept->more &&
			(wider.kinds == FP_BIT(FP_KIND_TRACE) ? (double)kept->rows.count >= parts
		                                              : (double)kept->rows.count == parts);
	}
	source->question = question;
	return ok;
}

const char *fp_fallback_value(const struct fp_rollup *rollup, const struct fp_member *member,
                              const char *key)
{
	return fp_scope_has_key(rollup->scope, key) ? fp_rollup_label(rollup, key)
	                                            : fp_member_label(member, key);
}

struct filter {
	const struct fp_selection *selection;
	fp_rollup_fn *visit;
	void *context;
	double weights, weight_squares; /* of the members that match in all but their details */
};

static bool filter_member(void *context, const struct fp_rollup *rollup)
{
	struct filter *filter = context;
	const struct fp_selection *selection = filter->selection;
	struct fp_member member = fp_member_decode(rollup->summary);
	double latency_ns = member.sums.requests > 0 ? member.sums.latency_ns : member.sums.wall_ns;
	bool matches = (!selection->failed || member.sums.errors > 0) &&
	               latency_ns >= selection->min_ns && latency_ns <= selection->max_ns;

	filter->weights += matches * member.weight;
	filter->weight_squares += matches * member.weight * member.weight;
	for (uint32_t i = 0; matches && i < selection->term_count; i++) {
		const char *key = selection->terms[i].key;
		matches = fp_selection_allows(selection, key,
		                              fp_fallback_value(rollup, &member, key));
	}
	return !matches || filter->visit(filter->context, rollup);
}

bool fp_fallback_members(struct fp_query_source *source, fp_rollup_fn *visit, void *context)
{
	struct filter filter = {source->question.selection, visit, .context = context};
	bool ok = fp_query_source_rollups(source, FP_SCOPE_FAIR_SAMPLE, filter_member, &filter);

	source->usual_weight = filter.weights > 0 ? filter.weight_squares / filter.weights : 1;
	return ok;
}

void fp_fallback_refuse(struct fp_query_source *source, const struct fp_breakdown_scan *exact,
                        enum fp_unanswerable reason)
{
	struct fp_notes *notes = source->notes;

	notes->unanswerable =
		exact->outcome == FP_SCAN_MISSING ? FP_STORED_WITHOUT_DETAILS : reason;
	notes->answerable_unix_us =
		fp_round_down(exact->missing_unix_us, FP_MINUTE_US) + FP_MINUTE_US;
	notes->empty = true;
	notes->estimated = notes->unsampled_left_out = false;
}
