#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "server/cli/commands/run_collect.h"
#include "server/cli/commands/run_php.h"
#include "server/cli/outcome.h"

/* The command is one request, however many processes served it: a budget is for all of it. */
static bool encode_as_one_request(const struct fp_collected *collected, struct fp_buffer *batches,
                                  struct fp_error *error)
{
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
	profile.flags &= ~(uint32_t)FP_FLAG_PROGRESS;
	profile.self[FP_METRIC_WALL_SQUARES] = NULL;
	profile.counter_mask |= FP_BIT(FP_COUNTER_REQUESTS);
	profile.counters[FP_COUNTER_REQUESTS] = 1;
	profile.counters[FP_COUNTER_ERRORS] =
		profile.counters[FP_COUNTER_ERRORS] > 0 && collected->exit_status != 0;
	if ((profile.counter_mask & FP_BIT(FP_COUNTER_PEAK_BYTES)) != 0) {
		profile.counters[FP_COUNTER_PEAK_BYTES] = collected->peak_bytes;
	}
	return fp_check(error, fp_batch_encode_profile(&profile, batches),
	                "cannot keep the profile");
}

static int run(const struct fp_arguments *arguments, struct fp_error *error)
{
	enum fp_kind kind =
		fp_argument(arguments, "sample") != NULL ? FP_KIND_SAMPLE : FP_KIND_TRACE;
	const char *path = fp_argument(arguments, "output");
	bool prints_data =
		fp_argument(arguments, "json") != NULL || (path != NULL && strcmp(path, "-") == 0);
	struct fp_outcome outcome;
	struct fp_php_setup setup = {0};
	struct fp_collected collected = {.exit_status = FP_EXIT_USAGE};
	struct fp_buffer batches = {0};
	bool ok = fp_outcome_init(&outcome, arguments, error) &&
	          fp_php_setup_init(&setup, arguments, error) &&
	          fp_collect(setup.argv, setup.socket, kind,
	                     prints_data ? STDERR_FILENO : STDOUT_FILENO, &collected, error);

	fp_php_setup_finish(&setup);
	ok = ok && encode_as_one_request(&collected, &batches, error);
	if (ok && !prints_data && fp_argument(arguments, "quiet") == NULL) {
		/* The command's output may not have ended its line. */
		putchar('\n');
		if (collected.processes > 1) {
			printf("%u PHP processes, merged as ", collected.processes);
		}
	}
	ok = ok && fp_outcome_deliver(&outcome, &batches, error);
	fp_buffer_finish(&batches);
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
		"the top functions, and exits as the command did.\n\n"
		"  fleetprof run -- php script.php\n"
		"  fleetprof run --sample -o tests.fprof -- vendor/bin/phpunit",
	.options =
		(const struct fp_option[]){
			{"sample", NULL, "sample instead of tracing every call", NULL, 0},
			{"sample-ms", "MS", "the sampling period", "1", 0},
			{"allocations", NULL, "count allocations too", NULL, 0},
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
