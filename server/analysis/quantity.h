/* A value in one of an answer's units, as people read it: "1.35 ms", "64.0 MB", "12". */
#ifndef FP_SERVER_ANALYSIS_QUANTITY_H
#define FP_SERVER_ANALYSIS_QUANTITY_H

#include "server/base/units.h"

/* `unit` is "us", "bytes" or "count". NAN is "-". */
struct fp_short_text fp_quantity(double value, const char *unit);

/* The same, with a plus sign before a positive value. */
struct fp_short_text fp_quantity_change(double value, const char *unit);

#endif
