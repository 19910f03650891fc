#include "server/base/libcurl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "server/base/log.h"

#define EXIT_NO_LIBRARY 127 /* the dynamic linker's own status */

static struct fp_libcurl functions;

static void *require(void *loaded)
{
	if (loaded == NULL) {
		fp_log(FP_LOG_ERROR, "cannot load libcurl: %s", dlerror());
		exit(EXIT_NO_LIBRARY);
	}
	return loaded;
}

static void load(void)
{
	void *library = require(dlopen("libcurl.so.4", RTLD_LAZY));

#define FIND(name) functions.name = require(dlsym(library, "curl_" #name));
	FP_LIBCURL_FUNCTIONS(FIND)
#undef FIND
	if (functions.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
		fp_log(FP_LOG_ERROR, "cannot start libcurl");
		exit(EXIT_NO_LIBRARY);
	}
}

const struct fp_libcurl *fp_libcurl(void)
{
	static pthread_once_t loaded = PTHREAD_ONCE_INIT;

	pthread_once(&loaded, load);
	return &functions;
}
