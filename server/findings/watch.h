/*
 * What detectors share, and the life of a finding. It belongs to one thread, and has no clock.
 *
 * A detector reports each symptom that it sees, at every look. Those with one cause become one
 * finding. A symptom goes when its detector clears it, or has not reported it for a while, and the
 * finding closes with its last symptom.
 */
#ifndef FP_SERVER_FINDINGS_WATCH_H
#define FP_SERVER_FINDINGS_WATCH_H

#include "server/findings/finding.h"
#include "server/store/query/query.h"

struct fp_journal;

struct fp_seen_release {
	const char *app, *name;
	struct fp_sums sums;
};

/* The sampled requests of the last day, by release. Zeroed, it is empty. */
struct fp_releases {
	FP_ARRAY(struct fp_seen_release) all; /* by app, and then by first sight */
	int64_t read_unix_us;
	struct fp_index index;
	struct fp_arena strings;
};

void fp_releases_finish(struct fp_releases *releases);

struct fp_watch {
	struct fp_store *store; /* for reading */
	struct fp_journal *journal;
	int64_t now_unix_us;
	struct fp_error *error;
	struct fp_findings findings; /* reporting may move them; their marks are not kept fresh */
	struct fp_releases releases; /* see evidence.h */
};

/* To add one, declare it below and list it in watcher.c. */
struct fp_detector {
	enum fp_finding_kind kind;
	int64_t every_us;
	int64_t close_after_us; /* without a report */
	/* `*memory` is the detector's own, and NULL at first. A failed look closes nothing. */
	bool (*look)(struct fp_watch *watch, void **memory);
	void (*forget)(void *memory); /* frees that; NULL if it keeps none */
};

extern const struct fp_detector fp_errors_detector, fp_leak_detector, fp_n_plus_one_detector,
	fp_regression_detector, fp_setup_detector;

/* The symptom with the same kind, app, cause and route, if it lasts. A report may move it. */
const struct fp_symptom *fp_watch_find(const struct fp_watch *watch,
                                       const struct fp_symptom *symptom);

/* Copies the symptom. It replaces one with the same kind, app, cause and route. */
bool fp_watch_report(struct fp_watch *watch, const struct fp_symptom *symptom);

/*
 * Says that a symptom has gone. It is `withdrawn` if the release that it names still runs, and so
 * was not at fault.
 */
void fp_watch_clear(struct fp_watch *watch, const struct fp_symptom *symptom, bool withdrawn);

/* Clears the symptoms that a detector has not reported for too long. */
void fp_watch_expire(struct fp_watch *watch, const struct fp_detector *detector);

/* Appends a label and its exact value to a link such as "#/route". */
void fp_link_add(struct fp_buffer *link, const char *key, const char *value);

#endif
