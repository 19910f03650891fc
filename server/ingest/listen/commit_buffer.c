#include "server/ingest/listen/commit_buffer.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

#include "proto/label.h"
#include "server/base/log.h"
#include "server/base/units.h"

#define COMMIT_MS 200
#define RETRY_MS 1000
#define SWEEP_MS 1000
#define HURRY_BYTES (FP_MAX_WAITING_BYTES / 4)
#define AWAIT_NS (FP_SECOND_NS / 2)
#define LABELS_BYTES (1 + FP_MAX_LABELS * (FP_MAX_LABEL_KEY_BYTES + FP_MAX_LABEL_VALUE_BYTES + 2))

void fp_commit_buffer_init(struct fp_commit_buffer *commit_buffer)
{
	uv_mutex_init(&commit_buffer->lock);
	uv_cond_init(&commit_buffer->committed);
}

void fp_commit_buffer_finish(struct fp_commit_buffer *commit_buffer)
{
	fp_delivery_stats_finish(&commit_buffer->stats);
	fp_running_table_finish(&commit_buffer->running);
	fp_buffer_finish(&commit_buffer->waiting);
	fp_buffer_finish(&commit_buffer->batches);
	fp_buffer_finish(&commit_buffer->encoded_stats);
	fp_codec_finish(&commit_buffer->codec);
	uv_cond_destroy(&commit_buffer->committed);
	uv_mutex_destroy(&commit_buffer->lock);
}

struct fp_state fp_delivery_stats_state(const struct fp_delivery_stats *stats,
                                        struct fp_bytes encoded, char key[FP_STATE_KEY_BYTES])
{
	snprintf(key, FP_STATE_KEY_BYTES, FP_DELIVERY_STATS_PREFIX "%016" PRIx64, stats->listener);
	/* They never expire, or the fleet's totals would fall. */
	return (struct fp_state){.key = key, .value = encoded};
}

/* `held` is the requests that the stats count, but that will still be only in memory. Hold the
 * lock. */
static bool encode_stats(struct fp_commit_buffer *commit_buffer, uint64_t held)
{
	commit_buffer->stats.written_unix_us = fp_now_unix_us();
	commit_buffer->stats.spooled = held;
	fp_buffer_clear(&commit_buffer->encoded_stats);
	return fp_delivery_stats_encode(&commit_buffer->stats, &commit_buffer->codec,
	                                &commit_buffer->encoded_stats) == FP_OK;
}

/* Makes the next delivery out of what has gathered, if anything has. Hold the lock. */
static bool prepare(struct fp_commit_buffer *commit_buffer)
{
	int64_t now_unix_us = fp_now_unix_us();

	if (uv_hrtime() - commit_buffer->swept_ns >= SWEEP_MS * UINT64_C(1000000)) {
		commit_buffer->swept_ns = uv_hrtime();
		commit_buffer->changes +=
			fp_delivery_stats_sweep(&commit_buffer->stats, now_unix_us);
	}
	if (commit_buffer->shared &&
	    now_unix_us - commit_buffer->stats.written_unix_us >= FP_DELIVERY_STATS_REFRESH_US) {
		commit_buffer->changes++;
	}
	if (commit_buffer->changes == commit_buffer->committed_changes ||
	    !encode_stats(commit_buffer, 0)) {
		return false;
	}
	if (fp_commit_buffer_is_full(commit_buffer) && commit_buffer->has_room != NULL) {
		uv_async_send(commit_buffer->has_room);
	}
	struct fp_buffer spare = commit_buffer->batches;
	commit_buffer->batches = commit_buffer->waiting;
	commit_buffer->waiting = spare;
	fp_buffer_clear(&commit_buffer->waiting);
	commit_buffer->delivery_requests = commit_buffer->waiting_requests;
	commit_buffer->waiting_requests = 0;
	commit_buffer->delivery.sequence++;
	commit_buffer->delivery_changes = commit_buffer->changes;
	return true;
}

static bool deliver(struct fp_commit_buffer *commit_buffer, bool with_batches,
                    struct fp_error *error)
{
	char key[FP_STATE_KEY_BYTES];
	struct fp_bytes encoded = {commit_buffer->encoded_stats.data,
	                           commit_buffer->encoded_stats.size};
	struct fp_state state = fp_delivery_stats_state(&commit_buffer->stats, encoded, key);
	struct fp_delivery delivery = {
		.origin = commit_buffer->delivery.origin,
		.sequence = commit_buffer->delivery.sequence,
		.batches = {commit_buffer->batches.data,
	                    with_batches ? commit_buffer->batches.size : 0},
		.states = &state,
		.state_count = 1,
	};
	bool delivered = commit_buffer->sink(commit_buffer->sink_context, &delivery, error);

	commit_buffer->delivery.rejected = delivery.rejected;
	if (delivered && with_batches &&
	    commit_buffer->batches.capacity > 2 * (size_t)FP_MAX_WAITING_BYTES) {
		fp_buffer_finish(&commit_buffer->batches);
	}
	return delivered;
}

/*
 * A full spool still takes the delivery stats. They then say how many requests are held in memory,
 * so that the next start can count those as lost if this relay is killed.
 */
static bool deliver_to_spool(struct fp_commit_buffer *commit_buffer, struct fp_error *error)
{
	if (commit_buffer->stats.spooled > 0) {
		uv_mutex_lock(&commit_buffer->lock);
		bool encoded = encode_stats(commit_buffer, commit_buffer->waiting_requests);
		uv_mutex_unlock(&commit_buffer->lock);
		if (!encoded) {
			return fp_check(error, FP_NO_MEMORY, "cannot write the delivery stats");
		}
	}
	if (deliver(commit_buffer, true, error)) {
		return true;
	}
	uv_mutex_lock(&commit_buffer->lock);
	bool encoded = encode_stats(commit_buffer, commit_buffer->delivery_requests +
	                                                   commit_buffer->waiting_requests);
	uv_mutex_unlock(&commit_buffer->lock);
	if (encoded) {
		deliver(commit_buffer, false, &(struct fp_error){0});
	}
	return false;
}

static uint64_t commit(void *context)
{
	struct fp_commit_buffer *commit_buffer = context;
	struct fp_error error;

	uv_mutex_lock(&commit_buffer->lock);
	commit_buffer->delivering = commit_buffer->delivering || prepare(commit_buffer);
	commit_buffer->idle = !commit_buffer->delivering;
	uv_mutex_unlock(&commit_buffer->lock);
	if (!commit_buffer->delivering) {
		return SWEEP_MS;
	}
	bool delivered = commit_buffer->stats.relay ? deliver_to_spool(commit_buffer, &error)
	                                            : deliver(commit_buffer, true, &error);
	if (!delivered) {
		fp_log(FP_LOG_ERROR, "cannot store what agents send: %s", error.message);
	}
	uv_mutex_lock(&commit_buffer->lock);
	snprintf(commit_buffer->fault, sizeof(commit_buffer->fault), "%s",
	         delivered ? "" : error.message);
	if (delivered) {
		commit_buffer->delivering = false;
		commit_buffer->committed_changes = commit_buffer->delivery_changes;
		commit_buffer->stats.rejected_later += commit_buffer->delivery.rejected;
		commit_buffer->changes += commit_buffer->delivery.rejected > 0;
	}
	uv_cond_broadcast(&commit_buffer->committed);
	uv_mutex_unlock(&commit_buffer->lock);
	return delivered ? COMMIT_MS : RETRY_MS;
}

bool fp_commit_buffer_start(struct fp_commit_buffer *commit_buffer, struct fp_error *error)
{
	randombytes_buf(&commit_buffer->delivery.origin, sizeof(commit_buffer->delivery.origin));
	fp_delivery_stats_hang_up(&commit_buffer->stats);
	fp_delivery_stats_lose(&commit_buffer->stats, commit_buffer->stats.spooled);
	commit_buffer->stats.spooled = 0;
	commit_buffer->changes++;
	return fp_periodic_task_start(&commit_buffer->committer, commit, commit_buffer, error);
}

void fp_commit_buffer_stop(struct fp_commit_buffer *commit_buffer)
{
	if (!commit_buffer->committer.started) {
		return;
	}
	fp_periodic_task_stop(&commit_buffer->committer);
	/* One that had failed, then what has gathered, then any rejections that those bring. */
	for (int round = 0; round < 3 && commit(commit_buffer) == COMMIT_MS; round++) {
	}
	if (commit_buffer->delivering) {
		fp_log(FP_LOG_ERROR, "stopping with %" PRIu64 " requests that could not be stored",
		       commit_buffer->delivery_requests + commit_buffer->waiting_requests);
	}
	commit_buffer->idle = false;
}

void fp_commit_buffer_await(struct fp_commit_buffer *commit_buffer)
{
	uv_mutex_lock(&commit_buffer->lock);
	uint64_t wanted = commit_buffer->changes;
	if (commit_buffer->committed_changes < wanted && commit_buffer->fault[0] == '\0') {
		fp_periodic_task_wake(&commit_buffer->committer);
	}
	while (commit_buffer->committed_changes < wanted && commit_buffer->fault[0] == '\0' &&
	       uv_cond_timedwait(&commit_buffer->committed, &commit_buffer->lock, AWAIT_NS) == 0) {
	}
	uv_mutex_unlock(&commit_buffer->lock);
}

void fp_commit_buffer_touch(struct fp_commit_buffer *commit_buffer)
{
	commit_buffer->changes++;
	if (commit_buffer->idle) {
		commit_buffer->idle = false;
		fp_periodic_task_wake(&commit_buffer->committer);
	}
}

bool fp_commit_buffer_is_full(const struct fp_commit_buffer *commit_buffer)
{
	return commit_buffer->waiting.size >= FP_MAX_WAITING_BYTES;
}

enum fp_rejection fp_rejection_of(enum fp_status status)
{
	switch (status) {
	case FP_NOT_A_BATCH:
		return FP_REJECTED_NOT_A_BATCH;
	case FP_NEWER_FORMAT:
		return FP_REJECTED_NEWER_FORMAT;
	case FP_CUT_OFF:
		return FP_REJECTED_CUT_OFF;
	case FP_TOO_LARGE:
		return FP_REJECTED_TOO_LARGE;
	case FP_NO_MEMORY:
		return FP_REJECTED_OVERLOAD;
	default:
		return FP_REJECTED_CORRUPT;
	}
}

void fp_commit_buffer_reject(struct fp_commit_buffer *commit_buffer, enum fp_rejection cause,
                             const char *source)
{
	static const char *const reasons[FP_REJECTION_COUNT] = {
		[FP_REJECTED_NOT_A_BATCH] = "it is not fleetprof's",
		[FP_REJECTED_NEWER_FORMAT] = "its format is newer, so upgrade this collector",
		[FP_REJECTED_CORRUPT] = "it is corrupt",
		[FP_REJECTED_CUT_OFF] = "it is cut off",
		[FP_REJECTED_TOO_LARGE] = "it is too large",
		[FP_REJECTED_WRONG_SECRET] =
			"profiler.secret and FLEETPROF_SECRET must be the same",
		[FP_REJECTED_REPLAYED] = "it is a repeat, or its sender's clock is far behind",
		[FP_REJECTED_OVERLOAD] = "there is no room for it",
	};

	commit_buffer->stats.rejected[cause]++;
	fp_commit_buffer_touch(commit_buffer);
	fp_log(FP_LOG_WARNING, "rejected data from %s: %s", source, reasons[cause]);
}

struct fp_agent_stats *fp_commit_buffer_agent(struct fp_commit_buffer *commit_buffer,
                                              const struct fp_sender *sender)
{
	struct fp_agent_stats *agent_stats =
		fp_delivery_stats_find(&commit_buffer->stats, sender->id);

	if (agent_stats == NULL) {
		uint8_t memory[LABELS_BYTES];
		struct fp_buffer labels = fp_buffer_fixed(memory, sizeof(memory));
		fp_labels_write(&labels, sender->labels, sender->label_count);
		agent_stats = fp_delivery_stats_open(&commit_buffer->stats, sender->id,
		                                     (struct fp_bytes){labels.data, labels.size});
	}
	if (agent_stats == NULL) {
		fp_commit_buffer_reject(commit_buffer, FP_REJECTED_OVERLOAD, "one agent too many");
	}
	return agent_stats;
}

static bool relabel(struct fp_commit_buffer *commit_buffer, struct fp_agent_stats *agent_stats,
                    const struct fp_sender *sender)
{
	uint8_t memory[LABELS_BYTES];
	struct fp_buffer labels = fp_buffer_fixed(memory, sizeof(memory));

	fp_labels_write(&labels, sender->labels, sender->label_count);
	return fp_agent_stats_relabel(&commit_buffer->stats, agent_stats,
	                              (struct fp_bytes){labels.data, labels.size});
}

static enum fp_status count_profile(void *context, const struct fp_profile *profile,
                                    struct fp_bytes record)
{
	struct fp_contents *contents = context;

	(void)record;
	contents->requests += (uint64_t)FP_MIN(profile->counters[FP_COUNTER_REQUESTS], 0x1p53);
	return ++contents->profiles > FP_MAX_UPLOAD_PROFILES ? FP_TOO_LARGE : FP_OK;
}

enum fp_status fp_batches_count(struct fp_bytes batches, struct fp_contents *contents)
{
	struct fp_codec codec = {0};
	struct fp_decoder decoder = {0};
	enum fp_status status = fp_batch_visit(&codec, &decoder, batches, count_profile, contents);

	fp_decoder_finish(&decoder);
	fp_codec_finish(&codec);
	return status;
}

void fp_commit_buffer_count_upload(struct fp_commit_buffer *commit_buffer, uint64_t requests)
{
	commit_buffer->stats.uploaded += requests;
	commit_buffer->stats.settled.received += requests;
	fp_commit_buffer_touch(commit_buffer);
}

void fp_commit_buffer_store(struct fp_commit_buffer *commit_buffer, struct fp_bytes batch,
                            uint64_t requests)
{
	struct fp_buffer *waiting = &commit_buffer->waiting;

	/* Only a stop reads this far, to empty every socket. */
	if (waiting->size >= FP_MAX_PARTIAL_BYTES ||
	    fp_buffer_reserve(waiting, batch.size) == NULL) {
		waiting->failed = false;
		fp_delivery_stats_lose(&commit_buffer->stats, requests);
		return;
	}
	commit_buffer->waiting_requests += requests;
	if (waiting->size < HURRY_BYTES && waiting->size + batch.size >= HURRY_BYTES) {
		fp_periodic_task_wake(&commit_buffer->committer);
	}
	fp_write(waiting, batch.data, batch.size);
}

void fp_commit_buffer_add(struct fp_commit_buffer *commit_buffer,
                          struct fp_agent_stats *agent_stats, const struct fp_batch *batch)
{
	struct fp_contents contents = {.requests =
	                                       agent_stats != NULL ? batch->sender.requests : 0};
	enum fp_status status =
		agent_stats != NULL ? FP_OK : fp_batches_count(batch->bytes, &contents);

	if (status != FP_OK) {
		fp_commit_buffer_reject(commit_buffer, fp_rejection_of(status), "the socket");
		return;
	}
	if (agent_stats == NULL) {
		fp_commit_buffer_count_upload(commit_buffer, contents.requests);
	} else if (!fp_agent_stats_add(agent_stats, &batch->sender, fp_now_unix_us())) {
		fp_commit_buffer_reject(commit_buffer, FP_REJECTED_REPLAYED, "an agent");
		return;
	} else if (agent_stats->sequence == batch->sender.sequence && !agent_stats->discarding) {
		fp_running_table_note(&commit_buffer->running, &batch->sender);
	}
	if (agent_stats != NULL && agent_stats->sequence == batch->sender.sequence) {
		agent_stats->is_relabelled |= relabel(commit_buffer, agent_stats, &batch->sender);
	}
	const struct fp_sender *sender = &batch->sender;
	if (batch->inflated_size > 0 &&
	    (agent_stats == NULL ||
	     (!agent_stats->discarding &&
	      strcmp(fp_label_find(sender->labels, sender->label_count, "app"), FP_PROBE_APP) !=
	              0))) {
		fp_commit_buffer_store(commit_buffer, batch->bytes, contents.requests);
	}
	fp_commit_buffer_touch(commit_buffer);
}
