#include "server/base/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "proto/endpoint.h"

bool fp_address_resolve(const char *text, struct sockaddr_storage *address, struct fp_error *error)
{
	struct fp_endpoint endpoint;
	const char *fault = fp_endpoint_parse(&endpoint, text);

	if (fault == NULL) {
		const int code = fp_endpoint_resolve(&endpoint, AI_PASSIVE, address);
		fault = code != 0 ? gai_strerror(code) : NULL;
	}
	return fault == NULL ||
	       fp_fail_as(error, FP_FAULT_INPUT, "cannot listen on %s: %s", text, fault);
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
