/*
 * Two sides of a comparison, each merged as if it had served the same mix of routes, so that a
 * shift in traffic is not taken for a change in the code.
 */
#ifndef FP_SERVER_ANALYSIS_DIFF_STRATIFIED_PAIR_H
#define FP_SERVER_ANALYSIS_DIFF_STRATIFIED_PAIR_H

#include "server/analysis/diff/statistics.h"
#include "server/analysis/merge_set.h"

/* What is compared with what: one route, or everything if the sides share no route. */
struct fp_stratum {
	struct fp_profile *sides[FP_SIDE_COUNT];
	double weight; /* all add up to 1 */
	/* The variance of a difference of means, for each unit of variance between requests. */
	double variance_factor;
	double period_us; /* between samples; 0 for traces */
	double degrees;   /* of freedom */
};

struct fp_stratified_pair {
	/* Divided by its requests, each gives the mean of a request in the mix. */
	struct fp_profile *sides[FP_SIDE_COUNT];
	struct fp_stratum *strata;
	uint32_t stratum_count;
	struct fp_stratum whole; /* `sides` as one stratum, whose variance is an upper bound */
	bool shares_routes;

	struct fp_merge_set merge_sets[FP_SIDE_COUNT];
	struct fp_builder merged[FP_SIDE_COUNT];
};

/*
 * Fails if a side has no requests, or the kinds differ. A closure that only moved has its later
 * name on both sides. Finish the pair even if this fails.
 */
bool fp_stratified_pair_init(struct fp_stratified_pair *stratified, const struct fp_source *before,
                             const struct fp_source *after, struct fp_error *error);
void fp_stratified_pair_finish(struct fp_stratified_pair *stratified);

/* NULL unless both sides have a tree for the route. */
const struct fp_stratum *fp_stratified_pair_find(const struct fp_stratified_pair *stratified,
                                                 const char *route);

/* Notes in `answer` what was left out. */
void fp_stratified_pair_describe(const struct fp_stratified_pair *stratified, cJSON *answer);

static inline double fp_profile_requests(const struct fp_profile *profile)
{
	return profile->counters[FP_COUNTER_REQUESTS];
}

/* The number of independent requests behind its tree. */
static inline double fp_profile_sample_size(const struct fp_profile *profile)
{
	return profile->effective_requests > 0 ? profile->effective_requests
	                                       : fp_profile_requests(profile);
}

/* Otherwise all of one side's functions would seem to have come or gone. */
static inline bool fp_stratum_has_trees(const struct fp_stratum *stratum)
{
	return ((stratum->sides[FP_BEFORE]->flags | stratum->sides[FP_AFTER]->flags) &
	        FP_FLAG_UNSAMPLED) == 0;
}

#endif
