/* A profile's spans, added up for each statement and the application's function that ran it. */
#ifndef FP_SERVER_ANALYSIS_REPORT_STATEMENTS_H
#define FP_SERVER_ANALYSIS_REPORT_STATEMENTS_H

#include "server/analysis/view.h"

struct fp_statement {
	uint64_t key;                /* the same in every profile */
	const struct fp_span *worst; /* its path that ran most often in one request */
	const struct fp_frame *caller;
	double count;
	double wall_ns;
	uint32_t paths;
};

struct fp_statements {
	struct fp_statement *rows;
	uint32_t count;
	struct fp_index index; /* by key */
};

/* Borrows `profile`. Finish it even if this fails. */
bool fp_statements_init(struct fp_statements *statements, const struct fp_profile *profile,
                        struct fp_error *error);
void fp_statements_finish(struct fp_statements *statements);

/* Opens a JSON object with what identifies the statement. The caller closes it. */
void fp_statement_open(struct fp_buffer *json, const struct fp_statement *statement);

/*
 * For each node, the frame of the innermost of the application's own functions on its stack,
 * or else the root's. The caller frees it.
 */
uint32_t *fp_node_callers(const struct fp_profile *profile, struct fp_error *error);

#endif
