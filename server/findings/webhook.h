/*
 * The thread that posts each open finding to an incoming webhook of Slack or Mattermost.
 *
 * The store remembers what was posted, so restarts and other collectors do not repeat it. Only a
 * post whose answer is lost, or whose collector is killed before it can note that, comes twice.
 */
#ifndef FP_SERVER_FINDINGS_WEBHOOK_H
#define FP_SERVER_FINDINGS_WEBHOOK_H

#include "server/store/write/journal.h"

/* All is borrowed until the stop. */
struct fp_webhook_config {
	const char *url; /* a secret: only its host is ever shown */
	const char *viewer_url;
	struct fp_journal *journal;
	const struct fp_store_config *store;
};

struct fp_webhook;

struct fp_webhook *fp_webhook_start(const struct fp_webhook_config *config, struct fp_error *error);

/* Waits for a post that is under way, so that it is not made again. Takes NULL. */
void fp_webhook_stop(struct fp_webhook *webhook);

#endif
