#include "agent/core/ticker.h"

#include <math.h>
#include <pthread.h>
#include <unistd.h>

#include "agent/core/clock.h"
#include "agent/core/random.h"
#include "proto/bytes.h"

#define IDLE_FIRINGS_BEFORE_SLEEP 2
#define WORKING_SHARE 8 /* a thread that uses this part of a period is not blocked */
#define MOST_HASTE 3

/* About how long the helper keeps the thread off the CPU when the two share a core. */
#define FIRE_NS 20000

/* Telling a wait for a core from a blocking call takes a read of /proc, which is rationed. */
#define CORE_WAIT_NS 500000 /* if either thread waits this long for a core, there is contention */
#define FIRST_STATE_READS 4
#define NOTES_PER_STATE_READ 16 /* until there is */
#define CALM_TAKES 200          /* after this many with no such wait, there no longer is */
#define ASLEEP_SCORE 4          /* any other sample takes 1 off */
#define MOST_BLOCKING_SCORE 16
#define CORRECTION_TICKS 20
#define RECENT_DECAY 0.99 /* for each take */

static uint64_t tick_in(const struct fp_ticker *ticker, uint64_t period, uint64_t period_ns)
{
	return period * period_ns + fp_random_mix(ticker->seed + period) % period_ns;
}

static uint64_t ticks_at(const struct fp_ticker *ticker, uint64_t period_ns, uint64_t now_ns)
{
	uint64_t period = now_ns / period_ns;

	return period + (tick_in(ticker, period, period_ns) <= now_ns);
}

static uint64_t ticks_until(const struct fp_ticker *ticker, uint64_t now_ns)
{
	return ticks_at(ticker, ticker->period_ns, now_ns);
}

uint64_t fp_ticker_count(const struct fp_ticker *ticker, uint64_t period_ns, uint64_t from_ns,
                         uint64_t to_ns)
{
	return ticks_at(ticker, period_ns, to_ns) - ticks_at(ticker, period_ns, from_ns);
}

static uint64_t tick_after(const struct fp_ticker *ticker, uint64_t time_ns)
{
	return tick_in(ticker, ticks_until(ticker, time_ns), ticker->period_ns);
}

/* Those since the last take. Either thread may take them, and only one gets each. */
static uint64_t count_ticks(struct fp_ticker *ticker, uint64_t now_ns, bool takes)
{
	uint64_t until = ticks_until(ticker, now_ns);
	uint64_t counted = atomic_load_explicit(&ticker->counted, memory_order_relaxed);

	while (takes && counted < until &&
	       !atomic_compare_exchange_weak(&ticker->counted, &counted, until)) {
	}
	return counted < until ? until - counted : 0;
}

void fp_ticker_init(struct fp_ticker *ticker, uint64_t seed)
{
	*ticker = (struct fp_ticker){.asleep = true, .seed = seed, .thread = gettid()};
	pthread_getcpuclockid(pthread_self(), &ticker->cpu_clock);
}

void fp_ticker_start(struct fp_ticker *ticker, uint64_t period_ns, uint64_t now_ns)
{
	atomic_store_explicit(&ticker->period_ns, period_ns, memory_order_relaxed);
	atomic_store_explicit(&ticker->due, false, memory_order_relaxed);
	atomic_store_explicit(&ticker->counted, ticks_until(ticker, now_ns), memory_order_relaxed);
	if (now_ns - ticker->stopped_ns < period_ns) {
		ticker->haste += ticker->haste < MOST_HASTE;
	} else {
		ticker->haste -= ticker->haste > 0;
	}
	if (atomic_load_explicit(&ticker->is_contended, memory_order_relaxed)) {
		ticker->cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	}
	ticker->running = true;
}

/* Each side writes its own flag and then reads the other's, so one of them always sees. */
uint64_t fp_ticker_wake(struct fp_ticker *ticker, uint64_t now_ns)
{
	return ticker->asleep && atomic_exchange(&ticker->asleep, false)
	               ? tick_after(ticker, now_ns)
	               : 0;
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

/* The time from an unanswered firing to the take, and how much of it was on the CPU. */
struct lag {
	uint64_t wall_ns, cpu_ns;
	char state; /* as it began */
};

static struct lag measure_lag(const struct fp_ticker *ticker, uint64_t now_ns)
{
	uint64_t noted_ns = ticker->noted_ns;

	if (!ticker->due || noted_ns == 0 || now_ns <= noted_ns + FIRE_NS) {
		return (struct lag){0};
	}
	uint64_t wall_ns = now_ns - noted_ns - FIRE_NS;
	uint64_t cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - ticker->noted_cpu_ns;
	return (struct lag){wall_ns, cpu_ns < wall_ns ? cpu_ns : wall_ns, ticker->noted_state};
}

static void judge_contention(struct fp_ticker *ticker, struct lag lag)
{
	bool waited = (lag.state == 'R' && lag.wall_ns - lag.cpu_ns > CORE_WAIT_NS) ||
	              atomic_load_explicit(&ticker->fired_late, memory_order_relaxed);

	if (waited && !ticker->is_contended) {
		ticker->cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
		ticker->recent_cpu_ns = ticker->recent_runnable_ns = ticker->owed_cpu_ns = 0;
		ticker->driver = 0;
		ticker->driver_cpu_ns = 0;
		ticker->is_contended = true;
	}
	ticker->calm_takes = waited ? 0 : ticker->calm_takes + 1;
	if (ticker->calm_takes >= CALM_TAKES && ticker->held == 0) {
		ticker->is_contended = false;
	}
}

/*
 * A thread that has been woken is runnable while it waits for a core, but is still inside the call
 * that blocked. So remember which built-ins are found asleep in a good part of their samples.
 */
static bool is_blocking(struct fp_ticker *ticker, uintptr_t builtin, struct lag lag)
{
	uint8_t *score = &ticker->blocking[fp_random_mix(builtin) % sizeof(ticker->blocking)];
	bool is_asleep = lag.wall_ns > 0 && lag.state != 'R';

	if (builtin == 0) {
		return is_asleep;
	}
	if (is_asleep) {
		*score += *score < MOST_BLOCKING_SCORE ? ASLEEP_SCORE : 0;
	} else {
		*score -= *score > 0;
	}
	return *score > 0;
}

/*
 * A late helper tends to get the core just as the thread blocks, so ticks that fell in PHP's work
 * would go to the blocking call. While the runnable ticks are too few to hold the CPU time, some
 * are therefore kept for the next sample that is runnable. Returns how many.
 */
static uint64_t hold_back(struct fp_ticker *ticker, uint64_t ticks)
{
	double period_ns = (double)ticker->period_ns;
	double lacking = (ticker->recent_cpu_ns - ticker->recent_runnable_ns) / period_ns;
	uint64_t held = !ticker->fired_late || lacking < 1 ? 0
	                : lacking < (double)ticks          ? (uint64_t)lacking
	                                                   : ticks;

	ticker->held += held;
	ticker->recent_runnable_ns += (double)held * period_ns;
	return held;
}

/* The recent ratio trails a change in load, so what it has failed to hand out corrects it. */
static double runnable_share(struct fp_ticker *ticker, double ticks_ns)
{
	double ratio = ticker->recent_cpu_ns / ticker->recent_runnable_ns;
	double correction = (ticker->owed_cpu_ns - ratio * ticks_ns) /
	                    fmax(ticks_ns, CORRECTION_TICKS * (double)ticker->period_ns);

	ticker->recent_cpu_ns *= RECENT_DECAY;
	ticker->recent_runnable_ns *= RECENT_DECAY;
	return fmin(fmax(ratio + correction, 0), 1);
}

/*
 * Under contention the lag says little, since the helper usually fires while the thread is off its
 * core. The time that the thread's CPU clock has counted is spread evenly over the runnable ticks.
 */
static uint64_t take_contended(struct fp_ticker *ticker, uintptr_t builtin, struct lag lag,
                               uint64_t ticks, double *cpu_share)
{
	uint64_t cpu_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	double period_ns = (double)ticker->period_ns;

	double used_ns = (double)(cpu_ns - ticker->cpu_ns);
	ticker->cpu_ns = cpu_ns;
	ticker->recent_cpu_ns += used_ns;
	ticker->owed_cpu_ns += used_ns;
	if (ticks == 0 && ticker->held == 0) {
		return 0;
	}
	if (ticks > 0 && builtin != 0 && builtin == ticker->driver) {
		ticks -= hold_back(ticker, ticks);
		*cpu_share = fmin(ticker->driver_cpu_ns / fmax((double)ticks * period_ns, 1), 1);
		ticker->driver_cpu_ns -= *cpu_share * (double)ticks * period_ns;
		return ticks;
	}
	if (ticks > 0 && is_blocking(ticker, builtin, lag)) {
		ticks -= hold_back(ticker, ticks);
		*cpu_share = fmin((double)lag.cpu_ns / fmax((double)ticks * period_ns, 1), 1);
		ticker->recent_cpu_ns -= *cpu_share * (double)ticks * period_ns;
	} else {
		ticker->recent_runnable_ns += (double)ticks * period_ns;
		ticks += ticker->held;
		ticker->held = 0;
		*cpu_share = runnable_share(ticker, (double)ticks * period_ns);
	}
	ticker->owed_cpu_ns -= *cpu_share * (double)ticks * period_ns;
	return ticks;
}

uint64_t fp_ticker_take(struct fp_ticker *ticker, uint64_t now_ns, uintptr_t builtin,
                        double *cpu_share)
{
	struct lag lag = measure_lag(ticker, now_ns);
	uint64_t ticks = count_ticks(ticker, now_ns, true);

	/* A thread that did not answer at once was in one long operation, which ran or waited. */
	*cpu_share = lag.wall_ns > 0 ? (double)lag.cpu_ns / (double)lag.wall_ns : 1;
	if (ticks > 0) {
		judge_contention(ticker, lag);
	}
	if (atomic_load_explicit(&ticker->is_contended, memory_order_relaxed)) {
		ticks = take_contended(ticker, builtin, lag, ticks, cpu_share);
	}
	ticker->due = false;
	return ticks;
}

uint64_t fp_ticker_enter_driver(const struct fp_ticker *ticker)
{
	return atomic_load_explicit(&ticker->is_contended, memory_order_relaxed) && ticker->running
	               ? fp_clock_ns(CLOCK_THREAD_CPUTIME_ID)
	               : 0;
}

void fp_ticker_leave_driver(struct fp_ticker *ticker, uintptr_t builtin, uint64_t entered)
{
	if (entered == 0) {
		return;
	}
	/* A callback may have been sampled meanwhile, which has counted the time until then. */
	uint64_t used_ns = fp_clock_ns(CLOCK_THREAD_CPUTIME_ID) -
	                   (entered > ticker->cpu_ns ? entered : ticker->cpu_ns);
	ticker->driver = builtin;
	ticker->driver_cpu_ns += (double)used_ns;
	ticker->cpu_ns += used_ns;
}

static bool is_wanted(const struct fp_ticker *ticker)
{
	return ticker->running && !ticker->due;
}

/* Whether a thread that has not answered is in a long operation, and not blocked. */
static bool is_working(struct fp_ticker *ticker)
{
	if (!ticker->running || ticker->noted_ns == 0) {
		return false;
	}
	uint64_t before_ns = FP_MAX(ticker->worked_ns, ticker->noted_cpu_ns);
	ticker->worked_ns = fp_clock_ns(ticker->cpu_clock);
	return ticker->worked_ns > before_ns + ticker->period_ns / WORKING_SHARE;
}

uint64_t fp_ticker_fire(struct fp_ticker *ticker, uint64_t due_ns, uint64_t now_ns)
{
	if (is_wanted(ticker)) {
		atomic_store_explicit(&ticker->fired_late, now_ns - due_ns > CORE_WAIT_NS,
		                      memory_order_relaxed);
		ticker->idle_firings = 0;
		ticker->noted_ns = 0;
		ticker->due = true;
	} else if (is_working(ticker)) {
		ticker->idle_firings = 0;
	} else if (++ticker->idle_firings >= IDLE_FIRINGS_BEFORE_SLEEP) {
		ticker->asleep = true;
		if (!is_wanted(ticker)) {
			return 0;
		}
	}
	return tick_after(ticker, now_ns);
}

void fp_ticker_note_delay(struct fp_ticker *ticker, fp_state_reader *read_state)
{
	if (!ticker->due || ticker->noted_ns != 0) {
		return;
	}
	bool reads_state = ticker->is_contended || ticker->notes < FIRST_STATE_READS ||
	                   ticker->notes % NOTES_PER_STATE_READ == 0;
	ticker->notes++;
	ticker->noted_state =
		reads_state ? read_state(ticker->thread, ticker->is_contended) : (char)0;
	ticker->noted_cpu_ns = fp_clock_ns(ticker->cpu_clock);
	ticker->noted_ns = fp_clock_ns(CLOCK_MONOTONIC);
}

bool fp_ticker_unanswered(struct fp_ticker *ticker, uint64_t now_ns, bool takes, uint64_t *wall_ns,
                          uint64_t *cpu_ns)
{
	uint64_t noted_ns = ticker->noted_ns;

	if (!ticker->running || !ticker->due || noted_ns == 0 || now_ns <= noted_ns) {
		return false;
	}
	double share = (double)(fp_clock_ns(ticker->cpu_clock) - ticker->noted_cpu_ns) /
	               (double)(now_ns - noted_ns);
	*wall_ns = count_ticks(ticker, now_ns, takes) * ticker->period_ns;
	*cpu_ns = (uint64_t)((double)*wall_ns * fmin(share, 1));
	return true;
}
