/* What the parts of `fleetprof doctor` share. */
#ifndef FP_SERVER_CLI_COMMANDS_DOCTOR_H
#define FP_SERVER_CLI_COMMANDS_DOCTOR_H

#include <limits.h>
#include <stdbool.h>

#include "proto/label.h"

#define FP_DOCTOR_APP ("-dprofiler.app=" FP_PROBE_APP)

enum fp_verdict {
	FP_VERDICT_OK,
	FP_VERDICT_NOTE,
	FP_VERDICT_PROBLEM,
};

struct fp_doctor {
	unsigned problems;
	const char *user;         /* whom PHP's workers run as, or NULL */
	const char *expected;     /* the socket that the collector listens on; "" if not known */
	bool has_agents;          /* some PHP process is connected to it */
	char collector[PATH_MAX]; /* the last profiler.collector that seemed right, or "" */
};

/* Prints a finding. False for a problem. */
__attribute__((format(printf, 3, 4))) bool
fp_doctor_say(struct fp_doctor *doctor, enum fp_verdict verdict, const char *format, ...);

/* Checks the extension, its settings and its socket for one PHP. True if it has the extension. */
bool fp_doctor_check_php(struct fp_doctor *doctor, char *const *command);

#endif
