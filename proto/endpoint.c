#include "proto/endpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *fp_endpoint_parse(struct fp_endpoint *endpoint, const char *text)
{
	const char *colon = strrchr(text, ':');

	if (colon == NULL || strchr(colon, ']') != NULL) {
		return "it needs a port, as in HOST:PORT";
	}
	size_t digits = strspn(colon + 1, "0123456789");
	unsigned long port = strtoul(colon + 1, NULL, 10);
	if (digits == 0 || colon[1 + digits] != '\0' || port > UINT16_MAX) {
		return "the port must be a number up to 65535";
	}
	size_t size = (size_t)(colon - text);
	if (size >= 2 && text[0] == '[' && colon[-1] == ']') {
		text++;
		size -= 2;
	} else if (memchr(text, ':', size) != NULL) {
		return "an IPv6 address goes in brackets, as in [::1]:7411";
	}
	if (size == 0 || size >= sizeof(endpoint->host)) {
		return "it needs a host of 1 to 255 bytes, as in HOST:PORT";
	}
	memcpy(endpoint->host, text, size);
	endpoint->host[size] = '\0';
	endpoint->port = (uint16_t)port;
	return NULL;
}

int fp_endpoint_resolve(const struct fp_endpoint *endpoint, int flags,
                        struct sockaddr_storage *address)
{
	struct addrinfo hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = flags | AI_NUMERICSERV};
	struct addrinfo *found = NULL;
	char port[8];

	snprintf(port, sizeof(port), "%u", endpoint->port);
	int status = getaddrinfo(endpoint->host, port, &hints, &found);
	if (status != 0) {
		return status;
	}
	const struct addrinfo *best = found;
	while (best->ai_family != AF_INET && best->ai_next != NULL) {
		best = best->ai_next;
	}
	best = best->ai_family == AF_INET ? best : found;
	memset(address, 0, sizeof(*address));
	memcpy(address, best->ai_addr, best->ai_addrlen);
	freeaddrinfo(found);
	return 0;
}
