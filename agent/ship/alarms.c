#include "agent/ship/alarms.h"

#include <sys/timerfd.h>

#include "agent/ship/process.h"
#include "agent/ship/shipper.h"

#define NS_PER_S 1000000000U

/* Held while an alarm fires, so that none fires after its removal. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct fp_alarm *alarms;
static int timer = -1;
static uv_poll_t timer_poll;
static uint64_t armed_ns; /* 0 while the timer is off */

/* Hold the lock. */
static uint64_t earliest_ns(void)
{
	uint64_t earliest = 0;

	for (const struct fp_alarm *alarm = alarms; alarm != NULL; alarm = alarm->next) {
		if (alarm->due_ns != 0 && (earliest == 0 || alarm->due_ns < earliest)) {
			earliest = alarm->due_ns;
		}
	}
	return earliest;
}

/* Hold the lock. This also clears the descriptor's readiness, which saves a read on every tick. */
static void arm(uint64_t at_ns)
{
	struct itimerspec when = {
		.it_value = {.tv_sec = (time_t)(at_ns / NS_PER_S),
	                     .tv_nsec = (long)(at_ns % NS_PER_S)},
	};

	armed_ns = at_ns;
	timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static void on_expiry(uv_poll_t *poll, int status, int events)
{
	(void)poll;
	(void)status;
	(void)events;
	pthread_mutex_lock(&lock);
	uint64_t now_ns = uv_hrtime();
	for (struct fp_alarm *alarm = alarms; alarm != NULL; alarm = alarm->next) {
		alarm->has_fired = alarm->due_ns != 0 && alarm->due_ns <= now_ns;
		if (alarm->has_fired) {
			alarm->due_ns = alarm->fire(alarm, now_ns);
		}
	}
	arm(earliest_ns());
	for (struct fp_alarm *alarm = alarms; alarm != NULL; alarm = alarm->next) {
		if (alarm->has_fired && alarm->after_firing != NULL) {
			alarm->after_firing(alarm);
		}
	}
	pthread_mutex_unlock(&lock);
}

/* Hold the lock. */
static void remove_all(void)
{
	for (; alarms != NULL; alarms = alarms->next) {
		alarms->is_added = false;
	}
	timer = -1;
	armed_ns = 0;
}

bool fp_alarms_open(uv_loop_t *loop)
{
	int fd = fp_descriptor_adopt(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));

	if (fd < 0 || uv_poll_init(loop, &timer_poll, fd) != 0) {
		fp_descriptor_close(fd);
		return false;
	}
	uv_poll_start(&timer_poll, UV_READABLE, on_expiry);
	pthread_mutex_lock(&lock);
	timer = fd;
	pthread_mutex_unlock(&lock);
	return true;
}

void fp_alarms_close(void)
{
	pthread_mutex_lock(&lock);
	if (timer >= 0) {
		uv_close((uv_handle_t *)&timer_poll, NULL);
	}
	fp_descriptor_close(timer);
	fp_thread_close_state();
	remove_all();
	pthread_mutex_unlock(&lock);
}

void fp_alarms_before_fork(void)
{
	pthread_mutex_lock(&lock);
}

void fp_alarms_after_fork(bool in_child)
{
	if (in_child) {
		remove_all();
	}
	pthread_mutex_unlock(&lock);
}

bool fp_alarm_add(struct fp_alarm *alarm)
{
	pthread_mutex_lock(&lock);
	if (timer >= 0 && !alarm->is_added) {
		alarm->is_added = true;
		alarm->due_ns = 0;
		alarm->next = alarms;
		alarms = alarm;
	}
	bool added = alarm->is_added;
	pthread_mutex_unlock(&lock);
	return added;
}

void fp_alarm_remove(struct fp_alarm *alarm)
{
	pthread_mutex_lock(&lock);
	for (struct fp_alarm **link = &alarms; *link != NULL; link = &(*link)->next) {
		if (*link == alarm) {
			*link = alarm->next;
			break;
		}
	}
	alarm->is_added = false;
	pthread_mutex_unlock(&lock);
}

void fp_alarm_set(struct fp_alarm *alarm, uint64_t at_ns)
{
	pthread_mutex_lock(&lock);
	if (alarm->is_added) {
		alarm->due_ns = at_ns;
		uint64_t next_ns = earliest_ns();
		if (next_ns != armed_ns) {
			arm(next_ns);
		}
	}
	pthread_mutex_unlock(&lock);
}
