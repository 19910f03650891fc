/*
 * A selection: label filters and a time range, such as `app=shop route=/cart from=-1h`.
 *
 * proto/words.c lists its own keys. Any other is a label, and so is one that follows `label:`.
 * Several values for one key mean any of them. A label that is absent counts as "".
 */
#ifndef FP_SERVER_STORE_SELECTION_H
#define FP_SERVER_STORE_SELECTION_H

#include "proto/bytes.h"
#include "proto/profile.h"
#include "server/base/error.h"
#include "server/base/units.h"

#define FP_MINUTE_US (60 * FP_SECOND_US)
#define FP_HOUR_US (60 * FP_MINUTE_US)
#define FP_DAY_US (24 * FP_HOUR_US)
#define FP_END_OF_TIME_US (3000000 * FP_DAY_US) /* after the year 9999 */

struct fp_term {
	char key[FP_MAX_LABEL_KEY_BYTES + 1]; /* a label, or a field such as "status" */
	char pattern[FP_MAX_LABEL_VALUE_BYTES + 1];
	bool negated;
	bool is_exact; /* `pattern` is the value itself, in which a star is only a star */
};

/* It owns no memory, so it may be copied and needs no cleanup. */
struct fp_selection {
	struct fp_term terms[FP_MAX_SELECTION_TERMS];
	uint32_t term_count;
	uint32_t kinds; /* FP_BIT() of each kind that may match */
	bool has_kind, has_id, has_trace_id;
	uint8_t id[FP_ID_BYTES];
	uint8_t trace_id[FP_ID_BYTES]; /* of a distributed trace */
	uint64_t trace_request; /* only the traces that answer this trace request; 0 for any */
	bool pinned;            /* only pinned requests */
	bool failed;            /* only failed ones */
	double min_ns, max_ns;
	char only_app[FP_MAX_LABEL_VALUE_BYTES + 1]; /* see fp_selection_confine() */
	bool with_lines; /* not a filter: trees are to be read with their lines */

	int64_t now_unix_us;
	int64_t from_unix_us, to_unix_us; /* as given; fp_selection_range() applies the defaults */
	bool has_from, has_to;
	bool from_is_relative, to_is_relative;
};

/* Selects everything in the last hour. Relative times will count from `now_unix_us`. */
void fp_selection_init(struct fp_selection *selection, int64_t now_unix_us);

/*
 * Makes it match nothing outside one app, whatever terms it has or gets; "" confines nothing. A
 * query that makes a wider selection from a given one must confine that too.
 */
void fp_selection_confine(struct fp_selection *selection, const char *app);

/* Adds one pair. A key that ends in `!` negates, which is how a query string splits `a!=b`. */
bool fp_selection_add(struct fp_selection *selection, const char *key, const char *value,
                      struct fp_error *error);

/* Adds the pairs of `text`, which are set apart by spaces. Values may be in double quotes. */
bool fp_selection_parse(struct fp_selection *selection, const char *text, struct fp_error *error);

/* Appends text that fp_selection_parse() reads as the same selection, with absolute times.
 * Being confined becomes a term. */
void fp_selection_write(const struct fp_selection *selection, struct fp_buffer *out);

/* Appends one term as fp_selection_parse() reads it, such as `route="GET /files/[*]"`. */
void fp_selection_write_exact(const char *key, const char *value, struct fp_buffer *out);

/* From inclusive, to exclusive. With no `to`, or `to=now`, it is FP_END_OF_TIME_US. */
void fp_selection_range(const struct fp_selection *selection, int64_t *from_unix_us,
                        int64_t *to_unix_us);

/* Whether some term has this key. */
bool fp_selection_mentions(const struct fp_selection *selection, const char *key);

/* The one value that `key` must have, or NULL if others may match too. */
const char *fp_selection_exact(const struct fp_selection *selection, const char *key);

/* Whether the terms with this key allow `value`. */
bool fp_selection_allows(const struct fp_selection *selection, const char *key, const char *value);

/* Whether `key` is a field of a request, which no agent or rollup has. */
bool fp_key_is_field(const char *key);

struct fp_field_text {
	char text[16];
};

/* The value of a request's label, field or kind. It may be written in `room`. */
const char *fp_value_of_key(const struct fp_profile *head, const char *key,
                            struct fp_field_text *room);

/* Tests the label filters alone, as for choosing agents. */
bool fp_selection_matches_labels(const struct fp_selection *selection,
                                 const struct fp_label *labels, uint32_t count);

/* Tests all but the time range and `pinned`. The head of a record is enough. */
bool fp_selection_matches(const struct fp_selection *selection, const struct fp_profile *profile);

/* A request's latency: its response time, or else its wall time. */
double fp_latency_ns(const struct fp_profile *profile);

/* Heap snapshots are no requests, so only a selection that asks for them gets them. */
static inline bool fp_selection_names_heaps(const struct fp_selection *selection)
{
	return selection->kinds == FP_BIT(FP_KIND_HEAP) || selection->has_id ||
	       selection->trace_request != 0 || selection->pinned;
}

#endif
