/*
 * Reads the callgrind format, as Xdebug, Valgrind and we write it. Such files reach gigabytes, so
 * it is read a piece at a time, and only sums stay in memory.
 */
#include <ctype.h>

#include "proto/text.h"
#include "server/analysis/import/call_log.h"
#include "server/analysis/import/callgrind_names.h"
#include "server/analysis/text_lines.h"

#define MOST_EVENTS 64
#define HEAD_BYTES 65536 /* in which the header must have begun */
#define LONGEST_LINE_BYTES (1U << 20)
#define UNUSED FP_GRAPH_COSTS

static const struct {
	const char *name;
	enum fp_metric metric;
	double unit;
} known_events[] = {
	{"Time_(10ns)", FP_METRIC_WALL_NS, 10},
	{"Time", FP_METRIC_WALL_NS, 1000}, /* Xdebug 2 */
	{"Time_(\xc2\xb5s)", FP_METRIC_WALL_NS, 1000},
	{"CPU_(10ns)", FP_METRIC_CPU_NS, 10},
	{"Memory_(bytes)", FP_METRIC_MEMORY_BYTES, 1},
	{"Memory", FP_METRIC_MEMORY_BYTES, 1},
	{"Allocations", FP_METRIC_ALLOCATIONS, 1},
	{"Allocated_(bytes)", FP_METRIC_ALLOCATED_BYTES, 1},
};

struct reader {
	struct fp_reading *reading;
	struct fp_call_graph graph;
	struct fp_call_log log; /* of Xdebug's calls */
	struct fp_callgrind_names files, functions;
	bool is_xdebug, is_sampled, has_summary;

	uint32_t position_count;
	bool has_lines; /* the last position is a line number */
	uint32_t event_count;
	uint8_t cost_of_event[MOST_EVENTS]; /* an index of struct fp_costs, or UNUSED */
	char events[256];                   /* as the header lists them */

	/* What the lines so far have set, or FP_NONE. */
	uint32_t file, inlined_file, function, callee_file, callee;
	struct fp_graph_pair *pair; /* which the next line of costs belongs to */
};

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t';
}

static struct fp_slice take_word(struct fp_slice *line)
{
	const char *at = line->text;
	const char *end = at + line->size;

	while (at < end && is_blank(*at)) {
		at++;
	}
	const char *start = at;
	while (at < end && !is_blank(*at)) {
		at++;
	}
	*line = (struct fp_slice){at, (size_t)(end - at)};
	return (struct fp_slice){start, (size_t)(at - start)};
}

/* A whole number. Xdebug 2 writes negative ones. */
static bool parse_number(struct fp_slice word, double *value)
{
	const bool is_negative = word.size > 1 && word.text[0] == '-';
	uint64_t number = 0;

	for (size_t at = is_negative; at < word.size; at++) {
		unsigned digit = (unsigned)word.text[at] - '0';
		if (digit > 9 || number > INT64_MAX / 10) {
			return false;
		}
		number = number * 10 + digit;
	}
	*value = is_negative ? -(double)number : (double)number;
	return word.size > 0;
}

static bool read_costs(struct reader *reader, struct fp_slice line)
{
	struct fp_reading *reading = reader->reading;
	struct fp_slice position = {0};
	double value = 0;

	if (reader->function == FP_NONE) {
		return fp_reading_refuse(reading, "there are costs before any fn= line");
	}

	struct fp_graph_function *function = &reader->graph.functions.items[reader->function];
	struct fp_costs costs = {0};
	struct fp_frame *frame = &reading->out.profile.frames[function->frame];
	for (uint32_t i = 0; i < reader->position_count; i++) {
		position = take_word(&line);
	}
	/* A function's first costs are at its first line. */
	if (frame->line == 0 && frame->file[0] != '\0' && reader->has_lines &&
	    reader->pair == NULL && parse_number(position, &value) && value > 0 &&
	    value <= INT32_MAX) {
		frame->line = (uint32_t)value;
	}
	for (uint32_t event = 0; line.size > 0; event++) {
		if (event == reader->event_count || !parse_number(take_word(&line), &value)) {
			return fp_reading_refuse(reading, "expected a whole number for each of: %s",
			                         reader->events);
		}
		if (reader->cost_of_event[event] != UNUSED) {
			costs.of[reader->cost_of_event[event]] = value;
		}
	}
	if (reader->pair == NULL) {
		fp_costs_add(&function->self, &costs);
		fp_costs_add(&reader->log.self, &costs);
		return true;
	}
	fp_costs_add(&reader->pair->total, &costs);
	fp_call_log_call(&reader->log, &reader->graph, reader->pair->callee, &costs);
	reader->pair = NULL;
	return true;
}

static bool read_calls(struct reader *reader, struct fp_slice line)
{
	double calls = 0;

	if (reader->function == FP_NONE || reader->callee == FP_NONE ||
	    !parse_number(take_word(&line), &calls) || calls < 0) {
		return fp_reading_refuse(reader->reading,
		                         "calls= needs a count, and fn= and cfn= before it");
	}
	reader->pair = fp_call_graph_pair(&reader->graph, reader->reading, reader->function,
	                                  reader->callee);
	if (reader->pair != NULL) {
		reader->pair->calls += calls;
	}
	reader->log.is_unusable |= calls != 1;
	return reader->pair != NULL;
}

static bool read_file(struct reader *reader, struct fp_slice value, uint32_t *file)
{
	*file = fp_callgrind_name(&reader->files, reader->reading, value);
	return *file != FP_NONE;
}

static bool read_function(struct reader *reader, struct fp_slice value, uint32_t file,
                          uint32_t *function)
{
	if (reader->event_count == 0) {
		return fp_reading_refuse(reader->reading,
		                         "there is a function before the events: line");
	}

	uint32_t index = fp_callgrind_name(&reader->functions, reader->reading, value);
	if (index == FP_NONE) {
		return false;
	}
	struct fp_callgrind_name *name = &reader->functions.names.items[index];
	if (name->function == FP_NONE || name->file != file) {
		struct fp_slice path =
			file != FP_NONE ? reader->files.names.items[file].text : fp_slice_of("");

		name->file = file;
		name->function = fp_callgrind_function(&reader->graph, reader->reading, name->text,
		                                       path, reader->is_xdebug);
	}
	*function = name->function;
	return *function != FP_NONE;
}

static void add_event(struct reader *reader, struct fp_slice name)
{
	struct fp_call_graph *graph = &reader->graph;
	/* The first event is the one that other viewers show, so it is read whatever it counts. */
	enum fp_metric metric = reader->event_count == 0 ? FP_METRIC_EVENTS : FP_METRIC_COUNT;
	double unit = 1;

	for (size_t i = 0; i < FP_COUNT_OF(known_events); i++) {
		if (fp_slice_equals(name, known_events[i].name)) {
			metric = known_events[i].metric;
			unit = known_events[i].unit;
		}
	}
	for (uint32_t i = 0; i < graph->cost_count; i++) {
		metric = graph->metrics[i] == metric ? FP_METRIC_COUNT : metric;
	}
	reader->cost_of_event[reader->event_count++] =
		metric != FP_METRIC_COUNT ? (uint8_t)graph->cost_count : UNUSED;
	if (metric != FP_METRIC_COUNT) {
		graph->units[graph->cost_count] = unit;
		graph->metrics[graph->cost_count++] = metric;
	}
}

static bool read_events(struct reader *reader, struct fp_slice line)
{
	struct fp_reading *reading = reader->reading;
	struct fp_buffer listed = fp_buffer_fixed(reader->events, sizeof(reader->events));
	char earlier[sizeof(reader->events)];

	line = fp_slice_trim(line);
	memcpy(earlier, reader->events, sizeof(earlier));
	fp_text_write_printable(&listed, line.text, line.size, sizeof(earlier) - 1);
	fp_buffer_string(&listed);
	/* Another part of one run, or with xdebug.profiler_append another request. */
	if (reader->event_count > 0) {
		reading->out.profile.counters[FP_COUNTER_REQUESTS] += reader->is_xdebug;
		return strcmp(earlier, reader->events) == 0 ||
		       fp_reading_refuse(reading, "this part has other events than the first");
	}

	struct fp_slice first = take_word(&(struct fp_slice){line.text, line.size});
	while (line.size > 0 && reader->event_count < MOST_EVENTS) {
		add_event(reader, take_word(&line));
	}
	if (reader->event_count == 0 || line.size > 0) {
		return fp_reading_refuse(reading, "there must be 1 to %d events", MOST_EVENTS);
	}
	reader->log.is_unusable = !reader->is_xdebug;
	reader->graph.counts_calls = !reader->is_sampled;
	bool ok = fp_call_graph_start(&reader->graph, reading);
	if (reader->graph.metrics[0] == FP_METRIC_EVENTS) {
		fp_reading_label(reading, "event", first);
	}
	return ok;
}

/* Objects, jumps and the rest of the header say nothing about functions' costs. */
static bool read_other(struct reader *reader, struct fp_slice line)
{
	size_t at = 0;

	if (fp_slice_take(&line, "events:")) {
		return read_events(reader, line);
	}
	if (fp_slice_take(&line, "positions:")) {
		for (reader->position_count = 0; line.size > 0; reader->position_count++) {
			reader->has_lines = fp_slice_equals(take_word(&line), "line");
		}
		return true;
	}
	if (fp_slice_take(&line, "version:")) {
		/* Each profile of a joined file numbers its names anew. */
		fp_index_finish(&reader->files.by_number);
		fp_index_finish(&reader->functions.by_number);
		return true;
	}
	while (at < line.size && isalnum((unsigned char)line.text[at])) {
		at++;
	}
	if (line.text[0] != '#' &&
	    (at == line.size || (line.text[at] != ':' && line.text[at] != '='))) {
		return fp_reading_refuse(reader->reading, "this is not a line of a callgrind file");
	}
	reader->is_xdebug |= fp_slice_take(&line, "creator: xdebug");
	reader->is_sampled |= fp_slice_take(&line, "desc: Sampled:");
	reader->has_summary = fp_slice_take(&line, "summary:");
	return true;
}

static bool read_line(struct reader *reader, struct fp_slice line)
{
	const char first = line.text[0];

	if (isdigit((unsigned char)first) || first == '+' || first == '-' || first == '*') {
		return read_costs(reader, line);
	}
	if (fp_slice_take(&line, "fl=")) {
		bool ok = read_file(reader, line, &reader->file);
		reader->inlined_file = reader->file;
		return ok;
	}
	if (fp_slice_take(&line, "fn=")) {
		reader->pair = NULL;
		reader->inlined_file = reader->file;
		bool ok = read_function(reader, line, reader->file, &reader->function);
		fp_call_log_block(&reader->log, &reader->graph, ok ? reader->function : FP_NONE);
		return ok;
	}
	if (fp_slice_take(&line, "cfl=") || fp_slice_take(&line, "cfi=")) {
		return read_file(reader, line, &reader->callee_file);
	}
	if (fp_slice_take(&line, "cfn=")) {
		uint32_t file =
			reader->callee_file != FP_NONE ? reader->callee_file : reader->inlined_file;

		reader->callee_file = FP_NONE;
		return read_function(reader, line, file, &reader->callee);
	}
	if (fp_slice_take(&line, "calls=")) {
		return read_calls(reader, line);
	}
	if (fp_slice_take(&line, "fi=") || fp_slice_take(&line, "fe=")) {
		return read_file(reader, line, &reader->inlined_file);
	}
	/* The target of a jump may be where a name is defined. */
	if (fp_slice_take(&line, "jfi=") || fp_slice_take(&line, "jfn=")) {
		struct fp_callgrind_names *names =
			line.text[-2] == 'i' ? &reader->files : &reader->functions;

		return fp_callgrind_name(names, reader->reading, line) != FP_NONE;
	}
	return read_other(reader, line);
}

/* When PHP is killed, Xdebug's file stops in the middle of a line. Half a name is left out. */
static bool is_cut_short(const struct reader *reader, const struct fp_lines *lines,
                         struct fp_slice line)
{
	return reader->is_xdebug && lines->rest.size == 0 && lines->rest.text[-1] != '\n' &&
	       !isdigit((unsigned char)line.text[0]) && !fp_slice_take(&line, "summary:");
}

/* Reads the whole lines of the piece, and leaves the rest. */
static bool read_piece(struct reader *reader)
{
	struct fp_input *input = &reader->reading->input;
	struct fp_bytes whole = input->unread;
	struct fp_lines lines;
	struct fp_slice line;

	while (!input->ended && whole.size > 0 && whole.data[whole.size - 1] != '\n') {
		whole.size--;
	}
	if (!fp_lines_init(&lines, whole)) {
		return fp_reading_refuse(reader->reading, "there are bytes that are not text");
	}
	while (fp_lines_next(&lines, &line)) {
		reader->reading->line++;
		if (line.size > 0 && !is_cut_short(reader, &lines, line) &&
		    !read_line(reader, line)) {
			return false;
		}
	}
	input->unread = (struct fp_bytes){whole.data + whole.size, input->unread.size - whole.size};
	return input->unread.size <= LONGEST_LINE_BYTES ||
	       fp_reading_refuse(reader->reading, "the next line is longer than 1 MB");
}

bool fp_callgrind_recognises(struct fp_slice contents)
{
	struct fp_lines lines;
	struct fp_slice line;
	bool is_text = fp_lines_init(&lines, (struct fp_bytes){(const uint8_t *)contents.text,
	                                                       FP_MIN(contents.size, HEAD_BYTES)});

	while (is_text && fp_lines_next(&lines, &line)) {
		if (fp_slice_take(&line, "events: ") ||
		    fp_slice_equals(line, "# callgrind format")) {
			return true;
		}
	}
	return false;
}

bool fp_callgrind_reads(struct fp_reading *reading)
{
	struct reader reader = {.reading = reading, .position_count = 1, .has_lines = true};

	reader.file = reader.inlined_file = reader.callee_file = FP_NONE;
	reader.function = reader.callee = FP_NONE;
	bool ok = read_piece(&reader);
	while (ok && !reading->input.ended) {
		ok = fp_input_more(&reading->input, reading->error) && read_piece(&reader);
	}
	reading->line = 0;
	ok = ok && ((reader.graph.functions.count > 0 && reader.functions.names.count > 0) ||
	            fp_reading_refuse(reading, "it has no functions"));
	if (ok && reader.is_xdebug && !reader.has_summary) {
		reading->out.profile.flags |= FP_FLAG_INCOMPLETE;
	}
	ok = ok &&
	     (fp_call_log_is_tree(&reader.log, &reader.graph)
	              ? fp_call_log_build(&reader.log, &reader.graph, reading)
	              : fp_call_graph_estimate(&reader.graph, reading)) &&
	     fp_reading_deliver(reading);
	fp_call_log_finish(&reader.log);
	fp_call_graph_finish(&reader.graph);
	fp_callgrind_names_finish(&reader.files);
	fp_callgrind_names_finish(&reader.functions);
	return ok;
}
