#include "server/analysis/quantity.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "server/analysis/view.h"

/* printf pads by bytes, so a µ would push a column out of line. */
static struct fp_short_text in_ascii(struct fp_short_text duration)
{
	char *micro = strstr(duration.text, "µs");

	if (micro != NULL) {
		memcpy(micro, "us", sizeof("us"));
	}
	return duration;
}

struct fp_short_text fp_quantity(double value, const char *unit)
{
	struct fp_short_text count = {"-"};

	if (!isfinite(value)) {
		return count;
	}
	if (strcmp(unit, "us") == 0) {
		return in_ascii(fp_format_duration(value * FP_NS_PER_US));
	}
	if (strcmp(unit, "bytes") == 0) {
		return fp_format_size(value);
	}
	(void)snprintf(count.text, sizeof(count.text), "%.*f",
	               value == floor(value) || fabs(value) >= 1000 ? 0 : 2, value);
	return count;
}

struct fp_short_text fp_quantity_change(double value, const char *unit)
{
	struct fp_short_text change;

	(void)snprintf(change.text, sizeof(change.text), "%s%.30s", value > 0 ? "+" : "",
	               fp_quantity(value, unit).text);
	return change;
}
