#include "server/findings/evidence.h"

#include <inttypes.h>
#include <uv.h>
#include <xxhash.h>

#include "server/store/rows.h"

#define RELEASES_LAST_US (5 * FP_SECOND_US)
#define YOUNG_US (5 * FP_MINUTE_US)
/* How many times as long as a look took a detector rests: while a release is young, and later. */
#define SHORT_REST 100
#define LONG_REST 600
#define LONGEST_REST_US (10 * FP_MINUTE_US)

static int64_t minute_s(int64_t unix_us)
{
	return fp_round_down(unix_us, FP_MINUTE_US) / FP_SECOND_US;
}

void fp_subject_write(const struct fp_subject *subject, struct fp_buffer *out)
{
	const struct fp_label names[] = {
		{"app", subject->app}, {"route", subject->route}, {"release", subject->release}};

	for (size_t i = 0; i < FP_COUNT_OF(names); i++) {
		if (names[i].value != NULL) {
			fp_selection_write_exact(names[i].key, names[i].value, out);
			fp_write_text(out,
			              out->size > 0 && out->data[out->size - 1] == ' ' ? "" : " ");
		}
	}
	fp_write_format(out, "from=%" PRId64 " to=%" PRId64, minute_s(subject->from_unix_us),
	                minute_s(subject->to_unix_us + FP_MINUTE_US - 1));
}

void fp_subject_link(const struct fp_subject *subject, const char *page, struct fp_buffer *out)
{
	const struct fp_label names[] = {
		{"app", subject->app}, {"route", subject->route}, {"release", subject->release}};

	fp_write_format(out, "%s?from=%" PRId64, page, minute_s(subject->from_unix_us));
	if (subject->to_unix_us != 0) {
		fp_write_format(out, "&to=%" PRId64,
		                minute_s(subject->to_unix_us + FP_MINUTE_US - 1));
	}
	for (size_t i = 0; i < FP_COUNT_OF(names); i++) {
		if (names[i].value != NULL) {
			fp_link_add(out, names[i].key, names[i].value);
		}
	}
}

bool fp_subject_select(const struct fp_subject *subject, struct fp_selection *selection,
                       struct fp_error *error)
{
	struct fp_buffer text = {0};

	/* To a query, the last minutes are best answered by reading each of their requests again.
	 */
	fp_selection_init(selection, subject->to_unix_us + FP_DAY_US);
	fp_subject_write(subject, &text);
	fp_write_text(&text, " kind=sample");
	const char *terms = fp_buffer_string(&text);
	const bool ok =
		fp_check_buffer(error, &text) && fp_selection_parse(selection, terms, error);
	fp_buffer_finish(&text);
	return ok;
}

bool fp_take_tree(void *tree, const char *route, struct fp_builder *merged)
{
	(void)route;
	*(struct fp_builder *)tree = *merged;
	*merged = (struct fp_builder){0};
	return true;
}

bool fp_feed_tree(void *tree, struct fp_merge_set *merge_set, struct fp_error *error)
{
	return fp_check(error, fp_merge_set_add(merge_set, tree), "cannot read a tree");
}

bool fp_subject_tree(struct fp_watch *watch, const struct fp_subject *subject, bool with_lines,
                     struct fp_builder *tree)
{
	struct fp_selection selection;
	struct fp_notes notes;

	if (!fp_subject_select(subject, &selection, watch->error)) {
		return false;
	}
	selection.with_lines = with_lines;
	return fp_query_profiles(watch->store, &selection, false, fp_take_tree, tree, &notes,
	                         watch->error);
}

const char *fp_route_title(const char *app, const char *route)
{
	return *route != '\0' ? route : *app != '\0' ? app : "The app";
}

void fp_symptom_write_place(const struct fp_symptom *symptom, struct fp_buffer *out)
{
	const bool has_function = symptom->function != NULL && *symptom->function != '\0';

	fp_write_text(out, has_function ? symptom->function : "");
	if (symptom->file != NULL && *symptom->file != '\0') {
		fp_write_format(out, " at %s", symptom->file);
		if (symptom->line != 0) {
			fp_write_format(out, ":%" PRIu32, symptom->line);
		}
	}
}

bool fp_watch_report_written(struct fp_watch *watch, struct fp_symptom *symptom,
                             struct fp_buffer *sentence, struct fp_buffer *link)
{
	symptom->sentence = fp_buffer_string(sentence);
	symptom->link = fp_buffer_string(link);
	const bool ok = fp_check_buffer(watch->error, sentence) &&
	                fp_check_buffer(watch->error, link) && fp_watch_report(watch, symptom);

	fp_buffer_finish(sentence);
	fp_buffer_finish(link);
	return ok;
}

static bool add_release(void *context, const struct fp_count *count)
{
	struct fp_watch *watch = context;
	struct fp_releases *releases = &watch->releases;
	const char *app = count->values[0];
	const char *name = count->values[1];
	const struct fp_sums sums = fp_summary_peek(count->summary);
	const uint32_t at = fp_index_add(
		&releases->index,
		XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(app, strlen(app))),
		(uint32_t)releases->all.count);

	if (at == releases->all.count) {
		const struct fp_seen_release release = {fp_arena_copy(&releases->strings, app),
		                                        fp_arena_copy(&releases->strings, name)};

		releases->all.failed |= release.app == NULL || release.name == NULL;
		fp_array_add(&releases->all, release);
	}
	releases->all.failed |= at == FP_NONE;
	if (!releases->all.failed) {
		fp_sums_add(&releases->all.items[at].sums, &sums, count->weight);
	}
	return fp_check_buffer(watch->error, &releases->all);
}

static void forget_releases(void *watch)
{
	fp_releases_finish(&((struct fp_watch *)watch)->releases);
}

static int by_app_and_start(const void *left, const void *right)
{
	const struct fp_seen_release *a = left;
	const struct fp_seen_release *b = right;
	const int order = strcmp(a->app, b->app);

	return order != 0 ? order : FP_COMPARE(a->sums.first_unix_us, b->sums.first_unix_us);
}

bool fp_watch_read_releases(struct fp_watch *watch)
{
	static const char *const keys[] = {"app", "release"};
	const struct fp_subject day = {
		.from_unix_us = fp_round_down(watch->now_unix_us - FP_DAY_US, FP_HOUR_US),
		.to_unix_us = watch->now_unix_us + 1};
	struct fp_selection selection;
	struct fp_notes notes;

	if (llabs(watch->now_unix_us - watch->releases.read_unix_us) < RELEASES_LAST_US) {
		return true;
	}
	forget_releases(watch);
	if (!fp_subject_select(&day, &selection, watch->error) ||
	    !fp_query_counts(watch->store, &selection, keys, FP_COUNT_OF(keys), FP_TIER_DAY,
	                     &(struct fp_count_visitor){add_release, forget_releases, watch},
	                     &notes, watch->error)) {
		return false;
	}
	fp_index_finish(&watch->releases.index);
	fp_array_sort(&watch->releases.all, by_app_and_start);
	watch->releases.read_unix_us = watch->now_unix_us;
	return true;
}

bool fp_pace_begin(struct fp_pace *pace, const struct fp_watch *watch)
{
	int64_t newest_unix_us = 0;

	/* One request is no deploy: its release may be a request's id, by mistake. */
	for (size_t i = 0; i < watch->releases.all.count; i++) {
		const struct fp_sums *sums = &watch->releases.all.items[i].sums;

		newest_unix_us =
			FP_MAX(newest_unix_us, sums->requests > 1 ? sums->first_unix_us : 0);
	}
	const bool is_due = newest_unix_us > pace->newest_release_unix_us ||
	                    watch->now_unix_us >= pace->due_unix_us ||
	                    pace->due_unix_us - watch->now_unix_us > LONGEST_REST_US;
	pace->newest_release_unix_us = newest_unix_us;
	pace->began_ns = uv_hrtime();
	return is_due;
}

void fp_pace_end(struct fp_pace *pace, const struct fp_watch *watch)
{
	const int64_t took_us = (int64_t)(uv_hrtime() - pace->began_ns) / 1000;
	const bool is_young = watch->now_unix_us - pace->newest_release_unix_us < YOUNG_US;

	pace->due_unix_us = watch->now_unix_us +
	                    FP_MIN(took_us * (is_young ? SHORT_REST : LONG_REST), LONGEST_REST_US);
}
