#include "agent/ship/alarms.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/timerfd.h>

#include "agent/ship/process.h"
#include "agent/ship/shipper.h"

#define NS_PER_S 1000000000U

struct fp_alarm_timer {
	uv_poll_t poll;
	int fd;
	bool watched;
	uint64_t due_ns;           /* the helper thread's; 0 while silent */
	_Atomic uint64_t asked_ns; /* from fp_alarm_set(), until the helper thread takes it */
	struct fp_alarm *alarm;    /* NULL once removed */
	struct fp_alarm_timer *next;
};

/* Held while an alarm fires, so that none fires after its removal. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct fp_alarm_timer *timers;
static uv_async_t changed;
static bool is_open;

/* This also clears the descriptor's readiness, which saves a read on every tick. */
static void arm(const struct fp_alarm_timer *timer, uint64_t at_ns)
{
	struct itimerspec when = {
		.it_value = {.tv_sec = (time_t)(at_ns / NS_PER_S),
	                     .tv_nsec = (long)(at_ns % NS_PER_S)},
	};

	timerfd_settime(timer->fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static bool take_asked(struct fp_alarm_timer *timer)
{
	uint64_t asked_ns = atomic_exchange(&timer->asked_ns, 0);

	if (asked_ns != 0) {
		timer->due_ns = asked_ns;
	}
	return asked_ns != 0;
}

static void on_expiry(uv_poll_t *poll, int status, int events)
{
	struct fp_alarm_timer *timer = poll->data;
	struct fp_alarm *firing = NULL;

	(void)status;
	(void)events;
	take_asked(timer);
	pthread_mutex_lock(&lock);
	if (timer->due_ns != 0 && timer->due_ns <= uv_hrtime()) {
		firing = timer->alarm;
		timer->due_ns = firing != NULL ? firing->fire(firing) : 0;
	}
	/* Arming may have undone a concurrent fp_alarm_set(), so look again afterwards. */
	do {
		arm(timer, timer->due_ns);
	} while (take_asked(timer));
	if (firing != NULL && firing->after_firing != NULL) {
		firing->after_firing(firing);
	}
	pthread_mutex_unlock(&lock);
}

static void free_timer(uv_handle_t *handle)
{
	free(handle->data);
}

/* Only the loop's thread may touch its handles. Hold the lock. */
static void watch_added_and_close_removed(void)
{
	for (struct fp_alarm_timer **link = &timers; *link != NULL;) {
		struct fp_alarm_timer *timer = *link;
		int fd = timer->fd;

		if (timer->alarm != NULL) {
			if (!timer->watched && uv_poll_init(changed.loop, &timer->poll, fd) == 0) {
				timer->poll.data = timer;
				timer->watched = true;
				uv_poll_start(&timer->poll, UV_READABLE, on_expiry);
			}
			link = &timer->next;
			continue;
		}
		*link = timer->next;
		if (timer->watched) {
			uv_close((uv_handle_t *)&timer->poll, free_timer);
		} else {
			free(timer);
		}
		fp_descriptor_close(fd);
	}
}

static void on_change(uv_async_t *async)
{
	(void)async;
	pthread_mutex_lock(&lock);
	watch_added_and_close_removed();
	pthread_mutex_unlock(&lock);
}

/* Hold the lock. */
static void remove_all(void)
{
	for (struct fp_alarm_timer *timer = timers; timer != NULL; timer = timer->next) {
		if (timer->alarm != NULL) {
			timer->alarm->timer = NULL;
			timer->alarm = NULL;
		}
	}
	is_open = false;
}

bool fp_alarms_open(uv_loop_t *loop)
{
	pthread_mutex_lock(&lock);
	bool opened = is_open = uv_async_init(loop, &changed, on_change) == 0;
	pthread_mutex_unlock(&lock);
	return opened;
}

void fp_alarms_close(void)
{
	pthread_mutex_lock(&lock);
	remove_all();
	watch_added_and_close_removed();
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
		while (timers != NULL) {
			struct fp_alarm_timer *timer = timers;
			timers = timer->next;
			free(timer);
		}
	}
	pthread_mutex_unlock(&lock);
}

bool fp_alarm_add(struct fp_alarm *alarm)
{
	pthread_mutex_lock(&lock);
	struct fp_alarm_timer *timer = is_open ? calloc(1, sizeof(*timer)) : NULL;
	if (timer != NULL) {
		timer->fd = fp_descriptor_adopt(
			timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
	}
	bool added = timer != NULL && timer->fd >= 0;
	if (added) {
		timer->alarm = alarm;
		timer->next = timers;
		timers = alarm->timer = timer;
		uv_async_send(&changed);
	} else {
		free(timer);
	}
	pthread_mutex_unlock(&lock);
	return added;
}

void fp_alarm_remove(struct fp_alarm *alarm)
{
	pthread_mutex_lock(&lock);
	if (alarm->timer != NULL) {
		alarm->timer->alarm = NULL;
		alarm->timer = NULL;
		uv_async_send(&changed);
	}
	pthread_mutex_unlock(&lock);
}

void fp_alarm_set(struct fp_alarm *alarm, uint64_t at_ns)
{
	struct fp_alarm_timer *timer = alarm->timer;

	if (timer != NULL) {
		at_ns = at_ns != 0 ? at_ns : 1; /* 0 would disarm it */
		atomic_store(&timer->asked_ns, at_ns);
		arm(timer, at_ns);
	}
}
