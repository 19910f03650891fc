/* What the helper thread saw of PHP's innermost frames as it fired: see firing.h. */
#ifndef FP_AGENT_PHP_HOOKS_FIRING_STATE_H
#define FP_AGENT_PHP_HOOKS_FIRING_STATE_H

#include <stdatomic.h>
#include <stdint.h>

#define FP_FIRING_FRAMES 4

/* Mere numbers until they are checked, since PHP was running as they were read. */
struct fp_seen_frames {
	struct fp_seen_frame {
		uintptr_t address, function, opline;
	} frames[FP_FIRING_FRAMES]; /* innermost first */
	uint32_t count;
	uint32_t start; /* the `starts` that they belong to */
};

struct fp_firing {
	/* Set by the PHP thread. */
	void *const *_Atomic current; /* its EG(current_execute_data) */
	_Atomic uintptr_t chunk;      /* memory that stays mapped; 0 if none is known */
	_Atomic uint32_t starts;

	/* The helper's while no sample is due, and the PHP thread's while one is. */
	struct fp_seen_frames seen;
};

#endif
