#include "server/cli/help.h"

#include <string.h>

#define HELP_COLUMN 26
#define LINE_COLUMNS 80

const struct fp_command *fp_command_find(const char *name, struct fp_error *error)
{
	for (const struct fp_command *const *command = fp_commands; *command != NULL; command++) {
		if (strcmp((*command)->name, name) == 0) {
			return *command;
		}
	}
	fp_fail(error, "there is no command \"%s\": \"fleetprof help\" lists them", name);
	return NULL;
}

void fp_help_print_commands(FILE *out)
{
	fputs("fleetprof: the PHP profiler that you can leave on in production\n\n"
	      "Usage: fleetprof COMMAND [OPTION...]\n\n",
	      out);
	for (const struct fp_command *const *command = fp_commands; *command != NULL; command++) {
		fprintf(out, "  %-11s %s\n", (*command)->name, (*command)->summary);
	}
	fputs("\n\"fleetprof COMMAND --help\" explains one. \"fleetprof --version\" gives the "
	      "version.\n",
	      out);
}

static void print_option(FILE *out, const struct fp_option *option)
{
	char help[512];
	int column =
		option->letter != 0 ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "  ");

	column += fprintf(out, "--%s", option->name);
	if (option->value != NULL) {
		column += fprintf(out, " %s", option->value);
	}
	snprintf(help, sizeof(help), option->fallback != NULL ? "%s (default: %s)" : "%s",
	         option->help, option->fallback);
	bool full = column >= HELP_COLUMN;
	char *rest;
	for (char *word = strtok_r(help, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (full || column + 1 + (int)strlen(word) > LINE_COLUMNS) {
			fputc('\n', out);
			column = 0;
			full = false;
		}
		column += fprintf(out, "%*s %s", column < HELP_COLUMN ? HELP_COLUMN - column : 0,
		                  "", word);
	}
	fputc('\n', out);
}

void fp_help_print_command(FILE *out, const struct fp_command *command)
{
	struct fp_option first;
	struct fp_option option;
	const bool has_options = fp_command_option(command, 0, &first);

	fprintf(out, "Usage: fleetprof %s%s%s%s\n\n%s.\n", command->name,
	        has_options ? " [OPTION...]" : "", command->operands != NULL ? " " : "",
	        command->operands != NULL ? command->operands : "", command->summary);
	if (command->details != NULL) {
		const size_t length = strlen(command->details);
		fprintf(out, "\n%s%s", command->details,
		        command->details[length - 1] == '\n' ? "" : "\n");
	}
	if (has_options) {
		fputs("\nOptions:\n", out);
		for (size_t i = 0; fp_command_option(command, i, &option); i++) {
			print_option(out, &option);
		}
		fprintf(out, "\nEach option has an environment variable: --%s is %s.\n", first.name,
		        fp_option_variable(&first).name);
	}
}

static int help(const struct fp_arguments *arguments, struct fp_error *error)
{
	if (arguments->operand_count == 0) {
		fp_help_print_commands(stdout);
		return 0;
	}
	const struct fp_command *command = fp_command_find(arguments->operands[0], error);
	if (command == NULL) {
		return FP_EXIT_USAGE;
	}
	fp_help_print_command(stdout, command);
	return 0;
}

const struct fp_command fp_command_help = {
	.name = "help",
	.operands = "[COMMAND]",
	.summary = "List the commands, or explain one",
	.max_operands = 1,
	.run = help,
};
