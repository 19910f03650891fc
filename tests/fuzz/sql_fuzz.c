#include <stdlib.h>
#include <string.h>

#include "agent/core/path.h"
#include "agent/core/program.h"
#include "agent/core/sql.h"
#include "proto/text.h"
#include "tests/unit/spelling.h"

static void check(const struct fp_buffer *text)
{
	if (text->failed || !fp_text_is_printable((const char *)text->data, text->size)) {
		abort();
	}
}

/* The input is tried as SQL of each dialect, as the URL or command of a span, and as a source file.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char memory[512];
	uint32_t words[64];
	struct fp_word_list list = {.words = words, .capacity = FP_COUNT_OF(words)};
	struct fp_vocabulary *vocabulary = spelling("example.org users");

	fp_words_of_php(&list, (struct fp_bytes){data, size}, size % 2);
	fp_words_of_environment(&list, (struct fp_bytes){data, size});
	for (int dialect = 0; dialect < FP_SQL_DIALECT_COUNT; dialect++) {
		struct fp_buffer text = fp_buffer_fixed(memory, size % 2 ? 64 : sizeof(memory));
		fp_sql_normalise(&text, (struct fp_bytes){data, size}, dialect);
		check(&text);
		uint8_t masked[sizeof(memory)];
		text.size = fp_identifiers_mask(masked, (struct fp_bytes){text.data, text.size},
		                                vocabulary);
		text.data = masked;
		check(&text);
	}
	char *url = strndup((const char *)data, size);
	if (url != NULL) {
		struct fp_buffer text = fp_buffer_fixed(memory, sizeof(memory));
		fp_path_write_request(&text, url, url, vocabulary);
		if (fp_program_of(url).size > size) {
			abort();
		}
		fp_path_is_later_page(url);
		check(&text);
	}
	free(url);
	return 0;
}
