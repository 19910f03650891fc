/* A file that someone brought: in memory, or open on disk. */
#ifndef FP_SERVER_ANALYSIS_IMPORT_FILE_H
#define FP_SERVER_ANALYSIS_IMPORT_FILE_H

#include <stdio.h>

#include "proto/bytes.h"

struct fp_file {
	const char *name; /* for messages, and the route of an import that names none */
	struct fp_bytes bytes;
	/* The time that one count of folded stacks stands for. With 0 they have no times. */
	double sample_ms;
	FILE *stream;   /* if not NULL, a regular file that is read in place of `bytes` */
	bool is_upload; /* it gets the collector's smaller limits */
};

#endif
