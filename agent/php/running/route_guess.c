#include "agent/php/running/route_guess.h"

#include <xxhash.h>

#include "agent/php/frameworks/route.h"
#include "agent/php/hooks/names.h"

#define EAGER_REQUESTS 8    /* in a worker's life */
#define FEW_SOURCE_FILES 32 /* a path's words are looked for in every loaded file */

/* Segments with a digit are left out, so that /orders/1 and /orders/2 have one key. */
static uint64_t key_of(const struct fp_request *request)
{
	const char *script = SG(request_info).path_translated;
	uint64_t key = XXH3_64bits(request->method, strlen(request->method));

	key = script != NULL ? XXH3_64bits_withSeed(script, strlen(script), key) : key;
	for (const char *at = request->path; *at != '\0'; at += *at == '/') {
		size_t size = 0;
		bool has_digit = false;
		for (; at[size] != '\0' && at[size] != '/'; size++) {
			has_digit |= at[size] >= '0' && at[size] <= '9';
		}
		key = XXH3_64bits_withSeed(at, has_digit ? 0 : size, key + has_digit);
		at += size;
	}
	return key;
}

static bool ask(struct fp_worker *worker, bool with_path)
{
	char *route = worker->running.guess.route;
	char text[FP_MAX_LABEL_VALUE_BYTES + 1];
	struct fp_buffer found = fp_buffer_fixed(text, sizeof(text) - 1);

	fp_route_write_so_far(worker, with_path, &found);
	text[found.size] = '\0';
	if (found.size == 0 || strcmp(text, route) == 0) {
		return false;
	}
	memcpy(route, text, found.size + 1);
	return true;
}

void fp_route_guess_begin(struct fp_worker *worker)
{
	struct fp_route_guess *guess = &worker->running.guess;

	guess->is_remembered = guess->is_eager = guess->knows_script = false;
	memcpy(guess->route, FP_ROUTE_UNKNOWN, sizeof(FP_ROUTE_UNKNOWN));
	if (worker->request.type != FP_REQUEST_WEB) {
		fp_route_guess_follow(worker);
		return;
	}
	guess->key = key_of(&worker->request);
	const struct fp_remembered_route *known =
		&worker->running.remembered[guess->key % FP_REMEMBERED_ROUTES];
	if (known->key == guess->key && *known->route != '\0') {
		memcpy(guess->route, known->route, sizeof(known->route));
		guess->is_remembered = true;
	} else if (worker->running.eager_requests < EAGER_REQUESTS) {
		worker->running.eager_requests++;
		guess->is_eager = true;
	}
	/* A worker's script was compiled long ago, so nothing else may come to ask. */
	if (worker->request.source != FP_BEGUN_BY_PHP) {
		fp_route_guess_follow(worker);
	}
}

bool fp_route_guess_follow(struct fp_worker *worker)
{
	struct fp_route_guess *guess = &worker->running.guess;
	bool is_main_script = !guess->knows_script && *worker->script != '\0';

	if (is_main_script) {
		guess->knows_script = true;
		fp_names_root(worker); /* which the helper thread can't find */
	}
	return !worker->request.has_route && !guess->is_remembered &&
	       (is_main_script || guess->is_eager) &&
	       ask(worker, zend_hash_num_elements(&EG(included_files)) <= FEW_SOURCE_FILES);
}

bool fp_route_guess_renew(struct fp_worker *worker)
{
	return !worker->request.has_route && ask(worker, !worker->running.guess.is_remembered);
}

void fp_route_guess_remember(struct fp_worker *worker)
{
	struct fp_route_guess *guess = &worker->running.guess;
	struct fp_remembered_route *known =
		&worker->running.remembered[guess->key % FP_REMEMBERED_ROUTES];

	if (worker->request.type != FP_REQUEST_WEB || fp_route_is_not_found()) {
		return;
	}
	const char *route = fp_label_find(worker->labels.all, worker->labels.count, "route");
	size_t size = strlen(route) + 1;
	if (known->key != guess->key && size <= sizeof(known->route)) {
		known->key = guess->key;
		memcpy(known->route, route, size);
	} else if (known->key == guess->key && strcmp(known->route, route) != 0) {
		*known->route = '\0';
	}
}
