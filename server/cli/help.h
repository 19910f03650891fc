/* The command table as help on a terminal. */
#ifndef FP_SERVER_CLI_HELP_H
#define FP_SERVER_CLI_HELP_H

#include <stdio.h>

#include "server/cli/command.h"

const struct fp_command *fp_command_find(const char *name, struct fp_error *error);

void fp_help_print_commands(FILE *out);
void fp_help_print_command(FILE *out, const struct fp_command *command);

#endif
