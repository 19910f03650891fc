#include "server/store/query/source.h"
#include "server/store/damage.h"

#include <math.h>
#include <string.h>

static const char *const scope_keys[FP_SCOPE_COUNT] = {"",      "route", "host", "",
                                                       "route", "host",  "route"};

const char *fp_rollup_label(const struct fp_rollup *rollup, const char *key)
{
	const struct fp_label labels[] = {
		{scope_keys[rollup->scope], rollup->name},
		{"app", rollup->app},
		{"release", rollup->release},
		{"type", rollup->type},
		{"kind", fp_kinds[rollup->kind].name},
	};
	return fp_label_find(labels, FP_COUNT_OF(labels), key);
}

bool fp_scope_has_key(enum fp_scope scope, const char *key)
{
	const char *const keys[] = {"app", "release", "type", "kind", scope_keys[scope]};

	for (size_t i = 0; i < FP_COUNT_OF(keys); i++) {
		if (strcmp(key, keys[i]) == 0) {
			return true;
		}
	}
	return false;
}

bool fp_selection_has_band(const struct fp_selection *selection)
{
	return selection->min_ns > 0 || isfinite(selection->max_ns);
}

static const char *key_at(const struct fp_question *question, size_t at)
{
	return at < question->key_count ? question->keys[at]
	                                : question->selection->terms[at - question->key_count].key;
}

struct fp_question fp_question_of(const struct fp_selection *selection, const char *const *keys,
                                  size_t key_count)
{
	struct fp_question question = {selection, keys, key_count, FP_SCOPE_ALL,
	                               selection->failed || fp_selection_has_band(selection)};
	size_t count = key_count + selection->term_count;

	/* Only a route's breakdown has both routes and hosts. */
	for (size_t i = 0; i < count && question.scope != FP_SCOPE_ROUTE; i++) {
		const char *key = key_at(&question, i);
		question.scope = strcmp(key, "route") == 0  ? FP_SCOPE_ROUTE
		                 : strcmp(key, "host") == 0 ? FP_SCOPE_HOST
		                                            : question.scope;
	}
	for (size_t i = 0; i < count; i++) {
		question.needs_breakdown |= !fp_scope_has_key(question.scope, key_at(&question, i));
	}
	return question;
}

static bool names_requests(const struct fp_selection *selection)
{
	return selection->has_id || selection->has_trace_id || selection->trace_request != 0 ||
	       selection->pinned;
}

/* Looks at an empty range, so it is never called. */
static bool skip_entry(void *context, const struct fp_journal_entry *entry)
{
	(void)context;
	(void)entry;
	return true;
}

/* Rollups have only whole minutes and merged trees, but the journal has everything for a while. */
static bool try_journal(struct fp_query_source *source)
{
	int64_t from = source->from_unix_us;
	int64_t to = source->to_unix_us;
	bool whole_minutes = from % FP_MINUTE_US == 0 && to % FP_MINUTE_US == 0;
	bool complete = false;

	if (source->read_from == FP_READ_FROM_KEPT ||
	    (!source->question.needs_breakdown && whole_minutes) ||
	    from < source->question.selection->now_unix_us - FP_JOURNAL_US) {
		return true;
	}
	bool ok = source->store->ops->entries(source->store, from, 0, &complete, skip_entry, NULL,
	                                      source->error);
	source->read_from = complete ? FP_READ_FROM_JOURNAL : source->read_from;
	return ok;
}

/* Nobody means "-24h" to the minute, and a round edge takes far fewer windows. */
static void round_range(struct fp_query_source *source)
{
	const struct fp_selection *selection = source->question.selection;
	int64_t span = FP_MIN(source->to_unix_us, selection->now_unix_us) - source->from_unix_us;
	int64_t step = FP_MINUTE_US;

	for (enum fp_tier tier = FP_TIER_MINUTE; tier <= FP_TIER_HOUR; tier++) {
		step = selection->from_is_relative && span >= 24 * fp_tier_us[tier]
		               ? fp_tier_us[tier]
		               : step;
	}
	source->from_unix_us = fp_round_down(source->from_unix_us, step);
	if (selection->has_to && selection->to_is_relative && span >= step &&
	    selection->to_unix_us < selection->now_unix_us - step) {
		source->to_unix_us =
			fp_round_down(source->to_unix_us, step); /* to meet the next period */
	} else {
		source->to_unix_us =
			fp_round_down(source->to_unix_us + FP_MINUTE_US - 1, FP_MINUTE_US);
	}
}

static void note_range(struct fp_query_source *source)
{
	source->notes->from_unix_us = source->from_unix_us;
	source->notes->to_unix_us =
		source->to_unix_us == FP_END_OF_TIME_US
			? FP_MAX(source->question.selection->now_unix_us, source->from_unix_us)
			: source->to_unix_us;
}

bool fp_query_source_plan(struct fp_query_source *source, enum fp_tier top)
{
	source->top = top;
	fp_array_clear(&source->plan);
	fp_catalog_plan(&source->catalog, top, &source->from_unix_us, &source->to_unix_us,
	                &source->plan);
	note_range(source);
	return fp_check_buffer(source->error, &source->plan);
}

bool fp_query_source_plan_steps(struct fp_query_source *source, int64_t step_us)
{
	enum fp_tier top = FP_TIER_DAY;

	while (top > FP_TIER_MINUTE && step_us % fp_tier_us[top] != 0) {
		top--;
	}
	return fp_query_source_plan(source, top);
}

size_t fp_step_at(int64_t first_unix_us, int64_t step_us, size_t count, int64_t unix_us)
{
	return (size_t)FP_MAX(0, FP_MIN((unix_us - first_unix_us) / step_us, (int64_t)count - 1));
}

bool fp_query_source_init(struct fp_query_source *source)
{
	*source->notes = (struct fp_notes){.empty = true};
	source->damage_encounters = fp_damage_encounters();
	source->read_from = names_requests(source->question.selection) ? FP_READ_FROM_KEPT
	                                                               : FP_READ_FROM_ROLLUPS;
	fp_selection_range(source->question.selection, &source->from_unix_us, &source->to_unix_us);
	source->begun = source->store->ops->begin(source->store, source->error);
	if (!source->begun || !try_journal(source)) {
		return false;
	}
	if (source->read_from == FP_READ_FROM_ROLLUPS) {
		round_range(source);
		if (!fp_catalog_init(&source->catalog, source->store, source->from_unix_us,
		                     source->to_unix_us, source->error)) {
			return false;
		}
	}
	return fp_query_source_plan(source, FP_TIER_DAY);
}

void fp_query_source_note_damage(struct fp_query_source *source)
{
	source->notes->damaged = fp_damage_encounters() != source->damage_encounters ||
	                         (source->read_from != FP_READ_FROM_KEPT &&
	                          fp_damage_overlaps(source->from_unix_us, source->to_unix_us));
}

void fp_query_source_finish(struct fp_query_source *source)
{
	fp_query_source_note_damage(source);
	if (source->begun) {
		source->store->ops->end(source->store);
	}
	fp_catalog_finish(&source->catalog);
	fp_array_finish(&source->plan);
	fp_unpacker_finish(&source->unpacker);
}

struct filter {
	struct fp_query_source *source;
	fp_rollup_fn *visit_rollup;
	fp_head_fn *visit_head;
	void *context;
};

/* Whether a rollup past the cap on releases may have requests that the selection allows. */
static bool may_hide(const struct fp_selection *selection, const char *key, const char *value)
{
	return strcmp(value, FP_NAME_OTHER) == 0 || fp_selection_allows(selection, key, value);
}

static bool filter_rollup(void *context, const struct fp_rollup *rollup)
{
	struct filter *filter = context;
	const struct fp_selection *selection = filter->source->question.selection;
	const char *scope_key = scope_keys[rollup->scope];

	filter->source->notes->has_other |= strcmp(rollup->release, FP_NAME_OTHER) == 0 &&
	                                    may_hide(selection, "app", rollup->app) &&
	                                    may_hide(selection, "type", rollup->type);
	if (!(selection->kinds & FP_BIT(rollup->kind)) ||
	    !fp_selection_allows(selection, "app", rollup->app) ||
	    !fp_selection_allows(selection, "release", rollup->release) ||
	    !fp_selection_allows(selection, "type", rollup->type)) {
		return true;
	}
	filter->source->notes->has_other |= strcmp(rollup->name, FP_NAME_OTHER) == 0;
	return !fp_selection_allows(selection, scope_key, rollup->name) ||
	       filter->visit_rollup(filter->context, rollup);
}

bool fp_query_source_rollups(struct fp_query_source *source, enum fp_scope scope,
                             fp_rollup_fn *visit, void *context)
{
	struct filter filter = {.source = source, .visit_rollup = visit, .context = context};
	size_t count = source->plan.count;

	return count == 0 || fp_damage_scan_rollups(source->store, source->plan.items, count, scope,
	                                            fp_selection_exact(source->question.selection,
	                                                               scope_keys[scope]),
	                                            filter_rollup, &filter, source->error);
}

static bool filter_head(void *context, const struct fp_profile *head, struct fp_bytes record)
{
	struct filter *filter = context;
	const struct fp_query_source *source = filter->source;

	return head->start_unix_us < source->from_unix_us ||
	       head->start_unix_us >= source->to_unix_us ||
	       !fp_selection_matches(source->question.selection, head) ||
	       filter->visit_head(filter->context, head, record);
}

static bool filter_entry(void *context, const struct fp_journal_entry *entry)
{
	struct fp_query_source *source = ((struct filter *)context)->source;
	return fp_journal_entry_visit(&source->unpacker, entry, filter_head, context,
	                              source->error);
}

bool fp_query_source_journal(struct fp_query_source *source, fp_head_fn *visit, void *context)
{
	struct filter filter = {.source = source, .visit_head = visit, .context = context};
	bool complete = true;

	return source->read_from == FP_READ_FROM_KEPT ||
	       (source->store->ops->entries(source->store, source->from_unix_us, source->to_unix_us,
	                                    source->read_from == FP_READ_FROM_JOURNAL ? &complete
	                                                                              : NULL,
	                                    filter_entry, &filter, source->error) &&
	        (complete || fp_fail_as(source->error, FP_FAULT_TRY_LATER,
	                                "the journal was trimmed meanwhile: ask again")));
}

void fp_query_source_cut(struct fp_query_source *source, const struct fp_kept_request *oldest)
{
	source->notes->cut = true;
	source->notes->from_unix_us = oldest->unix_us;
}
