/* The commands that steer the agents through their collector: trace, token, pause and resume. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "server/base/units.h"
#include "server/cli/table.h"

#define POLL_MS 250

/* Posts the command's own options and its selection to /api/COMMAND. */
static cJSON *post(struct fp_remote *remote, const struct fp_arguments *arguments,
                   struct fp_error *error)
{
	struct fp_buffer target = {0};

	fp_write_format(&target, "/api/%s", arguments->command->name);
	for (const struct fp_option *option = arguments->command->options; option->name; option++) {
		const char *value = fp_argument(arguments, option->name);
		if (option->value != NULL && value != NULL) {
			fp_remote_write_parameter(&target, option->name, value);
		}
	}
	for (int i = 0; i < arguments->operand_count; i++) {
		fp_remote_write_parameter(&target, "q", arguments->operands[i]);
	}
	cJSON *answer = remote == NULL ? NULL : fp_client_ask(remote, "POST", &target, error);
	fp_buffer_finish(&target);
	return answer;
}

/* True if --json asked for it. */
static bool print_as_json(const struct fp_arguments *arguments, const cJSON *answer)
{
	if (fp_argument(arguments, "json") == NULL) {
		return false;
	}
	char *text = cJSON_PrintUnformatted(answer);
	if (text != NULL) {
		puts(text);
	}
	cJSON_free(text);
	return true;
}

/* Fails if every agent that was meant is out of reach. */
static bool check_reach(const cJSON *answer, struct fp_error *error)
{
	const double reached = fp_field_number(answer, "agents");
	const double unreachable = fp_field_number(answer, "unreachable");

	if (unreachable > 0) {
		fp_fail(error,
		        "%.0f matching agent%s on UDP, which can't be reached: use a unix:// "
		        "socket "
		        "with a relay",
		        unreachable, unreachable == 1 ? " is" : "s are");
		if (reached == 0) {
			return false;
		}
		fprintf(stderr, "%s.\n", error->message);
	} else if (reached == 0) {
		fputs("No matching agent is connected now. Those that connect later will be "
		      "told.\n",
		      stderr);
	}
	return true;
}

static const char *plural(const cJSON *answer)
{
	return fp_field_number(answer, "agents") == 1 ? "" : "s";
}

/* Prints the traces that are not in `seen` yet, oldest first, and makes them so. */
static void print_new_traces(const struct fp_arguments *arguments, const cJSON *list, cJSON *seen)
{
	for (int i = cJSON_GetArraySize(list); i-- > 0;) {
		const cJSON *row = cJSON_GetArrayItem(list, i);
		const char *id = fp_field_text(row, "id");
		if (!cJSON_HasObjectItem(seen, id)) {
			cJSON_AddNullToObject(seen, id);
			if (!print_as_json(arguments, row)) {
				printf("%s %9s  %s\n", id,
				       fp_field_quantity(row, "wall_us", "us").text,
				       fp_field_text(row, "route"));
			}
		}
	}
	fflush(stdout);
}

static bool wait_for_traces(struct fp_remote *remote, const struct fp_arguments *arguments,
                            const char *trace_request, struct fp_error *error)
{
	int64_t wanted;
	int64_t lifetime_ns;
	if (!fp_parse_integer("--next", fp_argument(arguments, "next"), 1, INT32_MAX, &wanted,
	                      error) ||
	    !fp_parse_duration("--ttl", fp_argument(arguments, "ttl"), &lifetime_ns, error)) {
		return false;
	}
	const uint64_t deadline_ns = uv_hrtime() + (uint64_t)lifetime_ns + FP_SECOND_NS;
	struct fp_buffer target = {0};
	fp_write_format(&target, "/api/profiles?limit=%lld", (long long)wanted);
	fp_remote_write_parameter(&target, "order", trace_request);

	cJSON *seen = cJSON_CreateObject();
	bool ok = true;
	while (ok && cJSON_GetArraySize(seen) < wanted) {
		uv_sleep(POLL_MS);
		const bool last_look = uv_hrtime() > deadline_ns;
		cJSON *answer = fp_client_ask(remote, NULL, &target, error);
		print_new_traces(arguments, cJSON_GetObjectItemCaseSensitive(answer, "profiles"),
		                 seen);
		ok = answer != NULL && (!last_look || cJSON_GetArraySize(seen) >= wanted ||
		                        fp_fail(error, "the order expired with %d of %lld traces",
		                                cJSON_GetArraySize(seen), (long long)wanted));
		cJSON_Delete(answer);
	}
	cJSON_Delete(seen);
	fp_buffer_finish(&target);
	return ok;
}

static int trace(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_remote *remote = fp_client_open(arguments, error);
	cJSON *answer = post(remote, arguments, error);
	const char *trace_request = fp_field_text(answer, "id");
	const bool waits = fp_argument(arguments, "wait") != NULL;

	if (answer != NULL && (waits || !print_as_json(arguments, answer))) {
		fprintf(waits ? stderr : stdout,
		        "Asked %.0f agent%s; the order is open until %s.\n"
		        "See the traces with: fleetprof top order=%s\n",
		        fp_field_number(answer, "agents"), plural(answer),
		        fp_field_text(answer, "expires"), trace_request);
	}
	const bool ok = answer != NULL && check_reach(answer, error) &&
	                (!waits || wait_for_traces(remote, arguments, trace_request, error));
	cJSON_Delete(answer);
	fp_remote_destroy(remote);
	return ok ? 0 : FP_EXIT_FAILED;
}

static int token(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_remote *remote = fp_client_open(arguments, error);
	cJSON *answer = post(remote, arguments, error);

	fp_remote_destroy(remote);
	if (answer == NULL) {
		return FP_EXIT_FAILED;
	}
	if (!print_as_json(arguments, answer)) {
		puts(fp_field_text(answer, "token"));
		if (isatty(STDOUT_FILENO)) {
			fprintf(stderr,
			        "Until %s, a request with this in the header %s\n"
			        "or the cookie fleetprof_trace is traced.\n",
			        fp_field_text(answer, "expires"), fp_field_text(answer, "header"));
		}
	}
	cJSON_Delete(answer);
	return 0;
}

static int pause_or_resume(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_remote *remote = fp_client_open(arguments, error);
	cJSON *answer = post(remote, arguments, error);

	fp_remote_destroy(remote);
	if (answer != NULL && !print_as_json(arguments, answer)) {
		printf("%s %.0f agent%s.\n",
		       strcmp(arguments->command->name, "pause") == 0 ? "Paused" : "Resumed",
		       fp_field_number(answer, "agents"), plural(answer));
	}
	const bool ok = answer != NULL && check_reach(answer, error);
	cJSON_Delete(answer);
	return ok ? 0 : FP_EXIT_FAILED;
}

#define JSON_HELP "print the collector's answer as JSON"
#define PATH_HELP "only for requests whose path matches, such as /api/*"

static const struct fp_option trace_options[] = {
	{"next", "N", "how many requests to trace, across the fleet", .fallback = "1"},
	{"path", "PATTERN", .help = PATH_HELP},
	{"ttl", "DURATION", "give up after this long", .fallback = "10m"},
	{"wait", .help = "print each trace's id as it arrives, until all have"},
	{"json", .help = JSON_HELP},
	{0},
};

static const struct fp_option token_options[] = {
	{"ttl", "DURATION", "how long it is valid", .fallback = "10m"},
	{"path", "PATTERN", .help = PATH_HELP},
	{"json", .help = JSON_HELP},
	{0},
};

static const struct fp_option pause_options[] = {{"json", .help = JSON_HELP}, {0}};

const struct fp_command fp_command_trace = {
	.name = "trace",
	.operands = "[SELECTION]",
	.summary = "ask the fleet for exact traces of its next requests",
	.details = "The selection picks agents by their labels, and may name one route. Agents on\n"
		   "UDP can't be reached.\n"
		   "\n"
		   "  fleetprof trace --next 5 --path '/cart*' app=shop\n",
	.options = trace_options,
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = trace,
};

const struct fp_command fp_command_token = {
	.name = "token",
	.summary = "print a signed trigger that has a request traced",
	.details =
		"The collector's FLEETPROF_SECRET must be the agents' profiler.secret. The\n"
		"traced response has the profile's id in the header X-Fleetprof-Id.\n"
		"\n"
		"  curl -i -H \"X-Fleetprof-Trace: $(fleetprof token)\" https://example.com/cart\n",
	.options = token_options,
	.uses_server = true,
	.run = token,
};

const struct fp_command fp_command_pause = {
	.name = "pause",
	.operands = "[SELECTION]",
	.summary = "stop agents from recording, with no restart",
	.details =
		"The selection picks agents by their labels; with none, all are paused. It holds\n"
		"for agents that start later too, until \"fleetprof resume\". Agents on UDP can't\n"
		"be reached.\n"
		"\n"
		"  fleetprof pause app=shop host=web-3\n",
	.options = pause_options,
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = pause_or_resume,
};

const struct fp_command fp_command_resume = {
	.name = "resume",
	.operands = "[SELECTION]",
	.summary = "let paused agents record again",
	.details = "The latest pause or resume that matches an agent is the one that holds.\n",
	.options = pause_options,
	.uses_server = true,
	.max_operands = FP_ANY_NUMBER,
	.run = pause_or_resume,
};
