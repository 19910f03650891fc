/*
 * A command of the program. Its row gives the parser, --help, the environment variables, the man
 * page and shell completion. To add one, define it in a file of its own and list it in commands.c.
 */
#ifndef FP_SERVER_CLI_COMMAND_H
#define FP_SERVER_CLI_COMMAND_H

#include <stddef.h>

#include "server/base/error.h"

#define FP_EXIT_FAILED 1
#define FP_EXIT_USAGE 2
#define FP_ANY_NUMBER (-1)

struct fp_option {
	const char *name;     /* "max-size" is --max-size and FLEETPROF_MAX_SIZE */
	const char *value;    /* what help calls its value, such as "FILE" or "a|b"; NULL if none */
	const char *help;     /* a phrase, with no full stop */
	const char *fallback; /* the default, or NULL */
	char letter;          /* its short form, or 0 */
};

struct fp_given {
	const char *name;
	const char *value; /* "1" for a switch */
};

struct fp_arguments {
	/* The options from the environment, then those from the command line, in their order. */
	struct fp_given *given;
	size_t given_count;
	char **operands; /* ends with NULL */
	int operand_count;
	const struct fp_command *command;
};

struct fp_command {
	const char *name;
	const char *operands; /* as help shows them: "BEFORE AFTER" */
	const char *summary;  /* a phrase, in lower case and with no full stop */
	const char *details;  /* paragraphs, in which indented lines stay as they are; or NULL */

	const struct fp_option *options; /* ends with a row of zeros; may be NULL */
	/* Optional, for options that come from another table: fills one, or is false past the last.
	 */
	bool (*more_options)(size_t index, struct fp_option *option);
	bool reads_profiles; /* its help lists the formats */
	bool uses_server;    /* it has --server, for fp_client_open() */

	int min_operands;
	int max_operands;    /* or FP_ANY_NUMBER */
	bool runs_a_command; /* options end at the first operand */

	/* Returns the exit status. If it fills `error`, main prints the message. */
	int (*run)(const struct fp_arguments *arguments, struct fp_error *error);
};

extern const struct fp_command *const fp_commands[]; /* ends with NULL */

/* Each of a command's options in turn, from index 0; false past the last. */
bool fp_command_option(const struct fp_command *command, size_t index, struct fp_option *option);

struct fp_variable {
	char name[64];
};

struct fp_variable fp_option_variable(const struct fp_option *option);

/* `argv` begins with the command's name, and is borrowed. */
bool fp_arguments_init(struct fp_arguments *arguments, const struct fp_command *command, int argc,
                       char **argv, struct fp_error *error);
void fp_arguments_finish(struct fp_arguments *arguments);

/* The option's last value, or its default, or NULL. A switch that is off is NULL. */
const char *fp_argument(const struct fp_arguments *arguments, const char *name);

#endif
