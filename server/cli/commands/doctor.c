/* Why is there no data? Follows a request's way from PHP to the collector. */
#include "server/cli/commands/doctor.h"

#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "proto/text.h"
#include "server/base/units.h"
#include "server/cli/capture.h"
#include "server/cli/table.h"

#define POLL_MS 100
#define PROBE_SCRIPT "echo \"\\npid=\", getmypid();"

bool fp_doctor_say(struct fp_doctor *doctor, enum fp_verdict verdict, const char *format, ...)
{
	static const char *const marks[] = {"ok", "note", "PROBLEM"};
	char text[2048];
	struct fp_buffer line = {0};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fp_text_write_printable(&line, text, strlen(text), sizeof(text));
	printf("  %-8s %.*s\n", marks[verdict], (int)line.size, (const char *)line.data);
	fflush(stdout);
	fp_buffer_finish(&line);
	doctor->problems += verdict == FP_VERDICT_PROBLEM;
	return verdict != FP_VERDICT_PROBLEM;
}

static cJSON *get(struct fp_remote *remote, const char *path, const char *id,
                  struct fp_error *error)
{
	struct fp_buffer target = {0};

	fp_write_format(&target, "%s%s", path, id);
	cJSON *answer = fp_client_ask(remote, NULL, &target, error);
	fp_buffer_finish(&target);
	return answer;
}

static void tell_causes(struct fp_doctor *doctor, const cJSON *status, const char *what)
{
	char name[32];
	const cJSON *cause;

	snprintf(name, sizeof(name), "%s_by_cause", what);
	cJSON_ArrayForEach(cause, cJSON_GetObjectItemCaseSensitive(status, name))
	{
		if (cause->valuedouble > 0) {
			fp_doctor_say(doctor, FP_VERDICT_NOTE, "Requests %s as \"%s\": %.0f.", what,
			              cause->string, cause->valuedouble);
		}
	}
}

static bool is_resume_after(const cJSON *pause)
{
	while (pause != NULL && fp_field_is_true(pause, "paused")) {
		pause = pause->next;
	}
	return pause != NULL;
}

static void judge_status(struct fp_doctor *doctor, const cJSON *status)
{
	const cJSON *store = cJSON_GetObjectItemCaseSensitive(status, "store");
	const char *const faults[] = {fp_field_text(status, "fault"),
	                              fp_field_text(store, "problem")};
	const cJSON *rule;

	fp_doctor_say(doctor, FP_VERDICT_OK,
	              "A %s, version %s. Agents connected: %.0f. Requests received: %.0f.",
	              fp_field_text(status, "mode"), fp_field_text(status, "version"),
	              fp_field_number(status, "agents_connected"),
	              fp_field_number(status, "received"));
	for (size_t i = 0; i < FP_COUNT_OF(faults); i++) {
		if (*faults[i] != '\0') {
			fp_doctor_say(doctor, FP_VERDICT_PROBLEM, "%s", faults[i]);
		}
	}
	tell_causes(doctor, status, "dropped");
	tell_causes(doctor, status, "rejected");
	if (fp_field_number(store, "damaged_rows") > 0) {
		fp_doctor_say(doctor, FP_VERDICT_NOTE,
		              "Rows of the store that were found damaged, and set aside: %.0f.",
		              fp_field_number(store, "damaged_rows"));
	}
	if (fp_field_number(store, "wrong_clock") > 0) {
		fp_doctor_say(doctor, FP_VERDICT_NOTE,
		              "Some agent's clock is wrong, or the collector's.");
	}
	cJSON_ArrayForEach(rule, cJSON_GetObjectItemCaseSensitive(status, "pauses"))
	{
		const char *selection = fp_field_text(rule, "selection");
		if (fp_field_is_true(rule, "paused")) {
			bool all = *selection == '\0' && !is_resume_after(rule);
			fp_doctor_say(doctor, all ? FP_VERDICT_PROBLEM : FP_VERDICT_NOTE,
			              "%s are paused. \"fleetprof resume%s%s\" ends that.",
			              all ? "Agents" : "Some agents", *selection != '\0' ? " " : "",
			              selection);
		}
	}
}

static cJSON *check_collector(struct fp_doctor *doctor, struct fp_remote *remote)
{
	struct fp_error error;

	printf("%s\n", fp_remote_name(remote));
	cJSON *status = get(remote, "/api/status?limit=0", "", &error);
	if (status == NULL) {
		fp_doctor_say(doctor, FP_VERDICT_PROBLEM, "%s. %s", error.message,
		              fp_remote_status(remote) == 0
		                      ? "Run \"fleetprof serve\", or set FLEETPROF_SERVER."
		                      : "The packaged service's token is in " FP_SERVICE_STATE
		                        "/token, which \"sudo fleetprof doctor\" finds.");
		return NULL;
	}
	judge_status(doctor, status);
	if (fp_remote_is_loopback(remote)) {
		doctor->expected = fp_field_text(status, "socket");
		doctor->has_agents = fp_field_number(status, "agents_connected") > 0;
	}
	return status;
}

/* The probe's request is never stored, so look for its agent. */
static bool has_heard_probe(struct fp_remote *remote, double pid)
{
	char limit[16];
	const cJSON *agent;
	bool has_heard = false;

	snprintf(limit, sizeof(limit), "%d", FP_MAX_AGENTS);
	cJSON *status = get(remote, "/api/status?limit=", limit, &(struct fp_error){0});
	cJSON_ArrayForEach(agent, cJSON_GetObjectItemCaseSensitive(status, "agents"))
	{
		const cJSON *labels = cJSON_GetObjectItemCaseSensitive(agent, "labels");
		has_heard |= fp_field_number(agent, "pid") == pid &&
		             strcmp(fp_field_text(labels, "app"), FP_PROBE_APP) == 0 &&
		             fp_field_number(agent, "received") > 0;
	}
	cJSON_Delete(status);
	return has_heard;
}

static void check_round_trip(struct fp_doctor *doctor, struct fp_remote *remote, char *const *php,
                             int64_t patience_ns)
{
	char setting[PATH_MAX + 32];
	struct fp_buffer output = {0};
	struct fp_error error;

	printf("\nRound trip\n");
	snprintf(setting, sizeof(setting), "-dprofiler.collector=\"%s\"", doctor->collector);
	const char *const more[] = {setting, FP_DOCTOR_APP, "-r", PROBE_SCRIPT, NULL};
	const char *said = fp_capture(php, more, &output, &error);
	const char *pid = said != NULL ? strstr(said, "\npid=") : NULL;
	if (pid == NULL) {
		fp_doctor_say(doctor, FP_VERDICT_NOTE, "Not tried: %s can't run a script.", php[0]);
		fp_buffer_finish(&output);
		return;
	}
	const uint64_t deadline_ns = uv_hrtime() + (uint64_t)patience_ns;
	bool arrived = false;
	while (!arrived && uv_hrtime() < deadline_ns) {
		uv_sleep(POLL_MS);
		arrived = has_heard_probe(remote, strtod(pid + strlen("\npid="), NULL));
	}
	if (arrived) {
		fp_doctor_say(doctor, FP_VERDICT_OK, "A request sent to %s arrived.",
		              doctor->collector);
	} else {
		fp_doctor_say(
			doctor, FP_VERDICT_PROBLEM,
			"A request sent to %s did not reach %s. See that they are one collector, "
			"or a relay and its collector; with UDP, see the secret and the firewall.",
			doctor->collector, fp_remote_name(remote));
	}
	fp_buffer_finish(&output);
}

/* FPM has INI files of its own. True if the command-line PHP has the extension. */
static bool check_usual_phps(struct fp_doctor *doctor, char *const *cli)
{
	const bool loaded = fp_doctor_check_php(doctor, cli);
	glob_t found = {0};

	glob("/usr/{,local/}sbin/php-fpm*", GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		fp_doctor_check_php(doctor, (char *[]){found.gl_pathv[i], NULL});
	}
	globfree(&found);
	return loaded;
}

static int run(const struct fp_arguments *arguments, struct fp_error *error)
{
	static char *const usual_php[] = {"php", NULL};
	struct fp_doctor doctor = {.user = fp_argument(arguments, "user"), .expected = ""};
	int64_t patience_ns;

	if (!fp_parse_duration("--timeout", fp_argument(arguments, "timeout"), &patience_ns,
	                       error)) {
		return FP_EXIT_USAGE;
	}
	struct fp_remote *remote = fp_client_open(arguments, error);
	if (remote == NULL) {
		return FP_EXIT_FAILED;
	}
	cJSON *status = check_collector(&doctor, remote);
	const unsigned collector_problems = doctor.problems;
	const bool named = arguments->operand_count > 0;
	char *const *php = named ? arguments->operands : usual_php;
	const bool loaded =
		named ? fp_doctor_check_php(&doctor, php) : check_usual_phps(&doctor, php);
	if (status != NULL && loaded && *doctor.collector != '\0') {
		check_round_trip(&doctor, remote, php, patience_ns);
	} else if (doctor.problems == 0) {
		puts("\nRound trip");
		fp_doctor_say(&doctor, FP_VERDICT_NOTE, "Not tried: %s is not set up to send.",
		              php[0]);
	}
	cJSON_Delete(status);
	fp_remote_destroy(remote);
	if (doctor.problems == 0) {
		puts("\nNo problems found.");
		return 0;
	}
	printf("\n%u problem%s.%s\n", doctor.problems, doctor.problems == 1 ? "" : "s",
	       doctor.problems > collector_problems ? " After a change to php.ini, restart php-fpm."
	                                            : "");
	return FP_EXIT_FAILED;
}

static const struct fp_option options[] = {
	{"user", "NAME", .help = "whom PHP's workers run as (default for FPM: www-data)"},
	{"timeout", "DURATION", "how long to wait for the test request", .fallback = "10s"},
	{0},
};

const struct fp_command fp_command_doctor = {
	.name = "doctor",
	.operands = "[PHP [ARGUMENT...]]",
	.summary = "find out why there is no data",
	.details =
		"Checks the collector, the extension, its settings and the socket's permissions,\n"
		"and sends one request, which is not stored. With no PHP named, it\n"
		"checks php and each php-fpm. Exits with 1 if it finds a problem.\n"
		"\n"
		"  sudo fleetprof doctor\n"
		"  fleetprof doctor php8.4 -c /etc/php/8.4/fpm/php.ini\n",
	.options = options,
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.runs_a_command = true,
	.run = run,
};
