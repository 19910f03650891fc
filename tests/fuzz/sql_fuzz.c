#include <stdlib.h>
#include <string.h>

#include "agent/core/path.h"
#include "agent/core/sql.h"
#include "proto/text.h"

static void check(const struct fp_buffer *text)
{
	if (text->failed || !fp_text_is_printable((const char *)text->data, text->size)) {
		abort();
	}
}

/* The input is tried as SQL of each dialect, and as the URL of a span. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char memory[512];

	for (int dialect = 0; dialect < FP_SQL_DIALECT_COUNT; dialect++) {
		struct fp_buffer text = fp_buffer_fixed(memory, size % 2 ? 64 : sizeof(memory));
		fp_sql_normalise(&text, (struct fp_bytes){data, size}, dialect);
		check(&text);
	}
	char *url = strndup((const char *)data, size);
	if (url != NULL) {
		struct fp_buffer text = fp_buffer_fixed(memory, sizeof(memory));
		fp_path_write_request(&text, url, url);
		check(&text);
	}
	free(url);
	return 0;
}
