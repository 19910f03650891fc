#include "server/cli/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/secret.h"

#define ANSWER_TIMEOUT_MS 60000

bool fp_state_path(const struct fp_arguments *arguments, const char *name, char path[PATH_MAX],
                   struct fp_error *error)
{
	const char *const choices[][2] = {
		{fp_argument(arguments, "state"), ""},
		{getenv("FLEETPROF_STATE"), ""},
		{getenv("XDG_STATE_HOME"), "/fleetprof"},
		{getenv("HOME"), "/.local/state/fleetprof"},
	};

	for (size_t i = 0; i < FP_COUNT_OF(choices); i++) {
		const char *base = choices[i][0];
		if (base != NULL && *base != '\0') {
			return snprintf(path, PATH_MAX, "%s%s/%s", base, choices[i][1], name) <
			               PATH_MAX ||
			       fp_fail(error, "the path of the state folder is too long");
		}
	}
	return fp_fail(error, "there is no state folder: set FLEETPROF_STATE or HOME");
}

/* Fills `origin` with the name of the token's variable or file. */
static bool find_token(const struct fp_arguments *arguments, bool loopback, struct fp_secret *token,
                       char origin[PATH_MAX], struct fp_error *error)
{
	static const char *const variables[] = {"FLEETPROF_TOKEN", "FLEETPROF_READ_TOKEN",
	                                        "FLEETPROF_INGEST_TOKEN"};

	for (size_t i = 0; i < FP_COUNT_OF(variables); i++) {
		if (!fp_secret_from_environment(variables[i], token, error)) {
			return false;
		}
		snprintf(origin, PATH_MAX, "%s", variables[i]);
		if (token->text[0] != '\0') {
			return true;
		}
	}
	/* A token of this machine is never sent to another. */
	if (!loopback) {
		return true;
	}
	struct fp_error ignored;
	if (!fp_state_path(arguments, "token", origin, &ignored) || access(origin, R_OK) != 0) {
		snprintf(origin, PATH_MAX, "%s", FP_SERVICE_STATE "/token");
	}
	return access(origin, R_OK) != 0 || fp_secret_from_file(origin, token, error);
}

struct fp_remote *fp_client_open(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_secret token;
	char origin[PATH_MAX];
	struct fp_remote *remote = fp_remote_create(fp_argument(arguments, "server"), "", error);

	if (remote == NULL ||
	    !find_token(arguments, fp_remote_is_loopback(remote), &token, origin, error)) {
		fp_remote_destroy(remote);
		return NULL;
	}
	fp_remote_set_token(remote, token.text, origin);
	return remote;
}

cJSON *fp_client_ask(struct fp_remote *remote, const char *method, struct fp_buffer *target,
                     struct fp_error *error)
{
	const struct fp_remote_request request = {
		.method = method,
		.target = fp_buffer_string(target),
		.timeout_ms = ANSWER_TIMEOUT_MS,
	};
	struct fp_buffer answer = {0};
	cJSON *json = NULL;

	if (request.target == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot make the request");
	} else if (fp_remote_send(remote, &request, &answer, error)) {
		json = fp_cjson_parse(&answer, fp_remote_name(remote), error);
	}
	fp_buffer_finish(&answer);
	return json;
}

void fp_client_write_options(struct fp_buffer *target, const struct fp_arguments *arguments)
{
	for (const struct fp_option *option = arguments->command->options; option->name; option++) {
		const char *value = fp_argument(arguments, option->name);
		char key[sizeof(struct fp_variable)];
		snprintf(key, sizeof(key), "%s", option->name);
		for (char *dash = key; (dash = strchr(dash, '-')) != NULL;) {
			*dash = '_';
		}
		if (option->value != NULL && value != NULL) {
			fp_remote_write_parameter(target, key, value);
		}
	}
}

void fp_client_write_selection(struct fp_buffer *target, const struct fp_arguments *arguments)
{
	for (int i = 0; i < arguments->operand_count; i++) {
		fp_remote_write_parameter(target, "q", arguments->operands[i]);
	}
}

cJSON *fp_client_ask_once(const struct fp_arguments *arguments, const char *method,
                          struct fp_buffer *target, struct fp_error *error)
{
	struct fp_remote *remote = fp_client_open(arguments, error);
	cJSON *answer = remote != NULL ? fp_client_ask(remote, method, target, error) : NULL;

	fp_remote_destroy(remote);
	fp_buffer_finish(target);
	return answer;
}
