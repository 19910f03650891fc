#include "server/cli/table.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LONG_ANSWER_BYTES (256U << 10)

static bool is_terminal(int descriptor)
{
	const char *terminal = getenv("TERM");

	return isatty(descriptor) && (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

void fp_print(enum fp_style style, const char *format, ...)
{
	static const int codes[] = {0, 1, 2, 31, 32, 33};
	const char *no_colour = getenv("NO_COLOR");
	bool styled = style != FP_STYLE_PLAIN && (no_colour == NULL || *no_colour == '\0') &&
	              is_terminal(STDOUT_FILENO);
	va_list arguments;

	if (styled) {
		printf("\033[%dm", codes[style]);
	}
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	if (styled) {
		printf("\033[0m");
	}
}

void fp_progress(const char *format, ...)
{
	va_list arguments;

	if (!is_terminal(STDERR_FILENO)) {
		return;
	}
	(void)fputs("\r\033[K", stderr);
	va_start(arguments, format);
	(void)vfprintf(stderr, format, arguments);
	va_end(arguments);
}

double fp_field_number(const cJSON *object, const char *name)
{
	return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, name));
}

const char *fp_field_text(const cJSON *object, const char *name)
{
	const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, name));

	return text != NULL ? text : "";
}

bool fp_field_is_true(const cJSON *object, const char *name)
{
	return cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(object, name));
}

struct fp_short_text fp_field_quantity(const cJSON *object, const char *name, const char *unit)
{
	return fp_quantity(fp_field_number(object, name), unit);
}

cJSON *fp_table_parse(struct fp_buffer *json, bool echo, struct fp_error *error)
{
	/* Parsing a long answer takes longer than making it, and it can't be an empty one. */
	bool is_long = json->size > LONG_ANSWER_BYTES && json->data[0] == '{';
	cJSON *answer = fp_cjson_parse(
		echo && is_long ? &(struct fp_buffer){.data = (uint8_t *)"{}", .size = 2} : json,
		"--server", error);

	if (answer != NULL && echo) {
		fp_table_echo(json);
	}
	return answer;
}

bool fp_table_print_json(const struct fp_arguments *arguments, const cJSON *answer)
{
	if (fp_argument(arguments, "json") == NULL) {
		return false;
	}
	char *text = cJSON_PrintUnformatted(answer);
	if (text != NULL) {
		puts(text);
	}
	cJSON_free(text);
	return true;
}

void fp_table_echo(const struct fp_buffer *json)
{
	(void)fwrite(json->data, 1, json->size, stdout);
	putchar('\n');
}

void fp_table_print_size(const cJSON *answer)
{
	double requests = fp_field_number(answer, "requests");
	double samples = fp_field_number(answer, "samples");

	if (strcmp(fp_field_text(answer, "kind"), "heap") == 0) {
		printf("A heap snapshot");
		return;
	}
	printf("%.0f %s request%s", requests,
	       strcmp(fp_field_text(answer, "kind"), "trace") == 0 ? "traced" : "sampled",
	       requests == 1 ? "" : "s");
	if (!isnan(samples)) {
		printf(", %.0f sample%s", samples, samples == 1 ? "" : "s");
	}
}

void fp_table_print_frame(enum fp_style style, const cJSON *frame)
{
	const char *name = fp_field_text(frame, "name");
	const char *file = fp_field_text(frame, "file");
	double line = fp_field_number(frame, "line");

	fp_print(style, "%s", name);
	if (strstr(name, file) == NULL && line > 0) {
		fp_print(FP_STYLE_DIM, "  %s:%.0f", file, line);
	}
	putchar('\n');
}

void fp_table_print_notes(const cJSON *answer)
{
	const cJSON *note = NULL;

	cJSON_ArrayForEach(note, cJSON_GetObjectItem(answer, "notes"))
	{
		fp_print(FP_STYLE_YELLOW, "Note: %s\n",
		         cJSON_IsString(note) ? note->valuestring : "");
	}
}

bool fp_table_fail_with_notes(const cJSON *answer, struct fp_error *error)
{
	struct fp_buffer text = {0};
	const cJSON *note = NULL;

	cJSON_ArrayForEach(note, cJSON_GetObjectItem(answer, "notes"))
	{
		fp_write_format(&text, "%s%s", text.size > 0 ? " " : "",
		                cJSON_IsString(note) ? note->valuestring : "");
	}
	fp_fail_as(error, FP_FAULT_NOT_FOUND, "%s",
	           fp_buffer_string(&text) != NULL ? (const char *)text.data : "out of memory");
	fp_buffer_finish(&text);
	return false;
}

int fp_table_show_list(const struct fp_arguments *arguments, cJSON *answer,
                       void (*print)(const cJSON *answer), struct fp_error *error)
{
	const bool empty = fp_field_is_true(answer, "empty");

	if (answer != NULL && !fp_table_print_json(arguments, answer) && !empty) {
		print(answer);
		fp_table_print_notes(answer);
	}
	const bool ok = answer != NULL && (!empty || fp_table_fail_with_notes(answer, error));
	cJSON_Delete(answer);
	return ok ? 0 : FP_EXIT_FAILED;
}
