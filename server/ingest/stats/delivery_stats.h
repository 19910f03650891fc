/*
 * The delivery stats of one listener: the collector or relay that an agent talks to. Each batch
 * states its agent's running totals, so whatever was sent and is not accounted for was lost in
 * transit. Delivery stats are stored with the batches that they count. They belong to one thread at
 * a time.
 */
#ifndef FP_SERVER_INGEST_STATS_DELIVERY_STATS_H
#define FP_SERVER_INGEST_STATS_DELIVERY_STATS_H

#include "proto/array.h"
#include "proto/batch.h"

/* The numbers of these enums are stored: add at the end only. */

/* Why a request that an agent finished is not in the store. It starts as fp_drop_cause does. */
enum fp_loss {
	FP_LOSS_IN_TRANSIT = FP_DROP_CAUSE_COUNT,
	FP_LOSS_PAUSED,   /* recorded by a new worker before it heard of a pause */
	FP_LOSS_REJECTED, /* it arrived, but did not decode or was too large to forward */
	FP_LOSS_COUNT,
};

enum fp_rejection {
	FP_REJECTED_NOT_A_BATCH,
	FP_REJECTED_NEWER_FORMAT,
	FP_REJECTED_CORRUPT,
	FP_REJECTED_CUT_OFF,
	FP_REJECTED_TOO_LARGE,
	FP_REJECTED_WRONG_SECRET,
	FP_REJECTED_REPLAYED,
	FP_REJECTED_OVERLOAD,
	FP_REJECTION_COUNT,
};

enum fp_presence {
	FP_AGENT_CONNECTED,
	FP_AGENT_FINISHED, /* it said goodbye */
	FP_AGENT_LOST,
	FP_PRESENCE_COUNT,
};

extern const char *const fp_loss_names[FP_LOSS_COUNT];
extern const char *const fp_rejection_names[FP_REJECTION_COUNT];
extern const char *const fp_presence_names[FP_PRESENCE_COUNT];

/* In requests. What was sent is the sum of them all. */
struct fp_delivery_counts {
	uint64_t received;
	uint64_t lost[FP_LOSS_COUNT];
};

struct fp_agent_stats {
	uint64_t id;
	uint64_t sequence; /* the highest seen */
	uint64_t seen;     /* bit n: `sequence` - n has been seen */
	uint64_t finished;
	struct fp_delivery_counts counts;
	int64_t last_seen_unix_us;
	uint32_t stamp_unix_s; /* the latest time on its datagrams, by its own clock */
	uint32_t pid;
	enum fp_presence presence;
	bool udp, paused;
	bool discarding; /* it has been paused since we first heard of it */

	/* Not stored. */
	uint32_t streams;               /* that point at it */
	uint32_t workers, busy_workers; /* its PHP threads, when they were last counted */
	bool is_relabelled;             /* since the directives were last matched against it */
	bool is_idle;                   /* its latest batch was empty, and it had nothing running */

	size_t labels_size, labels_room;
	uint8_t labels[]; /* as fp_labels_write() gives them */
};

/* Zeroed, they are empty. */
struct fp_delivery_stats {
	uint64_t listener;
	char host[FP_MAX_LABEL_VALUE_BYTES + 1];
	bool relay;
	int64_t written_unix_us;

	/* Of uploads, and of the agents that are no longer listed. */
	struct fp_delivery_counts settled;
	uint64_t settled_lost_agents;
	uint64_t uploaded;
	uint64_t rejected[FP_REJECTION_COUNT];
	uint64_t rejected_later;      /* received, here or by a relay, and then found to be
	                                 FP_LOSS_REJECTED */
	uint64_t spooled;             /* received by this relay, and not yet forwarded */
	uint32_t replay_floor_unix_s; /* older datagrams may be from an agent that was settled */

	FP_ARRAY(struct fp_agent_stats *) agent_list; /* never move */
	struct fp_index index;
	size_t labels_bytes;
};

void fp_delivery_stats_finish(struct fp_delivery_stats *stats);

struct fp_agent_stats *fp_delivery_stats_find(const struct fp_delivery_stats *stats, uint64_t id);

bool fp_delivery_stats_have_room(const struct fp_delivery_stats *stats, struct fp_bytes labels);

/* New stats for this agent. NULL if there is no room or no memory. */
struct fp_agent_stats *fp_delivery_stats_open(struct fp_delivery_stats *stats, uint64_t id,
                                              struct fp_bytes labels);

/* Counts a batch, unless it is a repeat. */
bool fp_agent_stats_add(struct fp_agent_stats *agent_stats, const struct fp_sender *sender,
                        int64_t now_unix_us);

uint32_t fp_agent_stats_labels(const struct fp_agent_stats *agent_stats,
                               struct fp_label labels[FP_MAX_LABELS]);

/* An agent's release changes with a deploy. Returns whether its labels are now different. */
bool fp_agent_stats_relabel(struct fp_delivery_stats *stats, struct fp_agent_stats *agent_stats,
                            struct fp_bytes labels);

void fp_delivery_counts_add(struct fp_delivery_counts *sum, const struct fp_delivery_counts *part);

/* Moves requests that were counted as received to those lost in transit. */
void fp_delivery_stats_lose(struct fp_delivery_stats *stats, uint64_t requests);

/* Leaves only the totals, with no stats for single agents. */
void fp_delivery_stats_retire(struct fp_delivery_stats *stats);

/* Finds UDP agents that fell silent, and settles those long gone. True if anything changed. */
bool fp_delivery_stats_sweep(struct fp_delivery_stats *stats, int64_t now_unix_us);

/* For delivery stats that nobody has been keeping: the agents that were on a stream are now lost.
 */
void fp_delivery_stats_hang_up(struct fp_delivery_stats *stats);

enum fp_status fp_delivery_stats_encode(const struct fp_delivery_stats *stats,
                                        struct fp_codec *codec, struct fp_buffer *out);

/* Fills zeroed delivery stats, which must be finished even after a failure. */
enum fp_status fp_delivery_stats_decode(struct fp_delivery_stats *stats, struct fp_bytes bytes);

#endif
