#include <stdlib.h>
#include <string.h>

#include "proto/token.h"

/* The input is tried as a token, and then signed as a pattern, which reaches what a seal guards. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char token[FP_TOKEN_TEXT_BYTES];
	char *pattern = strndup((const char *)data, size);

	fp_token_verify("secret", (const char *)data, size, "/cart/7", 1000);
	if (pattern != NULL && fp_token_sign("secret", 2000, pattern, token) &&
	    !fp_token_verify("secret", token, strlen(token), pattern, 1000)) {
		abort();
	}
	free(pattern);
	return 0;
}
