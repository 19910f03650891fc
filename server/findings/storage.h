/*
 * Findings and verdicts in the store, as states, so that both back ends keep them and all the
 * collectors of a store see the same. Only the watcher of the leading collector writes a finding.
 * Any collector may dismiss or post one, so those marks have keys of their own.
 *
 * Any thread may call these, with a reading handle of its own. Each may block.
 */
#ifndef FP_SERVER_FINDINGS_STORAGE_H
#define FP_SERVER_FINDINGS_STORAGE_H

#include "server/findings/finding.h"
#include "server/store/write/journal.h"

/* Fills the empty `findings` with all that are stored, ranked. Finish it even if this fails. */
bool fp_findings_load(struct fp_store *store, struct fp_findings *findings, struct fp_error *error);

bool fp_finding_save(struct fp_journal *journal, const struct fp_finding *finding,
                     struct fp_error *error);

/* Removes it with its marks. */
bool fp_finding_forget(struct fp_journal *journal, uint64_t id, struct fp_error *error);

bool fp_finding_dismiss(struct fp_journal *journal, uint64_t id, bool dismissed,
                        struct fp_error *error);

/* How long a claim holds. A post must be over well within it. */
#define FP_FINDING_CLAIM_S 60

/*
 * Asks for the sole right to post a finding. It is not `granted` if the finding was posted, or
 * while another collector holds or wants it: ask again later, after a random pause. `claimant` is
 * one fp_random_id() for the life of the process. Asking again renews a claim. On replicas, this
 * waits for as long as they may lag.
 */
bool fp_finding_claim(struct fp_store *store, struct fp_journal *journal, uint64_t id,
                      uint64_t claimant, bool *granted, struct fp_error *error);

/* Ends a claim. If it was `posted`, no claim on that finding is ever granted again. */
bool fp_finding_end_claim(struct fp_journal *journal, uint64_t id, uint64_t claimant, bool posted,
                          struct fp_error *error);

/* What the watcher knows of a release, its findings aside. */
struct fp_release_review {
	const char *app, *release;
	bool has_passed;
	const char *sentence; /* why, or what it waits for */
	bool keeps_pass;      /* it does not replace one that has passed */
};

bool fp_release_review_save(struct fp_store *store, struct fp_journal *journal,
                            const struct fp_release_review *review, struct fp_error *error);

/* The "verdict" of GET /api/findings. `app` is NULL for every app that has the release. */
cJSON *fp_release_verdict(struct fp_store *store, const struct fp_findings *findings,
                          const char *app, const char *release, struct fp_error *error);

#endif
