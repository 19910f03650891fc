#include "server/store/breakdown.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "server/store/rows.h"

/* Of a row with its values and its place in the index, at a generous guess. */
#define ROW_BYTES 96

struct fp_breakdown_column {
	const char *key;
	uint64_t hash;
	uint32_t value_count;
	bool gave_way;
};

struct fp_breakdown_value {
	const char *text;
	uint64_t hash; /* with its key */
	uint32_t column;
	uint32_t number; /* from 1, within its column */
};

struct fp_breakdown_row {
	uint32_t first_value, value_count; /* in `row_values` */
	uint32_t group;                    /* the first row that it is written with */
};

/* One summary that was added. Those of a row are merged only as it is written. */
struct fp_breakdown_piece {
	uint32_t row;
	uint32_t size;
	size_t offset; /* in `summaries` */
};

static bool is_in_rollup_key(const char *key)
{
	static const char *const keys[] = {"app", "release", "type", "route"};

	for (size_t i = 0; i < FP_COUNT_OF(keys); i++) {
		if (strcmp(key, keys[i]) == 0) {
			return true;
		}
	}
	return false;
}

const char *fp_cause_of(const struct fp_profile *profile, struct fp_cause_text *room)
{
	if (profile->failure_count == 0) {
		return "";
	}
	const struct fp_failure *failure = profile->failures;
	const char *kind = fp_failure_kinds[failure->kind].name;
	if (snprintf(room->text, sizeof(room->text), "%s %" PRIu32 " %s %s", kind, failure->line,
	             failure->class_name, failure->file) >= (int)sizeof(room->text)) {
		(void)snprintf(room->text, sizeof(room->text), "%s %" PRIu32 " %016" PRIx64, kind,
		               failure->line,
		               fp_frame_id(FP_FRAME_USER, failure->class_name, failure->file));
	}
	return room->text;
}

void fp_details_init(struct fp_details *details, const struct fp_profile *head)
{
	struct fp_label *out = details->labels;
	const char *host = NULL;

	for (uint32_t i = 0; i < head->label_count; i++) {
		const struct fp_label *label = &head->labels[i];
		if (strcmp(label->key, "host") == 0) {
			host = label->value;
		} else if (!is_in_rollup_key(label->key) && !fp_key_is_field(label->key) &&
		           strcmp(label->key, FP_KEY_FAILED) != 0 &&
		           strcmp(label->key, FP_KEY_CAUSE) != 0) {
			*out++ = *label;
		}
	}
	*out++ = (struct fp_label){"status", fp_value_of_key(head, "status", &details->status)};
	*out++ = (struct fp_label){"method", fp_value_of_key(head, "method", NULL)};
	if (head->counters[FP_COUNTER_ERRORS] > 0) {
		*out++ = (struct fp_label){FP_KEY_FAILED, "1"};
		*out++ = (struct fp_label){FP_KEY_CAUSE, fp_cause_of(head, &details->cause)};
	}
	if (host != NULL) {
		*out++ = (struct fp_label){"host", host};
	}
	details->has_host = host != NULL;
	details->count = (uint32_t)(out - details->labels);
}

void fp_breakdown_finish(struct fp_breakdown *breakdown)
{
	fp_array_finish(&breakdown->columns);
	fp_array_finish(&breakdown->values);
	fp_array_finish(&breakdown->rows);
	fp_array_finish(&breakdown->row_values);
	fp_array_finish(&breakdown->pieces);
	fp_index_finish(&breakdown->column_index);
	fp_index_finish(&breakdown->value_index);
	fp_index_finish(&breakdown->row_index);
	fp_arena_finish(&breakdown->strings);
	fp_buffer_finish(&breakdown->summaries);
	*breakdown = (struct fp_breakdown){0};
}

size_t fp_breakdown_bytes(const struct fp_breakdown *breakdown)
{
	return (breakdown->rows.count + breakdown->values.count) * ROW_BYTES +
	       breakdown->pieces.capacity * sizeof(struct fp_breakdown_piece) +
	       breakdown->summaries.capacity + breakdown->strings.all_bytes;
}

/* NULL if there is no room for it. */
static struct fp_breakdown_column *find_column(struct fp_breakdown *breakdown, const char *key)
{
	uint64_t hash = XXH3_64bits(key, strlen(key));
	uint32_t at = fp_index_find(&breakdown->column_index, hash);

	if (at < breakdown->columns.count) {
		return &breakdown->columns.items[at];
	}
	at = (uint32_t)breakdown->columns.count;
	breakdown->lacks_keys |= at == FP_MAX_BREAKDOWN_KEYS;
	if (at == FP_MAX_BREAKDOWN_KEYS) {
		return NULL;
	}
	struct fp_breakdown_column column = {fp_arena_copy(&breakdown->strings, key), .hash = hash};
	fp_array_add(&breakdown->columns, column);
	breakdown->failed |= column.key == NULL || breakdown->columns.failed ||
	                     fp_index_add(&breakdown->column_index, hash, at) == FP_NONE;
	return breakdown->failed ? NULL : &breakdown->columns.items[at];
}

/* FP_NONE if the label tells no rows apart. */
static uint32_t find_value(struct fp_breakdown *breakdown, const struct fp_label *label)
{
	struct fp_breakdown_column *column =
		*label->value != '\0' ? find_column(breakdown, label->key) : NULL;

	if (column == NULL || column->gave_way) {
		return FP_NONE;
	}
	uint64_t hash = XXH3_64bits_withSeed(label->value, strlen(label->value), column->hash);
	uint32_t at = fp_index_find(&breakdown->value_index, hash);
	if (at != FP_NONE) {
		return at;
	}
	if (column->value_count ==
	    (strcmp(label->key, "host") == 0 ? FP_MAX_HOSTS_IN_WINDOW : FP_MAX_LABEL_VALUES)) {
		column->gave_way = true;
		return FP_NONE;
	}
	struct fp_breakdown_value value = {fp_arena_copy(&breakdown->strings, label->value), hash,
	                                   (uint32_t)(column - breakdown->columns.items),
	                                   ++column->value_count};
	at = (uint32_t)breakdown->values.count;
	fp_array_add(&breakdown->values, value);
	breakdown->failed |= value.text == NULL || breakdown->values.failed ||
	                     fp_index_add(&breakdown->value_index, hash, at) == FP_NONE;
	return breakdown->failed ? FP_NONE : at;
}

/* A sum, so that the order of the labels does not matter. */
static uint64_t row_key(const struct fp_breakdown *breakdown, const uint32_t *values, size_t count)
{
	uint64_t key = 0;

	for (size_t i = 0; i < count; i++) {
		const struct fp_breakdown_value *value = &breakdown->values.items[values[i]];
		key += breakdown->columns.items[value->column].gave_way ? 0 : value->hash;
	}
	return key;
}

static void add_piece(struct fp_breakdown *breakdown, const uint32_t *values, uint32_t count,
                      struct fp_bytes summary)
{
	uint32_t known = (uint32_t)breakdown->rows.count;
	uint32_t row =
		fp_index_add(&breakdown->row_index, row_key(breakdown, values, count), known);

	if (row == known) {
		fp_array_add(
			&breakdown->rows,
			(struct fp_breakdown_row){(uint32_t)breakdown->row_values.count, count, 0});
		for (uint32_t i = 0; i < count; i++) {
			fp_array_add(&breakdown->row_values, values[i]);
		}
	}
	fp_array_add(&breakdown->pieces, (struct fp_breakdown_piece){row, (uint32_t)summary.size,
	                                                             breakdown->summaries.size});
	fp_write(&breakdown->summaries, summary.data, summary.size);
	breakdown->failed |= row == FP_NONE || breakdown->rows.failed ||
	                     breakdown->row_values.failed || breakdown->pieces.failed ||
	                     breakdown->summaries.failed;
}

static void add_summary(struct fp_breakdown *breakdown, const struct fp_label *labels,
                        uint32_t count, struct fp_bytes summary)
{
	uint32_t values[FP_MAX_BREAKDOWN_KEYS + 1];
	uint32_t found = 0;

	for (uint32_t i = 0; i < count && found < FP_MAX_BREAKDOWN_KEYS; i++) {
		values[found] = find_value(breakdown, &labels[i]);
		found += values[found] != FP_NONE;
	}
	add_piece(breakdown, values, found, summary);
}

void fp_breakdown_add(struct fp_breakdown *breakdown, const struct fp_label *labels, uint32_t count,
                      struct fp_bytes one)
{
	add_summary(breakdown, labels, count, one);
	breakdown->parts++;
}

/* What is missing from any part is missing from the whole. */
static void merge_columns(struct fp_breakdown *breakdown, const struct fp_breakdown_reader *reader)
{
	bool is_known[FP_MAX_BREAKDOWN_KEYS] = {0};

	for (uint32_t i = 0; i < reader->column_count; i++) {
		struct fp_breakdown_column *column = find_column(breakdown, reader->columns[i].key);
		if (column != NULL) {
			column->gave_way |= reader->columns[i].gave_way;
			is_known[column - breakdown->columns.items] = true;
		}
	}
	breakdown->lacks_keys |= reader->lacks_keys;
	struct fp_breakdown_column *columns = breakdown->columns.items;
	for (size_t i = 0; columns != NULL && i < breakdown->columns.count; i++) {
		columns[i].gave_way |= reader->lacks_keys && !is_known[i];
	}
}

bool fp_breakdown_merge(struct fp_breakdown *breakdown, struct fp_bytes encoded)
{
	struct fp_breakdown_reader reader = {0};
	enum fp_status status = fp_breakdown_open(&reader, encoded);

	breakdown->failed |= status == FP_NO_MEMORY;
	if (status == FP_OK) {
		merge_columns(breakdown, &reader);
	}
	while (status == FP_OK && fp_breakdown_next(&reader)) {
		struct fp_label labels[FP_MAX_BREAKDOWN_KEYS];
		for (uint32_t i = 0; i < reader.column_count; i++) {
			labels[i] = (struct fp_label){reader.columns[i].key,
			                              reader.values.items[reader.row[i]]};
		}
		add_summary(breakdown, labels, reader.column_count, reader.summary);
		breakdown->parts += fp_summary_peek(reader.summary).parts;
	}
	fp_breakdown_reader_finish(&reader);
	return !reader.input.failed;
}

/* Sets each row's group, and returns how many groups there are. */
static uint32_t group_rows(struct fp_breakdown *breakdown)
{
	struct fp_index groups = {0};

	for (uint32_t i = 0; i < breakdown->rows.count; i++) {
		struct fp_breakdown_row *row = &breakdown->rows.items[i];
		const uint32_t *values = row->value_count > 0
		                                 ? &breakdown->row_values.items[row->first_value]
		                                 : NULL;
		row->group = fp_index_add(&groups, row_key(breakdown, values, row->value_count), i);
		breakdown->failed |= row->group == FP_NONE;
	}
	uint32_t count = groups.count;
	fp_index_finish(&groups);
	return count;
}

static void limit_rows(struct fp_breakdown *breakdown, uint32_t max_rows,
                       struct fp_index *given_way, uint64_t seed)
{
	struct fp_breakdown_column *columns = breakdown->columns.items;
	size_t count = breakdown->columns.count;

	for (size_t i = 0; i < count; i++) {
		columns[i].gave_way |= fp_index_find(given_way, columns[i].hash ^ seed) != FP_NONE;
	}
	while (group_rows(breakdown) > max_rows && !breakdown->failed) {
		size_t widest = 0;
		for (size_t i = 1; i < count; i++) {
			bool is_wider = !columns[i].gave_way &&
			                columns[i].value_count > columns[widest].value_count;
			widest = columns[widest].gave_way || is_wider ? i : widest;
		}
		columns[widest].gave_way = true;
	}
	for (size_t i = 0; i < count; i++) {
		/* Hosts differ from route to route, and have rollups of their own. */
		if (columns[i].gave_way && strcmp(columns[i].key, "host") != 0) {
			breakdown->failed |=
				fp_index_add(given_way, columns[i].hash ^ seed, 0) == FP_NONE;
		}
	}
}

static void write_columns(const struct fp_breakdown *breakdown, struct fp_buffer *out)
{
	fp_write_u8(out, breakdown->lacks_keys);
	fp_write_varint(out, breakdown->columns.count);
	for (uint32_t i = 0; i < breakdown->columns.count; i++) {
		const struct fp_breakdown_column *column = &breakdown->columns.items[i];
		fp_write_string(out, column->key);
		fp_write_varint(out, column->gave_way ? 0 : column->value_count + 1);
		for (size_t at = 0; !column->gave_way && at < breakdown->values.count; at++) {
			if (breakdown->values.items[at].column == i) {
				fp_write_string(out, breakdown->values.items[at].text);
			}
		}
	}
}

static void write_row(const struct fp_breakdown *breakdown, const struct fp_breakdown_row *row,
                      struct fp_bytes summary, struct fp_buffer *out)
{
	uint32_t numbers[FP_MAX_BREAKDOWN_KEYS] = {0};

	for (uint32_t i = 0; i < row->value_count; i++) {
		const struct fp_breakdown_value *value =
			&breakdown->values.items[breakdown->row_values.items[row->first_value + i]];
		numbers[value->column] = value->number;
	}
	for (size_t i = 0; i < breakdown->columns.count; i++) {
		fp_write_varint(out, breakdown->columns.items[i].gave_way ? 0 : numbers[i]);
	}
	fp_write_varint(out, summary.size);
	fp_write(out, summary.data, summary.size);
}

static int by_row(const void *left, const void *right)
{
	const struct fp_breakdown_piece *a = left;
	const struct fp_breakdown_piece *b = right;

	return a->row != b->row ? FP_COMPARE(a->row, b->row) : FP_COMPARE(a->offset, b->offset);
}

enum fp_status fp_breakdown_encode(struct fp_breakdown *breakdown, uint32_t max_rows,
                                   struct fp_index *given_way, uint64_t seed, struct fp_sums *total,
                                   struct fp_buffer *out)
{
	struct fp_breakdown_piece *pieces = breakdown->pieces.items;
	size_t count = breakdown->pieces.count;
	struct fp_summary sum = {0};
	struct fp_buffer encoded = {0};
	bool sound = true;

	if (!breakdown->failed) {
		limit_rows(breakdown, max_rows, given_way, seed);
	}
	if (breakdown->failed) {
		return FP_NO_MEMORY;
	}
	for (size_t i = 0; i < count; i++) {
		pieces[i].row = breakdown->rows.items[pieces[i].row].group;
	}
	fp_array_sort(&breakdown->pieces, by_row);
	write_columns(breakdown, out);
	for (size_t i = 0; i < count; i++) {
		struct fp_bytes piece = {breakdown->summaries.data + pieces[i].offset,
		                         pieces[i].size};
		sound &= fp_summary_merge_encoded(&sum, piece, 1);
		if (i + 1 == count || pieces[i + 1].row != pieces[i].row) {
			fp_buffer_clear(&encoded);
			fp_summary_encode(&sum, &encoded);
			out->failed |= encoded.failed;
			write_row(breakdown, &breakdown->rows.items[pieces[i].row],
			          fp_buffer_bytes(&encoded), out);
			fp_sums_add(total, &sum.sums, 1);
			fp_summary_clear(&sum);
		}
	}
	fp_buffer_finish(&encoded);
	return out->failed ? FP_NO_MEMORY : sound ? FP_OK : FP_CORRUPT;
}
