#include "server/ingest/listen/crash_recovery.h"

#include <fcntl.h>
#include <unistd.h>

#include "proto/shared_outbox.h"

/* The records are checked later, as every batch's are. Any that can't be read count as lost. */
static void recover_half(struct fp_commit_buffer *commit_buffer, struct fp_agent_stats *agent_stats,
                         int outbox, const struct fp_outbox_half *head, off_t offset)
{
	struct fp_sender sender = {
		.id = agent_stats->id,
		.sequence = head->sequence,
		.requests = (uint32_t)head->filled,
		.finished = head->earlier + (uint32_t)head->filled,
		.pid = agent_stats->pid,
	};
	struct fp_buffer records = {0};
	struct fp_buffer encoded = {0};
	struct fp_codec codec = {0};
	struct fp_batch batch;
	size_t size = head->filled >> 32;

	sender.label_count = fp_agent_stats_labels(agent_stats, sender.labels);
	for (size_t cause = 0; cause < FP_DROP_CAUSE_COUNT; cause++) {
		sender.dropped[cause] = head->dropped[cause];
		sender.finished += head->dropped[cause];
	}
	void *room = size <= FP_MAX_RECOVERED_BYTES ? fp_buffer_reserve(&records, size) : NULL;
	if (room == NULL || pread(outbox, room, size, offset) != (ssize_t)size) {
		size = sender.requests = 0;
	}
	if (fp_batch_encode(&codec, &sender, (struct fp_bytes){room, size}, &encoded) == FP_OK &&
	    fp_batch_next(&(struct fp_bytes){encoded.data, encoded.size}, &batch) == FP_OK) {
		fp_commit_buffer_add(commit_buffer, agent_stats, &batch);
	}
	fp_codec_finish(&codec);
	fp_buffer_finish(&encoded);
	fp_buffer_finish(&records);
}

void fp_recover_outbox(struct fp_commit_buffer *commit_buffer, struct fp_agent_stats *agent_stats,
                       int outbox)
{
	struct fp_shared_outbox halves;

	/* Only memory has seals, so reading it can't block. */
	if (fcntl(outbox, F_GET_SEALS) < 0 ||
	    pread(outbox, &halves, sizeof(halves), 0) != sizeof(halves) ||
	    halves.version != FP_SHARED_OUTBOX_VERSION ||
	    halves.half_bytes > FP_MAX_INFLATED_BYTES) {
		return;
	}
	unsigned older = halves.heads[1].sequence < halves.heads[0].sequence;
	for (unsigned i = 0; i < 2; i++) {
		unsigned half = older ^ i;
		if (halves.heads[half].sequence > agent_stats->sequence) {
			recover_half(commit_buffer, agent_stats, outbox, &halves.heads[half],
			             (off_t)(FP_SHARED_OUTBOX_OFFSET + half * halves.half_bytes));
		}
	}
}
