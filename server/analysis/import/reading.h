/* What the readers of the formats share: the input, the profile that they build, and its receiver.
 */
#ifndef FP_SERVER_ANALYSIS_IMPORT_READING_H
#define FP_SERVER_ANALYSIS_IMPORT_READING_H

#include "proto/batch.h"
#include "proto/builder.h"
#include "server/analysis/frames.h"
#include "server/analysis/import/input.h"
#include "server/analysis/merge_set.h"

struct fp_reading {
	const struct fp_file *file;
	struct fp_input input;
	struct fp_error *error;
	size_t line; /* for messages; 0 in a format that has no lines */

	struct fp_builder out;
	fp_profile_fn *visit;
	void *visit_context;
	/* If not NULL, this takes over the profile of a file that has only one, which saves a copy.
	 */
	struct fp_merge_set *merge_set;
};

/* The readers. One that `recognises` the contents `reads` them, and delivers each profile. */
typedef bool fp_recognise_fn(struct fp_slice contents);
typedef bool fp_read_fn(struct fp_reading *reading);

fp_recognise_fn fp_callgrind_recognises, fp_folded_recognises, fp_pprof_recognises,
	fp_speedscope_recognises, fp_xhprof_recognises;
fp_read_fn fp_callgrind_reads, fp_folded_reads, fp_pprof_reads, fp_speedscope_reads,
	fp_xhprof_reads;

/* Fails with the file's name and line before the message. */
__attribute__((format(printf, 2, 3))) bool fp_reading_refuse(struct fp_reading *reading,
                                                             const char *format, ...);

/* Starts `out` afresh as one request with these metrics. It is a trace if it counts calls. */
void fp_reading_start(struct fp_reading *reading, uint32_t metric_mask);

/* Finds or adds a frame, whatever bytes its name and file hold. {main} is frame 0. */
uint32_t fp_reading_frame(struct fp_reading *reading, struct fp_slice name, struct fp_slice file,
                          uint32_t line, bool is_internal);

/* The node for `frame` under `parent`; but the root, if that is the outermost frame of a stack. */
static inline uint32_t fp_reading_child(struct fp_reading *reading, uint32_t parent, uint32_t frame)
{
	return parent == 0 && frame == 0 ? 0 : fp_builder_child(&reading->out, parent, frame);
}

/* Sets a label to any bytes, unless there are none. */
void fp_reading_label(struct fp_reading *reading, const char *key, struct fp_slice value);

/* Checks the values of `out`, gives it the counters that follow from them, and passes it on. */
bool fp_reading_deliver(struct fp_reading *reading);

/* Reads a file of any format, for `visit` or `merge_set`. The other fields start zeroed. */
bool fp_reading_run(struct fp_reading *reading);

/* The next JSON value of the input, which the caller deletes; or NULL. */
cJSON *fp_reading_json(struct fp_reading *reading);

/* Fails unless a tree of this many JSON values fits in memory. */
bool fp_reading_check_values(struct fp_reading *reading, size_t count);

/* The metric that has this name in our exports, or FP_METRIC_COUNT. */
enum fp_metric fp_metric_named(struct fp_slice name);

/* The nanoseconds in "milliseconds" and the like; 0 for a unit that is not one of time. */
double fp_time_unit_ns(struct fp_slice unit);

#endif
