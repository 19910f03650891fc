#include "server/ingest/stats/delivery_stats.h"

#include <stdlib.h>
#include <string.h>

#include "proto/label.h"
#include "server/base/units.h"
#include "server/store/rows.h"

#define RELEASE_LABEL_BYTES (FP_MAX_LABEL_VALUE_BYTES + 16) /* with its key and both sizes */
#define WINDOW_BATCHES 64
#define SILENCE_US (50 * FP_SECOND_US) /* three missed heartbeats */
#define KEEP_US (3600 * FP_SECOND_US)
#define KEEP_FINISHED 1024
#define CROWDED_AGENTS (FP_MAX_AGENTS / 4 * 3)

const char *const fp_loss_names[FP_LOSS_COUNT] = {
	[FP_DROP_OUTBOX_FULL] = "outbox_full", [FP_DROP_TOO_LARGE] = "too_large",
	[FP_DROP_UNDELIVERED] = "undelivered", [FP_LOSS_IN_TRANSIT] = "in_transit",
	[FP_LOSS_PAUSED] = "paused",           [FP_LOSS_REJECTED] = "rejected",
};

const char *const fp_rejection_names[FP_REJECTION_COUNT] = {
	[FP_REJECTED_NOT_A_BATCH] = "not_a_batch", [FP_REJECTED_NEWER_FORMAT] = "newer_format",
	[FP_REJECTED_CORRUPT] = "corrupt",         [FP_REJECTED_CUT_OFF] = "cut_off",
	[FP_REJECTED_TOO_LARGE] = "too_large",     [FP_REJECTED_WRONG_SECRET] = "wrong_secret",
	[FP_REJECTED_REPLAYED] = "replayed",       [FP_REJECTED_OVERLOAD] = "overload",
};

const char *const fp_presence_names[FP_PRESENCE_COUNT] = {"connected", "finished", "lost"};

void fp_delivery_stats_finish(struct fp_delivery_stats *stats)
{
	struct fp_agent_stats **agent_list = stats->agent_list.items;
	size_t count = stats->agent_list.count;

	for (size_t i = 0; i < count; i++) {
		free(agent_list[i]);
	}
	fp_array_finish(&stats->agent_list);
	fp_index_finish(&stats->index);
	*stats = (struct fp_delivery_stats){0};
}

struct fp_agent_stats *fp_delivery_stats_find(const struct fp_delivery_stats *stats, uint64_t id)
{
	uint32_t position = fp_index_find(&stats->index, id);

	return position != FP_NONE ? stats->agent_list.items[position] : NULL;
}

bool fp_delivery_stats_have_room(const struct fp_delivery_stats *stats, struct fp_bytes labels)
{
	return stats->index.count < FP_MAX_AGENTS &&
	       stats->labels_bytes + labels.size <= FP_MAX_AGENT_LABEL_BYTES;
}

struct fp_agent_stats *fp_delivery_stats_open(struct fp_delivery_stats *stats, uint64_t id,
                                              struct fp_bytes labels)
{
	size_t count = stats->agent_list.count;
	if (!fp_delivery_stats_have_room(stats, labels)) {
		return NULL;
	}
	const size_t room = labels.size + RELEASE_LABEL_BYTES;
	struct fp_agent_stats *agent_stats = calloc(1, sizeof(*agent_stats) + room);
	if (agent_stats == NULL || !fp_array_reserve(&stats->agent_list, 1) ||
	    fp_index_add(&stats->index, id, (uint32_t)count) != count) {
		stats->agent_list.failed = false;
		free(agent_stats);
		return NULL;
	}
	fp_array_add(&stats->agent_list, agent_stats);
	agent_stats->id = id;
	agent_stats->labels_size = labels.size;
	agent_stats->labels_room = room;
	memcpy(agent_stats->labels, labels.data, labels.size);
	stats->labels_bytes += labels.size;
	return agent_stats;
}

bool fp_agent_stats_relabel(struct fp_delivery_stats *stats, struct fp_agent_stats *agent_stats,
                            struct fp_bytes labels)
{
	if (labels.size > agent_stats->labels_room ||
	    (labels.size == agent_stats->labels_size &&
	     memcmp(agent_stats->labels, labels.data, labels.size) == 0)) {
		return false;
	}
	stats->labels_bytes += labels.size - agent_stats->labels_size;
	agent_stats->labels_size = labels.size;
	memcpy(agent_stats->labels, labels.data, labels.size);
	return true;
}

static bool see(struct fp_agent_stats *agent_stats, uint64_t sequence)
{
	if (sequence > agent_stats->sequence) {
		uint64_t step = sequence - agent_stats->sequence;
		agent_stats->seen = (step < WINDOW_BATCHES ? agent_stats->seen << step : 0) | 1U;
		agent_stats->sequence = sequence;
		return true;
	}
	uint64_t age = agent_stats->sequence - sequence;
	if (age >= WINDOW_BATCHES || (agent_stats->seen >> age & 1U)) {
		return false;
	}
	agent_stats->seen |= UINT64_C(1) << age;
	return true;
}

bool fp_agent_stats_add(struct fp_agent_stats *agent_stats, const struct fp_sender *sender,
                        int64_t now_unix_us)
{
	struct fp_delivery_counts *counts = &agent_stats->counts;

	if (!see(agent_stats, sender->sequence)) {
		return false;
	}
	if (sender->sequence == agent_stats->sequence) {
		agent_stats->finished = sender->finished;
		agent_stats->pid = sender->pid;
		agent_stats->presence = sender->goodbye ? FP_AGENT_FINISHED : FP_AGENT_CONNECTED;
		memcpy(counts->lost, sender->dropped, sizeof(sender->dropped));
	}
	agent_stats->last_seen_unix_us = now_unix_us;
	*(agent_stats->discarding ? &counts->lost[FP_LOSS_PAUSED] : &counts->received) +=
		sender->requests;

	uint64_t known = counts->received;
	counts->lost[FP_LOSS_IN_TRANSIT] = 0;
	for (size_t cause = 0; cause < FP_LOSS_COUNT; cause++) {
		known += counts->lost[cause];
	}
	counts->lost[FP_LOSS_IN_TRANSIT] =
		agent_stats->finished > known ? agent_stats->finished - known : 0;
	return true;
}

uint32_t fp_agent_stats_labels(const struct fp_agent_stats *agent_stats,
                               struct fp_label labels[FP_MAX_LABELS])
{
	struct fp_reader reader = {.at = agent_stats->labels, .left = agent_stats->labels_size};

	return fp_labels_read(&reader, labels);
}

void fp_delivery_counts_add(struct fp_delivery_counts *sum, const struct fp_delivery_counts *part)
{
	sum->received += part->received;
	for (size_t cause = 0; cause < FP_LOSS_COUNT; cause++) {
		sum->lost[cause] += part->lost[cause];
	}
}

static void settle(struct fp_delivery_stats *stats, struct fp_agent_stats *agent_stats)
{
	stats->replay_floor_unix_s = FP_MAX(stats->replay_floor_unix_s, agent_stats->stamp_unix_s);
	fp_delivery_counts_add(&stats->settled, &agent_stats->counts);
	stats->settled_lost_agents += agent_stats->presence == FP_AGENT_LOST;
	stats->labels_bytes -= agent_stats->labels_size;
	free(agent_stats);
}

void fp_delivery_stats_lose(struct fp_delivery_stats *stats, uint64_t requests)
{
	/* This may wrap around. It is only ever shown in a sum with the agents' own counts. */
	stats->settled.received -= requests;
	stats->settled.lost[FP_LOSS_IN_TRANSIT] += requests;
}

void fp_delivery_stats_retire(struct fp_delivery_stats *stats)
{
	for (size_t i = 0; i < stats->agent_list.count; i++) {
		settle(stats, stats->agent_list.items[i]);
	}
	stats->agent_list.count = 0;
	stats->settled_lost_agents = 0;
	fp_index_finish(&stats->index);
}

/* An agent that may come back, or be replayed, stays listed for as long as there is room. */
static bool is_over(const struct fp_agent_stats *agent_stats, int64_t now_unix_us, size_t *finished,
                    bool crowded)
{
	int64_t last_us =
		FP_MAX(agent_stats->last_seen_unix_us, agent_stats->stamp_unix_s * FP_SECOND_US);

	if (agent_stats->presence == FP_AGENT_CONNECTED || agent_stats->streams > 0) {
		return false;
	}
	if (agent_stats->presence == FP_AGENT_LOST) {
		return crowded;
	}
	return crowded || now_unix_us - last_us > KEEP_US ||
	       (!agent_stats->udp && ++*finished > KEEP_FINISHED);
}

/* The order in which agents are worth keeping. */
static int compare_worth(const void *left, const void *right)
{
	const struct fp_agent_stats *a = *(struct fp_agent_stats *const *)left;
	const struct fp_agent_stats *b = *(struct fp_agent_stats *const *)right;
	int gone = (a->presence != FP_AGENT_CONNECTED) - (b->presence != FP_AGENT_CONNECTED);

	return gone != 0 ? gone : FP_COMPARE(b->last_seen_unix_us, a->last_seen_unix_us);
}

bool fp_delivery_stats_sweep(struct fp_delivery_stats *stats, int64_t now_unix_us)
{
	struct fp_agent_stats **agent_list = stats->agent_list.items;
	size_t count = stats->agent_list.count;
	size_t kept = 0;
	size_t kept_bytes = 0;
	size_t finished = 0;
	bool changed = false;
	struct fp_index index = {0};

	if (!fp_index_reserve(&index, (uint32_t)count)) {
		return false;
	}
	fp_array_sort(&stats->agent_list, compare_worth);
	for (size_t i = 0; i < count; i++) {
		struct fp_agent_stats *agent_stats = agent_list[i];
		if (agent_stats->udp && agent_stats->presence == FP_AGENT_CONNECTED &&
		    now_unix_us - agent_stats->last_seen_unix_us > SILENCE_US) {
			/* FPM ends an idle worker with no goodbye. Nothing is known to be lost. */
			agent_stats->presence =
				agent_stats->is_idle ? FP_AGENT_FINISHED : FP_AGENT_LOST;
			changed = true;
		}
		bool crowded = kept >= CROWDED_AGENTS || kept_bytes > FP_MAX_AGENT_LABEL_BYTES / 2;
		if (is_over(agent_stats, now_unix_us, &finished, crowded)) {
			settle(stats, agent_stats);
		} else {
			fp_index_add(&index, agent_stats->id, (uint32_t)kept);
			agent_list[kept++] = agent_stats;
			kept_bytes += agent_stats->labels_size;
		}
	}
	stats->agent_list.count = kept;
	fp_index_finish(&stats->index);
	stats->index = index;
	/* A floor in the future, by an agent's clock or by our own, would keep every new agent out.
	 */
	stats->replay_floor_unix_s =
		(uint32_t)FP_MIN(stats->replay_floor_unix_s, now_unix_us / FP_SECOND_US);
	return changed || kept < count;
}

void fp_delivery_stats_hang_up(struct fp_delivery_stats *stats)
{
	struct fp_agent_stats **agent_list = stats->agent_list.items;
	size_t count = stats->agent_list.count;

	for (size_t i = 0; i < count; i++) {
		if (!agent_list[i]->udp && agent_list[i]->presence == FP_AGENT_CONNECTED) {
			agent_list[i]->presence = FP_AGENT_LOST;
		}
	}
}
