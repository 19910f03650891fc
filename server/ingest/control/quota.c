#include "server/ingest/control/quota.h"

#include <math.h>
#include <xxhash.h>

#include "server/ingest/listen/commit_buffer.h"

/* By then every listener has heard of a trace request, and said whether it has agents for it. */
#define ROLL_CALL_US (3 * FP_SECOND_US)

uint32_t fp_quota_taken(const struct fp_fleet_progress *fleet,
                        const struct fp_directive *trace_request)
{
	uint64_t taken = 0;

	for (size_t i = 0; i < fleet->progress_count; i++) {
		taken += fleet->progress[i].trace_request == trace_request->id
		                 ? fleet->progress[i].taken
		                 : 0;
	}
	return (uint32_t)FP_MIN(taken, UINT32_MAX);
}

/*
 * With more listeners than traces left, only some get one. More are drawn in every few seconds,
 * in case the requests go elsewhere; on a busy fleet the trace request is filled before that.
 */
static bool is_drawn(const struct fp_directive *trace_request, uint64_t listener, double chance,
                     int64_t age_us)
{
	uint64_t lot = XXH3_64bits_withSeed(&listener, sizeof(listener), trace_request->id);
	int64_t rounds = FP_MIN(FP_MAX(age_us, 0) / ROLL_CALL_US, 64);

	return ldexp((double)lot, -64) < ldexp(chance, (int)rounds);
}

bool fp_quota_allot(const struct fp_fleet_progress *fleet, uint64_t listener,
                    struct fp_directive *trace_request)
{
	int64_t age_us = fleet->now_unix_us - trace_request->since_unix_us;
	uint32_t taken = fp_quota_taken(fleet, trace_request);
	size_t listeners = 1;

	if (taken >= trace_request->wanted || trace_request->lifetime_s == 0 ||
	    age_us >= trace_request->lifetime_s * FP_SECOND_US) {
		return false;
	}
	trace_request->taken = 0;
	for (size_t i = 0; i < fleet->progress_count; i++) {
		const struct fp_progress *each = &fleet->progress[i];
		if (each->trace_request == trace_request->id && each->listener == listener) {
			trace_request->taken = each->taken;
		} else if (each->trace_request == trace_request->id && each->agents > 0) {
			listeners +=
				fleet->now_unix_us - each->seen_unix_us < FP_LISTENER_SILENCE_US;
		}
	}
	bool roll_call = age_us < ROLL_CALL_US;
	listeners = roll_call ? FP_MAX(listeners, fleet->listeners) : listeners;
	uint32_t left = roll_call ? trace_request->wanted : trace_request->wanted - taken;
	uint32_t share = (uint32_t)((left + listeners - 1) / listeners);
	if (!is_drawn(trace_request, listener, (double)left / (double)listeners, age_us) &&
	    left < listeners) {
		share = 0;
	}
	trace_request->allowed =
		roll_call ? FP_MAX(share, trace_request->taken) : trace_request->taken + share;
	return true;
}
