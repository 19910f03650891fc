/*
 * Recovers the stacks that ran from Xdebug's callgrind files.
 *
 * Xdebug writes a block for each call as it returns, which lists the calls that it made. So read
 * backwards, the blocks walk the call tree from its root. This keeps them for that, in a temporary
 * file once they are many.
 */
#ifndef FP_SERVER_ANALYSIS_IMPORT_CALL_LOG_H
#define FP_SERVER_ANALYSIS_IMPORT_CALL_LOG_H

#include "server/analysis/import/call_graph.h"

/* Zeroed, it is empty. */
struct fp_call_log {
	bool is_unusable; /* the file is not one block for each call, or the log could not be kept
	                   */

	uint32_t function; /* of the open block, plus 1 */
	uint64_t call_count;
	struct fp_costs self;

	struct fp_buffer chunk;
	FILE *spilled;
	FP_ARRAY(uint32_t) spilled_sizes;
};

void fp_call_log_finish(struct fp_call_log *log);

/* Ends the open block, and opens one for `function` unless that is FP_NONE. */
void fp_call_log_block(struct fp_call_log *log, const struct fp_call_graph *graph,
                       uint32_t function);

/* One call that the open block made. Its own costs are added to `self` directly. */
void fp_call_log_call(struct fp_call_log *log, const struct fp_call_graph *graph, uint32_t callee,
                      const struct fp_costs *total);

/* Whether every call that a block lists has its own block, in the right place. Fibers break that.
 */
bool fp_call_log_is_tree(struct fp_call_log *log, const struct fp_call_graph *graph);

/* If so, this fills the reading's profile with that tree. */
bool fp_call_log_build(struct fp_call_log *log, const struct fp_call_graph *graph,
                       struct fp_reading *reading);

#endif
