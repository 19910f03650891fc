#include "server/store/write/rollup.h"

#include "server/store/write/compact.h"

#define MINUTE_GRACE_US (15 * FP_SECOND_US)
/* A window is built once nothing in it has changed for this long, so that a backlog is cheap. */
#define QUIET_US (30 * FP_SECOND_US)
/* A late request rewrites every window that it falls in, so late ones wait for company. */
#define LATE_WAIT_US (5 * FP_MINUTE_US)
#define MAX_WAITING_FRESH 32
#define SETTLED_AT_ONCE 32
#define STEP_BYTES (8 << 20)

struct step {
	struct fp_store *store;
	const struct fp_catalog *catalog;
	int64_t now_unix_us;
	struct fp_pending_change *pending;
	struct fp_error *error;
};

/* A time in the future means that the clock was set back, and must hold nothing up. */
static bool has_rested(const struct step *step, const struct fp_window *window, int64_t for_us)
{
	int64_t age_us = step->now_unix_us - window->written_unix_us;
	return age_us >= for_us || age_us < -FP_MINUTE_US;
}

static bool contains(const struct fp_window *window, int64_t unix_us)
{
	return window->start_unix_us <= unix_us && unix_us < fp_window_end(window);
}

/* The window of `tier` around a time, or NULL. */
static const struct fp_window *find_window(const struct fp_catalog *catalog, enum fp_tier tier,
                                           int64_t unix_us)
{
	int64_t start_unix_us = fp_round_down(unix_us, fp_tier_us[tier]);
	size_t low = 0;

	for (size_t high = catalog->count; low < high;) {
		size_t middle = (low + high) / 2;
		const struct fp_window *window = &catalog->windows[middle];
		if (window->start_unix_us == start_unix_us && window->tier == tier) {
			return window;
		}
		if (window->start_unix_us < start_unix_us ||
		    (window->start_unix_us == start_unix_us && window->tier > tier)) {
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return NULL;
}

/* The tier of the longest window around a time; at least the minute. */
static enum fp_tier tier_reached(const struct fp_catalog *catalog, int64_t unix_us)
{
	enum fp_tier tier = FP_TIER_DAY;
	while (tier > FP_TIER_MINUTE && find_window(catalog, tier, unix_us) == NULL) {
		tier--;
	}
	return tier;
}

static bool is_due(const struct step *step, const struct fp_window *fresh)
{
	return step->catalog->fresh_count > MAX_WAITING_FRESH ||
	       has_rested(step, fresh, LATE_WAIT_US) ||
	       (fp_window_end(fresh) + MINUTE_GRACE_US <= step->now_unix_us &&
	        tier_reached(step->catalog, fresh->start_unix_us) == FP_TIER_MINUTE);
}

/* Writes the window of `tier` around `due[0]` anew, with those of `due` that fall in it. */
static bool settle_into(struct step *step, enum fp_tier tier, const struct fp_window *due,
                        size_t count)
{
	const struct fp_window *old = find_window(step->catalog, tier, due->start_unix_us);
	struct fp_windows sources = {0};
	struct fp_window target = {
		.tier = tier,
		.start_unix_us = fp_round_down(due->start_unix_us, fp_tier_us[tier]),
	};

	if (old != NULL) {
		fp_array_add(&sources, *old);
		fp_array_add(&step->pending->dropped, *old);
	}
	for (size_t i = 0; i < count && contains(&target, due[i].start_unix_us); i++) {
		fp_array_add(&sources, due[i]);
		target.written_unix_us = FP_MAX(target.written_unix_us, due[i].written_unix_us);
	}
	bool ok = fp_compact(step->store, &sources, target, step->pending, step->error);
	fp_array_finish(&sources);
	return ok;
}

/* Fresh windows go into their minute, and into each longer window that has been built already. */
static bool settle(struct step *step)
{
	const struct fp_catalog *catalog = step->catalog;
	struct fp_window due[SETTLED_AT_ONCE];
	size_t count = 0;
	uint64_t bytes = 0;

	for (size_t i = 0; i < catalog->fresh_count && count < SETTLED_AT_ONCE; i++) {
		const struct fp_window *fresh = &catalog->fresh[i];
		bool same_minute =
			count > 0 && fresh->start_unix_us == due[count - 1].start_unix_us;
		if (same_minute || (bytes < STEP_BYTES && is_due(step, fresh))) {
			const struct fp_window *late =
				find_window(catalog, FP_TIER_TEN_MINUTES, fresh->start_unix_us);
			bytes += fresh->bytes + (late != NULL && !same_minute ? late->bytes : 0);
			due[count++] = *fresh;
		}
	}
	for (size_t i = 0; i < count; i++) {
		int64_t start = due[i].start_unix_us;
		enum fp_tier top = tier_reached(catalog, start);
		for (enum fp_tier tier = FP_TIER_MINUTE; tier <= top; tier++) {
			bool done = i > 0 && due[i - 1].start_unix_us >=
			                             fp_round_down(start, fp_tier_us[tier]);
			if (!done && !settle_into(step, tier, &due[i], count - i)) {
				return false;
			}
		}
		fp_array_add(&step->pending->dropped, due[i]);
	}
	return true;
}

static bool has_fresh(const struct fp_catalog *catalog, const struct fp_window *window)
{
	for (size_t i = 0; i < catalog->fresh_count; i++) {
		if (contains(window, catalog->fresh[i].start_unix_us)) {
			return true;
		}
	}
	return false;
}

/* Builds each window of `tier` that is over, from those of the tier below. */
static bool build(struct step *step, enum fp_tier tier)
{
	const struct fp_catalog *catalog = step->catalog;
	struct fp_windows sources = {0};
	bool ok = true;

	for (size_t at = 0;
	     ok && at < catalog->count && step->pending->rollups.bytes < STEP_BYTES;) {
		struct fp_window target = {
			.tier = tier,
			.start_unix_us =
				fp_round_down(catalog->windows[at].start_unix_us, fp_tier_us[tier]),
		};
		bool ready = fp_window_end(&target) + MINUTE_GRACE_US <= step->now_unix_us;
		fp_array_clear(&sources);
		for (; at < catalog->count && contains(&target, catalog->windows[at].start_unix_us);
		     at = fp_catalog_skip(catalog, at)) {
			const struct fp_window *source = &catalog->windows[at];
			ready &= source->tier == tier - 1 && has_rested(step, source, QUIET_US);
			target.written_unix_us =
				FP_MAX(target.written_unix_us, source->written_unix_us);
			fp_array_add(&sources, *source);
		}
		if (ready && !has_fresh(catalog, &target)) {
			ok = fp_compact(step->store, &sources, target, step->pending, step->error);
		}
	}
	fp_array_finish(&sources);
	return ok;
}

bool fp_rollup_step(struct fp_store *store, const struct fp_catalog *catalog, enum fp_tier top,
                    int64_t now_unix_us, struct fp_pending_change *pending, struct fp_error *error)
{
	struct step step = {store, catalog, now_unix_us, pending, error};
	bool ok = settle(&step);

	for (enum fp_tier tier = FP_TIER_TEN_MINUTES;
	     ok && pending->added.count == 0 && tier <= top; tier++) {
		ok = build(&step, tier);
	}
	return ok;
}
