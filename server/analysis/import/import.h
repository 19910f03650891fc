/* Files as people bring them: .fprof batches or folded stacks, told apart by their content. */
#ifndef FP_SERVER_ANALYSIS_IMPORT_IMPORT_H
#define FP_SERVER_ANALYSIS_IMPORT_IMPORT_H

#include "server/analysis/pipeline.h"

struct fp_file {
	const char *name; /* for messages, and the route of folded stacks once imported */
	struct fp_bytes bytes;
	double sample_ms; /* what one count of folded stacks stands for; with 0 they have no times
	                   */
};

/* Borrows `file`. */
struct fp_source fp_file_source(struct fp_file *file);

/*
 * Appends the file's profiles to `batches`, ready for a collector, and their ids to `ids`, as
 * FP_ID_BYTES each. A profile with no id gets one that follows from its content; one with no time
 * gets `now_unix_us`. Folded stacks get the label app=imported.
 */
bool fp_import(struct fp_file *file, int64_t now_unix_us, struct fp_buffer *batches,
               struct fp_buffer *ids, struct fp_error *error);

#endif
