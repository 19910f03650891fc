#include "proto/control.h"

#include <string.h>
#include <xxhash.h>

#define CONTROL_VERSION 1

uint64_t fp_control_hash(const char *text)
{
	return XXH3_64bits(text, strlen(text));
}

void fp_control_encode(const struct fp_control *control, uint8_t bytes[FP_CONTROL_BYTES])
{
	struct fp_buffer out = fp_buffer_fixed(bytes, FP_CONTROL_BYTES);

	memset(bytes, 0, FP_CONTROL_BYTES);
	fp_write_u8(&out, CONTROL_VERSION);
	fp_write_u8(&out, (uint8_t)control->kind);
	fp_write_u8(&out, control->slot);
	fp_write_u64(&out, control->id);
	fp_write_u32(&out, control->lifetime_s);
	fp_write_u64(&out, control->route);
	fp_write_string(&out, control->pattern);
}

bool fp_control_decode(struct fp_control *control, const uint8_t bytes[FP_CONTROL_BYTES])
{
	struct fp_reader in = {.at = bytes, .left = FP_CONTROL_BYTES};
	uint8_t version = fp_read_u8(&in);
	uint8_t kind = fp_read_u8(&in);

	control->slot = fp_read_u8(&in);
	control->id = fp_read_u64(&in);
	control->lifetime_s = fp_read_u32(&in);
	control->route = fp_read_u64(&in);
	const char *pattern = fp_read_string(&in, FP_MAX_PATTERN_BYTES);
	if (in.failed || version != CONTROL_VERSION || kind >= FP_CONTROL_KIND_COUNT ||
	    control->slot >= FP_MAX_TRACE_REQUESTS) {
		return false;
	}
	control->kind = (enum fp_control_kind)kind;
	memcpy(control->pattern, pattern, strlen(pattern) + 1);
	return true;
}
