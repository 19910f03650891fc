/* The table of lines, beside their source where that can be found from the working folder. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/text.h"
#include "server/cli/table.h"

#define SHOWN_BYTES 100
#define HEAD_LINES 8 /* from a function's first line to its name, past attributes */

/* The name that a function is declared with, or NULL if it has none. */
static const char *declared_name(const char *function)
{
	const char *name = function + strlen(function);

	while (name > function && name[-1] != ':' && name[-1] != '\\') {
		name--;
	}
	return strpbrk(function, "{($") == NULL ? name : NULL;
}

struct source {
	char text[4 * SHOWN_BYTES + 1]; /* of the line; empty if the file was not found */
	bool is_other;                  /* the file can't be the one that ran */
};

static void keep_text(struct source *source, const char *line)
{
	struct fp_buffer out = fp_buffer_fixed(source->text, sizeof(source->text));

	line += strspn(line, " \t");
	fp_text_write_printable(&out, line, strcspn(line, "\r\n"), SHOWN_BYTES);
	fp_buffer_string(&out);
}

static struct source find_source(const cJSON *row)
{
	const char *path = fp_field_text(row, "file");
	const char *name = declared_name(fp_field_text(row, "function"));
	const double wanted = fp_field_number(row, "line");
	const double head = fp_field_number(row, "function_line");
	struct source source = {0};
	struct stat info;
	FILE *file = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "re") : NULL;
	char *line = NULL;
	size_t room = 0;
	long number = 0;
	bool has_name = name == NULL;

	if (file == NULL) {
		return source;
	}
	while ((double)number < fmax(wanted, head + HEAD_LINES) &&
	       getline(&line, &room, file) > 0) {
		number++;
		has_name = has_name ||
		           ((double)number >= head && (double)number <= head + HEAD_LINES &&
		            strcasestr(line, name) != NULL);
		if ((double)number == wanted) {
			keep_text(&source, line);
		}
	}
	source.is_other = !has_name || (double)number < wanted;
	free(line);
	(void)fclose(file);
	return source;
}

static void print_line(const cJSON *answer, const cJSON *row)
{
	const char *unit = fp_field_text(answer, "unit");
	const struct source source = find_source(row);
	const cJSON *callees = cJSON_GetObjectItem(row, "callees");
	const int callee_count = cJSON_GetArraySize(callees);

	printf("%10s %10s %10s %6.1f%% %9s  %s:%.0f", fp_field_quantity(row, "self", unit).text,
	       fp_field_quantity(row, "built_in", unit).text,
	       fp_field_quantity(row, "total", unit).text,
	       100 * fp_field_number(row, "total") / fp_field_number(answer, "sum"),
	       fp_field_quantity(row, "calls", "count").text, fp_field_text(row, "file"),
	       fp_field_number(row, "line"));
	if (!cJSON_HasObjectItem(answer, "function")) {
		fp_print(FP_STYLE_DIM, " in %s", fp_field_text(row, "function"));
	}
	if (source.is_other) {
		fp_print(FP_STYLE_YELLOW, "  (the file here is not the one that ran)\n");
	} else if (source.text[0] != '\0') {
		printf("  %s\n", source.text);
	} else {
		fp_print(FP_STYLE_DIM, "%s%s%s\n", callee_count > 0 ? "  calls " : "",
		         fp_field_text(cJSON_GetArrayItem(callees, 0), "name"),
		         callee_count > 1 ? " and others" : "");
	}
}

void fp_table_print_lines(const cJSON *answer)
{
	const cJSON *rows = cJSON_GetObjectItem(answer, "lines");
	const cJSON *row = NULL;

	if (cJSON_HasObjectItem(answer, "function")) {
		fp_table_print_frame(FP_STYLE_BOLD, cJSON_GetObjectItem(answer, "function"));
	}
	fp_print(FP_STYLE_BOLD, "%10s %10s %10s %7s %9s  %s\n", "self", "built-ins", "total", "",
	         "calls", "line");
	cJSON_ArrayForEach(row, rows)
	{
		print_line(answer, row);
	}
	fp_table_print_rest(fp_field_number(answer, "line_count"), rows, "--limit");
	if (fp_field_number(answer, "unplaced") > 0) {
		fp_print(FP_STYLE_DIM, "and %s at no known line\n",
		         fp_field_quantity(answer, "unplaced", fp_field_text(answer, "unit")).text);
	}
}
