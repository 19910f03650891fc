#include "server/ingest/relay/report.h"

#include "proto/section.h"

#define REPORT_VERSION 2

enum {
	SECTION_PROGRESS,
	SECTION_STATS,
	SECTION_RUNNING,
};

void fp_relay_report_write(struct fp_buffer *out, const struct fp_relay_report *report)
{
	fp_write_u8(out, REPORT_VERSION);
	fp_write_u64(out, report->listener);
	for (size_t i = 0; i < report->progress_count; i++) {
		size_t section = fp_section_begin(out, SECTION_PROGRESS);
		fp_progress_write(out, &report->progress[i]);
		fp_section_end(out, section);
	}
	fp_write_varint(out, SECTION_STATS);
	fp_write_sized(out, report->stats);
	fp_write_varint(out, SECTION_RUNNING);
	fp_write_sized(out, report->running);
}

static bool read_progress(struct fp_reader *in, struct fp_relay_report *report)
{
	if (report->progress_count == FP_MAX_TRACE_REQUESTS) {
		return false;
	}
	struct fp_progress *progress = &report->progress[report->progress_count++];
	fp_progress_read(in, progress);
	progress->listener = report->listener;
	return !in->failed;
}

enum fp_status fp_relay_report_read(struct fp_relay_report *report, struct fp_bytes bytes)
{
	struct fp_reader in = {.at = bytes.data, .left = bytes.size};
	struct fp_section section;
	bool valid = true;

	*report = (struct fp_relay_report){.version = fp_read_u8(&in)};
	if (report->version > REPORT_VERSION) {
		return FP_NEWER_FORMAT;
	}
	report->listener = fp_read_u64(&in);
	if (report->version <= 1) {
		for (unsigned count = fp_read_u8(&in); valid && count > 0; count--) {
			valid = read_progress(&in, report);
		}
		report->stats = (struct fp_bytes){in.at, in.left};
	}
	while (report->version > 1 && valid && fp_section_next(&in, &section)) {
		if (section.tag == SECTION_PROGRESS) {
			valid = read_progress(&section.body, report);
		} else if (section.tag == SECTION_STATS) {
			report->stats = (struct fp_bytes){section.body.at, section.body.left};
		} else if (section.tag == SECTION_RUNNING) {
			report->running = (struct fp_bytes){section.body.at, section.body.left};
		}
	}
	return in.failed ? FP_CUT_OFF : valid ? FP_OK : FP_CORRUPT;
}
