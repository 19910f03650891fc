#include "server/store/selection.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "proto/text.h"
#include "proto/words.h"

#define ALL_KINDS (FP_BIT(FP_KIND_COUNT) - 1)
#define DIGITS "0123456789"
#define SPACES " \t\r\n"
#define refuse(error, ...) fp_fail_as(error, FP_FAULT_INPUT, __VA_ARGS__)

void fp_selection_init(struct fp_selection *selection, int64_t now_unix_us)
{
	*selection = (struct fp_selection){
		.kinds = ALL_KINDS, .max_ns = INFINITY, .now_unix_us = now_unix_us};
}

void fp_selection_confine(struct fp_selection *selection, const char *app)
{
	(void)snprintf(selection->only_app, sizeof(selection->only_app), "%s", app);
}

static bool is_confined_by(const struct fp_selection *selection, const char *key)
{
	return *selection->only_app != '\0' && strcmp(key, "app") == 0;
}

/* Reads ".123456", if it is there, as microseconds. */
static const char *read_fraction(const char *text, int64_t *unix_us)
{
	if (text[0] != '.' || !isdigit((unsigned char)text[1])) {
		return text;
	}
	text++;
	for (int64_t unit = FP_SECOND_US / 10; isdigit((unsigned char)*text); unit /= 10) {
		*unix_us += (*text++ - '0') * unit;
	}
	return text;
}

/* RFC 3339, or a date alone. A space may stand for the `+` of an offset, as URLs make it. */
static bool parse_date(const char *text, int64_t *unix_us)
{
	struct tm date = {0};
	const char *at = strptime(text, "%Y-%m-%d", &date);
	if (at != NULL && *at != '\0') {
		at = strchr("Tt ", *at) != NULL ? strptime(at + 1, "%H:%M:%S", &date) : NULL;
	}
	if (at == NULL) {
		return false;
	}
	int month = date.tm_mon;
	*unix_us = timegm(&date) * FP_SECOND_US;
	at = read_fraction(at, unix_us);
	if (*at == '+' || *at == ' ' || *at == '-') {
		struct tm offset = {0};
		int sign = *at == '-' ? -1 : 1;
		at = strptime(at + 1, "%H:%M", &offset);
		*unix_us -= sign * (offset.tm_hour * FP_HOUR_US + offset.tm_min * FP_MINUTE_US);
	} else if (*at == 'Z' || *at == 'z') {
		at++;
	}
	return at != NULL && *at == '\0' && date.tm_mon == month;
}

static bool parse_time(const char *key, const char *text, int64_t now_unix_us, int64_t *unix_us,
                       bool *relative, struct fp_error *error)
{
	const char *offset = strncmp(text, "now", 3) == 0 ? text + 3 : text;
	size_t digits = strspn(text, DIGITS);
	int64_t ago_ns = 0;

	*relative = offset != text || *text == '-';
	if (*relative && (*offset == '-' || *offset == '\0')) {
		if (*offset == '-' && !fp_parse_duration(key, offset + 1, &ago_ns, error)) {
			return false;
		}
		*unix_us = FP_MAX(0, now_unix_us - ago_ns / 1000);
		return true;
	}
	/* As seconds these would be after the year 33000, so they are Grafana's milliseconds. */
	if (digits == 13 && text[digits] == '\0') {
		*unix_us = strtoll(text, NULL, 10) * 1000;
		return true;
	}
	if (digits > 0 && digits <= 12 && text[digits] != '-') {
		*unix_us = strtoll(text, NULL, 10) * FP_SECOND_US;
		if (*read_fraction(text + digits, unix_us) == '\0') {
			return true;
		}
	} else if (parse_date(text, unix_us)) {
		*unix_us = FP_MAX(0, *unix_us);
		return true;
	}
	return refuse(
		error,
		"%s=%.64s is not a time: use -1h, now, Unix seconds or milliseconds, or RFC 3339",
		key, text);
}

static bool add_time(struct fp_selection *s, const char *key, const char *value,
                     struct fp_error *error)
{
	bool parsed = false;
	if (strcmp(key, "from") == 0) {
		parsed = parse_time(key, value, s->now_unix_us, &s->from_unix_us,
		                    &s->from_is_relative, error);
		s->has_from = true;
	} else {
		parsed = parse_time(key, value, s->now_unix_us, &s->to_unix_us, &s->to_is_relative,
		                    error);
		s->has_to = strcmp(value, "now") != 0;
	}
	if (parsed && s->has_from && s->has_to && s->from_unix_us > s->to_unix_us) {
		return refuse(error, "the range ends before it starts: swap from and to");
	}
	return parsed;
}

static bool add_latency(struct fp_selection *selection, const char *key, const char *value,
                        struct fp_error *error)
{
	double ms = 0;
	if (!fp_parse_number(key, value, &ms, error)) {
		return false;
	}
	*(strcmp(key, "min_ms") == 0 ? &selection->min_ns : &selection->max_ns) =
		round(fmin(ms, 1e9) * 1e6);
	return true;
}

static bool add_id(struct fp_selection *selection, const char *key, const char *value,
                   struct fp_error *error)
{
	if (selection->has_id) {
		return refuse(error, "a selection takes one %s", key);
	}
	selection->has_id = true;
	return fp_id_parse(value, selection->id) ||
	       refuse(error, "id=%.64s is not a profile id, which is %d hex digits", value,
	              2 * FP_ID_BYTES);
}

static bool add_trace_id(struct fp_selection *selection, const char *key, const char *value,
                         struct fp_error *error)
{
	if (selection->has_trace_id) {
		return refuse(error, "a selection takes one %s", key);
	}
	selection->has_trace_id = true;
	return fp_id_parse(value, selection->trace_id) ||
	       refuse(error,
	              "%s=%.64s is not a trace id, which is %d hex digits; for a label of that "
	              "name, write " FP_LABEL_PREFIX "%s",
	              key, value, 2 * FP_ID_BYTES, key);
}

static bool add_trace_request(struct fp_selection *selection, const char *key, const char *value,
                              struct fp_error *error)
{
	errno = 0;
	selection->trace_request = strtoull(value, NULL, 16);
	return (errno == 0 && selection->trace_request != 0 &&
	        value[strspn(value, DIGITS "abcdefABCDEF")] == '\0') ||
	       refuse(error, "%s=%.64s is not the id of a trace order", key, value);
}

static bool add_flag(struct fp_selection *selection, const char *key, const char *value,
                     struct fp_error *error)
{
	*(strcmp(key, "pinned") == 0 ? &selection->pinned : &selection->failed) = true;
	return strcmp(value, "1") == 0 || strcmp(value, "true") == 0 ||
	       refuse(error, "%s can only be 1", key);
}

static const struct {
	const char *key;
	bool (*add)(struct fp_selection *, const char *key, const char *value, struct fp_error *);
} settings[] = {
	{"from", add_time},      {"to", add_time},     {"min_ms", add_latency},
	{"max_ms", add_latency}, {"id", add_id},       {"order", add_trace_request},
	{"pinned", add_flag},    {"failed", add_flag}, {"trace_id", add_trace_id},
};

static bool add_kind(struct fp_selection *selection, const struct fp_term *term,
                     struct fp_error *error)
{
	uint32_t kinds = 0;
	for (uint32_t kind = 0; kind < FP_KIND_COUNT; kind++) {
		kinds |= fp_text_matches(term->pattern, fp_kinds[kind].name) ? FP_BIT(kind) : 0;
	}
	if (kinds == 0) {
		char names[128];
		struct fp_buffer list = fp_buffer_fixed(names, sizeof(names));
		for (uint32_t kind = 0; kind < FP_KIND_COUNT; kind++) {
			fp_write_format(&list, "%s%s", kind > 0 ? " or " : "", fp_kinds[kind].name);
		}
		return refuse(error, "kind=%s is not a kind: use %s", term->pattern, names);
	}
	if (term->negated) {
		selection->kinds &= ~kinds;
	} else {
		selection->kinds =
			selection->has_kind ? selection->kinds | kinds : selection->kinds & kinds;
		selection->has_kind = true;
	}
	return true;
}

/* Turns "5xx" into the pattern "5*". */
static bool normalise_status(char *pattern, struct fp_error *error)
{
	size_t digits = strspn(pattern, DIGITS);
	const char *rest = pattern + digits;
	bool padded = strlen(pattern) == 3 && digits + strspn(rest, "xX") == 3;
	if (digits == 0 || digits > 3 || !(padded || *rest == '\0' || strcmp(rest, "*") == 0)) {
		return refuse(error, "status=%s is not a status: use one like 404 or 5xx", pattern);
	}
	if (*rest != '\0') {
		memcpy(pattern + digits, "*", 2);
	}
	return true;
}

bool fp_selection_add(struct fp_selection *selection, const char *key, const char *value,
                      struct fp_error *error)
{
	const bool is_label = strncmp(key, FP_LABEL_PREFIX, strlen(FP_LABEL_PREFIX)) == 0;

	key += is_label ? strlen(FP_LABEL_PREFIX) : 0;
	size_t key_size = strlen(key);
	size_t value_size = strlen(value);
	struct fp_term term = {.negated = key_size > 0 && key[key_size - 1] == '!'};

	key_size -= term.negated;
	if (!fp_text_is_printable(key, key_size) || !fp_text_is_printable(value, value_size)) {
		return refuse(error, "a selection must be UTF-8 with no control characters");
	}
	if (key_size == 0 || key_size >= sizeof(term.key) || strpbrk(key, " =\"") != NULL) {
		return refuse(error,
		              "a filter needs a key of 1 to %d bytes, with no space or quote",
		              FP_MAX_LABEL_KEY_BYTES);
	}
	memcpy(term.key, key, key_size);
	if (!is_label && strpbrk(term.key, "<>~") != NULL) {
		return refuse(error,
		              "%s=%.64s is not a filter: only = and != compare, as in status=5xx "
		              "or min_ms=500",
		              key, value);
	}
	if (value_size >= sizeof(term.pattern)) {
		return refuse(error, "the value of %s is over %d bytes", term.key,
		              FP_MAX_LABEL_VALUE_BYTES);
	}
	memcpy(term.pattern, value, value_size + 1);

	for (size_t i = 0; !is_label && i < FP_COUNT_OF(settings); i++) {
		if (strcmp(term.key, settings[i].key) == 0) {
			return term.negated ? refuse(error, "%s can't be used with !=", term.key)
			                    : settings[i].add(selection, key, value, error);
		}
	}
	if (strcmp(term.key, "kind") == 0) {
		return add_kind(selection, &term, error);
	}
	if (strcmp(term.key, "status") == 0 && !normalise_status(term.pattern, error)) {
		return false;
	}
	term.is_exact = fp_text_take_exact(term.pattern);
	if (selection->term_count == FP_MAX_SELECTION_TERMS) {
		return refuse(error, "a selection takes at most %d filters",
		              FP_MAX_SELECTION_TERMS);
	}
	selection->terms[selection->term_count++] = term;
	return true;
}

/* Returns the text after the value, or NULL if its quotes are wrong. */
static const char *read_value(const char *text, struct fp_buffer *out)
{
	if (*text != '"') {
		size_t size = strcspn(text, SPACES);
		fp_write(out, text, size);
		return text + size;
	}
	for (text++; *text != '"'; text++) {
		if (*text == '\0') {
			return NULL;
		}
		text += text[0] == '\\' && (text[1] == '"' || text[1] == '\\');
		fp_write(out, text, 1);
	}
	return strcspn(text + 1, SPACES) == 0 ? text + 1 : NULL;
}

bool fp_selection_parse(struct fp_selection *selection, const char *text, struct fp_error *error)
{
	struct fp_buffer pair = {0};
	bool ok = true;

	while (ok && text != NULL && *(text += strspn(text, SPACES)) != '\0') {
		size_t key_size = strcspn(text, "=" SPACES);
		if (text[key_size] != '=') {
			ok = refuse(
				error,
				"\"%.*s\" is not a filter: write key=value, and put a value with "
				"spaces in double quotes",
				(int)FP_MIN(key_size, 64), text);
			break;
		}
		fp_buffer_clear(&pair);
		fp_write(&pair, text, key_size);
		fp_write_u8(&pair, 0);
		text = read_value(text + key_size + 1, &pair);
		const char *key = fp_buffer_string(&pair);
		if (key == NULL) {
			ok = fp_check(error, FP_NO_MEMORY, "cannot read the selection");
		} else if (text == NULL) {
			ok = refuse(error, "the quotes around the value of %.64s don't match", key);
		} else {
			ok = fp_selection_add(selection, key, key + key_size + 1, error);
		}
	}
	fp_buffer_finish(&pair);
	return ok;
}

static void write_term(const struct fp_term *term, struct fp_buffer *out)
{
	const char *quote = *term->pattern == '\0' || strpbrk(term->pattern, " \"") ? "\"" : "";
	const struct fp_word *word = fp_word_find(term->key);
	const bool needs_prefix =
		(word != NULL && word->role == FP_WORD_SETTING && strcmp(term->key, "kind") != 0) ||
		strncmp(term->key, FP_LABEL_PREFIX, strlen(FP_LABEL_PREFIX)) == 0;

	fp_write_format(out, "%s%s%s=%s", needs_prefix ? FP_LABEL_PREFIX : "", term->key,
	                term->negated ? "!" : "", quote);
	for (const char *at = term->pattern; *at != '\0'; at++) {
		if (*at == '*' && term->is_exact) {
			fp_write_text(out, FP_PLAIN_STAR);
		} else {
			const bool is_escaped = *quote != '\0' && (*at == '"' || *at == '\\');
			fp_write_format(out, "%s%c", is_escaped ? "\\" : "", *at);
		}
	}
	fp_write_format(out, "%s ", quote);
}

void fp_selection_write_exact(const char *key, const char *value, struct fp_buffer *out)
{
	struct fp_term term = {.is_exact = true};
	const size_t start = out->size;

	(void)snprintf(term.key, sizeof(term.key), "%s", key);
	(void)snprintf(term.pattern, sizeof(term.pattern), "%s", value);
	write_term(&term, out);
	out->size -= out->size > start;
}

/* In place of the terms on `app`, since a second value would widen the selection. */
static void write_only_app(const struct fp_selection *selection, struct fp_buffer *out)
{
	struct fp_term term = {.key = "app", .is_exact = true};

	memcpy(term.pattern, selection->only_app, sizeof(term.pattern));
	write_term(&term, out);
	if (!fp_selection_allows(selection, "app", selection->only_app)) {
		term.negated = true;
		write_term(&term, out);
	}
}

static void write_time(const char *key, int64_t unix_us, struct fp_buffer *out)
{
	fp_write_format(out, "%s=%" PRId64 ".%06" PRId64 " ", key, unix_us / FP_SECOND_US,
	                unix_us % FP_SECOND_US);
}

void fp_selection_write(const struct fp_selection *selection, struct fp_buffer *out)
{
	size_t start = out->size;

	if (*selection->only_app != '\0') {
		write_only_app(selection, out);
	}
	for (uint32_t i = 0; i < selection->term_count; i++) {
		if (!is_confined_by(selection, selection->terms[i].key)) {
			write_term(&selection->terms[i], out);
		}
	}
	for (uint32_t kind = 0; kind < FP_KIND_COUNT; kind++) {
		if (selection->kinds == FP_BIT(kind)) {
			fp_write_format(out, "kind=%s ", fp_kinds[kind].name);
		} else if (__builtin_popcount(selection->kinds) > 1 &&
		           !(selection->kinds & FP_BIT(kind))) {
			fp_write_format(out, "kind!=%s ", fp_kinds[kind].name);
		}
	}
	if (selection->kinds == 0) {
		fp_write_text(out, "kind!=* ");
	}
	if (selection->has_id) {
		char id[FP_ID_TEXT_BYTES];
		fp_id_format(selection->id, id);
		fp_write_format(out, "id=%s ", id);
	}
	if (selection->has_trace_id) {
		char id[FP_ID_TEXT_BYTES];
		fp_id_format(selection->trace_id, id);
		fp_write_format(out, "trace_id=%s ", id);
	}
	if (selection->trace_request != 0) {
		fp_write_format(out, "order=%016" PRIx64 " ", selection->trace_request);
	}
	if (selection->pinned) {
		fp_write_text(out, "pinned=1 ");
	}
	if (selection->failed) {
		fp_write_text(out, "failed=1 ");
	}
	if (selection->min_ns > 0) {
		fp_write_format(out, "min_ms=%.6f ", selection->min_ns / 1e6);
	}
	if (isfinite(selection->max_ns)) {
		fp_write_format(out, "max_ms=%.6f ", selection->max_ns / 1e6);
	}
	if (selection->has_from) {
		write_time("from", selection->from_unix_us, out);
	}
	if (selection->has_to) {
		write_time("to", selection->to_unix_us, out);
	}
	out->size -= out->size > start;
}

static bool names_a_release(const struct fp_selection *selection)
{
	for (uint32_t i = 0; i < selection->term_count; i++) {
		if (!selection->terms[i].negated &&
		    strcmp(selection->terms[i].key, "release") == 0) {
			return true;
		}
	}
	return false;
}

void fp_selection_range(const struct fp_selection *selection, int64_t *from_unix_us,
                        int64_t *to_unix_us)
{
	int64_t end = selection->has_to ? selection->to_unix_us : selection->now_unix_us;

	*to_unix_us = selection->has_to ? end : FP_END_OF_TIME_US;
	if (selection->has_from) {
		*from_unix_us = selection->from_unix_us;
	} else if (selection->has_id || selection->has_trace_id || selection->trace_request != 0 ||
	           selection->pinned || names_a_release(selection)) {
		*from_unix_us = 0;
	} else {
		*from_unix_us = FP_MAX(0, end - FP_HOUR_US);
	}
}

bool fp_selection_mentions(const struct fp_selection *selection, const char *key)
{
	for (uint32_t i = 0; i < selection->term_count; i++) {
		if (strcmp(selection->terms[i].key, key) == 0) {
			return true;
		}
	}
	return false;
}

const char *fp_selection_exact(const struct fp_selection *selection, const char *key)
{
	const char *value = NULL;
	for (uint32_t i = 0; i < selection->term_count; i++) {
		const struct fp_term *term = &selection->terms[i];
		if (!term->negated && strcmp(term->key, key) == 0) {
			if (value != NULL || !term->is_exact) {
				return NULL;
			}
			value = term->pattern;
		}
	}
	return value;
}

bool fp_selection_allows(const struct fp_selection *selection, const char *key, const char *value)
{
	bool required = false;
	bool found = false;

	if (is_confined_by(selection, key) && strcmp(value, selection->only_app) != 0) {
		return false;
	}
	for (uint32_t i = 0; i < selection->term_count; i++) {
		const struct fp_term *term = &selection->terms[i];
		if (strcmp(term->key, key) != 0) {
			continue;
		}
		bool matches = term->is_exact ? strcmp(term->pattern, value) == 0
		                              : fp_text_matches(term->pattern, value);
		if (term->negated && matches) {
			return false;
		}
		required |= !term->negated;
		found |= matches;
	}
	return found || !required;
}

bool fp_key_is_field(const char *key)
{
	const struct fp_word *word = fp_word_find(key);

	return word != NULL && word->role == FP_WORD_FIELD;
}

const char *fp_value_of_key(const struct fp_profile *head, const char *key,
                            struct fp_field_text *room)
{
	if (strcmp(key, "status") == 0) {
		(void)snprintf(room->text, sizeof(room->text), "%" PRIu32, head->http_status);
		return room->text;
	}
	return strcmp(key, "method") == 0 ? (head->method != NULL ? head->method : "")
	       : strcmp(key, "kind") == 0 ? fp_kinds[head->kind].name
	                                  : fp_label_find(head->labels, head->label_count, key);
}

static bool is_within_app(const struct fp_selection *selection, const struct fp_label *labels,
                          uint32_t count)
{
	return *selection->only_app == '\0' ||
	       strcmp(fp_label_find(labels, count, "app"), selection->only_app) == 0;
}

bool fp_selection_matches_labels(const struct fp_selection *selection,
                                 const struct fp_label *labels, uint32_t count)
{
	for (uint32_t i = 0; i < selection->term_count; i++) {
		const char *key = selection->terms[i].key;
		if (!fp_selection_allows(selection, key, fp_label_find(labels, count, key)) &&
		    !fp_key_is_field(key)) {
			return false;
		}
	}
	return is_within_app(selection, labels, count);
}

static bool matches_terms(const struct fp_selection *selection, const struct fp_profile *head)
{
	for (uint32_t i = 0; i < selection->term_count; i++) {
		const char *key = selection->terms[i].key;
		struct fp_field_text room;
		if (!fp_selection_allows(selection, key, fp_value_of_key(head, key, &room))) {
			return false;
		}
	}
	return is_within_app(selection, head->labels, head->label_count);
}

/* A script may set its trace after it has sent progress, so those parts are found by their id. */
static bool matches_trace(const struct fp_selection *selection, const struct fp_profile *profile)
{
	return !selection->has_trace_id || (profile->flags & FP_FLAG_PROGRESS) ||
	       (fp_trace_has_id(&profile->trace) &&
	        memcmp(selection->trace_id, profile->trace.id, FP_ID_BYTES) == 0);
}

bool fp_selection_matches(const struct fp_selection *selection, const struct fp_profile *profile)
{
	double latency_ns = fp_latency_ns(profile);
	return (selection->kinds & FP_BIT(profile->kind)) != 0 &&
	       (!selection->has_id || memcmp(selection->id, profile->id, FP_ID_BYTES) == 0) &&
	       matches_trace(selection, profile) &&
	       (selection->trace_request == 0 ||
	        selection->trace_request == profile->trace_request) &&
	       (!selection->failed || profile->counters[FP_COUNTER_ERRORS] > 0) &&
	       latency_ns >= selection->min_ns && latency_ns <= selection->max_ns &&
	       matches_terms(selection, profile);
}

double fp_latency_ns(const struct fp_profile *profile)
{
	double response_ns = profile->counters[FP_COUNTER_RESPONSE_NS];
	return FP_MAX(0, response_ns > 0 ? response_ns : profile->counters[FP_COUNTER_WALL_NS]);
}
