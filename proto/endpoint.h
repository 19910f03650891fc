/* HOST:PORT, as users write it. An IPv6 address goes in brackets. */
#ifndef FP_PROTO_ENDPOINT_H
#define FP_PROTO_ENDPOINT_H

#include <netdb.h>
#include <stdint.h>

struct fp_endpoint {
	char host[256];
	uint16_t port;
};

/* NULL, or what is wrong with `text`. */
const char *fp_endpoint_parse(struct fp_endpoint *endpoint, const char *text);

/*
 * getaddrinfo() with its `flags` and its result. Both ends take IPv4 if the name has it, so that
 * they agree on what "localhost" is.
 */
int fp_endpoint_resolve(const struct fp_endpoint *endpoint, int flags,
                        struct sockaddr_storage *address);

#endif
