#include "server/analysis/import/reading.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "proto/text.h"
#include "server/analysis/text_lines.h"

#define LARGEST_COUNT 9e15 /* a double holds whole numbers exactly up to here */
#define LONGEST_NS 9e18    /* and a record holds 63 bits */

bool fp_reading_refuse(struct fp_reading *reading, const char *format, ...)
{
	char cause[sizeof(reading->error->message)];
	char line[32] = "";
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	if (reading->line > 0) {
		(void)snprintf(line, sizeof(line), ":%zu", reading->line);
	}
	return fp_fail_as(reading->error, FP_FAULT_INPUT, "%s%s: %s", reading->file->name, line,
	                  cause);
}

void fp_reading_start(struct fp_reading *reading, uint32_t metric_mask)
{
	const struct fp_profile like = {
		.kind = (metric_mask & FP_BIT(FP_METRIC_CALLS)) ? FP_KIND_TRACE : FP_KIND_SAMPLE,
		.flags = FP_FLAG_FOREIGN,
		.method = "",
		.counter_mask = FP_BIT(FP_COUNTER_REQUESTS),
		.counters[FP_COUNTER_REQUESTS] = 1,
	};

	fp_builder_finish(&reading->out);
	fp_builder_start(&reading->out, &like, metric_mask);
}

/* `room` holds `max_bytes` and a NUL. */
static const char *printable(char *room, size_t max_bytes, struct fp_slice text)
{
	struct fp_buffer buffer = fp_buffer_fixed(room, max_bytes + 1);

	fp_text_write_printable(&buffer, text.text, text.size, max_bytes);
	return fp_buffer_string(&buffer);
}

/* Our own exports name the kind only by the name. */
static enum fp_frame_kind kind_of(struct fp_slice name)
{
	static const char *const engine[] = {FP_NAME_GC, FP_NAME_COMPILE, FP_NAME_MISSED,
	                                     FP_NAME_OVERFLOW};

	for (size_t i = 0; i < FP_COUNT_OF(engine); i++) {
		if (fp_slice_equals(name, engine[i])) {
			return FP_FRAME_ENGINE;
		}
	}
	return fp_slice_take(&name, "{file:") ? FP_FRAME_FILE : FP_FRAME_USER;
}

uint32_t fp_reading_frame(struct fp_reading *reading, struct fp_slice name, struct fp_slice file,
                          uint32_t line, bool is_internal)
{
	char name_room[FP_MAX_TEXT_BYTES + 1];
	char file_room[FP_MAX_TEXT_BYTES + 1];

	if (fp_slice_equals(name, FP_NAME_ESTIMATED_MAIN)) {
		reading->out.profile.flags |= FP_FLAG_ESTIMATED;
		return 0;
	}
	if (fp_slice_equals(name, FP_NAME_MAIN)) {
		return 0;
	}

	const struct fp_frame frame = {
		.name = name.size > 0 ? printable(name_room, FP_MAX_TEXT_BYTES, name) : "{unknown}",
		.file = is_internal ? "" : printable(file_room, FP_MAX_TEXT_BYTES, file),
		.line = is_internal ? 0 : line,
		.kind = is_internal ? FP_FRAME_INTERNAL : kind_of(name),
	};
	return fp_builder_frame(&reading->out, &frame);
}

void fp_reading_label(struct fp_reading *reading, const char *key, struct fp_slice value)
{
	char room[FP_MAX_LABEL_VALUE_BYTES + 1];

	if (value.size > 0) {
		fp_builder_label(&reading->out, key,
		                 printable(room, FP_MAX_LABEL_VALUE_BYTES, value));
	}
}

static void set_counter(struct fp_profile *profile, enum fp_counter counter, double value)
{
	profile->counters[counter] = value;
	profile->counter_mask |= FP_BIT(counter);
}

static bool check_column(struct fp_reading *reading, enum fp_metric metric)
{
	struct fp_profile *profile = &reading->out.profile;
	const struct fp_metric_info *info = &fp_metrics[metric];
	double *values = profile->self[metric];
	double sum = 0;

	for (uint32_t node = 0; node < profile->node_count; node++) {
		if (values[node] < 0 && !info->is_signed) {
			return fp_reading_refuse(reading, "it has a negative value of %s",
			                         info->name);
		}
		values[node] = info->unit == FP_UNIT_TIME ? round(values[node]) : values[node];
		sum += fabs(values[node]);
	}
	if (!(sum <= (info->unit == FP_UNIT_TIME ? LONGEST_NS : LARGEST_COUNT))) {
		return fp_fail_as(reading->error, FP_FAULT_TOO_LARGE,
		                  "%s: its values of %s add up to too much", reading->file->name,
		                  info->name);
	}
	if (metric == FP_METRIC_WALL_NS) {
		set_counter(profile, FP_COUNTER_WALL_NS, sum);
		set_counter(profile, FP_COUNTER_RESPONSE_NS, sum);
	} else if (metric == FP_METRIC_CPU_NS) {
		set_counter(profile, FP_COUNTER_CPU_NS, sum);
	}
	return true;
}

bool fp_reading_deliver(struct fp_reading *reading)
{
	const struct fp_profile *profile = &reading->out.profile;
	const char *name = reading->file->name;
	bool ok = fp_check(reading->error, reading->out.status, name);

	reading->line = 0;
	for (int metric = 0; ok && metric < FP_METRIC_COUNT; metric++) {
		ok = profile->self[metric] == NULL || check_column(reading, metric);
	}
	if (ok && reading->merge_set != NULL) {
		return fp_check(reading->error,
		                fp_merge_set_take(reading->merge_set, &reading->out), name);
	}
	return ok && fp_check(reading->error,
	                      reading->visit(reading->visit_context, profile, (struct fp_bytes){0}),
	                      name);
}

bool fp_reading_check_values(struct fp_reading *reading, size_t count)
{
	size_t limit = reading->file->is_upload ? FP_MAX_UPLOAD_JSON_VALUES : FP_MAX_JSON_VALUES;

	return count <= limit ||
	       fp_fail_as(reading->error, FP_FAULT_TOO_LARGE,
	                  "%s has more than the limit of %zu values", reading->file->name, limit);
}

/* At least the number of values in the JSON value at the start of `bytes`. */
static size_t count_values(struct fp_bytes bytes)
{
	size_t count = 1;
	size_t depth = 0;
	bool in_string = false;

	for (size_t at = 0; at < bytes.size; at++) {
		uint8_t byte = bytes.data[at];

		if (in_string) {
			at += byte == '\\';
			in_string = byte != '"';
		} else if (byte == '[' || byte == '{') {
			depth++;
			count++;
		} else if ((byte == ']' || byte == '}') && --depth == 0) {
			break;
		} else {
			in_string = byte == '"';
			count += byte == ',';
		}
	}
	return count;
}

cJSON *fp_reading_json(struct fp_reading *reading)
{
	struct fp_bytes *unread = &reading->input.unread;
	const char *start = (const char *)unread->data;
	const char *end = start;

	if (!fp_reading_check_values(reading, count_values(*unread))) {
		return NULL;
	}

	cJSON *json = cJSON_ParseWithLengthOpts(start, unread->size, &end, false);
	size_t used = (size_t)(end - start);
	if (json == NULL && fp_cjson_check(reading->error)) {
		if (used + 1 >= unread->size) {
			fp_reading_refuse(reading, "its JSON is cut short");
		} else {
			fp_reading_refuse(reading, "its JSON is broken, %zu bytes before the end",
			                  unread->size - used);
		}
	}
	while (used < unread->size && unread->data[used] <= ' ') {
		used++;
	}
	*unread = (struct fp_bytes){unread->data + used, unread->size - used};
	return json;
}

enum fp_metric fp_metric_named(struct fp_slice name)
{
	enum fp_metric metric = 0;

	while (metric < FP_METRIC_COUNT && (fp_metrics[metric].is_internal ||
	                                    !fp_slice_equals(name, fp_metrics[metric].name))) {
		metric++;
	}
	return metric;
}

double fp_time_unit_ns(struct fp_slice unit)
{
	static const struct {
		const char *name, *symbol;
		double ns;
	} units[] = {
		{"nanoseconds", "ns", 1},
		{"microseconds", "us", 1e3},
		{"milliseconds", "ms", 1e6},
		{"seconds", "s", 1e9},
	};

	for (size_t i = 0; i < FP_COUNT_OF(units); i++) {
		if (fp_slice_equals(unit, units[i].name) ||
		    fp_slice_equals(unit, units[i].symbol)) {
			return units[i].ns;
		}
	}
	return 0;
}
