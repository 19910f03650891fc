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
#include <sys/types.h>
#include <time.h>

struct fp_ticker {
	atomic_bool due; /* it has fired since the last take */
	atomic_bool fired_late;
	atomic_bool running;
	atomic_bool asleep; /* the helper has stopped firing */
	_Atomic uint64_t period_ns;
	/* Noted just after a firing that went unanswered. */
	_Atomic uint64_t noted_ns; /* 0 if nothing is */
	_Atomic uint64_t noted_cpu_ns;
	_Atomic char noted_state; /* the thread's letter in /proc, or 0 if it was not read */
	atomic_bool is_contended; /* the thread has lately had to wait for a core */
	pid_t thread;
	_Atomic uint64_t counted; /* the ticks that have been taken */
	uint64_t seed;
	clockid_t cpu_clock;

	/* The sampled thread's. */
	uint64_t stopped_ns;
	uint32_t haste;      /* it rises with each start that comes soon after a stop */
	uint32_t calm_takes; /* since it was last seen waiting for a core */
	uint64_t cpu_ns;     /* under contention: its CPU clock at the last start or take */
	double recent_cpu_ns, recent_runnable_ns; /* the same: decaying sums */
	double owed_cpu_ns;    /* the same: used, and not yet given to a sample */
	uint64_t held;         /* the same: ticks that wait for the next runnable sample */
	uintptr_t driver;      /* the same: the built-in of the last driver call */
	double driver_cpu_ns;  /* the same: used in such calls, and not yet given to a sample */
	uint8_t blocking[256]; /* the same: a score for each hash of a built-in */

	/* The helper's. */
	uint64_t worked_ns; /* the thread's CPU clock at the last firing that found a sample due */
	uint32_t idle_firings;
	uint32_t notes;
};

/* On the thread to be sampled, as are all but those that say otherwise. */
void fp_ticker_init(struct fp_ticker *ticker, uint64_t seed);

void fp_ticker_start(struct fp_ticker *ticker, uint64_t period_ns, uint64_t now_ns);
void fp_ticker_stop(struct fp_ticker *ticker);

/*
 * After a start or a take, since the helper falls asleep while the thread is blocked. Returns
 * the time to set the alarm for, or 0 if it is still firing.
 */
uint64_t fp_ticker_wake(struct fp_ticker *ticker, uint64_t now_ns);

/*
 * After a stop: whether the helper should be told not to fire. Waking it again costs as much as two
 * firings, since the first timer interrupts the core that set it. So while starts have been
 * following stops within a period, it is left to fire once or twice and fall asleep.
 */
bool fp_ticker_put_to_sleep(struct fp_ticker *ticker, uint64_t now_ns);

/*
 * The ticks since the last take, and the share of their time, 0 to 1, that was on the CPU.
 * `builtin` stands for the C function that the thread is in, or is 0 in PHP code.
 */
uint64_t fp_ticker_take(struct fp_ticker *ticker, uint64_t now_ns, uintptr_t builtin,
                        double *cpu_share);

/* The ticks of a stretch in which it was stopped, or was running for something else. */
uint64_t fp_ticker_count(const struct fp_ticker *ticker, uint64_t period_ns, uint64_t from_ns,
                         uint64_t to_ns);

/*
 * Around the call of a database's or another service's driver. Such a call wakes another process,
 * and under contention it is where the thread loses its core. Most samples then fall there, so its
 * CPU time is measured. Give the second what the first has returned.
 */
uint64_t fp_ticker_enter_driver(const struct fp_ticker *ticker);
void fp_ticker_leave_driver(struct fp_ticker *ticker, uintptr_t builtin, uint64_t entered);

/* On the helper. Returns when to fire next, or 0 to sleep. */
uint64_t fp_ticker_fire(struct fp_ticker *ticker, uint64_t due_ns, uint64_t now_ns);

/* A thread's letter in /proc, or 0. `is_frequent` if the next reading is likely to come soon. */
typedef char fp_state_reader(pid_t thread, bool is_frequent);

/* On the helper, a moment after a firing. By then most are answered, and need no CPU clock. */
void fp_ticker_note_delay(struct fp_ticker *ticker, fp_state_reader *read_state);

/*
 * On the helper: false unless a firing is unanswered. Gives the time of the ticks since the last
 * take, and its part on the CPU. If it `takes` them, the sampled thread will not count them.
 */
bool fp_ticker_unanswered(struct fp_ticker *ticker, uint64_t now_ns, bool takes, uint64_t *wall_ns,
                          uint64_t *cpu_ns);

static inline bool fp_ticker_is_due(struct fp_ticker *ticker)
{
	return atomic_load_explicit(&ticker->due, memory_order_relaxed);
}

#endif
