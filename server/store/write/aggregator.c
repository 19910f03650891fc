#include "server/store/write/aggregator.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "server/store/prune.h"

/* In a flood of large traces, only their top nodes are rolled up. The traces are all kept. */
#define EXACT_NODES (1 << 19)
#define TOP_NODES 1024

#define FULL_PARTS 200000
#define FULL_ENTRY_BYTES (128 << 20)
#define FULL_PENDING_BYTES (16 << 20)

#define EMPTY_BIN_BYTES 16384

static const char aggregating[] = "cannot roll up a request";

/* A rollup that is still growing. The tree for all routes is made from the hosts', in the end. */
struct fp_bin {
	int64_t minute_unix_us;
	struct fp_rollup rollup;
	struct fp_builder tree;
	struct fp_summary summary;
	struct fp_breakdown breakdown;
};

static void empty_bins(struct fp_aggregator *aggregator)
{
	struct fp_bin **bins = aggregator->bins.items;
	for (size_t i = 0; i < aggregator->bins.count; i++) {
		fp_builder_finish(&bins[i]->tree);
		fp_breakdown_finish(&bins[i]->breakdown);
		free(bins[i]);
	}
	for (size_t i = 0; i < aggregator->reservoirs.count; i++) {
		fp_reservoir_finish(&aggregator->reservoirs.items[i]);
	}
	fp_array_finish(&aggregator->reservoirs);
	fp_index_finish(&aggregator->reservoir_index);
	fp_array_finish(&aggregator->bins);
	fp_index_finish(&aggregator->bin_index);
	fp_index_finish(&aggregator->names);
	fp_index_finish(&aggregator->name_counters);
	fp_array_finish(&aggregator->name_counts);
	fp_arena_finish(&aggregator->strings);
	fp_builder_finish(&aggregator->scratch[0]);
	fp_builder_finish(&aggregator->scratch[1]);
	aggregator->bin_bytes = 0;
}

void fp_aggregator_finish(struct fp_aggregator *aggregator)
{
	empty_bins(aggregator);
	fp_pending_change_finish(&aggregator->pending);
	fp_buffer_finish(&aggregator->summary);
	*aggregator = (struct fp_aggregator){0};
}

/* Whether a counter has room for this name, which it then holds. */
static bool admit(struct fp_aggregator *aggregator, uint64_t counter, uint32_t cap,
                  const char *text)
{
	uint64_t name = XXH3_64bits_withSeed(text, strlen(text), counter);

	if (fp_index_find(&aggregator->names, name) != FP_NONE) {
		return true;
	}
	uint32_t counters = aggregator->name_counters.count;
	uint32_t at = fp_index_add(&aggregator->name_counters, counter, counters);
	if (at == counters) {
		fp_array_extend(&aggregator->name_counts, 1);
	}
	aggregator->name_counts.failed |= at == FP_NONE;
	if (aggregator->name_counts.failed) {
		return false;
	}
	uint32_t *count = aggregator->name_counts.items + at;
	if (*count == cap) {
		return false;
	}
	++*count;
	aggregator->name_counts.failed = fp_index_add(&aggregator->names, name, 0) == FP_NONE;
	return true;
}

static struct fp_bin *add_bin(struct fp_aggregator *aggregator, const struct fp_rollup *rollup,
                              int64_t minute_unix_us, uint64_t key)
{
	struct fp_bin *bin = calloc(1, sizeof(*bin));
	if (bin != NULL) {
		fp_array_add(&aggregator->bins, bin);
	}
	if (bin == NULL || aggregator->bins.failed) {
		free(bin);
		return NULL;
	}
	*bin = (struct fp_bin){.minute_unix_us = minute_unix_us, .rollup = *rollup};
	aggregator->bin_bytes += EMPTY_BIN_BYTES;

	const char **labels[] = {&bin->rollup.name, &bin->rollup.app, &bin->rollup.release,
	                         &bin->rollup.type};
	bool ok = fp_index_add(&aggregator->bin_index, key, aggregator->bin_index.count) != FP_NONE;
	for (size_t i = 0; ok && i < FP_COUNT_OF(labels); i++) {
		*labels[i] = fp_arena_copy(&aggregator->strings, *labels[i]);
		ok = *labels[i] != NULL;
	}
	return ok ? bin : NULL;
}

static struct fp_bin *find_bin(struct fp_aggregator *aggregator, struct fp_rollup rollup,
                               int64_t minute_unix_us, bool unsampled)
{
	uint64_t minute = (uint64_t)minute_unix_us;
	uint64_t key = fp_rollup_key(&rollup, unsampled) + minute + rollup.scope;
	uint32_t at = fp_index_find(&aggregator->bin_index, key);

	if (at == FP_NONE) {
		uint64_t app = XXH3_64bits_withSeed(rollup.app, strlen(rollup.app), minute);
		if (!admit(aggregator, minute + rollup.scope, fp_scope_caps[rollup.scope],
		           rollup.name)) {
			rollup.name = FP_NAME_OTHER;
		}
		if (!admit(aggregator, app, FP_MAX_RELEASES_AT_ONCE, rollup.release)) {
			rollup.release = FP_NAME_OTHER;
		}
		key = fp_rollup_key(&rollup, unsampled) + minute + rollup.scope;
		at = fp_index_find(&aggregator->bin_index, key);
	}
	if (aggregator->name_counts.failed) {
		return NULL;
	}
	return at != FP_NONE ? aggregator->bins.items[at]
	                     : add_bin(aggregator, &rollup, minute_unix_us, key);
}

static size_t bytes_of(const struct fp_bin *bin)
{
	return fp_tree_bytes(&bin->tree.profile) + bin->tree.strings.all_bytes +
	       fp_breakdown_bytes(&bin->breakdown);
}

static struct fp_reservoir *find_reservoir(struct fp_aggregator *aggregator, int64_t minute_unix_us)
{
	uint32_t known = aggregator->reservoir_index.count;
	uint32_t at = fp_index_add(&aggregator->reservoir_index, (uint64_t)minute_unix_us, known);

	if (at == known) {
		fp_array_extend(&aggregator->reservoirs, 1);
	}
	return at < aggregator->reservoirs.count ? &aggregator->reservoirs.items[at] : NULL;
}

/* Adds all of a request but its tree to one bin of each scope. */
static bool count_request(struct fp_aggregator *aggregator, struct fp_bin *const *bins,
                          const struct fp_profile *profile, struct fp_error *error)
{
	struct fp_reservoir *reservoir = find_reservoir(aggregator, bins[0]->minute_unix_us);
	struct fp_sums one = fp_sums_of(profile);
	struct fp_details details;

	fp_buffer_clear(&aggregator->summary);
	fp_sums_encode(&one, &aggregator->summary);
	if (reservoir == NULL || aggregator->summary.failed) {
		return fp_check(error, FP_NO_MEMORY, aggregating);
	}
	fp_details_init(&details, profile);
	for (enum fp_scope scope = 0; fp_scope_has_trees(scope); scope++) {
		bool without_host = details.has_host && scope != FP_SCOPE_ROUTE;
		fp_summary_add(&bins[scope]->summary, &one);
		fp_breakdown_add(&bins[scope]->breakdown, details.labels,
		                 details.count - without_host,
		                 fp_buffer_bytes(&aggregator->summary));
	}
	aggregator->bin_bytes -= reservoir->members.bytes;
	bool ok = fp_reservoir_offer(reservoir, &bins[FP_SCOPE_ROUTE]->rollup, profile, &details,
	                             error);
	aggregator->bin_bytes += reservoir->members.bytes;
	return ok;
}

static void swap_buffers(struct fp_buffer *one, struct fp_buffer *other)
{
	struct fp_buffer held = *one;

	*one = *other;
	*other = held;
}

static void swap_scratch(struct fp_builder *one, struct fp_builder *other)
{
	swap_buffers(&one->add_maps, &other->add_maps);
	swap_buffers(&one->merge_maps, &other->merge_maps);
	swap_buffers(&one->main_calls, &other->main_calls);
}

/*
 * The trees borrow scratch memory, which is in the cache where their own would not be. The host's
 * goes first: a batch has one host, so that tree is likely to be in the cache too.
 */
static enum fp_status merge_trees(struct fp_aggregator *aggregator, struct fp_bin *const *bins,
                                  const struct fp_profile *profile)
{
	struct fp_builder *host = &bins[FP_SCOPE_HOST]->tree;
	struct fp_builder *route = &bins[FP_SCOPE_ROUTE]->tree;

	swap_scratch(host, &aggregator->scratch[0]);
	swap_scratch(route, &aggregator->scratch[1]);
	enum fp_status status = fp_builder_merge_both(host, route, profile);
	swap_scratch(host, &aggregator->scratch[0]);
	swap_scratch(route, &aggregator->scratch[1]);
	return status;
}

static bool add(struct fp_aggregator *aggregator, const struct fp_profile *profile,
                struct fp_error *error)
{
	const struct fp_label *labels = profile->labels;
	uint32_t label_count = profile->label_count;
	int64_t minute_unix_us = fp_round_down(profile->start_unix_us, FP_MINUTE_US);
	struct fp_rollup rollup = {
		.kind = profile->kind,
		.app = fp_label_find(labels, label_count, "app"),
		.release = fp_label_find(labels, label_count, "release"),
		.type = fp_label_find(labels, label_count, "type"),
	};

	if (aggregator->bin_bytes > 0 &&
	    aggregator->bin_bytes + 2 * fp_tree_bytes(profile) > FP_MERGING_BYTES &&
	    !fp_aggregator_seal(aggregator, 0, error)) {
		return false;
	}
	const char *names[] = {"", fp_label_find(labels, label_count, "route"),
	                       fp_label_find(labels, label_count, "host")};
	struct fp_bin *bins[FP_COUNT_OF(names)];
	for (rollup.scope = 0; rollup.scope < FP_COUNT_OF(bins); rollup.scope++) {
		rollup.name = names[rollup.scope];
		bins[rollup.scope] = find_bin(aggregator, rollup, minute_unix_us,
		                              profile->flags & FP_FLAG_UNSAMPLED);
		if (bins[rollup.scope] == NULL) {
			return fp_check(error, FP_NO_MEMORY, aggregating);
		}
	}

	size_t before = bytes_of(bins[0]) + bytes_of(bins[1]) + bytes_of(bins[2]);
	bool ok = fp_check(error, merge_trees(aggregator, bins, profile), aggregating) &&
	          count_request(aggregator, bins, profile, error);
	aggregator->bin_bytes += bytes_of(bins[0]) + bytes_of(bins[1]) + bytes_of(bins[2]) - before;
	aggregator->parts++;
	return ok;
}

bool fp_aggregator_add(struct fp_aggregator *aggregator, const struct fp_profile *profile,
                       struct fp_error *error)
{
	struct fp_builder pruned = {0};

	aggregator->large_nodes += profile->node_count > 2 * TOP_NODES ? profile->node_count : 0;
	if (profile->node_count <= 2 * TOP_NODES || aggregator->large_nodes <= EXACT_NODES) {
		return add(aggregator, profile, error);
	}
	bool ok = fp_check(error, fp_prune(profile, TOP_NODES, &pruned), aggregating) &&
	          add(aggregator, &pruned.profile, error);
	fp_builder_finish(&pruned);
	return ok;
}

void fp_aggregator_watermark(struct fp_aggregator *aggregator, const struct fp_journal_entry *entry)
{
	struct fp_watermark watermark = {entry->origin, entry->sequence};
	fp_array_add(&aggregator->pending.aggregated, watermark);
	aggregator->entry_bytes += entry->batches.size;
}

bool fp_aggregator_is_full(const struct fp_aggregator *aggregator)
{
	return aggregator->parts >= FULL_PARTS || aggregator->entry_bytes >= FULL_ENTRY_BYTES ||
	       aggregator->pending.rollups.bytes >= FULL_PENDING_BYTES;
}

static bool add_up_hosts(struct fp_aggregator *aggregator, struct fp_error *error)
{
	for (size_t i = 0, count = aggregator->bins.count; i < count; i++) {
		const struct fp_bin *host = aggregator->bins.items[i];
		struct fp_rollup rollup = host->rollup;
		if (rollup.scope != FP_SCOPE_HOST) {
			continue;
		}
		rollup.scope = FP_SCOPE_ALL;
		rollup.name = "";
		struct fp_bin *all = find_bin(aggregator, rollup, host->minute_unix_us,
		                              host->summary.sums.unsampled);
		enum fp_status status = all != NULL
		                                ? fp_builder_merge(&all->tree, &host->tree.profile)
		                                : FP_NO_MEMORY;
		if (status != FP_OK) {
			return fp_check(error, status, aggregating);
		}
	}
	return true;
}

static int by_minute_and_scope(const void *left, const void *right)
{
	const struct fp_bin *a = *(struct fp_bin *const *)left;
	const struct fp_bin *b = *(struct fp_bin *const *)right;
	return FP_COMPARE(a->minute_unix_us + a->rollup.scope, b->minute_unix_us + b->rollup.scope);
}

/* `bins` are those of one minute, in the order of their scopes. */
static bool write_window(struct fp_aggregator *aggregator, struct fp_bin *const *bins, size_t count,
                         struct fp_error *error)
{
	struct fp_pending_change *pending = &aggregator->pending;
	int64_t minute_unix_us = bins[0]->minute_unix_us;
	double wall_ns[FP_KIND_COUNT] = {0};
	bool ok = true;

	fp_pending_change_open(pending, (struct fp_window){.start_unix_us = minute_unix_us});
	for (size_t i = 0; ok && i < count; i++) {
		const struct fp_rollup *rollup = &bins[i]->rollup;
		wall_ns[rollup->kind] +=
			rollup->scope == FP_SCOPE_ALL ? bins[i]->summary.sums.wall_ns : 0;
		ok = fp_pending_change_add(pending, rollup, &bins[i]->tree.profile,
		                           &bins[i]->summary, wall_ns[rollup->kind], error);
	}
	for (size_t i = 0; ok && i < count; i++) {
		ok = fp_pending_change_add_breakdown(pending, &bins[i]->rollup, &bins[i]->breakdown,
		                                     error);
	}
	return ok && fp_reservoir_write(find_reservoir(aggregator, minute_unix_us), pending, error);
}

bool fp_aggregator_seal(struct fp_aggregator *aggregator, int64_t now_unix_us,
                        struct fp_error *error)
{
	bool ok = add_up_hosts(aggregator, error);
	struct fp_bin **bins = aggregator->bins.items;
	size_t count = aggregator->bins.count;

	fp_array_sort(&aggregator->bins, by_minute_and_scope);
	for (size_t first = 0, end = 0; ok && first < count; first = end) {
		while (end < count && bins[end]->minute_unix_us == bins[first]->minute_unix_us) {
			end++;
		}
		ok = write_window(aggregator, &bins[first], end - first, error);
	}
	empty_bins(aggregator);

	struct fp_window *windows = aggregator->pending.added.items;
	for (size_t i = 0; i < aggregator->pending.added.count; i++) {
		windows[i].written_unix_us = now_unix_us;
	}
	return ok;
}
