#include "server/cli/command.h"

extern const struct fp_command fp_command_help;

/* In the order that help lists them. */
const struct fp_command *const fp_commands[] = {
	&fp_command_help,
	NULL,
};
