/* What went wrong, in words for the user. Whoever is at the top logs or shows it, once. */
#ifndef FP_SERVER_BASE_ERROR_H
#define FP_SERVER_BASE_ERROR_H

#include <stdbool.h>

#include "proto/status.h"

enum fp_fault {
	FP_FAULT_OURS,      /* out of memory, a failed write */
	FP_FAULT_INPUT,     /* the caller can mend it */
	FP_FAULT_NOT_FOUND, /* what was asked for is not there */
	FP_FAULT_TOO_LARGE, /* past a limit */
	FP_FAULT_TRY_LATER, /* overloaded, or something that we need is down */
};

struct fp_error {
	enum fp_fault fault;
	char message[512];
};

/* Each returns false, so that a function can end with `return fp_fail(...)`. */
__attribute__((format(printf, 2, 3))) bool fp_fail(struct fp_error *error, const char *format, ...);
__attribute__((format(printf, 3, 4))) bool fp_fail_as(struct fp_error *error, enum fp_fault fault,
                                                      const char *format, ...);

/* True for FP_OK; otherwise fails with "`doing`: the cause". */
bool fp_check(struct fp_error *error, enum fp_status status, const char *doing);

#endif
