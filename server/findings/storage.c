#include "server/findings/storage.h"

#include <inttypes.h>
#include <stdio.h>
#include <uv.h>
#include <xxhash.h>

#include "server/store/rows.h"

#define FINDING "finding/"
#define DISMISSED "finding-dismissed/"
#define POSTED "finding-posted/"
#define CLAIM "finding-claim/"
#define REVIEW "release-review/"

#define REMOVED 1 /* as a time of expiry */
#define REVIEW_LIFETIME_S (INT64_C(90) * 24 * 3600)

struct key {
	char text[64];
};

static struct key key_of(const char *prefix, uint64_t id)
{
	struct key key;

	snprintf(key.text, sizeof(key.text), "%s%016" PRIx64, prefix, id);
	return key;
}

static struct key key_under(const char *prefix, uint64_t id, uint64_t inner_id)
{
	struct key key;

	snprintf(key.text, sizeof(key.text), "%s%016" PRIx64 "/%016" PRIx64, prefix, id, inner_id);
	return key;
}

static int64_t now_unix_s(void)
{
	return fp_now_unix_us() / FP_SECOND_US;
}

/* Finishes `value`. */
static bool put(struct fp_journal *journal, struct key key, struct fp_buffer *value,
                int64_t expires_unix_s, struct fp_error *error)
{
	const struct fp_state state = {key.text, {value->data, value->size}, expires_unix_s};
	const bool ok =
		fp_check_buffer(error, value) && fp_journal_put_states(journal, &state, 1, error);

	fp_buffer_finish(value);
	return ok;
}

static bool mark(struct fp_journal *journal, struct key key, int64_t expires_unix_s,
                 struct fp_error *error)
{
	return put(journal, key, &(struct fp_buffer){0}, expires_unix_s, error);
}

/* One that does not decode is left out: a newer collector may have written it. */
static bool load_finding(void *context, const struct fp_state *state)
{
	struct fp_findings *findings = context;
	struct fp_finding *finding = fp_array_extend(findings, 1);

	findings->count -= finding != NULL && !fp_finding_decode(finding, state->value);
	return true;
}

static bool load_mark(void *findings, const struct fp_state *state)
{
	struct fp_finding *finding =
		fp_findings_find(findings, strtoull(strchr(state->key, '/') + 1, NULL, 16));

	if (finding != NULL) {
		finding->is_dismissed |= strncmp(state->key, DISMISSED, strlen(DISMISSED)) == 0;
		finding->is_posted |= strncmp(state->key, POSTED, strlen(POSTED)) == 0;
	}
	return true;
}

bool fp_findings_load(struct fp_store *store, struct fp_findings *findings, struct fp_error *error)
{
	const bool ok = fp_store_states(store, FINDING, load_finding, findings, error) &&
	                fp_check_buffer(error, findings) &&
	                (findings->count == 0 ||
	                 (fp_store_states(store, DISMISSED, load_mark, findings, error) &&
	                  fp_store_states(store, POSTED, load_mark, findings, error)));

	fp_findings_rank(findings);
	return ok;
}

bool fp_finding_save(struct fp_journal *journal, const struct fp_finding *finding,
                     struct fp_error *error)
{
	struct fp_buffer value = {0};

	fp_finding_encode(finding, &value);
	return put(journal, key_of(FINDING, finding->id), &value, 0, error);
}

bool fp_finding_forget(struct fp_journal *journal, uint64_t id, struct fp_error *error)
{
	const struct key keys[] = {key_of(FINDING, id), key_of(DISMISSED, id), key_of(POSTED, id)};
	struct fp_state states[FP_COUNT_OF(keys)];

	for (size_t i = 0; i < FP_COUNT_OF(keys); i++) {
		states[i] = (struct fp_state){.key = keys[i].text, .expires_unix_s = REMOVED};
	}
	return fp_journal_put_states(journal, states, FP_COUNT_OF(states), error);
}

bool fp_finding_dismiss(struct fp_journal *journal, uint64_t id, bool dismissed,
                        struct fp_error *error)
{
	return mark(journal, key_of(DISMISSED, id), dismissed ? 0 : REMOVED, error);
}

struct rivals {
	struct key own;
	bool found;
};

static bool note_rival(void *context, const struct fp_state *state)
{
	struct rivals *rivals = context;

	rivals->found |= strcmp(state->key, rivals->own.text) != 0;
	return true;
}

/*
 * Each claimant writes its own key and then looks for others', so of any two at least one sees the
 * other, and gives way. A post is marked before its claim goes, so the mark is read last.
 */
bool fp_finding_claim(struct fp_store *store, struct fp_journal *journal, uint64_t id,
                      uint64_t claimant, bool *granted, struct fp_error *error)
{
	struct rivals rivals = {.own = key_under(CLAIM, id, claimant)};

	*granted = false;
	if (store->shared) {
		const int64_t lag_s = store->lag_us / FP_SECOND_US;

		if (!mark(journal, rivals.own, now_unix_s() + lag_s + FP_FINDING_CLAIM_S, error)) {
			return false;
		}
		uv_sleep((unsigned)(store->lag_us / 1000));
		if (!fp_store_states(store, key_of(CLAIM, id).text, note_rival, &rivals, error)) {
			return false;
		}
	}
	if (!fp_store_states(store, key_of(POSTED, id).text, note_rival, &rivals, error)) {
		return false;
	}
	*granted = !rivals.found;
	return *granted || fp_finding_end_claim(journal, id, claimant, false, error);
}

bool fp_finding_end_claim(struct fp_journal *journal, uint64_t id, uint64_t claimant, bool posted,
                          struct fp_error *error)
{
	/* After a post the claim is left to expire, so that no replica lacks both. */
	return posted ? mark(journal, key_of(POSTED, id), 0, error)
	              : mark(journal, key_under(CLAIM, id, claimant), REMOVED, error);
}

static uint64_t hash_of(const char *text)
{
	return XXH3_64bits(text, strlen(text));
}

struct verdict {
	const char *app;
	bool is_known, has_passed;
	char sentence[FP_MAX_FINDING_TEXT_BYTES + 1];
};

/* Of several apps, one that is still pending speaks. */
static bool add_review(void *context, const struct fp_state *state)
{
	struct verdict *verdict = context;
	struct fp_reader reader = {.at = state->value.data, .left = state->value.size};
	const bool has_passed = fp_read_u8(&reader) != 0;
	const char *app = fp_read_string(&reader, FP_MAX_LABEL_VALUE_BYTES);
	const char *sentence = fp_read_string(&reader, FP_MAX_FINDING_TEXT_BYTES);

	if (!reader.failed && (verdict->app == NULL || strcmp(app, verdict->app) == 0) &&
	    (!verdict->is_known || !has_passed)) {
		verdict->is_known = true;
		verdict->has_passed = has_passed;
		snprintf(verdict->sentence, sizeof(verdict->sentence), "%s", sentence);
	}
	return true;
}

bool fp_release_review_save(struct fp_store *store, struct fp_journal *journal,
                            const struct fp_release_review *review, struct fp_error *error)
{
	const struct key key = key_under(REVIEW, hash_of(review->release), hash_of(review->app));
	struct verdict stored = {0};
	struct fp_buffer value = {0};

	if (review->keeps_pass && !fp_store_states(store, key.text, add_review, &stored, error)) {
		return false;
	}
	if (stored.has_passed) {
		return true;
	}
	fp_write_u8(&value, review->has_passed);
	fp_write_string(&value, review->app);
	fp_write_string(&value, review->sentence);
	return put(journal, key, &value, now_unix_s() + REVIEW_LIFETIME_S, error);
}

cJSON *fp_release_verdict(struct fp_store *store, const struct fp_findings *findings,
                          const char *app, const char *release, struct fp_error *error)
{
	struct verdict verdict = {.app = app,
	                          .sentence = "No request of this release has been seen yet"};
	const struct fp_symptom *worst = NULL;

	if (!fp_store_states(store, key_of(REVIEW, hash_of(release)).text, add_review, &verdict,
	                     error)) {
		return NULL;
	}
	for (size_t i = 0; i < findings->count && worst == NULL; i++) {
		const struct fp_finding *finding = &findings->items[i];

		if (!finding->is_dismissed && !finding->is_withdrawn &&
		    (app == NULL || strcmp(fp_finding_lead(finding)->app, app) == 0)) {
			worst = fp_finding_blame(finding, release);
		}
	}
	char sentence[sizeof(verdict.sentence) + 1];
	cJSON *json = cJSON_CreateObject();
	snprintf(sentence, sizeof(sentence), "%s.",
	         worst != NULL ? worst->sentence : verdict.sentence);
	cJSON_AddStringToObject(json, "release", release);
	cJSON_AddStringToObject(json, "state",
	                        worst != NULL        ? "failed"
	                        : verdict.has_passed ? "passed"
	                                             : "pending");
	cJSON_AddStringToObject(json, "sentence", sentence);
	if (json == NULL) {
		fp_cjson_check(error);
	}
	return json;
}
