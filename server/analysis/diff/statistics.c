#include "server/analysis/diff/statistics.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.001
#define LEAST_SHARE_OF_REQUEST 0.005
#define LEAST_SHARE_OF_ITSELF 0.02

const char *const fp_side_names[FP_SIDE_COUNT] = {"before", "after"};
const char *const fp_significance_json[] = {"null", "false", "true"};

double fp_variance(double mean, double mean_square, double size)
{
	double excess = mean_square - mean * mean;

	if (isnan(excess)) {
		return NAN;
	}
	return size >= FP_FEWEST_REQUESTS ? fmax(excess, 0) * size / (size - 1)
	                                  : fmax(excess, mean * mean);
}

double fp_degrees_of_freedom(double before_size, double after_size)
{
	return fmax(2 * fmin(before_size, after_size) - 2, 1);
}

double fp_threshold(double degrees, double tests)
{
	double tails = FALSE_ALARM_RATE / fmax(tests, 1); /* Bonferroni's correction */
	double z = 0;

	for (int halvings = 0; halvings < 16; halvings++) {
		double step = ldexp(8, -halvings);

		z += erfc((z + step) / M_SQRT2) > tails ? step : 0;
	}
	/* Wallace's bound turns that into Student's t, and errs on the high side. */
	return isinf(degrees) ? z : sqrt(degrees * expm1(z * z / (degrees - 0.5)));
}

static double deviance(double seen, double expected)
{
	return seen > 0 ? 2 * seen * log(seen / expected) : 0;
}

/* A G-test with Yates's correction. The normal approximation fails where hits are few. */
double fp_share_score(const double hits[FP_SIDE_COUNT], const double sizes[FP_SIDE_COUNT])
{
	double share = (hits[FP_BEFORE] + hits[FP_AFTER]) / (sizes[FP_BEFORE] + sizes[FP_AFTER]);
	double surplus = hits[FP_AFTER] - share * sizes[FP_AFTER];
	double sum = 0;

	if (!(fabs(surplus) > 0.5)) {
		return 0;
	}
	surplus -= copysign(0.5, surplus);
	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		double expected = share * sizes[side];
		double seen = expected + (side == FP_AFTER ? surplus : -surplus);

		sum += deviance(seen, expected) +
		       deviance(sizes[side] - seen, sizes[side] - expected);
	}
	return copysign(sqrt(fmax(sum, 0)), surplus);
}

bool fp_change_matters(double before, double after, double request)
{
	double change = fabs(after - before);

	return change > 0 && change >= LEAST_SHARE_OF_REQUEST * request &&
	       change >= LEAST_SHARE_OF_ITSELF * fmin(before, after);
}
