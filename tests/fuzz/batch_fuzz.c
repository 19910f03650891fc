/* The input as a .fprof file, and as the records in one, since a checksum hides those from a
 * fuzzer. */
#include "tests/fuzz/analyse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fp_codec codec;
	struct fp_buffer batch = {0};

	analyse(&(struct fp_file){"fuzz", {data, size}, .sample_ms = 0});
	if (fp_batch_encode(&codec, NULL, (struct fp_bytes){data, size}, &batch) == FP_OK) {
		analyse(&(struct fp_file){"fuzz", {batch.data, batch.size}, .sample_ms = 0});
	}
	fp_buffer_finish(&batch);
	return 0;
}
