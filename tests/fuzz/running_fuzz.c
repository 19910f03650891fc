#include <stdlib.h>

#include "server/ingest/running.h"

/* Whatever is made from a running request must be a record that the store can read. */
static void check(struct fp_builder *builder)
{
	static struct fp_decoder decoder;
	struct fp_buffer record = {0};

	if (builder->status == FP_OK && fp_record_encode(&builder->profile, &record) == FP_OK &&
	    fp_record_decode(&decoder, (struct fp_bytes){record.data, record.size}) != FP_OK) {
		abort();
	}
	fp_buffer_finish(&record);
	fp_builder_finish(builder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const int64_t now_unix_us = 1800000000 * INT64_C(1000000);
	struct fp_reader list = {.at = data, .left = size};
	struct fp_builder builder = {0};

	for (struct fp_running request; fp_running_next(&list, &request);) {
		fp_running_age(&request, FP_RUNNING_LISTED_NS);
		fp_running_build_blocked(&builder, &request, now_unix_us);
		check(&builder);
		fp_running_build_killed(&builder, &request, NULL, now_unix_us);
		check(&builder);
	}
	list = (struct fp_reader){.at = data, .left = size};
	while (fp_workers_next(&list, &(struct fp_workers){0})) {
	}
	return 0;
}
