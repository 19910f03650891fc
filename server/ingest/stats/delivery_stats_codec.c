/*
 * Delivery stats as bytes, inside a batch with no sender, which gives a checksum and compression.
 * Add a field at the end of its section, and read it only if bytes are left. Version 1 has the same
 * fields, with no sections and no lengths before its lists.
 */
#include <stdio.h>

#include "proto/label.h"
#include "proto/section.h"
#include "server/ingest/directives.h"
#include "server/ingest/stats/delivery_stats.h"

#define STATS_VERSION 2
#define VERSION_1_LOSSES 6
#define VERSION_1_REJECTIONS 8

enum {
	SECTION_LISTENER,
	SECTION_AGENT
};

enum {
	FLAG_UDP = 1,
	FLAG_PAUSED = 2,
	FLAG_DISCARDING = 4
};

static void write_list(struct fp_buffer *out, const uint64_t *values, size_t count)
{
	fp_write_varint(out, count);
	for (size_t i = 0; i < count; i++) {
		fp_write_varint(out, values[i]);
	}
}

/* Skips the values past `known`. `length` is 0 if the list states its own. */
static void read_list(struct fp_reader *in, uint64_t length, uint64_t *values, size_t known)
{
	length = length > 0 ? length : fp_read_varint(in);
	for (uint64_t i = 0; i < length && !in->failed; i++) {
		uint64_t value = fp_read_varint(in);
		if (i < known) {
			values[i] = value;
		}
	}
}

static void write_counts(struct fp_buffer *out, const struct fp_delivery_counts *counts)
{
	fp_write_varint(out, counts->received);
	write_list(out, counts->lost, FP_LOSS_COUNT);
}

static void read_counts(struct fp_reader *in, unsigned version, struct fp_delivery_counts *counts)
{
	counts->received = fp_read_varint(in);
	read_list(in, version == 1 ? VERSION_1_LOSSES : 0, counts->lost, FP_LOSS_COUNT);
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

static enum fp_status read_agent_stats(struct fp_reader *in, unsigned version,
                                       struct fp_delivery_stats *stats)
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
	read_counts(in, version, &agent_stats->counts);
	agent_stats->last_seen_unix_us = fp_read_time(in);
	agent_stats->stamp_unix_s = fp_read_u32(in);
	agent_stats->pid = fp_read_u32(in);
	uint8_t presence = fp_read_u8(in);
	uint8_t flags = fp_read_u8(in);
	agent_stats->presence =
		presence < FP_PRESENCE_COUNT ? (enum fp_presence)presence : FP_AGENT_FINISHED;
	agent_stats->udp = flags & FLAG_UDP;
	agent_stats->paused = flags & FLAG_PAUSED;
	agent_stats->discarding = flags & FLAG_DISCARDING;
	return in->failed ? FP_CORRUPT : FP_OK;
}

enum fp_status fp_delivery_stats_encode(const struct fp_delivery_stats *stats,
                                        struct fp_codec *codec, struct fp_buffer *out)
{
	struct fp_buffer plain = {0};
	struct fp_agent_stats **agent_list = stats->agent_list.items;
	size_t count = stats->agent_list.count;

	fp_write_u8(&plain, STATS_VERSION);
	size_t section = fp_section_begin(&plain, SECTION_LISTENER);
	fp_write_u64(&plain, stats->listener);
	fp_write_string(&plain, stats->host);
	fp_write_u8(&plain, stats->relay);
	fp_write_u64(&plain, (uint64_t)stats->written_unix_us);
	write_counts(&plain, &stats->settled);
	fp_write_varint(&plain, stats->settled_lost_agents);
	fp_write_varint(&plain, stats->uploaded);
	write_list(&plain, stats->rejected, FP_REJECTION_COUNT);
	fp_write_varint(&plain, stats->rejected_later);
	fp_write_varint(&plain, stats->spooled);
	fp_write_u32(&plain, stats->replay_floor_unix_s);
	fp_section_end(&plain, section);
	for (size_t i = 0; i < count; i++) {
		section = fp_section_begin(&plain, SECTION_AGENT);
		write_agent_stats(&plain, agent_list[i]);
		fp_section_end(&plain, section);
	}
	struct fp_bytes bytes = {plain.data, plain.size};
	enum fp_status status =
		plain.failed ? FP_NO_MEMORY : fp_batch_encode(codec, NULL, bytes, out);
	fp_buffer_finish(&plain);
	return status;
}

static enum fp_status read_listener(struct fp_reader *in, unsigned version,
                                    struct fp_delivery_stats *stats)
{
	stats->listener = fp_read_u64(in);
	snprintf(stats->host, sizeof(stats->host), "%s",
	         fp_read_string(in, FP_MAX_LABEL_VALUE_BYTES));
	stats->relay = fp_read_u8(in) != 0;
	stats->written_unix_us = fp_read_time(in);
	read_counts(in, version, &stats->settled);
	stats->settled_lost_agents = fp_read_varint(in);
	stats->uploaded = fp_read_varint(in);
	read_list(in, version == 1 ? VERSION_1_REJECTIONS : 0, stats->rejected, FP_REJECTION_COUNT);
	stats->rejected_later = fp_read_varint(in);
	stats->spooled = fp_read_varint(in);
	stats->replay_floor_unix_s = fp_read_u32(in);
	return in->failed ? FP_CORRUPT : FP_OK;
}

static enum fp_status read_stats(struct fp_delivery_stats *stats, struct fp_bytes plain)
{
	struct fp_reader in = {.at = plain.data, .left = plain.size};
	unsigned version = fp_read_u8(&in);
	struct fp_section section;
	enum fp_status status = FP_CORRUPT;

	if (version > STATS_VERSION) {
		return FP_NEWER_FORMAT;
	}
	if (version == 1) {
		status = read_listener(&in, version, stats);
		while (status == FP_OK && in.left > 0) {
			status = read_agent_stats(&in, version, stats);
		}
	} else if (fp_section_next(&in, &section) && section.tag == SECTION_LISTENER) {
		status = read_listener(&section.body, version, stats);
		while (status == FP_OK && fp_section_next(&in, &section)) {
			if (section.tag == SECTION_AGENT) {
				status = read_agent_stats(&section.body, version, stats);
			}
		}
	}
	return in.failed ? FP_CORRUPT : status;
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
