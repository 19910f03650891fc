/*
 * Finds the workers whose memory keeps growing, from the heap snapshots that they take as it does,
 * and the holder that grew between two of those.
 */
#include <math.h>
#include <xxhash.h>

#include "server/analysis/merge_set.h"
#include "server/analysis/view.h"
#include "server/findings/evidence.h"
#include "server/store/rows.h"

/* Each snapshot takes another quarter of growth, so a steady leak has ever longer gaps. */
#define MEMORY_US (12 * FP_HOUR_US)
#define NEWEST_SNAPSHOTS 500
#define MOST_COMPARED 10     /* in one look */
#define LEAST_SHARE 0.3      /* of the growth, for a holder to be named */
#define MENDED_US FP_HOUR_US /* with no snapshot, once its release has stopped */

struct snapshot {
	char id[FP_ID_TEXT_BYTES];
	uint64_t worker;
	int64_t unix_us;
	const char *app, *route, *release, *host;
};

struct search {
	struct fp_watch *watch;
	FP_ARRAY(struct snapshot) snapshots; /* the newest first */
	struct fp_arena strings;
};

struct heap {
	struct fp_builder tree;
	cJSON *holders;
};

static bool add_snapshot(void *context, const struct fp_profile *head, bool pinned)
{
	static const char *const keys[] = {"route", "app", "release", "host", "pid"};
	struct search *search = context;
	struct snapshot snapshot = {.unix_us = head->start_unix_us};
	const char **names[] = {&snapshot.route, &snapshot.app, &snapshot.release, &snapshot.host};

	(void)pinned;
	fp_id_format(head->id, snapshot.id);
	for (size_t i = 0; i < FP_COUNT_OF(keys); i++) {
		const char *value = fp_label_find(head->labels, head->label_count, keys[i]);

		snapshot.worker =
			i > 0 ? XXH3_64bits_withSeed(value, strlen(value), snapshot.worker) : 0;
		if (i < FP_COUNT_OF(names)) {
			*names[i] = fp_arena_copy(&search->strings, value);
			search->snapshots.failed |= *names[i] == NULL;
		}
	}
	fp_array_add(&search->snapshots, snapshot);
	return fp_check_buffer(search->watch->error, &search->snapshots);
}

static bool read_heap(struct fp_watch *watch, const struct snapshot *snapshot, struct heap *heap)
{
	struct fp_error *error = watch->error;
	struct fp_selection selection;
	struct fp_buffer text = {0};
	struct fp_notes notes;

	fp_selection_init(&selection, watch->now_unix_us);
	cJSON *answer =
		fp_selection_add(&selection, "id", snapshot->id, error) &&
				fp_query_profiles(watch->store, &selection, false, fp_take_tree,
	                                          &heap->tree, &notes, error)
			? fp_pipeline_report(&(struct fp_pipeline){0},
	                                     &(struct fp_source){fp_feed_tree, &heap->tree.profile},
	                                     fp_report_find("holders", error), error)
			: NULL;
	if (answer != NULL && fp_cjson_print(answer, &text, error)) {
		heap->holders = fp_cjson_parse(&text, "the holders", error);
	}
	fp_buffer_finish(&text);
	return heap->holders != NULL;
}

static const char *text_of(const cJSON *row, const char *name)
{
	const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(row, name));

	return text != NULL ? text : "";
}

static double number_of(const cJSON *row, const char *name)
{
	return fmax(cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(row, name)), 0);
}

/* That of one holder, or of all if `name` is NULL. */
static double bytes_in(const struct heap *heap, const char *name)
{
	const cJSON *row;
	double sum = 0;

	if (name == NULL) {
		return fp_metric_sum(&heap->tree.profile, FP_METRIC_BYTES);
	}
	cJSON_ArrayForEach(row, cJSON_GetObjectItemCaseSensitive(heap->holders, "holders"))
	{
		sum += strcmp(text_of(row, "name"), name) == 0 ? number_of(row, "bytes") : 0;
	}
	return sum;
}

/* The time that its route took in the hour before it. */
static bool find_busy_us(struct fp_watch *watch, const struct snapshot *snapshot, double *busy_us)
{
	const struct fp_subject hour = {snapshot->app, snapshot->route, NULL,
	                                snapshot->unix_us - FP_HOUR_US, snapshot->unix_us};
	struct fp_selection selection;
	struct fp_groups all = {0};
	const bool ok = fp_subject_select(&hour, &selection, watch->error) &&
	                fp_query_groups(watch->store, &selection, NULL, &all, watch->error);

	*busy_us = all.count > 0 ? all.groups->summary.sums.wall_ns / 1000 : 0;
	fp_groups_finish(&all);
	return ok;
}

static bool report(struct fp_watch *watch, const struct snapshot *const pair[2],
                   const struct heap heaps[2])
{
	const struct snapshot *later = pair[1];
	struct fp_symptom symptom = {
		FP_FINDING_LEAK,
		later->app,
		.route = strcmp(pair[0]->route, later->route) == 0 ? later->route : "",
		.detail = later->release,
		.measure = FP_MEASURE_MEMORY,
		.before = bytes_in(&heaps[0], NULL),
		.after = bytes_in(&heaps[1], NULL),
		.since_unix_us = pair[0]->unix_us,
	};
	double most = LEAST_SHARE * (symptom.after - symptom.before);
	struct fp_buffer sentence = {0};
	struct fp_buffer link = {0};
	const cJSON *row;

	/* Another process may have got the same pid. */
	if (!(symptom.after > 1.1 * symptom.before)) {
		return true;
	}
	cJSON_ArrayForEach(row, cJSON_GetObjectItemCaseSensitive(heaps[1].holders, "holders"))
	{
		const char *name = text_of(row, "name");
		const double growth = bytes_in(&heaps[1], name) - bytes_in(&heaps[0], name);

		if (growth > most) {
			most = growth;
			symptom.cause = symptom.function = name;
			symptom.file = text_of(row, "file");
			symptom.line = (uint32_t)number_of(row, "line");
		}
	}
	/* PHP's collector will free those. */
	if (symptom.cause != NULL && strcmp(symptom.cause, FP_NAME_CYCLES) == 0) {
		return true;
	}
	if (!find_busy_us(watch, later, &symptom.cost_us)) {
		return false;
	}
	symptom.cost_us *= 1 - symptom.before / symptom.after;
	fp_write_format(&sentence,
	                "The memory of a worker that runs %s keeps growing (%s to %s in %s)",
	                fp_route_title(symptom.app, symptom.route),
	                fp_format_size(symptom.before).text, fp_format_size(symptom.after).text,
	                fp_format_duration(1e3 * (double)(later->unix_us - pair[0]->unix_us)).text);
	fp_write_text(&sentence, symptom.function != NULL ? ", held by " : "");
	fp_symptom_write_place(&symptom, &sentence);
	fp_write_format(&link, "#/profile?id=%s", later->id);
	return fp_watch_report_written(watch, &symptom, &sentence, &link);
}

static bool compare(struct fp_watch *watch, const struct snapshot *const pair[2])
{
	struct heap heaps[2] = {0};
	const bool ok = read_heap(watch, pair[0], &heaps[0]) &&
	                read_heap(watch, pair[1], &heaps[1]) && report(watch, pair, heaps);

	for (size_t i = 0; i < FP_COUNT_OF(heaps); i++) {
		fp_builder_finish(&heaps[i].tree);
		cJSON_Delete(heaps[i].holders);
	}
	/* A snapshot may have expired meanwhile. */
	return ok || watch->error->fault == FP_FAULT_NOT_FOUND;
}

/* Whether its release has not served for a while, in which another of its app has. */
static bool is_replaced(const struct fp_watch *watch, const char *app, const char *name)
{
	int64_t lasts_unix_us[2] = {0}; /* of the others, and its own */

	for (size_t i = 0; i < watch->releases.all.count; i++) {
		const struct fp_seen_release *release = &watch->releases.all.items[i];
		int64_t *last = &lasts_unix_us[strcmp(release->name, name) == 0];

		if (strcmp(release->app, app) == 0) {
			*last = FP_MAX(*last, release->sums.last_unix_us);
		}
	}
	return lasts_unix_us[1] != 0 && lasts_unix_us[0] - lasts_unix_us[1] > MENDED_US;
}

static void clear_mended(struct fp_watch *watch)
{
	for (size_t i = 0; i < watch->findings.count; i++) {
		const struct fp_finding *finding = &watch->findings.items[i];

		for (size_t at = finding->symptoms.count;
		     finding->closed_unix_us == 0 && at-- > 0;) {
			const struct fp_symptom *symptom = &finding->symptoms.items[at];

			if (symptom->kind == FP_FINDING_LEAK &&
			    is_replaced(watch, symptom->app, symptom->detail)) {
				fp_watch_clear(watch, symptom, false);
			}
		}
	}
}

/* `*own` holds the workers' snapshots that have been compared. */
static bool look(struct fp_watch *watch, void **own)
{
	struct fp_index *compared = *own = *own != NULL ? *own : calloc(1, sizeof(*compared));
	struct fp_page page = {.sort = FP_SORT_TIME, .limit = NEWEST_SNAPSHOTS};
	struct search search = {watch};
	struct fp_index newest = {0}; /* by worker */
	struct fp_selection selection;

	if (compared == NULL) {
		return fp_fail(watch->error, "out of memory");
	}
	fp_selection_init(&selection, watch->now_unix_us);
	bool ok = fp_selection_parse(&selection, "kind=heap snapshot=growth from=-12h",
	                             watch->error) &&
	          fp_query_requests(watch->store, &selection, &page, add_snapshot, &search,
	                            watch->error) &&
	          fp_watch_read_releases(watch);
	if (search.snapshots.count == 0 || compared->count > 1 << 16) {
		fp_index_finish(compared);
	}
	for (uint32_t i = 0, left = MOST_COMPARED; ok && left > 0 && i < search.snapshots.count;
	     i++) {
		const struct snapshot *earlier = &search.snapshots.items[i];
		const uint32_t at = fp_index_add(&newest, earlier->worker, i);
		const struct snapshot *later = &search.snapshots.items[at != FP_NONE ? at : i];
		const uint64_t key = XXH3_64bits(later->id, strlen(later->id));

		if (later != earlier && fp_index_find(compared, key) == FP_NONE &&
		    watch->now_unix_us - later->unix_us < FP_HOUR_US &&
		    !is_replaced(watch, later->app, later->release)) {
			ok = compare(watch, (const struct snapshot *const[]){earlier, later});
			fp_index_add(compared, key, 0);
			left--;
		}
	}
	if (ok) {
		clear_mended(watch);
	}
	fp_index_finish(&newest);
	fp_array_finish(&search.snapshots);
	fp_arena_finish(&search.strings);
	return ok;
}

static void forget(void *compared)
{
	fp_index_finish(compared);
	free(compared);
}

const struct fp_detector fp_leak_detector = {
	FP_FINDING_LEAK, 20 * FP_SECOND_US, MEMORY_US, look, forget,
};
