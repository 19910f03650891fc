#include <stdlib.h>
#include <string.h>

#include "proto/control.h"
#include "proto/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t message[FP_CONTROL_BYTES] = {0};
	struct fp_control control;

	memcpy(message, data, FP_MIN(size, sizeof(message)));
	if (fp_control_decode(&control, message)) {
		fp_text_matches(control.pattern, "/cart/7/items");
		fp_control_encode(&control, message);
		if (control.slot >= FP_MAX_TRACE_REQUESTS ||
		    !fp_control_decode(&control, message)) {
			abort();
		}
	}
	return 0;
}
