/* Network addresses as people write them. */
#ifndef FP_SERVER_BASE_ADDRESS_H
#define FP_SERVER_BASE_ADDRESS_H

#include <sys/socket.h>

#include "server/base/error.h"

/* An address to listen on: "HOST:PORT" or "[::1]:PORT". */
bool fp_address_resolve(const char *text, struct sockaddr_storage *address, struct fp_error *error);

/* Whether a host, with no port, is localhost, 127.x.x.x or ::1 (in brackets or not). */
bool fp_address_is_loopback(const char *host);

#endif
