/* The two sections of a record that hold lines. */
#include "proto/column.h"
#include "proto/lines.h"
#include "proto/record_layout.h"

#define AT_ONCE 256
#define MEMORY_BITS 12

enum line_code {
	CODE_AS_BEFORE, /* the line of the last node with this caller's and callee's frames */
	CODE_NO_COST,
	CODE_FIRST_LINE, /* and up: the line less that of the caller's declaration, as a zigzag */
};

/* The writer and the reader keep the same table of the latest line for a hash of two frames. */
static uint32_t *recall(uint32_t *memory, const struct fp_profile *profile, uint32_t node)
{
	uint64_t pair =
		(uint64_t)profile->frame[profile->parent[node]] << 32 | profile->frame[node];

	return &memory[pair * FP_HASH_MULTIPLIER >> (64 - MEMORY_BITS)];
}

static int64_t declared_line(const struct fp_profile *profile, uint32_t node)
{
	return profile->frames[profile->frame[node]].line;
}

uint32_t fp_call_lines_count(const struct fp_profile *profile)
{
	return profile->call_line != NULL ? profile->node_count : 0;
}

void fp_call_lines_write(struct fp_buffer *out, const struct fp_profile *profile)
{
	uint32_t memory[1U << MEMORY_BITS] = {0};

	for (uint32_t node = 0; node < profile->node_count;) {
		uint8_t *room = fp_buffer_reserve(out, (size_t)AT_ONCE * FP_VARINT_BYTES);
		if (room == NULL) {
			return;
		}
		uint8_t *at = room;
		for (uint32_t end = FP_MIN(node + AT_ONCE, profile->node_count); node < end;
		     node++) {
			uint32_t line = profile->call_line[node];
			uint32_t *before = recall(memory, profile, node);
			if (line == FP_NONE || line == *before) {
				*at++ = line == FP_NONE ? CODE_NO_COST : CODE_AS_BEFORE;
			} else {
				at = fp_put_varint(
					at,
					CODE_FIRST_LINE +
						fp_zigzag(line -
				                          declared_line(profile,
				                                        profile->parent[node])));
				*before = line;
			}
		}
		out->size += (size_t)(at - room);
	}
}

void fp_call_lines_read(struct fp_reader *reader, struct fp_profile *profile, void *items,
                        uint32_t count)
{
	uint32_t memory[1U << MEMORY_BITS] = {0};
	uint64_t codes[AT_ONCE];
	uint32_t *call_line = items;

	if (count != profile->node_count) {
		fp_read_fail(reader);
		return;
	}
	for (uint32_t node = 0; node < count; node++) {
		if (node % AT_ONCE == 0) {
			fp_read_varints(reader, codes, FP_MIN(AT_ONCE, count - node));
		}
		uint64_t code = codes[node % AT_ONCE];
		uint32_t *before = recall(memory, profile, node);
		if (code >= CODE_FIRST_LINE) {
			*before = (uint32_t)declared_line(profile, profile->parent[node]) +
			          (uint32_t)fp_unzigzag(code - CODE_FIRST_LINE);
		}
		call_line[node] = code == CODE_NO_COST ? FP_NONE : *before;
	}
	profile->call_line = call_line;
}

/* The line that an entry's is written as a difference from. */
static int64_t base_line(const struct fp_profile *profile, const struct fp_line *entry)
{
	return entry->is_call ? fp_call_line(profile, entry->node)
	                      : declared_line(profile, entry->node);
}

uint32_t fp_line_entries_count(const struct fp_profile *profile)
{
	return profile->line_count;
}

static uint32_t measured_values(const struct fp_profile *profile)
{
	uint32_t mask = 0;

	for (int value = 0; value < FP_LINE_VALUE_COUNT; value++) {
		mask |= fp_lines_measure(profile, fp_line_metrics[value]) ? FP_BIT(value) : 0;
	}
	return mask;
}

/* Each run of AT_ONCE entries is written as columns, which compress better than rows. */
void fp_line_entries_write(struct fp_buffer *out, const struct fp_profile *profile)
{
	const uint32_t mask = measured_values(profile);
	double columns[FP_LINE_VALUE_COUNT][AT_ONCE];
	int64_t last_node = 0;

	fp_write_varint(out, mask);
	for (uint32_t first = 0; first < profile->line_count; first += AT_ONCE) {
		const struct fp_line *entries = profile->lines + first;
		const uint32_t count = FP_MIN(AT_ONCE, profile->line_count - first);
		for (uint32_t i = 0; i < count; i++) {
			fp_write_varint(out, fp_zigzag(entries[i].node - last_node) << 1 |
			                             entries[i].is_call);
			last_node = entries[i].node;
		}
		for (uint32_t i = 0; i < count; i++) {
			fp_write_varint(
				out, fp_zigzag(entries[i].line - base_line(profile, &entries[i])));
		}
		for (int value = 0; value < FP_LINE_VALUE_COUNT; value++) {
			for (uint32_t i = 0; i < count; i++) {
				columns[value][i] =
					mask & FP_BIT(value) ? entries[i].values[value] : 0;
			}
			if (mask & FP_BIT(value)) {
				fp_values_write(out, columns[value],
				                value == FP_LINE_CPU_NS ? columns[FP_LINE_WALL_NS]
				                                        : NULL,
				                count);
			}
		}
	}
}

static bool read_places(struct fp_reader *reader, const struct fp_profile *profile,
                        struct fp_line *entries, uint32_t count, uint64_t *node)
{
	uint64_t codes[2 * AT_ONCE];

	fp_read_varints(reader, codes, (size_t)2 * count);
	for (uint32_t i = 0; i < count; i++) {
		*node += (uint64_t)fp_unzigzag(codes[i] >> 1);
		if (*node >= profile->node_count || (*node == 0 && (codes[i] & 1))) {
			return false;
		}
		entries[i] = (struct fp_line){.node = (uint32_t)*node, .is_call = codes[i] & 1};
		entries[i].line = (uint32_t)base_line(profile, &entries[i]) +
		                  (uint32_t)fp_unzigzag(codes[count + i]);
	}
	return true;
}

void fp_line_entries_read(struct fp_reader *reader, struct fp_profile *profile, void *items,
                          uint32_t count)
{
	const uint64_t mask = fp_read_varint(reader);
	double wall_ns[AT_ONCE] = {0};
	double column[AT_ONCE];
	uint64_t node = 0;

	for (uint32_t first = 0; first < count && !reader->failed; first += AT_ONCE) {
		struct fp_line *entries = (struct fp_line *)items + first;
		const uint32_t run = FP_MIN(AT_ONCE, count - first);
		if (profile->call_line == NULL ||
		    !read_places(reader, profile, entries, run, &node)) {
			fp_read_fail(reader);
			return;
		}
		for (uint64_t left = mask; left != 0; left &= left - 1) {
			int value = __builtin_ctzll(left);
			double *values = value == FP_LINE_WALL_NS ? wall_ns : column;
			fp_values_read(reader, values, value == FP_LINE_CPU_NS ? wall_ns : NULL,
			               run, value >= FP_LINE_VALUE_COUNT);
			for (uint32_t i = 0; value < FP_LINE_VALUE_COUNT && i < run; i++) {
				entries[i].values[value] = values[i];
			}
		}
	}
	profile->lines = items;
	profile->line_count = count;
}
