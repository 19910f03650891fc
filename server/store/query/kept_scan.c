#include "server/store/query/kept_scan.h"

#include <stdlib.h>
#include <string.h>

#include "server/store/query/query.h"
#include "server/store/sql.h"

struct search {
	struct fp_kept_scan *answer;
	struct fp_kept_request_scan scan;
	struct fp_index seen; /* a shared store may have a request twice */
	struct fp_error *error;
};

static int largest_first(const void *left, const void *right, void *sort)
{
	enum fp_sort by = *(const enum fp_sort *)sort;
	int order = FP_COMPARE(fp_sort_value(right, by), fp_sort_value(left, by));
	return order != 0 ? order : memcmp(left, right, FP_ID_BYTES);
}

/* Sorts the rows and leaves at most the limit. */
static bool trim(struct search *search)
{
	struct fp_kept_scan *answer = search->answer;
	struct fp_kept_request *requests = fp_rows_requests(&answer->rows);
	struct fp_rows best = {.table = &fp_kept_request_table};
	bool ok = true;

	if (answer->rows.count > 0) {
		qsort_r(requests, answer->rows.count, sizeof(*requests), largest_first,
		        &answer->sort);
	}
	if (answer->rows.count <= answer->limit) {
		return true;
	}
	for (size_t i = 0; ok && i < answer->limit; i++) {
		ok = fp_rows_add(&best, &requests[i], search->error);
		search->scan.floor = fp_sort_value(&requests[i], answer->sort);
	}
	fp_rows_finish(&answer->rows);
	answer->rows = best;
	answer->more = true;
	return ok;
}

static bool consider(void *context, const struct fp_kept_request *request)
{
	struct search *search = context;
	struct fp_kept_scan *answer = search->answer;
	const struct fp_selection *selection = search->scan.selection;
	bool by_name = selection->has_id || selection->pinned;
	struct fp_profile head;

	if ((answer->use == FP_KEPT_TO_LIST && request->part != 0) ||
	    (request->kind == FP_KIND_HEAP && !fp_selection_names_heaps(selection)) ||
	    (answer->use == FP_KEPT_TO_ADD && !request->counted && !by_name)) {
		return true;
	}
	fp_kept_head(request, &head);
	if (!fp_selection_matches(selection, &head)) {
		return true;
	}
	uint32_t position = search->seen.count;
	uint32_t first =
		fp_index_add(&search->seen, fp_kept_key(request->id, request->part), position);
	if (first != position) {
		return first != FP_NONE ||
		       fp_check(search->error, FP_NO_MEMORY, "cannot list requests");
	}
	size_t slack = answer->more ? answer->limit : 0;
	return fp_rows_add(&answer->rows, request, search->error) &&
	       (answer->rows.count <= answer->limit + slack || trim(search));
}

static bool add_pin(void *ids, const struct fp_state *state)
{
	uint8_t id[FP_ID_BYTES];
	if (fp_id_parse(state->key + strlen(FP_PIN_PREFIX), id)) {
		fp_write(ids, id, sizeof(id));
	}
	return true;
}

static bool list_pins(struct fp_store *store, struct fp_buffer *ids, struct fp_error *error)
{
	return fp_store_states(store, FP_PIN_PREFIX, add_pin, ids, error) &&
	       fp_check_buffer(error, ids);
}

/* Scans the requests that have these ids, with the other filters of `one`. */
static bool scan_ids(struct fp_store *store, struct search *search, struct fp_selection one,
                     struct fp_bytes ids)
{
	const struct fp_selection *selection = search->scan.selection;
	bool ok = true;

	one.has_id = true;
	search->scan.selection = &one;
	for (size_t at = 0; ok && at < ids.size; at += FP_ID_BYTES) {
		memcpy(one.id, ids.data + at, FP_ID_BYTES);
		ok = (selection->has_id && memcmp(one.id, selection->id, FP_ID_BYTES) != 0) ||
		     store->ops->requests(store, &search->scan, consider, search, search->error);
	}
	search->scan.selection = selection;
	return ok;
}

static bool scan_pinned(struct fp_store *store, struct search *search)
{
	struct fp_buffer ids = {0};
	bool ok = list_pins(store, &ids, search->error) &&
	          scan_ids(store, search, *search->scan.selection, fp_buffer_bytes(&ids));

	fp_buffer_finish(&ids);
	return ok;
}

/* A script may set its trace id after it has sent some parts, which then have only its own id. */
static bool scan_early_parts(struct fp_store *store, struct search *search)
{
	const struct fp_rows *rows = &search->answer->rows;
	struct fp_selection any_trace = *search->scan.selection;
	struct fp_buffer ids = {0};

	any_trace.has_trace_id = false;
	for (size_t i = 0; i < rows->count; i++) {
		const struct fp_kept_request *request = fp_rows_requests(rows) + i;
		if (request->part == 0 && (request->flags & FP_FLAG_SENT_PROGRESS)) {
			fp_write(&ids, request->id, FP_ID_BYTES);
		}
	}
	bool ok = fp_check_buffer(search->error, &ids) &&
	          scan_ids(store, search, any_trace, fp_buffer_bytes(&ids));
	fp_buffer_finish(&ids);
	return ok;
}

bool fp_kept_scan(struct fp_store *store, const struct fp_selection *selection,
                  struct fp_kept_scan *scan, struct fp_error *error)
{
	struct search search = {
		.answer = scan,
		.scan = {.selection = selection, .sort = scan->sort, .floor = INT64_MIN},
		.error = error,
	};
	scan->rows.table = &fp_kept_request_table;
	bool ok = selection->pinned
	                  ? scan_pinned(store, &search)
	                  : store->ops->requests(store, &search.scan, consider, &search, error);
	ok = ok && (!selection->has_trace_id || scan_early_parts(store, &search));
	fp_index_finish(&search.seen);
	return ok && trim(&search);
}

bool fp_kept_narrow_to_snapshot(struct fp_store *store, struct fp_selection *selection,
                                struct fp_error *error)
{
	struct fp_kept_scan scan = {.limit = 1, .use = FP_KEPT_TO_LIST};
	bool ok = selection->has_id || selection->pinned || !fp_selection_names_heaps(selection) ||
	          fp_kept_scan(store, selection, &scan, error);

	if (ok && scan.rows.count > 0 && fp_rows_requests(&scan.rows)->kind == FP_KIND_HEAP) {
		memcpy(selection->id, fp_rows_requests(&scan.rows)->id, FP_ID_BYTES);
		selection->has_id = true;
	}
	fp_rows_finish(&scan.rows);
	return ok;
}

bool fp_kept_exists(struct fp_store *store, const uint8_t id[FP_ID_BYTES], const char *only_app,
                    struct fp_error *error)
{
	struct fp_selection selection;
	struct fp_kept_scan scan = {.limit = 1};
	char text[FP_ID_TEXT_BYTES];

	fp_selection_init(&selection, 0);
	fp_selection_confine(&selection, only_app);
	selection.has_id = true;
	memcpy(selection.id, id, FP_ID_BYTES);
	bool ok = fp_kept_scan(store, &selection, &scan, error);
	bool found = scan.rows.count > 0;
	fp_rows_finish(&scan.rows);
	fp_id_format(id, text);
	return ok &&
	       (found ||
	        fp_fail_as(error, FP_FAULT_NOT_FOUND,
	                   "request %s was not kept, has expired or has not arrived yet", text));
}

bool fp_query_requests(struct fp_store *store, const struct fp_selection *selection,
                       struct fp_page *page, fp_listed_fn *visit, void *context,
                       struct fp_error *error)
{
	struct fp_kept_scan scan = {.sort = page->sort,
	                            .limit = (size_t)page->offset + page->limit,
	                            .use = FP_KEPT_TO_LIST};
	struct fp_buffer pins = {0};
	struct fp_index pinned = {0};

	if (scan.limit > FP_MAX_PAGE_END) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "a list ends after %d requests: narrow the selection",
		                  FP_MAX_PAGE_END);
	}
	bool ok = fp_kept_scan(store, selection, &scan, error) && list_pins(store, &pins, error);
	for (size_t at = 0; ok && at < pins.size; at += FP_ID_BYTES) {
		ok = fp_index_add(&pinned, fp_kept_key(pins.data + at, 0), 0) != FP_NONE ||
		     fp_check(error, FP_NO_MEMORY, "cannot list requests");
	}
	page->more = scan.more;
	for (size_t i = page->offset; ok && i < scan.rows.count; i++) {
		struct fp_profile head;
		struct fp_failure failure;
		fp_kept_head(fp_rows_requests(&scan.rows) + i, &head);
		head.failures = &failure;
		head.failure_count = fp_kept_failure(fp_rows_requests(&scan.rows) + i, &failure);
		ok = visit(context, &head,
		           fp_index_find(&pinned, fp_kept_key(head.id, 0)) != FP_NONE);
	}
	fp_rows_finish(&scan.rows);
	fp_buffer_finish(&pins);
	fp_index_finish(&pinned);
	return ok;
}
