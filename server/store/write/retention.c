#include "server/store/write/retention.h"

#include <stdlib.h>

#include "server/store/journal_entry.h"

#define FULL 0.9 /* of --max-size; the rest is for what arrives meanwhile */
#define REQUEST_SHARE 0.40
#define ENTRY_SHARE 0.05
#define ROLLUP_SHARE (1 - REQUEST_SHARE - ENTRY_SHARE)
#define MAX_ENTRY_BYTES (128 << 20)
#define MAX_WINDOWS_IN_TIER 10000
#define WATERMARK_LIFE_US (30 * FP_DAY_US)

static const double tier_shares[FP_TIER_COUNT] = {0, 0.15, 0.10, 0.15, 0.05, 0.10};

struct partitions {
	const struct fp_catalog *catalog;
	struct fp_windows *dropped;
	double bytes[FP_TIER_COUNT];
	size_t count[FP_TIER_COUNT];
	double all_bytes;
	enum fp_tier top;
	bool *gone; /* for each window of the catalog */
	size_t oldest[FP_TIER_COUNT];
};

enum fp_tier fp_retention_top(const struct fp_retention *retention)
{
	enum fp_tier top = FP_TIER_DAY;
	while (top > FP_TIER_MINUTE && retention->retain_us > 0 &&
	       fp_tier_us[top] > retention->retain_us / 4) {
		top--;
	}
	return top;
}

static const struct fp_window *find_oldest(struct partitions *partitions, enum fp_tier tier)
{
	for (size_t *at = &partitions->oldest[tier]; *at < partitions->catalog->count; ++*at) {
		const struct fp_window *window = &partitions->catalog->windows[*at];
		if (window->tier == tier && !partitions->gone[*at]) {
			return window;
		}
	}
	return NULL;
}

/* The shorter windows inside it go too, or it would be built again. */
static void drop(struct partitions *partitions, const struct fp_window *outer)
{
	const struct fp_catalog *catalog = partitions->catalog;
	size_t at = (size_t)(outer - catalog->windows);

	for (size_t end = fp_catalog_skip(catalog, at); at < end; at++) {
		const struct fp_window *window = &catalog->windows[at];
		if (!partitions->gone[at]) {
			partitions->gone[at] = true;
			partitions->bytes[window->tier] -= (double)window->bytes;
			partitions->all_bytes -= (double)window->bytes;
			partitions->count[window->tier]--;
			fp_array_add(partitions->dropped, *window);
		}
	}
}

/* Whether a longer window would still count its requests. */
static bool is_covered(const struct partitions *partitions, const struct fp_window *window)
{
	const struct fp_window *outer = window;
	while (outer > partitions->catalog->windows && outer->tier <= window->tier) {
		outer--;
	}
	return outer->tier > window->tier && fp_window_end(outer) > window->start_unix_us;
}

static void drop_old(struct partitions *partitions, int64_t before_unix_us)
{
	for (enum fp_tier tier = FP_TIER_MINUTE; tier < FP_TIER_COUNT; tier++) {
		for (const struct fp_window *window;
		     (window = find_oldest(partitions, tier)) != NULL;) {
			bool too_many = partitions->count[tier] > MAX_WINDOWS_IN_TIER &&
			                is_covered(partitions, window);
			if (!too_many && fp_window_end(window) > before_unix_us) {
				break;
			}
			drop(partitions, window);
		}
	}
}

/*
 * The oldest window of the tier that is furthest over its share. Only in the longest tier may
 * that lose counts. If the rollups are still too large, tiers within their shares give way too,
 * and last of all the oldest counts. NULL if nothing may go.
 */
static const struct fp_window *choose(struct partitions *partitions, double room_bytes)
{
	bool all_over = partitions->all_bytes > ROLLUP_SHARE * room_bytes;
	const struct fp_window *chosen = NULL;
	const struct fp_window *oldest = NULL;
	double fullest = all_over ? 0 : 1;
	size_t count = 0;

	for (enum fp_tier tier = FP_TIER_MINUTE; tier < FP_TIER_COUNT; tier++) {
		const struct fp_window *window = find_oldest(partitions, tier);
		double fullness = partitions->bytes[tier] / (tier_shares[tier] * room_bytes);
		if (window == NULL) {
			continue;
		}
		bool last_resort =
			tier < partitions->top || fullness <= 1 || partitions->count[tier] == 1;
		if (fullness > fullest && (!last_resort || is_covered(partitions, window))) {
			chosen = window;
			fullest = fullness;
		}
		oldest = oldest == NULL || window < oldest ? window : oldest;
		count += partitions->count[tier];
	}
	return chosen == NULL && all_over && count > 1 ? oldest : chosen;
}

/* A disk that is smaller than --max-size is the limit instead. */
static double size_limit(const struct fp_retention *retention, const struct fp_usage *usage)
{
	double disk_bytes =
		(double)usage->file_bytes + (double)usage->free_disk_bytes - FP_DISK_HEADROOM_BYTES;
	disk_bytes = FP_MAX(disk_bytes, FP_DISK_HEADROOM_BYTES);
	return retention->max_bytes > 0 ? FP_MIN((double)retention->max_bytes, disk_bytes)
	                                : disk_bytes;
}

/* Any partition may pass its share until the store is full. Then those that did give way. */
static uint64_t make_room(struct partitions *partitions, const struct fp_usage *usage,
                          double limit_bytes, double freed_bytes)
{
	double excess = (double)usage->used_bytes - freed_bytes - FULL * limit_bytes;
	double counted = partitions->all_bytes + freed_bytes +
	                 (double)(usage->request_bytes + usage->entry_bytes);
	/* Shares are of what is left after the store's own overhead. */
	double room =
		FULL * limit_bytes * FP_MIN(1, counted / (double)FP_MAX(usage->used_bytes, 1));
	double requests_over = FP_MAX(0, (double)usage->request_bytes - REQUEST_SHARE * room);
	double rollups_over = 0;

	if (excess <= 0) {
		return 0;
	}
	for (enum fp_tier tier = FP_TIER_MINUTE; tier < FP_TIER_COUNT; tier++) {
		rollups_over += FP_MAX(0, partitions->bytes[tier] - tier_shares[tier] * room);
	}
	double goal = partitions->all_bytes -
	              excess * rollups_over / FP_MAX(rollups_over + requests_over, 1);
	for (const struct fp_window *window;
	     partitions->all_bytes > goal && (window = choose(partitions, room)) != NULL;) {
		drop(partitions, window);
	}
	return (uint64_t)FP_MIN(requests_over, excess);
}

void fp_retention_plan(const struct fp_retention *retention, const struct fp_catalog *catalog,
                       const struct fp_usage *usage, int64_t now_unix_us, struct fp_expiry *expiry,
                       struct fp_windows *dropped)
{
	struct partitions partitions = {
		.catalog = catalog, .dropped = dropped, .top = fp_retention_top(retention)};
	double limit_bytes = size_limit(retention, usage);
	int64_t oldest_unix_us = retention->retain_us > 0 ? now_unix_us - retention->retain_us : 0;

	*expiry = (struct fp_expiry){
		.now_unix_us = now_unix_us,
		.requests_before_unix_us = oldest_unix_us,
		.entries_before_unix_us = FP_MAX(now_unix_us - FP_JOURNAL_US, oldest_unix_us),
		.entry_room_bytes = (uint64_t)FP_MIN(ENTRY_SHARE * limit_bytes, MAX_ENTRY_BYTES),
		.watermarks_before_unix_us = now_unix_us - WATERMARK_LIFE_US,
		.file_bytes = retention->max_bytes > 0 ? retention->max_bytes : INT64_MAX,
	};
	partitions.gone = calloc(catalog->count + 1, sizeof(bool));
	if (partitions.gone == NULL) {
		dropped->failed = true;
		return;
	}
	for (size_t i = 0; i < catalog->memory.count; i++) {
		const struct fp_window *window = &catalog->windows[i];
		partitions.bytes[window->tier] += (double)window->bytes;
		partitions.all_bytes += (double)window->bytes;
		partitions.count[window->tier]++;
	}
	double before_bytes = partitions.all_bytes;
	drop_old(&partitions, oldest_unix_us);

	/* The journal passes its share only for seconds, so nothing else gives way to it. */
	struct fp_usage lasting = *usage;
	lasting.entry_bytes = FP_MIN(usage->entry_bytes, expiry->entry_room_bytes);
	lasting.used_bytes -= FP_MIN(usage->used_bytes, usage->entry_bytes - lasting.entry_bytes);
	expiry->request_bytes =
		make_room(&partitions, &lasting, limit_bytes, before_bytes - partitions.all_bytes);
	free(partitions.gone);
}
