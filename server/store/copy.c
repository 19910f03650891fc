#include "server/store/copy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "server/store/clickhouse/clickhouse.h"
#include "server/store/damage.h"
#include "server/store/query/kept_scan.h"

#define STEP_BYTES (16 << 20)
#define STEP_REQUESTS 5000
#define BODIES_AT_ONCE 100
#define LEAD_WAIT_S 20
#define REQUEST_HEAD_BYTES 500 /* as schema.sql counts them */

struct copy {
	struct fp_store *from, *to;
	fp_copied_fn *progress;
	void *context;
	struct fp_error *error;

	char key[32]; /* of the state that says how far it has come */
	bool rollups_done;
	int64_t before_unix_us; /* the requests from here on are done */
	uint64_t done_bytes, all_bytes;

	struct fp_windows windows;
	struct fp_watermarks watermarks;
	struct fp_rows rows, trees;
	struct fp_packer packer;
};

static bool hold_state(void *context, const struct fp_state *state)
{
	struct copy *copy = context;
	return fp_rows_add(&copy->rows, state, copy->error);
}

static bool hold_rollup(void *context, const struct fp_rollup *rollup)
{
	struct copy *copy = context;
	return fp_rows_add(&copy->rows, rollup, copy->error);
}

static bool hold_tree(void *context, const struct fp_rollup *rollup)
{
	struct copy *copy = context;
	return fp_rows_add(&copy->trees, rollup, copy->error);
}

static bool hold_request(void *context, const struct fp_kept_request *request)
{
	struct copy *copy = context;
	struct fp_kept_request whole = *request;

	enum fp_status status = fp_kept_open_shape(&copy->packer, request);
	if (status != FP_OK) {
		return fp_damage_check(status, &fp_kept_request_table, request, copy->error);
	}
	whole.shape = fp_buffer_bytes(&copy->packer.shape);
	return fp_rows_add(&copy->rows, &whole, copy->error);
}

static void start_rows(struct copy *copy, const struct fp_table *table)
{
	fp_rows_finish(&copy->rows);
	fp_rows_finish(&copy->trees);
	copy->rows.table = table;
	copy->trees.table = &fp_tree_table;
}

static void report(struct copy *copy, uint64_t bytes)
{
	copy->done_bytes += bytes;
	copy->progress(copy->context, FP_MIN(copy->done_bytes, copy->all_bytes), copy->all_bytes);
}

static bool load_place(void *context, const struct fp_state *state)
{
	struct copy *copy = context;
	struct fp_reader reader = {.at = state->value.data, .left = state->value.size};

	copy->before_unix_us = (int64_t)fp_read_u64(&reader);
	copy->done_bytes = fp_read_u64(&reader);
	copy->rollups_done = true;
	return true;
}

static bool save_place(struct copy *copy)
{
	uint8_t room[16];
	struct fp_buffer value = fp_buffer_fixed(room, sizeof(room));

	fp_write_u64(&value, (uint64_t)copy->before_unix_us);
	fp_write_u64(&value, copy->done_bytes);
	const struct fp_state states[] = {
		{copy->key, fp_buffer_bytes(&value), 0},
		{FP_COPIED_STATE,
	         .expires_unix_s = fp_now_unix_us() / FP_SECOND_US + FP_CLICKHOUSE_JOURNAL_S},
	};
	return copy->to->ops->append(
		copy->to, &(struct fp_arrival){.states = states, .state_count = 2}, copy->error);
}

/* A copy that was killed still has the lead for a few seconds. */
static bool take_lead(struct copy *copy)
{
	for (int waited_s = 0; waited_s < LEAD_WAIT_S; waited_s++, sleep(1)) {
		bool leading = false;
		if (!copy->to->ops->lead(copy->to, &leading, copy->error) || leading) {
			return leading;
		}
	}
	return fp_fail_as(copy->error, FP_FAULT_INPUT,
	                  "a collector is using the ClickHouse database: stop it first");
}

static int by_rollup_id(const void *left, const void *right)
{
	return FP_COMPARE(((const struct fp_rollup *)left)->id,
	                  ((const struct fp_rollup *)right)->id);
}

static bool copy_some_windows(struct copy *copy, const struct fp_window *windows, size_t count)
{
	struct fp_store *from = copy->from;
	bool ok = true;

	start_rows(copy, &fp_rollup_table);
	for (enum fp_scope scope = 0; ok && scope < FP_SCOPE_COUNT; scope++) {
		ok = from->ops->rollups(from, windows, count, scope, NULL, hold_rollup, copy,
		                        copy->error);
	}
	struct fp_rollup *rollups = fp_rows_rollups(&copy->rows);
	if (!ok ||
	    !from->ops->trees(from, rollups, copy->rows.count, hold_tree, copy, copy->error) ||
	    !fp_check(copy->error, copy->trees.count == copy->rows.count ? FP_OK : FP_CORRUPT,
	              "cannot copy a rollup")) {
		return false;
	}
	fp_rows_sort(&copy->rows, by_rollup_id);
	fp_rows_sort(&copy->trees, by_rollup_id);
	for (size_t i = 0; i < copy->rows.count; i++) {
		rollups[i].tree = fp_rows_rollups(&copy->trees)[i].tree;
	}
	const struct fp_change change = {.added = windows,
	                                 .added_count = count,
	                                 .rollups = rollups,
	                                 .rollup_count = copy->rows.count};
	return take_lead(copy) && copy->to->ops->change(copy->to, &change, copy->error);
}

/* Leaves only the windows that the target lacks. Windows from elsewhere would overlap ours. */
static bool skip_copied_windows(struct copy *copy)
{
	struct fp_window *windows = copy->windows.items;
	size_t count = copy->windows.count;
	struct fp_windows there = {0};
	struct fp_index ids = {0};
	bool ok = copy->to->ops->windows(copy->to, 0, FP_END_OF_TIME_US, &there, copy->error);
	size_t left = 0;

	for (size_t i = 0; ok && i < there.count; i++) {
		there.failed |= fp_index_add(&ids, there.items[i].id, 0) == FP_NONE;
	}
	for (size_t i = 0; i < count; i++) {
		bool copied = fp_index_find(&ids, windows[i].id) != FP_NONE;
		copy->done_bytes += copied ? windows[i].bytes : 0;
		windows[left] = windows[i];
		left += !copied;
	}
	copy->windows.count = left;
	ok = ok && fp_check_buffer(copy->error, &there) &&
	     (count - left == ids.count ||
	      fp_fail_as(copy->error, FP_FAULT_INPUT,
	                 "the ClickHouse database has other rollups: copy into a new one"));
	fp_array_finish(&there);
	fp_index_finish(&ids);
	return ok;
}

static bool copy_windows(struct copy *copy)
{
	bool ok = take_lead(copy) && skip_copied_windows(copy);
	const struct fp_window *windows = copy->windows.items;

	for (size_t at = 0, end = 0, count = copy->windows.count; ok && at < count; at = end) {
		uint64_t bytes = 0;
		for (; end < count && bytes < STEP_BYTES; end++) {
			bytes += windows[end].bytes;
		}
		ok = copy_some_windows(copy, &windows[at], end - at);
		report(copy, bytes);
	}
	return ok;
}

/* Also lowers the origin's high-water mark to just below this entry, which is not aggregated. */
static bool copy_entry(void *context, const struct fp_journal_entry *entry)
{
	struct copy *copy = context;
	struct fp_watermark *watermarks = copy->watermarks.items;

	for (size_t i = 0; i < copy->watermarks.count; i++) {
		if (watermarks[i].origin == entry->origin) {
			watermarks[i].sequence =
				FP_MIN(watermarks[i].sequence, entry->sequence - 1);
		}
	}
	return copy->to->ops->append(
		copy->to, &(struct fp_arrival){.entries = entry, .entry_count = 1}, copy->error);
}

static bool copy_journal_and_states(struct copy *copy)
{
	struct fp_store *from = copy->from;
	struct fp_store *to = copy->to;

	start_rows(copy, &fp_state_table);
	if (!from->ops->entries(from, 0, FP_END_OF_TIME_US, NULL, copy_entry, copy, copy->error) ||
	    !fp_store_states(from, "", hold_state, copy, copy->error)) {
		return false;
	}
	const struct fp_change watermarks = {.aggregated = copy->watermarks.items,
	                                     .aggregated_count = copy->watermarks.count};
	const struct fp_arrival states = {.states = (const struct fp_state *)copy->rows.items.data,
	                                  .state_count = copy->rows.count};
	return take_lead(copy) && to->ops->change(to, &watermarks, copy->error) &&
	       to->ops->append(to, &states, copy->error);
}

static bool copy_bodies(struct copy *copy, const struct fp_kept_request *requests, size_t count)
{
	bool ok = true;

	for (size_t at = 0; ok && at < count;) {
		start_rows(copy, &fp_kept_request_table);
		for (; ok && at < count && copy->rows.bytes < STEP_BYTES; at += BODIES_AT_ONCE) {
			ok = copy->from->ops->bodies(copy->from, &requests[at],
			                             FP_MIN(count - at, BODIES_AT_ONCE),
			                             hold_request, copy, copy->error);
		}
		const struct fp_arrival arrival = {.requests = fp_rows_requests(&copy->rows),
		                                   .request_count = copy->rows.count};
		ok = ok && copy->to->ops->append(copy->to, &arrival, copy->error);
	}
	return ok;
}

/* Newest first, a page at a time. The requests of one instant stay in one page. */
static bool copy_requests(struct copy *copy)
{
	struct fp_selection selection;
	bool ok = true;

	fp_selection_init(&selection, 0);
	selection.has_from = selection.has_to = true;
	for (size_t limit = STEP_REQUESTS; ok && copy->before_unix_us > 0;) {
		struct fp_kept_scan scan = {.limit = limit, .use = FP_KEPT_ALL};
		selection.to_unix_us = copy->before_unix_us;
		ok = fp_kept_scan(copy->from, &selection, &scan, copy->error);

		const struct fp_kept_request *requests = fp_rows_requests(&scan.rows);
		uint64_t bytes = 0;
		size_t count = 0;
		copy->before_unix_us = ok && scan.more ? requests[limit - 1].unix_us + 1 : 0;
		for (; count < scan.rows.count && requests[count].unix_us >= copy->before_unix_us;
		     count++) {
			bytes += requests[count].body.size + REQUEST_HEAD_BYTES;
		}
		limit = count == 0 ? 2 * limit : STEP_REQUESTS;
		ok = ok && copy_bodies(copy, requests, count);
		report(copy, bytes);
		ok = ok && save_place(copy);
		fp_rows_finish(&scan.rows);
	}
	return ok;
}

static bool survey(struct copy *copy)
{
	struct fp_store *from = copy->from;
	struct fp_usage usage;

	if (!from->ops->windows(from, 0, FP_END_OF_TIME_US, &copy->windows, copy->error) ||
	    !from->ops->watermarks(from, &copy->watermarks, copy->error) ||
	    !from->ops->usage(from, &usage, copy->error)) {
		return false;
	}
	copy->all_bytes = usage.request_bytes;
	for (size_t i = 0; i < copy->windows.count; i++) {
		copy->all_bytes += copy->windows.items[i].bytes;
	}
	/* Whatever changes the source changes its high-water marks. */
	(void)snprintf(copy->key, sizeof(copy->key), "copy/%016" PRIx64,
	               XXH3_64bits(copy->watermarks.items,
	                           copy->watermarks.count * FP_ITEM_BYTES(&copy->watermarks)));
	return fp_store_states(copy->to, copy->key, load_place, copy, copy->error);
}

bool fp_store_copy(struct fp_store *from, struct fp_store *to, fp_copied_fn *progress,
                   void *context, struct fp_error *error)
{
	struct copy copy = {from,    to,    progress,
	                    context, error, .before_unix_us = FP_END_OF_TIME_US};
	bool ok = survey(&copy) &&
	          (copy.rollups_done ||
	           (copy_windows(&copy) && copy_journal_and_states(&copy) && save_place(&copy))) &&
	          copy_requests(&copy);

	if (ok) {
		report(&copy, copy.all_bytes);
	}
	start_rows(&copy, NULL);
	fp_array_finish(&copy.windows);
	fp_array_finish(&copy.watermarks);
	fp_packer_finish(&copy.packer);
	return ok;
}
