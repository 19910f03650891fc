#include "server/store/plan.h"

static int in_catalog_order(const void *left, const void *right)
{
	const struct fp_window *a = left;
	const struct fp_window *b = right;
	int order = FP_COMPARE(a->tier == FP_TIER_FRESH, b->tier == FP_TIER_FRESH);

	order = order != 0 ? order : FP_COMPARE(a->start_unix_us, b->start_unix_us);
	return order != 0 ? order : FP_COMPARE(b->tier, a->tier);
}

bool fp_catalog_init(struct fp_catalog *catalog, struct fp_store *store, int64_t from_unix_us,
                     int64_t to_unix_us, struct fp_error *error)
{
	*catalog = (struct fp_catalog){0};
	if (!store->ops->windows(store, fp_round_down(from_unix_us, FP_DAY_US),
	                         fp_round_down(to_unix_us + FP_DAY_US - 1, FP_DAY_US),
	                         &catalog->memory, error)) {
		return false;
	}
	fp_array_sort(&catalog->memory, in_catalog_order);
	catalog->windows = catalog->memory.items;
	catalog->count = catalog->memory.count;
	while (catalog->count > 0 && catalog->windows[catalog->count - 1].tier == FP_TIER_FRESH) {
		catalog->fresh = &catalog->windows[--catalog->count];
		catalog->fresh_count++;
	}
	return true;
}

void fp_catalog_finish(struct fp_catalog *catalog)
{
	fp_array_finish(&catalog->memory);
	*catalog = (struct fp_catalog){0};
}

size_t fp_catalog_skip(const struct fp_catalog *catalog, size_t at)
{
	int64_t end = fp_window_end(&catalog->windows[at]);
	while (at < catalog->count && catalog->windows[at].start_unix_us < end) {
		at++;
	}
	return at;
}

/* Whether the windows inside this one still hold all that it does. */
static bool can_split(const struct fp_catalog *catalog, size_t at)
{
	uint64_t parts = 0;
	for (size_t inner = at + 1, end = fp_catalog_skip(catalog, at); inner < end;
	     inner = fp_catalog_skip(catalog, inner)) {
		parts += catalog->windows[inner].parts;
	}
	return parts == catalog->windows[at].parts;
}

void fp_catalog_plan(const struct fp_catalog *catalog, enum fp_tier top, int64_t *from_unix_us,
                     int64_t *to_unix_us, struct fp_windows *plan)
{
	for (size_t at = 0; at < catalog->count && *from_unix_us < *to_unix_us;) {
		const struct fp_window *window = &catalog->windows[at];
		int64_t start = window->start_unix_us;
		int64_t end = fp_window_end(window);
		bool overlaps = start < *to_unix_us && end > *from_unix_us;
		bool fits = start >= *from_unix_us && end <= *to_unix_us && window->tier <= top;

		if (overlaps && !fits && can_split(catalog, at)) {
			at++;
			continue;
		}
		if (overlaps) {
			fp_array_add(plan, *window);
			*from_unix_us = FP_MIN(*from_unix_us, start);
			*to_unix_us = FP_MAX(*to_unix_us, end);
		}
		at = fp_catalog_skip(catalog, at);
	}
	for (size_t i = 0; i < catalog->fresh_count; i++) {
		const struct fp_window *window = &catalog->fresh[i];
		if (window->start_unix_us >= *from_unix_us && window->start_unix_us < *to_unix_us) {
			fp_array_add(plan, *window);
		}
	}
}
