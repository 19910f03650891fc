#include "server/http/audit_log.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/text.h"
#include "server/base/log.h"
#include "server/store/rows.h"

/*
 * A key is the prefix, the period, the time and a random number. The time counts down, so the
 * newest comes first. A reader takes one period at a time, and stops when it has enough.
 */
#define PERIOD_FORMAT "change/%05" PRId64 "/"
#define PERIOD_US (10 * FP_DAY_US)
#define KEY_BYTES 80
#define REMOVED_UNIX_S 1

enum field {
	TOKEN,
	USER,
	APP,
	ACTION,
	PARAMETERS,
	FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {"token", "user", "app", "action",
                                                     "parameters"};

struct entry {
	int64_t unix_us;
	bool failed;
	const char *fields[FIELD_COUNT];
};

/* As `key=value key=value`, with the text of `q` as it is. */
static void write_parameters(const struct fp_http_call *call, struct fp_buffer *out)
{
	struct fp_buffer all = {0};

	for (size_t i = 0; i < call->parameter_count; i++) {
		const struct fp_parameter *parameter = &call->parameters[i];
		const char *quote = strchr(parameter->value, ' ') != NULL ? "\"" : "";
		fp_write_text(&all, i > 0 ? " " : "");
		if (strcmp(parameter->key, "q") == 0) {
			fp_write_text(&all, parameter->value);
		} else {
			fp_write_format(&all, "%s=%s%s%s", parameter->key, quote, parameter->value,
			                quote);
		}
	}
	const char *text = fp_buffer_string(&all);
	out->failed |= text == NULL;
	if (text != NULL) {
		fp_text_write_printable(out, text, all.size, FP_MAX_AUDIT_TEXT_BYTES);
	}
	fp_buffer_finish(&all);
}

static bool store(struct fp_http_call *call, const char *key, const struct entry *entry,
                  int64_t expires_unix_s, struct fp_error *error)
{
	struct fp_buffer value = {0};

	fp_write_u64(&value, (uint64_t)entry->unix_us);
	fp_write_u8(&value, entry->failed);
	for (enum field field = 0; field < FIELD_COUNT; field++) {
		fp_write_string(&value, entry->fields[field]);
	}
	const struct fp_state state = {key, {value.data, value.size}, expires_unix_s};
	const bool ok = fp_check_buffer(error, &value) &&
	                fp_journal_put_states(call->http->config.journal, &state, 1, error);
	fp_buffer_finish(&value);
	return ok;
}

static bool run_logged(struct fp_http_call *call, struct entry *entry,
                       bool (*run)(struct fp_http_call *))
{
	const int64_t expires_unix_s =
		(entry->unix_us + FP_MAX_AUDIT_AGE_S * FP_SECOND_US) / FP_SECOND_US;
	struct fp_error error;
	char key[KEY_BYTES];

	snprintf(key, sizeof(key), PERIOD_FORMAT "%016" PRIx64 "/%016" PRIx64,
	         entry->unix_us / PERIOD_US, ~(uint64_t)entry->unix_us, fp_random_id());
	if (!store(call, key, entry, expires_unix_s, &call->error)) {
		return false;
	}
	if (run(call)) {
		fp_log(FP_LOG_INFO, "%s%s%s: %s %s", entry->fields[USER],
		       *entry->fields[USER] != '\0' ? " through " : "", entry->fields[TOKEN],
		       entry->fields[ACTION], entry->fields[PARAMETERS]);
		return true;
	}
	entry->failed = call->status == 0 && (call->error.fault == FP_FAULT_OURS ||
	                                      call->error.fault == FP_FAULT_TRY_LATER);
	if (!store(call, key, entry, entry->failed ? expires_unix_s : REMOVED_UNIX_S, &error)) {
		fp_log(FP_LOG_WARNING, "the audit log does not show that a change failed: %s",
		       error.message);
	}
	return false;
}

bool fp_audit_log_run(struct fp_http_call *call, const char *action,
                      bool (*run)(struct fp_http_call *))
{
	const struct fp_caller *caller = &call->caller;
	struct fp_buffer parameters = {0};

	write_parameters(call, &parameters);
	struct entry entry = {
		.unix_us = fp_now_unix_us(),
		.fields = {caller->name, caller->user, caller->app, action,
	                   fp_buffer_string(&parameters)},
	};
	const bool ok = fp_check_buffer(&call->error, &parameters) && run_logged(call, &entry, run);
	fp_buffer_finish(&parameters);
	return ok;
}

struct listing {
	const char *app;
	size_t room;
	cJSON *list;
};

static bool list_entry(void *context, const struct fp_state *state)
{
	struct listing *listing = context;
	struct fp_reader in = {.at = state->value.data, .left = state->value.size};
	struct entry entry;

	if (listing->room == 0) {
		return true;
	}
	entry.unix_us = (int64_t)fp_read_u64(&in);
	entry.failed = fp_read_u8(&in) != 0;
	for (enum field field = 0; field < FIELD_COUNT; field++) {
		entry.fields[field] = fp_read_string(&in, FP_MAX_AUDIT_TEXT_BYTES);
	}
	if (in.failed) {
		fp_log(FP_LOG_WARNING, "the audit log leaves out %s, which can't be read",
		       state->key);
	} else if (*listing->app == '\0' || strcmp(listing->app, entry.fields[APP]) == 0) {
		cJSON *row = fp_cjson_append(listing->list, cJSON_CreateObject());
		fp_cjson_add_time(row, "time", entry.unix_us);
		for (enum field field = 0; field < FIELD_COUNT; field++) {
			fp_cjson_add_text(row, field_names[field], entry.fields[field]);
		}
		cJSON_AddBoolToObject(row, "failed", entry.failed);
		listing->room--;
	}
	return true;
}

bool fp_audit_log_list(struct fp_http_call *call, size_t limit, cJSON *list)
{
	struct listing listing = {fp_http_call_app(call), limit, list};
	const int64_t now_unix_us = fp_now_unix_us();
	const int64_t oldest = (now_unix_us - FP_MAX_AUDIT_AGE_S * FP_SECOND_US) / PERIOD_US;
	bool ok = true;

	/* Another collector's clock may be ahead. */
	for (int64_t period = (now_unix_us + FP_HOUR_US) / PERIOD_US;
	     ok && period >= oldest && listing.room > 0; period--) {
		char prefix[KEY_BYTES];
		snprintf(prefix, sizeof(prefix), PERIOD_FORMAT, period);
		ok = fp_http_call_read_states(call, prefix, list_entry, &listing);
	}
	return ok;
}
