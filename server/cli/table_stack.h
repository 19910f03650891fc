/* Prints a stack of an answer, with the innermost call on top. */
#ifndef FP_SERVER_CLI_TABLE_STACK_H
#define FP_SERVER_CLI_TABLE_STACK_H

#include "server/cli/table.h"

/* Unless `whole`, only the innermost calls, and then a hint of --full. */
void fp_table_print_stack(const cJSON *stack, bool whole);

#endif
