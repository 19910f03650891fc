/* Trace ids, as W3C Trace Context writes them. The text is a visitor's, so it is read strictly. */
#ifndef FP_AGENT_CORE_TRACEPARENT_H
#define FP_AGENT_CORE_TRACEPARENT_H

#include "proto/profile.h"

/* Reads the value of a `traceparent` header. Unless it is well formed, `trace` stays as it was. */
bool fp_traceparent_parse(const char *text, size_t size, struct fp_trace_context *trace);

/* The same for a trace id alone: 32 hex digits in either case, and not all zeros. */
bool fp_trace_id_parse(const char *text, size_t size, struct fp_trace_context *trace);

#endif
