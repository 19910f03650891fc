#include "server/store/write/cardinality_limiter.h"

#include <string.h>
#include <xxhash.h>

#include "server/store/rows.h"
#include "server/store/summary.h"

/* Each key covers its own label and those before it. */
enum level {
	APP,
	TYPE,
	RELEASE,
	LEVEL_COUNT
};

struct entry {
	uint64_t keys[LEVEL_COUNT];
	double claim;
};

FP_NAMED_ARRAY(entries, struct entry);

void fp_cardinality_limiter_finish(struct fp_cardinality_limiter *limiter)
{
	fp_index_finish(&limiter->admitted);
}

static struct entry entry_of(const struct fp_rollup *rollup)
{
	const char *labels[LEVEL_COUNT] = {rollup->app, rollup->type, rollup->release};
	struct entry entry = {0};
	uint64_t key = 0;

	for (enum level level = 0; level < LEVEL_COUNT; level++) {
		key = XXH3_64bits_withSeed(labels[level], strlen(labels[level]) + 1, key);
		entry.keys[level] = key;
	}
	return entry;
}

/* One entry for each combination, whose claim is its requests. */
static void list_entries(const struct fp_rollup *rollups, size_t count, struct entries *entries)
{
	struct fp_index index = {0};

	for (size_t i = 0; i < count && !entries->failed; i++) {
		struct entry entry = entry_of(&rollups[i]);
		uint32_t known = index.count;
		uint32_t at = fp_index_add(&index, entry.keys[RELEASE], known);
		if (at == known) {
			fp_array_add(entries, entry);
		}
		entries->failed |= at == FP_NONE;
		if (at < entries->count) {
			entries->items[at].claim += fp_summary_peek(rollups[i].summary).parts;
		}
	}
	fp_index_finish(&index);
}

static int by_app(const void *left, const void *right)
{
	const struct entry *a = left;
	const struct entry *b = right;
	return FP_COMPARE(a->keys[APP], b->keys[APP]);
}

static int strongest_first(const void *left, const void *right)
{
	const struct entry *a = left;
	const struct entry *b = right;
	return a->claim != b->claim ? FP_COMPARE(b->claim, a->claim)
	                            : FP_COMPARE(a->keys[RELEASE], b->keys[RELEASE]);
}

/* A claim is divided by its app's entries, so that one app's mistake costs the others nothing. */
static void rank(struct entries *list)
{
	struct entry *entries = list->items;
	size_t count = list->count;

	fp_array_sort(list, by_app);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && entries[end].keys[APP] == entries[first].keys[APP]) {
			end++;
		}
		for (size_t i = first; i < end; i++) {
			entries[i].claim /= (double)(end - first);
		}
	}
	fp_array_sort(list, strongest_first);
}

bool fp_cardinality_limiter_choose(struct fp_cardinality_limiter *limiter,
                                   const struct fp_rollup *rollups, size_t count,
                                   struct fp_error *error)
{
	struct entries list = {0};

	list_entries(rollups, count, &list);
	if (list.count > FP_MAX_RELEASES_IN_WINDOW) {
		const struct entry *entries = list.items;
		rank(&list);
		for (size_t i = 0; i < FP_MAX_RELEASES_IN_WINDOW; i++) {
			for (enum level level = 0; level < LEVEL_COUNT; level++) {
				list.failed |= fp_index_add(&limiter->admitted,
				                            entries[i].keys[level], 0) == FP_NONE;
			}
		}
	}
	bool ok = fp_check_buffer(error, &list);
	fp_array_finish(&list);
	return ok;
}

void fp_cardinality_limiter_apply(const struct fp_cardinality_limiter *limiter,
                                  struct fp_rollup *rollup)
{
	const char **labels[LEVEL_COUNT] = {&rollup->app, &rollup->type, &rollup->release};

	if (limiter->admitted.count == 0) {
		return;
	}
	struct entry entry = entry_of(rollup);
	for (enum level level = 0; level < LEVEL_COUNT; level++) {
		if (fp_index_find(&limiter->admitted, entry.keys[level]) == FP_NONE) {
			*labels[level] = FP_NAME_OTHER;
		}
	}
}
