#include "server/store/fair_sample.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "server/store/rows.h"

/* Quicker requests are all as likely to be drawn as one of this latency. */
#define LEAST_NS 1e6

void fp_member_encode(const struct fp_member *member, struct fp_buffer *out)
{
	fp_sums_encode(&member->sums, out);
	fp_write_f64(out, member->weight);
	fp_write_varint(out, member->serial);
	fp_write_f64(out, member->tree_ns);
	fp_write(out, member->details.data, member->details.size);
}

struct fp_member fp_member_decode(struct fp_bytes summary)
{
	struct fp_reader reader = {.at = summary.data, .left = summary.size};
	struct fp_member member = {.sums = fp_sums_read(&reader)};

	member.weight = fmax(fp_read_f64(&reader), 1);
	member.serial = fp_read_varint(&reader);
	member.tree_ns = fp_read_f64(&reader);
	if (reader.left > 0 && reader.at[reader.left - 1] == '\0') {
		member.details = (struct fp_bytes){reader.at, reader.left};
	}
	return member;
}

const char *fp_member_label(const struct fp_member *member, const char *key)
{
	const char *text = (const char *)member->details.data;

	for (size_t at = 0; at < member->details.size;) {
		size_t value = at + strlen(text + at) + 1;
		if (value == member->details.size) {
			break;
		}
		if (strcmp(text + at, key) == 0) {
			return text + value;
		}
		at = value + strlen(text + value) + 1;
	}
	return "";
}

static double duration_ns(const struct fp_sums *one)
{
	return fmax(fmax(one->latency_ns, one->wall_ns), LEAST_NS);
}

uint64_t fp_stratum_of(const struct fp_rollup *rollup, const struct fp_sums *one)
{
	uint64_t doublings = (uint64_t)ilogb(duration_ns(one));
	uint64_t key = (doublings * FP_KIND_COUNT + rollup->kind) * 2 + (one->errors > 0);

	key = XXH3_64bits_withSeed(rollup->app, strlen(rollup->app), key);
	return XXH3_64bits_withSeed(rollup->name, strlen(rollup->name), key);
}

double fp_candidate_size(const struct fp_sums *one, double count)
{
	return sqrt(duration_ns(one) / count);
}

double fp_priority_of(double size, uint64_t random)
{
	return size / ldexp((double)(random >> 11) + 1, -53);
}

static int highest_first(const void *left, const void *right)
{
	const struct fp_candidate *a = left;
	const struct fp_candidate *b = right;

	return FP_COMPARE(b->priority, a->priority);
}

double fp_candidates_cut(struct fp_candidates *candidates, size_t count)
{
	fp_array_sort(candidates, highest_first);
	if (candidates->count <= count) {
		return 0;
	}
	candidates->count = count;
	return candidates->items[count].priority;
}

bool fp_fair_sample_draw(const struct fp_rollup *members, size_t count, size_t most, uint64_t seed,
                         struct fp_candidates *drawn)
{
	FP_ARRAY(double) stratum_weights = {0};
	struct fp_index strata = {0};
	struct fp_candidate *candidates = count > 0 ? fp_array_extend(drawn, count) : NULL;
	bool ok = count == 0 ||
	          (candidates != NULL && fp_array_extend(&stratum_weights, count) != NULL);

	for (size_t i = 0; ok && i < count; i++) {
		struct fp_member member = fp_member_decode(members[i].summary);
		uint32_t stratum = fp_index_add(&strata, fp_stratum_of(&members[i], &member.sums),
		                                (uint32_t)i);
		candidates[i] = (struct fp_candidate){
			.position = i,
			.weight = member.weight,
			.size = member.weight * fp_candidate_size(&member.sums, 1),
			.stratum = stratum,
		};
		ok = stratum != FP_NONE;
		stratum_weights.items[ok ? stratum : 0] += member.weight;
	}
	for (size_t i = 0; ok && i < count; i++) {
		struct fp_bytes summary = members[i].summary;
		candidates[i].size /= sqrt(stratum_weights.items[candidates[i].stratum]);
		candidates[i].priority = fp_priority_of(
			candidates[i].size, XXH3_64bits_withSeed(summary.data, summary.size, seed));
	}
	double threshold = ok ? fp_candidates_cut(drawn, most) : 0;
	for (size_t i = 0; ok && i < drawn->count; i++) {
		drawn->items[i].weight = fp_candidate_weight(&drawn->items[i], threshold);
	}
	fp_array_finish(&stratum_weights);
	fp_index_finish(&strata);
	return ok;
}
