#include "agent/core/program.h"

#include "agent/core/words.h"

#define SEPARATORS " \t\n;&|(){}<>"

static const char *skip_word(const char *at)
{
	char quote = '\0';

	for (; *at != '\0' && (quote != '\0' || strchr(SEPARATORS, *at) == NULL); at++) {
		if (*at == '\\' && quote != '\'' && at[1] != '\0') {
			at++;
		} else if (*at == quote) {
			quote = '\0';
		} else if (quote == '\0' && (*at == '\'' || *at == '"')) {
			quote = *at;
		}
	}
	return at;
}

struct fp_bytes fp_program_of(const char *command)
{
	for (const char *at = command;;) {
		const char *start = at + strspn(at, SEPARATORS);
		at = skip_word(start);
		const struct fp_bytes word = fp_bytes_between(start, at);
		if (fp_word_is_listed(" cd ", word)) {
			at = skip_word(at + strspn(at, " "));
		} else if (!fp_word_is_listed(" exec env export nohup ", word) &&
		           start[strcspn(start, "='\"/" SEPARATORS)] != '=') {
			const bool is_quoted = word.size > 1 && (*start == '\'' || *start == '"');
			return is_quoted ? fp_bytes_between(start + 1, at - 1) : word;
		}
	}
}
