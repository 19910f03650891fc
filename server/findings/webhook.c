#include "server/findings/webhook.h"

#include <sodium.h>

#include "server/base/log.h"
#include "server/base/periodic_task.h"
#include "server/base/remote.h"
#include "server/findings/message.h"
#include "server/findings/storage.h"

#define REST_MS 1000 /* at least, since Slack takes one message a second */
#define LONGEST_REST_MS (5 * 60 * 1000)
#define POST_TIMEOUT_MS 10000

_Static_assert(POST_TIMEOUT_MS < FP_FINDING_CLAIM_S * 1000 / 2, "a claim must outlast its post");

struct fp_webhook {
	struct fp_webhook_config config;
	struct fp_periodic_task task;
	struct fp_remote *remote;
	struct fp_store *store;
	uint64_t claimant;
	unsigned failures; /* in a row */
	bool owes_mark;    /* `posted_id` was posted, and the store does not know it yet */
	uint64_t posted_id;
};

static bool send_message(struct fp_webhook *webhook, const struct fp_finding *finding,
                         struct fp_error *error)
{
	struct fp_buffer body = {0};
	struct fp_buffer answer = {0};
	bool ok = fp_cjson_print(fp_finding_message(finding, webhook->config.viewer_url), &body,
	                         error);
	const struct fp_remote_request request = {.method = "POST",
	                                          .target = "",
	                                          .body = {body.data, body.size},
	                                          .timeout_ms = POST_TIMEOUT_MS};

	ok = ok && fp_remote_send(webhook->remote, &request, &answer, error);
	fp_buffer_finish(&answer);
	fp_buffer_finish(&body);
	return ok;
}

static bool mark_posted(struct fp_webhook *webhook, struct fp_error *error)
{
	webhook->owes_mark = webhook->owes_mark &&
	                     !fp_finding_end_claim(webhook->config.journal, webhook->posted_id,
	                                           webhook->claimant, true, error);
	return !webhook->owes_mark;
}

static bool post(struct fp_webhook *webhook, const struct fp_finding *finding,
                 struct fp_error *error)
{
	struct fp_journal *journal = webhook->config.journal;
	bool granted;

	if (!fp_finding_claim(webhook->store, journal, finding->id, webhook->claimant, &granted,
	                      error)) {
		return false;
	}
	if (!granted) {
		return true;
	}
	if (!send_message(webhook, finding, error)) {
		/* If this fails too, the claim expires. */
		fp_finding_end_claim(journal, finding->id, webhook->claimant, false,
		                     &(struct fp_error){0});
		return false;
	}
	webhook->owes_mark = true;
	webhook->posted_id = finding->id;
	return mark_posted(webhook, error);
}

static bool is_due(const struct fp_finding *finding)
{
	return fp_finding_is_open(finding) && !finding->is_posted;
}

/* The costliest that is due. After a failure they take turns, so that none blocks the rest. */
static const struct fp_finding *choose(const struct fp_findings *findings, unsigned failures)
{
	size_t due = 0;

	for (size_t i = 0; i < findings->count; i++) {
		due += is_due(&findings->items[i]);
	}
	for (size_t i = 0, passed = 0; due > 0 && i < findings->count; i++) {
		if (is_due(&findings->items[i]) && passed++ == failures % due) {
			return &findings->items[i];
		}
	}
	return NULL;
}

static bool post_next(struct fp_webhook *webhook, struct fp_error *error)
{
	struct fp_findings findings = {0};
	bool ok = mark_posted(webhook, error) && fp_findings_load(webhook->store, &findings, error);
	const struct fp_finding *finding = ok ? choose(&findings, webhook->failures) : NULL;

	ok = ok && (finding == NULL || post(webhook, finding, error));
	fp_findings_finish(&findings);
	return ok;
}

static uint64_t run(void *context)
{
	struct fp_webhook *webhook = context;
	struct fp_error error;
	uint64_t rest_ms = REST_MS;

	if (post_next(webhook, &error)) {
		webhook->failures = 0;
	} else {
		fp_log(FP_LOG_WARNING, "cannot post findings, and will try again: %s",
		       error.message);
		rest_ms = FP_MIN(rest_ms << FP_MIN(webhook->failures, 16), LONGEST_REST_MS);
		webhook->failures++;
	}
	/* Collectors that claim a finding at one moment all give way, so each rests differently. */
	return rest_ms +
	       randombytes_uniform(REST_MS + (uint32_t)(4 * webhook->store->lag_us / 1000));
}

struct fp_webhook *fp_webhook_start(const struct fp_webhook_config *config, struct fp_error *error)
{
	struct fp_webhook *webhook = calloc(1, sizeof(*webhook));

	if (webhook == NULL) {
		fp_check(error, FP_NO_MEMORY, "cannot start the webhook");
		return NULL;
	}
	webhook->config = *config;
	webhook->claimant = fp_random_id();
	if ((webhook->remote = fp_remote_create_hook(config->url, error)) == NULL ||
	    (webhook->store = fp_store_create(config->store, FP_STORE_READ, error)) == NULL ||
	    !fp_periodic_task_start(&webhook->task, run, webhook, error)) {
		fp_webhook_stop(webhook);
		return NULL;
	}
	return webhook;
}

void fp_webhook_stop(struct fp_webhook *webhook)
{
	if (webhook != NULL) {
		fp_periodic_task_stop(&webhook->task);
		mark_posted(webhook, &(struct fp_error){0});
		fp_store_destroy(webhook->store);
		fp_remote_destroy(webhook->remote);
		free(webhook);
	}
}
