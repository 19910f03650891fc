#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "server/analysis/budget/budget.h"
#include "server/cli/commands/run_collect.h"
#include "server/cli/commands/run_php.h"
#include "server/cli/outcome.h"

/*
 * Appends what the command did outside its jobs as one request, however many processes served it.
 * That request also has what only the whole command can say: its peak, and whether it failed.
 */
static bool encode_rest(struct fp_collected *collected, struct fp_error *error)
{
	if (collected->batches.size > 0 && collected->merged.profile.node_count > 0) {
		fp_builder_label(&collected->merged, "route", FP_REST_ROUTE);
	}
	struct fp_profile profile = collected->merged.profile;

	if (profile.node_count == 0 && collected->was_killed) {
		return fp_fail(error, "nothing was recorded: a signal killed the command before "
		                      "PHP had sent its profile");
	}
	if (profile.node_count == 0) {
		return fp_fail(error, "nothing was recorded: the command started no PHP that could "
		                      "load the extension");
	}
	if (collected->dropped > 0 || collected->unfinished > 0 || collected->was_killed) {
		profile.flags |= FP_FLAG_INCOMPLETE;
	}
	if (profile.kind == FP_KIND_HEAP) {
		return fp_check(
			error,
			fp_batch_encode_profile(&collected->merged.profile, &collected->batches),
			"cannot keep the snapshot");
	}
	profile.flags &= ~(uint32_t)FP_FLAG_PROGRESS;
	profile.self[FP_METRIC_WALL_SQUARES] = NULL;
	profile.counter_mask |= FP_BIT(FP_COUNTER_REQUESTS);
	profile.counters[FP_COUNTER_REQUESTS] = 1;
	profile.counters[FP_COUNTER_ERRORS] = collected->has_failure && collected->exit_status != 0;
	if ((profile.counter_mask & FP_BIT(FP_COUNTER_PEAK_BYTES)) != 0) {
		profile.counters[FP_COUNTER_PEAK_BYTES] = collected->peak_bytes;
	}
	return fp_check(error, fp_batch_encode_profile(&profile, &collected->batches),
	                "cannot keep the profile");
}

static int run(const struct fp_arguments *arguments, struct fp_error *error)
{
	enum fp_kind kind = fp_argument(arguments, "heap") != NULL     ? FP_KIND_HEAP
	                    : fp_argument(arguments, "sample") != NULL ? FP_KIND_SAMPLE
	                                                               : FP_KIND_TRACE;
	const char *path = fp_argument(arguments, "output");
	bool prints_data =
		fp_argument(arguments, "json") != NULL || (path != NULL && strcmp(path, "-") == 0);
	struct fp_outcome outcome;
	struct fp_php_setup setup = {0};
	struct fp_collected collected = {.exit_status = FP_EXIT_USAGE};
	bool ok = fp_outcome_init(&outcome, arguments, error) &&
	          fp_php_setup_init(&setup, arguments, error) &&
	          fp_collect(setup.argv, setup.socket, kind,
	                     prints_data ? STDERR_FILENO : STDOUT_FILENO, &collected, error);

	fp_php_setup_finish(&setup);
	ok = ok && encode_rest(&collected, error);
	if (ok && !prints_data && fp_argument(arguments, "quiet") == NULL) {
		/* The command's output may not have ended its line. */
		putchar('\n');
		if (collected.processes > 1 && kind != FP_KIND_HEAP) {
			printf("%u PHP processes, merged as ", collected.processes);
		}
	}
	outcome.keeps_requests = true;
	ok = ok && fp_outcome_deliver(&outcome, &collected.batches, error);
	fp_buffer_finish(&collected.batches);
	fp_builder_finish(&collected.merged);
	fp_outcome_finish(&outcome);
	return collected.exit_status == 0 && !ok ? FP_EXIT_FAILED : collected.exit_status;
}

const struct fp_command fp_command_run = {
	.name = "run",
	.operands = "-- COMMAND...",
	.summary = "profile a PHP command, with no INI editing and no collector",
	.details =
		"Every PHP process that the command starts is merged into one profile. It prints\n"
		"the top functions, and exits as the command did. Each PHPUnit test or job\n"
		"is a request with a route of its own, which a budget can limit.\n\n"
		"  fleetprof run -- php script.php\n"
		"  fleetprof run -o tests.fprof -- vendor/bin/phpunit",
	.options =
		(const struct fp_option[]){
			{"sample", NULL, "sample instead of tracing every call", NULL, 0},
			{"sample-ms", "MS", "the sampling period", "1", 0},
			{"allocations", NULL, "count allocations too", NULL, 0},
			{"heap", NULL, "show who holds the memory near its peak, and not calls",
                         NULL, 0},
			FP_OUTCOME_OPTIONS,
			{"max-frames", "N", "room for this many call paths in each process",
                         "1048576", 0},
			{"extension", "FILE", "the profiler.so to load, if PHP has none", NULL, 0},
			{0},
		},
	.more_options = fp_analysis_option,
	.min_operands = 1,
	.max_operands = FP_ANY_NUMBER,
	.runs_a_command = true,
	.run = run,
};
