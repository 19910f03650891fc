#include "server/base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WRAPPER 16
#define MEMORY_LEVEL 8

bool fp_gzip(struct fp_bytes plain, struct fp_buffer *packed)
{
	z_stream stream = {.next_in = plain.data, .avail_in = (uInt)plain.size};

	bool ok = plain.size <= INT32_MAX &&
	          deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
	                       MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
	if (ok) {
		stream.avail_out = (uInt)deflateBound(&stream, plain.size);
		stream.next_out = fp_buffer_reserve(packed, stream.avail_out);
		ok = deflate(&stream, Z_FINISH) == Z_STREAM_END;
		packed->size += stream.total_out;
		deflateEnd(&stream);
	}
	packed->failed |= !ok;
	return ok;
}
