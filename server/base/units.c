#include "server/base/units.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "proto/bytes.h"

#define LARGEST 9.2e18 /* fits in an int64_t */

struct unit {
	const char *name;
	double worth;
};

/* Each list is in rising order. Its first name of each worth is the one that is shown. */
static const struct unit sizes[] = {
	{"B", 1},        {"", 1},        {"KB", 0x1p10},  {"K", 0x1p10},   {"KiB", 0x1p10},
	{"MB", 0x1p20},  {"M", 0x1p20},  {"MiB", 0x1p20}, {"GB", 0x1p30},  {"G", 0x1p30},
	{"GiB", 0x1p30}, {"TB", 0x1p40}, {"T", 0x1p40},   {"TiB", 0x1p40}, {NULL, 0},
};
static const struct unit durations[] = {
	{"ns", 1},      {"µs", 1e3},     {"us", 1e3},      {"ms", 1e6},
	{"s", 1e9},     {"min", 6e10},   {"m", 6e10},      {"h", 3.6e12},
	{"d", 8.64e13}, {"w", 6.048e14}, {"y", 3.1536e16}, {NULL, 0},
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

/* Plain decimals only: strtod alone would also take "0x10", "inf" and "nan". */
static bool take_number(const char **at, double *number)
{
	const char *start = skip_spaces(*at);
	const size_t length = strspn(start, "0123456789.");
	char *end;

	*number = strtod(start, &end);
	*at = skip_spaces(end);
	return length > 0 && end == start + length && isfinite(*number);
}

/* A number and its unit. */
static bool take_amount(const char **at, const struct unit *units, double *amount)
{
	if (!take_number(at, amount)) {
		return false;
	}
	const size_t length = strcspn(*at, "0123456789. \t");
	if (units == durations && length == 1 && **at == 'M') {
		return false; /* months to some people, minutes to others */
	}
	for (const struct unit *unit = units; unit->name != NULL; unit++) {
		if (strlen(unit->name) == length && strncasecmp(unit->name, *at, length) == 0) {
			*amount *= unit->worth;
			*at = skip_spaces(*at + length);
			return true;
		}
	}
	return *amount == 0 && **at == '\0';
}

static bool refuse(const char *what, const char *text, const char *wanted, struct fp_error *error)
{
	return fp_fail_as(error, FP_FAULT_INPUT, "%s must be %s, not \"%s\"", what, wanted, text);
}

bool fp_parse_number(const char *what, const char *text, double *number, struct fp_error *error)
{
	const char *at = text;

	return (take_number(&at, number) && *at == '\0') ||
	       refuse(what, text, "a number such as 12 or 0.5", error);
}

bool fp_parse_integer(const char *what, const char *text, int64_t min, int64_t max,
                      int64_t *integer, struct fp_error *error)
{
	char *end;
	const long long value = strtoll(text, &end, 10);

	if (end == text || *skip_spaces(end) != '\0' || value < min || value > max) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "%s must be a whole number from %lld to %lld, not \"%s\"", what,
		                  (long long)min, (long long)max, text);
	}
	*integer = value;
	return true;
}

bool fp_parse_size(const char *what, const char *text, int64_t *bytes, struct fp_error *error)
{
	const char *at = text;
	double amount;

	if (!take_amount(&at, sizes, &amount) || *at != '\0' || amount > LARGEST) {
		return refuse(what, text, "a size such as 64M or 10G", error);
	}
	*bytes = llround(amount);
	return true;
}

bool fp_parse_duration(const char *what, const char *text, int64_t *ns, struct fp_error *error)
{
	const char *at = text;
	double total = 0;

	do {
		double amount;
		if (!take_amount(&at, durations, &amount) || total + amount > LARGEST) {
			return refuse(what, text, "a duration such as 5ms, 30s, 10m or 7d", error);
		}
		total += amount;
	} while (*at != '\0');
	*ns = llround(total);
	return true;
}

static struct fp_short_text format_amount(double amount, const struct unit *units, double largest)
{
	const struct unit *shown = units;
	struct fp_short_text result;

	for (const struct unit *unit = units; unit->name != NULL; unit++) {
		if (unit->worth > shown->worth && unit->worth <= fmin(fabs(amount), largest)) {
			shown = unit;
		}
	}
	const double size = fabs(amount / shown->worth);
	const int decimals = shown == units ? 0 : (size < 99.95) + (size < 9.995);
	snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, amount / shown->worth,
	         shown->name);
	return result;
}

struct fp_short_text fp_format_size(double bytes)
{
	return format_amount(bytes, sizes, INFINITY);
}

struct fp_short_text fp_format_duration(double ns)
{
	return format_amount(ns, durations, 86400.0 * FP_SECOND_NS);
}

struct fp_short_text fp_format_time(int64_t unix_us)
{
	const int64_t fraction_us = (unix_us % FP_SECOND_US + FP_SECOND_US) % FP_SECOND_US;
	const time_t seconds = unix_us / FP_SECOND_US - (unix_us % FP_SECOND_US < 0);
	struct fp_short_text result;
	struct tm parts;

	const size_t length = strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%S",
	                               gmtime_r(&seconds, &parts));
	snprintf(result.text + length, sizeof(result.text) - length, ".%03dZ",
	         (int)(fraction_us / 1000));
	return result;
}

int64_t fp_now_unix_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * FP_SECOND_US + now.tv_nsec / 1000;
}
