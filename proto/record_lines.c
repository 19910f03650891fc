/* The sections of a record that hold lines. */
#include "proto/column.h"
#include "proto/lines.h"
#include "proto/record_layout.h"

#define AT_ONCE 256
#define PAIR_BITS 12
#define SMALL_PAIR_BITS 8
#define SMALL_TREE_NODES 1024
#define CALLER_BITS 10

enum line_code {
	CODE_AS_BEFORE, /* the line of the last node with this caller's and callee's frames */
	CODE_NO_COST,
	CODE_FIRST_LINE, /* and up: the step from the caller's last new line, as a zigzag */
};

/* The writer and the reader both keep these, by hashes of frames. */
struct history {
	unsigned pair_bits;
	uint32_t line_of_pair[1U << PAIR_BITS];
	uint32_t offset_in_caller[1U << CALLER_BITS]; /* from its declaration */
};

/* A sampled request is small, and clearing all of it would take longer than reading its lines. */
static void start_history(struct history *history, const struct fp_profile *profile)
{
	history->pair_bits = profile->node_count < SMALL_TREE_NODES ? SMALL_PAIR_BITS : PAIR_BITS;
	memset(history->line_of_pair, 0, sizeof(uint32_t) << history->pair_bits);
	memset(history->offset_in_caller, 0,
	       sizeof(uint32_t) * FP_MIN(profile->frame_count, 1U << CALLER_BITS));
}

static uint32_t *line_of_pair(struct history *history, const struct fp_profile *profile,
                              uint32_t node)
{
	uint64_t pair =
		(uint64_t)profile->frame[profile->parent[node]] << 32 | profile->frame[node];

	return &history->line_of_pair[pair * FP_HASH_MULTIPLIER >> (64 - history->pair_bits)];
}

static uint32_t *offset_in_caller(struct history *history, const struct fp_profile *profile,
                                  uint32_t node)
{
	return &history->offset_in_caller[profile->frame[profile->parent[node]] %
	                                  (1U << CALLER_BITS)];
}

static uint32_t declared_line(const struct fp_profile *profile, uint32_t node)
{
	return profile->frames[profile->frame[node]].line;
}

uint32_t fp_call_lines_count(const struct fp_profile *profile)
{
	return profile->call_line != NULL ? profile->node_count : 0;
}

void fp_call_lines_write(struct fp_buffer *out, const struct fp_profile *profile)
{
	struct history history;

	start_history(&history, profile);
	for (uint32_t node = 0; node < profile->node_count;) {
		uint8_t *room = fp_buffer_reserve(out, (size_t)AT_ONCE * FP_VARINT_BYTES);
		if (room == NULL) {
			return;
		}
		uint8_t *at = room;
		for (uint32_t end = FP_MIN(node + AT_ONCE, profile->node_count); node < end;
		     node++) {
			uint32_t line = profile->call_line[node];
			uint32_t *before = line_of_pair(&history, profile, node);
			if (line == FP_NONE || line == *before) {
				*at++ = line == FP_NONE ? CODE_NO_COST : CODE_AS_BEFORE;
			} else {
				uint32_t *last = offset_in_caller(&history, profile, node);
				uint32_t offset =
					line - declared_line(profile, profile->parent[node]);
				at = fp_put_varint(
					at, CODE_FIRST_LINE + fp_zigzag((int32_t)(offset - *last)));
				*last = offset;
				*before = line;
			}
		}
		out->size += (size_t)(at - room);
	}
}

void fp_call_lines_read(struct fp_reader *reader, struct fp_profile *profile, void *items,
                        uint32_t count)
{
	struct history history;
	uint64_t codes[AT_ONCE];
	uint32_t *call_line = items;

	if (count != profile->node_count) {
		fp_read_fail(reader);
		return;
	}
	start_history(&history, profile);
	for (uint32_t node = 0; node < count; node++) {
		if (node % AT_ONCE == 0) {
			fp_read_varints(reader, codes, FP_MIN(AT_ONCE, count - node));
		}
		uint64_t code = codes[node % AT_ONCE];
		if (code == CODE_NO_COST) {
			call_line[node] = FP_NONE;
			continue;
		}
		uint32_t *before = line_of_pair(&history, profile, node);
		if (code >= CODE_FIRST_LINE) {
			uint32_t *last = offset_in_caller(&history, profile, node);
			*last += (uint32_t)fp_unzigzag(code - CODE_FIRST_LINE);
			*before = declared_line(profile, profile->parent[node]) + *last;
		}
		call_line[node] = *before;
	}
	profile->call_line = call_line;
}

/* The line that an entry's is written as a difference from. */
static uint32_t base_line(const struct fp_profile *profile, const struct fp_line *entries,
                          uint32_t index)
{
	const struct fp_line *entry = &entries[index];

	if (index > 0 && entry[-1].node == entry->node && entry[-1].is_call == entry->is_call) {
		return entry[-1].line;
	}
	return entry->is_call ? fp_call_line(profile, entry->node)
	                      : declared_line(profile, entry->node);
}

uint32_t fp_line_entries_count(const struct fp_profile *profile)
{
	return profile->line_count;
}

/* Those of `mask` that the profile has measured, each as columns of AT_ONCE entries. */
static void write_values(struct fp_buffer *out, const struct fp_profile *profile, uint32_t mask)
{
	double column[AT_ONCE];
	double wall_ns[AT_ONCE] = {0};

	for (int value = 0; value < FP_LINE_VALUE_COUNT; value++) {
		mask &= fp_lines_measure(profile, fp_line_metrics[value]) ? ~0U : ~FP_BIT(value);
	}
	fp_write_varint(out, mask);
	for (uint32_t first = 0; first < profile->line_count; first += AT_ONCE) {
		const uint32_t run = FP_MIN(AT_ONCE, profile->line_count - first);
		for (uint32_t left = mask; left != 0; left &= left - 1) {
			int value = __builtin_ctz(left);
			double *values = value == FP_LINE_WALL_NS ? wall_ns : column;
			for (uint32_t i = 0; i < run; i++) {
				values[i] = profile->lines[first + i].values[value];
			}
			fp_values_write(out, values, value == FP_LINE_CPU_NS ? wall_ns : NULL, run);
		}
	}
}

static void read_values(struct fp_reader *reader, struct fp_profile *profile)
{
	const uint64_t mask = fp_read_varint(reader);
	double column[AT_ONCE];
	double wall_ns[AT_ONCE] = {0};

	for (uint32_t first = 0; first < profile->line_count && !reader->failed; first += AT_ONCE) {
		const uint32_t run = FP_MIN(AT_ONCE, profile->line_count - first);
		for (uint64_t left = mask; left != 0; left &= left - 1) {
			int value = __builtin_ctzll(left);
			double *values = value == FP_LINE_WALL_NS ? wall_ns : column;
			fp_values_read(reader, values, value == FP_LINE_CPU_NS ? wall_ns : NULL,
			               run, value >= FP_LINE_VALUE_COUNT);
			for (uint32_t i = 0; value < FP_LINE_VALUE_COUNT && i < run; i++) {
				profile->lines[first + i].values[value] = values[i];
			}
		}
	}
}

void fp_line_entries_write(struct fp_buffer *out, const struct fp_profile *profile)
{
	const struct fp_line *entries = profile->lines;

	for (uint32_t i = 0; i < profile->line_count; i++) {
		int64_t step = (int64_t)entries[i].node - (i > 0 ? entries[i - 1].node : 0);
		fp_write_varint(out, fp_zigzag(step) << 1 | entries[i].is_call);
		fp_write_varint(out, fp_zigzag((int32_t)(entries[i].line -
		                                         base_line(profile, entries, i))));
	}
	write_values(out, profile, FP_BIT(FP_LINE_CALLS));
}

void fp_line_entries_read(struct fp_reader *reader, struct fp_profile *profile, void *items,
                          uint32_t count)
{
	struct fp_line *entries = items;
	uint64_t codes[2 * AT_ONCE];
	uint64_t node = 0;

	for (uint32_t i = 0; i < count; i++) {
		const uint64_t *code = &codes[(size_t)2 * (i % AT_ONCE)];
		if (code == codes) {
			fp_read_varints(reader, codes, (size_t)2 * FP_MIN(AT_ONCE, count - i));
		}
		node += (uint64_t)fp_unzigzag(code[0] >> 1);
		if (profile->call_line == NULL || node >= profile->node_count ||
		    (node == 0 && (code[0] & 1))) {
			fp_read_fail(reader);
			return;
		}
		entries[i] = (struct fp_line){.node = (uint32_t)node, .is_call = code[0] & 1};
		entries[i].line = base_line(profile, entries, i) + (uint32_t)fp_unzigzag(code[1]);
	}
	profile->lines = entries;
	profile->line_count = count;
	read_values(reader, profile);
}

void fp_line_times_write(struct fp_buffer *out, const struct fp_profile *profile)
{
	write_values(out, profile, FP_BIT(FP_LINE_CALLS) - 1);
}

void fp_line_times_read(struct fp_reader *reader, struct fp_profile *profile, void *items,
                        uint32_t count)
{
	(void)items;
	if (count != profile->line_count) {
		fp_read_fail(reader);
	}
	read_values(reader, profile);
}
