#include "tests/fuzz/analyse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	analyse(&(struct fp_file){"fuzz", {data, size}, .sample_ms = size % 2 == 0 ? 0 : 10});
	return 0;
}
