#include "server/ingest/control/control_plane.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/log.h"
#include "server/ingest/control/quota.h"
#include "server/store/damage.h"
#include "server/store/rows.h"

#define CONTROL_PREFIX "fleet/"
#define DIRECTIVE_PREFIX CONTROL_PREFIX "rule/"
#define PROGRESS_PREFIX CONTROL_PREFIX "progress/"
#define SYNC_MS 1000
#define TRACE_REQUEST_SHOWN_S 3600 /* after it has expired */
#define TRACE_REQUESTS_SHOWN 100
#define ROLL_NS (10 * FP_SECOND_NS)
#define REMOVED 1 /* as a time of expiry */

FP_NAMED_ARRAY(ids, uint64_t);

/* What the store holds. */
struct snapshot {
	struct fp_directives directives;
	FP_ARRAY(struct fp_progress) progress;
};

struct fp_control_plane {
	struct fp_journal *journal;
	struct fp_listener *listener;
	struct fp_periodic_task syncer;
	uv_mutex_t turn; /* held through a sync or an addition, which wait for the store */

	uv_mutex_t lock; /* for the rest */
	struct snapshot known;
	struct fp_index roll; /* the relays that have called since `roll_ns` */
	uint64_t roll_ns;
	size_t last_roll_count;
};

static void finish_snapshot(struct snapshot *snapshot)
{
	fp_array_finish(&snapshot->directives);
	fp_array_finish(&snapshot->progress);
}

/* Hold the lock. */
static struct fp_fleet_progress take_fleet(struct fp_control_plane *control_plane)
{
	if (uv_hrtime() - control_plane->roll_ns > ROLL_NS) {
		control_plane->roll_ns = uv_hrtime();
		control_plane->last_roll_count = control_plane->roll.count;
		fp_index_finish(&control_plane->roll);
	}
	return (struct fp_fleet_progress){
		.progress = control_plane->known.progress.items,
		.progress_count = control_plane->known.progress.count,
		.listeners = FP_MAX(control_plane->roll.count, control_plane->last_roll_count) + 1 +
	                     control_plane->listener->commit_buffer.shared,
		.now_unix_us = fp_now_unix_us(),
	};
}

/* Appends the directives as one listener should have them. */
static void copy_directives(struct fp_control_plane *control_plane, uint64_t listener,
                            struct fp_directives *out)
{
	uv_mutex_lock(&control_plane->lock);
	struct fp_fleet_progress fleet = take_fleet(control_plane);
	struct fp_directive *directives = control_plane->known.directives.items;
	size_t count = control_plane->known.directives.count;
	for (size_t i = 0; i < count; i++) {
		if (directives[i].kind != FP_DIRECTIVE_TRACE_REQUEST ||
		    fp_quota_allot(&fleet, listener, &directives[i])) {
			fp_array_add(out, directives[i]);
		}
	}
	uv_mutex_unlock(&control_plane->lock);
}

static int64_t expiry_of(const struct fp_directive *trace_request)
{
	return trace_request->since_unix_us / FP_SECOND_US + trace_request->lifetime_s +
	       TRACE_REQUEST_SHOWN_S;
}

/* Brings what is known up to date. Returns when to expire it, or 0 if it is not worth storing. */
static int64_t note_progress(struct fp_control_plane *control_plane, struct fp_progress *news)
{
	int64_t expires_unix_s = 0;

	uv_mutex_lock(&control_plane->lock);
	const struct fp_directive *directives = control_plane->known.directives.items;
	size_t count = control_plane->known.directives.count;
	for (size_t i = 0; i < count; i++) {
		expires_unix_s = directives[i].id == news->trace_request ? expiry_of(&directives[i])
		                                                         : expires_unix_s;
	}
	struct fp_progress *known = control_plane->known.progress.items;
	count = control_plane->known.progress.count;
	size_t i = 0;
	while (i < count && (known[i].trace_request != news->trace_request ||
	                     known[i].listener != news->listener)) {
		i++;
	}
	news->seen_unix_us = fp_now_unix_us();
	news->taken = FP_MIN(news->taken, FP_MAX_REQUESTED_TRACES);
	if (i == count) {
		if (expires_unix_s != 0) {
			fp_array_add(&control_plane->known.progress, *news);
		}
	} else if (news->taken > known[i].taken || news->agents != known[i].agents ||
	           news->seen_unix_us - known[i].seen_unix_us >= FP_DELIVERY_STATS_REFRESH_US) {
		news->taken = FP_MAX(news->taken, known[i].taken);
		known[i] = *news;
	} else {
		expires_unix_s = 0;
	}
	uv_mutex_unlock(&control_plane->lock);
	return expires_unix_s;
}

static bool store_progress(struct fp_control_plane *control_plane, struct fp_progress *progress,
                           size_t count, struct fp_error *error)
{
	for (size_t i = 0; i < count; i++) {
		char key[FP_STATE_KEY_BYTES];
		uint8_t memory[sizeof(*progress)];
		struct fp_buffer value = fp_buffer_fixed(memory, sizeof(memory));
		int64_t expires_unix_s = note_progress(control_plane, &progress[i]);

		fp_progress_write(&value, &progress[i]);
		snprintf(key, sizeof(key), PROGRESS_PREFIX "%016" PRIx64 "/%016" PRIx64,
		         progress[i].trace_request, progress[i].listener);
		struct fp_state state = {key, {value.data, value.size}, expires_unix_s};
		if (expires_unix_s != 0 &&
		    !fp_journal_put_states(control_plane->journal, &state, 1, error)) {
			return false;
		}
	}
	return true;
}

/* What can't be read is left out: it must not keep the other directives from working. */
static bool read_state(void *context, const struct fp_state *state)
{
	struct snapshot *snapshot = context;
	struct fp_reader in = {.at = state->value.data, .left = state->value.size};
	size_t size = snapshot->directives.count;
	struct fp_progress progress;

	if (strncmp(state->key, DIRECTIVE_PREFIX, strlen(DIRECTIVE_PREFIX)) != 0) {
		fp_progress_read(&in, &progress);
		if (!in.failed) {
			fp_array_add(&snapshot->progress, progress);
		}
	} else if (fp_directives_read(&snapshot->directives, state->value) != FP_OK) {
		snapshot->directives.count = size;
		if (!snapshot->directives.failed) {
			fp_damage_report_row(&fp_state_table, state);
		}
	}
	return true;
}

static int compare_age(const void *left, const void *right)
{
	const struct fp_directive *a = left;
	const struct fp_directive *b = right;

	return a->since_unix_us != b->since_unix_us ? FP_COMPARE(a->since_unix_us, b->since_unix_us)
	                                            : FP_COMPARE(a->id, b->id);
}

/* Hold the turn. */
static bool sync_directives(struct fp_control_plane *control_plane, struct fp_error *error)
{
	struct fp_progress progress[FP_MAX_TRACE_REQUESTS];
	size_t count = fp_listener_progress(control_plane->listener, progress);
	struct snapshot fresh = {0};
	struct fp_directives local = {0};
	bool synced =
		store_progress(control_plane, progress, count, error) &&
		fp_journal_scan_states(control_plane->journal, CONTROL_PREFIX, read_state, &fresh,
	                               error) &&
		fp_check(error,
	                 fresh.directives.failed || fresh.progress.failed ? FP_NO_MEMORY : FP_OK,
	                 "cannot read the rules");

	if (synced) {
		fp_array_sort(&fresh.directives, compare_age);
		uv_mutex_lock(&control_plane->lock);
		struct snapshot stale = control_plane->known;
		control_plane->known = fresh;
		fresh = stale;
		uv_mutex_unlock(&control_plane->lock);
	}
	finish_snapshot(&fresh);
	copy_directives(control_plane, control_plane->listener->commit_buffer.stats.listener,
	                &local);
	if (!local.failed) {
		fp_listener_apply(control_plane->listener, &local);
	}
	fp_array_finish(&local);
	return synced;
}

static uint64_t sync_now(void *context)
{
	struct fp_control_plane *control_plane = context;
	struct fp_error error;

	uv_mutex_lock(&control_plane->turn);
	if (!sync_directives(control_plane, &error)) {
		fp_log(FP_LOG_WARNING, "cannot bring orders and pauses up to date: %s",
		       error.message);
	}
	uv_mutex_unlock(&control_plane->turn);
	return SYNC_MS;
}

struct fp_control_plane *fp_control_plane_create(struct fp_journal *journal,
                                                 struct fp_listener *listener,
                                                 struct fp_error *error)
{
	struct fp_control_plane *control_plane = calloc(1, sizeof(*control_plane));

	if (control_plane == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot read the rules");
		return NULL;
	}
	control_plane->journal = journal;
	control_plane->listener = listener;
	uv_mutex_init(&control_plane->turn);
	uv_mutex_init(&control_plane->lock);
	if (!sync_directives(control_plane, error) ||
	    !fp_periodic_task_start(&control_plane->syncer, sync_now, control_plane, error)) {
		fp_control_plane_destroy(control_plane);
		return NULL;
	}
	return control_plane;
}

void fp_control_plane_destroy(struct fp_control_plane *control_plane)
{
	if (control_plane == NULL) {
		return;
	}
	if (control_plane->syncer.started) {
		fp_periodic_task_stop(&control_plane->syncer);
		sync_now(control_plane); /* or the last second's traces would be ordered again */
	}
	finish_snapshot(&control_plane->known);
	fp_index_finish(&control_plane->roll);
	uv_mutex_destroy(&control_plane->turn);
	uv_mutex_destroy(&control_plane->lock);
	free(control_plane);
}

static bool store_directive(struct fp_control_plane *control_plane, uint64_t id,
                            const struct fp_directive *directive, struct fp_error *error)
{
	char key[FP_STATE_KEY_BYTES];
	uint8_t memory[sizeof(directive->text) + sizeof(directive->pattern) + 64];
	struct fp_buffer value = fp_buffer_fixed(memory, sizeof(memory));
	struct fp_state state = {.key = key, .expires_unix_s = REMOVED};

	snprintf(key, sizeof(key), DIRECTIVE_PREFIX "%016" PRIx64, id);
	if (directive != NULL) {
		fp_directive_write(&value, directive, FP_DIRECTIVE_VERSION);
		state.expires_unix_s =
			directive->kind == FP_DIRECTIVE_TRACE_REQUEST ? expiry_of(directive) : 0;
	}
	state.value = (struct fp_bytes){value.data, value.size};
	return fp_journal_put_states(control_plane->journal, &state, 1, error);
}

/* Appends the ids of the directives that `directive` leaves with no use, its own among them if need
 * be. */
static bool make_room(struct fp_control_plane *control_plane, struct fp_directive *directive,
                      struct ids *obsolete, struct fp_error *error)
{
	size_t kept[FP_DIRECTIVE_KIND_COUNT] = {0};
	size_t closed_trace_requests = 0;
	bool ordering = directive->kind == FP_DIRECTIVE_TRACE_REQUEST;

	uv_mutex_lock(&control_plane->lock);
	struct fp_fleet_progress fleet = take_fleet(control_plane);
	struct fp_directive *directives = control_plane->known.directives.items;
	size_t count = control_plane->known.directives.count;
	directive->since_unix_us = fleet.now_unix_us;
	while (count-- > 0) {
		struct fp_directive *old = &directives[count];
		bool keep = ordering || !fp_directive_covers(directive, old);
		if (old->kind == FP_DIRECTIVE_TRACE_REQUEST) {
			bool open = fp_quota_allot(&fleet, 0, old);
			kept[FP_DIRECTIVE_TRACE_REQUEST] += open;
			keep = open || ++closed_trace_requests < TRACE_REQUESTS_SHOWN;
		} else if (!ordering) {
			kept[old->kind] += keep;
			/* The latest wins, even if another collector's clock was ahead. */
			directive->since_unix_us =
				FP_MAX(directive->since_unix_us, old->since_unix_us + 1);
		}
		if (!keep) {
			fp_array_add(obsolete, old->id);
		}
	}
	uv_mutex_unlock(&control_plane->lock);
	if (directive->kind == FP_DIRECTIVE_RESUME && kept[FP_DIRECTIVE_PAUSE] == 0) {
		fp_array_add(obsolete, directive->id);
	} else if (ordering && kept[FP_DIRECTIVE_TRACE_REQUEST] >= FP_MAX_TRACE_REQUESTS) {
		return fp_fail_as(
			error, FP_FAULT_TRY_LATER,
			"%d trace orders are open already: wait for one to fill or expire",
			FP_MAX_TRACE_REQUESTS);
	} else if (kept[FP_DIRECTIVE_PAUSE] + kept[FP_DIRECTIVE_RESUME] >= FP_MAX_PAUSES) {
		return fp_fail_as(
			error, FP_FAULT_TOO_LARGE,
			"there are %d pauses and resumes already: pause or resume everything "
			"to clear them",
			FP_MAX_PAUSES);
	}
	return true;
}

bool fp_control_plane_add(struct fp_control_plane *control_plane, struct fp_directive *directive,
                          struct fp_error *error)
{
	struct ids obsolete = {0};

	randombytes_buf(&directive->id, sizeof(directive->id));
	directive->id |= 1U; /* 0 means no order */
	uv_mutex_lock(&control_plane->turn);
	bool added = sync_directives(control_plane, error) &&
	             make_room(control_plane, directive, &obsolete, error) &&
	             store_directive(control_plane, directive->id, directive, error);
	for (size_t i = 0; added && i < obsolete.count; i++) {
		added = store_directive(control_plane, obsolete.items[i], NULL, error);
	}
	added = added && sync_directives(control_plane, error);
	uv_mutex_unlock(&control_plane->turn);
	fp_array_finish(&obsolete);
	return added;
}

bool fp_control_plane_cancel(struct fp_control_plane *control_plane, uint64_t id,
                             const char *only_app, struct fp_error *error)
{
	struct fp_directives all = {0};
	struct fp_directive *found = NULL;

	uv_mutex_lock(&control_plane->turn);
	bool ok = sync_directives(control_plane, error);
	fp_control_plane_list(control_plane, &all);
	for (size_t i = 0; i < all.count; i++) {
		struct fp_directive *each = &all.items[i];
		if (each->id == id && each->kind == FP_DIRECTIVE_TRACE_REQUEST &&
		    (*only_app == '\0' || fp_directive_is_for_app(each, only_app))) {
			found = each;
		}
	}
	ok = ok && fp_check(error, all.failed ? FP_NO_MEMORY : FP_OK, "cannot read the rules");
	if (ok && found == NULL) {
		ok = fp_fail_as(error, FP_FAULT_NOT_FOUND, "there is no order %016" PRIx64, id);
	} else if (ok) {
		found->lifetime_s = found->taken = found->allowed = 0;
		ok = store_directive(control_plane, id, found, error) &&
		     sync_directives(control_plane, error);
	}
	uv_mutex_unlock(&control_plane->turn);
	fp_array_finish(&all);
	return ok;
}

bool fp_control_plane_exchange(struct fp_control_plane *control_plane, uint64_t listener,
                               struct fp_progress *progress, size_t count, unsigned version,
                               struct fp_buffer *answer, struct fp_error *error)
{
	struct fp_directives copies = {0};

	if (!store_progress(control_plane, progress, count, error)) {
		return false;
	}
	uv_mutex_lock(&control_plane->lock);
	fp_index_add(&control_plane->roll, listener, 0);
	uv_mutex_unlock(&control_plane->lock);
	copy_directives(control_plane, listener, &copies);
	const struct fp_directive *directives = copies.items;
	count = copies.count;
	for (size_t i = 0; i < count; i++) {
		fp_directive_write(answer, &directives[i], version);
	}
	bool failed = copies.failed || answer->failed;
	fp_array_finish(&copies);
	return fp_check(error, failed ? FP_NO_MEMORY : FP_OK, "cannot answer a relay");
}

void fp_control_plane_list(struct fp_control_plane *control_plane, struct fp_directives *directives)
{
	uv_mutex_lock(&control_plane->lock);
	struct fp_fleet_progress fleet = take_fleet(control_plane);
	struct fp_directive *known = control_plane->known.directives.items;
	size_t count = control_plane->known.directives.count;
	for (size_t i = 0; i < count; i++) {
		known[i].taken = fp_quota_taken(&fleet, &known[i]);
		fp_array_add(directives, known[i]);
	}
	uv_mutex_unlock(&control_plane->lock);
}
