/*
 * A closure is named by its file and line, so an edit above it renames it. This works out which
 * closures of an earlier profile are which of a later one. The methods of anonymous classes count
 * as closures here.
 */
#ifndef FP_SERVER_ANALYSIS_DIFF_CLOSURES_H
#define FP_SERVER_ANALYSIS_DIFF_CLOSURES_H

#include "proto/array.h"
#include "server/analysis/view.h"

struct fp_renames {
	struct fp_index index; /* by the earlier id */
	FP_ARRAY(struct fp_frame)
	frames; /* what each becomes; the strings are borrowed from the profiles */
};

/* Finish it even if this fails. */
bool fp_renames_init(struct fp_renames *renames, const struct fp_profile *before,
                     const struct fp_profile *after, struct fp_error *error);
void fp_renames_finish(struct fp_renames *renames);

/* Replaces frames in place, so a builder that holds `profile` can't be added to afterwards. */
void fp_renames_apply(const struct fp_renames *renames, struct fp_profile *profile);

#endif
