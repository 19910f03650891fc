/* The reports of what a request waited for: its spans, ranked or on a timeline with its calls. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/lines.h"
#include "server/analysis/json.h"
#include "server/analysis/report/ranking.h"
#include "server/analysis/report/span_callers.h"
#include "server/analysis/report/statements.h"
#include "server/analysis/stages.h"

static void add_span_totals(const struct fp_profile *profile, cJSON *answer)
{
	cJSON *totals = cJSON_AddObjectToObject(answer, "span_totals");
	double count[FP_SPAN_KIND_COUNT] = {0};
	double wall_ns[FP_SPAN_KIND_COUNT] = {0};

	for (uint32_t i = 0; i < profile->span_count; i++) {
		count[profile->spans[i].kind] += profile->spans[i].count;
		wall_ns[profile->spans[i].kind] += profile->spans[i].wall_ns;
	}
	for (int kind = 0; kind < FP_SPAN_KIND_COUNT; kind++) {
		if (count[kind] > 0) {
			cJSON *total = cJSON_AddObjectToObject(totals, fp_span_kinds[kind].name);

			cJSON_AddNumberToObject(total, "count", count[kind]);
			cJSON_AddNumberToObject(total, "total_us", wall_ns[kind] / FP_NS_PER_US);
		}
	}
}

/* The frames of the span's stack, outermost first, each with the line that it was running. */
static void write_stack_frames(struct fp_buffer *json, const struct fp_profile *profile,
                               const struct fp_span *span)
{
	struct fp_reader lines = {.at = span->lines.data, .left = span->lines.size};
	FP_ARRAY(struct fp_span_caller) upward = {0};

	for (uint32_t node = span->node; node != 0; node = profile->parent[node]) {
		fp_array_add(&upward, (struct fp_span_caller){node, fp_span_next_line(&lines)});
	}
	fp_array_add(&upward, (struct fp_span_caller){0, fp_span_next_line(&lines)});
	json->failed |= upward.failed;
	fp_json_raw(json, "stack_frames", "[");
	for (size_t i = upward.count; i-- > 0 && !json->failed;) {
		const struct fp_frame *frame = fp_node_frame(profile, upward.items[i].node);

		fp_json_raw(json, NULL, "{");
		fp_json_text(json, "name", frame->name);
		fp_json_text(json, "file",
		             fp_source_file(profile, profile->frame[upward.items[i].node]));
		fp_json_number(json, "line",
		               upward.items[i].line != 0 ? (double)upward.items[i].line : NAN);
		fp_write_u8(json, '}');
	}
	fp_write_u8(json, ']');
	fp_array_finish(&upward);
}

bool fp_report_spans(const struct fp_view *view, cJSON *answer, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	struct fp_statements statements;
	struct fp_ranking ranking = {0};
	struct fp_buffer json = {0};
	/* A call that has moved between releases is still one statement. */
	const bool is_mixed = (profile->flags & FP_FLAG_MIXED_CODE) != 0;
	bool ok = fp_statements_init(&statements, profile, !is_mixed, error);

	for (uint32_t i = 0; ok && i < statements.count; i++) {
		fp_ranking_add(&ranking, statements.rows[i].wall_ns, statements.rows[i].worst->text,
		               i);
	}
	ok = ok && fp_ranking_sort(&ranking, view->options.limit, error);
	fp_write_u8(&json, '[');
	for (uint32_t i = 0; i < ranking.shown && !json.failed; i++) {
		const struct fp_statement *row = &statements.rows[ranking.rows[i].index];

		fp_statement_open(&json, row);
		fp_json_number(&json, "count", row->count);
		fp_json_number(&json, "total_us", row->wall_ns / FP_NS_PER_US);
		fp_json_number(&json, "most_in_request", fp_statement_repeats(row));
		fp_json_number(&json, "paths", row->paths);
		fp_json_stack(&json, "stack", profile, row->worst->node);
		write_stack_frames(&json, profile, row->worst);
		fp_write_u8(&json, '}');
	}
	fp_write_u8(&json, ']');
	cJSON_AddNumberToObject(answer, "span_count", ranking.count);
	cJSON_AddBoolToObject(answer, "mixed_releases", is_mixed);
	add_span_totals(profile, answer);
	if ((profile->flags & FP_FLAG_SPANS) == 0 && profile->span_count == 0) {
		fp_answer_note(answer, "Spans were not recorded: they need profiler.spans=1.");
	}
	fp_ranking_finish(&ranking);
	fp_statements_finish(&statements);
	return fp_json_attach(answer, "spans", &json, error) && ok;
}

/* By start, with a call before those that it made. */
static int earlier_first(const void *left, const void *right)
{
	const struct fp_event *a = left;
	const struct fp_event *b = right;

	if (a->start_ns != b->start_ns) {
		return a->start_ns < b->start_ns ? -1 : 1;
	}
	if (a->wall_ns != b->wall_ns) {
		return a->wall_ns > b->wall_ns ? -1 : 1;
	}
	return (a->node > b->node) - (a->node < b->node);
}

enum {
	START,
	WALL,
	DEPTH,
	FRAME,
	COLUMN_COUNT
};

/*
 * Depth comes from which calls are open at the time, not from the tree, so that no two boxes
 * overlap when fibers take turns or a transform has moved nodes.
 */
static bool write_calls(const struct fp_profile *profile, const struct fp_event *events,
                        cJSON *answer, struct fp_error *error)
{
	static const char *const names[COLUMN_COUNT] = {"start_us", "wall_us", "depth", "frame"};
	struct fp_buffer columns[COLUMN_COUNT] = {0};
	struct fp_json_frames frames = {0};
	uint64_t *ends_ns = fp_array_create(profile->event_count, sizeof(*ends_ns), error);
	uint32_t depth = 0;
	bool ok = ends_ns != NULL;

	for (int c = 0; c < COLUMN_COUNT; c++) {
		fp_write_u8(&columns[c], '[');
	}
	for (uint32_t i = 0; ok && i < profile->event_count; i++) {
		const struct fp_event *event = &events[i];

		if (event->span != FP_NONE) {
			continue;
		}
		while (depth > 0 && ends_ns[depth - 1] <= event->start_ns) {
			depth--;
		}
		fp_json_number(&columns[START], NULL, (double)event->start_ns / FP_NS_PER_US);
		fp_json_number(&columns[WALL], NULL, (double)event->wall_ns / FP_NS_PER_US);
		fp_json_number(&columns[DEPTH], NULL, depth);
		fp_json_number(&columns[FRAME], NULL,
		               fp_json_frames_add(&frames, fp_node_frame(profile, event->node)));
		ends_ns[depth++] = event->start_ns + event->wall_ns;
	}
	free(ends_ns);

	cJSON *calls = cJSON_AddObjectToObject(answer, "calls");
	for (int c = 0; c < COLUMN_COUNT; c++) {
		fp_write_u8(&columns[c], ']');
		ok &= fp_json_attach(calls, names[c], &columns[c], error);
	}
	return fp_json_frames_attach(&frames, answer, error) && ok;
}

static bool write_timed_spans(const struct fp_profile *profile, const struct fp_event *events,
                              cJSON *answer, struct fp_error *error)
{
	struct fp_span_caller *callers = fp_span_callers(profile, error);
	struct fp_buffer json = {0};

	if (callers == NULL) {
		return false;
	}
	fp_write_u8(&json, '[');
	for (uint32_t i = 0; i < profile->event_count; i++) {
		if (events[i].span == FP_NONE) {
			continue;
		}

		const struct fp_span *span = &profile->spans[events[i].span];
		fp_json_raw(&json, NULL, "{");
		fp_json_text(&json, "kind", fp_span_kinds[span->kind].name);
		fp_json_text(&json, "text", span->text);
		fp_json_number(&json, "start_us", (double)events[i].start_ns / FP_NS_PER_US);
		fp_json_number(&json, "wall_us", (double)events[i].wall_ns / FP_NS_PER_US);
		fp_json_number(&json, "runs", FP_MAX(events[i].runs, 1));
		fp_json_number(
			&json, "busy_us",
			(double)(events[i].runs > 0 ? events[i].busy_ns : events[i].wall_ns) /
				FP_NS_PER_US);
		fp_json_text(&json, "caller",
		             fp_node_frame(profile, callers[events[i].span].node)->name);
		fp_write_u8(&json, '}');
	}
	fp_write_u8(&json, ']');
	free(callers);
	return fp_json_attach(answer, "spans", &json, error);
}

bool fp_report_timeline(const struct fp_view *view, cJSON *answer, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	struct fp_event *events = fp_array_create(profile->event_count, sizeof(*events), error);
	bool is_single = profile->counters[FP_COUNTER_REQUESTS] <= 1;
	double duration_ns = is_single ? profile->counters[FP_COUNTER_WALL_NS] : 0;

	if (events == NULL) {
		return false;
	}
	for (uint32_t i = 0; i < profile->event_count; i++) {
		events[i] = profile->events[i];
		duration_ns =
			FP_MAX(duration_ns, (double)events[i].start_ns + (double)events[i].wall_ns);
	}
	qsort(events, profile->event_count, sizeof(*events), earlier_first);
	cJSON_AddNumberToObject(answer, "duration_us", duration_ns / FP_NS_PER_US);
	if (!is_single) {
		fp_answer_note(answer, "Only a single request has a timeline.");
	}

	bool ok = write_calls(profile, events, answer, error) &&
	          write_timed_spans(profile, events, answer, error);
	free(events);
	return ok;
}
