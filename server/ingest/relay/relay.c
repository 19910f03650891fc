#include "server/ingest/relay/relay.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/log.h"
#include "server/base/remote.h"
#include "server/ingest/relay/report.h"
#include "server/ingest/running.h"

#define ROUND_MS 1000
#define FIRST_BACKOFF_MS 250
#define LAST_BACKOFF_MS 10000
#define LOAD_BYTES (960U << 10) /* under nginx's default limit */
#define TIMEOUT_MS 10000
#define SLOWEST_BYTES_PER_MS 64
#define HTTP_TOO_LARGE 413

/* Within the 30 seconds that Kubernetes allows by default. */
#define DRAIN_STALL_MS 5000
#define DRAIN_TOTAL_MS 20000

struct fp_relay {
	struct fp_remote *remote;
	struct fp_spool *spool;
	struct fp_listener *listener;
	struct fp_periodic_task forwarder;
	atomic_bool abandon;

	/* The forwarder's. */
	struct fp_load load;
	struct fp_buffer answer;
	size_t load_bytes;
	uint64_t backoff_ms, reported_version, reported_ms;
	bool had_none_running;

	uv_mutex_t lock; /* for the rest */
	uv_cond_t advanced;
	struct fp_error fault; /* its message is "" if there is none */
	uint64_t progress_ms;
	uint64_t drained_version; /* of the spool, when last it was empty and reported */
};

static uint64_t now_ms(void)
{
	return uv_hrtime() / 1000000;
}

static bool post(struct fp_relay *relay, const char *target, struct fp_bytes body,
                 struct fp_error *error)
{
	struct fp_remote_request request = {
		.method = "POST",
		.target = target,
		.body = body,
		.timeout_ms = TIMEOUT_MS + (long)(body.size / SLOWEST_BYTES_PER_MS),
		.abandon = &relay->abandon,
	};

	fp_buffer_clear(&relay->answer);
	return fp_remote_send(relay->remote, &request, &relay->answer, error);
}

static bool not_a_collector(const struct fp_relay *relay, struct fp_error *error)
{
	return fp_fail(error, "%s does not answer as a fleetprof collector does",
	               fp_remote_name(relay->remote));
}

/* A sign-on page is a 200 too, and believing it would lose the load. */
static bool is_receipt(const struct fp_buffer *answer)
{
	cJSON *json = cJSON_ParseWithLength((const char *)answer->data, answer->size);
	bool receipt = cJSON_IsBool(cJSON_GetObjectItemCaseSensitive(json, "repeated"));

	cJSON_Delete(json);
	return receipt;
}

/* Only its size can be a load's own fault: every other refusal is a set-up to mend. */
static bool forward(struct fp_relay *relay, struct fp_error *error)
{
	const struct fp_load *load = &relay->load;
	struct fp_bytes batches = {load->batches.data, load->batches.size};
	char target[96];

	if (batches.size == 0) {
		return fp_spool_settle(relay->spool, FP_LOAD_GIVEN_UP, error);
	}
	snprintf(target, sizeof(target), "/api/ingest?delivery=%016" PRIx64 "-%" PRIu64,
	         load->origin, load->sequence);
	if (post(relay, target, batches, error)) {
		return is_receipt(&relay->answer)
		               ? fp_spool_settle(relay->spool, FP_LOAD_DELIVERED, error)
		               : not_a_collector(relay, error);
	}
	if (fp_remote_status(relay->remote) != HTTP_TOO_LARGE) {
		return false;
	}
	if (load->divisible) {
		relay->load_bytes = batches.size / 2;
		return fp_spool_settle(relay->spool, FP_LOAD_RETURNED, error);
	}
	fp_log(FP_LOG_ERROR,
	       "dropped %s that is too large for %s: raise the proxy's limit on uploads",
	       fp_format_size((double)batches.size).text, fp_remote_name(relay->remote));
	return fp_spool_settle(relay->spool, FP_LOAD_GIVEN_UP, error);
}

static bool encode_stats(struct fp_relay *relay, struct fp_buffer *out, struct fp_error *error)
{
	struct fp_delivery_stats stats = {0};
	struct fp_codec codec = {0};
	bool encoded =
		fp_spool_stats(relay->spool, true, &stats, error) &&
		(stats.listener == 0 || /* none are stored yet */
	         fp_check(error, fp_delivery_stats_encode(&stats, &codec, out), "cannot report"));

	fp_codec_finish(&codec);
	fp_delivery_stats_finish(&stats);
	return encoded;
}

static bool obey_answer(struct fp_relay *relay, struct fp_error *error)
{
	const struct fp_buffer *answer = &relay->answer;
	size_t magic_size = strlen(FP_ANSWER_MAGIC);
	struct fp_directives directives = {0};

	if (answer->size < magic_size || memcmp(answer->data, FP_ANSWER_MAGIC, magic_size) != 0) {
		return not_a_collector(relay, error);
	}
	struct fp_bytes bytes = {answer->data + magic_size, answer->size - magic_size};
	bool read = fp_check(error, fp_directives_read(&directives, bytes),
	                     "cannot read the collector's directives");
	if (read) {
		fp_listener_apply(relay->listener, &directives);
	}
	fp_array_finish(&directives);
	return read;
}

static bool exchange(struct fp_relay *relay, uint64_t version, struct fp_error *error)
{
	struct fp_relay_report report = {.listener = relay->listener->commit_buffer.stats.listener};
	struct fp_buffer stats = {0};
	struct fp_buffer running = {0};
	struct fp_buffer body = {0};
	bool with_stats = version != relay->reported_version ||
	                  now_ms() - relay->reported_ms >= FP_DELIVERY_STATS_REFRESH_US / 1000;
	bool done = !with_stats || encode_stats(relay, &stats, error);

	report.stats = (struct fp_bytes){stats.data, stats.size};
	fp_running_pack(relay->listener, &relay->had_none_running, &running);
	report.running = (struct fp_bytes){running.data, running.size};
	report.progress_count = fp_listener_progress(relay->listener, report.progress);
	fp_relay_report_write(&body, &report);
	done = done && fp_check(error, body.failed ? FP_NO_MEMORY : FP_OK, "cannot report") &&
	       post(relay, "/api/relay", (struct fp_bytes){body.data, body.size}, error) &&
	       obey_answer(relay, error);
	if (done && with_stats) {
		relay->reported_version = version;
		relay->reported_ms = now_ms();
	}
	fp_buffer_finish(&stats);
	fp_buffer_finish(&running);
	fp_buffer_finish(&body);
	return done;
}

/* Ends in time for the directives to be fetched, however long the backlog. */
static bool forward_round(struct fp_relay *relay, struct fp_error *error)
{
	uint64_t until_ms = now_ms() + ROUND_MS;
	uint64_t version;

	while (!fp_spool_is_empty(relay->spool, &version) && now_ms() < until_ms) {
		if (!fp_spool_load(relay->spool, relay->load_bytes, &relay->load, error) ||
		    !forward(relay, error)) {
			return false;
		}
		uv_mutex_lock(&relay->lock);
		relay->progress_ms = now_ms();
		uv_mutex_unlock(&relay->lock);
	}
	return true;
}

static uint64_t run_round(void *context)
{
	struct fp_relay *relay = context;
	struct fp_error error = {0};
	struct fp_error later;
	uint64_t version = 0;
	bool forwarded = forward_round(relay, &error);

	/* A collector too busy for batches may be just the one that wants a pause to get through.
	 */
	bool empty = fp_spool_is_empty(relay->spool, &version);
	bool exchanged = (forwarded || fp_remote_status(relay->remote) != 0) &&
	                 exchange(relay, version, forwarded ? &error : &later);
	bool fine = forwarded && exchanged;

	uv_mutex_lock(&relay->lock);
	if (fine && relay->fault.message[0] != '\0') {
		fp_log(FP_LOG_INFO, "forwarding to %s again", fp_remote_name(relay->remote));
	}
	relay->fault = fine ? (struct fp_error){0} : error;
	relay->drained_version = fine && empty ? version : UINT64_MAX;
	uv_cond_broadcast(&relay->advanced);
	uv_mutex_unlock(&relay->lock);
	if (fine) {
		relay->backoff_ms = 0;
		return empty ? ROUND_MS : 0;
	}
	fp_log(FP_LOG_WARNING, "cannot forward, and will try again: %s", error.message);
	relay->backoff_ms =
		FP_MIN(FP_MAX(2 * relay->backoff_ms, FIRST_BACKOFF_MS), LAST_BACKOFF_MS);
	/* At random, so that a fleet does not come back all at once. */
	return relay->backoff_ms / 2 + randombytes_uniform((uint32_t)relay->backoff_ms / 2);
}

struct fp_relay *fp_relay_create(const struct fp_ingest_options *options, struct fp_spool *spool,
                                 struct fp_listener *listener, struct fp_error *error)
{
	struct fp_relay *relay = calloc(1, sizeof(*relay));

	if (relay == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot start the relay");
		return NULL;
	}
	relay->spool = spool;
	relay->listener = listener;
	relay->had_none_running = true;
	relay->load_bytes = LOAD_BYTES;
	relay->drained_version = relay->reported_version = UINT64_MAX;
	uv_mutex_init(&relay->lock);
	uv_cond_init(&relay->advanced);
	relay->remote = fp_remote_create(
		options->forward_url, options->forward_token ? options->forward_token : "", error);
	if (relay->remote == NULL ||
	    !fp_periodic_task_start(&relay->forwarder, run_round, relay, error)) {
		fp_relay_destroy(relay);
		return NULL;
	}
	return relay;
}

static void drain(struct fp_relay *relay)
{
	uint64_t began_ms = now_ms();
	uint64_t version;
	bool empty = fp_spool_is_empty(relay->spool, &version);

	uv_mutex_lock(&relay->lock);
	for (uint64_t woken_ms = 0; !empty || relay->drained_version != version;) {
		uint64_t moved_ms = FP_MAX(relay->progress_ms, began_ms);
		if (now_ms() - moved_ms >= DRAIN_STALL_MS ||
		    now_ms() - began_ms >= DRAIN_TOTAL_MS ||
		    (empty && woken_ms != 0 && relay->fault.message[0] != '\0')) {
			break;
		}
		if (now_ms() - woken_ms >= FIRST_BACKOFF_MS) {
			woken_ms = now_ms();
			fp_periodic_task_wake(&relay->forwarder);
		}
		uv_cond_timedwait(&relay->advanced, &relay->lock,
		                  FIRST_BACKOFF_MS * UINT64_C(1000000));
		empty = fp_spool_is_empty(relay->spool, &version);
	}
	uv_mutex_unlock(&relay->lock);
	if (!empty) {
		fp_log(FP_LOG_WARNING,
		       "stopping with batches in the spool: the next start sends them");
	}
}

void fp_relay_destroy(struct fp_relay *relay)
{
	if (relay == NULL) {
		return;
	}
	if (relay->forwarder.started) {
		drain(relay);
		relay->abandon = true;
		fp_periodic_task_stop(&relay->forwarder);
	}
	fp_remote_destroy(relay->remote);
	fp_buffer_finish(&relay->load.batches);
	fp_buffer_finish(&relay->answer);
	uv_cond_destroy(&relay->advanced);
	uv_mutex_destroy(&relay->lock);
	free(relay);
}

bool fp_relay_fault(struct fp_relay *relay, struct fp_error *fault)
{
	uv_mutex_lock(&relay->lock);
	*fault = relay->fault;
	uv_mutex_unlock(&relay->lock);
	return fault->message[0] != '\0';
}
