/*
 * A profile's costs by line of source: see `call_line` and `lines` in profile.h.
 *
 * Readers see a node as parts. Each node has a call part, which is its total with its callees, and
 * an own part. Each entry of `lines` is one more part, which is taken out of one of those two.
 */
#ifndef FP_PROTO_LINES_H
#define FP_PROTO_LINES_H

#include "proto/array.h"
#include "proto/profile.h"
#include "proto/status.h"

/* The metric of each of struct fp_line's values. */
extern const enum fp_metric fp_line_metrics[FP_LINE_VALUE_COUNT];

/* Whether the profile has measured `metric` by line. A trace has only wall time and calls. */
bool fp_lines_measure(const struct fp_profile *profile, enum fp_metric metric);

/* Makes a view of a profile one with no lines, but for its spans'. */
static inline void fp_lines_drop(struct fp_profile *profile)
{
	profile->call_line = NULL;
	profile->line_count = 0;
}

/* The line of its caller that `node` was mainly called from, or 0 if that is not known. */
static inline uint32_t fp_call_line(const struct fp_profile *profile, uint32_t node)
{
	return profile->call_line != NULL && profile->call_line[node] != FP_NONE
	               ? profile->call_line[node]
	               : 0;
}

/* The file that a frame's lines are in, or "". */
static inline const char *fp_source_file(const struct fp_profile *profile, uint32_t frame)
{
	return frame == profile->frame[0] && profile->script != NULL ? profile->script
	                                                             : profile->frames[frame].file;
}

/* The next of a span's lines, or 0 once there are no more. */
static inline uint32_t fp_span_next_line(struct fp_reader *lines)
{
	return lines->left > 0 ? (uint32_t)fp_read_varint(lines) : 0;
}

/* A line of a function, and what it called there. */
struct fp_site {
	uint32_t frame;
	uint32_t line;   /* 0 if it is not known */
	uint32_t callee; /* a frame, or FP_NONE for the function's own work */
	uint32_t first;  /* the first site with this frame and line */
};

struct fp_sites {
	const struct fp_profile *profile;
	FP_ARRAY(struct fp_site) all; /* by frame, then line, then callee */

	/* By part: the call parts by node, then the own parts by node, then the entries of `lines`.
	 */
	uint32_t part_count;
	uint32_t *site_of; /* FP_NONE for the root's call part */
	uint32_t
		*next_part; /* leads from a call part or own part through its entries, to FP_NONE */
};

/* Borrows `profile`, which need not have lines. Finish it even if this fails. */
enum fp_status fp_sites_init(struct fp_sites *sites, const struct fp_profile *profile);
void fp_sites_finish(struct fp_sites *sites);

static inline uint32_t fp_own_part(const struct fp_sites *sites, uint32_t node)
{
	return sites->profile->node_count + node;
}

/*
 * Fills `values`, one for each part, if the profile has `metric`. For calls, a call part has the
 * node's own count and an own part has none. A metric that was not measured by line is shared out
 * as wall time is.
 */
void fp_sites_values(const struct fp_sites *sites, enum fp_metric metric, double *values);

#endif
