#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/database_rescue.h"
#include "server/base/units.h"
#include "server/cli/client.h"
#include "server/ingest/relay/spool.h"
#include "server/store/sqlite/verify.h"

/* The user's own store if there is one, or else the packaged service's. */
static const char *find_store(const struct fp_arguments *arguments, char own[PATH_MAX],
                              struct fp_error *error)
{
	static const char packaged[] = FP_SERVICE_STATE "/" FP_DEFAULT_DB;

	if (fp_argument(arguments, "db") != NULL) {
		return fp_argument(arguments, "db");
	}
	if (!fp_state_path(arguments, FP_DEFAULT_DB, own, error)) {
		return NULL;
	}
	const bool named = fp_argument(arguments, "state") != NULL;
	return !named && access(own, F_OK) != 0 && access(packaged, F_OK) == 0 ? packaged : own;
}

static bool back_up(const char *path, const char *copy, struct fp_error *error)
{
	struct fp_store *store =
		fp_store_create(&(struct fp_store_config){.path = path}, FP_STORE_READ, error);
	bool ok = store != NULL && fp_store_backup(store, copy, error);
	struct fp_error cause;
	struct stat file;

	fp_store_destroy(store);
	if (!ok) {
		return false;
	}
	if (!fp_sqlite_verify(copy, &cause)) {
		return fp_fail(error, "%s was written, but fails its check: %s", copy,
		               cause.message);
	}
	if (stat(copy, &file) != 0) {
		return fp_fail(error, "cannot read %s: %m", copy);
	}
	printf("Copied %s to %s (%s).\n", path, copy, fp_format_size((double)file.st_size).text);
	return true;
}

static bool rescue(const char *path, const char *copy, struct fp_error *error)
{
	struct fp_rescued rescued = {0};

	if (!fp_database_rescue(path, copy, &rescued, error)) {
		return false;
	}
	/* A relay checks what is in its spool as it forwards it. */
	uint64_t removed = 0;
	if (rescued.application_id != FP_SPOOL_APPLICATION_ID &&
	    !fp_sqlite_repair(copy, rescued.gaps > 0, &removed, error)) {
		unlink(copy);
		return false;
	}
	printf("Rescued %s to %s. Unreadable stretches: %" PRIu64
	       ". Damaged rows left out: %" PRIu64 ".\n",
	       path, copy, rescued.gaps, removed);
	return true;
}

static int backup(const struct fp_arguments *arguments, struct fp_error *error)
{
	char own[PATH_MAX];
	const char *path = find_store(arguments, own, error);
	const bool rescuing = fp_argument(arguments, "rescue") != NULL;

	umask(S_IRWXG | S_IRWXO);
	return path != NULL && (rescuing ? rescue : back_up)(path, arguments->operands[0], error)
	               ? 0
	               : FP_EXIT_FAILED;
}

static const struct fp_option options[] = {
	{"db", "FILE", .help = "the store (default: in the state folder, or " FP_SERVICE_STATE ")"},
	{"rescue", .help = "copy what can still be read from a damaged store or spool"},
	{"state", "DIR", .help = FP_STATE_HELP},
	{0},
};

const struct fp_command fp_command_backup = {
	.name = "backup",
	.operands = "FILE",
	.summary = "make a consistent copy of a SQLite store, even a live one",
	.details = "Run it on the collector's machine. FILE must not exist yet. To restore, give\n"
		   "the copy to \"fleetprof serve --db\". It fails if the copy has any damage.\n",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.run = backup,
};
