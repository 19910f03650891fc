#include "server/findings/watch.h"

#include <xxhash.h>

#include "proto/text.h"
#include "server/base/remote.h"

/* A cause that comes back this soon is the same finding, so it is not posted again. */
#define REOPEN_US (36 * FP_HOUR_US)

static const char *or_empty(const char *text)
{
	return text != NULL ? text : "";
}

static bool has_cause_of(const struct fp_finding *finding, const struct fp_symptom *symptom)
{
	const struct fp_symptom *lead = fp_finding_lead(finding);

	return lead->kind == symptom->kind && strcmp(lead->app, or_empty(symptom->app)) == 0 &&
	       strcmp(lead->cause, or_empty(symptom->cause)) == 0;
}

static struct fp_finding *find_latest(const struct fp_watch *watch,
                                      const struct fp_symptom *symptom)
{
	struct fp_finding *latest = NULL;

	for (size_t i = 0; i < watch->findings.count; i++) {
		struct fp_finding *finding = &watch->findings.items[i];

		if (has_cause_of(finding, symptom) &&
		    (latest == NULL || finding->raised_unix_us > latest->raised_unix_us)) {
			latest = finding;
		}
	}
	return latest;
}

static struct fp_symptom *find_route(const struct fp_finding *finding, const char *route)
{
	for (size_t i = 0; i < finding->symptoms.count; i++) {
		if (strcmp(finding->symptoms.items[i].route, or_empty(route)) == 0) {
			return &finding->symptoms.items[i];
		}
	}
	return NULL;
}

const struct fp_symptom *fp_watch_find(const struct fp_watch *watch,
                                       const struct fp_symptom *symptom)
{
	const struct fp_finding *finding = find_latest(watch, symptom);

	return finding != NULL && finding->closed_unix_us == 0 ? find_route(finding, symptom->route)
	                                                       : NULL;
}

/* It follows from the cause and its last finding alone, so any collector would give the same. */
static uint64_t next_id(const struct fp_symptom *symptom, const struct fp_finding *latest)
{
	const uint64_t seed = (latest != NULL ? latest->id : 0) + symptom->kind;

	return XXH3_64bits_withSeed(symptom->cause, strlen(symptom->cause),
	                            XXH3_64bits_withSeed(symptom->app, strlen(symptom->app), seed));
}

static size_t count_lasting(const struct fp_watch *watch, enum fp_finding_kind kind)
{
	size_t count = 0;

	for (size_t i = 0; i < watch->findings.count; i++) {
		const struct fp_finding *finding = &watch->findings.items[i];

		count += finding->closed_unix_us == 0 && fp_finding_lead(finding)->kind == kind;
	}
	return count;
}

static int costliest_first(const void *left, const void *right)
{
	const struct fp_symptom *a = left;
	const struct fp_symptom *b = right;
	const int order = FP_COMPARE(b->cost_us, a->cost_us);

	return order != 0 ? order : strcmp(a->route, b->route);
}

static void remove_symptom(struct fp_finding *finding, struct fp_symptom *symptom)
{
	const struct fp_symptom *end = finding->symptoms.items + --finding->symptoms.count;

	fp_buffer_finish(&symptom->memory);
	memmove(symptom, symptom + 1, (size_t)(end - symptom) * sizeof(*symptom));
}

/* Takes over `symptom`, for which the finding has room. */
static void put_symptom(struct fp_finding *finding, const struct fp_symptom *symptom)
{
	const size_t count = finding->symptoms.count;
	struct fp_symptom *old = find_route(finding, symptom->route);

	if (old != NULL) {
		remove_symptom(finding, old);
	}
	fp_array_add(&finding->symptoms, *symptom);
	fp_array_sort(&finding->symptoms, costliest_first);
	if (finding->symptoms.count > FP_MAX_FINDING_ROUTES) {
		remove_symptom(finding, finding->symptoms.items + FP_MAX_FINDING_ROUTES);
	}
	finding->has_changed |= finding->symptoms.count != count;
}

static void reopen(struct fp_finding *finding)
{
	while (finding->symptoms.count > 0) {
		remove_symptom(finding, finding->symptoms.items);
	}
	finding->closed_unix_us = 0;
	finding->is_withdrawn = false;
}

bool fp_watch_report(struct fp_watch *watch, const struct fp_symptom *symptom)
{
	struct fp_finding *finding = find_latest(watch, symptom);
	const bool lasts = finding != NULL && finding->closed_unix_us == 0;
	const struct fp_symptom *known = lasts ? find_route(finding, symptom->route) : NULL;
	struct fp_symptom seen = *symptom;
	struct fp_symptom copy;

	if (!lasts && count_lasting(watch, symptom->kind) >= FP_MAX_OPEN_FINDINGS) {
		return true;
	}
	seen.seen_unix_us = watch->now_unix_us;
	seen.since_unix_us = known != NULL                ? known->since_unix_us
	                     : symptom->since_unix_us > 0 ? symptom->since_unix_us
	                                                  : watch->now_unix_us;
	if (!fp_symptom_copy(&copy, &seen)) {
		return fp_fail(watch->error, "out of memory");
	}
	if (finding == NULL ||
	    (!lasts && watch->now_unix_us - finding->closed_unix_us > REOPEN_US)) {
		struct fp_finding raised = {.id = next_id(&copy, finding),
		                            .raised_unix_us = watch->now_unix_us};

		finding = fp_array_reserve(&raised.symptoms, 1)
		                  ? fp_array_extend(&watch->findings, 1)
		                  : NULL;
		if (finding != NULL) {
			*finding = raised;
		} else {
			fp_finding_finish(&raised);
		}
	}
	if (finding == NULL || !fp_array_reserve(&finding->symptoms, 1)) {
		fp_buffer_finish(&copy.memory);
		return fp_fail(watch->error, "out of memory");
	}
	if (!lasts) {
		reopen(finding);
	}
	put_symptom(finding, &copy);
	return true;
}

/* A closed finding keeps its last symptom, to have something to say. */
static void clear(struct fp_watch *watch, struct fp_finding *finding, struct fp_symptom *symptom,
                  bool withdrawn)
{
	finding->has_changed = true;
	if (finding->symptoms.count > 1) {
		remove_symptom(finding, symptom);
	} else {
		finding->closed_unix_us = watch->now_unix_us;
		finding->is_withdrawn = withdrawn;
	}
}

void fp_watch_clear(struct fp_watch *watch, const struct fp_symptom *symptom, bool withdrawn)
{
	struct fp_finding *finding = find_latest(watch, symptom);
	struct fp_symptom *known = finding != NULL && finding->closed_unix_us == 0
	                                   ? find_route(finding, symptom->route)
	                                   : NULL;

	if (known != NULL) {
		clear(watch, finding, known, withdrawn);
	}
}

void fp_watch_expire(struct fp_watch *watch, const struct fp_detector *detector)
{
	for (size_t i = 0; i < watch->findings.count; i++) {
		struct fp_finding *finding = &watch->findings.items[i];

		for (size_t at = finding->symptoms.count;
		     finding->closed_unix_us == 0 && at-- > 0;) {
			struct fp_symptom *symptom = &finding->symptoms.items[at];

			if (symptom->kind == detector->kind &&
			    watch->now_unix_us - symptom->seen_unix_us > detector->close_after_us) {
				clear(watch, finding, symptom, false);
			}
		}
	}
}

void fp_releases_finish(struct fp_releases *releases)
{
	fp_array_finish(&releases->all);
	fp_index_finish(&releases->index);
	fp_arena_finish(&releases->strings);
	releases->read_unix_us = 0;
}

void fp_link_add(struct fp_buffer *link, const char *key, const char *value)
{
	struct fp_buffer pattern = {0};

	for (; *value != '\0'; value++) {
		fp_write_format(&pattern, *value == '*' ? FP_PLAIN_STAR : "%c", *value);
	}
	link->failed |= fp_buffer_string(&pattern) == NULL;
	if (!link->failed) {
		fp_remote_write_parameter(link, key, fp_buffer_string(&pattern));
	}
	fp_buffer_finish(&pattern);
}
