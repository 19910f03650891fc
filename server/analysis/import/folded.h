/* Reads folded stacks, "outer;inner;innermost 12" on each line, as Excimer and phpspy write. */
#ifndef FP_SERVER_ANALYSIS_IMPORT_FOLDED_H
#define FP_SERVER_ANALYSIS_IMPORT_FOLDED_H

#include "server/analysis/import/import.h"

/* Fills the empty `out` with one sampled request. */
bool fp_folded_read(const struct fp_file *file, struct fp_builder *out, struct fp_error *error);

#endif
