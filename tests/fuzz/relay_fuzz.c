#include "server/ingest/report.h"
#include "server/ingest/status.h"

/* What a relay and a collector send each other: the input is tried as a report, rules and books. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fp_codec codec;
	const struct fp_bytes input = {data, size};
	struct fp_relay_report report;
	struct fp_buffer rules = {0};
	struct fp_buffer envelope = {0};
	struct fp_books books = {0};
	struct fp_survey survey = {.max_agents = 2};

	fp_relay_report_read(&report, input);
	if (fp_rules_read(&rules, input) != FP_OK) {
		fp_buffer_clear(&rules);
	}
	fp_batch_encode(&codec, NULL, input, &envelope);
	if (fp_books_decode(&books, (struct fp_bytes){envelope.data, envelope.size}) == FP_OK) {
		fp_books_sweep(&books, 1800000000 * FP_SECOND_US);
		fp_survey_add(&survey, &books);
	}
	cJSON_Delete(fp_survey_json(&survey, &rules, ""));
	fp_survey_finish(&survey);
	fp_books_finish(&books);
	fp_buffer_finish(&envelope);
	fp_buffer_finish(&rules);
	return 0;
}
