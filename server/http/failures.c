/* Why the requests of a selection failed: each cause, its count, and a kept request that had it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/analysis/json.h"
#include "server/http/routes.h"

#define SEARCHED_FOR_EXAMPLES 5000 /* the newest failed requests that were kept */

struct causes {
	struct fp_builder sum; /* only its failures are used */
	char examples[FP_MAX_FAILURES][FP_ID_TEXT_BYTES];
	struct fp_error *error;
};

static bool add_causes(void *context, const char *route, struct fp_builder *merged)
{
	struct causes *causes = context;

	(void)route;
	for (uint32_t i = 0; i < merged->profile.failure_count; i++) {
		fp_builder_failure(&causes->sum, &merged->profile.failures[i]);
	}
	return fp_check(causes->error, causes->sum.status, "cannot count the failures");
}

/* Samples and traces are stored apart. `notes` gets those of the less exact of the two. */
static bool count_causes(struct fp_store *store, struct fp_selection selection,
                         struct causes *causes, struct fp_notes *notes)
{
	static const enum fp_kind kinds[] = {FP_KIND_SAMPLE, FP_KIND_TRACE};
	const uint32_t wanted = selection.kinds;
	bool ok = true;

	/* It leaves out no failure, and would make whole rollups useless. */
	selection.failed = false;
	for (size_t i = 0; ok && i < FP_COUNT_OF(kinds); i++) {
		struct fp_notes own = {0};
		selection.kinds = wanted & FP_BIT(kinds[i]);
		ok = selection.kinds == 0 || fp_query_profiles(store, &selection, false, add_causes,
		                                               causes, &own, causes->error);
		notes->cut |= own.cut;
		if (own.estimated) {
			notes->estimated = true;
			notes->sample_size = own.sample_size;
		}
	}
	return ok;
}

static bool note_example(void *context, const struct fp_profile *head, bool pinned)
{
	struct causes *causes = context;
	const struct fp_profile *sum = &causes->sum.profile;
	const struct fp_failure *cause =
		head->failure_count > 0 ? fp_failure_find(sum, head->failures) : NULL;

	(void)pinned;
	if (cause != NULL && *causes->examples[cause - sum->failures] == '\0') {
		fp_id_format(head->id, causes->examples[cause - sum->failures]);
	}
	return true;
}

static int most_frequent_first(const void *left, const void *right)
{
	const struct fp_failure *a = left;
	const struct fp_failure *b = right;
	int order = FP_COMPARE(b->count, a->count);

	order = order != 0 ? order : strcmp(a->file, b->file);
	return order != 0 ? order : FP_COMPARE(a->line, b->line);
}

static bool find_causes(struct fp_store *store, struct fp_selection selection,
                        struct causes *causes, struct fp_notes *notes)
{
	struct fp_page page = {.sort = FP_SORT_TIME, .limit = SEARCHED_FOR_EXAMPLES};
	struct fp_profile *sum = &causes->sum.profile;

	if (!count_causes(store, selection, causes, notes)) {
		return false;
	}
	if (sum->failure_count == 0) {
		return true;
	}
	qsort(sum->failures, sum->failure_count, sizeof(*sum->failures), most_frequent_first);
	selection.failed = true;
	return fp_query_requests(store, &selection, &page, note_example, causes, causes->error);
}

static bool write_answer(const struct causes *causes, const struct fp_sums *sums, bool estimated,
                         cJSON *answer)
{
	const struct fp_profile *sum = &causes->sum.profile;
	struct fp_buffer json = {0};
	double explained = 0;

	fp_json_raw(&json, NULL, "[");
	for (uint32_t i = 0; i < sum->failure_count; i++) {
		fp_json_open_failure(&json, NULL, &sum->failures[i]);
		fp_json_number(&json, "count", round(sum->failures[i].count));
		if (*causes->examples[i] != '\0') {
			fp_json_text(&json, "example", causes->examples[i]);
		} else {
			fp_json_raw(&json, "example", "null");
		}
		fp_write_u8(&json, '}');
		explained += sum->failures[i].count;
	}
	fp_write_u8(&json, ']');

	/* More may have arrived since the requests were counted. */
	const double failed = round(estimated ? sums->errors : fmax(sums->errors, explained));
	cJSON_AddNumberToObject(answer, "requests", fmax(round(sums->requests), failed));
	cJSON_AddNumberToObject(answer, "failed", failed);
	cJSON_AddNumberToObject(answer, "unexplained", estimated ? NAN : failed - round(explained));
	cJSON_AddBoolToObject(answer, "estimated", estimated);
	return fp_json_attach(answer, "failures", &json, causes->error);
}

bool fp_route_failures(struct fp_http_call *call)
{
	struct causes causes = {.error = &call->error};
	struct fp_selection selection;
	struct fp_groups all = {0};
	bool ok = fp_http_call_selection(call, &selection) &&
	          fp_query_groups(call->store, &selection, NULL, &all, &call->error);
	const struct fp_sums sums = all.count > 0 ? all.groups->summary.sums : (struct fp_sums){0};

	ok = ok && (sums.errors == 0 || find_causes(call->store, selection, &causes, &all.notes));
	if (ok) {
		call->json = cJSON_CreateObject();
		ok = write_answer(&causes, &sums, all.notes.estimated, call->json) &&
		     fp_http_call_explain(call, &selection, &all.notes, call->json, "");
	}
	fp_groups_finish(&all);
	fp_builder_finish(&causes.sum);
	return ok;
}
