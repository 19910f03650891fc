#include "server/store/write/removal.h"

#include <string.h>
#include <unistd.h>

#include "server/store/query/kept_scan.h"

/* ClickHouse deletes in the background. */
#define WAIT_US (30 * FP_SECOND_US)
#define POLL_US 100000

/* Copies the numbers of one of its rows into `request`, if it is `found`. */
static bool find(struct fp_store *reader, const uint8_t id[FP_ID_BYTES],
                 struct fp_kept_request *request, bool *found, struct fp_error *error)
{
	struct fp_selection selection;
	struct fp_kept_scan scan = {.limit = 1};

	fp_selection_init(&selection, 0);
	selection.has_id = true;
	memcpy(selection.id, id, FP_ID_BYTES);

	bool ok = fp_kept_scan(reader, &selection, &scan, error);
	*found = ok && scan.rows.count > 0;
	if (*found) {
		*request = *fp_rows_requests(&scan.rows);
	}
	fp_rows_finish(&scan.rows);
	return ok;
}

bool fp_removal_run(struct fp_writer *writer, struct fp_store *reader,
                    const uint8_t id[FP_ID_BYTES], bool *counted, struct fp_error *error)
{
	struct fp_kept_request request = {0};
	bool found = false;

	if (!fp_kept_exists(reader, id, "", error) || !find(reader, id, &request, &found, error)) {
		return false;
	}
	if (!fp_kept_is_deletable(&request)) {
		return fp_fail_as(
			error, FP_FAULT_INPUT,
			"only an import, or a trace that someone asked for, can be deleted");
	}
	*counted = request.counted;
	pthread_mutex_lock(&writer->store_lock);
	bool ok = writer->store->ops->remove(writer->store, id, error);
	pthread_mutex_unlock(&writer->store_lock);

	const int64_t deadline_unix_us = fp_now_unix_us() + WAIT_US;
	while (ok && found) {
		ok = find(reader, id, &request, &found, error) &&
		     (fp_now_unix_us() < deadline_unix_us ||
		      fp_fail_as(
			      error, FP_FAULT_TRY_LATER,
			      "the store has taken the deletion, but has not carried it out yet"));
		usleep(found ? POLL_US : 0);
	}
	return ok;
}
