/*
 * A breakdown splits the summary of one rollup by the labels that the rollup does not tell apart.
 * It is a table with a column for each key, and a row for each combination of values.
 *
 * Past its limits a key gives way: its column is then known to be missing, so a query can tell
 * that it has no exact answer.
 */
#ifndef FP_SERVER_STORE_BREAKDOWN_H
#define FP_SERVER_STORE_BREAKDOWN_H

#include "proto/arena.h"
#include "proto/array.h"
#include "proto/status.h"
#include "server/store/selection.h"
#include "server/store/summary.h"

/* Its value is "1" for a request that failed. No label can have a key with a space. */
#define FP_KEY_FAILED "has failed"

/* Why a request failed, such as "exception 12 RuntimeException src/Cart.php"; "" if not known. */
#define FP_KEY_CAUSE "failure cause"

struct fp_cause_text {
	char text[FP_MAX_LABEL_VALUE_BYTES + 1];
};

/* Its kind, line, class and file. If those are too long, the last two are a hash. */
const char *fp_cause_of(const struct fp_profile *profile, struct fp_cause_text *room);

/* What a rollup's key leaves out of a request: host, method, status, failure and custom labels. */
struct fp_details {
	struct fp_label labels[FP_MAX_LABELS + 4]; /* the host is last, if there is one */
	uint32_t count;
	bool has_host;
	struct fp_field_text status;
	struct fp_cause_text cause;
};

/* It borrows from `head`, and must not be moved. */
void fp_details_init(struct fp_details *details, const struct fp_profile *head);

/* Zeroed, it is empty. Running out of memory is sticky, and fp_breakdown_encode() tells. */
struct fp_breakdown {
	FP_ARRAY(struct fp_breakdown_column) columns;
	FP_ARRAY(struct fp_breakdown_value) values;
	FP_ARRAY(struct fp_breakdown_row) rows;
	FP_ARRAY(uint32_t) row_values;
	FP_ARRAY(struct fp_breakdown_piece) pieces;
	struct fp_index column_index, value_index, row_index;
	struct fp_arena strings;
	struct fp_buffer summaries;
	double parts;
	bool lacks_keys; /* there were too many, so a key with no column may have had values */
	bool failed;
};

void fp_breakdown_finish(struct fp_breakdown *breakdown);

/* About the memory that it takes. */
size_t fp_breakdown_bytes(const struct fp_breakdown *breakdown);

/* Adds what fp_sums_encode() wrote to the row for these labels. */
void fp_breakdown_add(struct fp_breakdown *breakdown, const struct fp_label *labels, uint32_t count,
                      struct fp_bytes one);

/* Adds what fp_breakdown_encode() wrote. False if it is corrupt. */
bool fp_breakdown_merge(struct fp_breakdown *breakdown, struct fp_bytes encoded);

/*
 * Writes at most `max_rows` rows: the key with the most values gives way until they fit. The keys
 * that give way are added to `given_way`, as hashes with `seed`, and any that is there already
 * gives way here too. `total` gets the sum of all rows.
 */
enum fp_status fp_breakdown_encode(struct fp_breakdown *breakdown, uint32_t max_rows,
                                   struct fp_index *given_way, uint64_t seed, struct fp_sums *total,
                                   struct fp_buffer *out);

/* Zeroed, it is ready. It keeps its memory from one breakdown to the next. */
struct fp_breakdown_reader {
	struct {
		const char *key;
		bool gave_way;
		uint32_t first_value, value_count; /* in `values`; its first is "" */
	} columns[FP_MAX_BREAKDOWN_KEYS];
	uint32_t column_count;
	bool lacks_keys;
	FP_ARRAY(const char *) values;

	/* The row that was read last. */
	uint32_t row[FP_MAX_BREAKDOWN_KEYS]; /* for each column, a position in `values` */
	struct fp_bytes summary;

	struct fp_reader input; /* `failed` if it is corrupt */
};

void fp_breakdown_reader_finish(struct fp_breakdown_reader *reader);

/* Reads the columns, which borrow from `encoded`. */
enum fp_status fp_breakdown_open(struct fp_breakdown_reader *reader, struct fp_bytes encoded);

/* False after the last row. */
bool fp_breakdown_next(struct fp_breakdown_reader *reader);

#endif
