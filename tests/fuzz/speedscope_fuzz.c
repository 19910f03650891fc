#include "tests/fuzz/analyse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return analyse_if(fp_speedscope_recognises, data, size);
}
