/* Adds up the trees of one answer: into one profile, or one for each route or step in time. */
#ifndef FP_SERVER_STORE_QUERY_TREE_SUM_H
#define FP_SERVER_STORE_QUERY_TREE_SUM_H

#include "server/store/kept.h"
#include "server/store/parallel_merge.h"
#include "server/store/query/estimate.h"
#include "server/store/query/source.h"

/* One route, one step, or the whole. */
struct fp_tree_part {
	const char *route;
	size_t step;
	struct fp_builder builder;

	/* For an estimate. */
	struct fp_sums sampled;    /* the requests that its sample stands for, if they are known */
	struct fp_sums unweighted; /* those that were added from the journal */
	struct fp_tree_estimate estimate;
};

/* Of a kept request that is being added. */
struct fp_kept_weight {
	double weight; /* 0 once it has been */
	int64_t unix_us;
};

/* It needs only the first four fields set. */
struct fp_tree_sum {
	struct fp_query_source *source;
	bool by_route;
	fp_part_fn *visit;
	void *context;

	/* With these, it is split by step, and `visit` is not used. */
	const struct fp_groups *series;
	fp_step_fn *visit_step;

	bool visited;
	FP_ARRAY(struct fp_tree_part) parts;
	struct fp_index part_index;
	struct fp_arena routes;
	struct fp_packer packer;
	struct fp_index weight_index; /* by fp_kept_key() */
	FP_ARRAY(struct fp_kept_weight) weights;
};

void fp_tree_sum_finish(struct fp_tree_sum *sum);

/* NULL on failure. Finding another may move it. */
struct fp_tree_part *fp_tree_sum_part(struct fp_tree_sum *sum, const char *route, int64_t unix_us);

/* `record` is one of the source's journal. */
bool fp_tree_sum_add_record(struct fp_tree_sum *sum, const struct fp_profile *head,
                            struct fp_bytes record);

/* The picks have positions in `requests`. */
bool fp_tree_sum_add_kept(struct fp_tree_sum *sum, const struct fp_kept_request *requests,
                          const struct fp_picks *picks);

/* Likewise in `rollups`. This must come last, since it visits each route once that is whole. */
bool fp_tree_sum_add_rollups(struct fp_tree_sum *sum, const struct fp_rollup *rollups,
                             const struct fp_picks *picks);

/* Visits the parts that are left. */
bool fp_tree_sum_visit(struct fp_tree_sum *sum);

#endif
