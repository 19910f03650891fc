#include "server/cli/command.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/cli/client.h"

#define MAX_OPTIONS 64
#define FIRST_LONG_CODE 256 /* getopt's code for option 0, above every letter */

static const struct fp_option server_option = {
	.name = "server",
	.value = "URL",
	.help = "the collector to ask",
	.fallback = "http://" FP_DEFAULT_HTTP,
};

bool fp_command_option(const struct fp_command *command, size_t index, struct fp_option *option)
{
	for (const struct fp_option *own = command->options; own != NULL && own->name != NULL;
	     own++) {
		if (index-- == 0) {
			*option = *own;
			return true;
		}
	}
	if (command->uses_server && index-- == 0) {
		*option = server_option;
		return true;
	}
	*option = (struct fp_option){0};
	return command->more_options != NULL && command->more_options(index, option);
}

struct fp_variable fp_option_variable(const struct fp_option *option)
{
	struct fp_variable variable;

	snprintf(variable.name, sizeof(variable.name), "FLEETPROF_%s", option->name);
	for (char *at = variable.name; *at != '\0'; at++) {
		*at = (char)(*at == '-' ? '_' : toupper(*at));
	}
	return variable;
}

static const struct fp_given *find_last(const struct fp_arguments *arguments, const char *name)
{
	for (size_t i = arguments->given_count; i-- > 0;) {
		if (strcmp(arguments->given[i].name, name) == 0) {
			return &arguments->given[i];
		}
	}
	return NULL;
}

static bool means_off(const char *value)
{
	return strcmp(value, "0") == 0 || strcasecmp(value, "false") == 0 ||
	       strcasecmp(value, "no") == 0 || strcasecmp(value, "off") == 0;
}

/* Puts the variables of the options that the command line left out before those that it gave. */
static void add_environment(struct fp_arguments *arguments)
{
	struct fp_option option;

	for (size_t i = 0; fp_command_option(arguments->command, i, &option); i++) {
		const char *value = getenv(fp_option_variable(&option).name);
		const bool set =
			value != NULL && *value != '\0' && (option.value || !means_off(value));
		if (set && find_last(arguments, option.name) == NULL) {
			memmove(arguments->given + 1, arguments->given,
			        arguments->given_count++ * sizeof(*arguments->given));
			arguments->given[0] =
				(struct fp_given){option.name, option.value ? value : "1"};
		}
	}
}

static bool add_flags(struct fp_arguments *arguments, int argc, char **argv, struct fp_error *error)
{
	const struct fp_command *command = arguments->command;
	struct option table[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
	char letters[2 * MAX_OPTIONS + 4];
	char *end = stpcpy(letters, command->runs_a_command ? "+:h" : ":h");
	struct fp_option option;

	for (int i = 0; i < MAX_OPTIONS && fp_command_option(command, (size_t)i, &option); i++) {
		table[i + 1] = (struct option){option.name, option.value != NULL, NULL,
		                               option.letter ? option.letter : FIRST_LONG_CODE + i};
		if (option.letter != 0) {
			*end++ = option.letter;
			end = stpcpy(end, option.value != NULL ? ":" : "");
		}
	}
	optind = 0;
	for (int code; (code = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
		if (code == ':') {
			return fp_fail(error, "%s needs a value", argv[optind - 1]);
		}
		if (code == '?') {
			return optopt > 0 && optopt < FIRST_LONG_CODE
			               ? fp_fail(error, "%s has no option -%c", command->name,
			                         optopt)
			               : fp_fail(error, "%s has no option %s", command->name,
			                         argv[optind - 1]);
		}
		const struct option *row = table;
		while (row->val != code) {
			row++;
		}
		arguments->given[arguments->given_count++] =
			(struct fp_given){row->name, row->has_arg ? optarg : "1"};
	}
	arguments->operands = argv + optind;
	arguments->operand_count = argc - optind;
	return true;
}

bool fp_arguments_init(struct fp_arguments *arguments, const struct fp_command *command, int argc,
                       char **argv, struct fp_error *error)
{
	size_t most = MAX_OPTIONS;
	for (int i = 0; i < argc; i++) {
		most += strlen(argv[i]); /* each letter of -abc is an option */
	}
	*arguments = (struct fp_arguments){.command = command};
	arguments->given = reallocarray(NULL, most, sizeof(*arguments->given));
	if (arguments->given == NULL) {
		return fp_check(error, FP_NO_MEMORY, "cannot read the arguments");
	}
	if (!add_flags(arguments, argc, argv, error)) {
		return false;
	}
	add_environment(arguments);
	if (fp_argument(arguments, "help") != NULL) {
		return true;
	}
	if (arguments->operand_count < command->min_operands) {
		return fp_fail(error, "%s needs %s", command->name, command->operands);
	}
	if (command->max_operands != FP_ANY_NUMBER &&
	    arguments->operand_count > command->max_operands) {
		return fp_fail(error, "%s did not expect \"%s\"%s", command->name,
		               arguments->operands[command->max_operands],
		               strchr(arguments->operands[command->max_operands], '=') != NULL
		                       ? ": put a selection in quotes, as one argument"
		                       : "");
	}
	return true;
}

void fp_arguments_finish(struct fp_arguments *arguments)
{
	free(arguments->given);
}

const char *fp_argument(const struct fp_arguments *arguments, const char *name)
{
	const struct fp_given *given = find_last(arguments, name);
	struct fp_option option;

	if (given != NULL) {
		return given->value;
	}
	for (size_t i = 0; fp_command_option(arguments->command, i, &option); i++) {
		if (strcmp(option.name, name) == 0) {
			return option.fallback;
		}
	}
	return NULL;
}
