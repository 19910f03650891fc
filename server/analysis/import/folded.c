#include "server/analysis/import/folded.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "proto/text.h"
#include "server/analysis/text_lines.h"

#define NS_PER_MS 1e6
#define LARGEST_COUNT 9e15 /* a double holds whole numbers exactly up to here */
#define LONGEST_NS 9e18    /* and a record holds 63 bits */

/* One frame of the line before. Lines are mostly sorted, so most of a stack is the same again. */
struct step {
	size_t end; /* of its name, in that line */
	uint32_t node;
};

struct reader {
	struct fp_builder *out;
	struct fp_index frames; /* by the hash of a name as it is written */
	struct fp_buffer name;
	struct fp_slice last_stack;
	struct fp_buffer steps;
};

static uint32_t find_frame(struct reader *reader, struct fp_slice name)
{
	uint64_t hash = XXH3_64bits(name.text, name.size);
	uint32_t frame = fp_index_find(&reader->frames, hash);

	if (frame != FP_NONE) {
		return frame;
	}
	fp_buffer_clear(&reader->name);
	fp_text_write_printable(&reader->name, name.text, name.size, FP_MAX_TEXT_BYTES);

	const char *text = fp_buffer_string(&reader->name);
	if (text == NULL) {
		reader->out->status = FP_NO_MEMORY;
		return 0;
	}
	frame = fp_builder_frame(reader->out, &(struct fp_frame){.name = text, .file = ""});
	fp_index_add(&reader->frames, hash, frame);
	return frame;
}

static bool is_root(struct fp_slice name)
{
	return name.size == strlen(FP_NAME_MAIN) &&
	       (memcmp(name.text, FP_NAME_MAIN, name.size) == 0 ||
	        memcmp(name.text, "<main>", name.size) == 0);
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
	const struct step *steps = (const struct step *)reader->steps.data;
	size_t depth = reader->steps.size / sizeof(*steps);

	while (depth > 0 && steps[depth - 1].end >= same) {
		depth--;
	}

	uint32_t node = depth > 0 ? steps[depth - 1].node : 0;
	size_t start = depth > 0 ? steps[depth - 1].end + 1 : 0;
	reader->steps.size = depth * sizeof(*steps);
	reader->last_stack = stack;
	while (start < stack.size) {
		const char *semicolon = memchr(stack.text + start, ';', stack.size - start);
		size_t end = semicolon != NULL ? (size_t)(semicolon - stack.text) : stack.size;
		struct fp_slice name =
			fp_slice_trim((struct fp_slice){stack.text + start, end - start});

		if (name.size > 0 && !(start == 0 && is_root(name))) {
			node = fp_builder_child(reader->out, node, find_frame(reader, name));
		}
		fp_write(&reader->steps, &(struct step){end, node}, sizeof(struct step));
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
	if (strspn(text, "0123456789.") != line->size - start) {
		return NAN;
	}

	double count = strtod(text, &end);
	*line = fp_slice_trim((struct fp_slice){line->text, start});
	return *end == '\0' && count == floor(count) ? count : NAN;
}

static bool read_lines(struct reader *reader, const struct fp_file *file, struct fp_error *error)
{
	struct fp_profile *profile = &reader->out->profile;
	struct fp_lines lines;
	struct fp_slice line;
	size_t stack_count = 0;
	double sum = 0;

	if (!fp_lines_init(&lines, file->bytes)) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "%s is neither a .fprof file nor folded stacks in UTF-8",
		                  file->name);
	}
	while (reader->out->status == FP_OK && fp_lines_next(&lines, &line)) {
		if (line.size == 0 || line.text[0] == '#') {
			continue;
		}

		double count = take_count(&line);
		if (isnan(count)) {
			return fp_fail_as(
				error, FP_FAULT_INPUT,
				"%s:%zu: %seach line of folded stacks ends in a space and a whole "
				"number, as in \"main;render 12\"",
				file->name, lines.number,
				stack_count == 0 ? "this is not a .fprof file, and " : "");
		}

		sum += count;
		if (sum > LARGEST_COUNT || sum * file->sample_ms * NS_PER_MS > LONGEST_NS) {
			return fp_fail_as(
				error, FP_FAULT_TOO_LARGE,
				"%s:%zu: the counts add up to too much%s", file->name, lines.number,
				sum > LARGEST_COUNT ? "" : " time: is a sample really that long?");
		}

		uint32_t node = find_node(reader, line);
		if (reader->out->status == FP_OK) {
			profile->self[FP_METRIC_SAMPLES][node] += count;
		}
		stack_count++;
	}
	if (!fp_check(error, reader->out->status, file->name)) {
		return false;
	}
	return stack_count > 0 || fp_fail_as(error, FP_FAULT_INPUT, "%s is empty", file->name);
}

bool fp_folded_read(const struct fp_file *file, struct fp_builder *out, struct fp_error *error)
{
	struct fp_profile like = {
		.kind = FP_KIND_SAMPLE,
		.method = "",
		.counter_mask = FP_BIT(FP_COUNTER_REQUESTS),
		.counters[FP_COUNTER_REQUESTS] = 1,
	};
	struct fp_profile *profile = &out->profile;
	struct reader reader = {.out = out};
	bool has_times = file->sample_ms > 0;

	fp_builder_start(out, &like,
	                 FP_BIT(FP_METRIC_SAMPLES) | (has_times ? FP_BIT(FP_METRIC_WALL_NS) : 0));

	bool ok = read_lines(&reader, file, error);
	for (uint32_t node = 0; ok && has_times && node < profile->node_count; node++) {
		double wall_ns =
			round(profile->self[FP_METRIC_SAMPLES][node] * file->sample_ms * NS_PER_MS);

		profile->self[FP_METRIC_WALL_NS][node] = wall_ns;
		profile->counters[FP_COUNTER_WALL_NS] += wall_ns;
		profile->counters[FP_COUNTER_RESPONSE_NS] += wall_ns;
		profile->counter_mask |=
			FP_BIT(FP_COUNTER_WALL_NS) | FP_BIT(FP_COUNTER_RESPONSE_NS);
	}
	fp_index_finish(&reader.frames);
	fp_buffer_finish(&reader.name);
	fp_buffer_finish(&reader.steps);
	return ok;
}
