#include "server/findings/regression/explain.h"

#include <math.h>

#include "proto/lines.h"
#include "server/analysis/diff/causes.h"
#include "server/analysis/report/statements.h"
#include "server/base/remote.h"
#include "server/findings/evidence.h"
#include "server/store/rows.h"

/* The least share of the added time that a function or a query must have to be named. */
#define FUNCTION_SHARE 0.3
#define QUERY_SHARE 0.5

struct inquiry {
	struct fp_watch *watch;
	const struct fp_regression *regression;
	struct fp_subject subjects[FP_SIDE_COUNT];
	struct fp_builder trees[FP_SIDE_COUNT];
	struct fp_stratified_pair pair;
	struct fp_symptom symptom; /* it borrows from the above */
};

static double added_us(const struct inquiry *inquiry)
{
	return inquiry->symptom.after - inquiry->symptom.before;
}

/* A function's own work, or its calls of one other. */
struct part {
	uint64_t callee; /* 0 for its own work */
	double change_ns;
	double line_ns; /* of the later side's heaviest line */
	uint32_t line;
};

FP_NAMED_ARRAY(parts, struct part);

static void add_site(struct parts *parts, const struct part *site)
{
	size_t i = 0;

	while (i < parts->count && parts->items[i].callee != site->callee) {
		i++;
	}
	if (i == parts->count) {
		fp_array_add(parts, *site);
		return;
	}
	struct part *part = &parts->items[i];
	part->change_ns += site->change_ns;
	if (site->line_ns > part->line_ns) {
		part->line_ns = site->line_ns;
		part->line = site->line;
	}
}

static bool add_parts(struct parts *parts, const struct fp_profile *tree, uint64_t function,
                      enum fp_side side, struct fp_error *error)
{
	struct fp_sites sites;
	bool ok = fp_check(error, fp_sites_init(&sites, tree), "cannot find the line");
	double *values = ok ? fp_array_create(sites.part_count, sizeof(*values), error) : NULL;
	double *sums = ok ? fp_array_create(sites.all.count, sizeof(*sums), error) : NULL;

	ok = values != NULL && sums != NULL;
	if (ok) {
		fp_sites_values(&sites, FP_METRIC_WALL_NS, values);
		for (uint32_t part = 1; part < sites.part_count; part++) {
			sums[sites.site_of[part]] += values[part] / fp_profile_requests(tree);
		}
	}
	for (size_t i = 0; ok && i < sites.all.count; i++) {
		const struct fp_site *site = &sites.all.items[i];
		struct part part = {site->callee != FP_NONE ? tree->frames[site->callee].id : 0,
		                    side == FP_AFTER ? sums[i] : -sums[i]};

		if (side == FP_AFTER && site->line != 0) {
			part.line_ns = sums[i];
			part.line = site->line;
		}
		if (tree->frames[site->frame].id == function) {
			add_site(parts, &part);
		}
	}
	free(values);
	free(sums);
	fp_sites_finish(&sites);
	return ok && fp_check_buffer(error, parts);
}

/* An edit moves lines, so the sides are matched by what the function calls. */
static bool find_line(struct inquiry *inquiry, const struct fp_frame *function)
{
	struct fp_error *error = inquiry->watch->error;
	struct parts parts = {0};
	const bool ok =
		add_parts(&parts, &inquiry->trees[FP_AFTER].profile, function->id, FP_AFTER,
	                  error) &&
		add_parts(&parts, inquiry->pair.sides[FP_BEFORE], function->id, FP_BEFORE, error);
	double most_ns = 0;

	inquiry->symptom.line = function->line;
	for (size_t i = 0; i < parts.count; i++) {
		if (parts.items[i].change_ns > most_ns && parts.items[i].line != 0) {
			most_ns = parts.items[i].change_ns;
			inquiry->symptom.line = parts.items[i].line;
		}
	}
	fp_array_finish(&parts);
	return ok;
}

static bool find_function(struct inquiry *inquiry)
{
	struct fp_causes causes;

	if (!fp_causes_find(&causes, &inquiry->pair.whole, added_us(inquiry),
	                    inquiry->watch->error)) {
		return false;
	}
	for (const struct fp_cause *cause = causes.items; cause < causes.items + causes.count;
	     cause++) {
		if (cause->change_us >= FUNCTION_SHARE * added_us(inquiry) &&
		    (cause->significance == FP_SIGNIFICANT || !inquiry->regression->may_be_host)) {
			inquiry->symptom.function = cause->frame->name;
			inquiry->symptom.file = cause->frame->file;
			return find_line(inquiry, cause->frame);
		}
	}
	return true;
}

static double query_us(const struct fp_profile *tree, const char *text)
{
	double sum_ns = 0;

	for (uint32_t i = 0; i < tree->span_count; i++) {
		sum_ns += strcmp(tree->spans[i].text, text) == 0 ? tree->spans[i].wall_ns : 0;
	}
	return sum_ns / FP_NS_PER_US / fp_profile_requests(tree);
}

static bool find_query(struct inquiry *inquiry)
{
	const struct fp_profile *after = &inquiry->trees[FP_AFTER].profile;
	const struct fp_statement *worst = NULL;
	struct fp_statements statements;
	const bool ok = fp_statements_init(&statements, after, false, inquiry->watch->error);
	double most_us = QUERY_SHARE * added_us(inquiry);

	for (uint32_t i = 0; ok && i < statements.count; i++) {
		const struct fp_statement *row = &statements.rows[i];

		if (row->worst->kind != FP_SPAN_BLOCK &&
		    row->wall_ns / FP_NS_PER_US / fp_profile_requests(after) > most_us / 2) {
			const double change_us =
				query_us(after, row->worst->text) -
				query_us(inquiry->pair.sides[FP_BEFORE], row->worst->text);

			worst = change_us > most_us ? row : worst;
			most_us = fmax(most_us, change_us);
		}
	}
	if (worst != NULL) {
		inquiry->symptom.query = worst->worst->text;
	}
	if (worst != NULL && inquiry->symptom.function == NULL) {
		inquiry->symptom.function = worst->caller->name;
		inquiry->symptom.file = worst->file;
		inquiry->symptom.line = worst->line;
	}
	fp_statements_finish(&statements);
	return ok;
}

static bool search_trees(struct inquiry *inquiry)
{
	struct fp_profile *before = &inquiry->trees[FP_BEFORE].profile;
	struct fp_profile *after = &inquiry->trees[FP_AFTER].profile;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_profile *tree = &inquiry->trees[side].profile;

		if (!fp_subject_tree(inquiry->watch, &inquiry->subjects[side], side == FP_AFTER,
		                     &inquiry->trees[side])) {
			return false;
		}
		if (fp_profile_requests(tree) == 0 || tree->self[FP_METRIC_WALL_NS] == NULL) {
			return true;
		}
	}
	/* Or else the function that takes longest would be blamed for the load or the host. */
	before->counters[FP_COUNTER_REQUESTS] /=
		inquiry->regression->drift *
		(inquiry->regression->may_be_host ? inquiry->symptom.after / inquiry->symptom.before
	                                          : 1);
	return fp_stratified_pair_init(&inquiry->pair, &(struct fp_source){fp_feed_tree, before},
	                               &(struct fp_source){fp_feed_tree, after},
	                               inquiry->watch->error) &&
	       find_function(inquiry) &&
	       (inquiry->symptom.measure != FP_MEASURE_TIME || find_query(inquiry));
}

static struct fp_short_text figure(const struct fp_symptom *symptom, double value)
{
	return symptom->measure == FP_MEASURE_MEMORY ? fp_format_size(value)
	                                             : fp_format_duration(value * FP_NS_PER_US);
}

static void write_sentence(const struct inquiry *inquiry, struct fp_buffer *out)
{
	static const char *const verbs[FP_GAUGES] = {"is", "uses", "uses"};
	static const char *const changes[FP_GAUGES] = {"slower", "more CPU", "more memory"};
	const struct fp_symptom *symptom = &inquiry->symptom;

	fp_write_format(out, "%s %s %.0f%% %s", fp_route_title(symptom->app, symptom->route),
	                verbs[symptom->measure], 100 * (symptom->after / symptom->before - 1),
	                changes[symptom->measure]);
	if (symptom->release != NULL && *symptom->release != '\0') {
		fp_write_format(out, " since release %s", symptom->release);
	} else {
		fp_write_format(out, " since %.5s UTC, with no release",
		                strchr(fp_format_time(symptom->since_unix_us).text, 'T') + 1);
	}
	fp_write_format(out, " (%s to %s%s)", figure(symptom, symptom->before).text,
	                figure(symptom, symptom->after).text,
	                inquiry->regression->drift != 1 ? ", allowing for load and hosts" : "");
	if (symptom->query != NULL) {
		fp_write_format(out, ", because of \"%.120s%s\" in ", symptom->query,
		                strlen(symptom->query) > 120 ? "..." : "");
	} else if (symptom->function != NULL) {
		fp_write_text(out, ", because of ");
	}
	fp_symptom_write_place(symptom, out);
}

static void write_link(const struct inquiry *inquiry, struct fp_buffer *out)
{
	static const char *const options[FP_SIDE_COUNT] = {"@before", "@after"};
	struct fp_buffer text = {0};

	fp_write_text(out, "#/compare");
	for (int side = 0; side < FP_SIDE_COUNT && !out->failed; side++) {
		fp_buffer_clear(&text);
		fp_subject_write(&inquiry->subjects[side], &text);
		out->failed |= fp_buffer_string(&text) == NULL;
		if (!out->failed) {
			fp_remote_write_parameter(out, options[side], fp_buffer_string(&text));
		}
	}
	fp_buffer_finish(&text);
}

/*
 * The cause of a finding that began with this symptom, if the two can't be told apart: they have
 * the same function or query, or this has none, or the whole app is slower.
 */
static const char *find_kin(const struct inquiry *inquiry)
{
	const struct fp_findings *findings = &inquiry->watch->findings;
	const struct fp_symptom *symptom = &inquiry->symptom;

	for (size_t i = 0; i < findings->count; i++) {
		const struct fp_symptom *lead = fp_finding_lead(&findings->items[i]);

		if (findings->items[i].closed_unix_us == 0 && lead->kind == FP_FINDING_REGRESSION &&
		    (lead->measure == FP_MEASURE_MEMORY) ==
		            (symptom->measure == FP_MEASURE_MEMORY) &&
		    strcmp(lead->app, symptom->app) == 0 &&
		    llabs(lead->since_unix_us - symptom->since_unix_us) < 10 * FP_MINUTE_US &&
		    strcmp(lead->release, symptom->release != NULL ? symptom->release : "") == 0 &&
		    (inquiry->regression->is_app_wide || symptom->function == NULL ||
		     strcmp(lead->function, symptom->function) == 0 ||
		     (symptom->query != NULL && strcmp(lead->query, symptom->query) == 0))) {
			return lead->cause;
		}
	}
	return NULL;
}

static void write_cause(const struct inquiry *inquiry, struct fp_buffer *out)
{
	const struct fp_symptom *symptom = &inquiry->symptom;
	const char *kin = find_kin(inquiry);

	if (kin != NULL) {
		fp_write_text(out, kin);
		return;
	}
	fp_write_format(out, "%s of %s in ",
	                symptom->measure == FP_MEASURE_MEMORY ? "memory" : "time",
	                symptom->release != NULL ? symptom->release : "");
	fp_write_text(out, symptom->function != NULL          ? symptom->function
	                   : inquiry->regression->is_app_wide ? ""
	                                                      : symptom->route);
}

bool fp_regression_raise(struct fp_watch *watch, const struct fp_regression *regression)
{
	struct inquiry inquiry = {watch, regression};
	struct fp_buffer cause = {0};
	struct fp_buffer sentence = {0};
	struct fp_buffer link = {0};

	inquiry.symptom = (struct fp_symptom){
		.kind = FP_FINDING_REGRESSION,
		.app = regression->timeline->app,
		.route = regression->series->route,
		.detail = regression->series->variant,
		.release = regression->releases[FP_AFTER],
		.measure = regression->measure,
		.before = regression->means[FP_BEFORE],
		.after = regression->means[FP_AFTER],
		.cost_us = regression->cost_us,
		.since_unix_us = regression->since_unix_us,
	};
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		inquiry.subjects[side] = (struct fp_subject){
			inquiry.symptom.app, inquiry.symptom.route, regression->releases[side],
			regression->sides[side].from * FP_MINUTE_US,
			regression->sides[side].to * FP_MINUTE_US};
	}
	/* Samples do not say which function took the memory. */
	bool ok = regression->measure == FP_MEASURE_MEMORY || search_trees(&inquiry);
	if (ok && (inquiry.symptom.function != NULL || !regression->may_be_host)) {
		write_cause(&inquiry, &cause);
		write_sentence(&inquiry, &sentence);
		write_link(&inquiry, &link);
		inquiry.symptom.cause = fp_buffer_string(&cause);
		sentence.failed |= cause.failed;
		ok = fp_watch_report_written(watch, &inquiry.symptom, &sentence, &link);
	}
	fp_buffer_finish(&cause);
	fp_stratified_pair_finish(&inquiry.pair);
	fp_builder_finish(&inquiry.trees[FP_BEFORE]);
	fp_builder_finish(&inquiry.trees[FP_AFTER]);
	return ok;
}
