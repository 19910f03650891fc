/* Finds the causes of failure that are new or have grown, against the last day. */
#include <math.h>
#include <stdio.h>
#include <uv.h>
#include <xxhash.h>

#include "server/analysis/diff/statistics.h"
#include "server/findings/evidence.h"
#include "server/store/breakdown.h"
#include "server/store/rows.h"

#define FEWEST_FAILURES 5
#define LEAST_GROWTH 3
#define TESTS 3000
/* How long it must have lasted, so that a blip is over first. */
#define SHORTEST_AFTER_RELEASE_US (45 * FP_SECOND_US)
#define SHORTEST_US (10 * FP_MINUTE_US)
#define LATEST_ONSET_US (6 * FP_HOUR_US)
#define SERVING_US (2 * FP_MINUTE_US)
/* It has stopped once this many failures were due, and under a quarter of them came. */
#define MISSED_FAILURES 12
#define LEAST_COST_US 1e6 /* of one failure */

/* The requests of a route on one release in one step of time, or those that had one cause. */
struct tally {
	const char *app, *route, *release;
	const char *cause;             /* NULL for all requests */
	uint64_t route_key, cause_key; /* the latter is 0 for all requests */
	double count, latency_ns;
	int64_t first_unix_us, last_unix_us;
};

struct table {
	FP_ARRAY(struct tally) rows;
	struct fp_index index;
	struct fp_arena strings;
	int64_t step_us;
	struct fp_error *error;
	bool has_failures;
};

/* Of requests and of failures, each in hours until the boundary and in minutes from there. */
enum {
	OLD_REQUESTS,
	OLD_FAILURES,
	NEW_REQUESTS,
	NEW_FAILURES,
	TABLE_COUNT
};

struct memory {
	struct fp_pace pace;
	int64_t boundary_unix_us;
	struct table tables[TABLE_COUNT];
};

struct rows {
	const struct tally *first, *end;
};

/* Which rows count. */
struct filter {
	int64_t from_unix_us;
	const char *release; /* NULL for all */
};

/* One cause on one route. */
struct trouble {
	struct fp_watch *watch;
	struct rows requests, failures;
};

struct growth {
	struct filter after;
	double failures[FP_SIDE_COUNT], requests[FP_SIDE_COUNT];
	double score;
};

/* What fp_cause_of() wrote. */
struct cause {
	char kind[32], name[FP_MAX_LABEL_VALUE_BYTES + 1];
	uint32_t line;
	const char *file;
	char key[FP_MAX_LABEL_VALUE_BYTES + 1]; /* all but the line, which a release may move */
};

static struct cause parse_cause(const char *text)
{
	struct cause cause = {.file = ""};
	const size_t kind_size = strcspn(text, " ");
	char *rest;

	snprintf(cause.kind, sizeof(cause.kind), "%.*s", (int)kind_size, text);
	cause.line = (uint32_t)strtoul(text + kind_size, &rest, 10);
	snprintf(cause.key, sizeof(cause.key), "%.31s%.200s", cause.kind, rest);
	const char *space = *rest == ' ' ? strchr(rest + 1, ' ') : NULL;
	if (space != NULL) {
		snprintf(cause.name, sizeof(cause.name), "%.*s", (int)(space - rest - 1), rest + 1);
		cause.file = space + 1;
	}
	return cause;
}

static uint64_t mix(uint64_t seed, const char *text)
{
	return XXH3_64bits_withSeed(text, strlen(text), seed);
}

static void empty_table(void *context)
{
	struct table *table = context;

	fp_array_finish(&table->rows);
	fp_index_finish(&table->index);
	fp_arena_finish(&table->strings);
	table->has_failures = false;
}

static bool add_count(void *context, const struct fp_count *count)
{
	struct table *table = context;
	const struct fp_sums sums = fp_summary_peek(count->summary);
	const char *cause = count->values[3];
	struct tally row = {
		.route_key = mix(mix(0, count->values[0]), count->values[1]),
		.cause_key = cause != NULL ? mix(0, parse_cause(cause).key) | 1 : 0,
		.first_unix_us = sums.first_unix_us,
	};
	const uint64_t step = (uint64_t)(sums.first_unix_us / table->step_us);
	const uint32_t at = fp_index_add(
		&table->index, mix(row.route_key + row.cause_key + step, count->values[2]),
		(uint32_t)table->rows.count);

	if (at == table->rows.count) {
		const char **names[] = {&row.app, &row.route, &row.release, &row.cause};

		for (size_t i = 0; i < FP_COUNT_OF(names) && count->values[i] != NULL; i++) {
			*names[i] = fp_arena_copy(&table->strings, count->values[i]);
			table->rows.failed |= *names[i] == NULL;
		}
		fp_array_add(&table->rows, row);
	}
	table->rows.failed |= at == FP_NONE;
	if (!table->rows.failed) {
		struct tally *tally = &table->rows.items[at];

		tally->count += count->weight * (cause != NULL ? sums.errors : sums.requests);
		tally->latency_ns += count->weight * sums.latency_ns;
		tally->first_unix_us = FP_MIN(tally->first_unix_us, sums.first_unix_us);
		tally->last_unix_us = FP_MAX(tally->last_unix_us, sums.last_unix_us);
		table->has_failures |= sums.errors > 0;
	}
	return fp_check_buffer(table->error, &table->rows);
}

/* Fills a table of requests, and the next with their failures. */
static bool read_tables(struct fp_watch *watch, struct table *tables,
                        const struct fp_subject *range, enum fp_tier tier, bool *is_exact)
{
	static const char *const keys[] = {"app", "route", "release", FP_KEY_CAUSE};
	struct fp_selection selection;
	bool ok = fp_subject_select(range, &selection, watch->error);

	empty_table(&tables[0]);
	empty_table(&tables[1]);
	selection.kinds |= FP_BIT(FP_KIND_TRACE);
	for (size_t i = 0; ok && i < 1U + tables[0].has_failures; i++) {
		struct fp_notes notes = {0};

		tables[i].step_us = fp_tier_us[tier];
		tables[i].error = watch->error;
		selection.failed = i == 1;
		ok = fp_query_counts(watch->store, &selection, keys, 3 + i, tier,
		                     &(struct fp_count_visitor){add_count, empty_table, &tables[i]},
		                     &notes, watch->error);
		*is_exact &= !notes.estimated && notes.unanswerable == FP_ANSWERABLE;
	}
	return ok;
}

static bool has_release(const struct tally *row, const char *release)
{
	return release == NULL || strcmp(row->release, release) == 0;
}

/* A row's requests are taken to be spread evenly over its time. */
static double count_of(struct rows rows, struct filter filter)
{
	double sum = 0;

	for (const struct tally *row = rows.first; row < rows.end; row++) {
		if (row->last_unix_us >= filter.from_unix_us && has_release(row, filter.release)) {
			sum += row->count *
			       fmin((double)(row->last_unix_us - filter.from_unix_us + 1) /
			                    (double)(row->last_unix_us - row->first_unix_us + 1),
			            1);
		}
	}
	return sum;
}

/* The row that ends last, or NULL. */
static const struct tally *latest_of(struct rows rows, const char *release)
{
	const struct tally *latest = NULL;

	for (const struct tally *row = rows.first; row < rows.end; row++) {
		if (has_release(row, release) &&
		    (latest == NULL || row->last_unix_us > latest->last_unix_us)) {
			latest = row;
		}
	}
	return latest;
}

static int64_t start_of(struct rows rows, const char *release)
{
	while (rows.first < rows.end && !has_release(rows.first, release)) {
		rows.first++;
	}
	return rows.first < rows.end ? rows.first->first_unix_us : FP_END_OF_TIME_US;
}

static bool is_serving(const struct trouble *trouble, const char *release)
{
	const struct tally *own = latest_of(trouble->requests, release);

	return own != NULL &&
	       own->last_unix_us > latest_of(trouble->requests, NULL)->last_unix_us - SERVING_US;
}

/* Looks at what came after the last failure, and at the last minutes. */
static bool has_stopped(const struct trouble *trouble, const char *release, double before,
                        double after, int64_t since_unix_us)
{
	release = release != NULL && is_serving(trouble, release) ? release : NULL;
	const struct tally *failure = latest_of(trouble->failures, release);
	const int64_t last_unix_us = latest_of(trouble->requests, release)->last_unix_us;
	const int64_t starts_unix_us[] = {
		failure != NULL ? failure->last_unix_us + 1 : 0, last_unix_us - 2 * FP_MINUTE_US,
		last_unix_us - 10 * FP_MINUTE_US, last_unix_us - FP_HOUR_US};

	for (size_t i = 0; i < FP_COUNT_OF(starts_unix_us); i++) {
		const struct filter lately = {FP_MAX(starts_unix_us[i], since_unix_us), release};
		const double requests = count_of(trouble->requests, lately);
		const double due = (after - before) * requests;

		/* Failures come in bursts, so a pause of a few seconds says nothing. */
		if (due >= MISSED_FAILURES &&
		    last_unix_us - lately.from_unix_us >= 20 * FP_SECOND_US &&
		    count_of(trouble->failures, lately) - before * requests < due / 4) {
			return true;
		}
	}
	return false;
}

static double share_of(const struct growth *growth, enum fp_side side)
{
	return growth->failures[side] / growth->requests[side];
}

static struct growth growth_of(const struct trouble *trouble, struct filter after)
{
	struct growth growth = {after};

	growth.failures[FP_AFTER] = count_of(trouble->failures, after);
	growth.requests[FP_AFTER] =
		fmax(count_of(trouble->requests, after), growth.failures[FP_AFTER]);
	growth.failures[FP_BEFORE] = fmax(
		count_of(trouble->failures, (struct filter){0}) - growth.failures[FP_AFTER], 0);
	growth.requests[FP_BEFORE] =
		count_of(trouble->requests, (struct filter){0}) - growth.requests[FP_AFTER];
	if (growth.failures[FP_AFTER] >= FEWEST_FAILURES && growth.requests[FP_BEFORE] >= 1 &&
	    share_of(&growth, FP_AFTER) >= LEAST_GROWTH * share_of(&growth, FP_BEFORE)) {
		growth.score = fp_share_score(growth.failures, growth.requests);
	}
	return growth;
}

/* Of the moments at which it may have begun, and the release that has it, the likeliest. */
static struct growth find_growth(const struct trouble *trouble)
{
	const int64_t now_unix_us = trouble->watch->now_unix_us;
	const char *release = latest_of(trouble->failures, NULL)->release;
	struct growth best = {0};

	for (const struct tally *row = trouble->failures.first; row < trouble->failures.end;
	     row++) {
		if (now_unix_us - row->first_unix_us < LATEST_ONSET_US) {
			const struct growth growth =
				growth_of(trouble, (struct filter){row->first_unix_us});

			best = growth.score > best.score ? growth : best;
		}
	}
	const struct filter released = {start_of(trouble->requests, release), release};
	if (*release != '\0' && now_unix_us - released.from_unix_us < FP_BLAME_US &&
	    released.from_unix_us > start_of(trouble->requests, NULL)) {
		const struct growth growth = growth_of(trouble, released);

		best = growth.score >= 0.9 * best.score ? growth : best;
	}
	return best;
}

static const char *title_of(const struct cause *cause)
{
	for (int kind = 0; *cause->name == '\0' && kind < FP_FAILURE_KIND_COUNT; kind++) {
		if (strcmp(cause->kind, fp_failure_kinds[kind].name) == 0) {
			return fp_failure_kinds[kind].title;
		}
	}
	return *cause->name != '\0' ? cause->name : "an unknown cause";
}

static bool raise_growth(const struct trouble *trouble, const struct growth *growth,
                         const struct cause *cause, struct fp_symptom *symptom)
{
	const struct tally *latest = latest_of(trouble->requests, growth->after.release);
	const int64_t lasted_us = latest->last_unix_us - growth->after.from_unix_us;
	struct fp_buffer sentence = {0};
	struct fp_buffer link = {0};

	symptom->release = growth->after.release;
	symptom->since_unix_us = growth->after.from_unix_us;
	symptom->before = share_of(growth, FP_BEFORE);
	symptom->after = share_of(growth, FP_AFTER);
	symptom->cost_us = growth->failures[FP_AFTER] * FP_HOUR_US /
	                   (double)FP_MAX(lasted_us, FP_MINUTE_US) *
	                   fmax(latest->latency_ns / 1000 / fmax(latest->count, 1), LEAST_COST_US);
	fp_write_format(&sentence, "%.3g%% of the requests of %s fail since ", 100 * symptom->after,
	                fp_route_title(symptom->app, symptom->route));
	if (symptom->release != NULL) {
		fp_write_format(&sentence, "release %s", symptom->release);
	} else {
		fp_write_format(&sentence, "%.5s UTC",
		                strchr(fp_format_time(symptom->since_unix_us).text, 'T') + 1);
	}
	if (growth->failures[FP_BEFORE] >= 0.5) {
		fp_write_format(&sentence,
		                ", up from %.2g%%, with one cause: ", 100 * symptom->before);
	} else {
		fp_write_text(&sentence, ", with a new cause: ");
	}
	fp_write_text(&sentence, title_of(cause));
	fp_symptom_write_place(symptom, &sentence);
	fp_subject_link(&(struct fp_subject){symptom->app, symptom->route, symptom->release,
	                                     symptom->since_unix_us},
	                "#/route", &link);
	return fp_watch_report_written(trouble->watch, symptom, &sentence, &link);
}

static bool judge(const struct trouble *trouble)
{
	struct fp_watch *watch = trouble->watch;
	const struct tally *latest = latest_of(trouble->failures, NULL);
	const struct cause cause = parse_cause(latest->cause);
	struct fp_symptom symptom = {FP_FINDING_ERRORS,
	                             latest->app,
	                             cause.key,
	                             latest->route,
	                             .file = cause.file,
	                             .line = *cause.file != '\0' ? cause.line : 0,
	                             .measure = FP_MEASURE_FAILURES};
	const struct fp_symptom *known = fp_watch_find(watch, &symptom);
	const bool is_recent = watch->now_unix_us - latest->last_unix_us < SHORTEST_US;

	if (known != NULL) {
		const char *release = *known->release != '\0' ? known->release : NULL;

		if (has_stopped(trouble, release, known->before, known->after,
		                known->since_unix_us)) {
			fp_watch_clear(watch, known,
			               release != NULL && is_serving(trouble, release));
			return true;
		}
		return !is_recent || fp_watch_report(watch, known);
	}
	const struct growth growth = is_recent ? find_growth(trouble) : (struct growth){0};
	const char *release = growth.after.release;
	if (growth.score == 0 || growth.score < fp_threshold(INFINITY, TESTS) ||
	    (release != NULL ? watch->now_unix_us - start_of(trouble->failures, release) <
	                               SHORTEST_AFTER_RELEASE_US
	                     : latest->last_unix_us - growth.after.from_unix_us < SHORTEST_US) ||
	    has_stopped(trouble, release, share_of(&growth, FP_BEFORE), share_of(&growth, FP_AFTER),
	                growth.after.from_unix_us)) {
		return true;
	}
	return raise_growth(trouble, &growth, &cause, &symptom);
}

static int by_route_cause_and_time(const void *left, const void *right)
{
	const struct tally *a = left;
	const struct tally *b = right;
	int order = FP_COMPARE(a->route_key, b->route_key);

	order = order != 0 ? order : FP_COMPARE(a->cause_key, b->cause_key);
	return order != 0 ? order : FP_COMPARE(a->first_unix_us, b->first_unix_us);
}

static bool judge_all(struct fp_watch *watch, const struct memory *memory)
{
	FP_ARRAY(struct tally) all = {0};
	struct trouble trouble = {watch};

	for (const struct table *table = memory->tables; table < memory->tables + TABLE_COUNT;
	     table++) {
		for (size_t i = 0; i < table->rows.count; i++) {
			fp_array_add(&all, table->rows.items[i]);
		}
	}
	fp_array_sort(&all, by_route_cause_and_time);
	bool ok = fp_check_buffer(watch->error, &all);
	for (size_t first = 0, end = 0; ok && first < all.count; first = end) {
		const struct tally *row = &all.items[first];

		while (end < all.count && all.items[end].route_key == row->route_key &&
		       all.items[end].cause_key == row->cause_key) {
			end++;
		}
		*(row->cause_key == 0 ? &trouble.requests : &trouble.failures) =
			(struct rows){row, all.items + end};
		/* A failure may have arrived since the requests were counted. */
		ok = row->cause_key == 0 || trouble.requests.first == NULL ||
		     trouble.requests.first->route_key != row->route_key ||
		     strcmp(row->route, FP_NAME_OTHER) == 0 || judge(&trouble);
	}
	fp_array_finish(&all);
	return ok;
}

static bool look(struct fp_watch *watch, void **own)
{
	struct memory *memory = *own = *own != NULL ? *own : calloc(1, sizeof(*memory));
	const int64_t boundary_unix_us =
		fp_round_down(watch->now_unix_us - 15 * FP_MINUTE_US, 10 * FP_MINUTE_US);
	bool is_exact = true;

	if (memory == NULL) {
		return fp_fail(watch->error, "out of memory");
	}
	bool ok = fp_watch_read_releases(watch);
	if (!ok || !fp_pace_begin(&memory->pace, watch)) {
		return ok;
	}
	if (memory->boundary_unix_us != boundary_unix_us) {
		const struct fp_subject day = {
			.from_unix_us = fp_round_down(boundary_unix_us - FP_DAY_US, FP_HOUR_US),
			.to_unix_us = boundary_unix_us};

		ok = read_tables(watch, &memory->tables[OLD_REQUESTS], &day, FP_TIER_HOUR,
		                 &is_exact);
		memory->boundary_unix_us = ok ? boundary_unix_us : 0;
		memory->pace.began_ns = uv_hrtime();
	}
	/* Without the causes of the past, each of the present would seem new. */
	if (!is_exact) {
		empty_table(&memory->tables[OLD_REQUESTS]);
		empty_table(&memory->tables[OLD_FAILURES]);
		is_exact = true;
	}
	const struct fp_subject lately = {.from_unix_us = boundary_unix_us,
	                                  .to_unix_us = watch->now_unix_us + 1};
	ok = ok &&
	     read_tables(watch, &memory->tables[NEW_REQUESTS], &lately, FP_TIER_MINUTE,
	                 &is_exact) &&
	     (!is_exact || judge_all(watch, memory));
	fp_pace_end(&memory->pace, watch);
	return ok;
}

static void forget(void *own)
{
	struct memory *memory = own;

	for (size_t i = 0; i < TABLE_COUNT; i++) {
		empty_table(&memory->tables[i]);
	}
	free(memory);
}

const struct fp_detector fp_errors_detector = {
	FP_FINDING_ERRORS, 10 * FP_SECOND_US, FP_DAY_US, look, forget,
};
