#include "server/store/journal_entry.h"
#include "server/store/damage.h"

#define RESYNC_TRIES 16 /* each costs a checksum */
#define EARLIEST_UNIX_US (1000000000 * FP_SECOND_US)

static const char reading[] = "cannot read the journal";

void fp_unpacker_finish(struct fp_unpacker *unpacker)
{
	fp_codec_finish(&unpacker->codec);
	fp_decoder_finish(&unpacker->decoder);
}

bool fp_clock_is_wrong(const struct fp_profile *head, int64_t arrived_unix_us)
{
	return head->start_unix_us < EARLIEST_UNIX_US ||
	       head->start_unix_us > arrived_unix_us + FP_CLOCK_SLACK_US;
}

int64_t fp_filing_time(const struct fp_profile *head, int64_t arrived_unix_us)
{
	double duration_us = fp_latency_ns(head) / 1000;

	if (fp_clock_is_wrong(head, arrived_unix_us)) {
		return arrived_unix_us;
	}
	if (duration_us <= FP_MINUTE_US || head->counters[FP_COUNTER_REQUESTS] > 1) {
		return head->start_unix_us;
	}
	return (int64_t)FP_MIN((double)head->start_unix_us + duration_us, (double)arrived_unix_us);
}

enum fp_status fp_batch_next_or_skip(struct fp_bytes *input, struct fp_batch *batch)
{
	enum fp_status status = fp_batch_next(input, batch);
	enum fp_status found = status;

	for (int tries = 0; found != FP_OK && input->size > 0; tries += found == FP_CORRUPT) {
		size_t step = tries < RESYNC_TRIES ? 1 : input->size;
		struct fp_batch next;
		*input = (struct fp_bytes){input->data + step, input->size - step};
		found = fp_batch_next(&(struct fp_bytes){input->data, input->size}, &next);
	}
	return status;
}

bool fp_journal_entry_visit(struct fp_unpacker *unpacker, const struct fp_journal_entry *entry,
                            fp_head_fn *visit, void *context, struct fp_error *error)
{
	for (struct fp_bytes input = entry->batches; input.size > 0;) {
		struct fp_batch batch;
		struct fp_bytes records = {0};
		enum fp_status status = fp_batch_next_or_skip(&input, &batch);
		status = status == FP_OK ? fp_batch_inflate(&unpacker->codec, &batch, &records)
		                         : status;
		if (!fp_damage_check(status, &fp_journal_entry_table, entry, error)) {
			return false;
		}
		while (records.size > 0) {
			struct fp_bytes record;
			struct fp_profile head;
			if (!fp_check(error, fp_record_next(&records, &record), reading) ||
			    !fp_check(error, fp_record_decode_head(&head, record), reading)) {
				return false;
			}
			head.start_unix_us = fp_filing_time(&head, entry->arrived_unix_us);
			if (!visit(context, &head, record)) {
				return false;
			}
		}
	}
	return true;
}

const struct fp_profile *fp_journal_entry_open(struct fp_unpacker *unpacker,
                                               const struct fp_profile *head,
                                               struct fp_bytes record, struct fp_error *error)
{
	if (!fp_check(error, fp_record_decode(&unpacker->decoder, record), reading)) {
		return NULL;
	}
	unpacker->decoder.profile.start_unix_us = head->start_unix_us;
	return &unpacker->decoder.profile;
}
