#include "proto/token.h"

#include <sodium.h>
#include <string.h>

#include "proto/key.h"
#include "proto/text.h"

#define TOKEN_VERSION 1
#define MAC_BYTES 16
#define CLAIMS_BYTES (1 + 8 + FP_MAX_PATTERN_BYTES + 1)
#define ALPHABET sodium_base64_VARIANT_URLSAFE_NO_PADDING

static bool authenticate(const char *secret, const uint8_t *claims, size_t size,
                         uint8_t mac[MAC_BYTES])
{
	struct fp_key key;

	if (!fp_key_derive(&key, secret, "fleetprof token")) {
		return false;
	}
	crypto_generichash(mac, MAC_BYTES, claims, size, key.bytes, sizeof(key.bytes));
	return true;
}

bool fp_token_sign(const char *secret, int64_t expires_unix_s, const char *pattern,
                   char token[FP_TOKEN_TEXT_BYTES])
{
	uint8_t bytes[CLAIMS_BYTES + MAC_BYTES];
	struct fp_buffer claims = fp_buffer_fixed(bytes, CLAIMS_BYTES);

	fp_write_u8(&claims, TOKEN_VERSION);
	fp_write_u64(&claims, (uint64_t)expires_unix_s);
	fp_write_string(&claims, pattern);
	if (claims.failed || !fp_text_is_printable(pattern, strlen(pattern)) ||
	    !authenticate(secret, bytes, claims.size, bytes + claims.size)) {
		return false;
	}
	sodium_bin2base64(token, FP_TOKEN_TEXT_BYTES, bytes, claims.size + MAC_BYTES, ALPHABET);
	return true;
}

bool fp_token_verify(const char *secret, const char *token, size_t token_size, const char *path,
                     int64_t now_unix_s)
{
	uint8_t bytes[CLAIMS_BYTES + MAC_BYTES];
	uint8_t mac[MAC_BYTES];
	size_t size = 0;

	if (sodium_base642bin(bytes, sizeof(bytes), token, token_size, NULL, &size, NULL,
	                      ALPHABET) != 0 ||
	    size < MAC_BYTES) {
		return false;
	}
	struct fp_reader claims = {.at = bytes, .left = size - MAC_BYTES};
	if (!authenticate(secret, bytes, claims.left, mac) ||
	    crypto_verify_16(mac, bytes + claims.left) != 0) {
		return false;
	}
	uint8_t version = fp_read_u8(&claims);
	int64_t expires_unix_s = (int64_t)fp_read_u64(&claims);
	const char *pattern = fp_read_string(&claims, FP_MAX_PATTERN_BYTES);

	return !claims.failed && version == TOKEN_VERSION && now_unix_s < expires_unix_s &&
	       (pattern[0] == '\0' || fp_text_matches(pattern, path));
}
