#include "server/ingest/running.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/column.h"
#include "proto/label.h"
#include "proto/section.h"
#include "server/base/units.h"

#define PREFIX "running/"
#define SECTION_WORKERS 1
#define STALE_US (5 * FP_SECOND_US)
#define EXPIRY_S 60 /* later than that, in case the store's clock is not ours */

bool fp_workers_next(struct fp_reader *list, struct fp_workers *workers)
{
	struct fp_section section;

	while (fp_section_next(list, &section)) {
		if (section.tag == SECTION_WORKERS) {
			workers->count = fp_read_below(&section.body, FP_MAX_WATCHED_THREADS + 1);
			workers->busy = fp_read_below(&section.body, workers->count + 1ULL);
			workers->label_count = fp_labels_read(&section.body, workers->labels);
			return !section.body.failed;
		}
	}
	return false;
}

static void write_workers(struct fp_buffer *list, const struct fp_agent_stats *agent_stats)
{
	size_t body = fp_section_begin(list, SECTION_WORKERS);

	fp_write_varint(list, FP_MAX(agent_stats->workers, 1));
	fp_write_varint(list, agent_stats->busy_workers);
	fp_write(list, agent_stats->labels, agent_stats->labels_size);
	fp_section_end(list, body);
}

/* Nothing, unless some request is running. */
static void write_own(struct fp_listener *listener, struct fp_buffer *list)
{
	struct fp_commit_buffer *commit_buffer = &listener->commit_buffer;
	const struct fp_delivery_stats *stats = &commit_buffer->stats;
	size_t start = list->size;

	uv_mutex_lock(&commit_buffer->lock);
	fp_running_table_write(&commit_buffer->running, list);
	if (list->size > start) {
		if (listener->streams != NULL) {
			fp_streams_count_workers(listener->streams);
		}
		for (size_t i = 0; i < stats->agent_list.count; i++) {
			if (stats->agent_list.items[i]->presence == FP_AGENT_CONNECTED) {
				write_workers(list, stats->agent_list.items[i]);
			}
		}
	}
	uv_mutex_unlock(&commit_buffer->lock);
}

void fp_running_pack(struct fp_listener *listener, bool *was_empty, struct fp_buffer *out)
{
	struct fp_buffer list = {0};
	struct fp_codec codec = {0};

	write_own(listener, &list);
	if (!list.failed && (list.size > 0 || !*was_empty)) {
		fp_batch_encode(&codec, NULL, (struct fp_bytes){list.data, list.size}, out);
		*was_empty = list.size == 0;
	}
	fp_codec_finish(&codec);
	fp_buffer_finish(&list);
}

static void name_state(uint64_t listener, char key[FP_STATE_KEY_BYTES])
{
	snprintf(key, FP_STATE_KEY_BYTES, PREFIX "%016" PRIx64, listener);
}

/* The state is the time by our clock, and then the batch. */
bool fp_running_store(struct fp_journal *journal, uint64_t listener, struct fp_bytes packed,
                      struct fp_error *error)
{
	int64_t now_unix_us = fp_now_unix_us();
	struct fp_buffer value = {0};
	char key[FP_STATE_KEY_BYTES];

	if (packed.size > FP_MAX_RUNNING_BYTES) {
		return fp_check(error, FP_TOO_LARGE, "cannot store the running requests");
	}
	name_state(listener, key);
	fp_write_u64(&value, (uint64_t)now_unix_us);
	fp_write(&value, packed.data, packed.size);
	const struct fp_state state = {
		key, {value.data, value.size}, now_unix_us / FP_SECOND_US + EXPIRY_S};
	bool stored = fp_check(error, value.failed ? FP_NO_MEMORY : FP_OK,
	                       "cannot store the running requests") &&
	              fp_journal_put_states(journal, &state, 1, error);
	fp_buffer_finish(&value);
	return stored;
}

struct gathering {
	char own_key[FP_STATE_KEY_BYTES];
	struct fp_codec codec;
	struct fp_buffer *list;
};

/* Each part is written anew, so that what one listener got wrong spoils no other's. */
static void add_aged(struct fp_buffer *list, struct fp_bytes stored, uint64_t by_ns)
{
	struct fp_reader reader = {.at = stored.data, .left = stored.size};
	struct fp_running request;
	struct fp_section section;

	while (fp_running_next(&reader, &request)) {
		fp_running_age(&request, by_ns);
		fp_running_write(list, &request);
	}
	reader = (struct fp_reader){.at = stored.data, .left = stored.size};
	for (const uint8_t *start = reader.at; fp_section_next(&reader, &section);
	     start = reader.at) {
		struct fp_reader one = {.at = start, .left = (size_t)(reader.at - start)};
		if (fp_workers_next(&one, &(struct fp_workers){0})) {
			fp_write(list, start, (size_t)(reader.at - start));
		}
	}
}

static bool add_state(void *context, const struct fp_state *state)
{
	struct gathering *gathering = context;
	struct fp_reader value = {.at = state->value.data, .left = state->value.size};
	int64_t held_us = (int64_t)((uint64_t)fp_now_unix_us() - fp_read_u64(&value));
	struct fp_bytes packed = {value.at, value.left};
	struct fp_bytes stored;
	struct fp_batch batch;

	if (!value.failed && held_us < STALE_US && strcmp(state->key, gathering->own_key) != 0 &&
	    gathering->list->size < FP_MAX_FLEET_RUNNING_BYTES &&
	    fp_batch_next(&packed, &batch) == FP_OK && batch.inflated_size > 0 &&
	    batch.inflated_size <= FP_MAX_FLEET_RUNNING_BYTES &&
	    fp_batch_inflate(&gathering->codec, &batch, &stored) == FP_OK) {
		add_aged(gathering->list, stored, (uint64_t)FP_MAX(held_us, 0) * 1000);
	}
	return true;
}

bool fp_running_gather(struct fp_journal *journal, struct fp_listener *listener,
                       struct fp_buffer *list, struct fp_error *error)
{
	struct gathering gathering = {.list = list};

	name_state(listener->commit_buffer.stats.listener, gathering.own_key);
	bool scanned = fp_journal_scan_states(journal, PREFIX, add_state, &gathering, error);
	write_own(listener, list);
	fp_codec_finish(&gathering.codec);
	return scanned && fp_check(error, list->failed ? FP_NO_MEMORY : FP_OK,
	                           "cannot list the running requests");
}
