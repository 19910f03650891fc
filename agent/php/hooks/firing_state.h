/* What the helper thread saw of PHP's innermost frames as it fired: see firing.h. */
#ifndef FP_AGENT_PHP_HOOKS_FIRING_STATE_H
#define FP_AGENT_PHP_HOOKS_FIRING_STATE_H

#include <stdatomic.h>
#include <stdint.h>

#define FP_FIRING_FRAMES 4
#define FP_FIRING_PLACES 32

/* Mere numbers until they are checked, since PHP was running as they were read. */
struct fp_seen_frames {
	struct fp_seen_frame {
		uintptr_t address, function, opline;
	} frames[FP_FIRING_FRAMES]; /* innermost first */
	uint32_t count;
};

struct fp_firing {
	/* Set by the PHP thread. */
	void *const *_Atomic current; /* its EG(current_execute_data) */
	_Atomic uintptr_t chunk;      /* memory that stays mapped; 0 if none is known */
	_Atomic uint32_t starts;

	/* Where PHP has been since a sample fell due. Until that is taken, the helper only adds. */
	_Atomic uint32_t place_count;
	_Atomic uint32_t start;                   /* the `starts` that they belong to */
	_Atomic uint32_t looks[FP_FIRING_PLACES]; /* how many in a row found each */
	struct fp_seen_frames places[FP_FIRING_PLACES];
};

#endif
