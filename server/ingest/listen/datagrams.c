#include "server/ingest/listen/datagrams.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/address.h"
#include "server/ingest/listen/killed.h"
#include "server/ingest/listen/reassembly.h"

#define RECEIVE_BUFFER_BYTES (8 << 20) /* the kernel grants at most net.core.rmem_max */
#define CATCH_UP_SECONDS 3
#define DATAGRAMS_AT_ONCE 256
#define DATAGRAMS_AT_CLOSE (2 * RECEIVE_BUFFER_BYTES / 512)

struct fp_datagrams {
	uv_poll_t poll;
	int fd;
	uint16_t port;
	struct fp_commit_buffer *commit_buffer;
	struct fp_key key;
	bool sealed;
	struct fp_reassembly reassembly;
	struct fp_presumed_kills presumed_kills;
	unsigned reading_seconds; /* since it last had to stop */
};

static void reject(struct fp_datagrams *datagrams, enum fp_rejection cause,
                   const struct sockaddr_storage *from)
{
	char host[INET6_ADDRSTRLEN] = "";

	uv_ip_name((const struct sockaddr *)from, host, sizeof(host));
	fp_commit_buffer_reject(datagrams->commit_buffer, cause, host);
}

static void take_batch(struct fp_datagrams *datagrams, struct fp_bytes bytes,
                       const struct fp_chunk *last, const struct sockaddr_storage *from)
{
	struct fp_commit_buffer *commit_buffer = datagrams->commit_buffer;
	struct fp_batch batch;
	enum fp_status status = fp_batch_next(&bytes, &batch);

	if (status == FP_OK &&
	    (bytes.size > 0 || batch.sender.id != last->sender || !last->sender)) {
		status = FP_CORRUPT;
	}
	if (status != FP_OK) {
		reject(datagrams, fp_rejection_of(status), from);
		return;
	}
	if (datagrams->sealed && last->sent_unix_s <= commit_buffer->stats.replay_floor_unix_s &&
	    fp_delivery_stats_find(&commit_buffer->stats, last->sender) == NULL) {
		reject(datagrams, FP_REJECTED_REPLAYED, from);
		return;
	}
	struct fp_agent_stats *agent_stats = fp_commit_buffer_agent(commit_buffer, &batch.sender);
	if (agent_stats != NULL) {
		agent_stats->udp = true;
		if (datagrams->sealed) {
			agent_stats->stamp_unix_s =
				FP_MAX(agent_stats->stamp_unix_s, last->sent_unix_s);
		}
		fp_killed_add_batch(commit_buffer, &datagrams->presumed_kills, agent_stats, &batch);
		agent_stats->busy_workers =
			fp_running_table_has(&commit_buffer->running, agent_stats->id);
		agent_stats->is_idle = batch.inflated_size == 0 && agent_stats->busy_workers == 0;
	}
}

static bool receive(struct fp_datagrams *datagrams)
{
	static const enum fp_rejection causes[] = {
		[FP_DATAGRAM_FOREIGN] = FP_REJECTED_NOT_A_BATCH,
		[FP_DATAGRAM_NEWER] = FP_REJECTED_NEWER_FORMAT,
		[FP_DATAGRAM_MALFORMED] = FP_REJECTED_CORRUPT,
		[FP_DATAGRAM_WRONG_SECRET] = FP_REJECTED_WRONG_SECRET,
	};
	uint8_t datagram[FP_DATAGRAM_BYTES + 1]; /* so that one too long is seen to be */
	struct sockaddr_storage from = {0};
	socklen_t from_size = sizeof(from);
	struct fp_chunk chunk;
	ssize_t size = recvfrom(datagrams->fd, datagram, sizeof(datagram), 0,
	                        (struct sockaddr *)&from, &from_size);

	if (size < 0) {
		return false;
	}
	enum fp_datagram_verdict verdict = fp_datagram_decode(
		&chunk, datagrams->sealed ? &datagrams->key : NULL, datagram, (size_t)size);
	if (verdict != FP_DATAGRAM_OK) {
		reject(datagrams, causes[verdict], &from);
		return true;
	}
	struct fp_bytes batch =
		fp_reassembly_add(&datagrams->reassembly, &chunk, uv_now(datagrams->poll.loop));
	if (batch.size > 0) {
		take_batch(datagrams, batch, &chunk, &from);
	}
	return true;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
	struct fp_datagrams *datagrams = poll->data;

	(void)status;
	(void)events;
	uv_mutex_lock(&datagrams->commit_buffer->lock);
	for (int i = 0; i < DATAGRAMS_AT_ONCE && receive(datagrams); i++) {
	}
	if (fp_commit_buffer_is_full(datagrams->commit_buffer)) {
		uv_poll_stop(poll);
		datagrams->reading_seconds = 0;
	}
	uv_mutex_unlock(&datagrams->commit_buffer->lock);
}

static bool is_loopback(const struct sockaddr_storage *address)
{
	char host[INET6_ADDRSTRLEN] = "";

	uv_ip_name((const struct sockaddr *)address, host, sizeof(host));
	return fp_address_is_loopback(host);
}

static bool bind_to(struct fp_datagrams *datagrams, const char *text, struct fp_error *error)
{
	struct sockaddr_storage address = {0};
	socklen_t size = sizeof(address);
	int wanted = RECEIVE_BUFFER_BYTES;

	if (!fp_address_resolve(text, &address, error)) {
		return false;
	}
	if (!datagrams->sealed && !is_loopback(&address)) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "UDP on %s is open to the network: set FLEETPROF_SECRET, and the "
		                  "same profiler.secret for the agents",
		                  text);
	}
	int fd = datagrams->fd =
		socket(address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &wanted, sizeof(wanted)) != 0 ||
	    bind(fd, (struct sockaddr *)&address, size) != 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
		return fp_fail(error, "cannot listen for UDP on %s: %s", text, strerror(errno));
	}
	datagrams->port =
		ntohs(address.ss_family == AF_INET ? ((struct sockaddr_in *)&address)->sin_port
	                                           : ((struct sockaddr_in6 *)&address)->sin6_port);
	return true;
}

struct fp_datagrams *fp_datagrams_open(uv_loop_t *loop, const char *address, const char *secret,
                                       struct fp_commit_buffer *commit_buffer,
                                       struct fp_error *error)
{
	struct fp_datagrams *datagrams = calloc(1, sizeof(*datagrams));

	if (datagrams == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot listen for UDP");
		return NULL;
	}
	datagrams->fd = -1;
	datagrams->commit_buffer = commit_buffer;
	datagrams->sealed =
		secret != NULL && fp_key_derive(&datagrams->key, secret, FP_DATAGRAM_KEY_USE);
	if (!bind_to(datagrams, address, error) ||
	    (uv_poll_init(loop, &datagrams->poll, datagrams->fd) != 0 &&
	     !fp_check(error, FP_NO_MEMORY, "cannot listen for UDP"))) {
		close(datagrams->fd);
		free(datagrams);
		return NULL;
	}
	datagrams->poll.data = datagrams;
	fp_datagrams_resume(datagrams);
	return datagrams;
}

static void on_closed(uv_handle_t *handle)
{
	struct fp_datagrams *datagrams = handle->data;

	close(datagrams->fd);
	fp_reassembly_finish(&datagrams->reassembly);
	free(datagrams);
}

void fp_datagrams_close(struct fp_datagrams *datagrams)
{
	for (int i = 0; i < DATAGRAMS_AT_CLOSE && receive(datagrams); i++) {
	}
	uv_close((uv_handle_t *)&datagrams->poll, on_closed);
}

uint16_t fp_datagrams_port(const struct fp_datagrams *datagrams)
{
	return datagrams->port;
}

void fp_datagrams_resume(struct fp_datagrams *datagrams)
{
	if (!uv_is_active((uv_handle_t *)&datagrams->poll) &&
	    !fp_commit_buffer_is_full(datagrams->commit_buffer)) {
		uv_poll_start(&datagrams->poll, UV_READABLE, on_readable);
	}
}

void fp_datagrams_maintain(struct fp_datagrams *datagrams)
{
	fp_reassembly_expire(&datagrams->reassembly, uv_now(datagrams->poll.loop));
	/* Silence means nothing until we have been listening for a while. */
	datagrams->reading_seconds += uv_is_active((uv_handle_t *)&datagrams->poll) != 0;
	if (datagrams->reading_seconds > CATCH_UP_SECONDS) {
		fp_killed_presume(datagrams->commit_buffer, &datagrams->presumed_kills);
	}
}
