/*
 * Records on their way from PHP's threads to the helper thread. There are two halves of fixed
 * size: PHP's threads encode into one while the helper compresses straight from the other.
 * There is one outbox in a process.
 */
#ifndef FP_AGENT_SHIP_OUTBOX_H
#define FP_AGENT_SHIP_OUTBOX_H

#include "agent/ship/shipper.h"
#include "proto/shared_outbox.h"

/* More than this gathers only for a trace, a burst or an outage. */
#define FP_OUTBOX_USUAL_BYTES (256U << 10)

/*
 * False under strict overcommit, where touching shared memory that can't be had is a SIGBUS. The
 * first answer is kept.
 */
bool fp_outbox_check_overcommit(void);

/* `due` is set for whenever the outbox should next be taken. */
bool fp_outbox_open(size_t largest_record_bytes, uint32_t slot_count, bool shareable,
                    struct fp_alarm *due);

/* Its memory, laid out as proto/shared_outbox.h says; or -1 if that can't be shared. */
int fp_outbox_descriptor(void);

/* The slots are watch.c's to fill, while the outbox is open. */
uint32_t fp_outbox_slot_count(void);
struct fp_shared_slot *fp_outbox_slot(uint32_t slot);
void *fp_outbox_slot_buffer(uint32_t slot, enum fp_slot_part part, unsigned buffer);

/* Stores a field of the shared memory all at once, and after every store that comes before. */
static inline void fp_outbox_publish(uint64_t *field, uint64_t value)
{
	__atomic_store_n(field, value, __ATOMIC_RELEASE);
}

/* The requests that have been put, dropped ones included. */
uint64_t fp_outbox_finished(void);

/* From now on, puts do nothing. */
void fp_outbox_close(void);
void fp_outbox_close_in_child(void);

void fp_outbox_put(const struct fp_profile *profile);

/* For a request that there was no room even to record. */
void fp_outbox_count_dropped(void);

/*
 * Takes all the records, which last until the next take or trim. Makes `sender` that of
 * their batch.
 */
struct fp_bytes fp_outbox_take(struct fp_sender *sender);

/* Gives the pages that a trace or a burst touched back to the kernel. */
void fp_outbox_trim(void);

#endif
