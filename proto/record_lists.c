/* The optional sections of a record, each of which is a list: spans, events and failures. */
#include <stdlib.h>

#include "proto/column.h"
#include "proto/label.h"
#include "proto/record_layout.h"
#include "proto/stack.h"

#define LONGEST_TIMELINE_US (1ULL << 52)

/* Every kind that this release does not know is read as `known_count`. */
static uint32_t read_kind(struct fp_reader *reader, uint32_t known_count)
{
	uint64_t kind = fp_read_varint(reader);

	return (uint32_t)FP_MIN(kind, known_count);
}

static void write_spans(struct fp_buffer *out, const struct fp_profile *profile)
{
	for (uint32_t i = 0; i < profile->span_count; i++) {
		const struct fp_span *span = &profile->spans[i];
		fp_write_varint(out, span->kind);
		fp_write_varint(out, span->node);
		fp_write_string(out, span->text);
		fp_write_amount(out, span->count);
		fp_write_amount(out, span->most_in_request);
		fp_write_amount(out, span->wall_ns);
	}
	for (uint32_t i = 0; i < profile->span_count; i++) {
		fp_write_sized(out, profile->spans[i].lines);
	}
}

static void write_joined_runs(struct fp_buffer *out, const struct fp_profile *profile)
{
	uint32_t joined = 0;

	for (uint32_t i = 0; i < profile->event_count; i++) {
		joined += profile->events[i].runs > 0;
	}
	if (joined > 0) {
		fp_write_varint(out, joined);
	}
	for (uint32_t i = 0; i < profile->event_count; i++) {
		if (profile->events[i].runs > 0) {
			fp_write_varint(out, i);
			fp_write_varint(out, profile->events[i].runs);
			fp_write_varint(out, profile->events[i].busy_ns / 1000);
		}
	}
}

static void write_events(struct fp_buffer *out, const struct fp_profile *profile)
{
	int64_t last_end_us = 0;
	int64_t last_node = 0;

	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct fp_event *event = &profile->events[i];
		/* Rounding the end, not the length, keeps a callee inside its caller. */
		int64_t end_us = (int64_t)((event->start_ns + event->wall_ns) / 1000);
		fp_write_varint(out, fp_zigzag(end_us - last_end_us));
		fp_write_varint(out, (uint64_t)end_us - event->start_ns / 1000);
		fp_write_varint(out, fp_zigzag(event->node - last_node));
		fp_write_varint(out, (uint32_t)(event->span + 1));
		last_end_us = end_us;
		last_node = event->node;
	}
	write_joined_runs(out, profile);
}

void fp_spans_read_version_1(struct fp_reader *reader, struct fp_profile *profile, void *items,
                             uint32_t count)
{
	profile->spans = items;
	profile->span_count = count;
	for (uint32_t i = 0; i < profile->span_count; i++) {
		struct fp_span *span = &profile->spans[i];
		span->kind = read_kind(reader, FP_SPAN_KIND_COUNT);
		span->node = fp_read_below(reader, profile->node_count);
		span->text = fp_read_string(reader, FP_MAX_TEXT_BYTES);
		span->count = fp_read_amount(reader, false);
		span->most_in_request = fp_read_amount(reader, false);
		span->wall_ns = fp_read_amount(reader, false);
		span->lines = (struct fp_bytes){0};
	}
}

static void read_spans(struct fp_reader *reader, struct fp_profile *profile, void *items,
                       uint32_t count)
{
	fp_spans_read_version_1(reader, profile, items, count);
	for (uint32_t i = 0; reader->left > 0 && i < profile->span_count; i++) {
		profile->spans[i].lines = fp_read_sized(reader);
		if (profile->spans[i].lines.size > (size_t)FP_MAX_SPAN_LINES * FP_VARINT_BYTES) {
			fp_read_fail(reader);
		}
	}
}

static void read_joined_runs(struct fp_reader *reader, struct fp_profile *profile)
{
	for (uint32_t left = fp_read_below(reader, profile->event_count + 1); left > 0; left--) {
		struct fp_event *event =
			&profile->events[fp_read_below(reader, profile->event_count)];
		event->runs = fp_read_below(reader, 1ULL << 32);

		uint64_t busy_us = fp_read_varint(reader);
		event->busy_ns = busy_us * 1000;
		if (busy_us > LONGEST_TIMELINE_US || event->runs == 0 || event->span == FP_NONE) {
			fp_read_fail(reader);
		}
	}
}

static void read_events(struct fp_reader *reader, struct fp_profile *profile, void *items,
                        uint32_t count)
{
	uint64_t end_us = 0;
	uint64_t node = 0;

	profile->events = items;
	profile->event_count = count;
	for (uint32_t i = 0; i < profile->event_count; i++) {
		end_us += (uint64_t)fp_unzigzag(fp_read_varint(reader));
		uint64_t wall_us = fp_read_varint(reader);
		node += (uint64_t)fp_unzigzag(fp_read_varint(reader));
		profile->events[i] = (struct fp_event){
			.start_ns = (end_us - wall_us) * 1000,
			.wall_ns = wall_us * 1000,
			.node = (uint32_t)node,
			.span = fp_read_below(reader, profile->span_count + 1) - 1,
		};
		if (end_us > LONGEST_TIMELINE_US || wall_us > end_us ||
		    node >= profile->node_count) {
			fp_read_fail(reader);
		}
	}
	if (count > 0 && reader->left > 0) {
		read_joined_runs(reader, profile);
	}
}

static void write_failures(struct fp_buffer *out, const struct fp_profile *profile)
{
	for (uint32_t i = 0; i < profile->failure_count; i++) {
		const struct fp_failure *failure = &profile->failures[i];
		fp_write_varint(out, failure->kind);
		fp_write_string(out, failure->class_name);
		fp_write_string(out, failure->file);
		fp_write_varint(out, failure->line);
		fp_write_amount(out, failure->count);
		fp_write_sized(out, failure->stack);
	}
}

static void read_failures(struct fp_reader *reader, struct fp_profile *profile, void *items,
                          uint32_t count)
{
	profile->failures = items;
	for (uint32_t i = 0; i < count; i++) {
		struct fp_failure *failure = &profile->failures[profile->failure_count];
		failure->kind = read_kind(reader, FP_FAILURE_KIND_COUNT);
		failure->class_name = fp_read_string(reader, FP_MAX_TEXT_BYTES);
		failure->file = fp_read_string(reader, FP_MAX_TEXT_BYTES);
		failure->line = fp_read_below(reader, 1ULL << 32);
		failure->count = fp_read_amount(reader, false);
		failure->stack = fp_read_sized(reader);
		if (!fp_stack_is_valid(failure->stack)) {
			fp_read_fail(reader);
		}
		profile->failure_count += failure->kind < FP_FAILURE_KIND_COUNT;
	}
}

static uint32_t count_spans(const struct fp_profile *profile)
{
	return profile->span_count;
}

static uint32_t count_events(const struct fp_profile *profile)
{
	return profile->event_count;
}

static uint32_t count_failures(const struct fp_profile *profile)
{
	return profile->failure_count;
}

static uint32_t count_script(const struct fp_profile *profile)
{
	return profile->script != NULL;
}

static void write_script(struct fp_buffer *out, const struct fp_profile *profile)
{
	fp_write_string(out, profile->script);
}

static void read_script(struct fp_reader *reader, struct fp_profile *profile, void *items,
                        uint32_t count)
{
	(void)items;
	profile->script = count > 0 ? fp_read_string(reader, FP_MAX_TEXT_BYTES) : NULL;
}

static uint32_t count_trace(const struct fp_profile *profile)
{
	return fp_trace_has_id(&profile->trace);
}

static void write_trace(struct fp_buffer *out, const struct fp_profile *profile)
{
	fp_trace_write(out, &profile->trace);
}

static void read_trace(struct fp_reader *reader, struct fp_profile *profile, void *items,
                       uint32_t count)
{
	(void)items;
	if (count > 0) {
		fp_trace_read(reader, &profile->trace);
	}
}

const struct fp_list_section fp_list_sections[] = {
	[FP_SECTION_SPANS] = {count_spans, sizeof(struct fp_span), FP_MAX_SPANS, write_spans,
                              .read = read_spans},
	[FP_SECTION_EVENTS] = {count_events, sizeof(struct fp_event), FP_MAX_EVENTS, write_events,
                               .read = read_events},
	[FP_SECTION_FAILURES] = {count_failures, sizeof(struct fp_failure), FP_MAX_FAILURES,
                                 write_failures, .read = read_failures},
	[FP_SECTION_CALL_LINES] = {fp_call_lines_count, sizeof(uint32_t), FP_MAX_NODES,
                                   fp_call_lines_write, fp_call_lines_read, .is_steady = true,
                                   .is_of_lines = true},
	[FP_SECTION_LINES] = {fp_line_entries_count, sizeof(struct fp_line), FP_MAX_LINES,
                              fp_line_entries_write, fp_line_entries_read, .is_steady = true,
                              .is_of_lines = true},
	[FP_SECTION_SCRIPT] = {count_script, 0, 1, write_script, read_script, .is_steady = true},
	[FP_SECTION_LINE_TIMES] = {fp_line_entries_count, 0, FP_MAX_LINES, fp_line_times_write,
                                   fp_line_times_read, .is_of_lines = true},
	[FP_SECTION_TRACE] = {count_trace, 0, 1, write_trace, read_trace},
};

_Static_assert(FP_COUNT_OF(fp_list_sections) == FP_SECTION_TAG_COUNT, "a row is missing");

enum fp_status fp_drop_unknown_spans(struct fp_profile *profile)
{
	uint32_t kept = 0;

	while (kept < profile->span_count && profile->spans[kept].kind < FP_SPAN_KIND_COUNT) {
		kept++;
	}
	if (kept == profile->span_count) {
		return FP_OK;
	}
	uint32_t *moved_to = calloc(profile->span_count, sizeof(*moved_to));
	if (moved_to == NULL) {
		return FP_NO_MEMORY;
	}
	kept = 0;
	for (uint32_t i = 0; i < profile->span_count; i++) {
		profile->spans[kept] = profile->spans[i];
		moved_to[i] = profile->spans[i].kind < FP_SPAN_KIND_COUNT ? kept++ : FP_NONE;
	}
	profile->span_count = kept;
	kept = 0;
	for (uint32_t i = 0; i < profile->event_count; i++) {
		struct fp_event event = profile->events[i];
		bool is_call = event.span == FP_NONE;
		event.span = is_call ? FP_NONE : moved_to[event.span];
		profile->events[kept] = event;
		kept += is_call || event.span != FP_NONE;
	}
	profile->event_count = kept;
	free(moved_to);
	return FP_OK;
}
