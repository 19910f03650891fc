/* A finding as a chat message, in which no name can mention anyone or make a link. */
#ifndef FP_SERVER_FINDINGS_MESSAGE_H
#define FP_SERVER_FINDINGS_MESSAGE_H

#include "server/findings/finding.h"

/*
 * Slack shows its "blocks", and Mattermost its "text". For any other receiver, "finding" is the row
 * of GET /api/findings. `viewer_url` has no final slash.
 */
cJSON *fp_finding_message(const struct fp_finding *finding, const char *viewer_url);

#endif
