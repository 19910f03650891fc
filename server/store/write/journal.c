#include "server/store/write/journal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "server/base/log.h"
#include "server/store/query/kept_scan.h"
#include "server/store/write/removal.h"

#define FLUSH_NS (10 * FP_SECOND_NS)
#define MAINTENANCE_NS (2 * FP_SECOND_NS)
#define GROUP_DELIVERIES 256
#define GROUP_BYTES (8 << 20)

/* A caller that waits for its commit. */
struct waiter {
	struct fp_delivery *delivery;
	struct fp_error *error;
	struct waiter *next;
	bool done, stored;
};

struct worker {
	pthread_t thread;
	bool started;
	pthread_cond_t wake;
	char problem[sizeof(((struct fp_error *)0)->message)];
};

struct fp_journal {
	struct fp_writer writer;
	struct worker committer, maintainer;

	struct fp_store *reader; /* for the callers */
	pthread_mutex_t reader_lock;

	pthread_mutex_t lock; /* for the rest, and the workers' problems */
	pthread_cond_t committed;
	struct waiter *first, **end;
	size_t queued_bytes;
	bool stopping;
	struct fp_journal_stats stats;
};

/* These three are called with the lock held. */

static void wait_for(struct fp_journal *journal, struct worker *worker, uint64_t until_ns)
{
	struct timespec deadline = {(time_t)(until_ns / FP_SECOND_NS),
	                            (long)(until_ns % FP_SECOND_NS)};
	pthread_cond_timedwait(&worker->wake, &journal->lock, &deadline);
}

static void report(struct worker *worker, bool ok, const struct fp_error *error)
{
	if (!ok && strcmp(worker->problem, error->message) != 0) {
		fp_log(FP_LOG_ERROR, "%s", error->message);
	} else if (ok && worker->problem[0] != '\0') {
		fp_log(FP_LOG_INFO, "the store works again");
	}
	(void)snprintf(worker->problem, sizeof(worker->problem), "%s", ok ? "" : error->message);
}

static void commit_group(struct fp_journal *journal)
{
	struct fp_delivery *group[GROUP_DELIVERIES];
	struct fp_error error;
	size_t count = 0;
	size_t bytes = 0;

	for (const struct waiter *waiter = journal->first;
	     waiter != NULL && count < GROUP_DELIVERIES && bytes < GROUP_BYTES;
	     waiter = waiter->next) {
		group[count++] = waiter->delivery;
		bytes += waiter->delivery->batches.size;
	}
	pthread_mutex_unlock(&journal->lock);
	size_t stored = fp_writer_commit(&journal->writer, group, count, fp_now_unix_us(), &error);
	pthread_mutex_lock(&journal->lock);

	bool ok = stored > 0;
	bool refused =
		!ok && journal->first->delivery->is_file && error.fault == FP_FAULT_TOO_LARGE;
	if (!refused) {
		report(&journal->committer, ok, &error);
	}
	count = ok ? stored : refused ? 1 : count;
	for (size_t i = 0; i < count; i++) {
		struct waiter *waiter = journal->first;
		journal->first = waiter->next;
		journal->queued_bytes -= group[i]->batches.size;
		waiter->done = true;
		waiter->stored =
			ok || fp_fail_as(waiter->error, refused ? error.fault : FP_FAULT_TRY_LATER,
		                         "%s", error.message);
		journal->stats.stored += ok && !group[i]->repeated ? group[i]->requests : 0;
		journal->stats.rejected += ok && !group[i]->repeated ? group[i]->rejected : 0;
	}
	journal->end = journal->first == NULL ? &journal->first : journal->end;
	const struct fp_intake *intake = &journal->writer.intake;
	if (ok && intake->wrong_clock > 0) {
		fp_log(FP_LOG_WARNING,
		       "a clock is wrong: %" PRIu64 " requests are from the future or the "
		       "far past, and were filed under the time they arrived",
		       intake->wrong_clock);
		journal->stats.wrong_clock += intake->wrong_clock;
	}
	journal->stats.kept += ok ? intake->requests.count : 0;
	pthread_cond_broadcast(&journal->committed);
}

static void *run_committer(void *context)
{
	struct fp_journal *journal = context;
	uint64_t flush_ns = 0;
	bool last = false;

	pthread_mutex_lock(&journal->lock);
	while (!last) {
		last = journal->stopping;
		if (last || uv_hrtime() >= flush_ns) {
			struct fp_error error;
			bool idle = journal->writer.aggregator.pending.aggregated.count == 0 &&
			            !journal->writer.behind;
			pthread_mutex_unlock(&journal->lock);
			bool ok = fp_writer_flush(&journal->writer, fp_now_unix_us(), &error);
			pthread_mutex_lock(&journal->lock);
			if (!idle) {
				report(&journal->committer, ok, &error);
			}
			flush_ns = uv_hrtime() + FLUSH_NS;
		} else if (journal->first != NULL) {
			commit_group(journal);
		} else {
			wait_for(journal, &journal->committer, flush_ns);
		}
	}
	pthread_mutex_unlock(&journal->lock);
	return NULL;
}

static void *run_maintainer(void *context)
{
	struct fp_journal *journal = context;

	pthread_mutex_lock(&journal->lock);
	while (!journal->stopping) {
		struct fp_error error;
		bool busy = false;
		pthread_mutex_unlock(&journal->lock);
		bool ok = fp_writer_maintain(&journal->writer, fp_now_unix_us(), &busy, &error);
		pthread_mutex_lock(&journal->lock);
		report(&journal->maintainer, ok, &error);
		journal->stats.is_leading = journal->writer.is_leading;
		if (!journal->stopping && !(ok && busy)) {
			wait_for(journal, &journal->maintainer, uv_hrtime() + MAINTENANCE_NS);
		}
	}
	pthread_mutex_unlock(&journal->lock);
	return NULL;
}

static bool start_worker(struct fp_journal *journal, struct worker *worker, void *(*run)(void *),
                         struct fp_error *error)
{
	pthread_condattr_t monotonic;

	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&worker->wake, &monotonic);
	pthread_condattr_destroy(&monotonic);
	int cause = pthread_create(&worker->thread, NULL, run, journal);
	worker->started = cause == 0;
	return worker->started || fp_fail(error, "cannot start the journal: %s", strerror(cause));
}

struct fp_journal *fp_journal_create(const struct fp_journal_config *config, struct fp_error *error)
{
	struct fp_journal *journal = calloc(1, sizeof(*journal));
	if (journal == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot start the journal");
		return NULL;
	}
	journal->end = &journal->first;
	pthread_mutex_init(&journal->lock, NULL);
	pthread_mutex_init(&journal->reader_lock, NULL);
	pthread_cond_init(&journal->committed, NULL);
	if (!fp_writer_init(&journal->writer, config, error) ||
	    (journal->reader = fp_store_create(&config->store, FP_STORE_READ, error)) == NULL ||
	    !start_worker(journal, &journal->committer, run_committer, error) ||
	    !start_worker(journal, &journal->maintainer, run_maintainer, error)) {
		fp_journal_destroy(journal);
		return NULL;
	}
	return journal;
}

static void stop_worker(struct fp_journal *journal, struct worker *worker)
{
	if (worker->started) {
		pthread_mutex_lock(&journal->lock);
		journal->stopping = true;
		pthread_cond_signal(&worker->wake);
		pthread_mutex_unlock(&journal->lock);
		pthread_join(worker->thread, NULL);
	}
}

void fp_journal_destroy(struct fp_journal *journal)
{
	if (journal == NULL) {
		return;
	}
	stop_worker(journal, &journal->maintainer);
	stop_worker(journal, &journal->committer);
	fp_store_destroy(journal->reader);
	fp_writer_finish(&journal->writer);
	free(journal);
}

bool fp_journal_append(struct fp_journal *journal, struct fp_delivery *delivery,
                       struct fp_error *error)
{
	struct waiter waiter = {.delivery = delivery, .error = error};
	size_t bytes = delivery->batches.size;

	if (bytes > 0 && (delivery->sequence == 0 || delivery->sequence > INT64_MAX)) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "a delivery needs a sequence from 1 to 2^63");
	}
	pthread_mutex_lock(&journal->lock);
	if (bytes > 0 && journal->queued_bytes > FP_MAX_QUEUED_BYTES) {
		fp_fail_as(error, FP_FAULT_TRY_LATER, "the collector is overloaded: try again");
	} else {
		*journal->end = &waiter;
		journal->end = &waiter.next;
		journal->queued_bytes += bytes;
		pthread_cond_signal(&journal->committer.wake);
		while (!waiter.done) {
			pthread_cond_wait(&journal->committed, &journal->lock);
		}
	}
	pthread_mutex_unlock(&journal->lock);
	return waiter
	        .stored; // NOLINT(clang-analyzer-core.StackAddressEscape): it has left the queue
}

bool fp_journal_put_states(struct fp_journal *journal, const struct fp_state *states, size_t count,
                           struct fp_error *error)
{
	struct fp_delivery delivery = {.states = states, .state_count = count};
	return fp_journal_append(journal, &delivery, error);
}

bool fp_journal_scan_states(struct fp_journal *journal, const char *prefix, fp_state_fn *visit,
                            void *context, struct fp_error *error)
{
	pthread_mutex_lock(&journal->reader_lock);
	bool ok = fp_store_states(journal->reader, prefix, visit, context, error);
	pthread_mutex_unlock(&journal->reader_lock);
	return ok;
}

bool fp_journal_pin(struct fp_journal *journal, const uint8_t id[FP_ID_BYTES], bool pinned,
                    struct fp_error *error)
{
	char key[sizeof(FP_PIN_PREFIX) + FP_ID_TEXT_BYTES] = FP_PIN_PREFIX;
	struct fp_state pin = {.key = key, .expires_unix_s = pinned ? 0 : 1};

	fp_id_format(id, key + strlen(FP_PIN_PREFIX));
	pthread_mutex_lock(&journal->reader_lock);
	bool ok = !pinned || fp_kept_exists(journal->reader, id, "", error);
	pthread_mutex_unlock(&journal->reader_lock);
	return ok && fp_journal_put_states(journal, &pin, 1, error);
}

bool fp_journal_remove(struct fp_journal *journal, struct fp_store *reader,
                       const uint8_t id[FP_ID_BYTES], bool *counted, struct fp_error *error)
{
	return fp_removal_run(&journal->writer, reader, id, counted, error) &&
	       fp_journal_pin(journal, id, false, error);
}

void fp_journal_stats(struct fp_journal *journal, struct fp_journal_stats *stats)
{
	pthread_mutex_lock(&journal->lock);
	const struct worker *worker =
		journal->committer.problem[0] != '\0' ? &journal->committer : &journal->maintainer;
	*stats = journal->stats;
	memcpy(stats->problem, worker->problem, sizeof(stats->problem));
	pthread_mutex_unlock(&journal->lock);
}

void fp_journal_route_counters(struct fp_journal *journal, struct fp_route_counter_list *list)
{
	fp_route_counters_read(&journal->writer.route_counters, list);
}
