#include "agent/ship/flusher.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "agent/ship/link.h"
#include "agent/ship/outbox.h"
#include "agent/ship/watch.h"
#include "agent/ship/watches.h"
#include "proto/arena.h"
#include "proto/text.h"

#define QUEUE_BYTES (256U << 10) /* past this, records wait in the outbox */
#define TRIM_AFTER_MS 2000
#define RELABEL_AFTER_NS UINT64_C(1000000000)
#define LEAVE_STALL_MS 250
#define LEAVE_LOOKUP_MS 50 /* only a script that is shorter than this ever waits for a name */
#define LEAVE_TOTAL_MS 2000

/* Over UDP only these tell an idle agent from a lost one, and reveal a lost last batch. */
#define FIRST_HEARTBEAT_MS 1000
#define LAST_HEARTBEAT_MS 15000

static struct flusher {
	uv_timer_t timer;
	struct fp_alarm due, report_due; /* for the outbox, and for the list of running requests */
	bool is_due;
	struct fp_link link;
	struct fp_codec codec;
	struct fp_sender sender;
	struct fp_arena strings;
	unsigned goodbyes_left;
	uint64_t heartbeat_gap_ms;
	uint64_t heartbeat_ms, trim_ms, leave_ms;   /* the loop's time, or FP_NEVER */
	char release[FP_MAX_LABEL_VALUE_BYTES + 1]; /* the sender's, once it has changed */

	/* Under the watches' lock. */
	char next_release[FP_MAX_LABEL_VALUE_BYTES + 1];
	bool has_next_release;
	struct fp_alarm relabel_due; /* a paused or idle agent has nothing else to send */
} flusher;

void fp_shipper_set_release(const char *release)
{
	fp_watch_lock();
	if (strcmp(release, flusher.next_release) != 0) {
		snprintf(flusher.next_release, sizeof(flusher.next_release), "%s", release);
		if (!flusher.has_next_release) {
			fp_alarm_set(&flusher.relabel_due, uv_hrtime() + RELABEL_AFTER_NS);
		}
		flusher.has_next_release = true;
	}
	fp_watch_unlock();
}

static void relabel(struct fp_sender *sender)
{
	struct fp_buffer text = fp_buffer_fixed(flusher.release, sizeof(flusher.release));
	uint32_t kept = 0;

	fp_text_write_printable(&text, flusher.next_release, strlen(flusher.next_release),
	                        FP_MAX_LABEL_VALUE_BYTES);
	for (uint32_t i = 0; i < sender->label_count; i++) {
		if (strcmp(sender->labels[i].key, "release") != 0) {
			sender->labels[kept++] = sender->labels[i];
		}
	}
	if (text.size > 0 && kept < FP_MAX_LABELS) {
		sender->labels[kept++] = (struct fp_label){"release", fp_buffer_string(&text)};
	}
	sender->label_count = kept;
	flusher.has_next_release = false;
}

static void pack(uint64_t now_ms)
{
	struct fp_sender *sender = &flusher.sender;
	struct fp_bytes records = fp_outbox_take(sender);
	struct fp_buffer sections = {0};
	/* Heartbeats repeat the list, in case its last change was lost. */
	bool has_news = fp_watches_report(&sections, records.size == 0) || records.size > 0;

	fp_watch_lock();
	if (flusher.has_next_release) {
		relabel(sender);
	}
	fp_watch_unlock();
	sender->sections = (struct fp_bytes){sections.data, sections.failed ? 0 : sections.size};
	enum fp_status status = fp_link_queue(&flusher.link, &flusher.codec, sender, records);
	if (status != FP_OK) {
		sender->dropped[status == FP_TOO_LARGE ? FP_DROP_TOO_LARGE : FP_DROP_UNDELIVERED] +=
			sender->requests;
		sender->requests = 0;
		fp_link_queue(&flusher.link, &flusher.codec, sender, (struct fp_bytes){0});
	}
	fp_buffer_finish(&sections);
	if (FP_MAX(records.size, flusher.link.queue.size) > FP_OUTBOX_USUAL_BYTES) {
		flusher.trim_ms = now_ms + TRIM_AFTER_MS;
	}
	if (flusher.link.address.udp) {
		flusher.heartbeat_gap_ms = has_news ? 0 : 2 * flusher.heartbeat_gap_ms;
		flusher.heartbeat_gap_ms = FP_MIN(
			FP_MAX(flusher.heartbeat_gap_ms, FIRST_HEARTBEAT_MS), LAST_HEARTBEAT_MS);
		flusher.heartbeat_ms = now_ms + flusher.heartbeat_gap_ms;
	}
	flusher.is_due = flusher.link.must_greet = false;
}

static bool should_pack(uint64_t now_ms)
{
	const struct fp_link *link = &flusher.link;

	if (flusher.sender.goodbye) {
		if (flusher.goodbyes_left == 0 || fp_link_is_down(link)) {
			return false;
		}
		flusher.goodbyes_left--;
		return true;
	}
	return (flusher.is_due && link->queue.size < QUEUE_BYTES) || link->must_greet ||
	       (now_ms >= flusher.heartbeat_ms && link->queue.size == 0);
}

/* Waiting a while keeps the pages of a worker that traces every request. */
static void trim(uint64_t now_ms)
{
	fp_outbox_trim();
	fp_codec_finish(&flusher.codec);
	if (flusher.link.queue.size == 0) {
		fp_buffer_finish(&flusher.link.queue);
		flusher.trim_ms = FP_NEVER;
	} else {
		flusher.trim_ms = now_ms + TRIM_AFTER_MS;
	}
}

static void on_timer(uv_timer_t *timer);

static void work(void)
{
	struct fp_link *link = &flusher.link;
	uint64_t now_ms = uv_now(flusher.timer.loop);
	uint64_t next_ms = fp_link_send(link);

	while (should_pack(now_ms)) {
		pack(now_ms);
		uv_update_time(flusher.timer.loop); /* compressing is not the collector stalling */
		next_ms = fp_link_send(link);
	}
	if (now_ms >= flusher.trim_ms) {
		trim(now_ms);
	}
	next_ms = FP_MIN(next_ms, flusher.trim_ms);
	if (link->queue.size == 0) {
		next_ms = FP_MIN(next_ms, flusher.heartbeat_ms);
	}
	if (flusher.sender.goodbye) {
		uint64_t patience_ms = link->fd >= 0 ? LEAVE_STALL_MS : LEAVE_LOOKUP_MS;
		uint64_t give_up_ms = FP_MIN(link->progress_ms + patience_ms, flusher.leave_ms);
		if (link->queue.size == 0 || fp_link_is_down(link) || now_ms >= give_up_ms) {
			uv_stop(flusher.timer.loop);
		}
		next_ms = FP_MIN(next_ms, give_up_ms);
	}
	now_ms = uv_now(flusher.timer.loop);
	if (next_ms == FP_NEVER) {
		uv_timer_stop(&flusher.timer);
	} else {
		uv_timer_start(&flusher.timer, on_timer, next_ms > now_ms ? next_ms - now_ms : 1,
		               0);
	}
}

static void on_timer(uv_timer_t *timer)
{
	(void)timer;
	work();
}

/* Alarms fire under a lock that PHP's threads need, so the work itself comes just afterwards. */
static uint64_t on_due(struct fp_alarm *alarm, uint64_t now_ns)
{
	(void)now_ns;
	/* An old list is of no use, so it never waits for the collector to come back. */
	flusher.is_due |= alarm == &flusher.due || flusher.link.queue.size == 0;
	uv_timer_start(&flusher.timer, on_timer, 0, 0);
	return 0;
}

static bool introduce(struct fp_sender *sender, const struct fp_shipper_settings *settings)
{
	sender->pid = (uint32_t)getpid();
	sender->label_count = FP_MIN(settings->label_count, FP_MAX_LABELS);
	for (uint32_t i = 0; i < sender->label_count; i++) {
		struct fp_label *label = &sender->labels[i];
		label->key = fp_arena_copy(&flusher.strings, settings->labels[i].key);
		label->value = fp_arena_copy(&flusher.strings, settings->labels[i].value);
		if (label->key == NULL || label->value == NULL) {
			return false;
		}
	}
	return getrandom(&sender->id, sizeof(sender->id), GRND_NONBLOCK) == sizeof(sender->id);
}

bool fp_flusher_open(uv_loop_t *loop, const struct fp_shipper_settings *settings)
{
	flusher = (struct flusher){
		.due.fire = on_due,
		.report_due.fire = on_due,
		.relabel_due.fire = on_due,
		.heartbeat_ms = FP_NEVER,
		.trim_ms = FP_NEVER,
	};
	uv_timer_init(loop, &flusher.timer);
	if (!fp_link_init(&flusher.link, loop, settings->collector,
	                  settings->secret != NULL ? settings->secret : "", work) ||
	    !introduce(&flusher.sender, settings) || !fp_alarm_add(&flusher.due) ||
	    !fp_alarm_add(&flusher.report_due) || !fp_alarm_add(&flusher.relabel_due) ||
	    !fp_outbox_open(settings->largest_record_bytes, settings->thread_count,
	                    !flusher.link.address.udp, &flusher.due)) {
		return false;
	}
	fp_watches_open(loop, &flusher.report_due);
	if (settings->shares_at_once && !flusher.link.address.udp) {
		/* The first request may die before the helper thread has had a turn. */
		flusher.link.must_share = true;
		work();
	} else {
		uv_timer_start(&flusher.timer, on_timer, 0, 0);
	}
	return true;
}

void fp_flusher_leave(void)
{
	flusher.sender.goodbye = true;
	flusher.goodbyes_left = flusher.link.address.udp ? 3 : 1; /* UDP may lose some */
	flusher.leave_ms = uv_now(flusher.timer.loop) + LEAVE_TOTAL_MS;
	fp_link_hurry(&flusher.link);
	work();
}

void fp_flusher_close(void)
{
	fp_watches_close();
	fp_outbox_close();
	fp_link_close(&flusher.link);
	fp_codec_finish(&flusher.codec);
	fp_arena_finish(&flusher.strings);
}
