#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/units.h"
#include "server/cli/client.h"
#include "server/store/store.h"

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

static int backup(const struct fp_arguments *arguments, struct fp_error *error)
{
	const char *copy = arguments->operands[0];
	char own[PATH_MAX];
	const struct fp_store_config config = {.path = find_store(arguments, own, error)};

	umask(S_IRWXG | S_IRWXO);
	struct fp_store *store =
		config.path == NULL ? NULL : fp_store_create(&config, FP_STORE_READ, error);
	if (store == NULL) {
		return FP_EXIT_FAILED;
	}
	struct stat file;
	const bool ok = fp_store_backup(store, copy, error) &&
	                (stat(copy, &file) == 0 || fp_fail(error, "cannot read %s: %m", copy));
	fp_store_destroy(store);
	if (!ok) {
		return FP_EXIT_FAILED;
	}
	printf("Copied %s to %s (%s).\n", config.path, copy,
	       fp_format_size((double)file.st_size).text);
	return 0;
}

static const struct fp_option options[] = {
	{"db", "FILE", .help = "the store (default: in the state folder, or " FP_SERVICE_STATE ")"},
	{"state", "DIR", .help = FP_STATE_HELP},
	{0},
};

const struct fp_command fp_command_backup = {
	.name = "backup",
	.operands = "FILE",
	.summary = "make a consistent copy of a SQLite store, even a live one",
	.details = "Run it on the collector's machine. FILE must not exist yet. To restore, give\n"
		   "the copy to \"fleetprof serve --db\".\n",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.run = backup,
};
