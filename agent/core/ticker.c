#include "agent/core/ticker.h"

#include <pthread.h>

#include "agent/core/clock.h"
#include "agent/core/random.h"

#define IDLE_FIRINGS_BEFORE_SLEEP 2
#define MOST_HASTE 3
#define SHORT_PERIOD_NS 4000000 /* than the kernel's own tick, at its usual 250 a second */

/* About how long the helper keeps the thread off the CPU when the two share a core. */
#define FIRE_NS 20000

static uint64_t tick_in(const struct fp_ticker *ticker, uint64_t period, uint64_t period_ns)
{
	return period * period_ns + fp_random_mix(ticker->seed + period) % period_ns;
}

static uint64_t ticks_until(const struct fp_ticker *ticker, uint64_t now_ns)
{
	uint64_t period_ns = ticker->period_ns;
	uint64_t period = now_ns / period_ns;

	return period + (tick_in(ticker, period, period_ns) <= now_ns);
}

static uint64_t schedule_tick_after(struct fp_ticker *ticker, uint64_t time_ns)
{
	uint64_t tick_ns = tick_in(ticker, ticks_until(ticker, time_ns), ticker->period_ns);

	atomic_store_explicit(&ticker->booked_ns, tick_ns, memory_order_relaxed);
	return tick_ns;
}

void fp_ticker_init(struct fp_ticker *ticker, uint64_t seed)
{
	*ticker = (struct fp_ticker){.asleep = true, .seed = seed};
	pthread_getcpuclockid(pthread_self(), &ticker->cpu_clock);
}

void fp_ticker_start(struct fp_ticker *ticker, uint64_t period_ns, uint64_t now_ns)
{
	atomic_store_explicit(&ticker->period_ns, period_ns, memory_order_relaxed);
	atomic_store_explicit(&ticker->due, false, memory_order_relaxed);
	ticker->counted = ticks_until(ticker, now_ns);
	if (now_ns - ticker->stopped_ns < period_ns) {
		ticker->haste += ticker->haste < MOST_HASTE;
	} else {
		ticker->haste -= ticker->haste > 0;
	}
	ticker->running = true;
}

/* Each side writes its own flag and then reads the other's, so one of them always sees. */
size_t fp_ticker_wake(struct fp_ticker *ticker, uint64_t now_ns, uint64_t fire_ns[FP_TICKER_ALARMS])
{
	if (!ticker->asleep || !atomic_exchange(&ticker->asleep, false)) {
		return 0;
	}
	size_t count = ticker->period_ns < SHORT_PERIOD_NS ? FP_TICKER_ALARMS : 1;
	for (size_t i = 0; i < count; i++) {
		now_ns = fire_ns[i] = schedule_tick_after(ticker, now_ns);
	}
	return count;
}

void fp_ticker_stop(struct fp_ticker *ticker)
{
	atomic_store_explicit(&ticker->running, false, memory_order_relaxed);
	atomic_store_explicit(&ticker->due, false, memory_order_relaxed);
}

bool fp_ticker_put_to_sleep(struct fp_ticker *ticker, uint64_t now_ns)
{
	ticker->stopped_ns = now_ns;
	return ticker->haste <= MOST_HASTE / 2 && !atomic_exchange(&ticker->asleep, true);
}

/*
 * Between the firing and the take the thread was in one long operation, or it would have answered
 * sooner. So that stretch, and not the whole period, tells whether the operation waits.
 */
static double cpu_share_since_firing(const struct fp_ticker *ticker, uint64_t now_ns)
{
	uint64_t noted_ns = ticker->noted_ns;
	int64_t lag_ns = (int64_t)(now_ns - noted_ns) - FIRE_NS;

	if (noted_ns == 0 || lag_ns <= 0) {
		return 1;
	}
	uint64_t cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - ticker->noted_cpu_ns;
	return cpu_ns < (uint64_t)lag_ns ? (double)cpu_ns / (double)lag_ns : 1;
}

uint64_t fp_ticker_take(struct fp_ticker *ticker, uint64_t now_ns, double *cpu_share)
{
	uint64_t before = ticker->counted;

	*cpu_share = ticker->due ? cpu_share_since_firing(ticker, now_ns) : 1;
	ticker->due = false;
	ticker->counted = ticks_until(ticker, now_ns);
	return ticker->counted - before;
}

static bool is_wanted(const struct fp_ticker *ticker)
{
	return ticker->running && !ticker->due;
}

uint64_t fp_ticker_fire(struct fp_ticker *ticker, uint64_t now_ns)
{
	if (is_wanted(ticker)) {
		ticker->idle_firings = 0;
		ticker->noted_ns = 0;
		ticker->due = true;
	} else if (++ticker->idle_firings >= IDLE_FIRINGS_BEFORE_SLEEP) {
		ticker->asleep = true;
		if (!is_wanted(ticker)) {
			return 0;
		}
	}
	uint64_t booked_ns = atomic_load_explicit(&ticker->booked_ns, memory_order_relaxed);
	return schedule_tick_after(ticker, booked_ns > now_ns ? booked_ns : now_ns);
}

void fp_ticker_note_delay(struct fp_ticker *ticker)
{
	if (ticker->due && ticker->noted_ns == 0) {
		ticker->noted_cpu_ns = fp_clock_ns(ticker->cpu_clock);
		ticker->noted_ns = fp_clock_ns(CLOCK_MONOTONIC);
	}
}
