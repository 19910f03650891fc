/*
 * The fair sample: some whole requests of each window, each with a weight, which is the number of
 * requests that it stands for. Weighted sums over it are unbiased, under any filter.
 *
 * It is drawn by priority sampling (Duffield, Lund and Thorup, 2007), and drawn again from itself
 * whenever windows are merged. Slow and rare requests are likelier to be drawn, and weigh less to
 * make up for it. It has nothing to do with which requests are kept.
 *
 * A member is a rollup of FP_SCOPE_FAIR_SAMPLE. Its tree is the request, or an empty batch for a
 * trace, since those are large and all kept.
 */
#ifndef FP_SERVER_STORE_FAIR_SAMPLE_H
#define FP_SERVER_STORE_FAIR_SAMPLE_H

#include "server/store/breakdown.h"
#include "server/store/store.h"

/* The `summary` of a member: the summary of its request, and then the rest of these. */
struct fp_member {
	struct fp_sums sums;
	double weight;
	uint64_t serial;         /* tells apart requests that are otherwise alike */
	double tree_ns;          /* the time in its tree */
	struct fp_bytes details; /* each key and value of its struct fp_details, with their NULs */
};

void fp_member_encode(const struct fp_member *member, struct fp_buffer *out);
struct fp_member fp_member_decode(struct fp_bytes summary);

/* The value of one of its details, or "". */
const char *fp_member_label(const struct fp_member *member, const char *key);

/* A request that may be drawn. */
struct fp_candidate {
	size_t position; /* the caller's */
	double weight;
	double size;     /* its chance is in proportion to this */
	double priority; /* those with the highest are drawn */
	uint64_t stratum;
};

FP_NAMED_ARRAY(fp_candidates, struct fp_candidate);

/* Requests of one stratum are alike: in their route, their outcome and roughly their latency. */
uint64_t fp_stratum_of(const struct fp_rollup *rollup, const struct fp_sums *one);

/* Each stratum gets places by the square root of its time. It has `count` requests. */
double fp_candidate_size(const struct fp_sums *one, double count);

/* `random` must be unrelated to any earlier drawing. */
double fp_priority_of(double size, uint64_t random);

/*
 * Sorts them and leaves the `count` of highest priority. Returns the highest priority of the rest,
 * or 0. The weights are left as they are.
 */
double fp_candidates_cut(struct fp_candidates *candidates, size_t count);

/* The weight of a candidate that stayed, where `threshold` is the highest priority that did not. */
static inline double fp_candidate_weight(const struct fp_candidate *candidate, double threshold)
{
	return candidate->weight * FP_MAX(1, threshold / candidate->size);
}

/*
 * Draws at most `most` of some members, and gives their positions and new weights. Each drawing
 * from the same requests needs a `seed` of its own. False if out of memory.
 */
bool fp_fair_sample_draw(const struct fp_rollup *members, size_t count, size_t most, uint64_t seed,
                         struct fp_candidates *drawn);

#endif
