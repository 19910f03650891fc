#include <stdio.h>
#include <string.h>

#include "server/cli/table.h"

static void print_added(const cJSON *answer)
{
	puts(fp_field_text(answer, "token"));
	fflush(stdout);
	fprintf(stderr,
	        "This is the token of %s. Only its hash is kept, so it can't be shown again.\n",
	        fp_field_text(answer, "name"));
}

static void print_revoked(const cJSON *answer)
{
	printf("Revoked %s.\n", fp_field_text(answer, "name"));
}

/* The width of a column whose rows have this field. */
static int widest(const cJSON *rows, const char *field, const char *title)
{
	size_t width = strlen(title);
	const cJSON *row = NULL;

	cJSON_ArrayForEach(row, rows)
	{
		width = FP_MAX(width, strlen(fp_field_text(row, field)));
	}
	return (int)width;
}

static void print_tokens(const cJSON *answer)
{
	const cJSON *rows = cJSON_GetObjectItem(answer, "tokens");
	const int width = widest(rows, "name", "name");
	const cJSON *row = NULL;

	fp_print(FP_STYLE_BOLD, "%-*s  %-5s  %-20s  %s\n", width, "name", "role", "created", "app");
	cJSON_ArrayForEach(row, rows)
	{
		const char *app = fp_field_text(row, "app");
		const char *header = fp_field_text(row, "user_header");
		printf("%-*s  %-5s  %.19sZ  %s%s%s\n", width, fp_field_text(row, "name"),
		       fp_field_text(row, "role"), fp_field_text(row, "created"),
		       *app != '\0' ? app : "*", *header != '\0' ? ", for the users in " : "",
		       header);
	}
}

static void print_changes(const cJSON *answer)
{
	const cJSON *rows = cJSON_GetObjectItem(answer, "changes");
	const int token_width = widest(rows, "token", "token");
	const int user_width = widest(rows, "user", "user");
	const cJSON *row = NULL;

	fp_print(FP_STYLE_BOLD, "%-20s  %-*s  %-*s  %s\n", "time", token_width, "token", user_width,
	         "user", "change");
	cJSON_ArrayForEach(row, rows)
	{
		printf("%.19sZ  %-*s  %-*s  %s %s%s\n", fp_field_text(row, "time"), token_width,
		       fp_field_text(row, "token"), user_width, fp_field_text(row, "user"),
		       fp_field_text(row, "action"), fp_field_text(row, "parameters"),
		       fp_field_is_true(row, "failed") ? " (failed)" : "");
	}
}

static const struct action {
	const char *word, *method, *path;
	bool takes_name, takes_options;
	void (*print)(const cJSON *answer);
} actions[] = {
	{"add", "POST", "/api/access/add", true, true, print_added},
	{"list", "GET", "/api/access", false, false, print_tokens},
	{"revoke", "POST", "/api/access/revoke", true, false, print_revoked},
	{"log", "GET", "/api/changes", false, true, print_changes},
};

static const struct action *find_action(const struct fp_arguments *arguments,
                                        struct fp_error *error)
{
	const char *word = arguments->operands[0];

	for (const struct action *action = actions; action < actions + FP_COUNT_OF(actions);
	     action++) {
		if (strcmp(word, action->word) != 0) {
			continue;
		}
		if (action->takes_name != (arguments->operand_count == 2)) {
			fp_fail(error, "access %s %s NAME", word,
			        action->takes_name ? "needs a" : "takes no");
			return NULL;
		}
		if (action->print == print_added && fp_argument(arguments, "role") == NULL) {
			fp_fail(error, "access add needs --role read, trace or full");
			return NULL;
		}
		return action;
	}
	fp_fail(error, "access does add, list, revoke or log, not \"%s\"", word);
	return NULL;
}

static int run(const struct fp_arguments *arguments, struct fp_error *error)
{
	const struct action *action = find_action(arguments, error);
	struct fp_buffer target = {0};

	if (action == NULL) {
		return FP_EXIT_USAGE;
	}
	fp_write_text(&target, action->path);
	if (action->takes_name) {
		fp_remote_write_parameter(&target, "name", arguments->operands[1]);
	}
	if (action->takes_options) {
		fp_client_write_options(&target, arguments);
	}
	return fp_table_show_list(arguments,
	                          fp_client_ask_once(arguments, action->method, &target, error),
	                          action->print, error);
}

const struct fp_command fp_command_access = {
	.name = "access",
	.operands = "add NAME | list | revoke NAME | log",
	.summary = "give people tokens of their own, and see who changed what",
	.details = "add prints a new token, once. Its holder signs in with it, or sets it as\n"
		   "FLEETPROF_TOKEN. Adding and revoking hold at once, on every collector.\n"
		   "\n"
		   "  read   can look at everything\n"
		   "  trace  can also ask for traces\n"
		   "  full   can also pause, pin, import and manage tokens\n"
		   "\n"
		   "  fleetprof access add shop-team --role trace --app shop\n",
	.options =
		(const struct fp_option[]){
			{"role", "read|trace|full", .help = "what a new token may do"},
			{"app", "APP", .help = "the only app that it may see"},
			{"user-header", "HEADER",
                         .help = "it is for a proxy, which names each user in this header"},
			{"limit", "N", .help = "how many changes the log shows (default: 100)"},
			FP_OPTION_JSON,
			{0},
		},
	.uses_server = true,
	.min_operands = 1,
	.max_operands = 2,
	.run = run,
};
