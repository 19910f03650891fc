/*
 * When to sample. Time is cut into periods, each with one tick at a pseudo-random place, so that
 * neither short requests nor loops that keep a rhythm are sampled unfairly.
 *
 * A helper thread fires soon after each tick, which only says "now". The sampled thread counts
 * the ticks itself, by the clock, so a late or starved helper never changes a total.
 */
#ifndef FP_AGENT_CORE_TICKER_H
#define FP_AGENT_CORE_TICKER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/*
 * With a short period, two alarms take turns. The one being set is then never the kernel's next
 * timer, so the hardware is left alone: on a virtual machine that saves a third of a firing's cost.
 */
#define FP_TICKER_ALARMS 2

struct fp_ticker {
	atomic_bool due; /* it has fired since the last take */
	atomic_bool running;
	atomic_bool asleep; /* the helper has stopped firing */
	_Atomic uint64_t period_ns;
	_Atomic uint64_t noted_ns,
		noted_cpu_ns;       /* just after a firing that went unanswered, or 0 */
	_Atomic uint64_t booked_ns; /* the last tick that an alarm was set for */
	uint64_t seed;
	clockid_t cpu_clock;
	uint64_t counted;      /* the sampled thread's */
	uint64_t stopped_ns;   /* the same */
	uint32_t haste;        /* the same: it rises with each start that comes soon after a stop */
	uint32_t idle_firings; /* the helper's */
};

/* On the thread to be sampled, as are all but the last two. */
void fp_ticker_init(struct fp_ticker *ticker, uint64_t seed);

void fp_ticker_start(struct fp_ticker *ticker, uint64_t period_ns, uint64_t now_ns);
void fp_ticker_stop(struct fp_ticker *ticker);

/*
 * After a start or a take, since the helper falls asleep when its fires go unanswered. Returns how
 * many alarms must be set, and for when; 0 if it still is firing.
 */
size_t fp_ticker_wake(struct fp_ticker *ticker, uint64_t now_ns,
                      uint64_t fire_ns[FP_TICKER_ALARMS]);

/*
 * After a stop: whether the helper should be told not to fire. Waking it again costs two fires'
 * worth, since the first timer interrupts the core that set it. So while starts have been following
 * stops within a period, it is left to fire once or twice and fall asleep.
 */
bool fp_ticker_put_to_sleep(struct fp_ticker *ticker, uint64_t now_ns);

/* The ticks since the last take, and the share of their time, 0 to 1, that was on the CPU. */
uint64_t fp_ticker_take(struct fp_ticker *ticker, uint64_t now_ns, double *cpu_share);

/* On the helper. Returns when this alarm fires next, or 0 to sleep. */
uint64_t fp_ticker_fire(struct fp_ticker *ticker, uint64_t now_ns);

/* On the helper, a moment after a firing. By then most are answered, and need no CPU clock. */
void fp_ticker_note_delay(struct fp_ticker *ticker);

static inline bool fp_ticker_is_due(struct fp_ticker *ticker)
{
	return atomic_load_explicit(&ticker->due, memory_order_relaxed);
}

#endif
