/* Finds statements that a route runs again and again: those that cost much, and new ones. */
#include <math.h>
#include <stdio.h>
#include <xxhash.h>

#include "server/analysis/diff/stratified_pair.h"
#include "server/analysis/report/statements.h"
#include "server/findings/evidence.h"
#include "server/store/rows.h"

#define FEWEST_REQUESTS 20
#define SERVING_US                                                                                 \
	(2 * FP_MINUTE_US) /* a release is, unless others have served this much longer             \
	                    */

/* For each request. */
struct load {
	double runs, us, share;
};

static const struct load costly = {10, 5000, 0.2};
static const struct load noticeable = {5, 500, 0.02}; /* for one that is new */
/* One is new if it ran at most this share as often before, and gone if it now does. */
#define FEW_RUNS (1 / 3.0)

struct memory {
	struct fp_pace pace;
	struct fp_index old; /* statements that were found not to be new in their release */
};

/* One app's newest release. */
struct search {
	struct fp_watch *watch;
	struct memory *memory;
	const struct fp_seen_release *release;
	const struct fp_seen_release *previous; /* NULL unless `release` may be blamed */
	struct fp_subject subject;
	FP_ARRAY(struct fp_symptom) found; /* a query's visitor may not ask the store again */
};

static bool reaches(const struct load *load, const struct load *least)
{
	return load->runs >= least->runs && load->us >= least->us && load->share >= least->share;
}

static struct load load_of(const struct fp_profile *tree, double runs, double wall_ns)
{
	const double requests = fp_profile_requests(tree);

	return (struct load){runs / requests, wall_ns / FP_NS_PER_US / requests,
	                     wall_ns / tree->counters[FP_COUNTER_WALL_NS]};
}

/* From any caller, since a release may have renamed that. */
static struct load load_of_text(const struct fp_profile *tree, const char *text)
{
	double runs = 0;
	double wall_ns = 0;

	for (uint32_t i = 0; i < tree->span_count; i++) {
		if (strcmp(tree->spans[i].text, text) == 0) {
			runs += tree->spans[i].count;
			wall_ns += tree->spans[i].wall_ns;
		}
	}
	return load_of(tree, runs, wall_ns);
}

static bool can_tell(const struct fp_profile *tree)
{
	return fp_profile_requests(tree) >= FEWEST_REQUESTS && (tree->flags & FP_FLAG_SPANS) != 0;
}

/* A symptom's `detail` is its runs for each request. */
static double runs_of(const struct fp_symptom *symptom)
{
	return strtod(symptom->detail, NULL);
}

static void clear_mended(const struct search *search, const char *route,
                         const struct fp_profile *tree)
{
	const struct fp_findings *findings = &search->watch->findings;

	for (const struct fp_finding *finding = findings->items;
	     finding < findings->items + findings->count; finding++) {
		for (size_t at = finding->symptoms.count;
		     finding->closed_unix_us == 0 && at-- > 0;) {
			const struct fp_symptom *symptom = &finding->symptoms.items[at];

			if (symptom->kind == FP_FINDING_N_PLUS_ONE &&
			    strcmp(symptom->route, route) == 0 &&
			    strcmp(symptom->app, search->release->app) == 0) {
				const double runs = load_of_text(tree, symptom->query).runs;

				if (runs < noticeable.runs && runs <= FEW_RUNS * runs_of(symptom)) {
					fp_watch_clear(search->watch, symptom,
					               strcmp(symptom->release,
					                      search->release->name) == 0);
				}
			}
		}
	}
}

static void hold(struct search *search, const char *route, const struct fp_profile *tree,
                 const struct fp_statement *row)
{
	const struct load load = load_of(tree, row->count, row->wall_ns);
	const int64_t served_us = search->release->sums.last_unix_us - search->subject.from_unix_us;
	struct fp_buffer cause = {0};
	char runs[32];

	if (!fp_statement_is_n_plus_one(row) || !reaches(&load, &noticeable)) {
		return;
	}
	fp_write_format(&cause, "%s %s", row->caller->name, row->worst->text);
	snprintf(runs, sizeof(runs), "%.1f %s", load.runs, reaches(&load, &costly) ? "costly" : "");
	const struct fp_symptom symptom = {
		.kind = FP_FINDING_N_PLUS_ONE,
		.app = search->release->app,
		.cause = fp_buffer_string(&cause),
		.route = route,
		.detail = runs,
		.function = row->caller->name,
		.file = row->file,
		.line = row->line,
		.query = row->worst->text,
		.before = NAN,
		.after = load.us,
		.cost_us = row->wall_ns / FP_NS_PER_US * FP_HOUR_US /
	                   (double)FP_MAX(served_us, FP_MINUTE_US),
	};
	struct fp_symptom *copy = fp_array_extend(&search->found, 1);
	search->found.failed |= copy == NULL || cause.failed || !fp_symptom_copy(copy, &symptom);
	fp_buffer_finish(&cause);
}

static bool search_route(void *context, const char *route, struct fp_builder *merged)
{
	struct search *search = context;
	struct fp_statements statements;

	if (!can_tell(&merged->profile) || strcmp(route, FP_NAME_OTHER) == 0) {
		return true;
	}
	const bool ok =
		fp_statements_init(&statements, &merged->profile, false, search->watch->error);
	for (uint32_t i = 0; ok && i < statements.count; i++) {
		hold(search, route, &merged->profile, &statements.rows[i]);
	}
	fp_statements_finish(&statements);
	clear_mended(search, route, &merged->profile);
	return ok && fp_check_buffer(search->watch->error, &search->found);
}

/* Blames the release, if the one before it ran the statement far less often. */
static bool check_if_new(const struct search *search, struct fp_symptom *symptom)
{
	const struct fp_sums *sums = &search->previous->sums;
	const struct fp_subject earlier = {
		symptom->app, symptom->route, search->previous->name,
		fp_round_down(sums->last_unix_us - FP_HOUR_US, FP_HOUR_US), sums->last_unix_us + 1};
	const uint64_t key = XXH3_64bits_withSeed(
		symptom->cause, strlen(symptom->cause),
		XXH3_64bits_withSeed(symptom->route, strlen(symptom->route),
	                             (uint64_t)search->release->sums.first_unix_us));
	struct fp_builder tree = {0};

	if (fp_index_find(&search->memory->old, key) != FP_NONE) {
		return true;
	}
	const bool ok = fp_subject_tree(search->watch, &earlier, false, &tree);
	/* If spans were cut, this one may have been among them. */
	if (ok && can_tell(&tree.profile) && (tree.profile.flags & FP_FLAG_SPANS_CUT) == 0) {
		const struct load load = load_of_text(&tree.profile, symptom->query);

		if (load.runs <= FEW_RUNS * runs_of(symptom)) {
			symptom->release = search->release->name;
			symptom->before = load.us;
			symptom->since_unix_us = search->release->sums.first_unix_us;
		} else {
			fp_index_add(&search->memory->old, key, 0);
		}
	}
	fp_builder_finish(&tree);
	return ok;
}

static bool report(const struct search *search, struct fp_symptom symptom)
{
	const struct fp_symptom *known = fp_watch_find(search->watch, &symptom);
	struct fp_buffer sentence = {0};
	struct fp_buffer link = {0};

	if (known != NULL) {
		symptom.release = known->release;
		symptom.before = known->before;
	} else if (search->previous != NULL && !check_if_new(search, &symptom)) {
		return false;
	} else if (isnan(symptom.before) && strstr(symptom.detail, "costly") == NULL) {
		return true;
	}
	fp_write_format(&sentence, "%s runs \"%.120s%s\" %.0f times in each request",
	                fp_route_title(symptom.app, symptom.route), symptom.query,
	                strlen(symptom.query) > 120 ? "..." : "", runs_of(&symptom));
	if (*symptom.release != '\0') {
		fp_write_format(&sentence, " since release %s", symptom.release);
	}
	fp_write_format(&sentence, ", which takes %s, from ",
	                fp_format_duration(symptom.after * FP_NS_PER_US).text);
	fp_symptom_write_place(&symptom, &sentence);
	fp_subject_link(&(struct fp_subject){symptom.app, symptom.route, search->release->name,
	                                     search->subject.from_unix_us},
	                "#/profile", &link);
	fp_write_text(&link, "&@view=queries");
	return fp_watch_report_written(search->watch, &symptom, &sentence, &link);
}

static bool search_release(struct search *search)
{
	struct fp_watch *watch = search->watch;
	const int64_t from_unix_us =
		fp_round_down(watch->now_unix_us - 20 * FP_MINUTE_US, 10 * FP_MINUTE_US);
	struct fp_selection selection;
	struct fp_notes notes;

	if (search->release->sums.last_unix_us < from_unix_us) {
		return true;
	}
	search->subject = (struct fp_subject){
		search->release->app, NULL, search->release->name,
		FP_MAX(from_unix_us, search->release->sums.first_unix_us), watch->now_unix_us + 1};
	bool ok = fp_subject_select(&search->subject, &selection, watch->error) &&
	          fp_query_profiles(watch->store, &selection, true, search_route, search, &notes,
	                            watch->error);
	for (size_t i = 0; i < search->found.count; i++) {
		ok = ok && report(search, search->found.items[i]);
		fp_buffer_finish(&search->found.items[i].memory);
	}
	fp_array_finish(&search->found);
	return ok;
}

/* Of one app's releases, the latest to begin of those that served until then; or NULL. */
static const struct fp_seen_release *newest_of(const struct fp_seen_release *first,
                                               const struct fp_seen_release *end)
{
	const struct fp_seen_release *newest = NULL;
	int64_t last_unix_us = 0;

	for (const struct fp_seen_release *release = first; release < end; release++) {
		last_unix_us = FP_MAX(last_unix_us, release->sums.last_unix_us);
		if (release->sums.last_unix_us > last_unix_us - SERVING_US &&
		    release->sums.requests >= FEWEST_REQUESTS) {
			newest = release;
		}
	}
	return newest;
}

static bool look(struct fp_watch *watch, void **own)
{
	struct memory *memory = *own = *own != NULL ? *own : calloc(1, sizeof(*memory));

	if (memory == NULL) {
		return fp_fail(watch->error, "out of memory");
	}
	bool ok = fp_watch_read_releases(watch);
	if (!ok || !fp_pace_begin(&memory->pace, watch)) {
		return ok;
	}
	if (watch->now_unix_us - memory->pace.newest_release_unix_us > FP_BLAME_US ||
	    memory->old.count > 1 << 16) {
		fp_index_finish(&memory->old);
	}
	const struct fp_seen_release *all = watch->releases.all.items;
	for (size_t first = 0, end = 0; ok && first < watch->releases.all.count; first = end) {
		while (end < watch->releases.all.count &&
		       strcmp(all[end].app, all[first].app) == 0) {
			end++;
		}
		struct search search = {watch, memory, newest_of(all + first, all + end)};
		if (search.release != NULL) {
			const bool is_young =
				watch->now_unix_us - search.release->sums.first_unix_us <
				FP_BLAME_US;

			search.previous = is_young ? newest_of(all + first, search.release) : NULL;
			ok = search_release(&search);
		}
	}
	fp_pace_end(&memory->pace, watch);
	return ok;
}

static void forget(void *memory)
{
	fp_index_finish(&((struct memory *)memory)->old);
	free(memory);
}

const struct fp_detector fp_n_plus_one_detector = {
	FP_FINDING_N_PLUS_ONE, 10 * FP_SECOND_US, FP_DAY_US, look, forget,
};
