#include "server/ingest/chore.h"

static void repeat(void *argument)
{
	struct fp_chore *chore = argument;

	for (bool stopping = false; !stopping;) {
		uint64_t rest_ms = chore->run(chore->context);

		uv_mutex_lock(&chore->lock);
		if (!chore->woken && !chore->stopping && rest_ms > 0) {
			uv_cond_timedwait(&chore->roused, &chore->lock, rest_ms * 1000000);
		}
		chore->woken = false;
		stopping = chore->stopping;
		uv_mutex_unlock(&chore->lock);
	}
}

bool fp_chore_start(struct fp_chore *chore, fp_chore_fn *run, void *context, struct fp_error *error)
{
	*chore = (struct fp_chore){.run = run, .context = context};
	uv_mutex_init(&chore->lock);
	uv_cond_init(&chore->roused);
	int status = uv_thread_create(&chore->thread, repeat, chore);
	chore->started = status == 0;
	return chore->started || fp_fail(error, "cannot start a thread: %s", uv_strerror(status));
}

static void rouse(struct fp_chore *chore, bool *reason)
{
	uv_mutex_lock(&chore->lock);
	*reason = true;
	uv_cond_signal(&chore->roused);
	uv_mutex_unlock(&chore->lock);
}

void fp_chore_wake(struct fp_chore *chore)
{
	rouse(chore, &chore->woken);
}

void fp_chore_stop(struct fp_chore *chore)
{
	if (chore->started) {
		rouse(chore, &chore->stopping);
		uv_thread_join(&chore->thread);
		uv_cond_destroy(&chore->roused);
		uv_mutex_destroy(&chore->lock);
		chore->started = false;
	}
}
