#include "server/store/write/outliers.h"

#include <math.h>

#define FEWEST_TO_JUDGE 16 /* and the percentiles are found again after this many more */
#define HALVED_AT 4096     /* so that a lasting change becomes what is usual */
#define NEAR_STEPS 6
#define FAR_STEPS (3 * FP_STEPS_IN_DOUBLING)

uint32_t fp_latency_step(double latency_ns)
{
	double step = log2(fmax(latency_ns / 1000, 1)) * FP_STEPS_IN_DOUBLING;

	return (uint32_t)fmin(step, FP_LATENCY_STEPS - 1);
}

static uint8_t step_at(const struct fp_recent_latencies *recent, uint32_t percent)
{
	uint8_t step = 0;

	for (uint32_t below = recent->counts[0]; below * 100 < recent->total * percent;) {
		below += recent->counts[++step];
	}
	return step;
}

static void halve(struct fp_recent_latencies *recent)
{
	recent->total = 0;
	for (int step = 0; step < FP_LATENCY_STEPS; step++) {
		recent->counts[step] /= 2;
		recent->total += recent->counts[step];
	}
}

static enum fp_outlier judge(const struct fp_recent_latencies *recent, uint32_t step)
{
	if (recent->total < FEWEST_TO_JUDGE || step <= recent->median_step) {
		return FP_USUAL;
	}
	if (step - recent->median_step >= FAR_STEPS) {
		return FP_FAR_OUTLIER;
	}
	return step - recent->median_step >= NEAR_STEPS || step > recent->p99_step ? FP_NEAR_OUTLIER
	                                                                           : FP_USUAL;
}

enum fp_outlier fp_outliers_add(struct fp_recent_latencies *recent, uint32_t step)
{
	enum fp_outlier outlier = judge(recent, step);

	recent->counts[step]++;
	if (++recent->total % FEWEST_TO_JUDGE == 0) {
		recent->median_step = step_at(recent, 50);
		recent->p99_step = step_at(recent, 99);
	}
	if (recent->total == HALVED_AT) {
		halve(recent);
	}
	return outlier;
}
