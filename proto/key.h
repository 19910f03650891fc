/* Keys made from the shared secret, one for each use, so that no use can forge another's. */
#ifndef FP_PROTO_KEY_H
#define FP_PROTO_KEY_H

#include <stdbool.h>
#include <stdint.h>

struct fp_key {
	uint8_t bytes[32];
};

/* False if the secret is empty. */
bool fp_key_derive(struct fp_key *key, const char *secret, const char *use);

#endif
