#include "server/ingest/salvage.h"

#include <fcntl.h>
#include <unistd.h>

#include "proto/trays.h"

/* The records are checked later, as every batch's are. Any that can't be read count as lost. */
static void salvage_tray(struct fp_ledger *ledger, struct fp_account *account, int outbox,
                         const struct fp_tray_head *head, off_t offset)
{
	struct fp_sender sender = {
		.id = account->id,
		.sequence = head->sequence,
		.requests = (uint32_t)head->filled,
		.finished = head->earlier + (uint32_t)head->filled,
		.pid = account->pid,
	};
	struct fp_buffer records = {0};
	struct fp_buffer encoded = {0};
	struct fp_codec codec = {0};
	struct fp_batch batch;
	size_t size = head->filled >> 32;

	sender.label_count = fp_account_labels(account, sender.labels);
	for (size_t cause = 0; cause < FP_DROP_CAUSE_COUNT; cause++) {
		sender.dropped[cause] = head->dropped[cause];
		sender.finished += head->dropped[cause];
	}
	void *room = size <= FP_MAX_SALVAGED_BYTES ? fp_buffer_reserve(&records, size) : NULL;
	if (room == NULL || pread(outbox, room, size, offset) != (ssize_t)size) {
		size = sender.requests = 0;
	}
	if (fp_batch_encode(&codec, &sender, (struct fp_bytes){room, size}, &encoded) == FP_OK &&
	    fp_batch_next(&(struct fp_bytes){encoded.data, encoded.size}, &batch) == FP_OK) {
		fp_ledger_enter(ledger, account, &batch);
	}
	fp_codec_finish(&codec);
	fp_buffer_finish(&encoded);
	fp_buffer_finish(&records);
}

void fp_salvage(struct fp_ledger *ledger, struct fp_account *account, int outbox)
{
	struct fp_trays trays;

	/* Only memory has seals, so reading it can't block. */
	if (fcntl(outbox, F_GET_SEALS) < 0 ||
	    pread(outbox, &trays, sizeof(trays), 0) != sizeof(trays) ||
	    trays.version != FP_TRAYS_VERSION || trays.tray_bytes > FP_MAX_INFLATED_BYTES) {
		return;
	}
	unsigned older = trays.heads[1].sequence < trays.heads[0].sequence;
	for (unsigned i = 0; i < 2; i++) {
		unsigned tray = older ^ i;
		if (trays.heads[tray].sequence > account->sequence) {
			salvage_tray(ledger, account, outbox, &trays.heads[tray],
			             (off_t)(FP_TRAYS_OFFSET + tray * trays.tray_bytes));
		}
	}
}
