/*
 * Runs the detector of regressions on a simulated month of a fleet, and prints as JSON what it
 * found. It stands in for the store: it gives the real timeline each minute's sums by route, host
 * and release. docs/findings.md#how-well-it-works describes the fleet and its noise.
 *
 * Usage: month SEED [DAYS]
 * Each false finding and each miss is described on standard error.
 */
#include <math.h>
#include <stdio.h>

#include "server/findings/regression/judge.h"

#define ROUTES 200
#define BUSY_ROUTES 10
#define HOSTS 6
#define DAY 1440
#define REQUESTS_A_DAY 20e6
#define FIRST_MINUTE 30000000
#define SLOW_ONE_IN 500 /* requests that stall, for 3 to 30 times as long */

/* In 30 days. */
#define HARMLESS_DEPLOYS 100
#define PLANTED_DEPLOYS 40
#define ROUTE_BLIPS 300
#define APP_BLIPS 60
#define BAD_HOSTS 30
#define TRAFFIC_SHIFTS 60
#define PLANTED 1.05

struct route {
	char name[16];
	double share, peak_hour;
	double us, cpu_share, bytes, spread; /* the last is the deviation over the mean */
	double load_following, host_following;
	double wander, wander_deviation;
};

struct deploy {
	char name[16];
	int start, host_starts[HOSTS];
	double cold_minutes, cold[ROUTES], factors[ROUTES];
	bool has_new_hosts;
	int planted; /* a route, or -1 */
	int found_minute;
};

/* A blip, a bad host or a shift in traffic. */
struct event {
	int from, to, route, host; /* -1 for all */
	double slowness, traffic;
};

static struct route routes[ROUTES];
static FP_ARRAY(struct deploy) deploys;
static FP_ARRAY(struct event) events;
static struct {
	uint64_t key;
	size_t deploy;
	double slowness;
} hosts[HOSTS];

static uint64_t state;
static float normals[1 << 16];
static int now;
static int false_findings;

static uint64_t draw(void)
{
	state += FP_HASH_MULTIPLIER;
	const __uint128_t product = (__uint128_t)state * (state ^ 0xe7037ed1a0b428dbULL);
	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static double between(double low, double high)
{
	return low + (high - low) * (double)(draw() >> 11) * 0x1p-53;
}

static int below(int count)
{
	return (int)(draw() % (uint64_t)count);
}

/* From a table, as the month takes hundreds of millions. Its tails are drawn afresh. */
static double normal(void)
{
	const double value = normals[draw() >> 48];

	return fabs(value) < 3 ? value
	                       : copysign(sqrt(9 - 2 * log(1 - between(0, 1))) - 0.02, value);
}

static void make_fleet(void)
{
	double sum = 0;

	for (size_t i = 0; i < FP_COUNT_OF(normals); i += 2) {
		normals[i] = (float)(sqrt(-2 * log(1 - between(0, 1))) * cos(between(0, 2 * M_PI)));
		normals[i + 1] = -normals[i];
	}
	for (int i = 0; i < ROUTES; i++) {
		sum += 1.0 / (i + 1);
	}
	for (int i = 0; i < ROUTES; i++) {
		const bool is_jittery = i >= BUSY_ROUTES && below(10) == 0;

		routes[i] = (struct route){.share = 1 / sum / (i + 1)};
		routes[i].peak_hour = between(13, 16);
		routes[i].us = 20e3 * exp(between(0, 2.5));
		routes[i].cpu_share = between(0.4, 0.9);
		routes[i].bytes = between(4e6, 40e6);
		routes[i].spread = between(0.25, 0.6);
		routes[i].load_following = between(0.5, 1.5);
		routes[i].host_following = between(0.8, 1.2);
		routes[i].wander_deviation =
			is_jittery ? between(0.02, 0.04) : between(0.003, 0.008);
		snprintf(routes[i].name, sizeof(routes[i].name), "/%d", i);
	}
	for (int i = 0; i < HOSTS; i++) {
		hosts[i].key = draw();
		hosts[i].slowness = 0.08 * normal();
	}
}

static void make_deploy(struct deploy *deploy, const struct deploy *last)
{
	const int style = below(3);
	const int minutes = style == 0 ? 0 : style == 1 ? 5 + below(16) : 10 + below(31);
	const double cold = between(0, 0.5);
	const bool is_tuned = below(10) == 0;

	/* All at once; host by host; or one canary, and later the rest. */
	for (int i = 0, first = below(HOSTS); i < HOSTS; i++) {
		deploy->host_starts[(first + i) % HOSTS] =
			deploy->start + (style == 1 ? minutes * i / (HOSTS - 1)
		                         : i > 0    ? minutes
		                                    : 0);
	}
	deploy->has_new_hosts = below(4) == 0;
	deploy->cold_minutes = between(0.5, 3);
	for (int i = 0; i < ROUTES; i++) {
		const bool is_faster = is_tuned && deploy->planted < 0 && below(4) == 0;

		deploy->cold[i] = cold * exp(0.5 * normal());
		deploy->factors[i] = last->factors[i] * (i == deploy->planted ? PLANTED
		                                         : is_faster          ? between(0.85, 0.98)
		                                                              : 1);
	}
}

/* Each has a share of the month to itself, and comes at any time in the first half of that. */
static void make_deploys(int days)
{
	const int count = (HARMLESS_DEPLOYS + PLANTED_DEPLOYS) * days / 30;
	const int slot = days * DAY / (count + 1);
	int planted_left = PLANTED_DEPLOYS * days / 30;
	struct deploy *all = fp_array_extend(&deploys, (size_t)count + 1);

	for (int i = 0; i < ROUTES; i++) {
		all[0].factors[i] = 1;
	}
	all[0].planted = -1;
	all[0].cold_minutes = 1;
	for (int i = 1; i <= count; i++) {
		const bool is_planted = below(count + 1 - i) < planted_left;

		planted_left -= is_planted;
		all[i].start = i * slot + below(slot / 2);
		all[i].planted = is_planted ? below(BUSY_ROUTES) : -1;
		snprintf(all[i].name, sizeof(all[i].name), "v%d", i);
		make_deploy(&all[i], &all[i - 1]);
	}
}

static struct event *add_event(int days, int shortest, int longest)
{
	const int from = below(days * DAY);

	fp_array_add(&events, (struct event){from, from + shortest + below(longest - shortest + 1),
	                                     .route = -1, .host = -1, .slowness = 1, .traffic = 1});
	return &events.items[events.count - 1];
}

static int any_route_or_a_busy_one(void)
{
	return below(below(4) == 0 ? BUSY_ROUTES : ROUTES);
}

static void make_events(int days)
{
	for (int i = 0; i < (ROUTE_BLIPS + APP_BLIPS) * days / 30; i++) {
		struct event *blip = add_event(days, 1, 8);

		blip->route = i < ROUTE_BLIPS * days / 30 ? any_route_or_a_busy_one() : -1;
		blip->slowness = between(1.1, 2.5);
	}
	for (int i = 0; i < BAD_HOSTS * days / 30; i++) {
		struct event *bad = add_event(days, 20, 360);

		bad->host = below(HOSTS);
		bad->slowness = between(1.2, 2.5);
	}
	/* More visitors come to a route, and what they ask for costs more or less than is usual. */
	for (int i = 0; i < TRAFFIC_SHIFTS * days / 30; i++) {
		struct event *shift = add_event(days, 30, 240);

		shift->route = any_route_or_a_busy_one();
		shift->traffic = between(1.3, 4);
		shift->slowness = (1 + (shift->traffic - 1) * between(0.7, 1.3)) / shift->traffic;
	}
}

static double load_at(double peak_hour)
{
	return 1 + 0.6 * cos(2 * M_PI * (now / 60.0 - peak_hour) / 24);
}

/* A value that strays from 0 and comes back in about half an hour. */
static double wander(double value, double deviation)
{
	return 0.967 * value + 0.255 * deviation * normal();
}

static void add_requests(struct fp_cell *cell, int gauge, double mean, double spread, double noise)
{
	const double deviation = spread / sqrt(cell->requests);
	/* The cube of a normal value is skewed as a mean of such requests is. */
	const double root = 1 - deviation * deviation / 9 + deviation / 3 * noise;
	const double drawn = mean * root * root * root;

	cell->sums[gauge] = cell->requests * drawn;
	cell->squares[gauge] =
		drawn * drawn * (cell->requests + (cell->requests - 1) * spread * spread);
}

static void fill_cell(struct fp_cell *cell, const struct route *route, double slowness,
                      double ceiling_us)
{
	const double us = route->us * slowness;
	const double noise = normal();

	add_requests(cell, FP_MEASURE_TIME, us, route->spread, noise);
	add_requests(cell, FP_MEASURE_CPU, us * route->cpu_share, 0.8 * route->spread,
	             0.8 * noise + 0.6 * normal());
	add_requests(cell, FP_MEASURE_MEMORY, route->bytes, 0.2, normal());
	cell->whole_us = cell->sums[FP_MEASURE_TIME];
	for (int left = (int)cell->requests; left > 0; left -= SLOW_ONE_IN / 10) {
		if (below(SLOW_ONE_IN) < FP_MIN(left, SLOW_ONE_IN / 10)) {
			const double stalled_us = us * between(3, 30);
			const double counted_us = fmin(stalled_us, ceiling_us);

			cell->whole_us += stalled_us - us;
			cell->sums[FP_MEASURE_TIME] += counted_us - us;
			cell->squares[FP_MEASURE_TIME] += counted_us * counted_us - us * us;
		}
	}
}

static void make_minute(struct fp_timeline *timeline, struct fp_cells *cells)
{
	static double app_wander;
	static double route_traffic[ROUTES];
	static double route_slowness[ROUTES];
	const int64_t unix_us = (int64_t)(FIRST_MINUTE + now) * FP_MINUTE_US;
	double host_slowness[HOSTS];
	double coldness[HOSTS];
	uint32_t releases[HOSTS];

	app_wander = wander(app_wander, 0.015);
	const double common = 0.25 * (load_at(14.5) - 1) + app_wander + 0.01 * normal();
	for (int i = 0; i < ROUTES; i++) {
		struct route *route = &routes[i];

		route->wander = wander(route->wander, route->wander_deviation);
		route_traffic[i] =
			REQUESTS_A_DAY / DAY / HOSTS * route->share * load_at(route->peak_hour);
		route_slowness[i] = exp(route->load_following * common + route->wander);
	}
	for (int i = 0; i < HOSTS; i++) {
		const size_t next = hosts[i].deploy + 1;

		if (next < deploys.count && deploys.items[next].host_starts[i] <= now) {
			hosts[i].deploy = next;
			hosts[i].key = deploys.items[next].has_new_hosts ? draw() : hosts[i].key;
			hosts[i].slowness = deploys.items[next].has_new_hosts ? 0.08 * normal()
			                                                      : hosts[i].slowness;
		}
		const struct deploy *deploy = &deploys.items[hosts[i].deploy];
		host_slowness[i] = exp(hosts[i].slowness + 0.01 * normal());
		coldness[i] = exp(-(now + 0.5 - deploy->host_starts[i]) / deploy->cold_minutes);
		releases[i] = fp_timeline_release(timeline, deploy->name, unix_us,
		                                  unix_us + FP_MINUTE_US - 1);
	}
	for (const struct event *event = events.items; event < events.items + events.count;
	     event++) {
		if (now >= event->from && now < event->to && event->route >= 0) {
			route_traffic[event->route] *= event->traffic;
			route_slowness[event->route] *= event->slowness;
		} else if (now >= event->from && now < event->to) {
			for (int i = 0; i < HOSTS; i++) {
				host_slowness[i] *=
					event->host < 0 || event->host == i ? event->slowness : 1;
			}
		}
	}
	fp_array_clear(cells);
	for (int i = 0; i < ROUTES; i++) {
		const struct route *route = &routes[i];
		const uint32_t series = fp_timeline_series(timeline, route->name, "", true);

		for (int host = 0; host < HOSTS; host++) {
			const struct deploy *deploy = &deploys.items[hosts[host].deploy];
			struct fp_cell cell = {
				series, releases[host], hosts[host].key,
				rint(route_traffic[i] + sqrt(route_traffic[i]) * normal())};

			if (cell.requests > 0) {
				fill_cell(&cell, route,
				          route_slowness[i] * deploy->factors[i] *
				                  (1 + route->host_following *
				                               (host_slowness[host] - 1)) *
				                  (1 + deploy->cold[i] * coldness[host]),
				          timeline->series.items[series].ceiling_us);
				fp_array_add(cells, cell);
			}
		}
	}
}

/* There are no trees, so each route is its own cause, unless the whole app is slower. */
static bool note(struct fp_watch *watch, const struct fp_regression *regression)
{
	const char *release = regression->releases[FP_AFTER];
	const int route = (int)strtol(regression->series->route + 1, NULL, 10);
	struct deploy *deploy = &deploys.items[release != NULL ? strtol(release + 1, NULL, 10) : 0];
	const size_t findings = watch->findings.count;
	char cause[64];

	/* A bad host slows all functions alike here, so none would be found to stand out. */
	if (regression->may_be_host) {
		return true;
	}
	snprintf(cause, sizeof(cause), "%s %d", deploy->name, regression->is_app_wide ? -1 : route);
	const struct fp_symptom symptom = {
		.cause = cause,
		.route = regression->series->route,
		.release = release,
		.measure = regression->measure,
		.before = regression->means[FP_BEFORE],
		.after = regression->means[FP_AFTER],
		.since_unix_us = regression->since_unix_us,
	};
	const bool ok = fp_watch_report(watch, &symptom);

	if (deploy->planted == route && regression->measure != FP_MEASURE_MEMORY) {
		deploy->found_minute = deploy->found_minute != 0 ? deploy->found_minute : now;
	} else if (watch->findings.count > findings || !regression->is_app_wide) {
		false_findings++;
		fprintf(stderr,
		        "false: minute %d, %d after \"%s\", route %d%s, measure %d, %+.1f%%\n", now,
		        now - deploy->start, deploy->name, route,
		        regression->is_app_wide ? " and others" : "", regression->measure,
		        100 * (symptom.after / symptom.before - 1));
	}
	return ok;
}

static void print_results(void)
{
	int counts[2] = {0};

	printf("{\"minutesToFind\": [");
	for (size_t i = 1, found = 0; i < deploys.count; i++) {
		const struct deploy *deploy = &deploys.items[i];

		counts[deploy->planted >= 0]++;
		if (deploy->found_minute != 0) {
			printf("%s%d", found++ > 0 ? "," : "",
			       deploy->found_minute + 1 - deploy->start);
		} else if (deploy->planted >= 0) {
			fprintf(stderr, "missed: minute %d, \"%s\", route %d\n", deploy->start,
			        deploy->name, deploy->planted);
		}
	}
	printf("], \"harmless\": %d, \"planted\": %d, \"falseFindings\": %d}\n", counts[0],
	       counts[1], false_findings);
}

int main(int argc, char **argv)
{
	static struct fp_error error = {.message = "out of memory"};
	static struct fp_watch watch = {.error = &error};
	static struct fp_judge judge = {&watch, note};
	static struct fp_timeline timeline;
	static struct fp_cells cells;
	const int days = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 30;
	bool ok = (argc > 1 && days > 0) || fp_fail(&error, "usage: month SEED [DAYS]");

	if (ok) {
		state = strtoull(argv[1], NULL, 10) * 0xd1342543de82ef95ULL;
		make_fleet();
		make_deploys(days);
		make_events(days);
	}
	for (now = 0; ok && now < days * DAY; now++) {
		make_minute(&timeline, &cells);
		watch.now_unix_us = (int64_t)(FIRST_MINUTE + now + 1) * FP_MINUTE_US;
		ok = fp_timeline_add(&timeline, FIRST_MINUTE + now, &cells, true) &&
		     fp_judge_look(&judge, &timeline) &&
		     (now % 30 != 0 || fp_timeline_trim(&timeline, FIRST_MINUTE + now));
	}
	if (ok) {
		print_results();
	} else {
		fprintf(stderr, "month: %s\n", error.message);
	}
	return !ok;
}
