/* Finds time that web requests lose to PHP's set-up, where the cure is known. */
#include <math.h>

#include "server/analysis/quantity.h"
#include "server/analysis/report/cost.h"
#include "server/findings/evidence.h"

#define HISTORY_MINUTES 10 /* in which a cause must have lasted */
#define RECENT_MINUTES 5   /* over which it is measured */
#define FEWEST_IN_MINUTE 5
#define FEWEST_ON_ROUTE 20
#define LEAST_MEAN_NS 5e5
#define LEAST_SAMPLED_NS 2e8 /* twenty samples, at the usual period */

/* With more, the last seconds are left for later: the journal is read request by request. */
#define MOST_WITH_JOURNAL 20000
#define ROLLED_UP_AFTER_US (15 * FP_SECOND_US)

#define AUTOLOADER_SEARCH "Composer\\Autoload\\ClassLoader::findFileWithExtension"

static double opcache_off_ns(const struct fp_profile *profile)
{
	return profile->flags & FP_FLAG_NO_OPCACHE ? profile->counters[FP_COUNTER_UNCACHED_NS] : 0;
}

static double opcache_full_ns(const struct fp_profile *profile)
{
	return profile->counters[FP_COUNTER_UNCACHED_NS] - opcache_off_ns(profile);
}

static double opcache_refill_ns(const struct fp_profile *profile)
{
	return profile->counters[FP_COUNTER_CACHING_NS];
}

static double xdebug_ns(const struct fp_profile *profile)
{
	return profile->counters[FP_COUNTER_XDEBUG_NS];
}

/* It is 0 if there is no memory to find out, or if the function may have been pruned. */
static struct fp_cost cost_of(const struct fp_profile *profile, const char *function,
                              enum fp_metric metric)
{
	const struct fp_view view = {.profile = *profile, .options.metric = metric};
	struct fp_error error;
	struct fp_cost cost;

	return profile->self[metric] != NULL &&
	                       fp_cost_find(&view, &(struct fp_cost_subject){function}, &cost,
	                                    &error) &&
	                       cost.name != NULL
	               ? cost
	               : (struct fp_cost){0};
}

/* With a map of the classes, Composer never gets this far. */
static double autoloader_ns(const struct fp_profile *profile)
{
	return cost_of(profile, AUTOLOADER_SEARCH, FP_METRIC_WALL_NS).total;
}

/* A handler written in PHP has frames of its own, and may be slow for other reasons. */
static double session_lock_ns(const struct fp_profile *profile)
{
	static const char *const readers[] = {"session_start", "SessionHandler::read"};
	double wait_ns = 0;

	for (size_t i = 0; i < FP_COUNT_OF(readers); i++) {
		wait_ns += cost_of(profile, readers[i], FP_METRIC_WALL_NS).self -
		           cost_of(profile, readers[i], FP_METRIC_CPU_NS).self;
	}
	return wait_ns;
}

static const struct cause {
	const char *name;
	double (*lost_ns)(const struct fp_profile *profile);
	const char *trouble, *cure; /* before and after the cost */
	const char *function;       /* where samples show it; NULL if it is timed */
	double least_mean_ns;       /* if more than LEAST_MEAN_NS */
	double route_share, app_share;
	int minutes; /* with that share of the app's time; a deploy's cold cache has fewer */
	bool comes_and_goes; /* so it need not show in the latest minutes */
} causes[] = {
	{
		"opcache off",
		opcache_off_ns,
		"Opcache is off, so compiling takes",
		"set opcache.enable=1",
		.route_share = 0.05,
		.app_share = 0.01,
		.minutes = 1,
	},
	{
		"opcache full",
		opcache_full_ns,
		"Opcache is full or refuses some files, so compiling takes",
		"raise opcache.memory_consumption and opcache.max_accelerated_files",
		.route_share = 0.05,
		.app_share = 0.03,
		.minutes = 3,
	},
	{
		"opcache restarting",
		opcache_refill_ns,
		"Opcache keeps restarting, or its files keep changing, so compiling takes",
		"give it more room, and call opcache_reset() only in a deploy",
		.route_share = 0.05,
		.app_share = 0.05,
		.minutes = 4,
		.comes_and_goes = true,
	},
	{
		"xdebug",
		xdebug_ns,
		"Xdebug is on, and its work for each call takes",
		"set xdebug.mode=off",
		.route_share = 0.05,
		.app_share = 0.01,
		.minutes = 1,
	},
	{
		"autoloader",
		autoloader_ns,
		"Composer's autoloader searches the disk for classes, which takes",
		"run composer dump-autoload --optimize, or --classmap-authoritative",
		AUTOLOADER_SEARCH,
		.route_share = 0.02,
		.app_share = 0.01,
		.minutes = 1,
	},
	{
		"session lock",
		session_lock_ns,
		"Waiting for the session, as for its lock, takes",
		"call session_write_close() before slow work",
		"session_start",
		.least_mean_ns = 5e6, /* a store across the network answers sooner */
		.route_share = 0.05,
		.app_share = 0.01,
		.minutes = 2,
	},
};

#define CAUSE_COUNT FP_COUNT_OF(causes)

/* One app's. */
struct survey {
	struct fp_watch *watch;
	const char *app;
	uint32_t busy_minutes;         /* a bit for each of the history, the oldest lowest */
	uint32_t minutes[CAUSE_COUNT]; /* likewise, those that have the cause; 0 if too few do */
	int64_t history_unix_us;
	double measured_us;
};

static bool note_minute(void *context, size_t step, const struct fp_profile *merged,
                        const struct fp_tree_estimate *estimate)
{
	struct survey *survey = context;

	(void)estimate;
	if (merged->counters[FP_COUNTER_REQUESTS] < FEWEST_IN_MINUTE) {
		return true;
	}
	survey->busy_minutes |= FP_BIT(step);
	for (size_t i = 0; i < CAUSE_COUNT; i++) {
		if (causes[i].lost_ns(merged) >
		    causes[i].app_share * merged->counters[FP_COUNTER_WALL_NS]) {
			survey->minutes[i] |= FP_BIT(step);
		}
	}
	return true;
}

/* Forgets the causes that were brief, or are in neither of the last two minutes with requests. */
static bool keep_lasting(struct survey *survey)
{
	uint32_t latest = survey->busy_minutes;
	bool any = false;

	while (__builtin_popcount(latest) > 2) {
		latest &= latest - 1;
	}
	for (size_t i = 0; i < CAUSE_COUNT; i++) {
		uint32_t *minutes = &survey->minutes[i];
		if (__builtin_popcount(*minutes) < causes[i].minutes ||
		    !(causes[i].comes_and_goes || (*minutes & latest))) {
			*minutes = 0;
		}
		any |= *minutes != 0;
	}
	return any;
}

static void write_link(struct fp_buffer *link, const struct fp_symptom *symptom)
{
	const struct fp_subject subject = {symptom->app, symptom->route,
	                                   .from_unix_us = symptom->since_unix_us};

	fp_subject_link(&subject, "#/route", link);
	fp_link_add(link, "@view", symptom->function != NULL ? "functions" : "counters");
	if (symptom->function != NULL) {
		fp_link_add(link, "@search", symptom->function);
	}
}

static bool report(const struct survey *survey, size_t index, const char *route,
                   const struct fp_profile *profile, double lost_ns)
{
	const struct cause *cause = &causes[index];
	const double requests = profile->counters[FP_COUNTER_REQUESTS];
	const double mean_us = profile->counters[FP_COUNTER_WALL_NS] / requests / FP_NS_PER_US;
	const double lost_us = fmin(lost_ns / requests / FP_NS_PER_US, mean_us);
	struct fp_buffer sentence = {0};
	struct fp_buffer link = {0};
	struct fp_symptom symptom = {
		.kind = FP_FINDING_SETUP,
		.app = survey->app,
		.cause = cause->name,
		.route = route,
		.function = cause->function,
		.measure = FP_MEASURE_TIME,
		.before = mean_us - lost_us,
		.after = mean_us,
		.cost_us = lost_us * requests * FP_HOUR_US / survey->measured_us,
		.since_unix_us = survey->history_unix_us +
	                         __builtin_ctz(survey->minutes[index]) * FP_MINUTE_US,
	};

	fp_write_format(&sentence, "%s %s of the %s of %s: %s", cause->trouble,
	                fp_quantity(lost_us, "us").text, fp_quantity(mean_us, "us").text,
	                fp_route_title(survey->app, route), cause->cure);
	write_link(&link, &symptom);
	return fp_watch_report_written(survey->watch, &symptom, &sentence, &link);
}

static bool judge_route(void *context, const char *route, struct fp_builder *merged)
{
	const struct survey *survey = context;
	const struct fp_profile *profile = &merged->profile;
	const double requests = profile->counters[FP_COUNTER_REQUESTS];
	bool ok = true;

	for (size_t i = 0; ok && i < CAUSE_COUNT && requests >= FEWEST_ON_ROUTE; i++) {
		const struct cause *cause = &causes[i];
		const double lost_ns = survey->minutes[i] != 0 ? cause->lost_ns(profile) : 0;
		if (lost_ns >= requests * fmax(cause->least_mean_ns, LEAST_MEAN_NS) &&
		    lost_ns >= cause->route_share * profile->counters[FP_COUNTER_WALL_NS] &&
		    (cause->function == NULL || lost_ns >= LEAST_SAMPLED_NS)) {
			ok = report(survey, i, route, profile, lost_ns);
		}
	}
	return ok;
}

/* Scripts and workers compile once for all their work, and mostly have opcache off on purpose. */
static bool select_web(const struct fp_subject *subject, struct fp_selection *selection,
                       struct fp_error *error)
{
	return fp_subject_select(subject, selection, error) &&
	       fp_selection_add(selection, "type", "web", error);
}

static bool look_at_app(struct fp_watch *watch, struct fp_subject subject,
                        const struct fp_group *app)
{
	struct survey survey = {watch, app->name, .history_unix_us = subject.from_unix_us};
	struct fp_group first = {.start_unix_us = subject.from_unix_us};
	const struct fp_groups minutes = {&first, HISTORY_MINUTES + 1, .step_us = FP_MINUTE_US};
	struct fp_selection selection;
	struct fp_notes notes;

	subject.app = app->name;
	if (app->summary.sums.requests > MOST_WITH_JOURNAL) {
		subject.to_unix_us =
			fp_round_down(watch->now_unix_us - ROLLED_UP_AFTER_US, FP_MINUTE_US);
	}
	if (!select_web(&subject, &selection, watch->error) ||
	    !fp_query_step_profiles(watch->store, &selection, &minutes, note_minute, &survey,
	                            &notes, watch->error)) {
		return false;
	}
	selection.from_unix_us += (HISTORY_MINUTES - RECENT_MINUTES) * FP_MINUTE_US;
	survey.measured_us =
		(double)FP_MAX(subject.to_unix_us - FP_MAX(selection.from_unix_us,
	                                                   app->summary.sums.first_unix_us),
	                       FP_MINUTE_US);
	return !keep_lasting(&survey) ||
	       fp_query_profiles(watch->store, &selection, true, judge_route, &survey, &notes,
	                         watch->error);
}

static bool look(struct fp_watch *watch, void **memory)
{
	const struct fp_subject all = {
		.from_unix_us = fp_round_down(watch->now_unix_us, FP_MINUTE_US) -
	                        HISTORY_MINUTES * FP_MINUTE_US,
		.to_unix_us = watch->now_unix_us,
	};
	struct fp_selection selection;
	struct fp_groups apps = {0};

	(void)memory;
	bool ok = select_web(&all, &selection, watch->error) &&
	          fp_query_groups(watch->store, &selection, "app", &apps, watch->error);
	for (size_t i = 0; ok && i < apps.count; i++) {
		ok = apps.groups[i].summary.sums.requests < FEWEST_ON_ROUTE ||
		     look_at_app(watch, all, &apps.groups[i]);
	}
	fp_groups_finish(&apps);
	return ok;
}

const struct fp_detector fp_setup_detector = {
	.kind = FP_FINDING_SETUP,
	.every_us = 15 * FP_SECOND_US,
	.close_after_us = 3 * FP_MINUTE_US,
	.look = look,
};
