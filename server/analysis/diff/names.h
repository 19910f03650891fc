/* Other profilers record no files, or other paths than we do, so their functions match by name. */
#ifndef FP_SERVER_ANALYSIS_DIFF_NAMES_H
#define FP_SERVER_ANALYSIS_DIFF_NAMES_H

#include "server/analysis/merge_set.h"

/* Whether any of its profiles was read from another profiler's format. */
bool fp_names_are_foreign(const struct fp_merge_set *merge_set);

/* Gives each function an id that follows from its name alone. */
bool fp_names_identify(struct fp_merge_set *merge_set, struct fp_error *error);

#endif
