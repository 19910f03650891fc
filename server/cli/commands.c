#include "server/cli/command.h"

extern const struct fp_command fp_command_serve;
extern const struct fp_command fp_command_backup;
extern const struct fp_command fp_command_trace;
extern const struct fp_command fp_command_token;
extern const struct fp_command fp_command_pause;
extern const struct fp_command fp_command_resume;
extern const struct fp_command fp_command_doctor;
extern const struct fp_command fp_command_generate;
extern const struct fp_command fp_command_help;

/* In the order that help lists them. */
/* clang-format off */
const struct fp_command *const fp_commands[] = {
	&fp_command_serve,
	&fp_command_trace,
	&fp_command_token,
	&fp_command_pause,
	&fp_command_resume,
	&fp_command_backup,
	&fp_command_doctor,
	&fp_command_generate,
	&fp_command_help,
	NULL,
};
/* clang-format on */
