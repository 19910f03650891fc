#include "agent/ship/address.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "agent/ship/process.h"

#define UNIX_SCHEME "unix://"
#define UDP_SCHEME "udp://"
#define LOOKUP_AGAIN_MS 60000
#define FAILED_LOOKUP_AGAIN_MS 5000

struct fp_lookup {
	pthread_t thread;
	struct fp_endpoint endpoint;
	struct sockaddr_storage socket;
	bool found;
	atomic_bool one_side_done; /* the side that comes second frees it */
};

const char *fp_address_init(struct fp_address *address, const char *text)
{
	memset(address, 0, sizeof(*address));
	if (strncmp(text, UDP_SCHEME, strlen(UDP_SCHEME)) == 0) {
		const char *fault =
			fp_endpoint_parse(&address->endpoint, text + strlen(UDP_SCHEME));
		address->udp = true;
		return fault == NULL && address->endpoint.port == 0 ? "the port can't be 0" : fault;
	}
	if (strncmp(text, UNIX_SCHEME "/", strlen(UNIX_SCHEME "/")) != 0) {
		return "it must be unix:///absolute/path or udp://host:port";
	}
	const char *path = text + strlen(UNIX_SCHEME);
	struct sockaddr_un local = {.sun_family = AF_UNIX};
	if (strlen(path) >= sizeof(local.sun_path)) {
		return "a socket's path can have at most 107 bytes";
	}
	memcpy(local.sun_path, path, strlen(path) + 1);
	memcpy(&address->socket, &local, sizeof(local));
	address->lookup_ms = UINT64_MAX;
	return NULL;
}

static void *look_up(void *argument)
{
	struct fp_lookup *lookup = argument;

	lookup->found = fp_endpoint_resolve(&lookup->endpoint, 0, &lookup->socket) == 0;
	if (atomic_exchange(&lookup->one_side_done, true)) {
		free(lookup);
	}
	return NULL;
}

/* PHP unloads the extension at exit, while an abandoned lookup still has to return into it. */
static void stay_loaded(void)
{
	static const char anchor;
	Dl_info library;

	if (dladdr(&anchor, &library) != 0) {
		dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
	}
}

void fp_address_finish(struct fp_address *address)
{
	struct fp_lookup *lookup = address->lookup;

	if (lookup == NULL) {
		return;
	}
	address->lookup = NULL;
	pthread_t thread = lookup->thread;
	if (atomic_exchange(&lookup->one_side_done, true)) {
		pthread_join(thread, NULL);
		free(lookup);
	} else {
		stay_loaded();
		pthread_detach(thread);
	}
}

static void start_lookup(struct fp_address *address)
{
	struct fp_lookup *lookup = calloc(1, sizeof(*lookup));

	if (lookup == NULL) {
		return;
	}
	lookup->endpoint = address->endpoint;
	if (fp_thread_start(&lookup->thread, look_up, lookup)) {
		address->lookup = lookup;
	} else {
		free(lookup);
	}
}

bool fp_address_refresh(struct fp_address *address, uint64_t now_ms)
{
	const struct fp_lookup *lookup = address->lookup;
	bool changed = false;

	if (lookup == NULL && now_ms >= address->lookup_ms) {
		if (fp_endpoint_resolve(&address->endpoint, AI_NUMERICHOST, &address->socket) ==
		    0) {
			address->lookup_ms = UINT64_MAX;
			return true;
		}
		address->lookup_ms = now_ms + FAILED_LOOKUP_AGAIN_MS;
		start_lookup(address);
	} else if (lookup != NULL && lookup->one_side_done) {
		if (lookup->found) {
			changed = memcmp(&address->socket, &lookup->socket,
			                 sizeof(lookup->socket)) != 0;
			address->socket = lookup->socket;
			address->lookup_ms = now_ms + LOOKUP_AGAIN_MS;
		}
		fp_address_finish(address);
	}
	return changed;
}
