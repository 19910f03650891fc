/* How detectors ask the store about requests, and link to them. */
#ifndef FP_SERVER_FINDINGS_EVIDENCE_H
#define FP_SERVER_FINDINGS_EVIDENCE_H

#include "server/analysis/merge_set.h"
#include "server/findings/watch.h"

/* Some requests. A name that is NULL allows any. The range grows to whole minutes. */
struct fp_subject {
	const char *app, *route, *release;
	int64_t from_unix_us, to_unix_us;
};

/* Appends it as the text of a selection. */
void fp_subject_write(const struct fp_subject *subject, struct fp_buffer *out);

/* Appends a link to a page of the viewer, such as "#/route". A `to_unix_us` of 0 leaves it open. */
void fp_subject_link(const struct fp_subject *subject, const char *page, struct fp_buffer *out);

/* Its sampled requests, to be read from the rollups. */
bool fp_subject_select(const struct fp_subject *subject, struct fp_selection *selection,
                       struct fp_error *error);

/* A visitor for fp_query_profiles(), which moves the tree into an empty struct fp_builder. */
fp_part_fn fp_take_tree;

/* A `feed` of struct fp_source, whose context is one struct fp_profile. */
bool fp_feed_tree(void *tree, struct fp_merge_set *merge_set, struct fp_error *error);

/* Merges their trees into the empty `tree`, which stays empty if there are none. */
bool fp_subject_tree(struct fp_watch *watch, const struct fp_subject *subject, bool with_lines,
                     struct fp_builder *tree);

/* What a sentence calls a route. */
const char *fp_route_title(const char *app, const char *route);

/* Appends "FUNCTION at FILE:LINE", as far as the symptom has those. */
void fp_symptom_write_place(const struct fp_symptom *symptom, struct fp_buffer *out);

/* Reports a symptom with this sentence and link, and finishes both. */
bool fp_watch_report_written(struct fp_watch *watch, struct fp_symptom *symptom,
                             struct fp_buffer *sentence, struct fp_buffer *link);

/* A release may be blamed for what shows within this time. */
#define FP_BLAME_US (2 * FP_HOUR_US)

/* Refreshes `watch->releases`, unless they were read a moment ago. */
bool fp_watch_read_releases(struct fp_watch *watch);

/* Keeps a costly detector to a small share of the time. Zeroed, a look is due. */
struct fp_pace {
	int64_t due_unix_us, newest_release_unix_us;
	uint64_t began_ns;
};

/* A new release makes a look due at once. Needs fresh `watch->releases`. */
bool fp_pace_begin(struct fp_pace *pace, const struct fp_watch *watch);
void fp_pace_end(struct fp_pace *pace, const struct fp_watch *watch);

#endif
