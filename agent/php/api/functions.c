/* profiler_functions(): the recording so far, as the rows of /api/functions. */
#include "agent/php/counters/counters.h"
#include "agent/php/report.h"
#include "proto/totals.h"

#define USUAL_ROW_FIELDS 16

static void add_value(zval *row, const char *key, const double *values, uint32_t frame,
                      enum fp_metric metric)
{
	if (values == NULL) {
		add_assoc_null(row, key);
	} else if (metric == FP_METRIC_WALL_NS || metric == FP_METRIC_CPU_NS) {
		add_assoc_double(row, key, values[frame] / 1000);
	} else {
		add_assoc_long(row, key, (zend_long)values[frame]);
	}
}

static void write_row(const struct fp_profile *profile, const struct fp_functions *functions,
                      uint32_t frame, zval *row)
{
	const double whole_ns = FP_MAX(functions->total[FP_METRIC_WALL_NS][FP_MAIN_FRAME], 1);

	array_init_size(row, USUAL_ROW_FIELDS);
	add_assoc_string(row, "name", profile->frames[frame].name);
	add_assoc_string(row, "file", profile->frames[frame].file);
	add_assoc_long(row, "line", profile->frames[frame].line);
	add_assoc_double(row, "share", functions->self[FP_METRIC_WALL_NS][frame] / whole_ns);
	add_assoc_double(row, "total_share", functions->total[FP_METRIC_WALL_NS][frame] / whole_ns);
	for (size_t i = 0; i < FP_FUNCTION_FIELD_COUNT; i++) {
		const struct fp_function_field *field = &fp_function_fields[i];
		if (field->optional && functions->self[field->metric] == NULL) {
			continue;
		}
		add_value(row, field->self, functions->self[field->metric], frame, field->metric);
		if (field->total != NULL) {
			add_value(row, field->total, functions->total[field->metric], frame,
			          field->metric);
		}
	}
}

static int most_first(Bucket *a, Bucket *b)
{
	return (Z_DVAL(a->val) < Z_DVAL(b->val)) - (Z_DVAL(a->val) > Z_DVAL(b->val));
}

static void write_rows(const struct fp_profile *profile, const struct fp_functions *functions,
                       zval *rows)
{
	HashTable *self_by_frame = zend_new_array(0);
	zend_ulong frame;
	zval value;

	for (uint32_t node = 0; node < profile->node_count; node++) {
		ZVAL_DOUBLE(&value, functions->self[FP_METRIC_WALL_NS][profile->frame[node]]);
		zend_hash_index_add(self_by_frame, profile->frame[node], &value);
	}
	zend_hash_sort(self_by_frame, most_first, false);
	array_init_size(rows, zend_hash_num_elements(self_by_frame));
	ZEND_HASH_FOREACH_NUM_KEY(self_by_frame, frame)
	{
		const char *name = profile->frames[frame].name;
		if (!zend_hash_str_exists(Z_ARRVAL_P(rows), name, strlen(name))) {
			write_row(profile, functions, (uint32_t)frame, &value);
			zend_hash_str_add_new(Z_ARRVAL_P(rows), name, strlen(name), &value);
		}
	}
	ZEND_HASH_FOREACH_END();
	zend_array_destroy(self_by_frame);
}

ZEND_FUNCTION(profiler_functions)
{
	struct fp_worker *worker = fp_worker();
	struct fp_profile profile = {0};
	struct fp_functions functions;

	ZEND_PARSE_PARAMETERS_NONE();
	if (!worker->request.recorded) {
		RETURN_EMPTY_ARRAY();
	}
	uint64_t entered_ns = fp_counters_enter_own(worker);
	fp_report_tree(worker, &profile);
	if (fp_functions_init(&functions, &profile) != FP_OK) {
		fp_counters_leave_own(worker, entered_ns);
		zend_throw_error(NULL, "profiler_functions(): out of memory");
		RETURN_THROWS();
	}
	zend_try
	{
		write_rows(&profile, &functions, return_value);
	}
	zend_catch
	{
		fp_functions_finish(&functions);
		zend_bailout();
	}
	zend_end_try();
	fp_functions_finish(&functions);
	fp_counters_leave_own(worker, entered_ns);
}
