/* The part of a diff that leads: each route's response time, and the functions that explain it. */
#include <math.h>
#include <stdio.h>

#include "server/analysis/diff/diff.h"
#include "server/analysis/json.h"
#include "server/analysis/quantity.h"

/* Each takes a walk over the route's trees. */
#define MOST_ROUTES_EXPLAINED 20

#define NOTABLE_SHARE_AFTER_RESPONSE 0.1

static void write_figure(struct fp_buffer *json, const char *name, const struct fp_figure *figure)
{
	fp_json_raw(json, name, "{");
	fp_json_number(json, "before_us", figure->us[FP_BEFORE]);
	fp_json_number(json, "after_us", figure->us[FP_AFTER]);
	fp_json_number(json, "change_us", fp_figure_change(figure));
	fp_json_raw(json, "significant", fp_significance_json[figure->significance]);
	fp_write_u8(json, '}');
}

static enum fp_significance significance_of(const struct fp_route_change *change)
{
	return fp_route_change_proof(change) != NULL ? FP_SIGNIFICANT : change->mean.significance;
}

static void write_latency(struct fp_buffer *json, const struct fp_route_change *change)
{
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		fp_json_number(json, fp_side_names[side], round(change->requests[side]));
	}
	write_figure(json, "mean", &change->mean);
	for (size_t p = 0; p < FP_TIMING_PERCENTILES; p++) {
		char name[16];

		(void)snprintf(name, sizeof(name), "p%u", fp_timing_percents[p]);
		write_figure(json, name, &change->percentiles[p]);
	}
	fp_json_number(json, "noise_us", change->noise_us);
	fp_json_bool(json, "estimated", change->is_estimate);
	fp_json_raw(json, "significant", fp_significance_json[significance_of(change)]);
}

/* The change that is to be explained: none if it is noise. */
static double known_change_us(const struct fp_route_change *change)
{
	const struct fp_figure *proof = fp_route_change_proof(change);
	double mean_us = fp_figure_change(&change->mean);

	if (proof != NULL) {
		return mean_us * fp_figure_change(proof) > 0 ? mean_us : fp_figure_change(proof);
	}
	return change->mean.significance == FP_NOT_JUDGED && !isnan(mean_us) ? mean_us : 0;
}

static void note_time_after_response(const struct fp_route_change *all, cJSON *answer)
{
	const double *us = all->after_response_us;

	if (fmax(us[FP_BEFORE], us[FP_AFTER]) >
	    NOTABLE_SHARE_AFTER_RESPONSE * all->mean.us[FP_BEFORE]) {
		fp_answer_note(
			answer,
			"Requests ran on once they had answered: %s before, and %s after. That "
			"time is in the functions, but not in the response times.",
			fp_quantity(us[FP_BEFORE], "us").text,
			fp_quantity(us[FP_AFTER], "us").text);
	}
}

bool fp_diff_routes(const struct fp_route_changes *changes,
                    const struct fp_stratified_pair *stratified, struct fp_causes *causes,
                    cJSON *answer, struct fp_error *error)
{
	struct fp_buffer latency = {0};
	struct fp_buffer routes = {0};
	struct fp_buffer list = {0};
	bool ok = fp_causes_find(causes, &stratified->whole, known_change_us(&changes->all), error);

	fp_write_u8(&latency, '{');
	write_latency(&latency, &changes->all);
	fp_write_u8(&latency, '}');
	fp_write_u8(&routes, '[');
	for (size_t i = 0; ok && i < changes->routes.count; i++) {
		const struct fp_route_change *route = &changes->routes.items[i];
		const struct fp_stratum *stratum =
			i < MOST_ROUTES_EXPLAINED && fp_route_change_proof(route) != NULL
				? fp_stratified_pair_find(stratified, route->route)
				: NULL;
		struct fp_causes own = {0};

		ok = stratum == NULL ||
		     fp_causes_find(&own, stratum, known_change_us(route), error);
		fp_json_raw(&routes, NULL, "{");
		fp_json_text(&routes, "route", route->route);
		fp_json_number(&routes, "weight", route->weight);
		write_latency(&routes, route);
		fp_causes_write(&own, &routes, "causes");
		fp_write_u8(&routes, '}');
	}
	fp_write_u8(&routes, ']');
	fp_causes_write(causes, &list, NULL);
	note_time_after_response(&changes->all, answer);
	ok &= fp_json_attach(answer, "latency", &latency, error);
	ok &= fp_json_attach(answer, "routes", &routes, error);
	ok &= fp_json_attach(answer, "causes", &list, error);
	return ok;
}
