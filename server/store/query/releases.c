/* When releases really began, which may be long before a selection's range. */
#include <string.h>
#include <xxhash.h>

#include "server/store/query/query.h"

struct sighting {
	uint64_t app, release; /* hashes */
	int64_t first_unix_us, last_unix_us;
};

/* A row for each release of each app, and one for the app as a whole. */
struct sightings {
	FP_ARRAY(struct sighting) releases, apps;
	struct fp_index release_index, app_index;
	struct fp_error *error;
};

static uint64_t hash_of(const char *text)
{
	return XXH3_64bits(text, strlen(text));
}

static void widen(struct sighting *row, const struct sighting *seen)
{
	row->first_unix_us = FP_MIN(row->first_unix_us, seen->first_unix_us);
	row->last_unix_us = FP_MAX(row->last_unix_us, seen->last_unix_us);
}

static bool note(void *context, const struct fp_count *count)
{
	struct sightings *all = context;
	const struct fp_sums sums = fp_summary_peek(count->summary);
	const struct sighting seen = {hash_of(count->values[0]), hash_of(count->values[1]),
	                              sums.first_unix_us, sums.last_unix_us};
	const uint32_t app = fp_index_add(&all->app_index, seen.app, (uint32_t)all->apps.count);
	const uint32_t release =
		fp_index_add(&all->release_index, fp_path_id(seen.app, seen.release),
	                     (uint32_t)all->releases.count);

	if (app == all->apps.count) {
		fp_array_add(&all->apps, seen);
	}
	if (release == all->releases.count) {
		fp_array_add(&all->releases, seen);
	}
	if (app >= all->apps.count || release >= all->releases.count) {
		return fp_check(all->error, FP_NO_MEMORY, "cannot find the releases");
	}
	widen(&all->apps.items[app], &seen);
	widen(&all->releases.items[release], &seen);
	return true;
}

static void forget(void *context)
{
	struct sightings *all = context;

	fp_array_finish(&all->releases);
	fp_array_finish(&all->apps);
	fp_index_finish(&all->release_index);
	fp_index_finish(&all->app_index);
}

/* Apps may share a release's name. Those that did not run it while the group did are left out. */
static int64_t start_of(const struct sightings *all, const struct fp_group *group)
{
	const uint64_t release = hash_of(group->name);
	int64_t start_unix_us = 0;

	for (size_t i = 0; i < all->apps.count; i++) {
		const struct sighting *app = &all->apps.items[i];
		const uint32_t at =
			fp_index_find(&all->release_index, fp_path_id(app->app, release));
		const struct sighting *own = at != FP_NONE ? &all->releases.items[at] : NULL;
		if (own != NULL && own->first_unix_us > app->first_unix_us &&
		    own->last_unix_us >= group->summary.sums.first_unix_us &&
		    own->first_unix_us <= group->summary.sums.last_unix_us) {
			start_unix_us = FP_MAX(start_unix_us, own->first_unix_us);
		}
	}
	return start_unix_us;
}

bool fp_query_release_starts(struct fp_store *store, const struct fp_selection *selection,
                             const struct fp_groups *releases, int64_t *starts_unix_us,
                             struct fp_error *error)
{
	static const char *const keys[] = {"app", "release"};
	struct sightings all = {.error = error};
	struct fp_selection ever;
	struct fp_notes notes;

	fp_selection_init(&ever, selection->now_unix_us);
	fp_selection_confine(&ever, selection->only_app);
	ever.has_from = true;
	ever.from_unix_us = 0;
	for (uint32_t i = 0; i < selection->term_count; i++) {
		if (strcmp(selection->terms[i].key, "app") == 0) {
			ever.terms[ever.term_count++] = selection->terms[i];
		}
	}
	const bool ok =
		fp_query_counts(store, &ever, keys, FP_COUNT_OF(keys), FP_TIER_DAY,
	                        &(struct fp_count_visitor){note, forget, &all}, &notes, error);
	for (size_t i = 0; ok && i < releases->count; i++) {
		const struct fp_group *group = &releases->groups[i];
		starts_unix_us[i] = *group->name != '\0' ? start_of(&all, group) : 0;
	}
	forget(&all);
	return ok;
}
