/* The fields that every answer has. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/totals.h"
#include "server/analysis/json.h"
#include "server/analysis/view.h"

static const struct {
	enum fp_flag flag;
	const char *name;
	const char *loss; /* NULL unless the flag means that detail is missing */
} flags[] = {
	{FP_FLAG_OVERFLOW, "overflow",
         "There were more call paths than fit, so some are counted under {overflow}. "
         "Raise profiler.max_frames to see them."},
	{FP_FLAG_TOO_DEEP, "too_deep",
         "The deepest calls were not recorded, and are counted under {overflow}."},
	{FP_FLAG_SPANS_CUT, "spans_cut",
         "A request had more distinct queries and calls than fit, so some spans are missing."},
	{FP_FLAG_PRUNED, "pruned", "The collector folded the smallest paths into {overflow}."},
	{FP_FLAG_INCOMPLETE, "incomplete",
         "Some work is missing: a PHP process was killed, outlived the command, or could not "
         "send all that it recorded."},
	{FP_FLAG_FOREIGN, "foreign", NULL},
	{FP_FLAG_ESTIMATED, "estimated", NULL},
	{FP_FLAG_TRANSFORMED, "transformed", NULL},
	{FP_FLAG_HEAP_CUT, "heap_cut",
         "The heap had more paths than fit, so some are counted under the start that they share."},
	{FP_FLAG_HEAP_TIMED_OUT, "heap_timed_out",
         "The snapshot ran out of time. What it did not reach is under {unexplained}."},
	{FP_FLAG_INTERPRETED, "interpreted", NULL},
	{FP_FLAG_ASKED_FOR, "asked_for", NULL},
	{FP_FLAG_PROGRESS, "progress", NULL},
	{FP_FLAG_SPANS, "spans", NULL},
};

cJSON *fp_answer_create(struct fp_error *error)
{
	cJSON *answer = cJSON_CreateObject();

	if (cJSON_AddArrayToObject(answer, "notes") == NULL) {
		cJSON_Delete(answer);
		fp_fail(error, "out of memory");
		return NULL;
	}
	return answer;
}

void fp_answer_note(cJSON *answer, const char *format, ...)
{
	char note[2 * FP_MAX_TEXT_BYTES];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(note, sizeof(note), format, arguments);
	va_end(arguments);
	fp_cjson_append(cJSON_GetObjectItem(answer, "notes"), cJSON_CreateString(note));
}

bool fp_profile_is_truncated(const struct fp_profile *profile)
{
	for (size_t i = 0; i < FP_COUNT_OF(flags); i++) {
		if ((profile->flags & flags[i].flag) != 0 && flags[i].loss != NULL) {
			return true;
		}
	}
	return false;
}

static void describe_request(const struct fp_profile *profile, cJSON *answer)
{
	static const uint8_t no_id[FP_ID_BYTES];
	char id[FP_ID_TEXT_BYTES] = "";

	if (memcmp(profile->id, no_id, FP_ID_BYTES) != 0) {
		fp_id_format(profile->id, id);
	}
	fp_cjson_add_text(answer, "id", id);
	fp_id_format(profile->trace.id, id);
	fp_cjson_add_text(answer, "trace_id", fp_trace_has_id(&profile->trace) ? id : NULL);
	fp_cjson_add_time(answer, "time", profile->start_unix_us);
	fp_cjson_add_text(answer, "method", profile->method);
	cJSON_AddNumberToObject(answer, "status",
	                        profile->http_status != 0 ? (double)profile->http_status : NAN);

	cJSON *labels = cJSON_AddObjectToObject(answer, "labels");
	for (uint32_t i = 0; i < profile->label_count; i++) {
		cJSON_AddStringToObject(labels, profile->labels[i].key, profile->labels[i].value);
	}
}

/* Only of one request. */
static void describe_failure(const struct fp_profile *profile, cJSON *answer)
{
	struct fp_buffer json = {0};

	if (profile->failure_count == 1 && profile->counters[FP_COUNTER_REQUESTS] == 1) {
		fp_json_open_failure(&json, NULL, profile->failures);
		fp_write_u8(&json, '}');
	} else {
		fp_write_text(&json, "null");
	}
	if (!fp_json_attach(answer, "failure", &json, &(struct fp_error){0})) {
		fp_cjson_note_no_memory();
	}
}

static void describe_counters(const struct fp_profile *profile, cJSON *answer)
{
	cJSON *counters = cJSON_AddObjectToObject(answer, "counters");

	for (int i = 0; i < FP_COUNTER_COUNT; i++) {
		if (profile->counter_mask & FP_BIT(i)) {
			cJSON_AddNumberToObject(counters, fp_counters[i].name,
			                        profile->counters[i] /
			                                fp_unit_scale(fp_counters[i].unit));
		}
	}
}

static void describe_flags(const struct fp_profile *profile, cJSON *answer)
{
	cJSON *names = cJSON_AddArrayToObject(answer, "flags");

	cJSON_AddBoolToObject(answer, "truncated", fp_profile_is_truncated(profile));
	for (size_t i = 0; i < FP_COUNT_OF(flags); i++) {
		if ((profile->flags & flags[i].flag) != 0) {
			fp_cjson_append(names, cJSON_CreateString(flags[i].name));
		}
	}
}

void fp_view_add_notes(const struct fp_view *view, cJSON *answer)
{
	for (size_t i = 0; i < FP_COUNT_OF(flags); i++) {
		if ((view->profile.flags & flags[i].flag) != 0 && flags[i].loss != NULL) {
			fp_answer_note(answer, "%s", flags[i].loss);
		}
	}
	if (view->profile.call_line != NULL && (view->profile.flags & FP_FLAG_MIXED_CODE)) {
		fp_answer_note(answer, "These requests ran different releases or apps, whose lines "
		                       "may not match. Choose one, as in release=v2.");
	}
	if (view->profile.flags & FP_FLAG_INTERPRETED) {
		fp_answer_note(answer,
		               "The JIT was on, but a trace runs in the interpreter, so numeric "
		               "code looks slower than it is. Samples keep the JIT's times.");
	}
	if (view->profile.flags & FP_FLAG_ESTIMATED) {
		fp_answer_note(
			answer,
			"Stacks are estimated, and some may never have run: the profiler "
			"recorded only pairs of caller and callee. %s",
			fp_totals_of_pairs(&view->profile, view->options.metric) != NULL ||
					(view->options.metric == FP_METRIC_CALLS &&
		                         !view->transformed)
				? "The figures of functions and their callers are the file's own."
				: "The figures that follow from stacks are estimates too.");
	}
	if (view->unmatched != NULL) {
		fp_answer_note(answer,
		               "No function matches \"%s\". A pattern must match a whole name or "
		               "file, so put * around a part of one.",
		               view->unmatched);
	}
}

void fp_view_describe(const struct fp_view *view, cJSON *answer)
{
	const struct fp_profile *profile = &view->profile;
	enum fp_metric metric = view->options.metric;

	cJSON_AddNumberToObject(answer, "requests", round(profile->counters[FP_COUNTER_REQUESTS]));
	cJSON_AddNumberToObject(answer, "samples",
	                        round(fp_metric_sum(profile, FP_METRIC_SAMPLES)));
	cJSON_AddStringToObject(answer, "kind", fp_kinds[profile->kind].name);
	cJSON_AddStringToObject(answer, "metric", fp_metrics[metric].name);
	cJSON_AddStringToObject(answer, "unit", fp_metric_unit(metric));
	cJSON_AddNumberToObject(answer, "sum",
	                        fp_metric_sum(profile, metric) / fp_metric_scale(metric));

	cJSON *metrics = cJSON_AddArrayToObject(answer, "metrics");
	for (int m = 0; m < FP_METRIC_COUNT; m++) {
		if (profile->self[m] != NULL && !fp_metrics[m].is_internal) {
			fp_cjson_append(metrics, cJSON_CreateString(fp_metrics[m].name));
		}
	}
	describe_request(profile, answer);
	describe_failure(profile, answer);
	describe_counters(profile, answer);
	describe_flags(profile, answer);
	fp_view_add_notes(view, answer);
}
