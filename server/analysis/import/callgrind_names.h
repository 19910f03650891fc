/* The files and functions of a callgrind file, which names each once as "(7) name" and then as
 * "(7)". */
#ifndef FP_SERVER_ANALYSIS_IMPORT_CALLGRIND_NAMES_H
#define FP_SERVER_ANALYSIS_IMPORT_CALLGRIND_NAMES_H

#include "server/analysis/import/call_graph.h"

struct fp_callgrind_name {
	struct fp_slice text;
	/* Of a function's name: the file that it was last seen in, and the function that they make.
	 */
	uint32_t file, function;
};

/* Zeroed, it is empty. Files and functions are numbered apart, so each has one of these. */
struct fp_callgrind_names {
	FP_ARRAY(struct fp_callgrind_name) names;
	struct fp_index by_number, by_text;
	struct fp_arena texts;
};

void fp_callgrind_names_finish(struct fp_callgrind_names *names);

/* The index of the name that `value` defines or refers to; FP_NONE on failure. */
uint32_t fp_callgrind_name(struct fp_callgrind_names *names, struct fp_reading *reading,
                           struct fp_slice value);

/* The function, under the name that our own profiles give it; FP_NONE on failure. */
uint32_t fp_callgrind_function(struct fp_call_graph *graph, struct fp_reading *reading,
                               struct fp_slice name, struct fp_slice file, bool is_xdebug);

#endif
