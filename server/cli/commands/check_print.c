#include "server/cli/commands/check_print.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "server/cli/table.h"

/* A comment on GitHub holds 65,536 characters. */
#define MARKDOWN_ROWS 50
#define MARKDOWN_STACKS 5
#define MARKDOWN_STACK_FRAMES 12

static bool has_verdict(const cJSON *rule, const char *verdict)
{
	return strcmp(fp_field_text(rule, "verdict"), verdict) == 0;
}

static struct fp_short_text quantity(const cJSON *rule, const char *field)
{
	return fp_field_quantity(rule, field, fp_field_text(rule, "unit"));
}

static const char *subject_of(const cJSON *rule)
{
	static const char *const fields[] = {"function", "route", "route_pattern"};

	for (size_t i = 0; i < FP_COUNT_OF(fields); i++) {
		if (*fp_field_text(rule, fields[i]) != '\0') {
			return fp_field_text(rule, fields[i]);
		}
	}
	return "request";
}

static const char *stack_title(const cJSON *rule)
{
	return isnan(fp_field_number(rule, "baseline")) ? "The stack that adds most:"
	                                                : "The stack that grew most:";
}

/* The routes that pass one rule are shown as one line, as a test suite has thousands. */
struct passes {
	const cJSON *end; /* the first row of the next rule */
	int count;
	bool are_joined;
};

static struct passes passes_from(const cJSON *first)
{
	struct passes passes = {.end = first};

	while (passes.end != NULL &&
	       fp_field_number(passes.end, "line") == fp_field_number(first, "line")) {
		passes.count += has_verdict(passes.end, "pass");
		passes.end = passes.end->next;
	}
	passes.are_joined = passes.count > 1;
	return passes;
}

static const cJSON *first_rule(const cJSON *answer)
{
	return cJSON_GetArrayItem(cJSON_GetObjectItem(answer, "rules"), 0);
}

static void print_size(const cJSON *answer)
{
	fp_table_print_size(answer);
	fputs(fp_field_is_true(answer, "whole_command")
	              ? "; a route's values are means per request, the others are for the whole "
	                "command"
	              : "; values are means per request",
	      stdout);
}

static void print_rule(const cJSON *rule, const char *path)
{
	const bool passed = has_verdict(rule, "pass");
	const bool is_broken = has_verdict(rule, "broken");
	const cJSON *stack = cJSON_GetObjectItem(rule, "stack");
	const cJSON *name = NULL;

	if (is_broken) {
		fp_print(FP_STYLE_RED, "%-10s", "BROKEN");
	} else {
		fp_print(passed ? FP_STYLE_GREEN : FP_STYLE_YELLOW, "%-10s",
		         passed ? "ok" : "UNJUDGED");
	}
	printf("%s: %s", subject_of(rule), fp_field_text(rule, "key"));
	if (passed || is_broken) {
		printf(" is %s, %s %s", quantity(rule, "value").text,
		       passed ? "within" : "over the limit of", quantity(rule, "limit").text);
		if (!isnan(fp_field_number(rule, "baseline"))) {
			printf(" (baseline %s)", quantity(rule, "baseline").text);
		}
	} else {
		printf(": %s", fp_field_text(rule, "reason"));
	}
	if (!passed) {
		fp_print(FP_STYLE_DIM, "  %s:%.0f", path, fp_field_number(rule, "line"));
	}
	putchar('\n');
	if (stack != NULL) {
		fp_print(FP_STYLE_DIM, "%10s%s\n", "", stack_title(rule));
	}
	cJSON_ArrayForEach(name, stack)
	{
		printf("%12s%s\n", "", name->valuestring);
	}
}

void fp_check_print_text(const cJSON *answer, const char *path)
{
	print_size(answer);
	printf("\n\n");
	for (const cJSON *rule = first_rule(answer); rule != NULL;) {
		const struct passes passes = passes_from(rule);
		if (passes.are_joined) {
			fp_print(FP_STYLE_GREEN, "%-10s", "ok");
			printf("%s: %s is within its limit for %d routes\n",
			       fp_field_text(rule, "route_pattern"), fp_field_text(rule, "key"),
			       passes.count);
		}
		for (; rule != passes.end; rule = rule->next) {
			if (!passes.are_joined || !has_verdict(rule, "pass")) {
				print_rule(rule, path);
			}
		}
	}
	fp_table_print_notes(answer);
}

/* As a code span, whose fence is longer than any run of backticks in it. A table needs `\|`. */
static void print_code(const char *text, bool in_table)
{
	size_t fence = 1;

	for (const char *at = text; (at = strchr(at, '`')) != NULL; at += strspn(at, "`")) {
		fence = FP_MAX(fence, strspn(at, "`") + 1);
	}
	for (size_t i = 0; i < fence; i++) {
		putchar('`');
	}
	fputs(fence > 1 ? " " : "", stdout);
	for (const char *at = text; *at != '\0'; at++) {
		printf("%s%c", in_table && *at == '|' ? "\\" : "", *at);
	}
	fputs(fence > 1 ? " " : "", stdout);
	for (size_t i = 0; i < fence; i++) {
		putchar('`');
	}
}

static void print_markdown_row(const cJSON *rule, const char *title)
{
	printf("| %s | ", title);
	print_code(subject_of(rule), true);
	printf(" | %s | %s | %s | %s | %s |\n", fp_field_text(rule, "key"),
	       quantity(rule, "value").text, quantity(rule, "limit").text,
	       quantity(rule, "baseline").text, fp_field_text(rule, "reason"));
}

/* Prints the rows of one verdict while there is `room`, which goes below 0 for those left out. */
static void print_markdown_rows(const cJSON *answer, const char *verdict, const char *title,
                                int *room)
{
	for (const cJSON *rule = first_rule(answer); rule != NULL;) {
		const struct passes passes = passes_from(rule);
		const bool joins = passes.are_joined && strcmp(verdict, "pass") == 0;
		if (joins && (*room)-- > 0) {
			printf("| %s | ", title);
			print_code(fp_field_text(rule, "route_pattern"), true);
			printf(" | %s | | | | %d routes |\n", fp_field_text(rule, "key"),
			       passes.count);
		}
		for (; rule != passes.end; rule = rule->next) {
			if (!joins && has_verdict(rule, verdict) && (*room)-- > 0) {
				print_markdown_row(rule, title);
			}
		}
	}
}

/* The innermost frames, as an indented code block. */
static void print_markdown_stack(const cJSON *rule, const cJSON *stack)
{
	int skipped = cJSON_GetArraySize(stack) - MARKDOWN_STACK_FRAMES;
	const cJSON *name = NULL;

	printf("\nFor %s in ", fp_field_text(rule, "key"));
	print_code(subject_of(rule), false);
	printf(". %s\n\n%s", stack_title(rule), skipped > 0 ? "    ...\n" : "");
	cJSON_ArrayForEach(name, stack)
	{
		if (skipped-- <= 0) {
			printf("    %s\n", name->valuestring);
		}
	}
}

void fp_check_print_markdown(const cJSON *answer)
{
	const cJSON *note = NULL;
	int room = MARKDOWN_ROWS;
	int stacks = 0;

	printf("### fleetprof: %s\n\n", has_verdict(answer, "pass") ? "every limit holds"
	                                : has_verdict(answer, "broken")
	                                        ? "the budget is broken"
	                                        : "a limit could not be judged");
	print_size(answer);
	puts(".\n\n| Verdict | Of | Limit on | Value | Limit | Baseline | "
	     "|\n|---|---|---|--:|--:|--:|---|");
	print_markdown_rows(answer, "broken", "**Broken**", &room);
	print_markdown_rows(answer, "unjudged", "Unjudged", &room);
	print_markdown_rows(answer, "pass", "OK", &room);
	if (room < 0) {
		printf("\nAnd %d more.\n", -room);
	}
	for (const cJSON *rule = first_rule(answer); rule != NULL; rule = rule->next) {
		const cJSON *stack = cJSON_GetObjectItem(rule, "stack");
		if (stack != NULL && stacks++ < MARKDOWN_STACKS) {
			print_markdown_stack(rule, stack);
		}
	}
	/* A note may quote a route. */
	cJSON_ArrayForEach(note, cJSON_GetObjectItem(answer, "notes"))
	{
		fputs("\nNote: ", stdout);
		print_code(cJSON_IsString(note) ? note->valuestring : "", false);
		putchar('\n');
	}
}
