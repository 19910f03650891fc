#include "server/http/access.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "server/base/address.h"
#include "server/base/libcurl.h"
#include "server/http/server.h"

const char *const fp_role_names[FP_ROLE_COUNT] = {NULL, "ingest", "read", "trace", "full"};

const char *const fp_role_variables[FP_ROLE_COUNT] = {
	[FP_ROLE_INGEST] = "FLEETPROF_INGEST_TOKEN",
	[FP_ROLE_READ] = "FLEETPROF_READ_TOKEN",
	[FP_ROLE_FULL] = "FLEETPROF_TOKEN",
};

enum fp_role fp_role_find(const char *name)
{
	enum fp_role role = FP_ROLE_FULL;

	while (role != FP_ROLE_NONE && strcmp(name, fp_role_names[role]) != 0) {
		role--;
	}
	return role;
}

bool fp_role_allows(enum fp_role role, enum fp_role needed)
{
	return needed == FP_ROLE_INGEST ? role == needed || role == FP_ROLE_FULL : role >= needed;
}

struct fp_digest fp_digest_keyed(const struct fp_digest *key, const char *text)
{
	uint8_t hash[crypto_generichash_BYTES];
	struct fp_digest digest;

	crypto_generichash(hash, sizeof(hash), (const uint8_t *)text, strlen(text),
	                   key != NULL ? (const uint8_t *)key->text : NULL,
	                   key != NULL ? sizeof(key->text) - 1 : 0);
	sodium_bin2hex(digest.text, sizeof(digest.text), hash, sizeof(hash));
	return digest;
}

struct fp_digest fp_digest_random(void)
{
	uint8_t random[crypto_generichash_BYTES];
	struct fp_digest digest;

	randombytes_buf(random, sizeof(random));
	sodium_bin2hex(digest.text, sizeof(digest.text), random, sizeof(random));
	return digest;
}

bool fp_digest_equals(const struct fp_digest *digest, const char *text)
{
	const size_t length = sizeof(digest->text) - 1;

	return text != NULL && strlen(text) == length &&
	       sodium_memcmp(digest->text, text, length) == 0;
}

static bool take_public_url(struct fp_access *access, const char *text, struct fp_error *error)
{
	CURLU *url = fp_libcurl()->url();
	char *scheme = NULL, *host = NULL, *port = NULL, *path = NULL;

	bool ok = fp_libcurl()->url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK &&
	          fp_libcurl()->url_get(url, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
	          fp_libcurl()->url_get(url, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
	          fp_libcurl()->url_get(url, CURLUPART_PATH, &path, 0) == CURLUE_OK &&
	          (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0) &&
	          strpbrk(text, "?#;%@") == NULL;
	if (ok) {
		fp_libcurl()->url_get(url, CURLUPART_PORT, &port, CURLU_NO_DEFAULT_PORT);
		struct fp_buffer origin = {0};
		fp_write_format(&origin, "%s://%s%s%s", scheme, host, port ? ":" : "",
		                port ? port : "");
		access->origin = fp_buffer_string(&origin);
		access->host = strdup(host);
		access->prefix = strndup(path, strlen(path) - (path[strlen(path) - 1] == '/'));
		access->secure = strcmp(scheme, "https") == 0;
		ok = (access->origin != NULL && access->host != NULL) ||
		     fp_check(error, FP_NO_MEMORY, "cannot read --public-url");
	} else {
		fp_fail_as(error, FP_FAULT_INPUT,
		           "--public-url must be like https://example.com/profiler, not \"%s\"",
		           text);
	}
	fp_libcurl()->free(scheme);
	fp_libcurl()->free(host);
	fp_libcurl()->free(port);
	fp_libcurl()->free(path);
	fp_libcurl()->url_cleanup(url);
	return ok;
}

bool fp_access_init(struct fp_access *access, const struct fp_http_config *config, bool loopback,
                    struct fp_error *error)
{
	*access = (struct fp_access){.loopback = loopback, .secure = config->key_path != NULL};
	for (enum fp_role role = FP_ROLE_INGEST; role < FP_ROLE_COUNT; role++) {
		const char *token = config->tokens[role];
		if (token == NULL || *token == '\0') {
			continue;
		}
		const enum fp_role same = fp_access_role_of_token(access, token);
		if (same != FP_ROLE_NONE) {
			return fp_fail_as(error, FP_FAULT_INPUT,
			                  "the %s token and the %s token must differ",
			                  fp_role_names[same], fp_role_names[role]);
		}
		access->tokens[role] = fp_digest_keyed(NULL, token);
	}
	if (config->public_url == NULL) {
		access->prefix = strdup("");
	} else if (!take_public_url(access, config->public_url, error)) {
		return false;
	}
	access->listen_host =
		strndup(config->address, (size_t)(strrchr(config->address, ':') - config->address));
	return (access->prefix != NULL && access->listen_host != NULL) ||
	       fp_check(error, FP_NO_MEMORY, "cannot start the HTTP server");
}

void fp_access_finish(struct fp_access *access)
{
	free(access->listen_host);
	free(access->host);
	free(access->origin);
	free(access->prefix);
}

const char *fp_request_header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

const char *fp_request_parameter(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

const char *fp_access_bearer(struct MHD_Connection *connection)
{
	static const char scheme[] = "Bearer ";
	const char *value = fp_request_header(connection, MHD_HTTP_HEADER_AUTHORIZATION);

	if (value == NULL || strncasecmp(value, scheme, strlen(scheme)) != 0) {
		return NULL;
	}
	value += strlen(scheme);
	return value + strspn(value, " ");
}

enum fp_role fp_access_role_of_token(const struct fp_access *access, const char *token)
{
	const struct fp_digest digest = fp_digest_keyed(NULL, token);
	enum fp_role role = FP_ROLE_FULL;

	while (role != FP_ROLE_NONE && !fp_digest_equals(&access->tokens[role], digest.text)) {
		role--;
	}
	return role;
}

struct fp_authority fp_request_authority(struct MHD_Connection *connection)
{
	const char *text = fp_request_header(connection, MHD_HTTP_HEADER_HOST);
	struct fp_authority authority = {0};

	if (text != NULL) {
		const char *colon = strchrnul(*text == '[' ? strchrnul(text, ']') : text, ':');
		const char *port = colon + (*colon == ':');
		snprintf(authority.host, sizeof(authority.host), "%.*s", (int)(colon - text), text);
		snprintf(authority.port, sizeof(authority.port), "%.*s",
		         (int)strspn(port, "0123456789"), port);
	}
	return authority;
}

bool fp_access_knows_host(const struct fp_access *access, struct MHD_Connection *connection)
{
	const struct fp_authority authority = fp_request_authority(connection);
	const char *host = authority.host;
	struct in_addr address;

	/* Nobody else's DNS can make a page's address out of these. */
	if (*host == '\0' || *host == '[' || inet_pton(AF_INET, host, &address) == 1 ||
	    fp_address_is_loopback(host) || strcasecmp(host, access->listen_host) == 0) {
		return true;
	}
	if (access->host != NULL && strcasecmp(host, access->host) == 0) {
		return true;
	}
	/* On a network, relays and scripts know us by names that we can't list. */
	return !access->loopback && (access->host == NULL || fp_access_bearer(connection) != NULL);
}

bool fp_access_is_cross_origin(const struct fp_access *access, struct MHD_Connection *connection)
{
	const char *site = fp_request_header(connection, "Sec-Fetch-Site");
	if (site != NULL) {
		return strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
	}
	/* Over plain HTTP, browsers send only Origin. A request with neither is not from a page. */
	const char *origin = fp_request_header(connection, MHD_HTTP_HEADER_ORIGIN);
	if (origin == NULL || (access->origin != NULL && strcasecmp(origin, access->origin) == 0)) {
		return false;
	}
	const char *host = fp_request_header(connection, MHD_HTTP_HEADER_HOST);
	const char *slashes = strstr(origin, "://");
	return host == NULL || slashes == NULL || strcasecmp(slashes + 3, host) != 0;
}
