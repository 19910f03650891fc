/*
 * libcurl, loaded at its first use. With the libraries that it needs it takes longer to load than
 * most profiles take to read, and a command that reads files never calls it.
 */
#ifndef FP_SERVER_BASE_LIBCURL_H
#define FP_SERVER_BASE_LIBCURL_H

#include <curl/curl.h>

#define FP_LIBCURL_FUNCTIONS(X)                                                                    \
	X(easy_cleanup)                                                                            \
	X(easy_escape)                                                                             \
	X(easy_getinfo)                                                                            \
	X(easy_init)                                                                               \
	X(easy_perform)                                                                            \
	X(easy_setopt)                                                                             \
	X(easy_strerror)                                                                           \
	X(free)                                                                                    \
	X(global_init)                                                                             \
	X(slist_append)                                                                            \
	X(slist_free_all)                                                                          \
	X(url)                                                                                     \
	X(url_cleanup)                                                                             \
	X(url_get)                                                                                 \
	X(url_set)                                                                                 \
	X(url_strerror)

/* Each is libcurl's function of that name, less "curl_". */
struct fp_libcurl {
#define FP_LIBCURL_MEMBER(name) __typeof__(curl_##name) *(name);
	FP_LIBCURL_FUNCTIONS(FP_LIBCURL_MEMBER)
#undef FP_LIBCURL_MEMBER
};

/*
 * The first call loads and starts the library, so make it before there are other threads. If that
 * fails, the program says why and exits, as it would for any other library that is missing.
 */
const struct fp_libcurl *fp_libcurl(void);

#endif
