#include "server/base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool fp_fail(struct fp_error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	error->fault = FP_FAULT_OURS;
	return false;
}

bool fp_fail_as(struct fp_error *error, enum fp_fault fault, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	error->fault = fault;
	return false;
}

bool fp_check(struct fp_error *error, enum fp_status status, const char *doing)
{
	if (status == FP_OK) {
		return true;
	}
	enum fp_fault fault = status == FP_NO_MEMORY   ? FP_FAULT_OURS
	                      : status == FP_TOO_LARGE ? FP_FAULT_TOO_LARGE
	                                               : FP_FAULT_INPUT;
	return fp_fail_as(error, fault, "%s: %s", doing, fp_status_text(status));
}
