#include "server/analysis/diff/causes.h"

#include <math.h>

#include "server/analysis/diff/noise.h"
#include "server/analysis/frames.h"
#include "server/analysis/json.h"
#include "server/analysis/view.h"

/* A cause that is not significant needs this many standard errors, and this share of the change. */
#define LIKELY_SCORE 2
#define LIKELY_SHARE 0.2

/* The share of a helper's change that one caller must account for, to be named in its place. */
#define CALLER_SHARE 0.75
#define MOST_HELPERS 4

/* The self time of some nodes, as means per request. */
struct cost {
	const struct fp_frame *frame;
	double us[FP_SIDE_COUNT], squares[FP_SIDE_COUNT];

	uint32_t owner, function; /* of a pair */
	uint32_t best;            /* of an owner: the pair with the strongest evidence */
	double score;             /* of that pair, in standard errors */
};

struct costs {
	FP_ARRAY(struct cost) all;
	struct fp_index index;
};

struct search {
	const struct fp_stratum *stratum;
	uint32_t *owner_of[FP_SIDE_COUNT]; /* for each node, the nearest of the application's own */
	struct costs owners, functions;
	struct costs pairs; /* of an owner and a function that it calls, or itself */
};

static void finish_costs(struct costs *costs)
{
	fp_array_finish(&costs->all);
	fp_index_finish(&costs->index);
}

/* Finds or adds it. FP_NONE if out of memory. */
static uint32_t find_cost(struct costs *costs, uint64_t key, const struct fp_frame *frame)
{
	uint32_t at = fp_index_add(&costs->index, key, (uint32_t)costs->all.count);

	if (at == costs->all.count) {
		fp_array_add(&costs->all, (struct cost){.frame = frame, .best = FP_NONE});
	}
	return costs->all.failed ? FP_NONE : at;
}

static double change_of(const struct cost *cost)
{
	return cost->us[FP_AFTER] - cost->us[FP_BEFORE];
}

static uint32_t *find_owners(const struct fp_profile *profile, struct fp_error *error)
{
	uint32_t *owner_of = fp_array_create(profile->node_count, sizeof(*owner_of), error);
	bool *is_own = fp_array_create(profile->frame_count, sizeof(*is_own), error);

	if (owner_of == NULL || is_own == NULL) {
		free(owner_of);
		free(is_own);
		return NULL;
	}
	for (uint32_t frame = 0; frame < profile->frame_count; frame++) {
		is_own[frame] = fp_frame_is_own_code(&profile->frames[frame]);
	}
	for (uint32_t node = 1; node < profile->node_count; node++) {
		owner_of[node] =
			is_own[profile->frame[node]] ? node : owner_of[profile->parent[node]];
	}
	free(is_own);
	return owner_of;
}

static bool add_side(struct search *search, enum fp_side side)
{
	const struct fp_profile *profile = search->stratum->sides[side];
	const double *squares = profile->self[FP_METRIC_WALL_SQUARES];
	double requests = fp_profile_requests(profile);

	for (uint32_t node = 0; node < profile->node_count; node++) {
		double us = profile->self[FP_METRIC_WALL_NS][node] / FP_NS_PER_US / requests;
		if (us == 0) {
			continue;
		}

		const struct fp_frame *frame = fp_node_frame(profile, node);
		const struct fp_frame *owner = fp_node_frame(profile, search->owner_of[side][node]);
		size_t known = search->pairs.all.count;
		uint32_t at = find_cost(&search->pairs,
		                        fp_path_id(fp_path_id(0, owner->id), frame->id), frame);
		if (at == FP_NONE) {
			return false;
		}

		struct cost *pair = &search->pairs.all.items[at];
		if (at == known &&
		    ((pair->owner = find_cost(&search->owners, owner->id, owner)) == FP_NONE ||
		     (pair->function = find_cost(&search->functions, frame->id, frame)) ==
		             FP_NONE)) {
			return false;
		}

		struct cost *sums[] = {pair, &search->owners.all.items[pair->owner],
		                       &search->functions.all.items[pair->function]};
		for (size_t i = 0; i < FP_COUNT_OF(sums); i++) {
			sums[i]->us[side] += us;
			sums[i]->squares[side] += squares != NULL ? squares[node] / requests : 0;
		}
	}
	return true;
}

/* A node's square is its time by its whole function's, so a pair's variance is an upper bound. */
static double score_of(const struct fp_stratum *stratum, const struct cost *cost)
{
	double variance = fp_noise_variance(stratum, cost->us, cost->squares);

	return fabs(change_of(cost)) / sqrt(variance * stratum->variance_factor);
}

/* Gives each owner the pair that best shows its change. Unjudged, that is the largest. */
static void weigh_evidence(struct search *search, bool is_judged, double threshold)
{
	for (uint32_t i = 0; i < search->pairs.all.count; i++) {
		const struct cost *pair = &search->pairs.all.items[i];
		const struct cost *function = &search->functions.all.items[pair->function];
		struct cost *owner = &search->owners.all.items[pair->owner];
		double change = change_of(pair);
		double score = 0;

		/* One that the owner's other calls cancel shows nothing; nor does a small part. */
		if (change * change_of(owner) <= 0 || fabs(change) > 2 * fabs(change_of(owner))) {
			continue;
		}
		if (is_judged && fabs(change) >= fabs(change_of(owner)) / 10) {
			score = score_of(search->stratum, pair);
			if (change * change_of(function) > 0 &&
			    fabs(change) >= CALLER_SHARE * fabs(change_of(function))) {
				score = fmax(score, score_of(search->stratum, function));
			}
			score = fmin(score, threshold);
		}
		if (owner->best == FP_NONE || score > owner->score ||
		    (score == owner->score &&
		     fabs(change) > fabs(change_of(&search->pairs.all.items[owner->best])))) {
			owner->best = i;
			owner->score = score;
		}
	}
}

static int class_of(const struct fp_cause *cause)
{
	return cause->significance != FP_SIGNIFICANT ? 2 : cause->change_us < 0;
}

static int worst_first(const void *left, const void *right)
{
	const struct fp_cause *a = left;
	const struct fp_cause *b = right;
	int order = class_of(a) - class_of(b);

	return order != 0 ? order : FP_COMPARE(fabs(b->change_us), fabs(a->change_us));
}

static void keep(struct fp_causes *causes, struct fp_cause cause)
{
	struct fp_cause *last = &causes->items[FP_MOST_CAUSES - 1];

	if (causes->count < FP_MOST_CAUSES) {
		causes->items[causes->count++] = cause;
	} else if (worst_first(&cause, last) < 0) {
		*last = cause;
	}
	qsort(causes->items, causes->count, sizeof(cause), worst_first);
}

static void choose(struct fp_causes *causes, struct search *search, double known_us)
{
	const struct fp_stratum *stratum = search->stratum;
	const struct fp_profile *before = stratum->sides[FP_BEFORE];
	double request_us = fp_metric_sum(before, FP_METRIC_WALL_NS) / FP_NS_PER_US /
	                    fp_profile_requests(before);
	bool is_judged = fp_noise_can_be_known(stratum);
	double threshold = fp_threshold(
		stratum->degrees, (double)(search->pairs.all.count + search->functions.all.count));

	weigh_evidence(search, is_judged, threshold);
	for (size_t i = 0; i < search->owners.all.count; i++) {
		const struct cost *owner = &search->owners.all.items[i];
		bool is_significant = is_judged && owner->score >= threshold;
		bool is_likely = known_us != 0 && change_of(owner) / known_us >= LIKELY_SHARE &&
		                 (!is_judged || owner->score >= LIKELY_SCORE);

		if (owner->best != FP_NONE && (is_significant || is_likely) &&
		    fp_change_matters(owner->us[FP_BEFORE], owner->us[FP_AFTER], request_us)) {
			enum fp_significance otherwise =
				is_judged ? FP_WITHIN_NOISE : FP_NOT_JUDGED;

			keep(causes,
			     (struct fp_cause){
				     .frame = owner->frame,
				     .nearest = owner->frame,
				     .through = search->pairs.all.items[owner->best].frame,
				     .change_us = change_of(owner),
				     .significance = is_significant ? FP_SIGNIFICANT : otherwise,
			     });
		}
	}
}

/* Some of a cause's time, and the node that it is charged to for now. */
struct charge {
	enum fp_side side;
	uint32_t node;
	double us;
};

FP_NAMED_ARRAY(charges, struct charge);

static const struct fp_frame *frame_charged(const struct search *search,
                                            const struct charge *charge)
{
	return fp_node_frame(search->stratum->sides[charge->side], charge->node);
}

/* Moves each charge to the next of the application's functions up its stack, and adds them up. */
static bool charge_callers(const struct search *search, struct charges *charges,
                           struct costs *callers)
{
	for (struct charge *charge = charges->items; charge < charges->items + charges->count;
	     charge++) {
		const uint32_t *parent = search->stratum->sides[charge->side]->parent;
		const struct fp_frame *frame = frame_charged(search, charge);

		for (uint64_t id = frame->id; charge->node != 0 && frame->id == id;) {
			charge->node = search->owner_of[charge->side][parent[charge->node]];
			frame = frame_charged(search, charge);
		}

		uint32_t at = find_cost(callers, frame->id, frame);
		if (at == FP_NONE) {
			return false;
		}
		callers->all.items[at].us[charge->side] += charge->us;
	}
	return true;
}

/* The caller that accounts for the change, while others, who use the helper more, saw none. */
static const struct cost *find_culprit(const struct costs *callers, double change_us)
{
	enum fp_side cheaper = change_us > 0 ? FP_BEFORE : FP_AFTER;
	double all_us = 0;

	for (size_t i = 0; i < callers->all.count; i++) {
		all_us += callers->all.items[i].us[cheaper];
	}
	for (size_t i = 0; i < callers->all.count; i++) {
		const struct cost *caller = &callers->all.items[i];
		double others_us = all_us - caller->us[cheaper];

		if (change_of(caller) / change_us >= CALLER_SHARE &&
		    others_us >= fmax(caller->us[cheaper], fabs(change_us) / 2)) {
			return caller;
		}
	}
	return NULL;
}

/* A query added through the application's own repository class is the doing of that class's caller.
 */
static bool look_past_helpers(const struct search *search, struct fp_cause *cause)
{
	struct charges charges = {0};
	bool ok = true;

	for (int side = 0; side < FP_SIDE_COUNT; side++) {
		const struct fp_profile *profile = search->stratum->sides[side];

		for (uint32_t node = 0; node < profile->node_count; node++) {
			struct charge charge = {side, search->owner_of[side][node],
			                        profile->self[FP_METRIC_WALL_NS][node]};

			if (charge.us != 0 &&
			    frame_charged(search, &charge)->id == cause->nearest->id) {
				charge.us /= FP_NS_PER_US * fp_profile_requests(profile);
				fp_array_add(&charges, charge);
			}
		}
	}
	/* A helper may have one caller that is itself a helper, so a miss does not end the climb.
	 */
	for (int level = 0; ok && level < MOST_HELPERS && charges.count > 0; level++) {
		struct costs callers = {0};
		const struct cost *culprit = NULL;

		ok = charge_callers(search, &charges, &callers);
		if (ok && (culprit = find_culprit(&callers, cause->change_us)) != NULL) {
			size_t kept = 0;

			cause->frame = culprit->frame;
			cause->change_us = change_of(culprit);
			for (size_t i = 0; i < charges.count; i++) {
				charges.items[kept] = charges.items[i];
				kept += frame_charged(search, &charges.items[i])->id ==
				        cause->frame->id;
			}
			charges.count = kept;
		} else if (callers.all.count > 1) {
			charges.count = 0;
		}
		finish_costs(&callers);
	}
	ok = ok && !charges.failed;
	fp_array_finish(&charges);
	return ok;
}

bool fp_causes_find(struct fp_causes *causes, const struct fp_stratum *stratum, double known_us,
                    struct fp_error *error)
{
	struct search search = {.stratum = stratum};
	bool ok = true;

	causes->count = 0;
	if (!fp_stratum_has_trees(stratum) ||
	    stratum->sides[FP_BEFORE]->self[FP_METRIC_WALL_NS] == NULL ||
	    stratum->sides[FP_AFTER]->self[FP_METRIC_WALL_NS] == NULL) {
		return true;
	}
	/* The later side goes first, so that a function has its present line. */
	for (int side = FP_AFTER; ok && side >= FP_BEFORE; side--) {
		search.owner_of[side] = find_owners(stratum->sides[side], error);
		ok = search.owner_of[side] != NULL && add_side(&search, side);
	}
	if (ok) {
		choose(causes, &search, known_us);
	}
	for (uint32_t i = 0; ok && i < causes->count; i++) {
		ok = look_past_helpers(&search, &causes->items[i]);
	}
	qsort(causes->items, causes->count, sizeof(*causes->items), worst_first);
	free(search.owner_of[FP_BEFORE]);
	free(search.owner_of[FP_AFTER]);
	finish_costs(&search.owners);
	finish_costs(&search.functions);
	finish_costs(&search.pairs);
	return ok || fp_fail(error, "out of memory");
}

void fp_causes_write(const struct fp_causes *causes, struct fp_buffer *json, const char *name)
{
	fp_json_raw(json, name, "[");
	for (const struct fp_cause *cause = causes->items; cause < causes->items + causes->count;
	     cause++) {
		fp_json_open_frame(json, NULL, cause->frame);
		fp_json_number(json, "us_change", cause->change_us);
		if (cause->through->id != cause->frame->id) {
			fp_json_text(json, "through", cause->through->name);
		} else {
			fp_json_raw(json, "through", "null");
		}
		fp_json_raw(json, "significant", fp_significance_json[cause->significance]);
		fp_write_u8(json, '}');
	}
	fp_write_u8(json, ']');
}
