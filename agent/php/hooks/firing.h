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

/* On the helper thread, before it makes a sample due. */
void fp_firing_look(struct fp_firing *firing);

/* While a sample is due: what the helper saw, which is then forgotten. */
struct fp_seen_frames fp_firing_take(struct fp_firing *firing);

/*
 * Moves the top of a stack that was just rebuilt to where the frames were seen, if they make sense.
 * `lines` is as from fp_lines_of_stack(), and has room for FP_FIRING_FRAMES more before its start.
 * Returns its new start.
 */
uint32_t *fp_firing_rewind(struct fp_worker *worker, const struct fp_seen_frames *seen,
                           uint32_t *lines);

#endif
