#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "server/cli/outcome.h"
#include "server/store/selection.h"

/*
 * The collector answers only recent ranges to the second, so a long one is fetched in pieces.
 * They meet at whole minutes, so that none overlaps the next even if rollups answer it.
 */
#define PIECE_US (2 * FP_MINUTE_US)
#define PIECE_DELAY_US FP_MINUTE_US
#define LAST_DELAY_US (2 * FP_SECOND_US) /* for the agents' last batches to arrive */
#define TICK_US 100000

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
	(void)number;
	interrupted = true;
}

struct recording {
	struct fp_operand operand; /* each download adds to its bytes */
	struct fp_selection selection;
	int64_t clock_lead_us; /* of the collector's clock over ours */
	int64_t fetched_to_us;
};

static int64_t collector_now_us(const struct recording *recording)
{
	return fp_now_unix_us() + recording->clock_lead_us;
}

static bool read_clock(struct recording *recording, struct fp_error *error)
{
	struct fp_buffer target = {0};
	struct fp_selection clock;
	int64_t asked_us = fp_now_unix_us(); /* so a slow answer can't cut the end short */

	fp_write_text(&target, "/api/status?limit=1");
	fp_selection_init(&clock, 0);

	cJSON *status = fp_client_ask(recording->operand.remote, NULL, &target, error);
	bool ok = status != NULL &&
	          fp_selection_add(&clock, "from", fp_field_text(status, "now"), error);

	recording->clock_lead_us = clock.from_unix_us - asked_us;
	recording->fetched_to_us = clock.from_unix_us;
	cJSON_Delete(status);
	fp_buffer_finish(&target);
	return ok;
}

static bool fetch(struct recording *recording, int64_t to_us, struct fp_error *error)
{
	struct fp_operand *operand = &recording->operand;
	struct fp_buffer text = fp_buffer_fixed(operand->selection, sizeof(operand->selection));
	struct fp_selection piece = recording->selection;
	size_t size = operand->bytes.size;

	piece.has_from = true;
	piece.has_to = true;
	piece.from_unix_us = recording->fetched_to_us;
	piece.to_unix_us = to_us;
	recording->fetched_to_us = to_us;
	fp_selection_write(&piece, &text);
	if (fp_buffer_string(&text) == NULL) {
		return fp_fail_as(error, FP_FAULT_TOO_LARGE, "the selection is too long");
	}
	if (piece.from_unix_us >= to_us || fp_operand_download(operand, error)) {
		return true;
	}
	operand->bytes.size = size;
	return error->fault == FP_FAULT_NOT_FOUND;
}

static bool collect(struct recording *recording, int64_t duration_us, struct fp_error *error)
{
	int64_t end_us = recording->fetched_to_us + duration_us;
	struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	for (;; usleep(TICK_US)) {
		int64_t now_us = collector_now_us(recording);
		int64_t piece_end_us =
			(recording->fetched_to_us + PIECE_US) / FP_MINUTE_US * FP_MINUTE_US;

		end_us = interrupted ? FP_MIN(end_us, now_us) : end_us;
		if (now_us >= end_us + LAST_DELAY_US) {
			return fetch(recording, end_us, error);
		}
		if (now_us >= piece_end_us + PIECE_DELAY_US &&
		    !fetch(recording, piece_end_us, error)) {
			return false;
		}
		if (now_us < end_us) {
			fp_progress("Recording: %" PRId64 " s left. Ctrl-C ends it early.",
			            (end_us - now_us) / FP_SECOND_US + 1);
		} else {
			fp_progress("Waiting for the last requests...");
		}
	}
}

static bool parse(struct recording *recording, const struct fp_arguments *arguments,
                  int64_t *duration_ns, struct fp_error *error)
{
	struct fp_selection *selection = &recording->selection;

	fp_selection_init(selection, fp_now_unix_us());
	for (int i = 0; i < arguments->operand_count; i++) {
		if (!fp_selection_parse(selection, arguments->operands[i], error)) {
			return false;
		}
	}
	if (selection->has_from || selection->has_to || selection->has_id ||
	    selection->has_trace_id) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "record starts now, so it takes no from, to or id: export does");
	}
	return fp_parse_duration("--for", fp_argument(arguments, "for"), duration_ns, error) &&
	       (*duration_ns > 0 || fp_fail_as(error, FP_FAULT_INPUT, "--for must be over 0"));
}

static int record(const struct fp_arguments *arguments, struct fp_error *error)
{
	static struct recording recording;
	struct fp_outcome outcome;
	int64_t duration_ns = 0;
	int status = FP_EXIT_FAILED;

	if (!fp_outcome_init(&outcome, arguments, error) ||
	    !parse(&recording, arguments, &duration_ns, error)) {
		status = FP_EXIT_USAGE;
	} else if (fp_operand_init(&recording.operand, arguments, "", error) &&
	           read_clock(&recording, error)) {
		bool whole = collect(&recording, duration_ns / 1000, error);

		fp_progress("%s", "");
		/* If the collector went away, what came before that is still worth having. */
		if (recording.operand.bytes.size > 0) {
			status = fp_outcome_deliver(&outcome, &recording.operand.bytes, error) &&
			                         whole
			                 ? 0
			                 : FP_EXIT_FAILED;
		} else if (whole) {
			fp_fail(error, "no matching request ran in that time");
		}
	}
	fp_operand_finish(&recording.operand);
	fp_outcome_finish(&outcome);
	return status;
}

const struct fp_command fp_command_record = {
	.name = "record",
	.operands = "[SELECTION]",
	.summary = "collect what the fleet does from now, for a while",
	.details = "It prints the top functions. Ctrl-C ends it early, and keeps what it has.\n\n"
		   "  fleetprof record --for 1m app=shop -o load-test.fprof",
	.options =
		(const struct fp_option[]){
			{"for", "DURATION", "how long to record", "30s", 0},
			FP_OUTCOME_OPTIONS,
			{0},
		},
	.more_options = fp_analysis_option,
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = record,
};
