#include "agent/php/worker.h"

#include <sys/random.h>

#include "agent/core/random.h"

uint64_t fp_worker_random(struct fp_worker *worker)
{
	if (worker->random == 0) {
		worker->random =
			fp_random_mix(fp_clock_ns(CLOCK_REALTIME) ^ (uint64_t)gettid() << 40);
		uint64_t entropy = 0;
		worker->random ^=
			getrandom(&entropy, sizeof(entropy), GRND_NONBLOCK) > 0 ? entropy : 0;
	}
	return fp_random_mix(worker->random++);
}
