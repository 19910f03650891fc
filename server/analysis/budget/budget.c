#include "server/analysis/budget/budget.h"

#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "proto/text.h"
#include "server/analysis/text_lines.h"
#include "server/analysis/view.h"
#include "server/base/units.h"

#define SECTIONS "[request], [route PATTERN] or [function NAME]"

/* The keys for counters and spans are in proto/schema.c. These limit the tree. */
static const struct {
	const char *key;
	enum fp_measure_kind kind;
	enum fp_metric metric;
} function_keys[] = {
	{"calls", FP_MEASURE_SELF, FP_METRIC_CALLS},
	{"throws", FP_MEASURE_SELF, FP_METRIC_THROWS},
	{"total", FP_MEASURE_TOTAL, FP_METRIC_WALL_NS},
	{"wall", FP_MEASURE_TOTAL, FP_METRIC_WALL_NS},
	{"self", FP_MEASURE_SELF, FP_METRIC_WALL_NS},
	{"cpu", FP_MEASURE_TOTAL, FP_METRIC_CPU_NS},
	{"self_cpu", FP_MEASURE_SELF, FP_METRIC_CPU_NS},
	{"memory", FP_MEASURE_TOTAL, FP_METRIC_MEMORY_BYTES},
	{"self_memory", FP_MEASURE_SELF, FP_METRIC_MEMORY_BYTES},
	{"allocations", FP_MEASURE_TOTAL, FP_METRIC_ALLOCATIONS},
	{"allocated_bytes", FP_MEASURE_TOTAL, FP_METRIC_ALLOCATED_BYTES},
};

#define MOST_MEASURES                                                                              \
	(FP_COUNT_OF(function_keys) + FP_COUNTER_COUNT + (size_t)2 * FP_SPAN_KIND_COUNT)

/* Lists what a section can limit, and returns how many. Those that have no key can't be named. */
static size_t list_measures(bool of_function, struct fp_measure measures[MOST_MEASURES])
{
	size_t count = 0;

	for (size_t i = 0; of_function && i < FP_COUNT_OF(function_keys); i++) {
		enum fp_metric metric = function_keys[i].metric;
		measures[count++] =
			(struct fp_measure){function_keys[i].key, fp_metrics[metric].unit,
		                            function_keys[i].kind, .metric = metric};
	}
	if (!of_function) {
		measures[count++] = (struct fp_measure){"calls", FP_UNIT_COUNT, FP_MEASURE_TOTAL,
		                                        .metric = FP_METRIC_CALLS};
		measures[count++] = (struct fp_measure){"p95", FP_UNIT_TIME, FP_MEASURE_PERCENTILE,
		                                        FP_METRIC_COUNT, .percentile = FP_P95};
		measures[count++] = (struct fp_measure){"p99", FP_UNIT_TIME, FP_MEASURE_PERCENTILE,
		                                        FP_METRIC_COUNT, .percentile = FP_P99};
	}
	for (int i = 0; !of_function && i < FP_COUNTER_COUNT; i++) {
		const struct fp_counter_info *counter = &fp_counters[i];
		measures[count++] =
			(struct fp_measure){counter->budget_key, counter->unit, FP_MEASURE_COUNTER,
		                            counter->breakdown, .counter = i};
	}
	for (int i = 0; i < FP_SPAN_KIND_COUNT; i++) {
		measures[count++] =
			(struct fp_measure){fp_span_kinds[i].count_budget_key, FP_UNIT_COUNT,
		                            FP_MEASURE_SPAN_COUNT, .span = i};
		measures[count++] =
			(struct fp_measure){fp_span_kinds[i].time_budget_key, FP_UNIT_TIME,
		                            FP_MEASURE_SPAN_TIME, .span = i};
	}
	return count;
}

struct parser {
	struct fp_budget *budget;
	struct fp_lines lines;
	size_t section_line; /* 0 before the first section */
	const char *function, *route;
	bool section_has_rule;
	bool failed;
	struct fp_error cause;
};

static bool end_section(struct parser *parser)
{
	if (parser->section_line == 0 || parser->section_has_rule) {
		return true;
	}
	parser->lines.number = parser->section_line;
	return fp_fail(&parser->cause, "this section has no limits");
}

static bool is_comment(struct fp_slice text)
{
	return text.size == 0 || text.text[0] == ';' || text.text[0] == '#';
}

/* The first `]` with only a comment after it, or NULL. A closure's file may be `[id].php`. */
static const char *find_heading_end(struct fp_slice line)
{
	for (size_t at = 0; at < line.size; at++) {
		if (line.text[at] == ']' && is_comment(fp_slice_trim((struct fp_slice){
						    line.text + at + 1, line.size - at - 1}))) {
			return line.text + at;
		}
	}
	return NULL;
}

/* What follows `word` and a space in a heading; empty if the heading does not begin so. */
static struct fp_slice name_after(const char *word, struct fp_slice heading)
{
	const size_t size = strlen(word);
	struct fp_slice name = {0};

	if (heading.size > size && strncasecmp(heading.text, word, size) == 0) {
		name = fp_slice_trim((struct fp_slice){heading.text + size, heading.size - size});
	}
	return name.text != heading.text + size ? name : (struct fp_slice){0};
}

/* inih cuts a section's name at 50 bytes, which many methods exceed, so headings are read here. */
static bool begin_section(struct parser *parser, struct fp_slice line)
{
	const char *end = find_heading_end(line);
	char text[FP_MAX_TEXT_BYTES + 1];

	if (!end_section(parser)) {
		return false;
	}
	if (end == NULL) {
		return fp_fail(&parser->cause,
		               "a section's heading is in [brackets], on its own line");
	}
	line = fp_slice_trim((struct fp_slice){line.text + 1, (size_t)(end - line.text - 1)});
	parser->section_line = parser->lines.number;
	parser->section_has_rule = false;
	parser->function = parser->route = NULL;
	if (line.size == strlen("request") && strncasecmp(line.text, "request", line.size) == 0) {
		return true;
	}

	const struct fp_slice function = name_after("function", line);
	const struct fp_slice name = function.size > 0 ? function : name_after("route", line);
	const char **pattern = function.size > 0 ? &parser->function : &parser->route;
	if (name.size == 0) {
		return fp_fail(&parser->cause, "a section is " SECTIONS);
	}
	if (name.size > FP_MAX_TEXT_BYTES || !fp_text_is_printable(name.text, name.size)) {
		return fp_fail(&parser->cause, "a %s's name must be printable UTF-8",
		               function.size > 0 ? "function" : "route");
	}
	*(char *)mempcpy(text, name.text, name.size) = '\0';
	*pattern = fp_arena_copy(&parser->budget->strings, text);
	return *pattern != NULL || fp_fail(&parser->cause, "out of memory");
}

/* Gives inih each `key = value`, trimmed, since it takes an indented line for a continuation. */
static char *next_setting(char *text, int room, void *context)
{
	struct parser *parser = context;
	struct fp_slice line;

	while (!parser->failed && fp_lines_next(&parser->lines, &line)) {
		if (is_comment(line)) {
			continue;
		}
		if (line.text[0] == '[') {
			parser->failed = !begin_section(parser, line);
			continue;
		}

		size_t size = 0;
		while (size < line.size && line.text[size] != ';' && line.text[size] != '#') {
			size++;
		}
		line = fp_slice_trim((struct fp_slice){line.text, size});
		if (line.size + 2 > (size_t)room || memchr(line.text, '=', line.size) == NULL) {
			parser->failed =
				!fp_fail(&parser->cause, "expected a limit, such as calls = 40");
			break;
		}
		memcpy(mempcpy(text, line.text, line.size), "\n", 2);
		return text;
	}
	return NULL;
}

static bool find_measure(struct parser *parser, const char *key, struct fp_measure *measure)
{
	struct fp_measure measures[MOST_MEASURES];
	size_t count = list_measures(parser->function != NULL, measures);
	char keys[768];
	struct fp_buffer list = fp_buffer_fixed(keys, sizeof(keys));

	for (size_t i = 0; i < count; i++) {
		if (measures[i].key == NULL) {
			continue;
		}
		if (strcasecmp(measures[i].key, key) == 0) {
			*measure = measures[i];
			return true;
		}
		fp_write_format(&list, "%s%s", list.size > 0 ? ", " : "", measures[i].key);
	}
	return fp_fail(&parser->cause, "this section has no limit \"%.40s\": choose from %s", key,
	               fp_buffer_string(&list));
}

static bool parse_limit(struct fp_rule *rule, const char *value, struct fp_error *error)
{
	const char *key = rule->measure.key;
	struct fp_slice rest = fp_slice_trim((struct fp_slice){value, strlen(value)});
	char text[INI_MAX_LINE];
	int64_t whole = 0;

	if (rest.size >= 2 && rest.text[0] == '"' && rest.text[rest.size - 1] == '"') {
		rest = (struct fp_slice){rest.text + 1, rest.size - 2};
	}
	if (rest.size > 0 && rest.text[0] == '+') {
		bool is_percent = rest.text[rest.size - 1] == '%';

		rule->kind = is_percent ? FP_LIMIT_PLUS_PERCENT : FP_LIMIT_PLUS;
		rest = (struct fp_slice){rest.text + 1, rest.size - 1 - is_percent};
	} else if (rest.size > 0 && rest.text[rest.size - 1] == '%') {
		return fp_fail(error,
		               "a percentage is over the baseline, so write it with a plus: +%s",
		               value);
	}
	(void)snprintf(text, sizeof(text), "%.*s", (int)rest.size, rest.text);
	if (rule->kind == FP_LIMIT_PLUS_PERCENT || rule->measure.unit == FP_UNIT_COUNT) {
		return fp_parse_number(key, text, &rule->amount, error);
	}

	bool is_time = rule->measure.unit == FP_UNIT_TIME;
	bool ok = is_time ? fp_parse_duration(key, text, &whole, error)
	                  : fp_parse_size(key, text, &whole, error);
	rule->amount = (double)whole / fp_unit_scale(rule->measure.unit);
	return ok;
}

static int add_rule(void *context, const char *section, const char *key, const char *value)
{
	struct parser *parser = context;
	struct fp_rule rule = {
		.function = parser->function, .route = parser->route, .line = parser->lines.number};
	char name[INI_MAX_LINE];
	struct fp_slice trimmed = fp_slice_trim((struct fp_slice){key, strlen(key)});

	(void)section;
	(void)snprintf(name, sizeof(name), "%.*s", (int)trimmed.size, trimmed.text);
	if (parser->section_line == 0) {
		fp_fail(&parser->cause, "a limit goes under " SECTIONS);
	} else {
		find_measure(parser, name, &rule.measure);
	}
	parser->failed = rule.measure.key == NULL || !parse_limit(&rule, value, &parser->cause);
	parser->section_has_rule = true;
	parser->budget->has_percentile |= rule.measure.kind == FP_MEASURE_PERCENTILE;
	fp_array_add(&parser->budget->storage, rule);
	return !parser->failed;
}

bool fp_budget_init(struct fp_budget *budget, const struct fp_file *file, struct fp_error *error)
{
	struct parser parser = {.budget = budget, .cause.message = "this line can't be read"};

	*budget = (struct fp_budget){0};
	if (!fp_lines_init(&parser.lines, file->bytes)) {
		return fp_fail_as(error, FP_FAULT_INPUT, "%s is not text in UTF-8", file->name);
	}
	if (ini_parse_stream(next_setting, &parser, add_rule, &parser) != 0 || parser.failed ||
	    !end_section(&parser)) {
		return fp_fail_as(error, FP_FAULT_INPUT, "%s:%zu: %s", file->name,
		                  parser.lines.number, parser.cause.message);
	}
	if (budget->storage.failed) {
		return fp_fail(error, "out of memory");
	}
	budget->rules = budget->storage.items;
	budget->rule_count = budget->storage.count;
	return budget->rule_count > 0 ||
	       fp_fail_as(error, FP_FAULT_INPUT, "%s sets no limits", file->name);
}

void fp_budget_finish(struct fp_budget *budget)
{
	fp_array_finish(&budget->storage);
	fp_arena_finish(&budget->strings);
}
