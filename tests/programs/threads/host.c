/*
 * Serves one script from several threads of one thread-safe PHP at once, as FrankenPHP and
 * Apache's threaded workers do. Each thread ends half way, and a new one takes its place.
 *
 * Usage: host PHP_INI SCRIPT THREADS REQUESTS_EACH
 */
#define ZTS 1

#include <pthread.h>
#include <sapi/embed/php_embed.h>

enum {
	MAX_THREADS = 64
};

static const char *script;
static long requests;

static void *serve(void *unused)
{
	(void)unused;
	ts_resource(0);
	for (long i = 0; i < requests; i++) {
		zend_file_handle file;

		SG(options) |= SAPI_OPTION_NO_CHDIR;
		if (php_request_startup() != SUCCESS) {
			abort();
		}
		zend_stream_init_filename(&file, script);
		php_execute_script(&file);
		zend_destroy_file_handle(&file);
		php_request_shutdown(NULL);
	}
	ts_free_thread();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	long count = argc == 5 ? strtol(argv[3], NULL, 10) : 0;

	if (count < 1 || count > MAX_THREADS) {
		return 2;
	}
	script = argv[2];
	requests = strtol(argv[4], NULL, 10) / 2;
	php_embed_module.php_ini_path_override = argv[1];
	php_embed_module.php_ini_ignore = 1;
	if (php_embed_init(1, argv) != SUCCESS) {
		return 1;
	}
	for (int half = 0; half < 2; half++) {
		for (long i = 0; i < count; i++) {
			if (pthread_create(&threads[i], NULL, serve, NULL) != 0) {
				abort();
			}
		}
		for (long i = 0; i < count; i++) {
			pthread_join(threads[i], NULL);
		}
	}
	php_embed_shutdown();
	return 0;
}
