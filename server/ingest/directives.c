#include "server/ingest/directives.h"

#include <stdio.h>
#include <string.h>

#include "proto/control.h"
#include "proto/section.h"
#include "proto/text.h"

#define VERSION_1_KINDS 3

static bool take_route(struct fp_directive *directive, const struct fp_term *term,
                       struct fp_error *error)
{
	if (directive->route != 0 || term->negated || !term->is_exact) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "an order can name one exact route; use its path for a pattern");
	}
	directive->route = fp_control_hash(term->pattern);
	return true;
}

static bool refuse(const char *key, struct fp_error *error)
{
	return fp_fail_as(error, FP_FAULT_INPUT,
	                  "agents are chosen by app, release, host and custom labels, not by %s",
	                  key);
}

bool fp_directive_select(struct fp_directive *directive, const char *selection,
                         struct fp_error *error)
{
	struct fp_selection *agents = &directive->agents;
	uint32_t kept = 0;

	if (strlen(selection) >= sizeof(directive->text) ||
	    !fp_text_is_printable(selection, strlen(selection))) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "the selection must be printable, and at most %d bytes",
		                  FP_MAX_DIRECTIVE_SELECTION_BYTES);
	}
	snprintf(directive->text, sizeof(directive->text), "%s", selection);
	fp_selection_init(agents, fp_now_unix_us());
	double any_max_ns = agents->max_ns;
	if (!fp_selection_parse(agents, selection, error)) {
		return false;
	}
	if (agents->has_id || agents->has_trace_id || agents->trace_request != 0 ||
	    agents->pinned || agents->failed || agents->min_ns > 0 ||
	    agents->max_ns != any_max_ns) {
		return refuse("what one request did", error);
	}
	directive->route = 0;
	for (uint32_t i = 0; i < agents->term_count; i++) {
		const struct fp_term *term = &agents->terms[i];
		bool route = strcmp(term->key, "route") == 0;
		if (route && directive->kind == FP_DIRECTIVE_TRACE_REQUEST) {
			if (!take_route(directive, term, error)) {
				return false;
			}
		} else if (route || strcmp(term->key, "type") == 0 || fp_key_is_field(term->key)) {
			return refuse(term->key, error);
		} else {
			memmove(&agents->terms[kept++], term, sizeof(*term));
		}
	}
	agents->term_count = kept;
	return true;
}

static bool has_term(const struct fp_selection *selection, const struct fp_term *term)
{
	for (uint32_t i = 0; i < selection->term_count; i++) {
		const struct fp_term *each = &selection->terms[i];
		if (each->negated == term->negated && strcmp(each->key, term->key) == 0 &&
		    each->is_exact == term->is_exact && strcmp(each->pattern, term->pattern) == 0) {
			return true;
		}
	}
	return false;
}

/* It errs toward false: on each key that `directive` tests, the two must say just the same. */
bool fp_directive_covers(const struct fp_directive *directive, const struct fp_directive *other)
{
	for (uint32_t i = 0; i < directive->agents.term_count; i++) {
		if (!has_term(&other->agents, &directive->agents.terms[i])) {
			return false;
		}
	}
	for (uint32_t i = 0; i < other->agents.term_count; i++) {
		const struct fp_term *term = &other->agents.terms[i];
		if (fp_selection_mentions(&directive->agents, term->key) &&
		    !has_term(&directive->agents, term)) {
			return false;
		}
	}
	return true;
}

bool fp_directive_is_for_app(const struct fp_directive *directive, const char *app)
{
	const char *named = fp_selection_exact(&directive->agents, "app");

	return named != NULL
	               ? strcmp(named, app) == 0
	               : directive->kind != FP_DIRECTIVE_TRACE_REQUEST && *directive->text == '\0';
}

int64_t fp_read_time(struct fp_reader *in)
{
	uint64_t unix_us = fp_read_u64(in);

	return (int64_t)FP_MIN(unix_us, (uint64_t)FP_END_OF_TIME_US);
}

static void write_fields(struct fp_buffer *out, const struct fp_directive *directive)
{
	fp_write_u8(out, (uint8_t)directive->kind);
	fp_write_u64(out, directive->id);
	fp_write_u64(out, (uint64_t)directive->since_unix_us);
	fp_write_u32(out, directive->wanted);
	fp_write_u32(out, directive->lifetime_s);
	fp_write_u32(out, directive->taken);
	fp_write_u32(out, directive->allowed);
	fp_write_string(out, directive->pattern);
	fp_write_string(out, directive->text);
}

/* From version 2 it is a section, whose tag is the version, so fields may be added at its end. */
void fp_directive_write(struct fp_buffer *out, const struct fp_directive *directive,
                        unsigned version)
{
	if (version > 1) {
		size_t section = fp_section_begin(out, FP_DIRECTIVE_VERSION);
		write_fields(out, directive);
		fp_section_end(out, section);
	} else if (directive->kind < VERSION_1_KINDS && !fp_directive_wants_heap(directive)) {
		fp_write_u8(out, 1);
		write_fields(out, directive);
	}
}

static enum fp_status read_fields(struct fp_reader *in, struct fp_directive *directive)
{
	struct fp_error error;
	uint8_t kind = fp_read_u8(in);

	directive->kind = (enum fp_directive_kind)kind;
	directive->id = fp_read_u64(in);
	directive->since_unix_us = fp_read_time(in);
	directive->wanted = fp_read_u32(in);
	directive->lifetime_s = fp_read_u32(in);
	directive->taken = fp_read_u32(in);
	directive->allowed = fp_read_u32(in);
	snprintf(directive->pattern, sizeof(directive->pattern), "%s",
	         fp_read_string(in, FP_MAX_PATTERN_BYTES));
	const char *selection = fp_read_string(in, FP_MAX_DIRECTIVE_SELECTION_BYTES);
	bool valid = !in->failed && kind < FP_DIRECTIVE_KIND_COUNT && directive->id != 0 &&
	             directive->allowed <= FP_MAX_REQUESTED_TRACES &&
	             fp_directive_select(directive, selection, &error);
	return valid ? FP_OK : FP_CORRUPT;
}

enum fp_status fp_directives_read(struct fp_directives *directives, struct fp_bytes bytes)
{
	struct fp_reader in = {.at = bytes.data, .left = bytes.size};
	enum fp_status status = FP_OK;

	for (size_t count = 0; status == FP_OK && in.left > 0; count++) {
		if (count == 2 * (size_t)(FP_MAX_PAUSES + FP_MAX_TRACE_REQUESTS)) {
			return FP_TOO_LARGE;
		}
		unsigned version = fp_read_u8(&in);
		if (version > FP_DIRECTIVE_VERSION) {
			return FP_NEWER_FORMAT;
		}
		struct fp_bytes body = version > 1 ? fp_read_sized(&in) : (struct fp_bytes){0};
		if (body.size > 0 && body.data[0] >= FP_DIRECTIVE_KIND_COUNT) {
			continue;
		}
		struct fp_reader fields = {.at = body.data, .left = body.size};
		struct fp_directive *directive = fp_array_extend(directives, 1);
		status = directive != NULL ? read_fields(version > 1 ? &fields : &in, directive)
		                           : FP_NO_MEMORY;
	}
	return status;
}

void fp_progress_write(struct fp_buffer *out, const struct fp_progress *progress)
{
	fp_write_u64(out, progress->trace_request);
	fp_write_u64(out, progress->listener);
	fp_write_u32(out, progress->taken);
	fp_write_u32(out, progress->agents);
	fp_write_u64(out, (uint64_t)progress->seen_unix_us);
}

void fp_progress_read(struct fp_reader *in, struct fp_progress *progress)
{
	progress->trace_request = fp_read_u64(in);
	progress->listener = fp_read_u64(in);
	progress->taken = fp_read_u32(in);
	progress->agents = fp_read_u32(in);
	progress->seen_unix_us = fp_read_time(in);
}
