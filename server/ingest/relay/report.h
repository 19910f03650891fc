/* What a relay posts to /api/relay, and how the answer starts. See docs/protocol.md. */
#ifndef FP_SERVER_INGEST_RELAY_REPORT_H
#define FP_SERVER_INGEST_RELAY_REPORT_H

#include "server/ingest/directives.h"

/* The answer is this and then directives, so that no proxy's page can pass for "no directives". */
#define FP_ANSWER_MAGIC "FPRULES"

struct fp_relay_report {
	unsigned version; /* as read; the relay understands directives of this version */
	uint64_t listener;
	struct fp_progress progress[FP_MAX_TRACE_REQUESTS];
	size_t progress_count;
	struct fp_bytes stats;   /* encoded; empty if they have not changed */
	struct fp_bytes running; /* from fp_running_pack() */
};

void fp_relay_report_write(struct fp_buffer *out, const struct fp_relay_report *report);

/* The delivery stats are left encoded, in place. */
enum fp_status fp_relay_report_read(struct fp_relay_report *report, struct fp_bytes bytes);

#endif
