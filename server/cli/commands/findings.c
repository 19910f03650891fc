#include <stdio.h>
#include <string.h>
#include <uv.h>

#include "server/cli/table.h"

#define POLL_MS 1000
#define EXIT_NO_VERDICT 2

static void print_finding(const cJSON *finding)
{
	const char *app = fp_field_text(finding, "app");
	const char *state = fp_field_text(finding, "state");
	const double cost_us = fp_field_number(finding, "cost_us");

	fp_print(FP_STYLE_BOLD, "%s%s%s\n", app, *app != '\0' ? ": " : "",
	         fp_field_text(finding, "sentence"));
	printf("  %s  %s, %s, since %.16sZ", fp_field_text(finding, "id"),
	       fp_field_text(finding, "kind"), state, fp_field_text(finding, "since"));
	if (cost_us > 0) {
		printf(", loses %s an hour", fp_field_quantity(finding, "cost_us", "us").text);
	}
	fp_print(FP_STYLE_DIM, "\n  %s\n", fp_field_text(finding, "link"));
}

static const cJSON *verdict_of(const cJSON *answer)
{
	return cJSON_GetObjectItemCaseSensitive(answer, "verdict");
}

static bool has_verdict(const cJSON *answer, const char *state)
{
	return strcmp(fp_field_text(verdict_of(answer), "state"), state) == 0;
}

static void print_findings(const cJSON *answer)
{
	const cJSON *findings = cJSON_GetObjectItemCaseSensitive(answer, "findings");
	const cJSON *verdict = verdict_of(answer);
	const cJSON *finding = NULL;

	cJSON_ArrayForEach(finding, findings)
	{
		print_finding(finding);
		fputs(finding->next != NULL || cJSON_IsObject(verdict) ? "\n" : "", stdout);
	}
	if (cJSON_IsObject(verdict)) {
		const bool is_pending = has_verdict(answer, "pending");
		fp_print(is_pending                      ? FP_STYLE_YELLOW
		         : has_verdict(answer, "passed") ? FP_STYLE_GREEN
		                                         : FP_STYLE_RED,
		         "Release %s %s %s.", fp_field_text(verdict, "release"),
		         is_pending ? "is" : "has", fp_field_text(verdict, "state"));
		printf(" %s\n", fp_field_text(verdict, "sentence"));
	} else if (cJSON_GetArraySize(findings) == 0) {
		puts("No findings.");
	}
}

static void write_target(struct fp_buffer *target, const struct fp_arguments *arguments)
{
	static const char *const filters[] = {"app", "route", "release", "kind"};

	fp_write_text(target, "/api/findings");
	for (size_t i = 0; i < FP_COUNT_OF(filters); i++) {
		const char *value = fp_argument(arguments, filters[i]);
		if (value != NULL) {
			fp_remote_write_parameter(target, filters[i], value);
		}
	}
	if (fp_argument(arguments, "all") != NULL) {
		fp_remote_write_parameter(target, "state", "all");
	}
}

/* Asks until there is a verdict or the time is up. A collector may restart meanwhile. */
static cJSON *await_verdict(struct fp_remote *remote, struct fp_buffer *target, int64_t timeout_ns,
                            struct fp_error *error)
{
	const uint64_t deadline_ns = uv_hrtime() + (uint64_t)timeout_ns;

	for (;;) {
		struct fp_error failure = {0};
		cJSON *answer = fp_client_ask(remote, NULL, target, &failure);
		const bool may_change = answer != NULL ? has_verdict(answer, "pending")
		                                       : failure.fault == FP_FAULT_TRY_LATER;

		if (!may_change || uv_hrtime() >= deadline_ns) {
			fp_progress("%s", "");
			*error = failure;
			return answer;
		}
		fp_progress("%s", answer != NULL ? fp_field_text(verdict_of(answer), "sentence")
		                                 : failure.message);
		cJSON_Delete(answer);
		uv_sleep(POLL_MS);
	}
}

static int list(const struct fp_arguments *arguments, struct fp_error *error)
{
	const char *release = fp_argument(arguments, "release");
	const bool waits = fp_argument(arguments, "wait") != NULL;
	struct fp_buffer target = {0};
	int64_t timeout_ns;

	if (!fp_parse_duration("--timeout", fp_argument(arguments, "timeout"), &timeout_ns,
	                       error)) {
		return FP_EXIT_USAGE;
	}
	if (waits && (release == NULL || *release == '\0')) {
		fp_fail(error, "--wait needs the --release to wait for");
		return FP_EXIT_USAGE;
	}
	write_target(&target, arguments);
	struct fp_remote *remote = fp_client_open(arguments, error);
	cJSON *answer = remote != NULL
	                        ? await_verdict(remote, &target, waits ? timeout_ns : 0, error)
	                        : NULL;
	int status = answer != NULL ? 0 : FP_EXIT_FAILED;

	if (answer != NULL && !fp_table_print_json(arguments, answer)) {
		print_findings(answer);
	}
	if (waits && !has_verdict(answer, "passed")) {
		status = has_verdict(answer, "failed") ? FP_EXIT_FAILED : EXIT_NO_VERDICT;
	}
	cJSON_Delete(answer);
	fp_remote_destroy(remote);
	fp_buffer_finish(&target);
	return status;
}

static int findings(const struct fp_arguments *arguments, struct fp_error *error)
{
	const char *action = arguments->operands[0];
	struct fp_buffer target = {0};

	if (action == NULL) {
		return list(arguments, error);
	}
	if (strcmp(action, "dismiss") != 0 && strcmp(action, "restore") != 0) {
		fp_fail(error,
		        "findings does dismiss or restore, not \"%s\"; to choose some, give "
		        "--app, --route, --release or --kind",
		        action);
		return FP_EXIT_USAGE;
	}
	if (arguments->operand_count != 2) {
		fp_fail(error, "findings %s needs an ID", action);
		return FP_EXIT_USAGE;
	}
	fp_write_format(&target, "/api/findings/%s", action);
	fp_remote_write_parameter(&target, "id", arguments->operands[1]);
	return fp_table_show_list(arguments, fp_client_ask_once(arguments, "POST", &target, error),
	                          print_finding, error);
}

const struct fp_command fp_command_findings = {
	.name = "findings",
	.operands = "[dismiss ID | restore ID]",
	.summary = "show what has got worse, or wait for a release's verdict",
	.details = "The open findings are listed, the costliest first. With --wait it is a gate\n"
		   "for a canary: it exits with 0 once the release has passed, 1 once it has\n"
		   "failed, and 2 if there is no verdict in time.\n"
		   "\n"
		   "  fleetprof findings --app shop\n"
		   "  fleetprof findings --app shop --release v2 --wait\n"
		   "  fleetprof findings dismiss 5be0c2a91f3d7e44\n",
	.options =
		(const struct fp_option[]){
			{"app", "APP", .help = "only those of this app"},
			{"route", "ROUTE", .help = "only those on this route"},
			{"release", "RELEASE",
                         .help = "only those that this release brought, and its verdict"},
			{"kind", "regression|errors|n_plus_one|leak|setup",
                         .help = "only those of this kind"},
			{"all", .help = "closed and dismissed ones too"},
			{"wait", .help = "wait for the release's verdict, and exit with it"},
			{"timeout", "DURATION", "how long to wait", .fallback = "30m"},
			FP_OPTION_JSON,
			{0},
		},
	.uses_server = true,
	.max_operands = 2,
	.run = findings,
};
