#include "server/ingest/ingest.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "proto/text.h"
#include "server/base/log.h"
#include "server/ingest/control/control_plane.h"
#include "server/ingest/relay/relay.h"
#include "server/ingest/relay/report.h"
#include "server/ingest/running.h"
#include "server/ingest/status.h"
#include "server/store/damage.h"

#define SHARE_RUNNING_MS 1000
#define ONLY_LISTENER 1 /* the id of a collector that has its store to itself */

struct fp_ingest {
	struct fp_listener listener;

	/* A collector has the first two, and a relay the others. */
	struct fp_journal *journal;
	struct fp_control_plane *control_plane;
	struct fp_spool *spool;
	struct fp_relay *relay;

	/* On a shared store. */
	struct fp_periodic_task running_sharer;
	bool had_none_running;
};

static bool append_to_journal(void *journal, struct fp_delivery *delivery, struct fp_error *error)
{
	return fp_journal_append(journal, delivery, error);
}

static void name_host(struct fp_delivery_stats *stats)
{
	char host[UV_MAXHOSTNAMESIZE] = "";
	size_t size = sizeof(host);
	struct fp_buffer text = fp_buffer_fixed(stats->host, sizeof(stats->host));

	uv_os_gethostname(host, &size);
	fp_text_write_printable(&text, host, strlen(host), FP_MAX_LABEL_VALUE_BYTES);
	fp_buffer_string(&text);
}

/* The same after a restart, so that a collector finds its own delivery stats in a shared store. */
static uint64_t name_listener(const char *host, const struct fp_ingest_options *options)
{
	const char *parts[] = {host, options->socket_path, options->udp_address};
	uint64_t id = 0;

	for (size_t i = 0; i < FP_COUNT_OF(parts); i++) {
		id = parts[i] != NULL ? XXH3_64bits_withSeed(parts[i], strlen(parts[i]), id) : id;
	}
	return options->shared_store ? id : ONLY_LISTENER;
}

struct reading {
	struct fp_delivery_stats *stats;
	struct fp_error *error;
};

static bool read_own_stats(void *context, const struct fp_state *state)
{
	struct reading *reading = context;

	struct fp_delivery_stats stored = {0};
	enum fp_status status = fp_delivery_stats_decode(&stored, state->value);

	if (status == FP_OK) {
		*reading->stats = stored;
		return true;
	}
	fp_delivery_stats_finish(&stored);
	return fp_damage_check(status, &fp_state_table, state, reading->error);
}

static uint64_t share_running(void *context)
{
	struct fp_ingest *ingest = context;
	struct fp_buffer packed = {0};

	fp_running_pack(&ingest->listener, &ingest->had_none_running, &packed);
	if (packed.size > 0) { /* a store that is down is in the log already */
		fp_running_store(ingest->journal, ingest->listener.commit_buffer.stats.listener,
		                 fp_buffer_bytes(&packed), &(struct fp_error){0});
	}
	fp_buffer_finish(&packed);
	return SHARE_RUNNING_MS;
}

static bool start_collector(struct fp_ingest *ingest, const struct fp_ingest_options *options,
                            struct fp_error *error)
{
	struct fp_commit_buffer *commit_buffer = &ingest->listener.commit_buffer;
	struct reading reading = {&commit_buffer->stats, error};
	char key[FP_STATE_KEY_BYTES];

	ingest->journal = commit_buffer->sink_context = options->journal;
	commit_buffer->sink = append_to_journal;
	commit_buffer->shared = options->shared_store;
	name_host(&commit_buffer->stats);
	commit_buffer->stats.listener = name_listener(commit_buffer->stats.host, options);
	fp_delivery_stats_state(&commit_buffer->stats, (struct fp_bytes){0}, key);
	if (!fp_journal_scan_states(ingest->journal, key, read_own_stats, &reading, error)) {
		return false;
	}
	ingest->had_none_running = true;
	ingest->control_plane = fp_control_plane_create(ingest->journal, &ingest->listener, error);
	return ingest->control_plane != NULL &&
	       fp_listener_start(&ingest->listener, options, error) &&
	       (!options->shared_store ||
	        fp_periodic_task_start(&ingest->running_sharer, share_running, ingest, error));
}

static bool start_relay(struct fp_ingest *ingest, const struct fp_ingest_options *options,
                        struct fp_error *error)
{
	struct fp_commit_buffer *commit_buffer = &ingest->listener.commit_buffer;
	struct fp_delivery_stats *stats = &commit_buffer->stats;

	ingest->spool = fp_spool_create(options->spool_path, options->spool_bytes, error);
	if (ingest->spool == NULL || !fp_spool_stats(ingest->spool, false, stats, error)) {
		return false;
	}
	if (stats->listener == 0) {
		randombytes_buf(&stats->listener, sizeof(stats->listener));
	}
	stats->relay = true;
	name_host(stats);
	commit_buffer->sink = fp_spool_append;
	commit_buffer->sink_context = ingest->spool;
	if (!fp_listener_start(&ingest->listener, options, error)) {
		return false;
	}
	ingest->relay = fp_relay_create(options, ingest->spool, &ingest->listener, error);
	return ingest->relay != NULL;
}

struct fp_ingest *fp_ingest_start(const struct fp_ingest_options *options, struct fp_error *error)
{
	struct fp_ingest *ingest = sodium_init() >= 0 ? calloc(1, sizeof(*ingest)) : NULL;

	if (ingest == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot listen for agents");
		return NULL;
	}
	fp_listener_init(&ingest->listener);
	if (!(options->journal != NULL ? start_collector : start_relay)(ingest, options, error)) {
		fp_ingest_stop(ingest);
		return NULL;
	}
	return ingest;
}

void fp_ingest_stop(struct fp_ingest *ingest)
{
	if (ingest == NULL) {
		return;
	}
	fp_periodic_task_stop(&ingest->running_sharer);
	fp_control_plane_destroy(ingest->control_plane);
	if (ingest->spool != NULL) {
		fp_spool_lift_limit(ingest->spool);
	}
	fp_listener_stop(&ingest->listener);
	fp_relay_destroy(ingest->relay);
	fp_spool_destroy(ingest->spool);
	fp_listener_finish(&ingest->listener);
	free(ingest);
}

uint16_t fp_ingest_udp_port(const struct fp_ingest *ingest)
{
	return ingest->listener.udp_port;
}

static cJSON *or_no_memory(cJSON *json, struct fp_error *error)
{
	fp_check(error, json != NULL ? FP_OK : FP_NO_MEMORY, "cannot answer");
	return json;
}

static bool need_collector(const struct fp_ingest *ingest, struct fp_error *error)
{
	return ingest->control_plane != NULL ||
	       fp_fail_as(error, FP_FAULT_INPUT,
	                  "this is a relay: ask the collector that it forwards to");
}

/* ORIGIN-SEQUENCE, in hex and decimal. */
static bool parse_delivery(const char *name, struct fp_delivery *delivery, struct fp_error *error)
{
	int64_t sequence = 0;

	if (strspn(name, "0123456789abcdef") != 16 || name[16] != '-') {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "a delivery is named by 16 hex digits, a dash and a number");
	}
	bool parsed =
		fp_parse_integer("a delivery's number", name + 17, 1, INT64_MAX, &sequence, error);
	delivery->origin = strtoull(name, NULL, 16);
	delivery->sequence = (uint64_t)sequence;
	return parsed;
}

/* Someone's file is taken whole or not at all, and is named by its contents. */
static bool check_upload(struct fp_ingest *ingest, struct fp_delivery *delivery, uint64_t *requests,
                         struct fp_error *error)
{
	struct fp_commit_buffer *commit_buffer = &ingest->listener.commit_buffer;
	struct fp_bytes batches = delivery->batches;
	struct fp_contents contents = {0};
	enum fp_status status =
		batches.size > 0 ? fp_batches_count(batches, &contents) : FP_CUT_OFF;

	if (status != FP_OK) {
		uv_mutex_lock(&commit_buffer->lock);
		fp_commit_buffer_reject(commit_buffer, fp_rejection_of(status), "an upload");
		uv_mutex_unlock(&commit_buffer->lock);
		return contents.profiles > FP_MAX_UPLOAD_PROFILES
		               ? fp_fail_as(error, FP_FAULT_TOO_LARGE,
		                            "a file may have at most %d profiles: split it",
		                            FP_MAX_UPLOAD_PROFILES)
		               : fp_check(error, status, "cannot take the upload");
	}
	*requests = contents.requests;
	delivery->is_file = true;
	delivery->origin = XXH3_64bits(batches.data, batches.size);
	delivery->sequence = 1;
	return true;
}

static cJSON *receipt(const struct fp_delivery *delivery, uint64_t requests)
{
	cJSON *json = cJSON_CreateObject();

	cJSON_AddNumberToObject(json, "requests", (double)requests);
	cJSON_AddBoolToObject(json, "repeated", delivery->repeated);
	cJSON *ids = cJSON_AddArrayToObject(json, "ids");
	for (size_t at = 0; ids != NULL && at < delivery->ids->size; at += FP_ID_BYTES) {
		char text[FP_ID_TEXT_BYTES];
		fp_id_format(delivery->ids->data + at, text);
		cJSON_AddItemToArray(ids, cJSON_CreateString(text));
	}
	return json;
}

cJSON *fp_ingest_upload(struct fp_ingest *ingest, struct fp_bytes batches, const char *name,
                        struct fp_error *error)
{
	struct fp_commit_buffer *commit_buffer = &ingest->listener.commit_buffer;
	struct fp_buffer ids = {0};
	struct fp_delivery delivery = {.batches = batches, .ids = &ids};
	uint64_t requests = 0;
	cJSON *json = NULL;
	bool named = name != NULL ? need_collector(ingest, error) &&
	                                    parse_delivery(name, &delivery, error)
	                          : check_upload(ingest, &delivery, &requests, error);

	if (named && commit_buffer->sink(commit_buffer->sink_context, &delivery, error)) {
		/* What a relay delivers is in that relay's delivery stats. */
		if (!delivery.repeated && (name == NULL || delivery.rejected > 0)) {
			uv_mutex_lock(&commit_buffer->lock);
			commit_buffer->stats.rejected_later += delivery.rejected;
			fp_commit_buffer_count_upload(commit_buffer, requests);
			uv_mutex_unlock(&commit_buffer->lock);
		}
		json = or_no_memory(receipt(&delivery, name ? delivery.requests : requests), error);
	}
	fp_buffer_finish(&ids);
	return json;
}

/* They are stamped by our clock, since that is the one that will judge the relay's silence. */
static bool store_relay_stats(struct fp_ingest *ingest, const struct fp_relay_report *report,
                              struct fp_error *error)
{
	struct fp_delivery_stats stats = {0};
	struct fp_codec codec = {0};
	struct fp_buffer encoded = {0};
	char key[FP_STATE_KEY_BYTES];
	enum fp_status status = fp_delivery_stats_decode(&stats, report->stats);

	stats.listener = report->listener;
	stats.relay = true;
	stats.written_unix_us = fp_now_unix_us();
	status = status == FP_OK ? fp_delivery_stats_encode(&stats, &codec, &encoded) : status;
	struct fp_state state =
		fp_delivery_stats_state(&stats, (struct fp_bytes){encoded.data, encoded.size}, key);
	bool stored = fp_check(error, status, "cannot read the relay's delivery stats") &&
	              fp_journal_put_states(ingest->journal, &state, 1, error);
	fp_buffer_finish(&encoded);
	fp_codec_finish(&codec);
	fp_delivery_stats_finish(&stats);
	return stored;
}

bool fp_ingest_exchange(struct fp_ingest *ingest, struct fp_bytes bytes, struct fp_buffer *answer,
                        struct fp_error *error)
{
	struct fp_relay_report report = {0};
	enum fp_status status = fp_relay_report_read(&report, bytes);

	if (status == FP_OK && report.listener == ingest->listener.commit_buffer.stats.listener) {
		status = FP_CORRUPT;
	}
	if (!need_collector(ingest, error) ||
	    !fp_check(error, status, "cannot read the relay's report") ||
	    (report.stats.size > 0 && !store_relay_stats(ingest, &report, error))) {
		return false;
	}
	/* The next report brings a newer list, and the directives must get through regardless. */
	if (report.running.size > 0) {
		fp_running_store(ingest->journal, report.listener, report.running,
		                 &(struct fp_error){0});
	}
	fp_write_text(answer, FP_ANSWER_MAGIC);
	return fp_control_plane_exchange(ingest->control_plane, report.listener, report.progress,
	                                 report.progress_count, report.version, answer, error);
}

bool fp_ingest_running(struct fp_ingest *ingest, struct fp_buffer *list, struct fp_error *error)
{
	return need_collector(ingest, error) &&
	       fp_running_gather(ingest->journal, &ingest->listener, list, error);
}

struct totalling {
	struct fp_fleet_totals *totals;
	struct fp_buffer rewritten; /* one listener's stats that should be stored anew, or empty */
	char key[FP_STATE_KEY_BYTES];
};

/* A listener that has long been silent keeps only its totals, which are small and stay for good. */
static void retire_if_gone(struct totalling *totalling, struct fp_delivery_stats *stats,
                           const struct fp_state *state)
{
	int64_t silence_us = fp_now_unix_us() - stats->written_unix_us;
	bool gone = silence_us > FP_LISTENER_RETIRED_US &&
	            stats->listener != totalling->totals->own_listener;
	bool stale = state->expires_unix_s != 0 && silence_us > FP_LISTENER_SILENCE_US;

	if (gone) {
		stale |= stats->index.count > 0;
		fp_delivery_stats_retire(stats);
	}
	if (stale && totalling->rewritten.size == 0) {
		struct fp_codec codec = {0};
		fp_delivery_stats_encode(stats, &codec, &totalling->rewritten);
		fp_delivery_stats_state(stats, state->value, totalling->key);
		fp_codec_finish(&codec);
	}
}

static bool totals_state(void *context, const struct fp_state *state)
{
	struct totalling *totalling = context;
	struct fp_fleet_totals *totals = totalling->totals;
	struct fp_delivery_stats stats = {0};
	enum fp_status status = fp_delivery_stats_decode(&stats, state->value);

	if (status == FP_OK) {
		retire_if_gone(totalling, &stats, state);
		fp_fleet_totals_add(totals, &stats);
	} else {

		fp_delivery_stats_finish(&stats);
		totals->latest.failed |=
			!fp_damage_check(status, &fp_state_table, state, &(struct fp_error){0});
	}
	return true;
}

/* From the stored delivery stats, so that whatever is shown as received can also be queried. */
static bool take_totals(struct fp_ingest *ingest, struct fp_fleet_totals *totals,
                        struct fp_error *error)
{
	struct fp_delivery_stats stats = {0};

	fp_commit_buffer_await(&ingest->listener.commit_buffer);
	totals->own_listener = ingest->listener.commit_buffer.stats.listener;
	if (ingest->journal != NULL) {
		struct totalling totalling = {.totals = totals};
		bool scanned = fp_journal_scan_states(ingest->journal, FP_DELIVERY_STATS_PREFIX,
		                                      totals_state, &totalling, error);
		struct fp_state state = {totalling.key, fp_buffer_bytes(&totalling.rewritten), 0};
		if (state.value.size > 0) { /* if this fails, the next reader tries again */
			fp_journal_put_states(ingest->journal, &state, 1, &(struct fp_error){0});
		}
		fp_buffer_finish(&totalling.rewritten);
		return scanned;
	}
	bool read = fp_spool_stats(ingest->spool, true, &stats, error);
	fp_fleet_totals_add(totals, &stats);
	return read;
}

cJSON *fp_ingest_status(struct fp_ingest *ingest, size_t max_agents, const char *only_app,
                        struct fp_error *error)
{
	struct fp_commit_buffer *commit_buffer = &ingest->listener.commit_buffer;
	struct fp_fleet_totals totals = {.max_agents = max_agents,
	                                 .only_app = *only_app != '\0' ? only_app : NULL};
	struct fp_directives directives = {0};
	struct fp_error fault = {0};
	cJSON *json = NULL;

	if (take_totals(ingest, &totals, error)) {
		if (ingest->control_plane != NULL) {
			fp_control_plane_list(ingest->control_plane, &directives);
		}
		struct fp_error forwarding = {0};
		bool stuck = ingest->relay != NULL && fp_relay_fault(ingest->relay, &forwarding);
		uv_mutex_lock(&commit_buffer->lock);
		fp_fail(&fault, "%s%s%s", commit_buffer->fault,
		        stuck && commit_buffer->fault[0] != '\0' ? "; and " : "",
		        forwarding.message);
		uv_mutex_unlock(&commit_buffer->lock);
		json = or_no_memory(fp_fleet_totals_json(&totals, &directives, fault.message),
		                    error);
	}
	fp_array_finish(&directives);
	fp_fleet_totals_finish(&totals);
	return json;
}

static cJSON *add_directive(struct fp_ingest *ingest, struct fp_directive *directive,
                            const char *selection, struct fp_error *error)
{
	struct fp_fleet_totals totals = {.directive = directive};
	cJSON *json = NULL;

	if (need_collector(ingest, error) &&
	    fp_directive_select(directive, selection != NULL ? selection : "", error) &&
	    take_totals(ingest, &totals, error) &&
	    fp_control_plane_add(ingest->control_plane, directive, error)) {
		json = directive->kind == FP_DIRECTIVE_TRACE_REQUEST
		               ? fp_trace_request_json(directive)
		               : cJSON_CreateObject();
		cJSON_AddNumberToObject(json, "agents", (double)totals.reachable);
		cJSON_AddNumberToObject(json, "unreachable", (double)totals.unreachable);
		or_no_memory(json, error);
	}
	fp_fleet_totals_finish(&totals);
	return json;
}

cJSON *fp_ingest_trace_request(struct fp_ingest *ingest, const char *selection,
                               const char *path_pattern, uint32_t count, uint32_t lifetime_s,
                               struct fp_error *error)
{
	struct fp_directive trace_request = {
		.kind = FP_DIRECTIVE_TRACE_REQUEST, .wanted = count, .lifetime_s = lifetime_s};
	const char *pattern = path_pattern != NULL && path_pattern[0] != '\0' ? path_pattern : "*";

	if (count == 0 || count > FP_MAX_REQUESTED_TRACES) {
		fp_fail_as(error, FP_FAULT_INPUT, "an order is for 1 to %d traces",
		           FP_MAX_REQUESTED_TRACES);
		return NULL;
	}
	if (lifetime_s == 0 || lifetime_s > FP_MAX_TRACE_REQUEST_LIFETIME_S) {
		fp_fail_as(error, FP_FAULT_INPUT, "an order lasts from 1 to %d seconds",
		           FP_MAX_TRACE_REQUEST_LIFETIME_S);
		return NULL;
	}
	if (strlen(pattern) > FP_MAX_PATTERN_BYTES ||
	    !fp_text_is_printable(pattern, strlen(pattern))) {
		fp_fail_as(error, FP_FAULT_INPUT,
		           "the path must be printable, and at most %d bytes",
		           FP_MAX_PATTERN_BYTES);
		return NULL;
	}
	snprintf(trace_request.pattern, sizeof(trace_request.pattern), "%s", pattern);
	return add_directive(ingest, &trace_request, selection, error);
}

bool fp_ingest_cancel(struct fp_ingest *ingest, uint64_t trace_request, const char *only_app,
                      struct fp_error *error)
{
	return need_collector(ingest, error) &&
	       fp_control_plane_cancel(ingest->control_plane, trace_request, only_app, error);
}

cJSON *fp_ingest_pause(struct fp_ingest *ingest, const char *selection, bool paused,
                       struct fp_error *error)
{
	struct fp_directive directive = {.kind = paused ? FP_DIRECTIVE_PAUSE : FP_DIRECTIVE_RESUME};

	return add_directive(ingest, &directive, selection, error);
}
