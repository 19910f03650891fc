/* The command table as a man page and as shell completion. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "proto/version.h"
#include "server/analysis/import/import.h"
#include "server/cli/command.h"

/* Text for roff. Indented lines are examples or tables, and are not filled. */
static void print_roff(const char *text)
{
	bool literal = false;

	for (const char *at = text; *at != '\0'; at++) {
		if (at == text || at[-1] == '\n') {
			if (literal != (*at == ' ')) {
				literal = !literal;
				fputs(literal ? ".EX\n" : ".EE\n", stdout);
			}
			fputs(*at == '\n' ? ".PP" : strchr(".'", *at) != NULL ? "\\&" : "", stdout);
		}
		const char *escape = *at == '\\'   ? "\\e"
		                     : *at == '-'  ? "\\-"
		                     : *at == '\'' ? "\\(aq"
		                                   : NULL;
		if (escape != NULL) {
			fputs(escape, stdout);
		} else {
			putchar(*at);
		}
	}
	if (literal) {
		fputs(text[strlen(text) - 1] == '\n' ? ".EE\n" : "\n.EE\n", stdout);
	}
}

static void print_man_option(const struct fp_option *option)
{
	fputs(".TP\n\\fB", stdout);
	if (option->letter != 0) {
		printf("\\-%c\\fR, \\fB", option->letter);
	}
	fputs("\\-\\-", stdout);
	print_roff(option->name);
	fputs("\\fR \\fI", stdout);
	print_roff(option->value != NULL ? option->value : "");
	fputs("\\fR\n", stdout);
	print_roff(option->help);
	if (option->fallback != NULL) {
		fputs(" (default: ", stdout);
		print_roff(option->fallback);
		putchar(')');
	}
	putchar('\n');
}

static void print_man(void)
{
	puts(".TH FLEETPROF 1 \"\" \"fleetprof " FP_VERSION "\"\n"
	     ".SH NAME\n"
	     "fleetprof \\- collect, view and compare profiles of PHP\n"
	     ".SH SYNOPSIS\n"
	     "\\fBfleetprof\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...]\n"
	     ".SH DESCRIPTION\n"
	     "The PHP extension \\fBprofiler\\fR samples and traces requests.\n"
	     "\\fBfleetprof\\fR collects its profiles, serves a web viewer, and analyses them.\n"
	     ".PP\n"
	     "A \\fISELECTION\\fR is label filters and a time range, such as\n"
	     "\\fBapp=shop route=/cart from=\\-1h\\fR.\n"
	     "A \\fISOURCE\\fR is a file, a profile's id, or a selection as one argument.");
	printf("A file may be gzipped, and in %s format.\n.SH COMMANDS\n", fp_import_names().text);
	for (const struct fp_command *const *row = fp_commands; *row != NULL; row++) {
		const struct fp_command *command = *row;
		struct fp_option option;
		printf(".SS fleetprof %s ", command->name);
		print_roff(command->operands != NULL ? command->operands : "");
		printf("\n%c", toupper(*command->summary));
		print_roff(command->summary + 1);
		puts(".");
		if (command->details != NULL) {
			print_roff(command->details);
			puts("\\&");
		}
		for (size_t i = 0; fp_command_option(command, i, &option); i++) {
			print_man_option(&option);
		}
	}
	puts(".SH ENVIRONMENT\n"
	     "Each option has a variable: \\fB\\-\\-max\\-size\\fR is \\fBFLEETPROF_MAX_SIZE\\fR.\n"
	     "A command gives its collector \\fBFLEETPROF_TOKEN\\fR or "
	     "\\fBFLEETPROF_READ_TOKEN\\fR,\n"
	     "or else, on the same machine, the token in the state folder.\n"
	     ".SH FILES\n"
	     ".TP\n"
	     ".I $XDG_STATE_HOME/fleetprof\n"
	     "The state folder, with the store, the token and the socket.\n"
	     ".TP\n"
	     ".IR /etc/default/fleetprof \", \" /var/lib/fleetprof \", \" "
	     "/run/fleetprof/agent.sock\n"
	     "The packaged service's settings, state folder and socket.");
}

/* For an option whose value is one of the words of "a|b". */
static void print_bash_value(const struct fp_command *command, const struct fp_option *option)
{
	printf("\t%s:--%s", command->name, option->name);
	if (option->letter != 0) {
		printf(" | %s:-%c", command->name, option->letter);
	}
	fputs(") words='", stdout);
	for (const char *at = option->value; *at != '\0'; at++) {
		putchar(isalnum(*at) || *at == '_' ? *at : ' ');
	}
	puts("' ;;");
}

static void print_bash(void)
{
	struct fp_option option;

	puts("# Completion of fleetprof for bash, and for zsh after bashcompinit.\n"
	     "_fleetprof() {\n"
	     "\tlocal word=${COMP_WORDS[COMP_CWORD]} words='' context\n"
	     "\tcontext=${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD - 1]}\n"
	     "\t[[ $word == -* ]] && context=${COMP_WORDS[1]}:-\n"
	     "\t((COMP_CWORD == 1)) && context=help:help\n"
	     "\tcase $context in");
	fputs("\thelp:help) words='--version", stdout);
	for (const struct fp_command *const *row = fp_commands; *row != NULL; row++) {
		printf(" %s", (*row)->name);
	}
	puts("' ;;");
	for (const struct fp_command *const *row = fp_commands; *row != NULL; row++) {
		printf("\t%s:-) words='--help", (*row)->name);
		for (size_t i = 0; fp_command_option(*row, i, &option); i++) {
			printf(" --%s", option.name);
		}
		puts("' ;;");
		for (size_t i = 0; fp_command_option(*row, i, &option); i++) {
			if (option.value != NULL && strchr(option.value, '|') != NULL) {
				print_bash_value(*row, &option);
			}
		}
	}
	puts("\tesac\n"
	     "\t# shellcheck disable=SC2207 # no word has a space or a wildcard\n"
	     "\tCOMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n"
	     "}\n"
	     "complete -o default -F _fleetprof fleetprof");
}

static int generate(const struct fp_arguments *arguments, struct fp_error *error)
{
	const char *what = arguments->operands[0];

	if (strcmp(what, "man") == 0) {
		print_man();
	} else if (strcmp(what, "completion") == 0) {
		print_bash();
	} else {
		fp_fail(error, "generate makes man or completion, not \"%s\"", what);
		return FP_EXIT_USAGE;
	}
	return 0;
}

const struct fp_command fp_command_generate = {
	.name = "generate",
	.operands = "man|completion",
	.summary = "print the man page, or completion for bash and zsh",
	.details = "In zsh, run \"autoload bashcompinit; bashcompinit\" first.\n"
		   "\n"
		   "  source <(fleetprof generate completion)\n",
	.min_operands = 1,
	.max_operands = 1,
	.run = generate,
};
