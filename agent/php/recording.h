/* Whether the open request is sampled, traced or neither, and what that needs to be ready. */
#ifndef FP_AGENT_PHP_RECORDING_H
#define FP_AGENT_PHP_RECORDING_H

#include "agent/php/worker.h"

/* Starts the shipper. False if this request can't be sent. */
bool fp_recording_connect(const struct fp_worker *worker);

/* Maps the recorder if it is not, or has another size. If that fails, it is left as it was. */
bool fp_recording_prepare(const struct fp_worker *worker, struct fp_recorder *recorder,
                          bool is_small);

bool fp_recording_wants_trace(const struct fp_worker *worker);

/* Starts, resumes or stops. A request that has been traced never goes back to samples. */
void fp_recording_update(struct fp_worker *worker, const zend_execute_data *call, uint64_t now_ns);
void fp_recording_stop(struct fp_worker *worker, uint64_t now_ns);

/* Empties the recorder. */
void fp_recording_clear(struct fp_worker *worker, enum fp_kind kind);

#endif
