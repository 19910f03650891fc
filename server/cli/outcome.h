/* What `run` and `record` do with the profile that they collect: save it, and show its top. */
#ifndef FP_SERVER_CLI_OUTCOME_H
#define FP_SERVER_CLI_OUTCOME_H

#include "server/cli/table.h"

#define FP_OUTCOME_OPTIONS                                                                         \
	{"output", "FILE", "save the profile: as .fprof, unless the name says otherwise", NULL,    \
	 'o'},                                                                                     \
		FP_OPTION_FORMAT, FP_OPTION_JSON,                                                  \
	{                                                                                          \
		"quiet", NULL, "print no table", NULL, 'q'                                         \
	}

struct fp_outcome {
	const struct fp_arguments *arguments;
	const struct fp_export *format;
	struct fp_pipeline pipeline;
	bool keeps_requests; /* a .fprof file gets the batches as they are, not merged by route */
};

/* Checks the options before any work is done. Finish the outcome even if this fails. */
bool fp_outcome_init(struct fp_outcome *outcome, const struct fp_arguments *arguments,
                     struct fp_error *error);
void fp_outcome_finish(struct fp_outcome *outcome);

/* Transforms apply to the table alone: the file gets the whole profile. */
bool fp_outcome_deliver(const struct fp_outcome *outcome, const struct fp_buffer *batches,
                        struct fp_error *error);

#endif
