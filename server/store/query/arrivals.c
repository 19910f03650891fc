#include "server/store/query/arrivals.h"

#include "server/store/journal_entry.h"

struct arrivals {
	const struct fp_selection *selection;
	int64_t from_unix_us, to_unix_us;
	struct fp_builder *merged;
	struct fp_unpacker unpacker;
	struct fp_error *error;
};

static bool add_request(void *context, const struct fp_profile *head, struct fp_bytes record)
{
	struct arrivals *arrivals = context;

	if (!fp_selection_matches(arrivals->selection, head)) {
		return true;
	}

	const struct fp_profile *profile =
		fp_journal_entry_open(&arrivals->unpacker, head, record, arrivals->error);
	return profile != NULL &&
	       fp_check(arrivals->error, fp_builder_merge(arrivals->merged, profile),
	                "cannot merge the requests");
}

static bool add_entry(void *context, const struct fp_journal_entry *entry)
{
	struct arrivals *arrivals = context;

	return entry->arrived_unix_us < arrivals->from_unix_us ||
	       entry->arrived_unix_us >= arrivals->to_unix_us ||
	       fp_journal_entry_visit(&arrivals->unpacker, entry, add_request, arrivals,
	                              arrivals->error);
}

bool fp_query_arrivals(struct fp_store *store, const struct fp_selection *selection,
                       int64_t from_unix_us, int64_t to_unix_us, struct fp_builder *merged,
                       struct fp_error *error)
{
	/*
	 * The journal is searched by when requests began, which is up to a minute before they
	 * ended. A small journal may not reach that far back. Most of them report within ten
	 * seconds.
	 */
	static const int64_t leads_us[] = {90 * FP_SECOND_US, 15 * FP_SECOND_US};
	struct arrivals arrivals = {selection, from_unix_us, to_unix_us, merged, .error = error};
	bool complete = false;

	if (!store->ops->begin(store, error)) {
		return false;
	}

	bool ok = true;
	for (size_t i = 0; ok && !complete && i < FP_COUNT_OF(leads_us); i++) {
		ok = store->ops->entries(store, from_unix_us - leads_us[i], FP_END_OF_TIME_US,
		                         &complete, add_entry, &arrivals, error);
	}
	store->ops->end(store);
	fp_unpacker_finish(&arrivals.unpacker);
	return ok && (complete || fp_fail_as(error, FP_FAULT_TRY_LATER,
	                                     "the journal no longer holds the start of that time: "
	                                     "ask for fewer seconds, or raise --max-size"));
}
