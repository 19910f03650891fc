#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "server/cli/table.h"
#include "server/store/selection.h"

#define LIVE_WINDOW "from=-30s"
#define LIVE_INTERVAL_S 2

/* NULL for the usual one. */
static const char *report_name(const struct fp_arguments *arguments)
{
	if (fp_argument(arguments, "report") != NULL) {
		return fp_argument(arguments, "report");
	}
	return fp_argument(arguments, "function") != NULL ? "callers" : NULL;
}

/* With no range of its own, a live view shows the last moments rather than the last hour. */
static void narrow_to_now(struct fp_operand *operand)
{
	struct fp_selection selection;
	struct fp_error left_to_the_collector;
	size_t size = strlen(operand->selection);

	fp_selection_init(&selection, fp_now_unix_us());
	if (fp_selection_parse(&selection, operand->selection, &left_to_the_collector) &&
	    !selection.has_from && !selection.has_id && !selection.has_trace_id) {
		(void)snprintf(operand->selection + size, sizeof(operand->selection) - size,
		               "%s" LIVE_WINDOW, size > 0 ? " " : "");
	}
}

static bool show(const struct fp_arguments *arguments, const struct fp_pipeline *pipeline,
                 struct fp_error *error)
{
	const char *text = arguments->operand_count > 0 ? arguments->operands[0] : "";
	bool as_json = fp_argument(arguments, "json") != NULL;
	struct fp_operand operand;
	bool ok = fp_operand_init(&operand, arguments, text, error);

	if (ok && fp_argument(arguments, "live") != NULL) {
		narrow_to_now(&operand);
		if (!as_json) {
			printf("%s%s  %s\n", isatty(STDOUT_FILENO) ? "\033[H\033[2J" : "\n",
			       fp_format_time(fp_now_unix_us()).text,
			       operand.remote != NULL ? operand.selection : text);
		}
	} else if (ok) {
		fp_progress("Analysing...");
	}
	ok = ok && fp_table_report(&operand, pipeline, report_name(arguments), as_json, error);
	fp_progress("%s", "");
	fp_operand_finish(&operand);
	return ok;
}

/* Goes on through a quiet spell or a restart of the collector, but not through a mistake. */
static void show_live(const struct fp_arguments *arguments, const struct fp_pipeline *pipeline,
                      struct fp_error *error)
{
	/* The screen is cleared and drawn in one write, so that it doesn't flicker. */
	static char screen[1 << 16];

	(void)setvbuf(stdout, screen, _IOFBF, sizeof(screen));
	for (;; sleep(LIVE_INTERVAL_S)) {
		bool ok = show(arguments, pipeline, error);

		if (fflush(stdout) != 0 || (!ok && error->fault != FP_FAULT_NOT_FOUND &&
		                            error->fault != FP_FAULT_TRY_LATER)) {
			return;
		}
		if (!ok) {
			(void)fprintf(stderr, "%s\n", error->message);
			*error = (struct fp_error){0};
		}
	}
}

static int top(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_pipeline pipeline = {0};
	int status = FP_EXIT_FAILED;

	if (!fp_analysis_pipeline(arguments, &pipeline, error) ||
	    (report_name(arguments) != NULL &&
	     fp_report_find(report_name(arguments), error) == NULL)) {
		status = FP_EXIT_USAGE;
	} else if (fp_argument(arguments, "live") != NULL) {
		show_live(arguments, &pipeline, error);
	} else if (show(arguments, &pipeline, error)) {
		status = 0;
	}
	fp_pipeline_finish(&pipeline);
	return status;
}

const struct fp_command fp_command_top = {
	.name = "top",
	.operands = "[SOURCE]",
	.summary = "show where the time or memory goes",
	.details = FP_SOURCE_HELP " With no source, it is the collector's last hour.\n\n"
				  "  fleetprof top profile.fprof --hide vendor/ --sort total\n"
				  "  fleetprof top 'route=/cart' --report spans\n"
				  "  fleetprof top 'route=/cart' --report lines\n"
				  "  fleetprof top profile.fprof --function 'App\\Cart::price'",
	.options =
		(const struct fp_option[]){
			{"report",
                         "functions|callers|lines|path|flame|spans|timeline|holders|classes",
                         "what to show: functions, or callers if --function is given", NULL, 'r'},
			{"live", NULL, "show the last 30 seconds, again and again", NULL, 0},
			FP_OPTION_JSON,
			FP_OPTION_SAMPLE_MS,
			{0},
		},
	.more_options = fp_analysis_option,
	.reads_profiles = true,
	.uses_server = true,
	.max_operands = 1,
	.run = top,
};
