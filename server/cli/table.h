/* Answers as text for a person: helpers for reading their JSON, colour and progress. */
#ifndef FP_SERVER_CLI_TABLE_H
#define FP_SERVER_CLI_TABLE_H

#include "server/analysis/quantity.h"
#include "server/cli/analysis.h"

#define FP_DEFAULT_ROWS "20"

enum fp_style {
	FP_STYLE_PLAIN,
	FP_STYLE_BOLD,
	FP_STYLE_DIM,
	FP_STYLE_RED,
	FP_STYLE_GREEN,
	FP_STYLE_YELLOW,
};

/* Prints to standard output, in colour only if that is a terminal and NO_COLOR is not set. */
__attribute__((format(printf, 2, 3))) void fp_print(enum fp_style style, const char *format, ...);

/* Shows one line on standard error, if that is a terminal, in place of the last. "" clears it. */
__attribute__((format(printf, 1, 2))) void fp_progress(const char *format, ...);

/* An object's field: NAN, "" or false if it is absent or null. */
double fp_field_number(const cJSON *object, const char *name);
const char *fp_field_text(const cJSON *object, const char *name);
bool fp_field_is_true(const cJSON *object, const char *name);
struct fp_short_text fp_field_quantity(const cJSON *object, const char *name, const char *unit);

/* Prints the answer on one line if --json was given, and says whether it was. */
bool fp_table_print_json(const struct fp_arguments *arguments, const cJSON *answer);

/* Prints an answer as it is. */
void fp_table_echo(const struct fp_buffer *json);

/*
 * Parses a report or a diff. With `echo` it is printed, and the result is good only for telling
 * whether it was empty. The caller deletes it.
 */
cJSON *fp_table_parse(struct fp_buffer *json, bool echo, struct fp_error *error);

/* "2000 sampled requests, 5412 samples", with no newline. */
void fp_table_print_size(const cJSON *answer);

/* The frame's name and where it is, and the end of the line. */
void fp_table_print_frame(enum fp_style style, const cJSON *frame);

/* Says how many of `count` rows are not in `shown`, and which option shows them. */
void fp_table_print_rest(double count, const cJSON *shown, const char *option);

void fp_table_print_lines(const cJSON *answer);

void fp_table_print_notes(const cJSON *answer);

/* For an answer with nothing in it, whose notes say why. Returns false. */
bool fp_table_fail_with_notes(const cJSON *answer, struct fp_error *error);

/*
 * Ends a command that lists a selection: prints the answer as JSON, or else with `print` and then
 * its notes. An empty one fails. Deletes `answer`, which may be NULL, and returns the exit status.
 */
int fp_table_show_list(const struct fp_arguments *arguments, cJSON *answer,
                       void (*print)(const cJSON *answer), struct fp_error *error);

/* The tables of a heap snapshot. */
void fp_table_print_holders(const cJSON *answer);
void fp_table_print_classes(const cJSON *answer);

/*
 * Runs the report, and prints its table, or with `as_json` its answer. An empty one fails.
 * With no `report_name` it is the functions, or the table of a heap snapshot's holders.
 */
bool fp_table_report(struct fp_operand *operand, const struct fp_pipeline *pipeline,
                     const char *report_name, bool as_json, struct fp_error *error);

#endif
