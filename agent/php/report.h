/* The open request as a profile, which lasts until the recorder or the labels next change. */
#ifndef FP_AGENT_PHP_REPORT_H
#define FP_AGENT_PHP_REPORT_H

#include "agent/php/worker.h"

/* Those that don't depend on the tree. */
uint32_t fp_report_flags(const struct fp_worker *worker);

/* Only what the recorder holds, into a zeroed profile or one that has the rest. */
void fp_report_tree(struct fp_worker *worker, struct fp_profile *profile);

/* What has happened since the last stretch, as a progress report. The next stretch starts now. */
void fp_report_stretch(struct fp_worker *worker, uint64_t now_ns, struct fp_profile *profile);

/* The last stretch, with what is known only at the end. */
void fp_report_whole(struct fp_worker *worker, uint64_t now_ns, struct fp_profile *profile);

/* A request that was traced for a route that it did not have, or once too often, becomes samples.
 */
void fp_report_sample_surplus(struct fp_worker *worker, struct fp_profile *profile);

#endif
