#include "server/cli/command.h"

extern const struct fp_command fp_command_serve;
extern const struct fp_command fp_command_access;
extern const struct fp_command fp_command_backup;
extern const struct fp_command fp_command_copy;
extern const struct fp_command fp_command_run;
extern const struct fp_command fp_command_routes;
extern const struct fp_command fp_command_series;
extern const struct fp_command fp_command_requests;
extern const struct fp_command fp_command_running;
extern const struct fp_command fp_command_failures;
extern const struct fp_command fp_command_findings;
extern const struct fp_command fp_command_top;
extern const struct fp_command fp_command_diff;
extern const struct fp_command fp_command_export;
extern const struct fp_command fp_command_import;
extern const struct fp_command fp_command_delete;
extern const struct fp_command fp_command_record;
extern const struct fp_command fp_command_check;
extern const struct fp_command fp_command_trace;
extern const struct fp_command fp_command_heap;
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
	&fp_command_run,
	&fp_command_findings,
	&fp_command_routes,
	&fp_command_series,
	&fp_command_requests,
	&fp_command_running,
	&fp_command_failures,
	&fp_command_top,
	&fp_command_diff,
	&fp_command_export,
	&fp_command_import,
	&fp_command_delete,
	&fp_command_record,
	&fp_command_check,
	&fp_command_trace, &fp_command_heap,
	&fp_command_token,
	&fp_command_pause,
	&fp_command_resume,
	&fp_command_access,
	&fp_command_backup,
	&fp_command_copy,
	&fp_command_doctor,
	&fp_command_generate,
	&fp_command_help,
	NULL,
};
/* clang-format on */
