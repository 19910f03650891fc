/* The rows of a table, put in order and cut to the limit. */
#ifndef FP_SERVER_ANALYSIS_REPORT_RANKING_H
#define FP_SERVER_ANALYSIS_REPORT_RANKING_H

#include "proto/array.h"
#include "proto/totals.h"
#include "server/analysis/view.h"

struct fp_rank {
	double value;     /* the largest goes first */
	const char *name; /* settles ties */
	uint32_t index;   /* of what the row shows */
};

/* Zeroed, it is empty. */
struct fp_ranking {
	FP_ARRAY(struct fp_rank) storage;
	const struct fp_rank *rows; /* after sorting */
	uint32_t count;
	uint32_t shown;
};

void fp_ranking_finish(struct fp_ranking *ranking);
void fp_ranking_add(struct fp_ranking *ranking, double value, const char *name, uint32_t index);

/* The value by which `order` ranks a function. */
double fp_ranking_value(enum fp_order order, double self, double total);

bool fp_ranking_sort(struct fp_ranking *ranking, uint32_t limit, struct fp_error *error);

/* A frame may belong to no node, or only to the stack of a span that no sample hit. */
bool fp_function_has_cost(const struct fp_functions *functions, uint32_t frame);

#endif
