/*
 * The name of a release, as its deploy gives it: a REVISION file, or the release's own folder.
 *
 * Workers that share compiled code must agree on its name, even those that start after the files
 * have changed. So what was found is kept in memory that they share, and any of them may use it at
 * any time with no lock.
 */
#ifndef FP_AGENT_CORE_RELEASE_H
#define FP_AGENT_CORE_RELEASE_H

#include "agent/core/root.h"

#define FP_RELEASE_BYTES 128 /* with its NUL */

struct fp_release_query {
	const struct fp_root *root;
	const char *script;    /* the real path of code that runs */
	const char *asked_for; /* the path that led to it, or to the root, which may have links */
	uint64_t now_ns;       /* on CLOCK_MONOTONIC */
};

/* Before any worker is forked. Without it, each process remembers for itself. */
void fp_releases_share(void);
void fp_releases_unshare(void);

/* The name that was last read, or "". False if that was over a second ago. No system call. */
bool fp_release_recall(const struct fp_release_query *query, char name[FP_RELEASE_BYTES]);

/*
 * Reads the name from the file system; it is "" if there is none. Old code may run for `lag_s`
 * after its files have changed, so until a new REVISION is that old, the last name stays.
 */
void fp_release_read(const struct fp_release_query *query, int64_t lag_s,
                     char name[FP_RELEASE_BYTES]);

#endif
