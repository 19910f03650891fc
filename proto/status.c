#include "proto/status.h"

const char *fp_status_text(enum fp_status status)
{
	static const char *const texts[] = {
		[FP_OK] = "no error",
		[FP_NO_MEMORY] = "out of memory",
		[FP_CUT_OFF] = "the data is cut off",
		[FP_NOT_A_BATCH] = "the data is not in the fprof format",
		[FP_NEWER_FORMAT] = "the data is in a newer format than this fleetprof reads",
		[FP_UNKNOWN_KIND] = "the profile is of a kind that only a later fleetprof reads",
		[FP_CORRUPT] = "the data is corrupt",
		[FP_TOO_LARGE] = "the profile is too large",
		[FP_MIXED_KINDS] = "a trace and a sample can't be added together",
	};
	return texts[status];
}
