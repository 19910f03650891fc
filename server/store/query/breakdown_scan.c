#include "server/store/query/breakdown_scan.h"

#include <stdio.h>
#include <string.h>

#include "server/store/breakdown.h"
#include "server/store/fetch.h"

static const char scanning[] = "cannot count the selection";

struct search {
	struct fp_breakdown_scan *scan;
	struct fp_query_source *source;
	const struct fp_count_visitor *visitor;
	struct fp_rows rollups, breakdowns;
	struct fp_index positions;   /* in `rollups` */
	FP_ARRAY(double) parts_left; /* of each rollup, that no breakdown has shown yet */

	/* For the breakdown at hand. */
	struct fp_breakdown_reader reader;
	FP_ARRAY(bool) allowed; /* for each of the reader's values */
	const char *unknown_key;
	uint32_t split_columns[FP_MAX_SPLIT_KEYS];
};

void fp_breakdown_scan_finish(struct fp_breakdown_scan *scan)
{
	fp_rows_finish(&scan->whole);
	*scan = (struct fp_breakdown_scan){0};
}

static uint64_t key_of(const struct fp_rollup *rollup)
{
	return fp_stored_rollup_key(rollup) + rollup->window;
}

static bool hold_rollup(void *context, const struct fp_rollup *rollup)
{
	struct search *search = context;
	uint32_t count = (uint32_t)search->rollups.count;

	fp_array_add(&search->parts_left, fp_summary_peek(rollup->summary).parts);
	search->parts_left.failed |=
		fp_index_add(&search->positions, key_of(rollup), count) == FP_NONE;
	return fp_check_buffer(search->source->error, &search->parts_left) &&
	       fp_rows_add(&search->rollups, rollup, search->source->error);
}

/* One whose rollup is damaged is left out too, so that all answers agree. */
static bool hold_breakdown(void *context, const struct fp_rollup *breakdown)
{
	struct search *search = context;
	uint32_t at = fp_index_find(&search->positions, key_of(breakdown));

	if (at == FP_NONE) {
		return true;
	}
	search->parts_left.items[at] -= fp_summary_peek(breakdown->summary).parts;
	return fp_rows_add(&search->breakdowns, breakdown, search->source->error);
}

static void check_parts(struct search *search)
{
	struct fp_breakdown_scan *scan = search->scan;

	for (size_t i = 0; i < search->rollups.count; i++) {
		if (search->parts_left.items[i] > 0) {
			struct fp_sums sums =
				fp_summary_peek(fp_rows_rollups(&search->rollups)[i].summary);
			scan->outcome = FP_SCAN_MISSING;
			scan->missing_unix_us = FP_MAX(scan->missing_unix_us, sums.last_unix_us);
		}
	}
}

/* FP_NONE if no row has the key, or if it gave way, which sets `unknown_key`. */
static uint32_t find_column(struct search *search, const char *key, bool *is_known)
{
	const struct fp_breakdown_reader *reader = &search->reader;
	uint32_t at = 0;

	while (at < reader->column_count && strcmp(reader->columns[at].key, key) != 0) {
		at++;
	}
	*is_known = at < reader->column_count ? !reader->columns[at].gave_way : !reader->lacks_keys;
	search->unknown_key = *is_known ? search->unknown_key : key;
	return *is_known && at < reader->column_count ? at : FP_NONE;
}

static bool allows(const struct fp_selection *selection, const char *key, const char *value)
{
	return strcmp(key, FP_KEY_FAILED) == 0 ? *value != '\0'
	                                       : fp_selection_allows(selection, key, value);
}

/* Marks the values of `key` that the selection excludes. False if it excludes every row. */
static bool filter_by(struct search *search, const char *key)
{
	const struct fp_selection *selection = search->source->question.selection;
	const struct fp_breakdown_reader *reader = &search->reader;
	bool is_known = false;
	uint32_t column = find_column(search, key, &is_known);

	if (column == FP_NONE) {
		return !is_known || allows(selection, key, "");
	}
	for (uint32_t i = 0; i < reader->columns[column].value_count; i++) {
		uint32_t at = reader->columns[column].first_value + i;
		search->allowed.items[at] = allows(selection, key, reader->values.items[at]);
	}
	return true;
}

/* False if no row can match. */
static bool prepare(struct search *search, const struct fp_rollup *breakdown)
{
	const struct fp_question *question = &search->source->question;
	const struct fp_selection *selection = question->selection;
	bool is_known = false;

	memset(search->allowed.items, true, search->allowed.count);
	search->unknown_key = NULL;
	for (size_t i = 0; i < question->key_count; i++) {
		search->split_columns[i] =
			fp_scope_has_key(breakdown->scope, question->keys[i])
				? FP_NONE
				: find_column(search, question->keys[i], &is_known);
	}
	for (uint32_t i = 0; i < selection->term_count; i++) {
		const char *key = selection->terms[i].key;
		if (!fp_scope_has_key(breakdown->scope, key) && !filter_by(search, key)) {
			return false;
		}
	}
	return !selection->failed || filter_by(search, FP_KEY_FAILED);
}

static bool row_is_allowed(const struct search *search)
{
	bool allowed = true;

	for (uint32_t i = 0; i < search->reader.column_count; i++) {
		allowed &= search->allowed.items[search->reader.row[i]];
	}
	return allowed;
}

/* Whether all requests of a row match. If only some may, it sets the outcome. */
static bool row_matches(struct search *search, const struct fp_sums *sums)
{
	const struct fp_selection *selection = search->source->question.selection;
	struct fp_breakdown_scan *scan = search->scan;
	bool has_progress = sums->parts != sums->requests; /* which has no latency here */

	if (!has_progress &&
	    (sums->max_ns < selection->min_ns || sums->min_ns > selection->max_ns)) {
		return false;
	}
	if (search->unknown_key != NULL) {
		scan->outcome = FP_SCAN_GAVE_WAY;
		(void)snprintf(scan->key, sizeof(scan->key), "%s", search->unknown_key);
	} else if (sums->min_ns < selection->min_ns || sums->max_ns > selection->max_ns ||
	           (has_progress && fp_selection_has_band(selection))) {
		scan->outcome = FP_SCAN_BAND;
	}
	return scan->outcome == FP_SCAN_EXACT;
}

static bool visit_row(const struct search *search, struct fp_count *count)
{
	const struct fp_breakdown_reader *reader = &search->reader;

	for (size_t i = 0; i < search->source->question.key_count; i++) {
		uint32_t column = search->split_columns[i];
		if (column != FP_NONE) {
			count->values[i] = reader->values.items[reader->row[column]];
		}
	}
	count->summary = reader->summary;
	return search->visitor == NULL || search->visitor->visit(search->visitor->context, count);
}

static bool add_up(struct search *search, const struct fp_rollup *breakdown, double parts)
{
	struct fp_breakdown_scan *scan = search->scan;
	const struct fp_rollup *rollup = fp_rows_rollups(&search->rollups) +
	                                 fp_index_find(&search->positions, key_of(breakdown));
	bool is_whole = parts == fp_summary_peek(rollup->summary).parts;

	scan->parts += parts;
	scan->has_partial |= parts > 0 && !is_whole;
	return !is_whole || fp_rows_add(&scan->whole, rollup, search->source->error);
}

static bool scan_rows(void *context, const struct fp_rollup *breakdown, struct fp_bytes encoded)
{
	struct search *search = context;
	const struct fp_question *question = &search->source->question;
	struct fp_breakdown_reader *reader = &search->reader;
	struct fp_count count = {.kind = breakdown->kind, .weight = 1};
	enum fp_status status = fp_breakdown_open(reader, encoded);
	double parts = 0;

	fp_array_clear(&search->allowed);
	if (status == FP_OK &&
	    fp_array_extend(&search->allowed, reader->values.count + 1) == NULL) {
		status = FP_NO_MEMORY;
	}
	if (status != FP_OK || !prepare(search, breakdown)) {
		return fp_check(search->source->error, status, scanning);
	}
	for (size_t i = 0; i < question->key_count; i++) {
		count.values[i] = fp_rollup_label(breakdown, question->keys[i]);
	}
	while (search->scan->outcome == FP_SCAN_EXACT && fp_breakdown_next(reader)) {
		if (!row_is_allowed(search)) {
			continue;
		}
		struct fp_sums sums = fp_summary_peek(reader->summary);
		if (row_matches(search, &sums)) {
			parts += sums.parts;
			if (!visit_row(search, &count)) {
				return false;
			}
		}
	}
	return search->scan->outcome == FP_SCAN_EXACT &&
	       fp_check(search->source->error, reader->input.failed ? FP_CORRUPT : FP_OK,
	                scanning) &&
	       add_up(search, breakdown, parts);
}

bool fp_breakdown_scan(struct fp_breakdown_scan *scan, struct fp_query_source *source,
                       const struct fp_count_visitor *visitor)
{
	struct search search = {scan, source, visitor, .rollups.table = &fp_rollup_table,
	                        .breakdowns.table = &fp_rollup_table};
	enum fp_scope scope = source->question.scope;

	fp_breakdown_scan_finish(scan);
	scan->whole.table = &fp_rollup_table;
	bool ok =
		fp_query_source_rollups(source, scope, hold_rollup, &search) &&
		fp_query_source_rollups(source, fp_breakdown_scope(scope), hold_breakdown, &search);
	if (ok) {
		check_parts(&search);
	}
	ok = ok &&
	     (scan->outcome != FP_SCAN_EXACT ||
	      fp_fetch(source->store, fp_rows_rollups(&search.breakdowns), search.breakdowns.count,
	               &source->unpacker.codec, scan_rows, &search, source->error) ||
	      scan->outcome != FP_SCAN_EXACT);
	fp_rows_finish(&search.rollups);
	fp_rows_finish(&search.breakdowns);
	fp_index_finish(&search.positions);
	fp_array_finish(&search.parts_left);
	fp_array_finish(&search.allowed);
	fp_breakdown_reader_finish(&search.reader);
	return ok;
}
