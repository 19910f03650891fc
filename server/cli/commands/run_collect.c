#include "server/cli/commands/run_collect.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "proto/batch.h"
#include "server/analysis/merge_set.h"
#include "server/cli/capture.h"

#define READ_BYTES (256U << 10)
#define GRACE_MS 1000 /* for processes that are still running when the command has ended */
/* Later jobs are merged by route, which bounds memory and keeps the file fit for one upload. */
#define MOST_SINGLE_JOBS (FP_MAX_UPLOAD_PROFILES / 2)
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALLED 128

static const int passed_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};

/* The loop's `data`. */
struct collector {
	struct fp_collected *collected;
	enum fp_kind kind;
	enum fp_status status;
	struct fp_codec codec, job_codec;
	struct fp_decoder decoder;
	uint64_t jobs;
	struct fp_merge_set later_jobs;
	uint32_t connections;
	bool has_exited, is_out_of_time;

	uv_loop_t loop;
	uv_pipe_t listener;
	uv_process_t process;
	uv_timer_t grace;
	uv_signal_t signals[FP_COUNT_OF(passed_signals)];
};

/* Its pipe's `data`; no other handle has any. */
struct connection {
	uv_pipe_t pipe;
	struct fp_buffer bytes;
	uint64_t dropped;
	bool said_goodbye;
};

static enum fp_status add_profile(void *context, const struct fp_profile *profile,
                                  struct fp_bytes record)
{
	struct collector *collector = context;
	struct fp_collected *collected = collector->collected;

	if (profile->kind != collector->kind) {
		return FP_OK;
	}
	/* Of several processes' heaps, the largest is kept. */
	if (profile->kind == FP_KIND_HEAP) {
		if (profile->counters[FP_COUNTER_HEAP_BYTES] <
		    collected->merged.profile.counters[FP_COUNTER_HEAP_BYTES]) {
			return FP_OK;
		}
		fp_builder_finish(&collected->merged);
		return fp_builder_merge(&collected->merged, profile);
	}
	collected->peak_bytes =
		FP_MAX(collected->peak_bytes, profile->counters[FP_COUNTER_PEAK_BYTES]);
	collected->has_failure |= profile->counters[FP_COUNTER_ERRORS] > 0;
	if (strcmp(fp_label_find(profile->labels, profile->label_count, "type"), "job") == 0) {
		return collector->jobs++ < MOST_SINGLE_JOBS
		               ? fp_batch_encode(&collector->job_codec, NULL, record,
		                                 &collected->batches)
		               : fp_merge_set_add(&collector->later_jobs, profile);
	}
	return fp_builder_merge(&collected->merged, profile);
}

static enum fp_status take_batches(struct collector *collector, struct connection *connection)
{
	struct fp_bytes rest = {connection->bytes.data, connection->bytes.size};
	struct fp_batch batch;
	enum fp_status status = FP_OK;

	while (status == FP_OK && (status = fp_batch_next(&rest, &batch)) == FP_OK) {
		connection->said_goodbye = batch.sender.goodbye;
		connection->dropped = 0;
		for (int cause = 0; cause < FP_DROP_CAUSE_COUNT; cause++) {
			connection->dropped += batch.sender.dropped[cause];
		}
		status = fp_batch_visit(&collector->codec, &collector->decoder, batch.bytes,
		                        add_profile, collector);
	}
	if (rest.size < connection->bytes.size) {
		memmove(connection->bytes.data, rest.data, rest.size);
		connection->bytes.size = rest.size;
	}
	return status == FP_CUT_OFF ? FP_OK : status;
}

static void on_close(uv_handle_t *handle)
{
	struct collector *collector = handle->loop->data;
	struct connection *connection = handle->data;

	if (connection != NULL) {
		collector->connections--;
		collector->collected->processes++;
		collector->collected->unfinished += !connection->said_goodbye;
		collector->collected->dropped += connection->dropped;
		fp_buffer_finish(&connection->bytes);
		free(connection);
	}
}

static void close_handle(uv_handle_t *handle, void *context)
{
	(void)context;
	if (!uv_is_closing(handle)) {
		uv_close(handle, on_close);
	}
}

static void give_room(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
	struct connection *connection = handle->data;

	(void)suggested;
	*room = uv_buf_init(fp_buffer_reserve(&connection->bytes, READ_BYTES), READ_BYTES);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *room)
{
	struct collector *collector = stream->loop->data;
	struct connection *connection = stream->data;
	enum fp_status status = size == UV_ENOBUFS ? FP_NO_MEMORY : FP_OK;

	(void)room;
	if (size > 0) {
		connection->bytes.size += (size_t)size;
		status = take_batches(collector, connection);
	}
	collector->status = status != FP_OK ? status : collector->status;
	if (size < 0 || status != FP_OK) {
		close_handle((uv_handle_t *)stream, NULL);
	}
}

static void on_connection(uv_stream_t *listener, int status)
{
	struct collector *collector = listener->loop->data;
	struct connection *connection = status == 0 ? calloc(1, sizeof(*connection)) : NULL;

	if (connection == NULL) {
		collector->status = FP_NO_MEMORY;
		return;
	}
	uv_pipe_init(listener->loop, &connection->pipe, false);
	connection->pipe.data = connection;
	collector->connections++;
	if (uv_accept(listener, (uv_stream_t *)&connection->pipe) != 0 ||
	    uv_read_start((uv_stream_t *)&connection->pipe, give_room, on_read) != 0) {
		close_handle((uv_handle_t *)&connection->pipe, NULL);
	}
}

static void on_grace_over(uv_timer_t *timer)
{
	((struct collector *)timer->loop->data)->is_out_of_time = true;
	uv_stop(timer->loop);
}

static void on_command_exit(uv_process_t *process, int64_t status, int signal_number)
{
	struct collector *collector = process->loop->data;

	collector->collected->exit_status =
		signal_number != 0 ? EXIT_SIGNALLED + signal_number : (int)status;
	collector->collected->was_killed = signal_number != 0;
	collector->has_exited = true;
	uv_update_time(process->loop);
	uv_timer_start(&collector->grace, on_grace_over, GRACE_MS, 0);
}

static bool is_in_foreground(void)
{
	int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
	bool is_foreground = terminal >= 0 && tcgetpgrp(terminal) == getpgrp();

	if (terminal >= 0) {
		close(terminal);
	}
	return is_foreground;
}

static void on_signal(uv_signal_t *handle, int number)
{
	struct collector *collector = handle->loop->data;
	bool from_keyboard = (number == SIGINT || number == SIGQUIT) && is_in_foreground();

	/* The terminal has told the command already, and a second Ctrl-C often means "at once". */
	if (!from_keyboard && !collector->has_exited) {
		uv_process_kill(&collector->process, number);
	}
}

/*
 * Under nohup the command must go on ignoring SIGHUP, but libuv resets every signal in a child.
 * So a shell ignores it again, and then becomes the command.
 */
static char **keep_ignoring_hangups(char **argv, struct fp_words *words)
{
	static const char *const shell[] = {"/bin/sh", "-c", "trap '' HUP; exec \"$@\"",
	                                    "fleetprof", NULL};

	fp_words_add_all(words, shell);
	fp_words_add_all(words, (const char *const *)argv);
	return fp_words_end(words);
}

static bool start(struct collector *collector, char **argv, const char *socket, int output,
                  struct fp_error *error)
{
	uv_stdio_container_t streams[3];
	uv_process_options_t options = {
		.file = argv[0],
		.args = argv,
		.exit_cb = on_command_exit,
		.stdio = streams,
		.stdio_count = FP_COUNT_OF(streams),
	};

	for (int i = 0; i < options.stdio_count; i++) {
		streams[i] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = i};
	}
	streams[STDOUT_FILENO].data.fd = output;
	uv_timer_init(&collector->loop, &collector->grace);
	uv_pipe_init(&collector->loop, &collector->listener, false);

	int result = uv_pipe_bind(&collector->listener, socket);
	if (result == 0) {
		result = uv_listen((uv_stream_t *)&collector->listener, SOMAXCONN, on_connection);
	}
	if (result != 0) {
		return fp_fail(error, "cannot listen on %s: %s", socket, uv_strerror(result));
	}
	for (size_t i = 0; i < FP_COUNT_OF(passed_signals); i++) {
		uv_signal_init(&collector->loop, &collector->signals[i]);
		uv_signal_start(&collector->signals[i], on_signal, passed_signals[i]);
	}
	result = uv_spawn(&collector->loop, &collector->process, &options);
	if (result != 0) {
		collector->collected->exit_status =
			result == UV_ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
		return fp_fail(error, "cannot run %s: %s", argv[0], uv_strerror(result));
	}
	return true;
}

static void wait_for_all(struct collector *collector)
{
	while (!collector->has_exited) {
		uv_run(&collector->loop, UV_RUN_ONCE);
	}
	/* A process may have come and gone since the last turn, with its connection still waiting.
	 */
	for (uint32_t seen = UINT32_MAX; seen != collector->collected->processes;) {
		seen = collector->collected->processes;
		uv_run(&collector->loop, UV_RUN_NOWAIT);
		while (collector->connections > 0 && !collector->is_out_of_time) {
			uv_run(&collector->loop, UV_RUN_ONCE);
		}
	}
}

bool fp_collect(char **argv, const char *socket, enum fp_kind kind, int output,
                struct fp_collected *collected, struct fp_error *error)
{
	struct collector collector = {
		.collected = collected, .kind = kind, .later_jobs.by_route = true};
	int result = uv_loop_init(&collector.loop);

	*collected = (struct fp_collected){0};
	if (result != 0) {
		return fp_fail(error, "cannot start an event loop: %s", uv_strerror(result));
	}
	collector.loop.data = &collector;

	struct fp_words words = {0};
	const sighandler_t on_hangup = signal(SIGHUP, SIG_IGN);
	if (on_hangup == SIG_IGN) {
		argv = keep_ignoring_hangups(argv, &words);
	}
	bool ok = argv != NULL ? start(&collector, argv, socket, output, error)
	                       : fp_fail(error, "out of memory");
	fp_array_finish(&words);
	if (ok) {
		wait_for_all(&collector);
		ok = fp_check(error, collector.status, "cannot read what PHP sent");
	}
	uv_walk(&collector.loop, close_handle, NULL);
	while (uv_run(&collector.loop, UV_RUN_DEFAULT) != 0) {
	}
	uv_loop_close(&collector.loop);
	signal(SIGHUP, on_hangup);
	for (uint32_t i = 0; ok && i < collector.later_jobs.part_count; i++) {
		const struct fp_profile *route = &collector.later_jobs.parts[i].profile;
		ok = fp_check(error, fp_batch_encode_profile(route, &collected->batches),
		              "cannot keep the profile");
	}
	fp_merge_set_finish(&collector.later_jobs);
	fp_decoder_finish(&collector.decoder);
	fp_codec_finish(&collector.codec);
	fp_codec_finish(&collector.job_codec);
	return ok;
}
