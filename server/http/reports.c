/* Reports, diffs and exports: the analysis pipeline with a selection as its source. */
#include <stdio.h>
#include <string.h>

#include "server/analysis/merge_set.h"
#include "server/base/remote.h"
#include "server/http/routes.h"
#include "server/http/timings.h"
#include "server/store/query/kept_scan.h"

struct stored {
	struct fp_store *store;
	struct fp_selection selection;
	struct fp_notes notes;
	bool read; /* so `notes` is filled */

	/* While it is being fed. */
	struct fp_merge_set *merge_set;
	struct fp_error *error;
};

static bool on_part(void *context, const char *route, struct fp_builder *merged)
{
	const struct stored *stored = context;

	(void)route;
	return fp_check(stored->error, fp_merge_set_take(stored->merge_set, merged),
	                "cannot merge the selection");
}

static bool feed(void *context, struct fp_merge_set *merge_set, struct fp_error *error)
{
	struct stored *stored = context;

	stored->merge_set = merge_set;
	stored->error = error;
	stored->selection.with_lines = merge_set->with_lines;
	stored->read = fp_kept_narrow_to_snapshot(stored->store, &stored->selection, error) &&
	               fp_query_profiles(stored->store, &stored->selection, merge_set->by_route,
	                                 on_part, stored, &stored->notes, error);
	return stored->read &&
	       (!merge_set->with_timings || fp_http_read_timings(stored->store, &stored->selection,
	                                                         &stored->notes, merge_set, error));
}

static bool is_empty(const struct stored *stored)
{
	return stored->read && stored->notes.empty;
}

bool fp_route_report(struct fp_http_call *call)
{
	struct fp_pipeline pipeline = {0};
	struct stored stored = {.store = call->store};

	if (fp_http_call_take_pipeline(call, &pipeline) &&
	    fp_http_call_selection(call, &stored.selection)) {
		call->json =
			fp_pipeline_report(&pipeline, &(struct fp_source){feed, &stored},
		                           fp_report_find(call->name, &call->error), &call->error);
	}
	fp_pipeline_finish(&pipeline);
	return call->json != NULL &&
	       fp_http_call_explain(call, &stored.selection, &stored.notes, call->json, "");
}

/* The other parameters hold for both sides. */
static bool select_side(struct fp_http_call *call, const char *text, struct fp_selection *selection)
{
	if (!fp_http_call_selection(call, selection)) {
		return false;
	}
	if (strchr(text, '&') == NULL || strpbrk(text, " \"") != NULL) {
		return fp_selection_parse(selection, text, &call->error);
	}
	/* It is written as a query string. */
	struct fp_buffer copy = {0};
	fp_write_text(&copy, text);
	char *rest = fp_buffer_string(&copy);
	bool ok = rest != NULL || fp_check(&call->error, FP_NO_MEMORY, "cannot read the selection");
	for (char *value; ok && (value = strsep(&rest, "&")) != NULL;) {
		char *key = strsep(&value, "=");
		if (value == NULL) {
			ok = fp_fail_as(
				&call->error, FP_FAULT_INPUT,
				"\"%s\" is not key=value: put a value with & in double quotes",
				key);
			break;
		}
		MHD_http_unescape(key);
		MHD_http_unescape(value);
		ok = fp_selection_add(selection, key, value, &call->error);
	}
	fp_buffer_finish(&copy);
	return ok;
}

static bool explain_side(struct fp_http_call *call, const struct stored *side, const char *name,
                         const char *lead)
{
	cJSON *part = cJSON_GetObjectItemCaseSensitive(call->json, name);

	if (part == NULL) {
		part = cJSON_AddObjectToObject(call->json, name);
	}
	return !side->read ||
	       fp_http_call_explain(call, &side->selection, &side->notes, part, lead);
}

bool fp_route_diff(struct fp_http_call *call)
{
	const char *before_text = fp_http_call_take(call, "before", NULL);
	const char *after_text = fp_http_call_take(call, "after", NULL);
	if (before_text == NULL || after_text == NULL) {
		return fp_fail_as(&call->error, FP_FAULT_INPUT,
		                  "a diff needs two selections, as in "
		                  "before=release%%3Dv1&after=release%%3Dv2");
	}
	struct fp_pipeline pipeline = {0};
	struct stored before = {.store = call->store};
	struct stored after = {.store = call->store};
	if (fp_http_call_take_pipeline(call, &pipeline) &&
	    select_side(call, before_text, &before.selection) &&
	    select_side(call, after_text, &after.selection)) {
		call->json = fp_pipeline_diff(&pipeline, &(struct fp_source){feed, &before},
		                              &(struct fp_source){feed, &after}, &call->error);
	}
	fp_pipeline_finish(&pipeline);
	const bool empty = is_empty(&before) || is_empty(&after);
	if (call->json == NULL && empty) {
		call->json = cJSON_CreateObject();
		cJSON_AddArrayToObject(call->json, "functions");
		cJSON_AddArrayToObject(call->json, "spans");
	}
	cJSON_AddBoolToObject(call->json, "empty", empty);
	cJSON_AddBoolToObject(call->json, "from_kept",
	                      before.notes.from_kept || after.notes.from_kept);
	return call->json != NULL && explain_side(call, &before, "before", "Before: ") &&
	       explain_side(call, &after, "after", "After: ");
}

/* A download has no room for notes, so they go into the error or into headers. */
static bool explain_export(struct fp_http_call *call, const struct stored *stored,
                           struct fp_buffer *sentences)
{
	fp_notes_write(&stored->notes, sentences);
	if (stored->notes.empty &&
	    !fp_query_nearby(call->store, &stored->selection, sentences, &call->error)) {
		return false;
	}
	char *text = fp_buffer_string(sentences);
	if (text == NULL) {
		return fp_fail(&call->error, "out of memory");
	}
	for (char *newline = text; (newline = strchr(newline, '\n')) != NULL;) {
		*newline = newline[1] != '\0' ? ' ' : '\0';
	}
	if (stored->notes.empty) {
		return fp_fail_as(&call->error, FP_FAULT_NOT_FOUND, "%s%s",
		                  stored->notes.unanswerable ? "" : FP_NOTHING_MATCHES " ", text);
	}
	if (*text != '\0') {
		fp_http_call_add_header(call, FP_NOTES_HEADER, text);
	}
	return true;
}

bool fp_route_export(struct fp_http_call *call)
{
	const struct fp_export *export = fp_export_find(call->name, &call->error);
	struct fp_pipeline pipeline = {0};
	struct stored stored = {.store = call->store};
	struct fp_buffer notes = {0};
	bool ok = export != NULL && fp_http_call_take_pipeline(call, &pipeline) &&
	          fp_http_call_selection(call, &stored.selection) &&
	          fp_pipeline_export(&pipeline, &(struct fp_source){feed, &stored}, export,
	                             &call->out, &notes, &call->error);

	ok = (ok || is_empty(&stored)) && explain_export(call, &stored, &notes);
	if (ok) {
		char disposition[128];
		snprintf(disposition, sizeof(disposition), "attachment; filename=\"%s\"",
		         export->file_name);
		fp_http_call_add_header(call, MHD_HTTP_HEADER_CONTENT_DISPOSITION, disposition);
		call->media_type = export->media_type;
		call->compressed = export->is_binary;
	}
	fp_pipeline_finish(&pipeline);
	fp_buffer_finish(&notes);
	return ok;
}
