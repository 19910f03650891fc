/* The server's log: one line on standard error for each event. Any thread may call it. */
#ifndef FP_SERVER_BASE_LOG_H
#define FP_SERVER_BASE_LOG_H

enum fp_log_level {
	FP_LOG_INFO,
	FP_LOG_WARNING,
	FP_LOG_ERROR,
};

/*
 * Each `format`, known by its address, may write FP_MAX_LOG_LINES_PER_MINUTE lines. The rest are
 * counted, and its next line says how many there were. Any bytes are safe as arguments.
 */
__attribute__((format(printf, 2, 3))) void fp_log(enum fp_log_level level, const char *format, ...);

#endif
