/* Reads a source and merges what it feeds: into one profile, or into one for each route. */
#ifndef FP_SERVER_ANALYSIS_MERGE_SET_H
#define FP_SERVER_ANALYSIS_MERGE_SET_H

#include "proto/array.h"
#include "server/analysis/pipeline.h"
#include "server/analysis/timings.h"

struct fp_merge_set {
	struct fp_builder *parts;  /* all of one kind */
	uint32_t part_count;       /* 0 if nothing was fed */
	double traces_left_out;    /* because there were samples too */
	double unsampled_left_out; /* requests from hosts with sampling off, which would lower each
	                              mean */

	bool by_route; /* so the source must not merge different routes */
	bool with_lines;
	bool with_timings;
	struct fp_timings
		timings; /* of what was fed; a source that knows better may replace them */
	FP_ARRAY(struct fp_builder) storage;
	struct fp_index route_index;
};

enum fp_merge_option {
	FP_MERGE_BY_ROUTE = 1,
	FP_MERGE_LINES = 2,
	FP_MERGE_TIMINGS = 4,
};

/* Finish it even if this fails. */
bool fp_merge_set_init(struct fp_merge_set *merge_set, const struct fp_source *source,
                       unsigned options, struct fp_error *error);
void fp_merge_set_finish(struct fp_merge_set *merge_set);

/* For a source. The second spares a merge: it may move `builder` in, leaving it zeroed. */
enum fp_status fp_merge_set_add(struct fp_merge_set *merge_set, const struct fp_profile *profile);
enum fp_status fp_merge_set_take(struct fp_merge_set *merge_set, struct fp_builder *builder);

/* The part for the route of `like`, or NULL. */
struct fp_builder *fp_merge_set_find(const struct fp_merge_set *merge_set,
                                     const struct fp_profile *like);

/* Notes in `answer` what was left out, or never sampled. Each note starts with `lead`. */
void fp_merge_set_describe(const struct fp_merge_set *merge_set, const char *lead, cJSON *answer);

const char *fp_profile_route(const struct fp_profile *profile);

#endif
