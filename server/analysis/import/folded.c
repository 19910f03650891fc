/*
 * Reads folded stacks: "outer;inner;innermost 12" on each line. A count may have a fraction. Where
 * every line has two counts, from before and after a change, the second is read, as FlameGraph
 * does.
 */
#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "proto/array.h"
#include "server/analysis/import/reading.h"
#include "server/analysis/text_lines.h"

#define NS_PER_MS 1e6

/* One frame of the line before. Lines are mostly sorted, so most of a stack is the same again. */
struct step {
	size_t end; /* of its name, in that line */
	uint32_t node;
};

struct reader {
	struct fp_reading *reading;
	struct fp_index frames; /* by the hash of a name as it is written */
	struct fp_slice last_stack;
	FP_ARRAY(struct step) steps;
};

static uint32_t find_frame(struct reader *reader, struct fp_slice name)
{
	uint64_t hash = XXH3_64bits(name.text, name.size);
	uint32_t frame = fp_index_find(&reader->frames, hash);

	if (frame == FP_NONE) {
		/* <main> is phpspy's root. */
		frame = fp_slice_equals(name, "<main>")
		                ? 0
		                : fp_reading_frame(reader->reading, name, fp_slice_of(""), 0,
		                                   false);
		fp_index_add(&reader->frames, hash, frame);
	}
	return frame;
}

static size_t common_prefix(struct fp_slice a, struct fp_slice b)
{
	size_t most = FP_MIN(a.size, b.size);
	size_t same = 0;

	while (same + 16 <= most && memcmp(a.text + same, b.text + same, 16) == 0) {
		same += 16;
	}
	while (same < most && a.text[same] == b.text[same]) {
		same++;
	}
	return same;
}

static uint32_t find_node(struct reader *reader, struct fp_slice stack)
{
	size_t same = common_prefix(stack, reader->last_stack);
	const struct step *steps = reader->steps.items;
	size_t depth = reader->steps.count;

	while (depth > 0 && steps[depth - 1].end >= same) {
		depth--;
	}

	uint32_t node = depth > 0 ? steps[depth - 1].node : 0;
	size_t start = depth > 0 ? steps[depth - 1].end + 1 : 0;
	reader->steps.count = depth;
	reader->last_stack = stack;
	while (start < stack.size) {
		const char *semicolon = memchr(stack.text + start, ';', stack.size - start);
		size_t end = semicolon != NULL ? (size_t)(semicolon - stack.text) : stack.size;
		struct fp_slice name =
			fp_slice_trim((struct fp_slice){stack.text + start, end - start});

		if (name.size > 0) {
			node = fp_reading_child(reader->reading, node, find_frame(reader, name));
		}
		fp_array_add(&reader->steps, (struct step){end, node});
		start = end + 1;
	}
	return node;
}

/* Takes the count off the end of `line`; NAN if there is none. */
static double take_count(struct fp_slice *line)
{
	char text[32];
	char *end = NULL;
	size_t start = line->size;

	while (start > 0 && line->text[start - 1] != ' ' && line->text[start - 1] != '\t') {
		start--;
	}
	if (start == 0 || line->size - start >= sizeof(text)) {
		return NAN;
	}
	*(char *)mempcpy(text, line->text + start, line->size - start) = '\0';
	if (text[0] == '-' || strspn(text, "0123456789.eE+-") != line->size - start) {
		return NAN;
	}

	double count = strtod(text, &end);
	*line = fp_slice_trim((struct fp_slice){line->text, start});
	return *end == '\0' ? count : NAN;
}

/* Takes the next line that is neither blank nor a comment. */
static bool next_stack(struct fp_lines *lines, struct fp_slice *line)
{
	while (fp_lines_next(lines, line)) {
		if (line->size > 0 && line->text[0] != '#') {
			return true;
		}
	}
	return false;
}

static bool has_two_counts(struct fp_lines lines)
{
	struct fp_slice line;

	while (next_stack(&lines, &line)) {
		for (int count = 0; count < 2; count++) {
			if (isnan(take_count(&line))) {
				return false;
			}
		}
	}
	return true;
}

static bool read_lines(struct reader *reader, struct fp_lines lines)
{
	struct fp_reading *reading = reader->reading;
	const bool is_differential = has_two_counts(lines);
	struct fp_slice line;

	while (reading->out.status == FP_OK && next_stack(&lines, &line)) {
		double count = take_count(&line);
		if (isnan(count)) {
			reading->line = lines.number;
			return fp_reading_refuse(reading,
			                         "each line of folded stacks ends in a space and a "
			                         "count, as in \"main;render 12\"");
		}
		if (is_differential) {
			take_count(&line);
		}

		uint32_t node = find_node(reader, line);
		if (reading->out.status == FP_OK) {
			reading->out.profile.self[FP_METRIC_SAMPLES][node] += count;
		}
	}
	return fp_check(reading->error, reading->out.status, reading->file->name);
}

/* Lines of a log may end in a number too, but they are words with no semicolons between them. */
bool fp_folded_recognises(struct fp_slice contents)
{
	struct fp_lines lines;
	struct fp_slice line;

	if (!fp_lines_init(&lines,
	                   (struct fp_bytes){(const uint8_t *)contents.text, contents.size}) ||
	    !next_stack(&lines, &line) || isnan(take_count(&line))) {
		return false;
	}

	struct fp_slice shorter = line;
	line = isnan(take_count(&shorter)) ? line : shorter;
	return fp_slice_contains(contents, ";") || !fp_slice_contains(line, " ");
}

bool fp_folded_reads(struct fp_reading *reading)
{
	struct fp_profile *profile = &reading->out.profile;
	const double sample_ns = reading->file->sample_ms * NS_PER_MS;
	struct reader reader = {.reading = reading};
	struct fp_lines lines;

	fp_reading_start(reading, FP_BIT(FP_METRIC_SAMPLES) |
	                                  (sample_ns > 0 ? FP_BIT(FP_METRIC_WALL_NS) : 0));
	fp_lines_init(&lines, reading->input.unread);

	bool ok = read_lines(&reader, lines);
	for (uint32_t node = 0; ok && sample_ns > 0 && node < profile->node_count; node++) {
		profile->self[FP_METRIC_WALL_NS][node] =
			profile->self[FP_METRIC_SAMPLES][node] * sample_ns;
	}
	fp_index_finish(&reader.frames);
	fp_array_finish(&reader.steps);
	return ok && fp_reading_deliver(reading);
}
