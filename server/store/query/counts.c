#include "server/store/query/counts.h"

#include <string.h>

#include "server/store/query/fallback.h"

/* Of one request, with every number at its longest. */
#define SUMMARY_BYTES 96

struct counting {
	struct fp_query_source *source;
	const struct fp_count_visitor *visitor;
};

static bool pass_on(void *context, const struct fp_count *count)
{
	const struct counting *counting = context;

	counting->source->notes->empty = false;
	return counting->visitor->visit(counting->visitor->context, count);
}

static void restart(const struct counting *counting)
{
	counting->source->notes->empty = true;
	counting->visitor->restart(counting->visitor->context);
}

static bool count_rollup(void *context, const struct fp_rollup *rollup)
{
	const struct fp_question *question = &((struct counting *)context)->source->question;
	struct fp_count count = {.kind = rollup->kind, .summary = rollup->summary, .weight = 1};

	for (size_t i = 0; i < question->key_count; i++) {
		count.values[i] = fp_rollup_label(rollup, question->keys[i]);
	}
	return pass_on(context, &count);
}

static bool count_member(void *context, const struct fp_rollup *rollup)
{
	struct fp_query_source *source = ((struct counting *)context)->source;
	struct fp_member member = fp_member_decode(rollup->summary);
	struct fp_count count = {
		.kind = rollup->kind, .summary = rollup->summary, .weight = member.weight};

	for (size_t i = 0; i < source->question.key_count; i++) {
		count.values[i] = fp_fallback_value(rollup, &member, source->question.keys[i]);
	}
	source->notes->sample_size++;
	return pass_on(context, &count);
}

static bool is_split_by_cause(const struct fp_question *question)
{
	bool is = false;

	for (size_t i = 0; i < question->key_count; i++) {
		is |= strcmp(question->keys[i], FP_KEY_CAUSE) == 0;
	}
	return is;
}

static bool count_head(void *context, const struct fp_profile *head, struct fp_bytes record)
{
	struct fp_query_source *source = ((struct counting *)context)->source;
	const struct fp_question *question = &source->question;
	struct fp_field_text rooms[FP_MAX_SPLIT_KEYS];
	struct fp_cause_text cause;
	uint8_t bytes[SUMMARY_BYTES];
	struct fp_buffer summary = fp_buffer_fixed(bytes, sizeof(bytes));
	struct fp_sums one = fp_sums_of(head);

	/* The head of a record has no failure. */
	if (one.errors > 0 && record.size > 0 && is_split_by_cause(question)) {
		head = fp_journal_entry_open(&source->unpacker, head, record, source->error);
		if (head == NULL) {
			return false;
		}
	}
	fp_sums_encode(&one, &summary);
	struct fp_count count = {
		.kind = head->kind, .summary = fp_buffer_bytes(&summary), .weight = 1};
	for (size_t i = 0; i < question->key_count; i++) {
		count.values[i] = strcmp(question->keys[i], FP_KEY_CAUSE) == 0
		                          ? fp_cause_of(head, &cause)
		                          : fp_value_of_key(head, question->keys[i], &rooms[i]);
	}
	return pass_on(context, &count);
}

static bool count_kept(struct counting *counting, const struct fp_kept_scan *kept)
{
	bool ok = true;

	for (size_t i = 0; ok && i < kept->rows.count; i++) {
		struct fp_profile head;
		fp_kept_head(fp_rows_requests(&kept->rows) + i, &head);
		ok = !fp_selection_matches(counting->source->question.selection, &head) ||
		     count_head(counting, &head, (struct fp_bytes){0});
	}
	return ok;
}

static bool count_named(struct counting *counting)
{
	struct fp_query_source *source = counting->source;
	struct fp_kept_scan kept = {.limit = FP_MAX_KEPT_COUNTED};
	bool ok = fp_kept_scan(source->store, source->question.selection, &kept, source->error) &&
	          count_kept(counting, &kept);

	if (ok && kept.more) {
		fp_query_source_cut(source, fp_rows_requests(&kept.rows) + kept.limit - 1);
	}
	fp_rows_finish(&kept.rows);
	return ok;
}

static bool estimate(struct counting *counting, const struct fp_breakdown_scan *exact)
{
	struct fp_query_source *source = counting->source;

	source->notes->estimated = true;
	if (exact->outcome != FP_SCAN_MISSING &&
	    !fp_fallback_members(source, count_member, counting)) {
		return false;
	}
	if (source->notes->sample_size >= FP_FEWEST_IN_ESTIMATE) {
		return fp_query_source_journal(source, count_head, counting);
	}
	restart(counting);
	fp_fallback_refuse(source, exact, FP_TOO_FEW_IN_SAMPLE);
	return true;
}

static bool count_in_detail(struct counting *counting)
{
	struct fp_query_source *source = counting->source;
	const struct fp_count_visitor visitor = {pass_on, .context = counting};
	struct fp_breakdown_scan exact = {0};
	struct fp_kept_scan kept = {.limit = FP_MAX_KEPT_COUNTED};
	bool changed = false;
	bool ok = fp_breakdown_scan(&exact, source, &visitor);

	if (ok && exact.outcome != FP_SCAN_EXACT) {
		restart(counting);
		ok = fp_fallback_plan(source, &changed);
	}
	if (ok && changed && exact.outcome != FP_SCAN_BAND) {
		ok = fp_breakdown_scan(&exact, source, &visitor);
	}
	if (ok && exact.outcome == FP_SCAN_EXACT) {
		ok = fp_query_source_journal(source, count_head, counting);
	} else if (ok) {
		restart(counting);
		/* The head of a kept request has no failure. */
		ok = (is_split_by_cause(&source->question) ||
		      fp_fallback_kept(source, &exact, &kept, &source->notes->from_kept)) &&
		     (source->notes->from_kept ? count_kept(counting, &kept)
		                               : estimate(counting, &exact));
	}
	fp_rows_finish(&kept.rows);
	fp_breakdown_scan_finish(&exact);
	return ok;
}

bool fp_counts_visit(struct fp_query_source *source, const struct fp_count_visitor *visitor)
{
	struct counting counting = {source, visitor};

	if (source->read_from == FP_READ_FROM_KEPT) {
		return count_named(&counting);
	}
	if (source->read_from == FP_READ_FROM_ROLLUPS && source->question.needs_breakdown) {
		return count_in_detail(&counting);
	}
	return fp_query_source_rollups(source, source->question.scope, count_rollup, &counting) &&
	       fp_query_source_journal(source, count_head, &counting);
}

bool fp_query_counts(struct fp_store *store, const struct fp_selection *selection,
                     const char *const *keys, size_t key_count, enum fp_tier top,
                     const struct fp_count_visitor *visitor, struct fp_notes *notes,
                     struct fp_error *error)
{
	struct fp_query_source source = {store, fp_question_of(selection, keys, key_count), notes,
	                                 .error = error};
	bool ok = fp_query_source_init(&source) && fp_query_source_plan(&source, top) &&
	          fp_counts_visit(&source, visitor);

	fp_query_source_finish(&source);
	return ok;
}
