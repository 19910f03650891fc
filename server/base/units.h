/* Numbers, sizes, durations and times as people write and read them. */
#ifndef FP_SERVER_BASE_UNITS_H
#define FP_SERVER_BASE_UNITS_H

#include <stdint.h>

#include "server/base/error.h"

#define FP_SECOND_NS INT64_C(1000000000)
#define FP_SECOND_US INT64_C(1000000)

/*
 * `what` names the setting in the message, such as "--max-size". Spaces around a value or before
 * its unit are allowed. Negative numbers, sizes and durations are refused.
 */
bool fp_parse_number(const char *what, const char *text, double *number, struct fp_error *error);
bool fp_parse_integer(const char *what, const char *text, int64_t min, int64_t max,
                      int64_t *integer, struct fp_error *error);

/* "512", "64M", "1.5GB" or "10GiB", in either case. As in php.ini, a K is 1,024 bytes. */
bool fp_parse_size(const char *what, const char *text, int64_t *bytes, struct fp_error *error);

/* "250us", "5ms", "30s", "10m", "1.5h", "30d", "2w", "1y" or "1h30m". Only 0 needs no unit. */
bool fp_parse_duration(const char *what, const char *text, int64_t *ns, struct fp_error *error);

/* Returned by value, so that `fp_format_size(n).text` can be an argument of printf. */
struct fp_short_text {
	char text[32];
};

/* About three digits, and a sign if negative: "1.50 MB", "27.3 ms". */
struct fp_short_text fp_format_size(double bytes);
struct fp_short_text fp_format_duration(double ns);

/* RFC 3339 in UTC, to the millisecond. */
struct fp_short_text fp_format_time(int64_t unix_us);

int64_t fp_now_unix_us(void);

#endif
