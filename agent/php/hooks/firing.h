/*
 * Finds where PHP was when the helper fired, which can be well before the safe point that takes the
 * sample. PHP has no safe point in straight-line code, or as a function returns.
 *
 * The helper copies the function and the last saved opcode of the innermost frames. It reads only
 * the first chunk of PHP's heap, which is never unmapped while the thread lives.
 */
#ifndef FP_AGENT_PHP_HOOKS_FIRING_H
#define FP_AGENT_PHP_HOOKS_FIRING_H

#include "agent/php/worker.h"

/* As sampling starts. */
void fp_firing_start(struct fp_firing *firing);

/* On the helper thread at each tick: before it makes a sample due, and while that is not taken. */
void fp_firing_look(struct fp_firing *firing, bool is_due);

struct fp_seen_place {
	struct fp_seen_frames seen;
	uint32_t looks;
};

/* While a sample is due: what the helper saw, in order, which is then forgotten. Returns how many.
 */
uint32_t fp_firing_take(struct fp_firing *firing, struct fp_seen_place places[FP_FIRING_PLACES]);

/*
 * Moves the top of a stack that was just rebuilt to where the frames were seen, if they make sense.
 * `lines` is as from fp_lines_of_stack(), and has room for FP_FIRING_FRAMES more before its start.
 * Returns its new start.
 */
uint32_t *fp_firing_rewind(struct fp_worker *worker, const struct fp_seen_frames *seen,
                           uint32_t *lines);

#endif
