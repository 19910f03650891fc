#include "agent/ship/outbox.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <uv.h>

#define GATHER_NS 250000000U
#define GATHER_BYTES (64U << 10)
#define TRAY_ALIGNMENT (64U << 10) /* the largest page */

/*
 * A tray takes one more record, of any size, while it holds less than this of its kind. So
 * samples stay within a worker's memory budget, and traces never crowd them out.
 */
static const size_t shares[FP_KIND_COUNT] = {
	[FP_KIND_SAMPLE] = 512U << 10,
	[FP_KIND_TRACE] = 8U << 20,
};

enum urgency {
	NOT_DUE,
	DUE_SOON,
	DUE_NOW
};

/* What has happened since the last take. */
struct filling {
	size_t size;
	size_t size_of_kind[FP_KIND_COUNT];
	uint64_t requests;
	uint64_t dropped[FP_DROP_CAUSE_COUNT];
	enum urgency urgency;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct outbox {
	uint8_t *memory; /* both trays; NULL while closed */
	size_t tray_bytes;
	unsigned tray; /* the one that is filling */
	struct filling filling;
	struct fp_alarm *due;
} outbox;

static size_t aligned(size_t size)
{
	return (size + TRAY_ALIGNMENT - 1) / TRAY_ALIGNMENT * TRAY_ALIGNMENT;
}

static uint8_t *tray_memory(unsigned tray)
{
	return outbox.memory + tray * outbox.tray_bytes;
}

bool fp_outbox_open(size_t largest_record_bytes, struct fp_alarm *due)
{
	size_t wanted = largest_record_bytes + shares[FP_KIND_SAMPLE] + shares[FP_KIND_TRACE];
	size_t tray_bytes = aligned(FP_MIN(wanted, FP_MAX_INFLATED_BYTES));
	void *memory = mmap(NULL, 2 * tray_bytes, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED) {
		return false;
	}
	madvise(memory, 2 * tray_bytes, MADV_NOHUGEPAGE);
	pthread_mutex_lock(&lock);
	outbox = (struct outbox){.memory = memory, .tray_bytes = tray_bytes, .due = due};
	pthread_mutex_unlock(&lock);
	return true;
}

void fp_outbox_close(void)
{
	pthread_mutex_lock(&lock);
	if (outbox.memory != NULL) {
		munmap(outbox.memory, 2 * outbox.tray_bytes);
		outbox.memory = NULL;
	}
	pthread_mutex_unlock(&lock);
}

void fp_outbox_close_in_child(void)
{
	pthread_mutex_init(&lock, NULL); /* its holder may not have come along */
	fp_outbox_close();
}

/* Hold the lock. */
static void encode(const struct fp_profile *profile)
{
	struct filling *filling = &outbox.filling;
	uint64_t requests = (uint64_t)profile->counters[FP_COUNTER_REQUESTS];
	struct fp_buffer room = fp_buffer_fixed(tray_memory(outbox.tray) + filling->size,
	                                        outbox.tray_bytes - filling->size);

	if (filling->size_of_kind[profile->kind] >= shares[profile->kind]) {
		filling->dropped[FP_DROP_OUTBOX_FULL] += requests;
	} else if (fp_record_encode(profile, &room) != FP_OK) {
		filling->dropped[FP_DROP_TOO_LARGE] += requests;
	} else {
		filling->size += room.size;
		filling->size_of_kind[profile->kind] += room.size;
		filling->requests += requests;
	}
}

void fp_outbox_put(const struct fp_profile *profile)
{
	pthread_mutex_lock(&lock);
	if (outbox.memory != NULL) {
		encode(profile);
		bool urgent =
			outbox.filling.size >= GATHER_BYTES || (profile->flags & FP_FLAG_ASKED_FOR);
		enum urgency urgency = urgent ? DUE_NOW : DUE_SOON;
		if (urgency > outbox.filling.urgency) {
			outbox.filling.urgency = urgency;
			fp_alarm_set(outbox.due, uv_hrtime() + (urgent ? 0 : GATHER_NS));
		}
	}
	pthread_mutex_unlock(&lock);
}

struct fp_bytes fp_outbox_take(struct fp_sender *sender)
{
	pthread_mutex_lock(&lock);
	struct filling taken = outbox.filling;
	struct fp_bytes records = {tray_memory(outbox.tray), taken.size};
	outbox.tray ^= 1U;
	outbox.filling = (struct filling){0};
	pthread_mutex_unlock(&lock);

	sender->requests = taken.requests;
	sender->finished += taken.requests;
	for (size_t cause = 0; cause < FP_DROP_CAUSE_COUNT; cause++) {
		sender->dropped[cause] += taken.dropped[cause];
		sender->finished += taken.dropped[cause];
	}
	return records;
}

void fp_outbox_trim(void)
{
	pthread_mutex_lock(&lock);
	size_t used = aligned(outbox.filling.size);
	madvise(tray_memory(outbox.tray) + used, outbox.tray_bytes - used, MADV_DONTNEED);
	madvise(tray_memory(outbox.tray ^ 1U), outbox.tray_bytes, MADV_DONTNEED);
	pthread_mutex_unlock(&lock);
}
