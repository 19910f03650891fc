/* Copies what can still be read from a SQLite file that has damaged pages. */
#ifndef FP_SERVER_BASE_DATABASE_RESCUE_H
#define FP_SERVER_BASE_DATABASE_RESCUE_H

#include "server/base/database.h"

struct fp_rescued {
	int64_t application_id;
	uint64_t gaps; /* places where rows could not be read */
};

/*
 * Creates `to`, with the schema of `from` and each row that can be reached, and builds its indexes
 * anew. `from` is only read.
 * The first column of each primary key must be an integer, unless the table has a rowid.
 */
bool fp_database_rescue(const char *from, const char *to, struct fp_rescued *rescued,
                        struct fp_error *error);

#endif
