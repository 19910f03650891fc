#include "proto/key.h"

#include <sodium.h>
#include <string.h>

bool fp_key_derive(struct fp_key *key, const char *secret, const char *use)
{
	crypto_generichash_state hash;

	if (secret[0] == '\0' || sodium_init() < 0) {
		return false;
	}
	crypto_generichash_init(&hash, NULL, 0, sizeof(key->bytes));
	crypto_generichash_update(&hash, (const uint8_t *)use, strlen(use) + 1);
	crypto_generichash_update(&hash, (const uint8_t *)secret, strlen(secret));
	crypto_generichash_final(&hash, key->bytes, sizeof(key->bytes));
	return true;
}
