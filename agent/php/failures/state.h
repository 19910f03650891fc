/* What a worker keeps of why its request is failing. */
#ifndef FP_AGENT_PHP_FAILURES_STATE_H
#define FP_AGENT_PHP_FAILURES_STATE_H

#include "agent/core/region.h"
#include "proto/profile.h"

/* How a cause was seen. One replaces any that is not later in this list, except a final one. */
enum fp_evidence {
	FP_NO_EVIDENCE,
	FP_SAW_USER_ERROR,        /* which an error handler may yet take */
	FP_SAW_STATUS_SENT,       /* a 5xx was given to PHP, with no exception at hand */
	FP_SAW_POSSIBLE_RESPONSE, /* a response was made for an exception, and may become a 5xx */
	FP_SAW_ERROR_RESPONSE,    /* a framework made a 5xx, with no exception at hand */
	FP_SAW_HANDLED_EXCEPTION, /* a 5xx was made or set while an exception was handled */
	FP_SAW_END,               /* the script or the job ended there */
};

struct fp_failure_state {
	struct fp_failure cause; /* its strings and stack are in `memory` */
	struct fp_region memory; /* mapped at the first failure */
};

#endif
