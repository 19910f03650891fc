#include "server/ingest/relay/report.h"

#define REPORT_VERSION 1

void fp_relay_report_write(struct fp_buffer *out, const struct fp_relay_report *report)
{
	fp_write_u8(out, REPORT_VERSION);
	fp_write_u64(out, report->listener);
	fp_write_u8(out, (uint8_t)report->progress_count);
	for (size_t i = 0; i < report->progress_count; i++) {
		fp_progress_write(out, &report->progress[i]);
	}
	if (report->stats.size > 0) {
		fp_write(out, report->stats.data, report->stats.size);
	}
}

enum fp_status fp_relay_report_read(struct fp_relay_report *report, struct fp_bytes bytes)
{
	struct fp_reader in = {.at = bytes.data, .left = bytes.size};

	if (fp_read_u8(&in) > REPORT_VERSION) {
		return FP_NEWER_FORMAT;
	}
	report->listener = fp_read_u64(&in);
	report->progress_count = fp_read_u8(&in);
	if (report->progress_count > FP_MAX_TRACE_REQUESTS) {
		return FP_CORRUPT;
	}
	for (size_t i = 0; i < report->progress_count; i++) {
		fp_progress_read(&in, &report->progress[i]);
		report->progress[i].listener = report->listener;
	}
	report->stats = (struct fp_bytes){in.at, in.left};
	return in.failed ? FP_CUT_OFF : FP_OK;
}
