/* What a user should know beside an answer. */
#include <math.h>
#include <string.h>

#include "server/store/plan.h"
#include "server/store/query/kept_scan.h"
#include "server/store/query/query.h"

#define VALUES_SHOWN 5

static void write_reason(const struct fp_notes *notes, struct fp_buffer *out)
{
	switch (notes->unanswerable) {
	case FP_ANSWERABLE:
		break;
	case FP_STORED_WITHOUT_DETAILS:
		fp_write_format(
			out,
			"There is no figure for this: requests before %s were %s. Ask about a "
			"later range, or use only app, release, type and either route or host.\n",
			fp_format_time(notes->answerable_unix_us).text,
			notes->damaged ? "stored with details that are now damaged"
				       : "stored by an older release, without these details");
		break;
	case FP_TOO_FEW_IN_SAMPLE:
		fp_write_text(out,
		              "There is no figure for this: it can only be estimated, and too "
		              "few requests of the fair sample match. Ask about a longer range "
		              "or with fewer filters, or open the kept requests.\n");
		break;
	case FP_TRACES_NOT_KEPT:
		fp_write_text(out, "There is no figure for this: it needs each of the traces, and "
		                   "some have expired or there are too many. Ask about a shorter, "
		                   "more recent range.\n");
		break;
	}
}

static void write_estimate(const struct fp_notes *notes, struct fp_buffer *out)
{
	const struct fp_tree_estimate *tree = &notes->tree;

	if (!notes->estimated) {
		return;
	}
	fp_write_format(out, "This is an estimate, from a fair sample of %zu requests.",
	                notes->sample_size);
	if (tree->effective_requests > 0) {
		fp_write_format(out,
		                " With 95%% confidence, each share of the time is within %.0f "
		                "percentage points, and the mean time within %.0f%%.",
		                ceil(100 * tree->share_margin),
		                fmax(1, ceil(100 * tree->mean_margin)));
		if (tree->requests_margin > 0) {
			fp_write_format(out, " The count of requests is within %.0f.",
			                ceil(tree->requests_margin));
		} else {
			fp_write_text(out, " The count of requests is exact.");
		}
	} else {
		fp_write_text(out, " Each margin holds with 95% confidence.");
	}
	fp_write_u8(out, '\n');
}

void fp_notes_write(const struct fp_notes *notes, struct fp_buffer *out)
{
	if (notes->kind_chosen && notes->kind == FP_KIND_TRACE) {
		fp_write_text(out, "There are no samples here, so this shows traces.\n");
	}
	write_reason(notes, out);
	write_estimate(notes, out);
	if (notes->unsampled_left_out) {
		fp_write_text(out, "Requests from hosts with sampling off are left out.\n");
	}
	if (notes->cut) {
		fp_write_format(out,
		                "There are too many to use, so it covers only those since %s.\n",
		                fp_format_time(notes->from_unix_us).text);
	}
	if (notes->damaged) {
		fp_write_text(out, "Damaged data from this period was set aside, so some requests "
		                   "may be missing.\n");
	}
	if (notes->has_other) {
		fp_write_text(
			out,
			"There were too many routes, hosts, apps or releases to tell apart, so "
			"some requests are counted under \"" FP_NAME_OTHER "\".\n");
	}
}

/* Writes nothing if the selection is empty at all times. */
static bool write_other_times(struct fp_store *store, struct fp_selection selection,
                              const char *subject, struct fp_buffer *out, struct fp_error *error)
{
	struct fp_groups all;

	selection.has_from = true;
	selection.from_unix_us = 0;
	selection.has_to = selection.from_is_relative = false;
	bool ok = fp_query_groups(store, &selection, NULL, &all, error);
	if (all.count > 0 && !all.notes.estimated) {
		const struct fp_sums *sums = &all.groups[0].summary.sums;
		fp_write_format(out, "%s data from %s to %s.", subject,
		                fp_format_time(sums->first_unix_us).text,
		                fp_format_time(sums->last_unix_us).text);
	}
	fp_groups_finish(&all);
	return ok;
}

/* Writes nothing if the selection is empty whatever the value of `key`. */
static bool write_other_values(struct fp_store *store, struct fp_selection selection,
                               const char *key, struct fp_buffer *out, struct fp_error *error)
{
	struct fp_groups values;
	uint32_t kept = 0;

	selection.has_from = true;
	for (uint32_t i = 0; i < selection.term_count; i++) {
		selection.terms[kept] = selection.terms[i];
		kept += strcmp(selection.terms[kept].key, key) != 0;
	}
	selection.term_count = kept;
	selection.kinds = strcmp(key, "kind") == 0 ? FP_BIT(FP_KIND_COUNT) - 1 : selection.kinds;
	bool ok = fp_query_groups(store, &selection, key, &values, error);
	for (size_t i = 0; i < FP_MIN(values.count, VALUES_SHOWN); i++) {
		fp_write_text(out, i == 0 ? "There is data for " : ", ");
		fp_selection_write_exact(key, values.groups[i].name, out);
	}
	if (values.count > 0) {
		fp_write_text(out, values.count > VALUES_SHOWN ? " and more." : ".");
	}
	fp_groups_finish(&values);
	return ok;
}

/* Writes nothing if some request of the trace was kept, whatever the other filters. */
static bool write_unknown_trace(struct fp_store *store, const struct fp_selection *selection,
                                struct fp_buffer *out, struct fp_error *error)
{
	struct fp_kept_scan scan = {.limit = 1};
	struct fp_selection trace;
	char id[FP_ID_TEXT_BYTES];

	fp_selection_init(&trace, selection->now_unix_us);
	fp_selection_confine(&trace, selection->only_app);
	trace.has_trace_id = true;
	memcpy(trace.trace_id, selection->trace_id, FP_ID_BYTES);
	fp_id_format(trace.trace_id, id);
	bool ok = fp_kept_scan(store, &trace, &scan, error);
	if (ok && scan.rows.count == 0) {
		fp_write_format(
			out,
			"The request of trace %s was not kept, has expired or has not arrived "
			"yet. Requests are kept if their trace is sampled, within a budget.",
			id);
	}
	fp_rows_finish(&scan.rows);
	return ok;
}

bool fp_query_nearby(struct fp_store *store, const struct fp_selection *selection,
                     struct fp_buffer *out, struct fp_error *error)
{
	struct fp_selection near = *selection;
	size_t start = out->size;
	int64_t to_unix_us = 0;

	fp_selection_range(selection, &near.from_unix_us, &to_unix_us);
	bool ok = !selection->has_trace_id || write_unknown_trace(store, selection, out, error);
	ok = ok && (out->size > start ||
	            write_other_times(store, near, "These filters have", out, error));
	for (uint32_t i = 0; ok && out->size == start && i <= near.term_count; i++) {
		ok = write_other_values(
			store, near, i < near.term_count ? near.terms[i].key : "kind", out, error);
	}
	if (ok && out->size == start) {
		fp_selection_init(&near, selection->now_unix_us);
		fp_selection_confine(&near, selection->only_app);
		ok = write_other_times(store, near, "With no filters, there is", out, error);
	}
	if (ok && out->size == start) {
		fp_write_text(out, "No request has been recorded yet.");
	}
	return ok && fp_check_buffer(error, out);
}

bool fp_query_size(struct fp_store *store, struct fp_store_size *size, struct fp_error *error)
{
	struct fp_windows listed = {0};

	*size = (struct fp_store_size){0};
	if (!store->ops->begin(store, error)) {
		return false;
	}
	bool ok = store->ops->usage(store, &size->usage, error) &&
	          store->ops->windows(store, 0, FP_END_OF_TIME_US, &listed, error);
	store->ops->end(store);

	const struct fp_window *windows = listed.items;
	for (size_t i = 0; ok && i < listed.count; i++) {
		size->tier_bytes[windows[i].tier] += windows[i].bytes;
		if (i == 0 || windows[i].start_unix_us < size->oldest_unix_us) {
			size->oldest_unix_us = windows[i].start_unix_us;
		}
	}
	fp_array_finish(&listed);
	return ok;
}
