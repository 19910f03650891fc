#include "server/ingest/relay/report.h"
#include "server/ingest/status.h"

/* What a relay and a collector send each other: the input is tried as a report, directives and
 * delivery stats. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fp_codec codec;
	const struct fp_bytes input = {data, size};
	struct fp_relay_report report;
	struct fp_directives directives = {0};
	struct fp_buffer envelope = {0};
	struct fp_delivery_stats stats = {0};
	struct fp_fleet_totals totals = {.max_agents = 2};

	fp_relay_report_read(&report, input);
	if (fp_directives_read(&directives, input) != FP_OK) {
		fp_array_clear(&directives);
	}
	fp_batch_encode(&codec, NULL, input, &envelope);
	if (fp_delivery_stats_decode(&stats, (struct fp_bytes){envelope.data, envelope.size}) ==
	    FP_OK) {
		fp_delivery_stats_sweep(&stats, 1800000000 * FP_SECOND_US);
		fp_fleet_totals_add(&totals, &stats);
	}
	cJSON_Delete(fp_fleet_totals_json(&totals, &directives, ""));
	fp_fleet_totals_finish(&totals);
	fp_delivery_stats_finish(&stats);
	fp_buffer_finish(&envelope);
	fp_array_finish(&directives);
	return 0;
}
