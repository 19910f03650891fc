#include "agent/core/traceparent.h"

#include <sodium.h>
#include <string.h>

/* The version, the trace id, the caller's span id and the flags. */
static const char layout[] = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";

#define SIZE (sizeof(layout) - 1)
#define TRACE_ID_AT 3
#define TRACE_ID_DIGITS (FP_ID_TEXT_BYTES - 1)
#define SPAN_ID_AT 36
#define SPAN_ID_DIGITS 16

static bool follows_layout(const char *text)
{
	for (size_t i = 0; i < SIZE; i++) {
		bool is_hex =
			(text[i] >= '0' && text[i] <= '9') || (text[i] >= 'a' && text[i] <= 'f');
		if (layout[i] == 'x' ? !is_hex : text[i] != '-') {
			return false;
		}
	}
	return true;
}

bool fp_trace_id_parse(const char *text, size_t size, struct fp_trace_context *trace)
{
	struct fp_trace_context parsed = {0};

	if (size != TRACE_ID_DIGITS ||
	    sodium_hex2bin(parsed.id, FP_ID_BYTES, text, size, NULL, NULL, NULL) != 0 ||
	    !fp_trace_has_id(&parsed)) {
		return false;
	}
	*trace = parsed;
	return true;
}

bool fp_traceparent_parse(const char *text, size_t size, struct fp_trace_context *trace)
{
	if (size < SIZE || !follows_layout(text) || memcmp(text, "ff", 2) == 0) {
		return false;
	}
	/* A later version may add fields. */
	bool ends_well = size == SIZE || (memcmp(text, "00", 2) != 0 && text[SIZE] == '-');

	if (!ends_well || strspn(text + SPAN_ID_AT, "0") == SPAN_ID_DIGITS ||
	    !fp_trace_id_parse(text + TRACE_ID_AT, TRACE_ID_DIGITS, trace)) {
		return false;
	}
	trace->is_sampled = strchr("13579bdf", text[SIZE - 1]) != NULL;
	return true;
}
