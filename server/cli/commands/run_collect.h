/* Runs a command, and collects what its PHP processes send to a socket. */
#ifndef FP_SERVER_CLI_COMMANDS_RUN_COLLECT_H
#define FP_SERVER_CLI_COMMANDS_RUN_COLLECT_H

#include "proto/builder.h"
#include "server/base/error.h"

struct fp_collected {
	int exit_status; /* as a shell gives it: 128 and its number for a signal, 127 if not found
	                  */
	bool was_killed;
	struct fp_builder merged; /* all but the jobs */
	struct fp_buffer batches; /* the jobs */
	bool has_failure;
	uint32_t processes;
	uint32_t unfinished; /* processes that were killed, or that outlived the command */
	uint64_t dropped;    /* requests that an agent could not send */
	double peak_bytes;   /* of any one request */
};

/*
 * `output` becomes the command's standard output. Profiles that are not of `kind` are left out.
 * Finish `merged` and `batches` even if this fails.
 */
bool fp_collect(char **argv, const char *socket, enum fp_kind kind, int output,
                struct fp_collected *collected, struct fp_error *error);

#endif
