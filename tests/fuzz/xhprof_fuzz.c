#include "tests/fuzz/analyse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return analyse_if(fp_xhprof_recognises, data, size);
}
