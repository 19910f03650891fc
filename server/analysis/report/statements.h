/* A profile's spans, added up for each statement and the application's function that ran it. */
#ifndef FP_SERVER_ANALYSIS_REPORT_STATEMENTS_H
#define FP_SERVER_ANALYSIS_REPORT_STATEMENTS_H

#include "server/analysis/view.h"

struct fp_statement {
	uint64_t key;                /* the same in every profile, unless it is by line */
	const struct fp_span *worst; /* its path that ran most often in one request */
	const struct fp_frame *caller;
	const char *file;
	uint32_t line; /* of the caller, on the worst path; 0 if it was not recorded */
	double count;
	double wall_ns;
	uint32_t paths;
};

struct fp_statements {
	struct fp_statement *rows;
	uint32_t count;
	struct fp_index index; /* by key */
};

/* With `by_line`, each line of a caller has its own row. Borrows `profile`. Finish it even if this
 * fails. */
bool fp_statements_init(struct fp_statements *statements, const struct fp_profile *profile,
                        bool by_line, struct fp_error *error);
void fp_statements_finish(struct fp_statements *statements);

/* The most in one request. A loop is found whatever its lines, so other rows may have some of it.
 */
double fp_statement_repeats(const struct fp_statement *statement);

bool fp_statement_is_n_plus_one(const struct fp_statement *statement);

/* Opens a JSON object with what identifies the statement. The caller closes it. */
void fp_statement_open(struct fp_buffer *json, const struct fp_statement *statement);

#endif
