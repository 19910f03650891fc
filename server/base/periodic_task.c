#include "server/base/periodic_task.h"

static void repeat(void *argument)
{
	struct fp_periodic_task *task = argument;

	for (bool stopping = false; !stopping;) {
		uint64_t rest_ms = task->run(task->context);

		uv_mutex_lock(&task->lock);
		if (!task->woken && !task->stopping && rest_ms > 0) {
			uv_cond_timedwait(&task->roused, &task->lock, rest_ms * 1000000);
		}
		task->woken = false;
		stopping = task->stopping;
		uv_mutex_unlock(&task->lock);
	}
}

bool fp_periodic_task_start(struct fp_periodic_task *task, fp_periodic_task_fn *run, void *context,
                            struct fp_error *error)
{
	*task = (struct fp_periodic_task){.run = run, .context = context};
	uv_mutex_init(&task->lock);
	uv_cond_init(&task->roused);
	int status = uv_thread_create(&task->thread, repeat, task);
	task->started = status == 0;
	return task->started || fp_fail(error, "cannot start a thread: %s", uv_strerror(status));
}

static void rouse(struct fp_periodic_task *task, bool *reason)
{
	uv_mutex_lock(&task->lock);
	*reason = true;
	uv_cond_signal(&task->roused);
	uv_mutex_unlock(&task->lock);
}

void fp_periodic_task_wake(struct fp_periodic_task *task)
{
	rouse(task, &task->woken);
}

void fp_periodic_task_stop(struct fp_periodic_task *task)
{
	if (task->started) {
		rouse(task, &task->stopping);
		uv_thread_join(&task->thread);
		uv_cond_destroy(&task->roused);
		uv_mutex_destroy(&task->lock);
		task->started = false;
	}
}
