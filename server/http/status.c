/* The collector's own state. */
#include <math.h>
#include <string.h>

#include "proto/version.h"
#include "server/base/install.h"
#include "server/http/routes.h"
#include "server/store/damage.h"

#define DEFAULT_AGENTS 200

bool fp_route_health(struct fp_http_call *call)
{
	call->media_type = "text/plain";
	fp_write_text(&call->out, "ok\n");
	return true;
}

static bool add_sizes(struct fp_http *http, cJSON *store, struct fp_error *error)
{
	struct fp_store *reader = fp_readers_borrow(&http->status_readers,
	                                            &http->config.journal_config->store, error);
	if (reader == NULL) {
		return false;
	}
	struct fp_store_size size;
	const bool ok = fp_query_size(reader, &size, error);
	fp_readers_give_back(&http->status_readers, reader);
	if (!ok) {
		return false;
	}
	const struct fp_usage *usage = &size.usage;
	cJSON_AddNumberToObject(store, "bytes", (double)usage->file_bytes);
	cJSON_AddNumberToObject(store, "used_bytes", (double)usage->used_bytes);
	cJSON_AddNumberToObject(store, "request_bytes", (double)usage->request_bytes);
	cJSON_AddNumberToObject(store, "journal_bytes", (double)usage->entry_bytes);
	cJSON *tiers = cJSON_AddObjectToObject(store, "rollup_bytes");
	for (enum fp_tier tier = 0; tier < FP_TIER_COUNT; tier++) {
		cJSON_AddNumberToObject(tiers, fp_tier_names[tier], (double)size.tier_bytes[tier]);
	}
	cJSON_AddNumberToObject(
		store, "free_disk_bytes",
		usage->free_disk_bytes != UINT64_MAX ? (double)usage->free_disk_bytes : NAN);
	fp_cjson_add_time(store, "oldest", size.oldest_unix_us);
	return true;
}

/* A store that can't be read is news for this answer, not a reason to give none. */
static void add_store(struct fp_http *http, cJSON *store)
{
	const struct fp_journal_config *config = http->config.journal_config;
	struct fp_journal_stats stats;
	struct fp_error error;

	fp_journal_stats(http->config.journal, &stats);
	fp_cjson_add_text(store, "backend",
	                  config->store.clickhouse_url != NULL ? "clickhouse" : "sqlite");
	const bool readable = add_sizes(http, store, &error);
	cJSON_AddNumberToObject(store, "max_bytes",
	                        config->max_bytes > 0 ? (double)config->max_bytes : NAN);
	cJSON_AddNumberToObject(store, "retain_s",
	                        config->retain_us > 0 ? (double)config->retain_us / FP_SECOND_US
	                                              : NAN);
	cJSON_AddNumberToObject(store, "kept", (double)stats.kept);
	cJSON_AddNumberToObject(store, "wrong_clock", (double)stats.wrong_clock);
	cJSON_AddNumberToObject(store, "damaged_rows", (double)fp_damage_count());
	fp_cjson_add_text(store, "problem", readable ? stats.problem : error.message);
}

/* For a token of one app. A field that is added later stays hidden until it is listed here. */
static void keep_app_fields(cJSON *status)
{
	static const char *const fields[] = {
		"sent",          "received",         "spooled",
		"dropped",       "dropped_by_cause", "agents_connected",
		"agents_paused", "agents_lost",      "fault",
		"agents",        "relays",           "orders",
		"pauses",        "agents_left_out",
	};

	for (cJSON *field = status->child, *next; field != NULL; field = next) {
		size_t i = 0;
		while (i < FP_COUNT_OF(fields) && strcmp(field->string, fields[i]) != 0) {
			i++;
		}
		next = field->next;
		if (i == FP_COUNT_OF(fields)) {
			cJSON_Delete(cJSON_DetachItemViaPointer(status, field));
		}
	}
}

/* What PHP on this host needs in order to report here. */
static void add_setup(const struct fp_http_config *config, cJSON *setup)
{
	char built[PATH_MAX];
	const char *socket = config->socket_url != NULL ? strstr(config->socket_url, "://") : NULL;

	fp_cjson_add_text(setup, "extension",
	                  fp_install_is_loaded()         ? ""
	                  : fp_install_find_built(built) ? built
	                                                 : "profiler");
	cJSON_AddBoolToObject(setup, "socket_is_private",
	                      socket != NULL && fp_install_is_private(socket + strlen("://")));
}

bool fp_status_describe(struct fp_http_call *call, size_t max_agents)
{
	struct fp_http *http = call->http;
	const struct fp_http_config *config = &http->config;
	const char *app = fp_http_call_app(call);
	cJSON *status = call->json =
		fp_ingest_status(config->ingest, max_agents, app, &call->error);

	if (status == NULL) {
		return false;
	}
	if (*app != '\0') {
		keep_app_fields(status);
	}
	fp_cjson_add_text(status, "version", FP_VERSION);
	fp_cjson_add_text(status, "mode", config->journal != NULL ? "collector" : "relay");
	fp_cjson_add_text(status, "role", fp_role_names[call->caller.role]);
	fp_cjson_add_text(status, "app", app);
	fp_cjson_add_time(status, "started", http->started_unix_us);
	fp_cjson_add_time(status, "now", fp_now_unix_us());
	fp_cjson_add_text(status, "socket", config->socket_url);
	fp_cjson_add_text(status, "udp", config->udp_url);
	add_setup(config, cJSON_AddObjectToObject(status, "setup"));
	cJSON_AddBoolToObject(status, "signs_tokens", *config->secret != '\0');
	if (config->journal != NULL && *app == '\0') {
		add_store(http, cJSON_AddObjectToObject(status, "store"));
	} else {
		cJSON_AddNullToObject(status, "store");
	}
	return true;
}

bool fp_route_status(struct fp_http_call *call)
{
	int64_t limit = DEFAULT_AGENTS;

	return fp_http_call_take_integer(call, "limit", 0, FP_MAX_AGENTS, &limit) &&
	       fp_status_describe(call, (size_t)limit);
}
