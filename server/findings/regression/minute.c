/* Adds a minute to a timeline: judges its hosts, and pools their cells into points. */
#include <math.h>

#include "server/findings/regression/timeline.h"

#define SPEEDS (FP_MEASURE_CPU + 1) /* the gauges that depend on the host */

#define CEILING_DEVIATIONS 6
#define CEILING_MEMORY 0.98 /* what is left of the past after a minute */
#define FEWEST_FOR_CEILING 50

#define FEWEST_TO_VOTE 10 /* requests of a host in a minute */
#define ODD_SHARE 0.1     /* off its own speed, beyond chance */
#define ODD_MINUTES 60    /* for which a host with no peers is still taken to be odd */
#define SLOWEST_LEARNING 0.02
#define COLD_MINUTES 12 /* of a host on a release */
#define FAMILIAR_MINUTES 10
/* How far a host may be from the speed that it is taken to have. */
#define FAMILIAR_DEVIATION 0.015
#define STRANGER_DEVIATION 0.08

struct fp_host {
	double slowness[SPEEDS];
	int32_t first_minute, lessons;
	int32_t odd_until_minute;
	int64_t release_unix_us; /* when the latest of its releases began */
	int32_t joined_minute;   /* when it took that one up */

	/* On the release and in the minute at hand, as shares of what its peers took. */
	double requests, sums[SPEEDS], squares;
	bool is_cold, is_left_out;
};

struct visit {
	const struct fp_cell *cell;
	uint32_t host;
};

/* One release's share of a minute. */
struct round {
	struct fp_timeline *timeline;
	struct fp_rollout *rollout;
	int32_t minute;
	FP_ARRAY(struct visit) visits;
	FP_ARRAY(uint32_t) hosts;
	FP_ARRAY(double) votes;
};

static struct fp_host *host_at(const struct round *round, uint32_t position)
{
	return &round->timeline->hosts.items[position];
}

static bool gather(struct round *round, const struct fp_cells *cells)
{
	struct fp_timeline *timeline = round->timeline;

	fp_array_clear(&round->visits);
	fp_array_clear(&round->hosts);
	for (const struct fp_cell *cell = cells->items; cell < cells->items + cells->count;
	     cell++) {
		if (cell->release != round->rollout->id) {
			continue;
		}
		const uint32_t known = (uint32_t)timeline->hosts.count;
		const uint32_t at = fp_index_add(&timeline->host_index, cell->host, known);
		if (at == known) {
			fp_array_add(&timeline->hosts, (struct fp_host){{1, 1}, round->minute});
		}
		if (at == FP_NONE || timeline->hosts.failed) {
			return false;
		}
		if (host_at(round, at)->requests == 0) {
			fp_array_add(&round->hosts, at);
		}
		host_at(round, at)->requests += cell->requests;
		fp_array_add(&round->visits, (struct visit){cell, at});
	}
	return !round->visits.failed && !round->hosts.failed &&
	       fp_array_reserve(&round->votes, round->hosts.count);
}

/* Those that have just taken up the release, if others have had it for twice as long. */
static void find_cold_hosts(const struct round *round)
{
	const int64_t began_unix_us = round->rollout->first_unix_us;
	int32_t longest = 0;

	for (size_t i = 0; i < round->hosts.count; i++) {
		struct fp_host *host = host_at(round, round->hosts.items[i]);

		if (host->release_unix_us < began_unix_us) {
			host->release_unix_us = began_unix_us;
			host->joined_minute = round->minute;
		}
		longest = FP_MAX(longest, round->minute - host->joined_minute);
	}
	for (size_t i = 0; i < round->hosts.count; i++) {
		struct fp_host *host = host_at(round, round->hosts.items[i]);

		host->is_cold =
			host->release_unix_us == began_unix_us &&
			round->minute - host->joined_minute < FP_MIN(longest / 2, COLD_MINUTES);
	}
}

static bool may_vote(const struct fp_host *host)
{
	return host->requests >= FEWEST_TO_VOTE && !host->is_cold;
}

static void add_to_pools(const struct round *round)
{
	for (size_t i = 0; i < round->visits.count; i++) {
		const struct fp_cell *cell = round->visits.items[i].cell;
		const struct fp_host *host = host_at(round, round->visits.items[i].host);
		struct fp_cell *pool = &round->timeline->series.items[cell->series].pool;

		pool->requests += cell->requests;
		for (int gauge = 0; gauge < SPEEDS; gauge++) {
			pool->sums[gauge] += cell->sums[gauge] / host->slowness[gauge];
		}
	}
}

/* Route by route, so that a host which gets heavier routes does not seem slow. */
static void compare_hosts(const struct round *round)
{
	add_to_pools(round);
	for (size_t i = 0; i < round->visits.count; i++) {
		const struct fp_cell *cell = round->visits.items[i].cell;
		const struct fp_cell *pool = &round->timeline->series.items[cell->series].pool;
		struct fp_host *host = host_at(round, round->visits.items[i].host);

		for (int gauge = 0; gauge < SPEEDS; gauge++) {
			const double usual =
				pool->sums[gauge] / pool->requests * host->slowness[gauge];

			host->sums[gauge] += usual > 0 ? cell->sums[gauge] / usual : cell->requests;
			if (gauge == FP_MEASURE_TIME && usual > 0) {
				host->squares += cell->squares[gauge] / (usual * usual);
			}
		}
	}
	for (size_t i = 0; i < round->visits.count; i++) {
		round->timeline->series.items[round->visits.items[i].cell->series].pool =
			(struct fp_cell){0};
	}
}

static int ascending(const void *left, const void *right)
{
	return FP_COMPARE(*(const double *)left, *(const double *)right);
}

/* Sorts the paces of the hosts that had enough requests, and gives their median. */
static double vote(struct round *round, int gauge, bool with_odd)
{
	const double *votes = round->votes.items;

	round->votes.count = 0;
	for (size_t i = 0; i < round->hosts.count; i++) {
		const struct fp_host *host = host_at(round, round->hosts.items[i]);

		if (may_vote(host) && (with_odd || !host->is_left_out)) {
			round->votes.items[round->votes.count++] =
				host->sums[gauge] / host->requests;
		}
	}
	fp_array_sort(&round->votes, ascending);
	const size_t count = round->votes.count;
	return count > 0 ? (votes[count / 2] + votes[(count - 1) / 2]) / 2 : 1;
}

static void find_odd_hosts(struct round *round)
{
	const double median = vote(round, FP_MEASURE_TIME, true);
	/* Of two hosts that differ, it is the slower that has changed. */
	const double usual = round->votes.count == 2 ? round->votes.items[0] : median;

	for (size_t i = 0; i < round->hosts.count; i++) {
		struct fp_host *host = host_at(round, round->hosts.items[i]);
		const double pace = host->sums[FP_MEASURE_TIME] / host->requests;
		const double variance = fmax(host->squares / host->requests - pace * pace, 0);

		if (round->votes.count >= 2 && may_vote(host)) {
			const bool is_odd = fabs(pace - usual) >
			                    ODD_SHARE * usual + 3 * sqrt(variance / host->requests);
			host->odd_until_minute = is_odd ? round->minute + ODD_MINUTES : 0;
		}
		host->is_left_out = host->is_cold || round->minute < host->odd_until_minute;
	}
}

static void learn_speeds(struct round *round)
{
	for (int gauge = 0; gauge < SPEEDS; gauge++) {
		const double median = vote(round, gauge, false);

		for (size_t i = 0; round->votes.count > 0 && i < round->hosts.count; i++) {
			struct fp_host *host = host_at(round, round->hosts.items[i]);
			const double pace = host->sums[gauge] / host->requests / median;
			const double rate = fmax(1.0 / (2 + host->lessons), SLOWEST_LEARNING);

			if (may_vote(host) && pace > 0 && isfinite(pace)) {
				host->slowness[gauge] *= pow(pace, rate);
				host->lessons += gauge == SPEEDS - 1 && round->hosts.count > 1;
			}
		}
	}
}

static void weigh_hosts(const struct round *round, bool has_other_releases)
{
	const int32_t began = fp_minute_of(round->rollout->first_unix_us);
	double requests = 0;
	double variance = 0;
	uint32_t counted = 0;

	for (size_t i = 0; i < round->hosts.count; i++) {
		const struct fp_host *host = host_at(round, round->hosts.items[i]);
		const bool is_familiar = began - host->first_minute >= FAMILIAR_MINUTES;

		if (!host->is_left_out) {
			counted++;
			requests += host->requests;
			variance += pow(host->requests * (is_familiar ? FAMILIAR_DEVIATION
			                                              : STRANGER_DEVIATION),
			                2);
		}
	}
	if (requests > 0 && round->timeline->hosts.count > 1) {
		round->rollout->host_variance = variance / (requests * requests);
	}
	if (round->minute >= began && round->minute - began < FP_HOSTING_MINUTES) {
		round->rollout->hosting[round->minute - began] = (struct fp_hosting){
			(float)requests, (float)sqrt(round->rollout->host_variance),
			counted == 1 && (round->hosts.count > 1 || has_other_releases)};
	}
}

static struct fp_point *open_point(const struct round *round, struct fp_series *series)
{
	struct fp_point *last =
		series->points.count > 0 ? &series->points.items[series->points.count - 1] : NULL;

	if (last == NULL || last->minute != round->minute || last->release != round->rollout->id) {
		last = fp_array_extend(&series->points, 1);
		if (last != NULL) {
			*last = (struct fp_point){round->minute, round->rollout->id};
		}
	}
	return last;
}

static bool add_points(const struct round *round)
{
	for (size_t i = 0; i < round->visits.count; i++) {
		const struct fp_cell *cell = round->visits.items[i].cell;
		const struct fp_host *host = host_at(round, round->visits.items[i].host);

		if (host->is_left_out) {
			continue;
		}
		struct fp_point *point =
			open_point(round, &round->timeline->series.items[cell->series]);
		if (point == NULL) {
			return false;
		}
		point->requests += (float)cell->requests;
		for (int gauge = 0; gauge < FP_GAUGES; gauge++) {
			const double speed = gauge < SPEEDS ? 1 / host->slowness[gauge] : 1;

			point->sums[gauge] += (float)(cell->sums[gauge] * speed);
			point->squares[gauge] += (float)(cell->squares[gauge] * speed * speed);
			point->measured[gauge] +=
				(float)(gauge == FP_MEASURE_TIME ? cell->whole_us
			                                         : cell->sums[gauge]);
		}
	}
	return true;
}

static void learn_ceilings(struct fp_timeline *timeline, int32_t minute)
{
	for (size_t i = 0; i < timeline->series.count; i++) {
		struct fp_series *series = &timeline->series.items[i];
		size_t at = series->points.count;

		for (; at > 0 && series->points.items[at - 1].minute == minute; at--) {
			const struct fp_point *point = &series->points.items[at - 1];
			const double left =
				series->requests > 4 * FEWEST_FOR_CEILING ? CEILING_MEMORY : 1;

			series->requests = series->requests * left + point->requests;
			series->sum_us = series->sum_us * left + point->sums[FP_MEASURE_TIME];
			series->squares = series->squares * left + point->squares[FP_MEASURE_TIME];
		}
		if (at < series->points.count && series->requests >= FEWEST_FOR_CEILING) {
			const double mean_us = series->sum_us / series->requests;
			const double variance =
				series->squares / series->requests - mean_us * mean_us;

			series->ceiling_us =
				fmax(3 * mean_us,
			             mean_us + CEILING_DEVIATIONS * sqrt(fmax(variance, 0)));
		}
	}
}

bool fp_timeline_add(struct fp_timeline *timeline, int32_t minute, const struct fp_cells *cells,
                     bool is_final)
{
	struct round round = {timeline, .minute = minute};
	bool ok = true;

	if (timeline->hosts.count > FP_MAX_WATCHED_HOSTS) {
		fp_array_finish(&timeline->hosts);
		fp_index_finish(&timeline->host_index);
	}
	for (size_t i = 0; ok && i < timeline->rollouts.count; i++) {
		round.rollout = &timeline->rollouts.items[i];
		if (fp_minute_of(round.rollout->last_unix_us) < minute) {
			continue;
		}
		ok = gather(&round, cells);
		if (ok) {
			find_cold_hosts(&round);
			compare_hosts(&round);
			find_odd_hosts(&round);
			weigh_hosts(&round, round.visits.count < cells->count);
			ok = add_points(&round);
		}
		if (ok && is_final) {
			learn_speeds(&round);
		}
		for (size_t at = 0; at < round.hosts.count; at++) {
			struct fp_host *host = host_at(&round, round.hosts.items[at]);

			round.rollout->requests += is_final ? host->requests : 0;
			host->requests = host->squares = 0;
			memset(host->sums, 0, sizeof(host->sums));
		}
	}
	if (is_final) {
		learn_ceilings(timeline, minute);
	}
	fp_array_finish(&round.visits);
	fp_array_finish(&round.hosts);
	fp_array_finish(&round.votes);
	return ok;
}
