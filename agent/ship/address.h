/* Where the collector is. A name is looked up on a thread of its own, which nothing waits for. */
#ifndef FP_AGENT_SHIP_ADDRESS_H
#define FP_AGENT_SHIP_ADDRESS_H

#include <stdbool.h>
#include <sys/socket.h>

#include "proto/endpoint.h"

struct fp_address {
	bool udp;
	struct sockaddr_storage socket; /* AF_UNSPEC until a name has resolved */
	struct fp_endpoint endpoint;
	struct fp_lookup *lookup; /* while one is running */
	uint64_t lookup_ms;       /* when the next is due */
};

/* NULL, or what is wrong with `text`. */
const char *fp_address_init(struct fp_address *address, const char *text);
void fp_address_finish(struct fp_address *address);

/* Starts a lookup if one is due, or takes the result of one. True if `socket` has changed. */
bool fp_address_refresh(struct fp_address *address, uint64_t now_ms);

#endif
