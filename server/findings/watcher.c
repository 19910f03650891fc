#include "server/findings/watcher.h"

#include "server/base/log.h"
#include "server/base/periodic_task.h"
#include "server/findings/storage.h"
#include "server/findings/watch.h"

#define REST_MS 2000
/* How stale the stored figures of a finding may be, while its routes stay the same. */
#define REFRESH_US FP_MINUTE_US
#define KEEP_CLOSED_US (30 * FP_DAY_US)

static const struct fp_detector *const detectors[] = {
	&fp_setup_detector,
	&fp_errors_detector,
	&fp_leak_detector,
	&fp_n_plus_one_detector,
	&fp_regression_detector, /* last, since it says that a release has passed */
	NULL,
};

struct fp_watcher {
	struct fp_periodic_task task;
	const struct fp_store_config *config;
	struct fp_watch watch;
	bool is_leading; /* so `watch` has the stored findings */
	struct {
		void *memory;
		int64_t looked_unix_us;
	} of[FP_COUNT_OF(detectors)];
};

static void step_down(struct fp_watcher *watcher)
{
	for (size_t i = 0; detectors[i] != NULL; i++) {
		if (watcher->of[i].memory != NULL) {
			detectors[i]->forget(watcher->of[i].memory);
		}
	}
	memset(watcher->of, 0, sizeof(watcher->of));
	fp_findings_finish(&watcher->watch.findings);
	fp_releases_finish(&watcher->watch.releases);
	watcher->is_leading = false;
}

static bool take_over(struct fp_watcher *watcher)
{
	struct fp_watch *watch = &watcher->watch;

	step_down(watcher);
	if (watch->store == NULL) {
		watch->store = fp_store_create(watcher->config, FP_STORE_READ, watch->error);
	}
	watcher->is_leading = watch->store != NULL &&
	                      fp_findings_load(watch->store, &watch->findings, watch->error);
	return watcher->is_leading;
}

static bool is_stale(const struct fp_finding *finding)
{
	for (size_t i = 0; finding->closed_unix_us == 0 && i < finding->symptoms.count; i++) {
		if (finding->symptoms.items[i].seen_unix_us - finding->saved_unix_us >=
		    REFRESH_US) {
			return true;
		}
	}
	return finding->has_changed;
}

static bool save(struct fp_watch *watch)
{
	struct fp_findings *findings = &watch->findings;

	for (size_t i = findings->count; i-- > 0;) {
		struct fp_finding *finding = &findings->items[i];

		if (finding->closed_unix_us != 0 &&
		    (watch->now_unix_us - finding->closed_unix_us > KEEP_CLOSED_US ||
		     findings->count > FP_MAX_FINDINGS)) {
			if (!fp_finding_forget(watch->journal, finding->id, watch->error)) {
				return false;
			}
			fp_finding_finish(finding);
			*finding = findings->items[--findings->count];
		} else if (is_stale(finding)) {
			if (!fp_finding_save(watch->journal, finding, watch->error)) {
				return false;
			}
			finding->has_changed = false;
			finding->saved_unix_us = watch->now_unix_us;
		}
	}
	return true;
}

bool fp_watcher_look(struct fp_watcher *watcher, int64_t now_unix_us, struct fp_error *error)
{
	struct fp_watch *watch = &watcher->watch;
	struct fp_error own;

	watch->error = &own;
	watch->now_unix_us = now_unix_us;
	bool ok = watcher->is_leading || take_over(watcher);
	if (!ok) {
		*error = own;
	}
	for (size_t i = 0; watcher->is_leading && detectors[i] != NULL; i++) {
		if (llabs(now_unix_us - watcher->of[i].looked_unix_us) < detectors[i]->every_us) {
			continue;
		}
		watcher->of[i].looked_unix_us = now_unix_us;
		const bool has_looked = detectors[i]->look(watch, &watcher->of[i].memory);
		if (has_looked) {
			fp_watch_expire(watch, detectors[i]);
		}
		if (!save(watch) || !has_looked) {
			ok = false;
			*error = own;
		}
	}
	watch->error = NULL;
	return ok;
}

static uint64_t run(void *context)
{
	struct fp_watcher *watcher = context;
	struct fp_journal_stats stats;
	struct fp_error error = {0};

	fp_journal_stats(watcher->watch.journal, &stats);
	if (!stats.is_leading) {
		step_down(watcher);
	} else if (*stats.problem == '\0' && !fp_watcher_look(watcher, fp_now_unix_us(), &error)) {
		fp_log(FP_LOG_WARNING, "cannot look for findings: %s", error.message);
	}
	return REST_MS;
}

struct fp_watcher *fp_watcher_create(struct fp_journal *journal,
                                     const struct fp_store_config *store, struct fp_error *error)
{
	struct fp_watcher *watcher = calloc(1, sizeof(*watcher));

	if (watcher == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot start to look for findings");
		return NULL;
	}
	watcher->config = store;
	watcher->watch.journal = journal;
	return watcher;
}

bool fp_watcher_start(struct fp_watcher *watcher, struct fp_error *error)
{
	return fp_periodic_task_start(&watcher->task, run, watcher, error);
}

void fp_watcher_destroy(struct fp_watcher *watcher)
{
	if (watcher != NULL) {
		fp_periodic_task_stop(&watcher->task);
		step_down(watcher);
		fp_store_destroy(watcher->watch.store);
		free(watcher);
	}
}
