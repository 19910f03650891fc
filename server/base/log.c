#include "server/base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <uv.h>

#include "proto/limits.h"
#include "proto/text.h"
#include "server/base/units.h"

#define MESSAGE_BYTES 1024

struct allowance {
	const char *format;
	uint64_t minute_began_ns;
	uint32_t written;
	uint64_t held_back;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allowance allowances[128]; /* formats past these share the last */

static bool take_turn(const char *format, uint64_t *held_back)
{
	const uint64_t now_ns = uv_hrtime();
	struct allowance *allowance = allowances;

	pthread_mutex_lock(&lock);
	while (allowance < &allowances[FP_COUNT_OF(allowances) - 1] && allowance->format != NULL &&
	       allowance->format != format) {
		allowance++;
	}
	if (allowance->format == NULL || now_ns >= allowance->minute_began_ns + 60 * FP_SECOND_NS) {
		allowance->format = format;
		allowance->minute_began_ns = now_ns;
		allowance->written = 0;
	}
	const bool allowed = allowance->written < FP_MAX_LOG_LINES_PER_MINUTE;
	*held_back = allowance->held_back;
	allowance->written += allowed;
	allowance->held_back = allowed ? 0 : allowance->held_back + 1;
	pthread_mutex_unlock(&lock);
	return allowed;
}

void fp_log(enum fp_log_level level, const char *format, ...)
{
	static const char *const level_names[] = {"info", "warning", "error"};
	uint64_t held_back;

	if (!take_turn(format, &held_back)) {
		return;
	}
	char message[MESSAGE_BYTES];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	char memory[MESSAGE_BYTES + 128];
	struct fp_buffer line = fp_buffer_fixed(memory, sizeof(memory));
	fp_write_format(&line, "%s %s: ", fp_format_time(fp_now_unix_us()).text,
	                level_names[level]);
	fp_text_write_printable(&line, message, strlen(message), MESSAGE_BYTES);
	if (held_back > 0) {
		fp_write_format(&line, " (and %llu more like it)", (unsigned long long)held_back);
	}
	fp_write_u8(&line, '\n');
	fwrite(line.data, 1, line.size, stderr);
}
