#include "agent/ship/watch.h"

#include <pthread.h>

#include "agent/ship/outbox.h"
#include "agent/ship/watches.h"
#include "proto/section.h"

#define REPORT_GAP_NS (FP_RUNNING_LISTED_NS / 5) /* so that many stuck threads share one report */

/* Held through a look, so that no watch is detached under it. Take it before `lock`. */
static pthread_mutex_t attaching = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct watches {
	struct fp_watch *all[FP_MAX_WATCHED_THREADS];
	uint32_t slot_count; /* 0 while closed */
	struct fp_alarm *report_due;
	bool has_changed;
	uint64_t reported_ns;
} watches;
static uv_timer_t look_timer;

void fp_watch_lock(void)
{
	pthread_mutex_lock(&lock);
}

void fp_watch_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

static struct fp_shared_slot *slot_of(const struct fp_watch *watch)
{
	return fp_outbox_slot(watch->slot - 1);
}

static struct fp_buffer buffer_of(const struct fp_watch *watch, enum fp_slot_part part,
                                  unsigned buffer)
{
	return fp_buffer_fixed(fp_outbox_slot_buffer(watch->slot - 1, part, buffer),
	                       FP_SLOT_BUFFER_BYTES);
}

static void look_at_due(uv_timer_t *timer)
{
	(void)timer;
	pthread_mutex_lock(&attaching);
	for (uint32_t i = 0; i < watches.slot_count; i++) {
		struct fp_watch *watch = watches.all[i];
		if (watch == NULL || !watch->is_due) {
			continue;
		}
		watch->is_due = false;
		fp_watch_lock();
		uint64_t serial = watch->serial;
		fp_watch_unlock();
		uint64_t next_ns = watch->look(watch, serial, uv_hrtime());
		fp_watch_lock();
		if (watch->is_open && watch->serial == serial) {
			fp_alarm_set(&watch->alarm, next_ns);
		}
		fp_watch_unlock();
	}
	pthread_mutex_unlock(&attaching);
}

/* Alarms fire under a lock that PHP's threads need, so the look comes just afterwards. */
static uint64_t on_due(struct fp_alarm *alarm, uint64_t now_ns)
{
	(void)now_ns;
	((struct fp_watch *)alarm->owner)->is_due = true;
	uv_timer_start(&look_timer, look_at_due, 0, 0);
	return 0;
}

void fp_watches_open(uv_loop_t *loop, struct fp_alarm *report_due)
{
	uv_timer_init(loop, &look_timer);
	pthread_mutex_lock(&attaching);
	watches = (struct watches){.slot_count = fp_outbox_slot_count(), .report_due = report_due};
	pthread_mutex_unlock(&attaching);
}

void fp_watches_close(void)
{
	pthread_mutex_lock(&attaching);
	fp_watch_lock();
	for (uint32_t i = 0; i < watches.slot_count; i++) {
		if (watches.all[i] != NULL) {
			watches.all[i]->slot = 0;
			watches.all[i]->is_open = false;
		}
	}
	watches.slot_count = 0;
	fp_watch_unlock();
	pthread_mutex_unlock(&attaching);
}

void fp_watches_close_in_child(void)
{
	/* Their holders may not have come along. */
	pthread_mutex_init(&attaching, NULL);
	pthread_mutex_init(&lock, NULL);
	fp_watches_close();
}

bool fp_watch_attach(struct fp_watch *watch, const struct fp_watch *first)
{
	if (watch->slot != 0) {
		return true;
	}
	pthread_mutex_lock(&attaching);
	uint32_t slot = 0;
	while (slot < watches.slot_count && watches.all[slot] != NULL) {
		slot++;
	}
	watch->alarm = (struct fp_alarm){.fire = on_due, .owner = watch};
	if (slot < watches.slot_count && fp_alarm_add(&watch->alarm)) {
		fp_watch_lock();
		watches.all[slot] = watch;
		watch->slot = slot + 1;
		watch->is_listed = watch->is_due = false;
		fp_outbox_publish(&slot_of(watch)->is_attached,
		                  first != NULL ? 1 + first->slot : 1);
		fp_watch_unlock();
	}
	pthread_mutex_unlock(&attaching);
	return watch->slot != 0;
}

void fp_watch_detach(struct fp_watch *watch)
{
	pthread_mutex_lock(&attaching);
	fp_watch_lock();
	if (watch->slot != 0) {
		fp_watch_close(watch, NULL);
		fp_alarm_remove(&watch->alarm);
		fp_outbox_publish(&slot_of(watch)->is_attached, 0);
		watches.all[watch->slot - 1] = NULL;
		watch->slot = 0;
	}
	fp_watch_unlock();
	pthread_mutex_unlock(&attaching);
}

/* Each part has two buffers, so that a death in the middle of a write leaves the older whole. */
void fp_watch_write(struct fp_watch *watch, const struct fp_running *request)
{
	struct fp_buffer spare = buffer_of(watch, FP_SLOT_REQUEST, watch->request_buffer ^ 1U);

	fp_running_write(&spare, request);
	if (!spare.failed) {
		watch->request_buffer ^= 1U;
		watch->size = (uint32_t)spare.size;
		fp_outbox_publish(&slot_of(watch)->parts[FP_SLOT_REQUEST],
		                  spare.size << 1 | watch->request_buffer);
	}
}

void fp_watch_save(struct fp_watch *watch, const struct fp_profile *samples)
{
	struct fp_buffer spare = buffer_of(watch, FP_SLOT_SAMPLES, watch->saved_buffer ^ 1U);

	if (samples == NULL || fp_record_encode(samples, &spare) == FP_OK) {
		watch->saved_buffer ^= samples != NULL;
		fp_outbox_publish(&slot_of(watch)->parts[FP_SLOT_SAMPLES],
		                  spare.size << 1 | watch->saved_buffer);
	}
}

bool fp_watch_read(const struct fp_watch *watch, struct fp_running *request, uint64_t now_ns)
{
	if (!watch->is_open) {
		return false;
	}
	struct fp_reader reader = {
		.at = buffer_of(watch, FP_SLOT_REQUEST, watch->request_buffer).data,
		.left = watch->size};
	if (!fp_running_next(&reader, request)) {
		return false;
	}
	uint64_t known_ns = watch->start_ns + request->age_ns;
	fp_running_age(request, now_ns > known_ns ? now_ns - known_ns : 0);
	return true;
}

void fp_watch_open(struct fp_watch *watch, const struct fp_running *request, uint64_t start_ns,
                   uint64_t first_look_ns)
{
	struct fp_shared_slot *slot = slot_of(watch);

	watch->serial++;
	watch->start_ns = start_ns;
	watch->is_open = true;
	watch->size = 0;
	fp_outbox_publish(&slot->start_ns, start_ns);
	fp_outbox_publish(&slot->finished_with, 0);
	fp_watch_save(watch, NULL);
	fp_watch_write(watch, request);
	fp_alarm_set(&watch->alarm, first_look_ns);
}

static void report_soon(void)
{
	if (!watches.has_changed || uv_hrtime() > watches.reported_ns + REPORT_GAP_NS) {
		fp_alarm_set(watches.report_due, watches.reported_ns + REPORT_GAP_NS);
	}
	watches.has_changed = true;
}

void fp_watch_close(struct fp_watch *watch, const struct fp_profile *last_part)
{
	if (watch->is_open && last_part != NULL) {
		fp_outbox_publish(&slot_of(watch)->finished_with, fp_outbox_finished() + 1);
	}
	if (last_part != NULL) {
		fp_shipper_submit(last_part);
	}
	if (watch->is_open) {
		fp_outbox_publish(&slot_of(watch)->parts[FP_SLOT_REQUEST], 0);
		fp_alarm_set(&watch->alarm, 0);
		if (watch->is_listed) {
			report_soon();
		}
		watch->is_open = watch->is_listed = false;
	}
}

void fp_watch_list(struct fp_watch *watch)
{
	watch->is_listed = true;
	report_soon();
}

bool fp_watches_report(struct fp_buffer *sections, bool anyway)
{
	fp_watch_lock();
	bool had_changed = watches.has_changed;
	if (had_changed || anyway) {
		uint64_t now_ns = uv_hrtime();
		size_t body = fp_section_begin(sections, FP_BATCH_SECTION_RUNNING);
		for (uint32_t i = 0; i < watches.slot_count; i++) {
			const struct fp_watch *watch = watches.all[i];
			struct fp_running request;
			if (watch != NULL && watch->is_listed &&
			    fp_watch_read(watch, &request, now_ns)) {
				fp_running_write(sections, &request);
			}
		}
		fp_section_end(sections, body);
		watches.reported_ns = had_changed ? now_ns : watches.reported_ns;
		watches.has_changed = false;
	}
	fp_watch_unlock();
	return had_changed;
}
