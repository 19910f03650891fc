/* The tables that the viewer needs, so that it repeats none of them. They hold no data of users. */
#include "proto/words.h"
#include "server/analysis/import/import.h"
#include "server/http/routes.h"

static cJSON *add_row(cJSON *table, const char *name, const char *title)
{
	cJSON *row = cJSON_AddObjectToObject(table, name);

	cJSON_AddStringToObject(row, "title", title);
	return row;
}

static void add_measures(cJSON *schema)
{
	cJSON *metrics = cJSON_AddObjectToObject(schema, "metrics");
	cJSON *counters = cJSON_AddObjectToObject(schema, "counters");

	for (int i = 0; i < FP_METRIC_COUNT; i++) {
		if (!fp_metrics[i].is_internal) {
			cJSON_AddStringToObject(
				add_row(metrics, fp_metrics[i].name, fp_metrics[i].title), "unit",
				fp_unit_name(fp_metrics[i].unit));
		}
	}
	for (int i = 0; i < FP_COUNTER_COUNT; i++) {
		cJSON_AddStringToObject(
			add_row(counters, fp_counters[i].name, fp_counters[i].title), "unit",
			fp_unit_name(fp_counters[i].unit));
	}
}

static void add_kinds(cJSON *schema)
{
	cJSON *kinds = cJSON_AddObjectToObject(schema, "kinds");
	cJSON *span_kinds = cJSON_AddObjectToObject(schema, "span_kinds");
	cJSON *failure_kinds = cJSON_AddObjectToObject(schema, "failure_kinds");

	for (int i = 0; i < FP_KIND_COUNT; i++) {
		add_row(kinds, fp_kinds[i].name, fp_kinds[i].title);
	}
	for (int i = 0; i < FP_SPAN_KIND_COUNT; i++) {
		add_row(span_kinds, fp_span_kinds[i].name, fp_span_kinds[i].title);
	}
	for (int i = 0; i < FP_FAILURE_KIND_COUNT; i++) {
		add_row(failure_kinds, fp_failure_kinds[i].name, fp_failure_kinds[i].title);
	}
}

bool fp_route_schema(struct fp_http_call *call)
{
	call->json = cJSON_CreateObject();
	add_measures(call->json);
	add_kinds(call->json);

	cJSON *transforms = cJSON_AddArrayToObject(call->json, "transforms");
	for (const struct fp_transform *row = fp_transforms; row->option.name != NULL; row++) {
		if (!row->inverts) {
			fp_cjson_append(transforms, cJSON_CreateString(row->option.name));
		}
	}
	cJSON_AddStringToObject(call->json, "import_formats", fp_import_names().text);

	cJSON *prefixed = cJSON_AddArrayToObject(call->json, "prefixed_labels");
	for (const struct fp_word *row = fp_words; row->word != NULL; row++) {
		if (row->allows_label) {
			fp_cjson_append(prefixed, cJSON_CreateString(row->word));
		}
	}
	return true;
}
