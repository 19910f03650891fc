/* Keeps each app's timeline up to date from the store, has it judged, and stores the reviews. */
#include <math.h>
#include <stdio.h>
#include <uv.h>
#include <xxhash.h>

#include "server/findings/evidence.h"
#include "server/findings/regression/explain.h"
#include "server/findings/storage.h"
#include "server/store/rows.h"

/* A request counts at its start, and arrives up to a minute later. Until then it is read again. */
#define SETTLED_US (75 * FP_SECOND_US)
#define CATCH_UP_MINUTES 180
#define LONGEST_CATCH_UP_NS (2 * FP_SECOND_NS) /* in one look */
#define TRIM_MINUTES 30

enum key {
	APP,
	RELEASE,
	ROUTE,
	HOST, /* this and the rest take a breakdown */
	METHOD,
	STATUS,
	KEY_COUNT,
};

static const char *const keys[KEY_COUNT] = {"app", "release", "route", "host", "method", "status"};

struct app {
	struct fp_timeline timeline;
	struct fp_cells cells; /* of the minute that is being read */
};

struct memory {
	struct fp_judge judge;
	FP_ARRAY(struct app) apps;
	struct fp_index app_index;
	size_t series_count;
	int64_t began_unix_us;
	int32_t unsettled_minute; /* the first */

	/* For the minute that is being read. */
	size_t key_count;
	struct fp_summary summary;
};

static uint64_t hash_of(const char *text)
{
	return XXH3_64bits(text, strlen(text));
}

/* NULL if there is no room for it. */
static struct app *find_app(struct memory *memory, const char *name)
{
	const uint32_t count = (uint32_t)memory->apps.count;
	uint32_t at = fp_index_find(&memory->app_index, hash_of(name));

	if (at == FP_NONE && memory->series_count < FP_MAX_WATCHED_SERIES &&
	    fp_array_reserve(&memory->apps, 1) &&
	    (at = fp_index_add(&memory->app_index, hash_of(name), count)) == count) {
		struct app *app = &memory->apps.items[memory->apps.count++];

		*app = (struct app){0};
		snprintf(app->timeline.app, sizeof(app->timeline.app), "%s", name);
	}
	return at != FP_NONE ? &memory->apps.items[at] : NULL;
}

/* Counts each latency over the ceiling as the ceiling, as closely as the histogram tells. */
static void clip(struct fp_cell *cell, struct fp_summary *summary, struct fp_bytes encoded,
                 double ceiling_us)
{
	double sum_us = 0;
	double squares = 0;

	fp_summary_clear(summary);
	fp_summary_merge_encoded(summary, encoded, 1);
	for (uint32_t i = 0; i < FP_BUCKET_COUNT; i++) {
		if (summary->buckets[i] > 0) {
			const double middle_ns =
				(fp_bucket_floor_ns(i) + fp_bucket_floor_ns(i + 1)) / 2;
			const double us = fmin(middle_ns / 1000, ceiling_us);

			sum_us += summary->buckets[i] * us;
			squares += summary->buckets[i] * us * us;
		}
	}
	cell->sums[FP_MEASURE_TIME] = sum_us;
	cell->squares[FP_MEASURE_TIME] = squares;
}

static bool add_count(void *context, const struct fp_count *count)
{
	struct memory *memory = context;
	const struct fp_sums sums = fp_summary_peek(count->summary);
	const bool has_details = memory->key_count == KEY_COUNT;
	char variant[32] = "";

	/* Progress reports have no latency, and a longer window is what is left of an old minute.
	 */
	if (sums.requests == 0 || sums.parts != sums.requests || sums.latency_ns == 0 ||
	    fp_minute_of(sums.first_unix_us) != fp_minute_of(sums.last_unix_us) ||
	    strcmp(count->values[ROUTE], FP_NAME_OTHER) == 0 ||
	    strcmp(count->values[RELEASE], FP_NAME_OTHER) == 0) {
		return true;
	}
	struct app *app = find_app(memory, count->values[APP]);
	if (app == NULL) {
		return true;
	}
	if (has_details) {
		snprintf(variant, sizeof(variant), "%.16s %.1sxx", count->values[METHOD],
		         count->values[STATUS]);
	}
	const size_t known = app->timeline.series.count;
	struct fp_cell cell = {
		fp_timeline_series(&app->timeline, count->values[ROUTE], variant,
	                           memory->series_count < FP_MAX_WATCHED_SERIES),
		fp_timeline_release(&app->timeline, count->values[RELEASE], sums.first_unix_us,
	                            sums.last_unix_us),
		has_details ? hash_of(count->values[HOST]) : 0,
		sums.requests,
		.sums = {sums.latency_ns / 1e3, sums.cpu_ns / 1e3, sums.peak_bytes},
		.squares = {sums.latency_squares / 1e6, sums.cpu_squares / 1e6, sums.peak_squares},
		.whole_us = sums.latency_ns / 1e3,
	};
	memory->series_count += app->timeline.series.count - known;
	if (cell.series != FP_NONE && cell.release != 0) {
		const double ceiling_us = app->timeline.series.items[cell.series].ceiling_us;

		if (sums.max_ns / 1e3 > ceiling_us) {
			clip(&cell, &memory->summary, count->summary, ceiling_us);
		}
		fp_array_add(&app->cells, cell);
	}
	return fp_check_buffer(memory->judge.watch->error, &app->cells);
}

static void drop_cells(void *context)
{
	struct memory *memory = context;

	for (size_t i = 0; i < memory->apps.count; i++) {
		fp_array_clear(&memory->apps.items[i].cells);
	}
}

static bool read_cells(struct memory *memory, int32_t minute, size_t key_count, bool *is_exact)
{
	struct fp_watch *watch = memory->judge.watch;
	const struct fp_subject subject = {.from_unix_us = minute * FP_MINUTE_US,
	                                   .to_unix_us = (minute + 1) * FP_MINUTE_US};
	struct fp_selection selection;
	struct fp_notes notes = {0};

	drop_cells(memory);
	memory->key_count = key_count;
	const bool ok = fp_subject_select(&subject, &selection, watch->error) &&
	                fp_query_counts(watch->store, &selection, keys, key_count, FP_TIER_MINUTE,
	                                &(struct fp_count_visitor){add_count, drop_cells, memory},
	                                &notes, watch->error);
	*is_exact = !notes.estimated && notes.unanswerable == FP_ANSWERABLE;
	return ok;
}

static bool trim(struct memory *memory, int32_t minute)
{
	size_t kept = 0;
	bool ok = true;

	memory->series_count = 0;
	fp_index_finish(&memory->app_index);
	for (size_t i = 0; i < memory->apps.count; i++) {
		struct app *app = &memory->apps.items[i];

		ok &= fp_timeline_trim(&app->timeline, minute);
		if (app->timeline.series.count == 0) {
			fp_timeline_finish(&app->timeline);
			fp_array_finish(&app->cells);
			continue;
		}
		memory->series_count += app->timeline.series.count;
		ok &= fp_index_add(&memory->app_index, hash_of(app->timeline.app),
		                   (uint32_t)kept) != FP_NONE;
		memory->apps.items[kept++] = *app;
	}
	memory->apps.count = kept;
	return ok;
}

static bool add_minute(struct memory *memory, int32_t minute)
{
	struct fp_watch *watch = memory->judge.watch;
	const bool is_settled = (minute + 1) * FP_MINUTE_US + SETTLED_US <= watch->now_unix_us;
	const bool is_long_past = minute < fp_minute_of(watch->now_unix_us) - 10;
	bool is_exact;

	/* A fleet with more hosts than a breakdown holds is taken as one host. */
	if (!read_cells(memory, minute, KEY_COUNT, &is_exact) ||
	    (!is_exact && !read_cells(memory, minute, HOST, &is_exact))) {
		return false;
	}
	bool ok = true;
	for (size_t i = 0; ok && i < memory->apps.count; i++) {
		struct app *app = &memory->apps.items[i];

		ok = fp_timeline_add(&app->timeline, minute, &app->cells, is_settled) &&
		     (!is_long_past || fp_judge_study(&memory->judge, &app->timeline, minute + 1));
	}
	if (ok && is_settled) {
		memory->unsettled_minute = minute + 1;
		ok = minute % TRIM_MINUTES != 0 || trim(memory, minute);
	}
	return ok || fp_fail(watch->error, "out of memory");
}

static bool catch_up(struct memory *memory, bool *is_current)
{
	struct fp_watch *watch = memory->judge.watch;
	const uint64_t deadline_ns = uv_hrtime() + LONGEST_CATCH_UP_NS;
	const int32_t last = fp_minute_of(watch->now_unix_us);

	if (memory->unsettled_minute < last - CATCH_UP_MINUTES || memory->unsettled_minute > last) {
		int32_t first = last - 2;

		if (!fp_watch_read_releases(watch)) {
			return false;
		}
		for (size_t i = 0; i < watch->releases.all.count; i++) {
			const struct fp_sums *sums = &watch->releases.all.items[i].sums;

			if (fp_minute_of(sums->last_unix_us) >= last - CATCH_UP_MINUTES) {
				first = FP_MIN(first, fp_minute_of(sums->first_unix_us));
			}
		}
		memory->unsettled_minute = FP_MAX(first, last - CATCH_UP_MINUTES);
	}
	for (size_t i = 0; i < memory->apps.count; i++) {
		fp_timeline_rewind(&memory->apps.items[i].timeline, memory->unsettled_minute);
	}
	int32_t minute = memory->unsettled_minute;
	for (; minute <= last && (minute > last - 5 || uv_hrtime() < deadline_ns); minute++) {
		if (!add_minute(memory, minute)) {
			return false;
		}
	}
	*is_current = minute > last;
	return true;
}

static bool save_review(const struct memory *memory, const struct fp_timeline *timeline,
                        struct fp_rollout *rollout)
{
	static const char *const sentences[] = {
		[FP_REVIEW_WAITING] = "This release has not served long enough to be judged",
		[FP_REVIEW_PASSED] = "Nothing was found to be worse than before this release",
		[FP_REVIEW_FIRST] = "No other release has served lately, to compare this one with",
	};
	struct fp_watch *watch = memory->judge.watch;
	const struct fp_release_review review = {
		timeline->app, rollout->name, rollout->review != FP_REVIEW_WAITING,
		sentences[rollout->review],
		/* It may have passed before this collector began to watch. */
		.keeps_pass = rollout->first_unix_us < memory->began_unix_us};

	if (rollout->review != rollout->saved_review && *rollout->name != '\0' &&
	    !fp_release_review_save(watch->store, watch->journal, &review, watch->error)) {
		return false;
	}
	rollout->saved_review = rollout->review;
	return true;
}

static bool look(struct fp_watch *watch, void **own)
{
	struct memory *memory = *own;
	bool is_current = false;

	if (memory == NULL) {
		*own = memory = calloc(1, sizeof(*memory));
		if (memory == NULL) {
			return fp_fail(watch->error, "out of memory");
		}
		memory->judge = (struct fp_judge){watch, fp_regression_raise};
		memory->began_unix_us = watch->now_unix_us;
	}
	bool ok = catch_up(memory, &is_current);
	for (size_t i = 0; ok && is_current && i < memory->apps.count; i++) {
		struct fp_timeline *timeline = &memory->apps.items[i].timeline;

		ok = fp_judge_look(&memory->judge, timeline);
		for (size_t at = 0; ok && at < timeline->rollouts.count; at++) {
			ok = save_review(memory, timeline, &timeline->rollouts.items[at]);
		}
	}
	return ok;
}

static void forget(void *own)
{
	struct memory *memory = own;

	for (size_t i = 0; i < memory->apps.count; i++) {
		fp_timeline_finish(&memory->apps.items[i].timeline);
		fp_array_finish(&memory->apps.items[i].cells);
	}
	fp_array_finish(&memory->apps);
	fp_index_finish(&memory->app_index);
	fp_judge_finish(&memory->judge);
	free(memory);
}

/* A regression is reported once. If it has not gone in a week, it is how the route now is. */
const struct fp_detector fp_regression_detector = {
	FP_FINDING_REGRESSION, 10 * FP_SECOND_US, 7 * FP_DAY_US, look, forget,
};
