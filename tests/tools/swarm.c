/*
 * Plays many workers at once against a collector's socket, with real recorded profiles.
 *
 * Usage: swarm SOCKET RECORDING WORKERS REQUESTS_IN_BATCH REQUESTS [REQUESTS_PER_SECOND]
 *
 * With no rate it waits for the collector, and every request is different. With one it keeps that
 * pace and, as an agent does, drops and counts what does not fit. Everything is compressed before
 * it prints "ready"; at the end it prints the seconds for which it offered requests.
 */
#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>
#include <xxhash.h>

#include "proto/batch.h"
#include "server/base/file.h"
#include "server/base/units.h"

#define HOSTS 50
#define ROUTES 200
#define PACED_BODIES 2000
#define PACED_SOCKET_BYTES 8192 /* thousands of default buffers would hold a gigabyte */

struct worker {
	int fd;
	struct fp_sender sender;
	struct fp_buffer unsent;
};

struct body {
	struct fp_buffer bytes;
	struct fp_batch batch;
};

static struct fp_codec codec;

static void need(bool done, const char *what)
{
	if (!done) {
		fprintf(stderr, "swarm: cannot %s (%s)\n", what, strerror(errno));
		exit(1);
	}
}

static enum fp_status keep_record(void *records, const struct fp_profile *profile,
                                  struct fp_bytes record)
{
	(void)profile;
	fp_write(records, record.data, record.size);
	return FP_OK;
}

static void relabel(struct fp_profile *profile, const char *key, const char *value)
{
	for (uint32_t i = 0; i < profile->label_count; i++) {
		if (strcmp(profile->labels[i].key, key) == 0) {
			profile->labels[i].value = value;
		}
	}
}

/* The next recorded requests, as if they had just happened on one of many hosts and routes. */
static void make_body(struct body *body, struct fp_bytes recording, size_t requests, size_t number)
{
	static struct fp_decoder decoder;
	static struct fp_bytes rest;
	static unsigned seed;
	struct fp_profile *profile = &decoder.profile;
	struct fp_buffer records = {0};
	char host[16];
	char route[16];

	snprintf(host, sizeof(host), "web-%zu", number % HOSTS);
	for (size_t i = 0; i < requests; i++) {
		struct fp_bytes record;
		rest = rest.size > 0 ? rest : recording;
		need(fp_record_next(&rest, &record) == FP_OK &&
		             fp_record_decode(&decoder, record) == FP_OK,
		     "decode the recording");
		snprintf(route, sizeof(route), "/page-%d", rand_r(&seed) % ROUTES);
		relabel(profile, "host", host);
		relabel(profile, "route", route);
		randombytes_buf(profile->id, sizeof(profile->id));
		profile->start_unix_us = fp_now_unix_us();
		need(fp_record_encode(profile, &records) == FP_OK, "encode a record");
	}
	struct fp_bytes bytes = {records.data, records.size};
	need(fp_batch_encode(&codec, NULL, bytes, &body->bytes) == FP_OK, "encode a batch");
	body->bytes.data = realloc(body->bytes.data, body->bytes.size);
	bytes = (struct fp_bytes){body->bytes.data, body->bytes.size};
	need(fp_batch_next(&bytes, &body->batch) == FP_OK, "read a batch");
	fp_buffer_finish(&records);
}

/* Puts what is already compressed behind this worker's header: see docs/formats.md. */
static void queue(struct worker *worker, const struct fp_batch *body)
{
	struct fp_buffer *out = &worker->unsent;

	worker->sender.sequence++;
	need(fp_batch_encode(&codec, &worker->sender, (struct fp_bytes){0}, out) == FP_OK,
	     "encode");
	if (body != NULL) {
		out->size -= 1 + sizeof(uint64_t); /* an inflated size of 0, and the checksum */
		fp_write_varint(out, body->inflated_size);
		fp_write(out, body->packed.data, body->packed.size);
		struct fp_buffer size = fp_buffer_fixed(out->data + 8, sizeof(uint32_t));
		fp_write_u32(&size, (uint32_t)(out->size + sizeof(uint64_t)));
		fp_write_u64(out, XXH3_64bits(out->data, out->size));
	}
}

/* True once nothing is left. */
static bool flush(struct worker *worker, int flags)
{
	struct fp_buffer *unsent = &worker->unsent;

	while (unsent->size > 0) {
		ssize_t sent = send(worker->fd, unsent->data, unsent->size, flags | MSG_NOSIGNAL);
		if (sent < 0) {
			need(errno == EAGAIN, "send");
			return false;
		}
		unsent->size -= (size_t)sent;
		memmove(unsent->data, unsent->data + sent, unsent->size);
	}
	return true;
}

static void join(struct worker *worker, const char *path, bool paced)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int buffer_bytes = PACED_SOCKET_BYTES;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	worker->fd = socket(AF_UNIX, SOCK_STREAM, 0);
	need(connect(worker->fd, (struct sockaddr *)&address, sizeof(address)) == 0, "connect");
	if (paced) {
		setsockopt(worker->fd, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof(buffer_bytes));
	}
	worker->sender = (struct fp_sender){
		.labels = {{"app", "swarm"}, {"host", "web"}, {"release", "v1"}},
		.label_count = 3,
	};
	randombytes_buf(&worker->sender.id, sizeof(worker->sender.id));
	queue(worker, NULL);
	flush(worker, 0);
}

static void offer(struct worker *worker, const struct fp_batch *body, size_t requests, int flags)
{
	worker->sender.finished += requests;
	if (flush(worker, flags)) {
		worker->sender.requests = requests;
		queue(worker, body);
		flush(worker, flags);
	} else {
		worker->sender.dropped[FP_DROP_OUTBOX_FULL] += requests;
	}
}

static void leave(struct worker *worker)
{
	flush(worker, 0);
	worker->sender.requests = 0;
	worker->sender.goodbye = true;
	queue(worker, NULL);
	flush(worker, 0);
	close(worker->fd);
}

static struct fp_bytes read_recording(const char *path)
{
	static struct fp_buffer records;
	struct fp_buffer file = {0};
	struct fp_decoder decoder = {0};
	struct fp_error error;

	need(fp_file_read(path, SIZE_MAX / 2, &file, &error), "read the recording");
	struct fp_bytes batches = {file.data, file.size};
	need(fp_batch_visit(&codec, &decoder, batches, keep_record, &records) == FP_OK &&
	             records.size > 0,
	     "find profiles in the recording");
	fp_decoder_finish(&decoder);
	fp_buffer_finish(&file);
	return (struct fp_bytes){records.data, records.size};
}

int main(int argc, char **argv)
{
	static struct worker *workers;
	static struct body *bodies;
	struct rlimit descriptors;

	need(argc >= 6 && sodium_init() >= 0 && getrlimit(RLIMIT_NOFILE, &descriptors) == 0,
	     "start");
	descriptors.rlim_cur = descriptors.rlim_max;
	setrlimit(RLIMIT_NOFILE, &descriptors);
	struct fp_bytes recording = read_recording(argv[2]);
	size_t worker_count = FP_MAX(strtoul(argv[3], NULL, 10), 1);
	size_t in_batch = FP_MAX(strtoul(argv[4], NULL, 10), 1);
	size_t batches = FP_MAX(strtoul(argv[5], NULL, 10) / in_batch, 1);
	double rate = argc > 6 ? strtod(argv[6], NULL) : 0;
	size_t body_count = rate > 0 ? PACED_BODIES : batches;

	workers = calloc(worker_count, sizeof(*workers));
	bodies = calloc(body_count, sizeof(*bodies));
	need(workers != NULL && bodies != NULL, "allocate");
	for (size_t i = 0; i < body_count; i++) {
		make_body(&bodies[i], recording, in_batch, i);
	}
	for (size_t i = 0; i < worker_count; i++) {
		join(&workers[i], argv[1], rate > 0);
	}
	puts("ready");
	fflush(stdout);

	uint64_t began_ns = uv_hrtime();
	for (size_t i = 0; i < batches; i++) {
		while (rate > 0 &&
		       (double)(uv_hrtime() - began_ns) < 1e9 * (double)(i * in_batch) / rate) {
			usleep(1000);
		}
		offer(&workers[i % worker_count], &bodies[i % body_count].batch, in_batch,
		      rate > 0 ? MSG_DONTWAIT : 0);
	}
	double seconds = (double)(uv_hrtime() - began_ns) / 1e9;
	for (size_t i = 0; i < worker_count; i++) {
		leave(&workers[i]);
	}
	printf("%.3f\n", seconds);
	return 0;
}
