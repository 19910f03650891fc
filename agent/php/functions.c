/* profiler_functions(): the recording so far, as the rows of /api/functions. */
#include "agent/core/snapshot.h"
#include "agent/php/counters.h"
#include "proto/totals.h"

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

	array_init(row);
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

static double share_of(const Bucket *row)
{
	return Z_DVAL_P(zend_hash_str_find(Z_ARRVAL(row->val), ZEND_STRL("share")));
}

static int by_share(Bucket *a, Bucket *b)
{
	return (share_of(a) < share_of(b)) - (share_of(a) > share_of(b));
}

static void write_rows(const struct fp_profile *profile, const struct fp_functions *functions,
                       zval *rows)
{
	for (uint32_t node = 0; node < profile->node_count; node++) {
		uint32_t frame = profile->frame[node];
		const char *name = profile->frames[frame].name;
		if (!zend_hash_str_exists(Z_ARRVAL_P(rows), name, strlen(name))) {
			zval row;
			write_row(profile, functions, frame, &row);
			zend_hash_str_add_new(Z_ARRVAL_P(rows), name, strlen(name), &row);
		}
	}
	zend_hash_sort(Z_ARRVAL_P(rows), by_share, false);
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
	fp_snapshot_take(&worker->recorder, worker->request.start_ns, &profile);
	if (fp_functions_init(&functions, &profile) != FP_OK) {
		fp_counters_leave_own(worker, entered_ns);
		zend_throw_error(NULL, "profiler_functions(): out of memory");
		RETURN_THROWS();
	}
	zend_try
	{
		array_init(return_value);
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
