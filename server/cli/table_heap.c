/* The reports of a heap snapshot as tables. */
#include <stdio.h>

#include "server/cli/table.h"

/* The names between the root and the last `left_out`. */
static void print_path(const cJSON *row, const char *start, int left_out)
{
	const cJSON *stack = cJSON_GetObjectItem(row, "stack");
	const int end = cJSON_GetArraySize(stack) - left_out;

	for (int i = 1; i < end; i++) {
		fp_print(FP_STYLE_DIM, "%s%s%s", i == 1 ? start : " > ",
		         cJSON_GetStringValue(cJSON_GetArrayItem(stack, i)),
		         i + 1 == end ? "\n" : "");
	}
}

void fp_table_print_holders(const cJSON *answer)
{
	const cJSON *rows = cJSON_GetObjectItem(answer, "holders");
	const cJSON *row = NULL;

	fp_print(FP_STYLE_BOLD, "%10s %7s %9s  %s\n", "bytes", "", "objects", "holder");
	cJSON_ArrayForEach(row, rows)
	{
		printf("%10s %6.1f%% %9s  ", fp_field_quantity(row, "bytes", "bytes").text,
		       100 * fp_field_number(row, "share"),
		       fp_field_quantity(row, "objects", "count").text);
		fp_table_print_frame(FP_STYLE_PLAIN, row);
		print_path(row, "                                in ", 1);
	}
	fp_table_print_rest(fp_field_number(answer, "holder_count"), rows, "--limit");
}

void fp_table_print_classes(const cJSON *answer)
{
	const cJSON *rows = cJSON_GetObjectItem(answer, "classes");
	const cJSON *row = NULL;

	fp_print(FP_STYLE_BOLD, "%10s %9s  %s\n", "bytes", "objects", "class");
	cJSON_ArrayForEach(row, rows)
	{
		printf("%10s %9s  %s\n", fp_field_quantity(row, "bytes", "bytes").text,
		       fp_field_quantity(row, "objects", "count").text,
		       fp_field_text(row, "class"));
		print_path(row, "                        most in ", 0);
	}
	fp_table_print_rest(fp_field_number(answer, "class_count"), rows, "--limit");
}
