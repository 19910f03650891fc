#include "server/cli/help.h"

#include <ctype.h>
#include <string.h>

#include "server/analysis/import/import.h"

#define HELP_COLUMN 25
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

/* Prints words from `column` on, in lines that begin at `margin`. Returns the last column. */
static int fill(FILE *out, const char *text, size_t size, int margin, int column)
{
	for (const char *end = text + size; (text += strspn(text, " ")) < end;) {
		const int length = (int)strcspn(text, " \n");
		if (column > margin && column + 1 + length > LINE_COLUMNS) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%*s%.*s", column > margin ? 1 : margin - column, "", length,
		                  text);
		text += length;
	}
	return column;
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
	if (column > HELP_COLUMN - 2) {
		fputc('\n', out);
		column = 0;
	}
	snprintf(help, sizeof(help), option->fallback != NULL ? "%s (default: %s)" : "%s",
	         option->help, option->fallback);
	fill(out, help, strlen(help), HELP_COLUMN, column);
	fputc('\n', out);
}

static void print_details(FILE *out, const char *text)
{
	int column = 0;

	while (*text != '\0') {
		const size_t length = strcspn(text, "\n");
		if (*text == ' ' || length == 0) {
			fprintf(out, "%s%.*s\n", column > 0 ? "\n" : "", (int)length, text);
			column = 0;
		} else {
			column = fill(out, text, length, 0, column);
		}
		text += length + (text[length] == '\n');
	}
	fputs(column > 0 ? "\n" : "", out);
}

static void print_formats(FILE *out)
{
	fputs("\nA file may be gzipped, and in any of these formats:\n", out);
	for (const struct fp_import_format *row = fp_import_formats; row->name != NULL; row++) {
		fill(out, row->writers, strlen(row->writers), HELP_COLUMN,
		     fprintf(out, "  %s", row->name));
		fputc('\n', out);
	}
}

void fp_help_print_command(FILE *out, const struct fp_command *command)
{
	struct fp_option first;
	struct fp_option option;
	const bool has_options = fp_command_option(command, 0, &first);

	fprintf(out, "Usage: fleetprof %s%s%s%s\n\n%c%s.\n", command->name,
	        has_options ? " [OPTION...]" : "", command->operands != NULL ? " " : "",
	        command->operands != NULL ? command->operands : "", toupper(*command->summary),
	        command->summary + 1);
	if (command->details != NULL) {
		fputc('\n', out);
		print_details(out, command->details);
	}
	if (command->reads_profiles) {
		print_formats(out);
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
	.summary = "list the commands, or explain one",
	.max_operands = 1,
	.run = help,
};
