/* The answers that need no trees: counts and latencies, by label or over time. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "server/store/query/counts.h"
#include "server/store/query/estimate.h"
#include "server/store/query/kept_scan.h"

#define KEPT_FOR_KEYS 1000
#define MOST_FINE_STEPS 40 /* more would each have too few requests to show a trend */

static const char counting[] = "cannot count the selection";

/* What a group needs only while it is being added up. */
struct extra {
	struct fp_summary *traces; /* or NULL */
	struct fp_variances of_samples, of_traces;
};

struct tally {
	struct fp_query_source source;
	struct fp_groups *answer;
	const char *key;
	FP_ARRAY(struct fp_group) groups; /* each with the summary of its samples */
	FP_ARRAY(struct extra) extras;
	struct fp_index index;
	int64_t first_step_unix_us;
};

void fp_groups_finish(struct fp_groups *groups)
{
	free(groups->groups);
	fp_arena_finish(&groups->strings);
	*groups = (struct fp_groups){0};
}

static uint32_t find_named(struct tally *tally, const char *name)
{
	uint32_t count = tally->index.count;
	uint64_t key = XXH3_64bits(name, strlen(name));

	if (count >= FP_MAX_GROUPS && fp_index_find(&tally->index, key) == FP_NONE) {
		name = FP_NAME_OTHER;
		key = XXH3_64bits(name, strlen(name));
		tally->answer->notes.has_other = true;
	}
	uint32_t at = fp_index_add(&tally->index, key, count);
	if (at == count) {
		struct fp_group *group = fp_array_extend(&tally->groups, 1);
		if (group == NULL || fp_array_extend(&tally->extras, 1) == NULL ||
		    (group->name = fp_arena_copy(&tally->answer->strings, name)) == NULL) {
			return FP_NONE;
		}
	}
	return at;
}

static uint32_t find_step(const struct tally *tally, int64_t unix_us)
{
	return (uint32_t)fp_step_at(tally->first_step_unix_us, tally->answer->step_us,
	                            tally->groups.count, unix_us);
}

static bool add_count(void *context, const struct fp_count *count)
{
	struct tally *tally = context;
	uint32_t at = tally->answer->step_us > 0
	                      ? find_step(tally, fp_summary_peek(count->summary).first_unix_us)
	                      : find_named(tally, tally->key != NULL ? count->values[0] : "");
	bool is_sample = count->kind == FP_KIND_SAMPLE;

	if (at == FP_NONE) {
		return fp_check(tally->source.error, FP_NO_MEMORY, counting);
	}
	struct extra *extra = &tally->extras.items[at];
	if (!is_sample && extra->traces == NULL) {
		extra->traces = calloc(1, sizeof(*extra->traces));
	}
	struct fp_summary *summary = is_sample ? &tally->groups.items[at].summary : extra->traces;
	if (count->weight > 1) {
		struct fp_sums one = fp_summary_peek(count->summary);
		fp_variances_add(is_sample ? &extra->of_samples : &extra->of_traces, &one,
		                 count->weight);
	}
	return fp_check(tally->source.error,
	                summary == NULL ? FP_NO_MEMORY
	                : fp_summary_merge_encoded(summary, count->summary, count->weight)
	                        ? FP_OK
	                        : FP_CORRUPT,
	                counting);
}

static void restart(void *context)
{
	struct tally *tally = context;

	for (size_t i = 0; i < tally->extras.count; i++) {
		free(tally->extras.items[i].traces);
		tally->extras.items[i] = (struct extra){0};
		tally->groups.items[i].summary = (struct fp_summary){0};
	}
	if (tally->answer->step_us == 0) {
		tally->groups.count = tally->extras.count = 0;
		fp_index_finish(&tally->index);
	}
}

static bool count_all(struct tally *tally)
{
	return fp_counts_visit(&tally->source,
	                       &(struct fp_count_visitor){add_count, restart, tally});
}

static bool visit_kept(struct tally *tally, size_t limit, fp_head_fn *visit)
{
	struct fp_query_source *source = &tally->source;
	struct fp_kept_scan scan = {.limit = limit};
	bool ok = fp_kept_scan(source->store, source->question.selection, &scan, source->error);

	for (size_t i = 0; ok && i < scan.rows.count; i++) {
		struct fp_profile head;
		fp_kept_head(fp_rows_requests(&scan.rows) + i, &head);
		ok = visit(tally, &head, (struct fp_bytes){0});
	}
	fp_rows_finish(&scan.rows);
	return ok;
}

/* Tracing slows a request down, so traces are counted but not timed, unless there is no other. */
static void add_traces(struct fp_group *group, const struct fp_summary *traces)
{
	struct fp_summary counts = {0};

	group->traces = traces->sums.requests;
	if (group->timed == 0) {
		group->timed = group->traces;
		fp_summary_merge(&group->summary, traces);
		return;
	}
	counts.sums = (struct fp_sums){
		.parts = traces->sums.parts,
		.requests = traces->sums.requests,
		.errors = traces->sums.errors,
		.min_ns = group->summary.sums.min_ns,
		.first_unix_us = traces->sums.first_unix_us,
		.last_unix_us = traces->sums.last_unix_us,
	};
	fp_summary_merge(&group->summary, &counts);
}

static void complete_group(const struct tally *tally, struct fp_group *group, struct extra *extra)
{
	bool has_samples = group->summary.sums.requests > 0;

	group->timed = group->summary.sums.requests;
	if (extra->traces != NULL) {
		add_traces(group, extra->traces);
		free(extra->traces);
	}
	group->effective_requests = group->timed;
	if (tally->answer->notes.estimated) {
		fp_estimate_group(group, has_samples ? &extra->of_samples : &extra->of_traces,
		                  has_samples ? &extra->of_traces : &extra->of_samples,
		                  tally->source.usual_weight);
	}
}

static bool conclude(struct tally *tally, bool ok)
{
	struct fp_groups *answer = tally->answer;

	answer->groups = tally->groups.items;
	answer->count = ok && !answer->notes.unanswerable ? tally->groups.count : 0;
	for (size_t i = 0; i < tally->extras.count; i++) {
		complete_group(tally, &answer->groups[i], &tally->extras.items[i]);
	}
	fp_query_source_finish(&tally->source);
	fp_array_finish(&tally->extras);
	fp_index_finish(&tally->index);
	return ok;
}

static struct tally start(struct fp_store *store, struct fp_question question,
                          struct fp_groups *groups, struct fp_error *error)
{
	*groups = (struct fp_groups){0};
	return (struct tally){
		.source = {store, question, &groups->notes, .error = error},
		.answer = groups,
		.key = question.key_count > 0 ? question.keys[0] : NULL,
	};
}

static int most_time_first(const void *left, const void *right)
{
	const struct fp_group *a = left;
	const struct fp_group *b = right;
	int order = FP_COMPARE(b->summary.sums.latency_ns, a->summary.sums.latency_ns);
	return order != 0 ? order : strcmp(a->name, b->name);
}

bool fp_query_groups(struct fp_store *store, const struct fp_selection *selection, const char *key,
                     struct fp_groups *groups, struct fp_error *error)
{
	struct tally tally =
		start(store, fp_question_of(selection, &key, key != NULL), groups, error);

	if (!conclude(&tally, fp_query_source_init(&tally.source) && count_all(&tally))) {
		return false;
	}
	fp_array_sort(&tally.groups, most_time_first);
	return true;
}

/* The first round step that is long enough and a multiple of `unit_us`. */
static int64_t round_step(int64_t least_us, int64_t unit_us)
{
	static const int seconds[] = {1,   2,    5,    10,   30,   60,    120,   300,
	                              600, 1200, 1800, 3600, 7200, 10800, 21600, 43200};

	for (size_t i = 0; i < FP_COUNT_OF(seconds); i++) {
		int64_t step_us = seconds[i] * FP_SECOND_US;
		if (step_us >= least_us && step_us % unit_us == 0) {
			return step_us;
		}
	}
	return fp_round_down(FP_MAX(least_us, 1) + FP_DAY_US - 1, FP_DAY_US);
}

static bool note_start(void *context, const struct fp_profile *head, struct fp_bytes record)
{
	struct tally *tally = context;
	(void)record;
	tally->first_step_unix_us = FP_MIN(tally->first_step_unix_us, head->start_unix_us);
	return true;
}

static bool note_rollup_start(void *context, const struct fp_rollup *rollup)
{
	struct tally *tally = context;
	int64_t first_unix_us = fp_summary_peek(rollup->summary).first_unix_us;
	tally->first_step_unix_us = FP_MIN(tally->first_step_unix_us, first_unix_us);
	return true;
}

/* A chart of all time starts at the first request. */
static bool find_start(struct tally *tally)
{
	struct fp_query_source *source = &tally->source;

	if (source->from_unix_us > 0) {
		tally->first_step_unix_us = source->from_unix_us;
		return true;
	}
	tally->first_step_unix_us = FP_MAX(0, source->notes->to_unix_us - FP_HOUR_US);
	return source->read_from == FP_READ_FROM_KEPT
	               ? visit_kept(tally, FP_MAX_KEPT_COUNTED, note_start)
	               : fp_query_source_rollups(source, source->question.scope, note_rollup_start,
	                                         tally) &&
	                         fp_query_source_journal(source, note_start, tally);
}

static bool lay_out_steps(struct tally *tally, uint32_t max_steps, bool is_fine)
{
	struct fp_query_source *source = &tally->source;
	int64_t span_us = FP_MAX(0, source->notes->to_unix_us - tally->first_step_unix_us);
	int64_t unit_us = FP_MINUTE_US;

	if (is_fine && source->read_from == FP_READ_FROM_JOURNAL) {
		unit_us = FP_SECOND_US;
		max_steps = FP_MIN(max_steps, MOST_FINE_STEPS);
	}
	int64_t step_us =
		round_step(span_us / FP_MAX(FP_MIN(max_steps, FP_MAX_GROUPS), 1), unit_us);
	if (!fp_query_source_plan_steps(source, step_us)) {
		return false;
	}
	/* Where short windows have expired, steps can be no shorter than those that are left. */
	const struct fp_window *plan = source->plan.items;
	for (size_t i = 0; i < source->plan.count; i++) {
		unit_us = FP_MAX(unit_us, fp_tier_us[plan[i].tier]);
	}
	step_us = tally->answer->step_us = round_step(step_us, unit_us);
	tally->first_step_unix_us = fp_round_down(tally->first_step_unix_us, step_us);

	size_t count =
		(size_t)FP_MAX(0, source->notes->to_unix_us - 1 - tally->first_step_unix_us) /
			step_us +
		1;
	struct fp_group *groups = fp_array_extend(&tally->groups, count);
	if (groups == NULL || fp_array_extend(&tally->extras, count) == NULL) {
		return fp_check(source->error, FP_NO_MEMORY, counting);
	}
	for (size_t i = 0; i < count; i++) {
		groups[i].name = "";
		groups[i].start_unix_us = tally->first_step_unix_us + (int64_t)i * step_us;
	}
	return true;
}

static bool count_steps(struct fp_store *store, const struct fp_selection *selection,
                        uint32_t max_steps, bool is_fine, struct fp_groups *groups,
                        struct fp_error *error)
{
	struct tally tally = start(store, fp_question_of(selection, NULL, 0), groups, error);
	return conclude(&tally, fp_query_source_init(&tally.source) && find_start(&tally) &&
	                                lay_out_steps(&tally, max_steps, is_fine) &&
	                                count_all(&tally));
}

bool fp_query_series(struct fp_store *store, const struct fp_selection *selection,
                     uint32_t max_steps, struct fp_groups *groups, struct fp_error *error)
{
	return count_steps(store, selection, max_steps, false, groups, error);
}

bool fp_query_fine_series(struct fp_store *store, const struct fp_selection *selection,
                          uint32_t max_steps, struct fp_groups *groups, struct fp_error *error)
{
	return count_steps(store, selection, max_steps, true, groups, error);
}

static bool add_key(struct tally *tally, const char *key)
{
	return find_named(tally, key) != FP_NONE ||
	       fp_check(tally->source.error, FP_NO_MEMORY, counting);
}

static bool add_keys(void *context, const struct fp_profile *head, struct fp_bytes record)
{
	bool ok = true;
	(void)record;
	for (uint32_t i = 0; ok && i < head->label_count; i++) {
		ok = add_key(context, head->labels[i].key);
	}
	return ok;
}

bool fp_query_label_keys(struct fp_store *store, const struct fp_selection *selection,
                         struct fp_groups *groups, struct fp_error *error)
{
	static const char *const built_in[] = {"app", "release", "host", "route", "type", "kind"};
	struct tally tally = start(store, fp_question_of(selection, NULL, 0), groups, error);
	bool ok = true;

	for (size_t i = 0; ok && i < FP_COUNT_OF(built_in); i++) {
		ok = add_key(&tally, built_in[i]);
	}
	ok = conclude(&tally, ok && visit_kept(&tally, KEPT_FOR_KEYS, add_keys));
	groups->notes = (struct fp_notes){0};
	return ok;
}
