#include "server/base/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "server/base/units.h"

bool fp_address_resolve(const char *text, struct sockaddr_storage *address, struct fp_error *error)
{
	const char *colon = strrchr(text, ':');
	int64_t port;

	if (colon == NULL || !fp_parse_integer("port", colon + 1, 0, UINT16_MAX, &port, error)) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "\"%s\" is not HOST:PORT, such as 127.0.0.1:7410", text);
	}
	const int brackets = colon > text && *text == '[' && colon[-1] == ']';
	char host[NI_MAXHOST];
	snprintf(host, sizeof(host), "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);

	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	struct addrinfo *found;
	const int code = getaddrinfo(*host != '\0' ? host : "0.0.0.0", colon + 1, &hints, &found);
	if (code != 0) {
		return fp_fail_as(error, FP_FAULT_INPUT, "cannot resolve %s: %s", text,
		                  gai_strerror(code));
	}
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return true;
}

bool fp_address_is_loopback(const char *host)
{
	struct in_addr address;

	if (inet_pton(AF_INET, host, &address) == 1) {
		return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	}
	return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
	       strcmp(host, "[::1]") == 0;
}
