#include "server/ingest/listen/crash_recovery.h"

#include <fcntl.h>
#include <unistd.h>

#include "proto/shared_outbox.h"
#include "server/ingest/listen/killed.h"

/* A living worker renews a request each second. We may hear of its death much later than it came.
 */
#define LONGEST_UNSEEN_NS (2 * FP_RUNNING_LISTED_NS)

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

static bool read_head(int outbox, struct fp_shared_outbox *head)
{
	/* Only memory has seals, so reading it can't block. */
	return fcntl(outbox, F_GET_SEALS) >= 0 &&
	       pread(outbox, head, sizeof(*head), 0) == sizeof(*head) &&
	       head->version == FP_SHARED_OUTBOX_VERSION &&
	       head->half_bytes <= FP_MAX_INFLATED_BYTES &&
	       head->slot_count <= FP_MAX_WATCHED_THREADS;
}

/* Empty if it can't be read. */
static struct fp_bytes read_part(int outbox, const struct fp_shared_outbox *head, uint64_t slot,
                                 enum fp_slot_part part, uint8_t memory[FP_SLOT_BUFFER_BYTES])
{
	uint64_t state = head->slots[slot].parts[part];
	size_t size = FP_MIN(state >> 1, FP_SLOT_BUFFER_BYTES);
	off_t offset = (off_t)fp_slot_buffer_offset(head->half_bytes, slot, part, state & 1U);

	return (struct fp_bytes){memory,
	                         pread(outbox, memory, size, offset) == (ssize_t)size ? size : 0};
}

static void recover_slot(struct fp_commit_buffer *commit_buffer,
                         const struct fp_agent_stats *agent_stats, int outbox,
                         const struct fp_shared_outbox *head, uint64_t number)
{
	const struct fp_shared_slot *slot = &head->slots[number];
	uint8_t memory[FP_SLOT_PART_COUNT][FP_SLOT_BUFFER_BYTES];
	struct fp_decoder decoder = {0};
	struct fp_running request;

	if (slot->parts[FP_SLOT_REQUEST] == 0 ||
	    (slot->finished_with != 0 && agent_stats->finished >= slot->finished_with)) {
		return;
	}
	struct fp_bytes bytes = read_part(outbox, head, number, FP_SLOT_REQUEST, memory[0]);
	if (!fp_running_next(&(struct fp_reader){.at = bytes.data, .left = bytes.size}, &request)) {
		fp_commit_buffer_reject(commit_buffer, FP_REJECTED_CORRUPT, "a worker that died");
		return;
	}
	uint64_t now_ns = uv_hrtime();
	uint64_t seen_ns = FP_MIN(slot->start_ns + request.age_ns, now_ns);
	fp_running_age(&request, FP_MIN(now_ns - seen_ns, LONGEST_UNSEEN_NS));
	bytes = read_part(outbox, head, number, FP_SLOT_SAMPLES, memory[1]);
	bool has_samples = bytes.size > 0 && fp_record_decode(&decoder, bytes) == FP_OK;
	fp_killed_count(commit_buffer, agent_stats, &request,
	                has_samples ? &decoder.profile : NULL);
	fp_decoder_finish(&decoder);
}

void fp_recover_outbox(struct fp_commit_buffer *commit_buffer, struct fp_agent_stats *agent_stats,
                       int outbox)
{
	struct fp_shared_outbox head;

	if (!read_head(outbox, &head)) {
		return;
	}
	unsigned older = head.heads[1].sequence < head.heads[0].sequence;
	for (unsigned i = 0; i < 2; i++) {
		unsigned half = older ^ i;
		if (head.heads[half].sequence > agent_stats->sequence) {
			recover_half(commit_buffer, agent_stats, outbox, &head.heads[half],
			             (off_t)(FP_SHARED_OUTBOX_OFFSET + half * head.half_bytes));
		}
	}
	for (uint64_t slot = 0; slot < head.slot_count; slot++) {
		recover_slot(commit_buffer, agent_stats, outbox, &head, slot);
	}
	/* An older agent has no slots, and may have been in a request. */
	if (head.slot_count > 0) {
		agent_stats->presence = FP_AGENT_FINISHED;
		fp_commit_buffer_touch(commit_buffer);
	}
}

void fp_count_workers(struct fp_agent_stats *agent_stats, int outbox)
{
	struct fp_shared_outbox head;
	uint64_t slot_count = read_head(outbox, &head) ? head.slot_count : 0;
	bool is_busy[FP_MAX_WATCHED_THREADS] = {0};

	agent_stats->workers = agent_stats->busy_workers = 0;
	for (uint64_t i = 0; i < slot_count; i++) {
		const struct fp_shared_slot *slot = &head.slots[i];
		const uint64_t thread = slot->is_attached == 1 ? i : slot->is_attached - 2;
		agent_stats->workers += slot->is_attached == 1;
		if (thread < slot_count && slot->parts[FP_SLOT_REQUEST] != 0 && !is_busy[thread]) {
			is_busy[thread] = true;
			agent_stats->busy_workers++;
		}
	}
}
