#include "server/base/thread.h"

#include <pthread.h>

#include "server/base/cjson.h"

struct job {
	fp_job_fn *run;
	void *context;
	struct fp_error error;
	bool ok;
};

static void *run_job(void *context)
{
	struct job *job = context;

	/* Only this thread knows whether its cJSON calls ran out of memory. */
	job->ok = job->run(job->context, &job->error) && fp_cjson_check(&job->error);
	return NULL;
}

bool fp_thread_run_both(fp_job_fn *first, fp_job_fn *second, void *context, bool apart,
                        struct fp_error *error)
{
	struct job job = {second, .context = context};
	pthread_t thread;

	if (!apart || pthread_create(&thread, NULL, run_job, &job) != 0) {
		return first(context, error) && second(context, error);
	}
	bool ok = first(context, error);
	pthread_join(thread, NULL);
	if (ok && !job.ok) {
		*error = job.error;
	}
	return ok && job.ok;
}
