#include "server/store/migration.h"

#include <inttypes.h>
#include <uv.h>

#include "server/base/log.h"
#include "server/base/units.h"

#define PROGRESS_NS (10 * FP_SECOND_NS)

bool fp_schema_is_known(const char *kind, const char *name, int64_t version, int64_t known,
                        struct fp_error *error)
{
	return version <= known ||
	       fp_fail_as(error, FP_FAULT_INPUT,
	                  "the %s %s has the newer schema %" PRId64
	                  ", and this fleetprof knows only %" PRId64 ": upgrade it",
	                  kind, name, version, known);
}

void fp_migration_begin(struct fp_migration_log *log, const char *purpose)
{
	log->began_ns = log->logged_ns = uv_hrtime();
	fp_log(FP_LOG_INFO, "migrating the %s %s to schema %" PRId64 ": %s", log->kind, log->name,
	       log->version, purpose);
}

void fp_migration_progress(struct fp_migration_log *log, int64_t done, int64_t total)
{
	uint64_t now_ns = uv_hrtime();

	if (now_ns - log->logged_ns < PROGRESS_NS) {
		return;
	}
	log->logged_ns = now_ns;
	if (total > 0) {
		fp_log(FP_LOG_INFO, "migrating to schema %" PRId64 ": %.0f%% done", log->version,
		       100.0 * (double)done / (double)total);
	} else {
		fp_log(FP_LOG_INFO, "still migrating to schema %" PRId64, log->version);
	}
}

bool fp_migration_end(const struct fp_migration_log *log, bool ok, struct fp_error *error)
{
	if (!ok) {
		const struct fp_error cause = *error;
		return fp_fail_as(error, cause.fault,
		                  "cannot migrate the %s %s to schema %" PRId64
		                  " (the next start tries again): %s",
		                  log->kind, log->name, log->version, cause.message);
	}
	fp_log(FP_LOG_INFO, "migrated to schema %" PRId64 " in %.1f s", log->version,
	       (double)(uv_hrtime() - log->began_ns) / FP_SECOND_NS);
	return true;
}
