#include "agent/ship/outbox.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

#include "agent/ship/process.h"

#define LINGER_NS 250000000U
#define SHARED_LINGER_NS 500000000U /* the collector can save what a killed worker leaves there */
#define LINGER_BYTES (FP_OUTBOX_USUAL_BYTES / 2)
#define HALF_ALIGNMENT (64U << 10) /* the largest page */

/*
 * A half takes one more record, of any size, while it holds less than this of its kind. So
 * samples stay within a worker's memory budget, and traces never crowd them out.
 */
static const size_t shares[FP_KIND_COUNT] = {
	[FP_KIND_SAMPLE] = 512U << 10,
	[FP_KIND_TRACE] = 8U << 20,
	[FP_KIND_HEAP] = 4U << 20,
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
	struct fp_shared_outbox *halves; /* the start of the mapping; NULL while closed */
	int fd;
	size_t half_bytes, size;
	uint32_t slot_count;
	uint64_t finished;
	unsigned half; /* the one that is filling */
	struct filling filling;
	struct fp_alarm *due;
} outbox;

static size_t aligned(size_t size)
{
	return (size + HALF_ALIGNMENT - 1) / HALF_ALIGNMENT * HALF_ALIGNMENT;
}

static uint8_t *half_memory(unsigned half)
{
	return (uint8_t *)outbox.halves + FP_SHARED_OUTBOX_OFFSET + half * outbox.half_bytes;
}

bool fp_outbox_check_overcommit(void)
{
	static char mode;

	if (mode == '\0') {
		int fd = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
		if (fd >= 0) {
			mode = read(fd, &mode, 1) == 1 ? mode : '\0';
			close(fd);
		}
	}
	return mode != '2';
}

/* Sealed, so that no other holder can shrink it from under us. -1 if it can't safely be had. */
static int make_shared_memory(size_t size)
{
	struct rlimit file_size; /* going past it is a SIGXFSZ */

	if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || file_size.rlim_cur < size ||
	    !fp_outbox_check_overcommit()) {
		return -1;
	}
	int fd = fp_descriptor_adopt(
		memfd_create("fleetprof-outbox", MFD_CLOEXEC | MFD_ALLOW_SEALING));
	if (ftruncate(fd, (off_t)size) != 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
		fp_descriptor_close(fd);
		return -1;
	}
	return fd;
}

bool fp_outbox_open(size_t largest_record_bytes, uint32_t slot_count, bool shareable,
                    struct fp_alarm *due)
{
	size_t wanted = largest_record_bytes + shares[FP_KIND_SAMPLE] + shares[FP_KIND_TRACE] +
	                shares[FP_KIND_HEAP];
	size_t half_bytes = aligned(FP_MIN(wanted, FP_MAX_INFLATED_BYTES));
	size_t size = fp_slot_buffer_offset(half_bytes, slot_count, 0, 0);
	int fd = shareable ? make_shared_memory(size) : -1;
	int flags = fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
	struct fp_shared_outbox *halves =
		mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, 0);

	if (halves == MAP_FAILED) {
		fp_descriptor_close(fd);
		return false;
	}
	madvise(halves, size, MADV_NOHUGEPAGE);
	madvise(halves, size, MADV_DONTDUMP); /* dumping it would make every page real */
	halves->version = FP_SHARED_OUTBOX_VERSION;
	halves->half_bytes = half_bytes;
	halves->heads[0].sequence = 1;
	halves->slot_count = slot_count;
	pthread_mutex_lock(&lock);
	outbox = (struct outbox){.halves = halves,
	                         .fd = fd,
	                         .half_bytes = half_bytes,
	                         .size = size,
	                         .slot_count = slot_count,
	                         .due = due};
	pthread_mutex_unlock(&lock);
	return true;
}

int fp_outbox_descriptor(void)
{
	return outbox.fd;
}

uint32_t fp_outbox_slot_count(void)
{
	return outbox.slot_count;
}

struct fp_shared_slot *fp_outbox_slot(uint32_t slot)
{
	return &outbox.halves->slots[slot];
}

void *fp_outbox_slot_buffer(uint32_t slot, enum fp_slot_part part, unsigned buffer)
{
	return (uint8_t *)outbox.halves +
	       fp_slot_buffer_offset(outbox.half_bytes, slot, part, buffer);
}

uint64_t fp_outbox_finished(void)
{
	pthread_mutex_lock(&lock);
	uint64_t finished = outbox.finished;
	pthread_mutex_unlock(&lock);
	return finished;
}

void fp_outbox_close(void)
{
	pthread_mutex_lock(&lock);
	if (outbox.halves != NULL) {
		munmap(outbox.halves, outbox.size);
		fp_descriptor_close(outbox.fd);
		outbox.halves = NULL;
	}
	pthread_mutex_unlock(&lock);
}

void fp_outbox_close_in_child(void)
{
	pthread_mutex_init(&lock, NULL); /* its holder may not have come along */
	fp_outbox_close();
}

/* Hold the lock. */
static void drop(enum fp_drop_cause cause, uint64_t requests)
{
	outbox.filling.dropped[cause] += requests;
	__atomic_add_fetch(&outbox.halves->heads[outbox.half].dropped[cause], requests,
	                   __ATOMIC_RELAXED);
}

/* Hold the lock. */
static void encode(const struct fp_profile *profile)
{
	struct filling *filling = &outbox.filling;
	uint64_t requests = (uint64_t)profile->counters[FP_COUNTER_REQUESTS];
	struct fp_buffer room = fp_buffer_fixed(half_memory(outbox.half) + filling->size,
	                                        outbox.half_bytes - filling->size);

	if (filling->size_of_kind[profile->kind] >= shares[profile->kind]) {
		drop(FP_DROP_OUTBOX_FULL, requests);
	} else if (fp_record_encode(profile, &room) != FP_OK) {
		drop(FP_DROP_TOO_LARGE, requests);
	} else {
		filling->size += room.size;
		filling->size_of_kind[profile->kind] += room.size;
		filling->requests += requests;
		fp_outbox_publish(&outbox.halves->heads[outbox.half].filled,
		                  (uint64_t)filling->size << 32 | filling->requests);
	}
}

void fp_outbox_put(const struct fp_profile *profile)
{
	pthread_mutex_lock(&lock);
	if (outbox.halves != NULL) {
		encode(profile);
		outbox.finished += (uint64_t)profile->counters[FP_COUNTER_REQUESTS];
		bool urgent =
			outbox.filling.size >= LINGER_BYTES || (profile->flags & FP_FLAG_ASKED_FOR);
		enum urgency urgency = urgent ? DUE_NOW : DUE_SOON;
		if (urgency > outbox.filling.urgency) {
			outbox.filling.urgency = urgency;
			uint64_t wait_ns = outbox.fd >= 0 ? SHARED_LINGER_NS : LINGER_NS;
			fp_alarm_set(outbox.due, uv_hrtime() + (urgent ? 0 : wait_ns));
		}
	}
	pthread_mutex_unlock(&lock);
}

void fp_outbox_count_dropped(void)
{
	pthread_mutex_lock(&lock);
	if (outbox.halves != NULL) {
		drop(FP_DROP_OUTBOX_FULL, 1);
		outbox.finished++;
	}
	pthread_mutex_unlock(&lock);
}

/* Starts the head of the half that comes after `sender`'s batch. */
static void start_head(struct fp_outbox_half *head, const struct fp_sender *sender)
{
	uint64_t earlier = sender->finished;

	fp_outbox_publish(&head->sequence, 0);
	for (size_t cause = 0; cause < FP_DROP_CAUSE_COUNT; cause++) {
		fp_outbox_publish(&head->dropped[cause], sender->dropped[cause]);
		earlier -= sender->dropped[cause];
	}
	fp_outbox_publish(&head->earlier, earlier);
	fp_outbox_publish(&head->filled, 0);
	fp_outbox_publish(&head->sequence, sender->sequence + 1);
}

struct fp_bytes fp_outbox_take(struct fp_sender *sender)
{
	const struct filling *taken = &outbox.filling;

	pthread_mutex_lock(&lock);
	struct fp_bytes records = {half_memory(outbox.half), taken->size};
	sender->sequence++;
	sender->requests = taken->requests;
	sender->finished += taken->requests;
	for (size_t cause = 0; cause < FP_DROP_CAUSE_COUNT; cause++) {
		sender->dropped[cause] += taken->dropped[cause];
		sender->finished += taken->dropped[cause];
	}
	outbox.half ^= 1U;
	outbox.filling = (struct filling){0};
	start_head(&outbox.halves->heads[outbox.half], sender);
	pthread_mutex_unlock(&lock);
	return records;
}

void fp_outbox_trim(void)
{
	pthread_mutex_lock(&lock);
	int advice = outbox.fd >= 0 ? MADV_REMOVE : MADV_DONTNEED;
	size_t used = aligned(outbox.filling.size);
	fp_outbox_publish(&outbox.halves->heads[outbox.half ^ 1U].sequence, 0);
	madvise(half_memory(outbox.half) + used, outbox.half_bytes - used, advice);
	madvise(half_memory(outbox.half ^ 1U), outbox.half_bytes, advice);
	pthread_mutex_unlock(&lock);
}
