/* Pauses and trace orders, as they are stored and as a station is told them. */
#ifndef FP_SERVER_INGEST_RULES_H
#define FP_SERVER_INGEST_RULES_H

#include "server/store/selection.h"

enum fp_rule_kind {
	FP_RULE_RESUME,
	FP_RULE_PAUSE,
	FP_RULE_ORDER,
	FP_RULE_KIND_COUNT,
};

/* It owns no memory. */
struct fp_agent_rule {
	enum fp_rule_kind kind;
	uint64_t id;
	int64_t since_unix_us;
	char text[FP_MAX_RULE_SELECTION_BYTES + 1]; /* the selection, as it was given */
	struct fp_selection agents;                 /* its terms that choose agents */

	/* Of an order. */
	char pattern[FP_MAX_PATTERN_BYTES + 1];
	uint64_t route; /* as in struct fp_control */
	uint32_t wanted, lifetime_s;

	/* Of an order, for the station that is told it. */
	uint32_t taken;   /* there, as far as the store knows */
	uint32_t allowed; /* there, in all */
};

/* How an order is going at one station. */
struct fp_progress {
	uint64_t order, station;
	uint32_t taken;
	uint32_t agents; /* that have been told of it */
	int64_t seen_unix_us;
};

/* Sets `text`, `agents` and `route`, once `kind` is set. */
bool fp_rule_select(struct fp_agent_rule *rule, const char *selection, struct fp_error *error);

/* Whether `rule` chooses every agent that `other` can. */
bool fp_rule_covers(const struct fp_agent_rule *rule, const struct fp_agent_rule *other);

/* A list of rules is a buffer of them, the oldest first. */
struct fp_agent_rule *fp_rules_of(const struct fp_buffer *rules, size_t *count);

/* Unix microseconds, kept to a range in which sums and differences can't overflow. */
int64_t fp_read_time(struct fp_reader *in);

void fp_rule_write(struct fp_buffer *out, const struct fp_agent_rule *rule);

/* Appends the rules that lie end to end in `bytes`. */
enum fp_status fp_rules_read(struct fp_buffer *rules, struct fp_bytes bytes);

void fp_progress_write(struct fp_buffer *out, const struct fp_progress *progress);
void fp_progress_read(struct fp_reader *in, struct fp_progress *progress);

#endif
