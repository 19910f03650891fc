/* Finds the counts of a selection, in the first of these ways that gives a true answer:
 * rollups, their breakdowns, kept requests, or the fair sample. */
#ifndef FP_SERVER_STORE_QUERY_COUNTS_H
#define FP_SERVER_STORE_QUERY_COUNTS_H

#include "server/store/query/source.h"

bool fp_counts_visit(struct fp_query_source *source, const struct fp_count_visitor *visitor);

#endif
