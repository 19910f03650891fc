/*
 * What the writer and the reader of records share. After its head, a record is sections: the tree,
 * a column for each metric, and optional lists.
 *
 * To add a list, give struct fp_profile an array and its count, enum fp_section_tag a last entry,
 * and record_lists.c a row; then say in merge.c how two of them are added. To add a field to the
 * items of a list, write its values after the last item: a reader ignores the rest of a section.
 */
#ifndef FP_PROTO_RECORD_LAYOUT_H
#define FP_PROTO_RECORD_LAYOUT_H

#include "proto/record.h"
#include "proto/section.h"

/* Three 32-bit numbers: the record's size, and where its steady part starts and ends. */
#define FP_RECORD_PREFIX_BYTES 12

void fp_tree_section_write(struct fp_buffer *out, const struct fp_profile *profile);

/* Also makes room in `memory` for the columns, which it leaves unset. */
enum fp_status fp_tree_section_read(struct fp_reader *reader, struct fp_profile *profile,
                                    struct fp_buffer *memory);

/* A section that is a count and then that many items. An empty list is left out. */
struct fp_list_section {
	uint32_t (*count)(const struct fp_profile *profile);
	size_t item_bytes; /* in memory */
	uint32_t max_count;
	void (*write)(struct fp_buffer *out, const struct fp_profile *profile);

	/* Fills `items`, and points the profile at them. The lists with lower tags have been read.
	 */
	void (*read)(struct fp_reader *reader, struct fp_profile *profile, void *items,
	             uint32_t count);

	bool is_steady; /* it often repeats from one trace of a page to the next */
	bool is_of_lines;
};

#define FP_FIRST_LIST_TAG FP_SECTION_SPANS
extern const struct fp_list_section fp_list_sections[]; /* by tag */

/* Spans without the lines that follow them from version 2. */
void fp_spans_read_version_1(struct fp_reader *reader, struct fp_profile *profile, void *items,
                             uint32_t count);

/* The functions of the rows for lines. */
uint32_t fp_call_lines_count(const struct fp_profile *profile);
void fp_call_lines_write(struct fp_buffer *out, const struct fp_profile *profile);
void fp_call_lines_read(struct fp_reader *reader, struct fp_profile *profile, void *items,
                        uint32_t count);
uint32_t fp_line_entries_count(const struct fp_profile *profile);
void fp_line_entries_write(struct fp_buffer *out, const struct fp_profile *profile);
void fp_line_entries_read(struct fp_reader *reader, struct fp_profile *profile, void *items,
                          uint32_t count);
void fp_line_times_write(struct fp_buffer *out, const struct fp_profile *profile);
void fp_line_times_read(struct fp_reader *reader, struct fp_profile *profile, void *items,
                        uint32_t count);

/* Removes the spans of kinds that this release does not know, and their events. */
enum fp_status fp_drop_unknown_spans(struct fp_profile *profile);

#endif
