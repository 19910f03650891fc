/* The viewer's files, which embed.sh puts into the program. */
#ifndef FP_SERVER_HTTP_ASSETS_H
#define FP_SERVER_HTTP_ASSETS_H

#include <stdint.h>

struct fp_asset {
	const char *name;
	const char *media_type;
	const char *etag;
	const uint8_t *start, *end;
};

extern const struct fp_asset fp_assets[]; /* ends with a row that has no name */

#endif
