#include "agent/ship/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <time.h>

#include "agent/ship/directives.h"
#include "agent/ship/outbox.h"
#include "agent/ship/process.h"
#include "agent/ship/shipper.h"
#include "proto/datagram.h"
#include "proto/fd_passing.h"

#define FIRST_BACKOFF_MS 2
#define BUSY_BACKOFF_MS 1000
#define IDLE_BACKOFF_MS 30000

/* 11 MB a second: a receiver with default buffers can look away for 20 ms and lose nothing. */
#define BURST_CHUNKS 16
#define BURST_PAUSE_MS 2

/* What precedes each batch in the queue. */
struct entry {
	uint64_t sender, sequence;
	size_t size;
};

bool fp_link_init(struct fp_link *link, uv_loop_t *loop, const char *collector, const char *secret,
                  void (*on_event)(void))
{
	*link = (struct fp_link){.loop = loop, .on_event = on_event, .fd = -1};
	if (fp_address_init(&link->address, collector) != NULL) {
		return false;
	}
	link->sealed = link->address.udp && secret[0] != '\0';
	return !link->sealed || fp_key_derive(&link->key, secret, FP_DATAGRAM_KEY_USE);
}

static void free_handle(uv_handle_t *handle)
{
	free(handle);
}

static void disconnect(struct fp_link *link)
{
	if (link->poll != NULL) {
		uv_close((uv_handle_t *)link->poll, free_handle);
		link->poll = NULL;
		fp_directives_cancel();
	}
	fp_descriptor_close(link->fd);
	link->fd = -1;
	link->head_sent = 0;
	link->must_greet = link->answered = link->must_share = link->has_shared = false;
}

static void fail(struct fp_link *link)
{
	disconnect(link);
	link->failed_ms = uv_now(link->loop);
	link->backoff_ms = FP_MIN(FP_MAX(2 * link->backoff_ms, FIRST_BACKOFF_MS), IDLE_BACKOFF_MS);
}

void fp_link_close(struct fp_link *link)
{
	disconnect(link);
	fp_address_finish(&link->address);
	fp_buffer_finish(&link->queue);
}

enum fp_status fp_link_queue(struct fp_link *link, struct fp_codec *codec,
                             const struct fp_sender *sender, struct fp_bytes records)
{
	struct fp_buffer *queue = &link->queue;
	struct entry entry = {.sender = sender->id, .sequence = sender->sequence};
	size_t start = queue->size;

	fp_write(queue, &entry, sizeof(entry));
	enum fp_status status =
		queue->failed ? FP_NO_MEMORY : fp_batch_encode(codec, sender, records, queue);
	entry.size = queue->size - start - sizeof(entry);
	if (status == FP_OK && link->address.udp && entry.size > FP_MAX_UDP_BATCH_BYTES) {
		status = FP_TOO_LARGE;
	}
	if (status != FP_OK) {
		queue->size = start;
		queue->failed = false;
		return status;
	}
	memcpy(queue->data + start, &entry, sizeof(entry));
	if (start == 0 && link->address.lookup == NULL) {
		link->progress_ms = uv_now(link->loop);
	}
	return FP_OK;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
	struct fp_link *link = poll->data;

	if (status < 0 || ((events & UV_READABLE) && !fp_directives_receive(link->fd))) {
		fail(link);
	} else if ((events & UV_READABLE) && !link->answered) {
		/* Only now is a collector known to be there. A frozen one would pin our memory. */
		link->backoff_ms = 0;
		link->answered = true;
		link->must_share = !link->has_shared;
		link->must_greet = link->must_share && link->queue.size == 0;
	}
	link->on_event();
}

static void watch(struct fp_link *link, int events)
{
	if (link->poll != NULL && events != link->poll_events) {
		link->poll_events = events;
		uv_poll_start(link->poll, events, on_poll);
	}
}

/* Neither kind of connect waits: a UNIX listener with a full backlog gives EAGAIN. */
static bool connect_now(struct fp_link *link)
{
	const struct sockaddr *to = (const struct sockaddr *)&link->address.socket;
	int type = link->address.udp ? SOCK_DGRAM : SOCK_STREAM;

	if (to->sa_family == AF_UNSPEC) {
		return false;
	}
	link->fd =
		fp_descriptor_adopt(socket(to->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	if (link->fd < 0 || connect(link->fd, to, sizeof(struct sockaddr_un)) != 0) {
		return false;
	}
	if (link->address.udp) {
		return true;
	}
	uv_poll_t *poll = malloc(sizeof(*poll));
	if (poll == NULL || uv_poll_init(link->loop, poll, link->fd) != 0) {
		free(poll);
		return false;
	}
	poll->data = link;
	link->poll = poll;
	link->poll_events = 0;
	link->must_greet = link->queue.size == 0;
	return true;
}

/* Each of the two returns how many more bytes of the batch have gone, or -1 and errno. */
static ssize_t send_on_stream(struct fp_link *link, struct fp_bytes rest)
{
	ssize_t sent =
		fp_fd_passing_send(link->fd, rest, link->must_share ? fp_outbox_descriptor() : -1);

	if (sent < 0 && errno != EAGAIN && link->must_share) {
		/* A policy or a limit may forbid passing a descriptor. */
		sent = fp_fd_passing_send(link->fd, rest, -1);
	}
	link->has_shared |= link->must_share && sent >= 0;
	link->must_share = link->must_share && sent < 0;
	return sent;
}

static ssize_t send_chunk(struct fp_link *link, const struct entry *entry, struct fp_bytes rest)
{
	uint8_t datagram[FP_DATAGRAM_BYTES];
	struct fp_chunk chunk = {
		.sender = entry->sender,
		.sequence = entry->sequence,
		.batch_size = (uint32_t)entry->size,
		.index = (uint32_t)(link->head_sent / FP_CHUNK_BYTES),
		.sent_unix_s = (uint32_t)time(NULL),
		.payload = {rest.data, FP_MIN(rest.size, FP_CHUNK_BYTES)},
	};
	size_t size = fp_datagram_encode(&chunk, link->sealed ? &link->key : NULL, datagram);

	if (send(link->fd, datagram, size, 0) < 0) {
		return -1;
	}
	if (chunk.payload.size == rest.size) {
		/* If the port is known to be closed, keep the batch: a repeat is ignored. */
		if (recv(link->fd, datagram, 1, 0) < 0 && errno != EAGAIN) {
			return -1;
		}
		link->backoff_ms = 0;
	}
	return (ssize_t)chunk.payload.size;
}

static void send_queue(struct fp_link *link)
{
	struct fp_buffer *queue = &link->queue;
	bool udp = link->address.udp;

	for (int burst = 0; link->head < queue->size && (!udp || burst < BURST_CHUNKS); burst++) {
		struct entry entry;
		memcpy(&entry, queue->data + link->head, sizeof(entry));
		struct fp_bytes rest = {queue->data + link->head + sizeof(entry) + link->head_sent,
		                        entry.size - link->head_sent};
		ssize_t sent = udp ? send_chunk(link, &entry, rest) : send_on_stream(link, rest);
		if (sent < 0) {
			if (errno != EAGAIN && errno != ENOBUFS) {
				fail(link);
			}
			break;
		}
		link->progress_ms = uv_now(link->loop);
		link->head_sent += (size_t)sent;
		if (link->head_sent == entry.size) {
			link->head += sizeof(entry) + entry.size;
			link->head_sent = 0;
		}
	}
	if (link->head > 0 && link->head >= queue->size / 2) {
		queue->size -= link->head;
		memmove(queue->data, queue->data + link->head, queue->size);
		link->head = 0;
	}
}

/* A paused agent sends nothing, yet has to be connected to hear that it may resume. */
static uint64_t retry_ms(const struct fp_link *link)
{
	bool busy = link->queue.size > 0 || fp_shipper_is_paused();

	return link->failed_ms + FP_MIN(link->backoff_ms, busy ? BUSY_BACKOFF_MS : IDLE_BACKOFF_MS);
}

uint64_t fp_link_send(struct fp_link *link)
{
	uint64_t now_ms = uv_now(link->loop);

	if (link->progress_ms == 0) {
		link->progress_ms = now_ms;
	}
	if (fp_address_refresh(&link->address, now_ms)) {
		disconnect(link);
		fp_link_hurry(link);
	}
	if (link->fd < 0 && now_ms >= retry_ms(link) && !connect_now(link)) {
		fail(link);
	}
	if (link->fd >= 0 && now_ms >= link->next_burst_ms) {
		send_queue(link);
		if (link->address.udp && link->queue.size > 0) {
			link->next_burst_ms = now_ms + BURST_PAUSE_MS;
		}
	}
	if (link->fd < 0) {
		return retry_ms(link);
	}
	watch(link, link->queue.size > 0 ? UV_READABLE | UV_WRITABLE : UV_READABLE);
	return link->address.udp && link->queue.size > 0 ? link->next_burst_ms : FP_NEVER;
}

void fp_link_hurry(struct fp_link *link)
{
	link->backoff_ms = 0;
}

bool fp_link_is_down(const struct fp_link *link)
{
	return link->fd < 0 && link->address.lookup == NULL;
}
