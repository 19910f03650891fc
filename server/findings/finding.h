/*
 * A finding is one cause of trouble in one app. It has a symptom for each route that suffers from
 * it, and speaks with the words of the costliest. See docs/findings.md.
 */
#ifndef FP_SERVER_FINDINGS_FINDING_H
#define FP_SERVER_FINDINGS_FINDING_H

#include "proto/array.h"
#include "server/base/cjson.h"

/* The numbers of both enums are stored. */
enum fp_finding_kind {
	FP_FINDING_REGRESSION,
	FP_FINDING_ERRORS,
	FP_FINDING_N_PLUS_ONE,
	FP_FINDING_LEAK,
	FP_FINDING_SETUP,
	FP_FINDING_KIND_COUNT,
};

/* What `before` and `after` are. */
enum fp_measure {
	FP_MEASURE_TIME,     /* microseconds for each request */
	FP_MEASURE_CPU,      /* the same */
	FP_MEASURE_MEMORY,   /* bytes */
	FP_MEASURE_FAILURES, /* the share of the requests, from 0 to 1 */
	FP_MEASURE_COUNT,
};

extern const char *const fp_finding_kind_names[FP_FINDING_KIND_COUNT];

/* One cause on one route. A detector may leave out any string: it is then "". */
struct fp_symptom {
	enum fp_finding_kind kind;
	const char *app;
	const char *cause; /* any text; with the kind and the app, it tells findings apart */

	const char *route;
	const char *detail;  /* anything that its detector must remember */
	const char *release; /* that brought it, and so fails its verdict */
	const char *function, *file, *query;
	uint32_t line;
	enum fp_measure measure;
	double before, after; /* NAN if not known */
	double cost_us;       /* lost in an hour, over all the route's requests */
	int64_t since_unix_us;
	const char *sentence; /* with no full stop */
	const char *link;     /* a place in the viewer, such as "#/route?route=%2Fcart" */

	/* Set by the watcher. */
	int64_t seen_unix_us;
	struct fp_buffer memory; /* which the strings of a stored one point into */
};

struct fp_finding {
	uint64_t id;
	int64_t raised_unix_us;
	int64_t closed_unix_us; /* 0 while it lasts */
	bool is_withdrawn; /* it went away under the release that it named, which is thus cleared */
	FP_ARRAY(struct fp_symptom) symptoms; /* the costliest first; never empty */

	/* Stored apart from the rest, since any collector may set them. */
	bool is_dismissed, is_posted;

	/* For the watcher. */
	bool has_changed;
	int64_t saved_unix_us;
};

FP_NAMED_ARRAY(fp_findings, struct fp_finding);

void fp_finding_finish(struct fp_finding *finding);
void fp_findings_finish(struct fp_findings *findings);

/* NULL if there is none. */
struct fp_finding *fp_findings_find(const struct fp_findings *findings, uint64_t id);

/* Open ones first, and then by cost. */
void fp_findings_rank(struct fp_findings *findings);

/* The costliest symptom. */
static inline const struct fp_symptom *fp_finding_lead(const struct fp_finding *finding)
{
	return finding->symptoms.items;
}

/* The costliest symptom that a release brought, or NULL. */
const struct fp_symptom *fp_finding_blame(const struct fp_finding *finding, const char *release);

/* "dismissed", or else "closed", or else "open". */
const char *fp_finding_state(const struct fp_finding *finding);

static inline bool fp_finding_is_open(const struct fp_finding *finding)
{
	return finding->closed_unix_us == 0 && !finding->is_dismissed;
}

struct fp_finding_id_text {
	char text[17];
};

struct fp_finding_id_text fp_finding_id_format(uint64_t id);
bool fp_finding_id_parse(const char *text, uint64_t *id);

/* A row of GET /api/findings. `viewer_url` has no final slash. */
cJSON *fp_finding_json(const struct fp_finding *finding, const char *viewer_url);

/* Makes `copy` own its strings, which are cut to their limit. False if out of memory. */
bool fp_symptom_copy(struct fp_symptom *copy, const struct fp_symptom *symptom);

void fp_finding_encode(const struct fp_finding *finding, struct fp_buffer *out);

/* Fills a zeroed finding. If the bytes are corrupt, it fails and leaves it zeroed. */
bool fp_finding_decode(struct fp_finding *finding, struct fp_bytes encoded);

#endif
