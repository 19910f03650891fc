/* Delivery stats as bytes. A batch with no sender is their envelope, for its checksum and
 * compression. */
#include <stdio.h>

#include "proto/label.h"
#include "server/ingest/directives.h"
#include "server/ingest/stats/delivery_stats.h"

#define STATS_VERSION 1

enum {
	FLAG_UDP = 1,
	FLAG_PAUSED = 2,
	FLAG_DISCARDING = 4
};

static void write_counts(struct fp_buffer *out, const struct fp_delivery_counts *counts)
{
	fp_write_varint(out, counts->received);
	for (size_t cause = 0; cause < FP_LOSS_COUNT; cause++) {
		fp_write_varint(out, counts->lost[cause]);
	}
}

static void read_counts(struct fp_reader *in, struct fp_delivery_counts *counts)
{
	counts->received = fp_read_varint(in);
	for (size_t cause = 0; cause < FP_LOSS_COUNT; cause++) {
		counts->lost[cause] = fp_read_varint(in);
	}
}

static void write_agent_stats(struct fp_buffer *out, const struct fp_agent_stats *agent_stats)
{
	fp_write_u64(out, agent_stats->id);
	fp_write(out, agent_stats->labels, agent_stats->labels_size);
	fp_write_varint(out, agent_stats->sequence);
	fp_write_u64(out, agent_stats->seen);
	fp_write_varint(out, agent_stats->finished);
	write_counts(out, &agent_stats->counts);
	fp_write_u64(out, (uint64_t)agent_stats->last_seen_unix_us);
	fp_write_u32(out, agent_stats->stamp_unix_s);
	fp_write_u32(out, agent_stats->pid);
	fp_write_u8(out, (uint8_t)agent_stats->presence);
	fp_write_u8(out, (agent_stats->udp ? FLAG_UDP : 0) |
	                         (agent_stats->paused ? FLAG_PAUSED : 0) |
	                         (agent_stats->discarding ? FLAG_DISCARDING : 0));
}

static enum fp_status read_agent_stats(struct fp_reader *in, struct fp_delivery_stats *stats)
{
	struct fp_label labels[FP_MAX_LABELS];
	uint64_t id = fp_read_u64(in);
	struct fp_bytes rest = {in->at, in->left};

	fp_labels_read(in, labels);
	rest.size -= in->left;
	if (in->failed || fp_delivery_stats_find(stats, id) != NULL ||
	    !fp_delivery_stats_have_room(stats, rest)) {
		return FP_CORRUPT;
	}
	struct fp_agent_stats *agent_stats = fp_delivery_stats_open(stats, id, rest);
	if (agent_stats == NULL) {
		return FP_NO_MEMORY;
	}
	agent_stats->sequence = fp_read_varint(in);
	agent_stats->seen = fp_read_u64(in);
	agent_stats->finished = fp_read_varint(in);
	read_counts(in, &agent_stats->counts);
	agent_stats->last_seen_unix_us = fp_read_time(in);
	agent_stats->stamp_unix_s = fp_read_u32(in);
	agent_stats->pid = fp_read_u32(in);
	uint8_t presence = fp_read_u8(in);
	uint8_t flags = fp_read_u8(in);
	agent_stats->presence = (enum fp_presence)presence;
	agent_stats->udp = flags & FLAG_UDP;
	agent_stats->paused = flags & FLAG_PAUSED;
	agent_stats->discarding = flags & FLAG_DISCARDING;
	return presence < FP_PRESENCE_COUNT ? FP_OK : FP_CORRUPT;
}

enum fp_status fp_delivery_stats_encode(const struct fp_delivery_stats *stats,
                                        struct fp_codec *codec, struct fp_buffer *out)
{
	struct fp_buffer plain = {0};
	struct fp_agent_stats **agent_list = stats->agent_list.items;
	size_t count = stats->agent_list.count;

	fp_write_u8(&plain, STATS_VERSION);
	fp_write_u64(&plain, stats->listener);
	fp_write_string(&plain, stats->host);
	fp_write_u8(&plain, stats->relay);
	fp_write_u64(&plain, (uint64_t)stats->written_unix_us);
	write_counts(&plain, &stats->settled);
	fp_write_varint(&plain, stats->settled_lost_agents);
	fp_write_varint(&plain, stats->uploaded);
	for (size_t cause = 0; cause < FP_REJECTION_COUNT; cause++) {
		fp_write_varint(&plain, stats->rejected[cause]);
	}
	fp_write_varint(&plain, stats->rejected_later);
	fp_write_varint(&plain, stats->spooled);
	fp_write_u32(&plain, stats->replay_floor_unix_s);
	for (size_t i = 0; i < count; i++) {
		write_agent_stats(&plain, agent_list[i]);
	}
	struct fp_bytes bytes = {plain.data, plain.size};
	enum fp_status status =
		plain.failed ? FP_NO_MEMORY : fp_batch_encode(codec, NULL, bytes, out);
	fp_buffer_finish(&plain);
	return status;
}

static enum fp_status read_stats(struct fp_delivery_stats *stats, struct fp_bytes plain)
{
	struct fp_reader in = {.at = plain.data, .left = plain.size};

	if (fp_read_u8(&in) > STATS_VERSION) {
		return FP_NEWER_FORMAT;
	}
	stats->listener = fp_read_u64(&in);
	snprintf(stats->host, sizeof(stats->host), "%s",
	         fp_read_string(&in, FP_MAX_LABEL_VALUE_BYTES));
	stats->relay = fp_read_u8(&in) != 0;
	stats->written_unix_us = fp_read_time(&in);
	read_counts(&in, &stats->settled);
	stats->settled_lost_agents = fp_read_varint(&in);
	stats->uploaded = fp_read_varint(&in);
	for (size_t cause = 0; cause < FP_REJECTION_COUNT; cause++) {
		stats->rejected[cause] = fp_read_varint(&in);
	}
	stats->rejected_later = fp_read_varint(&in);
	stats->spooled = fp_read_varint(&in);
	stats->replay_floor_unix_s = fp_read_u32(&in);
	while (!in.failed && in.left > 0) {
		enum fp_status status = read_agent_stats(&in, stats);
		if (status != FP_OK) {
			return status;
		}
	}
	return in.failed ? FP_CORRUPT : FP_OK;
}

enum fp_status fp_delivery_stats_decode(struct fp_delivery_stats *stats, struct fp_bytes bytes)
{
	struct fp_codec codec = {0};
	struct fp_batch batch;
	struct fp_bytes plain;
	enum fp_status status = fp_batch_next(&bytes, &batch);

	if (status == FP_OK) {
		status = batch.inflated_size > 2 * (size_t)FP_MAX_AGENT_LABEL_BYTES
		                 ? FP_TOO_LARGE
		                 : fp_batch_inflate(&codec, &batch, &plain);
	}
	if (status == FP_OK) {
		status = read_stats(stats, plain);
	}
	fp_codec_finish(&codec);
	return status;
}
