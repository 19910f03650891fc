#include "server/store/copy.h"

#include <stdio.h>
#include <unistd.h>

#include "server/cli/command.h"

/* A terminal gets one line that changes, and a log a line for each tenth. */
static void show_progress(void *context, uint64_t done_bytes, uint64_t all_bytes)
{
	int *shown_percent = context;
	int percent = all_bytes > 0 ? (int)(100 * done_bytes / all_bytes) : 100;
	bool terminal = isatty(STDERR_FILENO);

	if (terminal ? percent != *shown_percent : percent / 10 != *shown_percent / 10) {
		(void)fprintf(stderr, "%3d%% of %s%c", percent,
		              fp_format_size((double)all_bytes).text,
		              terminal && percent < 100 ? '\r' : '\n');
	}
	*shown_percent = percent;
}

static int copy(const struct fp_arguments *arguments, struct fp_error *error)
{
	const struct fp_store_config file = {.path = arguments->operands[0]};
	const struct fp_store_config clickhouse = {.clickhouse_url =
	                                                   fp_argument(arguments, "clickhouse")};
	int shown_percent = -10;

	if (clickhouse.clickhouse_url == NULL) {
		fp_fail(error, "say where to copy it, with --clickhouse URL");
		return FP_EXIT_USAGE;
	}
	if (access(file.path, F_OK) != 0) {
		fp_fail(error, "cannot open the store %s: %m", file.path);
		return FP_EXIT_FAILED;
	}
	struct fp_store *from = fp_store_create(&file, FP_STORE_WRITE, error);
	struct fp_store *to =
		from == NULL ? NULL : fp_store_create(&clickhouse, FP_STORE_WRITE, error);
	bool ok = to != NULL && fp_store_copy(from, to, show_progress, &shown_percent, error);

	fp_store_destroy(from);
	fp_store_destroy(to);
	if (ok) {
		printf("Copied %s into ClickHouse.\n", file.path);
	}
	return ok ? 0 : FP_EXIT_FAILED;
}

static const struct fp_option options[] = {
	{"clickhouse", "URL", .help = "where to copy it, as for serve"},
	{0},
};

const struct fp_command fp_command_copy = {
	.name = "copy",
	.operands = "FILE",
	.summary = "copy a SQLite store into ClickHouse",
	.details = "Stop the store's collector first, or copy a backup. Start the new collectors\n"
		   "afterwards. If the copy is interrupted, run it again and it goes on.\n",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.run = copy,
};
