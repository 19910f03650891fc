/* Spans for what PHP itself waits on: the programs that it runs, mail(), and a session's lock. */
#include "agent/php/spans/spans.h"

#include <php_globals.h>

#include "agent/core/path.h"
#include "agent/core/program.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"

static struct fp_bytes base_name(struct fp_bytes path)
{
	const uint8_t *slash = memrchr(path.data, '/', path.size);

	return slash != NULL ? fp_bytes_between(slash + 1, path.data + path.size) : path;
}

/* proc_open() also takes a list of the program and its arguments. */
static struct fp_bytes program_path(const zval *command)
{
	if (fp_peek_is(command, IS_ARRAY)) {
		zval *first;
		ZEND_HASH_FOREACH_VAL(Z_ARRVAL_P(command), first)
		{
			ZVAL_DEREF(first);
			return fp_spans_bytes(fp_peek_string(first));
		}
		ZEND_HASH_FOREACH_END();
	}
	return fp_program_of((const char *)fp_spans_bytes(fp_peek_string(command)).data);
}

static struct fp_span_ref record_program(const struct fp_probed_call *call)
{
	const struct fp_bytes path = program_path(fp_peek_argument(call->frame, 1));
	const struct fp_bytes name = base_name(path);
	const char *php = PG(php_binary);
	struct fp_span_run run = {.kind = FP_SPAN_COMMAND, .text = fp_bytes_of("{program}")};

	if (php != NULL && path.size == strlen(php) && memcmp(path.data, php, path.size) == 0) {
		run.text = fp_bytes_of("php");
	} else if (fp_path_is_own_program(name, fp_vocabulary_of(call->worker))) {
		run.text = name;
	}
	return fp_spans_record_call(call, run);
}

static void run_program(const struct fp_probed_call *call)
{
	if (fp_spans_are_recorded(call->worker)) {
		record_program(call);
	}
}

static void open_process(const struct fp_probed_call *call)
{
	struct fp_open_run *processes = call->worker->drivers.processes;
	struct fp_open_run *oldest = processes;

	if (!fp_spans_are_recorded(call->worker)) {
		return;
	}
	const struct fp_span_ref run = record_program(call);
	for (size_t i = 1; i < FP_MAX_OPEN_PROCESSES; i++) {
		oldest = processes[i].since.monotonic_ns < oldest->since.monotonic_ns
		                 ? &processes[i]
		                 : oldest;
	}
	if (Z_TYPE_P(call->result) == IS_RESOURCE) {
		*oldest = (struct fp_open_run){run, call->end,
		                               .resource = Z_RES_HANDLE_P(call->result)};
	}
}

static void close_process(const struct fp_probed_call *call)
{
	const zval *process = fp_peek_argument(call->frame, 1);

	if (!fp_spans_are_recorded(call->worker) || !fp_peek_is(process, IS_RESOURCE)) {
		return;
	}
	for (size_t i = 0; i < FP_MAX_OPEN_PROCESSES; i++) {
		struct fp_open_run *open = &call->worker->drivers.processes[i];
		if (open->resource == Z_RES_HANDLE_P(process)) {
			fp_spans_extend(call->worker, &open->run, open->since, call->end);
			*open = (struct fp_open_run){0};
		}
	}
}

static void fixed_text(const struct fp_probed_call *call)
{
	if (fp_spans_are_recorded(call->worker)) {
		fp_spans_record_call(call,
		                     (struct fp_span_run){.kind = call->probe->kind,
		                                          .text = fp_bytes_of(call->probe->text)});
	}
}

void fp_spans_install_system(void)
{
	static const struct fp_probe probes[] = {
		{.name = "exec", .notice = run_program, .sees_start = true},
		{.name = "system", .notice = run_program, .sees_start = true},
		{.name = "passthru", .notice = run_program, .sees_start = true},
		{.name = "shell_exec", .notice = run_program, .sees_start = true},
		{.name = "popen", .notice = open_process},
		{.name = "proc_open", .notice = open_process},
		{.name = "pclose", .notice = close_process},
		{.name = "proc_close", .notice = close_process},
		{.name = "mail", .notice = fixed_text, .kind = FP_SPAN_MAIL, .text = "mail"},
		{.name = "mb_send_mail",
	         .notice = fixed_text,
	         .kind = FP_SPAN_MAIL,
	         .text = "mail"},
		/* It waits for the lock as it reads the session, whichever handler keeps that. */
		{.name = "session_start",
	         .notice = fixed_text,
	         .kind = FP_SPAN_SESSION,
	         .text = "session_start"},
	};

	fp_spans_wrap(probes, FP_COUNT_OF(probes));
}
