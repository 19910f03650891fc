#include "server/cli/table_stack.h"

#include <stdio.h>

#define SHORT_STACK_FRAMES 12

void fp_table_print_stack(const cJSON *stack, bool whole)
{
	const int depth = cJSON_GetArraySize(stack);
	const int hidden = whole ? 0 : FP_MAX(depth - SHORT_STACK_FRAMES, 0);

	for (int i = depth; i-- > hidden;) {
		const cJSON *frame = cJSON_GetArrayItem(stack, i);
		printf("    %s", fp_field_text(frame, "name"));
		if (*fp_field_text(frame, "file") != '\0') {
			fp_print(FP_STYLE_DIM, "  %s:%.0f", fp_field_text(frame, "file"),
			         fp_field_number(frame, "line"));
		}
		putchar('\n');
	}
	if (hidden > 0) {
		fp_print(FP_STYLE_DIM, "    and %d more; see --full\n", hidden);
	}
}
