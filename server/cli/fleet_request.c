/* Asks the fleet for traces or heap snapshots, and waits for them. */
#include <stdio.h>
#include <string.h>
#include <uv.h>

#include "server/base/units.h"
#include "server/cli/fleet.h"

#define POLL_MS 250

/* Prints the profiles that are not in `seen` yet, oldest first, and adds them to it. */
static void print_arrivals(const struct fp_arguments *arguments, const cJSON *list, cJSON *seen)
{
	for (int i = cJSON_GetArraySize(list); i-- > 0;) {
		const cJSON *row = cJSON_GetArrayItem(list, i);
		const char *id = fp_field_text(row, "id");
		bool is_heap = strcmp(fp_field_text(row, "kind"), "heap") == 0;
		if (!cJSON_HasObjectItem(seen, id)) {
			cJSON_AddNullToObject(seen, id);
			if (!fp_table_print_json(arguments, row)) {
				printf("%s %9s  %s\n", id,
				       is_heap ? "snapshot"
				               : fp_field_quantity(row, "wall_us", "us").text,
				       fp_field_text(row, "route"));
			}
		}
	}
	fflush(stdout);
}

static bool await_arrivals(const struct fp_arguments *arguments, const char *trace_request,
                           struct fp_error *error)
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

	struct fp_remote *remote = fp_client_open(arguments, error);
	cJSON *seen = cJSON_CreateObject();
	bool ok = remote != NULL;
	while (ok && cJSON_GetArraySize(seen) < wanted) {
		uv_sleep(POLL_MS);
		const bool last_look = uv_hrtime() > deadline_ns;
		cJSON *answer = fp_client_ask(remote, NULL, &target, error);
		print_arrivals(arguments, cJSON_GetObjectItemCaseSensitive(answer, "profiles"),
		               seen);
		ok = answer != NULL && (!last_look || cJSON_GetArraySize(seen) >= wanted ||
		                        fp_fail(error, "the order expired with %d of %lld profiles",
		                                cJSON_GetArraySize(seen), (long long)wanted));
		cJSON_Delete(answer);
	}
	cJSON_Delete(seen);
	fp_remote_destroy(remote);
	fp_buffer_finish(&target);
	return ok;
}

int fp_fleet_request(const struct fp_arguments *arguments, const char *what, struct fp_error *error)
{
	cJSON *answer = fp_fleet_post(arguments, error);
	const char *trace_request = fp_field_text(answer, "id");
	const bool waits = fp_argument(arguments, "wait") != NULL;

	if (answer != NULL && (waits || !fp_table_print_json(arguments, answer))) {
		fprintf(waits ? stderr : stdout,
		        "Asked %s; the order is open until %s.\n"
		        "See the %s with: fleetprof top order=%s\n",
		        fp_fleet_agents(answer).text, fp_field_text(answer, "expires"), what,
		        trace_request);
	}
	const bool ok = answer != NULL && fp_fleet_check_reach(answer, error) &&
	                (!waits || await_arrivals(arguments, trace_request, error));
	cJSON_Delete(answer);
	return ok ? 0 : FP_EXIT_FAILED;
}
