#include "server/analysis/report/ranking.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void fp_ranking_finish(struct fp_ranking *ranking)
{
	fp_array_finish(&ranking->storage);
}

void fp_ranking_add(struct fp_ranking *ranking, double value, const char *name, uint32_t index)
{
	struct fp_rank rank = {value, name, index};

	fp_array_add(&ranking->storage, rank);
}

double fp_ranking_value(enum fp_order order, double self, double total)
{
	if (order == FP_ORDER_NAME) {
		return 0;
	}
	if (order == FP_ORDER_SIZE) {
		return fabs(self);
	}
	return order == FP_ORDER_TOTAL ? total : self;
}

static int compare(const void *left, const void *right)
{
	const struct fp_rank *a = left;
	const struct fp_rank *b = right;

	if (a->value != b->value) {
		return a->value > b->value ? -1 : 1;
	}

	int by_name = strcmp(a->name, b->name);
	return by_name != 0 ? by_name : (a->index > b->index) - (a->index < b->index);
}

bool fp_ranking_sort(struct fp_ranking *ranking, uint32_t limit, struct fp_error *error)
{
	if (ranking->storage.failed) {
		return fp_fail(error, "out of memory");
	}
	ranking->rows = ranking->storage.items;
	ranking->count = (uint32_t)ranking->storage.count;
	ranking->shown = FP_MIN(ranking->count, limit);
	fp_array_sort(&ranking->storage, compare);
	return true;
}

bool fp_function_has_cost(const struct fp_functions *functions, uint32_t frame)
{
	for (int m = 0; m < FP_METRIC_COUNT; m++) {
		if (functions->total[m] != NULL && functions->total[m][frame] != 0) {
			return true;
		}
	}
	return false;
}
