#include "server/http/call.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/text.h"
#include "proto/words.h"
#include "server/analysis/view.h"
#include "server/store/query/kept_scan.h"

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *key,
                                     size_t key_size, const char *value, size_t value_size)
{
	struct fp_http_call *call = context;

	(void)kind;
	if ((key_size == 0 && value_size == 0) || strcmp(key, FP_DOWNLOAD_KEY_PARAMETER) == 0) {
		return MHD_YES;
	}
	if (call->parameter_count == FP_MAX_PARAMETERS) {
		fp_fail_as(&call->error, FP_FAULT_TOO_LARGE,
		           "a query may have at most %d parameters", FP_MAX_PARAMETERS);
	} else if (value == NULL) {
		fp_fail_as(&call->error, FP_FAULT_INPUT, "the parameter \"%s\" needs = and a value",
		           key);
	} else if (!fp_text_is_printable(key, key_size) ||
	           !fp_text_is_printable(value, value_size)) {
		fp_fail_as(&call->error, FP_FAULT_INPUT,
		           "the parameter \"%s\" must be UTF-8 with no control characters", key);
	} else {
		call->parameters[call->parameter_count++] =
			(struct fp_parameter){key, value, false};
		return MHD_YES;
	}
	call->failed = true;
	return MHD_NO;
}

bool fp_http_call_read_parameters(struct fp_http_call *call)
{
	MHD_get_connection_values_n(call->connection, MHD_GET_ARGUMENT_KIND, add_parameter, call);
	return !call->failed;
}

const char *fp_http_call_take(struct fp_http_call *call, const char *key, const char *fallback)
{
	for (size_t i = 0; i < call->parameter_count; i++) {
		struct fp_parameter *parameter = &call->parameters[i];
		if (strcmp(parameter->key, key) == 0) {
			parameter->taken = true;
			fallback = *parameter->value != '\0' ? parameter->value : fallback;
		}
	}
	return fallback;
}

bool fp_http_call_take_integer(struct fp_http_call *call, const char *key, int64_t min, int64_t max,
                               int64_t *integer)
{
	const char *text = fp_http_call_take(call, key, NULL);

	return text == NULL || fp_parse_integer(key, text, min, max, integer, &call->error);
}

bool fp_http_call_take_pipeline(struct fp_http_call *call, struct fp_pipeline *pipeline)
{
	for (size_t i = 0; i < call->parameter_count; i++) {
		struct fp_parameter *parameter = &call->parameters[i];
		if (!fp_pipeline_takes(parameter->key)) {
			continue;
		}
		parameter->taken = true;
		if (!fp_pipeline_add(pipeline, parameter->key, parameter->value, &call->error)) {
			return false;
		}
	}
	return true;
}

bool fp_http_call_check_taken(struct fp_http_call *call, const char *expected)
{
	for (size_t i = 0; i < call->parameter_count; i++) {
		if (!call->parameters[i].taken) {
			return fp_fail_as(&call->error, FP_FAULT_INPUT, "%s, not \"%s\"", expected,
			                  call->parameters[i].key);
		}
	}
	return true;
}

const char *fp_http_call_app(struct fp_http_call *call)
{
	call->app_applied = true;
	return call->caller.app;
}

bool fp_http_call_check_id(struct fp_http_call *call, const uint8_t id[FP_ID_BYTES])
{
	const char *app = fp_http_call_app(call);

	return *app == '\0' || fp_kept_exists(call->store, id, app, &call->error);
}

bool fp_http_call_selection(struct fp_http_call *call, struct fp_selection *selection)
{
	fp_selection_init(selection, fp_now_unix_us());
	fp_selection_confine(selection, fp_http_call_app(call));
	for (size_t i = 0; i < call->parameter_count; i++) {
		const char *key = call->parameters[i].key;
		const char *value = call->parameters[i].value;
		if (call->parameters[i].taken) {
			continue;
		}
		if (fp_pipeline_takes(key)) {
			return fp_fail_as(&call->error, FP_FAULT_INPUT,
			                  "%s is an option of reports, and this is not one: for a "
			                  "label of that name, write " FP_LABEL_PREFIX "%s",
			                  key, key);
		}
		if (strcmp(key, "q") == 0
		            ? !fp_selection_parse(selection, value, &call->error)
		            : !fp_selection_add(selection, key, value, &call->error)) {
			return false;
		}
	}
	return true;
}

static bool has_note(const cJSON *answer, const char *text)
{
	const cJSON *note = NULL;

	cJSON_ArrayForEach(note, cJSON_GetObjectItem(answer, "notes"))
	{
		if (strcmp(note->valuestring, text) == 0) {
			return true;
		}
	}
	return false;
}

/* Adds each line of `sentences` to the answer's notes, after `lead`, unless it is there. */
static bool add_notes(struct fp_http_call *call, const char *lead, struct fp_buffer *sentences)
{
	char *rest = fp_buffer_string(sentences);

	if (!cJSON_HasObjectItem(call->json, "notes")) {
		cJSON_AddArrayToObject(call->json, "notes");
	}
	for (const char *line; (line = strsep(&rest, "\n")) != NULL;) {
		if (*line != '\0' && (*lead != '\0' || !has_note(call->json, line))) {
			fp_answer_note(call->json, "%s%s", lead, line);
		}
	}
	return !sentences->failed || fp_fail(&call->error, "out of memory");
}

static void add_accuracy(cJSON *part, const struct fp_notes *notes)
{
	const struct fp_tree_estimate *tree = &notes->tree;

	cJSON_AddBoolToObject(part, "unanswerable", notes->unanswerable != FP_ANSWERABLE);
	if (notes->unanswerable) {
		/* The report has counted nothing, but that does not mean that there was nothing. */
		cJSON *first_note = cJSON_GetArrayItem(cJSON_GetObjectItem(part, "notes"), 0);
		if (cJSON_IsString(first_note) &&
		    strcmp(first_note->valuestring, FP_NOTHING_MATCHES) == 0) {
			cJSON_DeleteItemFromArray(cJSON_GetObjectItem(part, "notes"), 0);
		}
		cJSON_DeleteItemFromObject(part, "requests");
		cJSON_AddNullToObject(part, "requests");
	}
	if (!notes->estimated) {
		cJSON_AddNullToObject(part, "estimate");
		return;
	}
	cJSON *estimate = cJSON_AddObjectToObject(part, "estimate");
	cJSON_AddNumberToObject(estimate, "sample_size", (double)notes->sample_size);
	if (tree->effective_requests > 0) {
		cJSON_AddNumberToObject(estimate, "effective_requests",
		                        round(tree->effective_requests));
		cJSON_AddNumberToObject(estimate, "share_margin",
		                        ceil(tree->share_margin * 1e3) / 1e3);
		cJSON_AddNumberToObject(estimate, "mean_margin",
		                        ceil(tree->mean_margin * 1e3) / 1e3);
		cJSON_AddNumberToObject(estimate, "requests_margin", ceil(tree->requests_margin));
	}
}

bool fp_http_call_explain(struct fp_http_call *call, const struct fp_selection *selection,
                          const struct fp_notes *notes, cJSON *part, const char *lead)
{
	struct fp_buffer sentences = {0};

	/* A report says this much by itself. */
	if (!cJSON_HasObjectItem(part, "empty")) {
		cJSON_AddBoolToObject(part, "empty", notes->empty);
		fp_write_text(&sentences,
		              notes->empty && !notes->unanswerable ? FP_NOTHING_MATCHES "\n" : "");
	}
	cJSON_AddBoolToObject(part, "from_kept", notes->from_kept);
	add_accuracy(part, notes);
	fp_cjson_add_time(part, "from", notes->from_unix_us);
	fp_cjson_add_time(part, "to",
	                  notes->to_unix_us < FP_END_OF_TIME_US ? notes->to_unix_us
	                                                        : selection->now_unix_us);
	fp_notes_write(notes, &sentences);
	const bool ok = (!notes->empty || notes->unanswerable ||
	                 fp_query_nearby(call->store, selection, &sentences, &call->error)) &&
	                add_notes(call, lead, &sentences);
	fp_buffer_finish(&sentences);
	return ok;
}

bool fp_http_call_read_states(struct fp_http_call *call, const char *prefix, fp_state_fn *visit,
                              void *context)
{
	struct fp_http *http = call->http;
	struct fp_store *store = fp_readers_borrow(
		&http->access_readers, &http->config.journal_config->store, &call->error);

	if (store == NULL) {
		return false;
	}
	const bool ok = fp_store_states(store, prefix, visit, context, &call->error);
	fp_readers_give_back(&http->access_readers, store);
	return ok;
}

void fp_http_call_add_header(struct fp_http_call *call, const char *name, const char *value)
{
	call->headers.failed |= value == NULL;
	fp_write_string(&call->headers, name);
	fp_write_string(&call->headers, value != NULL ? value : "");
}

bool fp_http_call_refuse(struct fp_http_call *call, unsigned status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(call->error.message, sizeof(call->error.message), format, arguments);
	va_end(arguments);
	call->status = status;
	return false;
}
