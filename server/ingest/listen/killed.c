#include "server/ingest/listen/killed.h"

#include <string.h>

#include "server/base/units.h"

/* An agent repeats its list each second, and an end at least four times within this. */
#define SILENCE_NS (8 * FP_SECOND_NS)

/* Makes `batch` point into `encoded`, which the caller finishes. */
static bool make_batch(const struct fp_sender *sender, struct fp_bytes records,
                       struct fp_buffer *encoded, struct fp_batch *batch)
{
	struct fp_codec codec = {0};
	bool made = fp_batch_encode(&codec, sender, records, encoded) == FP_OK &&
	            fp_batch_next(&(struct fp_bytes){encoded->data, encoded->size}, batch) == FP_OK;

	fp_codec_finish(&codec);
	return made;
}

void fp_killed_count(struct fp_commit_buffer *commit_buffer,
                     const struct fp_agent_stats *agent_stats, const struct fp_running *request,
                     const struct fp_profile *saved)
{
	/* With no sender it would be taken for an import. */
	const struct fp_sender sender = {.id = agent_stats->id, .requests = 1, .finished = 1};
	struct fp_builder builder = {0};
	struct fp_buffer record = {0};
	struct fp_buffer encoded = {0};
	struct fp_batch batch;

	if (agent_stats->discarding) {
		return;
	}
	fp_running_build_killed(&builder, request, saved, fp_now_unix_us());
	commit_buffer->stats.settled.received++;
	if (builder.status == FP_OK && fp_record_encode(&builder.profile, &record) == FP_OK &&
	    make_batch(&sender, (struct fp_bytes){record.data, record.size}, &encoded, &batch)) {
		fp_commit_buffer_store(commit_buffer, batch.bytes, 1);
	} else {
		fp_delivery_stats_lose(&commit_buffer->stats, 1);
	}
	fp_commit_buffer_touch(commit_buffer);
	fp_buffer_finish(&encoded);
	fp_buffer_finish(&record);
	fp_builder_finish(&builder);
}

/* With no `id`, any request of the agent. */
static bool was_presumed(const struct fp_presumed_kills *presumed, uint64_t agent,
                         const uint8_t *id)
{
	for (size_t i = 0; i < FP_MIN(presumed->count, FP_REMEMBERED_KILLS); i++) {
		const struct fp_presumed_kill *kill = &presumed->all[i];
		if (kill->agent == agent &&
		    (id == NULL || memcmp(kill->id, id, FP_ID_BYTES) == 0)) {
			return true;
		}
	}
	return false;
}

static void presume(struct fp_commit_buffer *commit_buffer, struct fp_presumed_kills *presumed,
                    const struct fp_agent_stats *agent_stats, const struct fp_buffer *list)
{
	struct fp_reader reader = {.at = list->data, .left = list->size};
	struct fp_running request;

	while (fp_running_next(&reader, &request)) {
		if (!was_presumed(presumed, agent_stats->id, request.id)) {
			struct fp_presumed_kill *kill =
				&presumed->all[presumed->count++ % FP_REMEMBERED_KILLS];
			kill->agent = agent_stats->id;
			memcpy(kill->id, request.id, FP_ID_BYTES);
			/* It died at some time before its next report. */
			fp_running_age(&request, FP_RUNNING_LISTED_NS / 2);
			fp_killed_count(commit_buffer, agent_stats, &request, NULL);
		}
	}
}

void fp_killed_presume(struct fp_commit_buffer *commit_buffer, struct fp_presumed_kills *presumed)
{
	struct fp_running_table *table = &commit_buffer->running;

	for (size_t i = table->entries.count; i-- > 0;) {
		const struct fp_running_entry *entry = &table->entries.items[i];
		struct fp_agent_stats *agent_stats =
			fp_delivery_stats_find(&commit_buffer->stats, entry->agent);
		if (uv_hrtime() - entry->heard_ns < SILENCE_NS) {
			continue;
		}
		if (agent_stats != NULL && agent_stats->udp) {
			presume(commit_buffer, presumed, agent_stats, &entry->list);
			agent_stats->presence = FP_AGENT_LOST;
		}
		fp_running_table_forget(table, entry->agent);
	}
}

/* Returns how many requests were left out. */
static uint64_t copy_others(struct fp_presumed_kills *presumed, const struct fp_batch *batch,
                            struct fp_buffer *kept)
{
	struct fp_codec codec = {0};
	struct fp_bytes records = {0};
	struct fp_bytes record;
	uint64_t left_out = 0;

	fp_batch_inflate(&codec, batch, &records);
	while (records.size > 0 && fp_record_next(&records, &record) == FP_OK) {
		struct fp_profile head;
		if (fp_record_decode_head(&head, record) == FP_OK &&
		    !(head.flags & FP_FLAG_PROGRESS) &&
		    was_presumed(presumed, batch->sender.id, head.id)) {
			left_out++;
		} else {
			fp_write(kept, record.data, record.size);
		}
	}
	fp_codec_finish(&codec);
	return kept->failed ? 0 : left_out;
}

void fp_killed_add_batch(struct fp_commit_buffer *commit_buffer, struct fp_presumed_kills *presumed,
                         struct fp_agent_stats *agent_stats, const struct fp_batch *batch)
{
	struct fp_buffer kept = {0};
	struct fp_buffer encoded = {0};
	struct fp_batch rest;
	uint64_t received = agent_stats->counts.received;
	uint64_t left_out =
		batch->sender.requests > 0 && was_presumed(presumed, agent_stats->id, NULL)
			? copy_others(presumed, batch, &kept)
			: 0;
	bool is_cut =
		left_out > 0 && make_batch(&batch->sender, (struct fp_bytes){kept.data, kept.size},
	                                   &encoded, &rest);

	fp_commit_buffer_add(commit_buffer, agent_stats, is_cut ? &rest : batch);
	if (is_cut && agent_stats->counts.received > received) {
		/* They are in the agent's own count from now on. */
		commit_buffer->stats.settled.received -= left_out;
	}
	fp_buffer_finish(&encoded);
	fp_buffer_finish(&kept);
}
