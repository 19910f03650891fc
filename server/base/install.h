/* How the extension is installed on this host, for advice that works here. */
#ifndef FP_SERVER_BASE_INSTALL_H
#define FP_SERVER_BASE_INSTALL_H

#include <limits.h>
#include <stdbool.h>

/* The extension that was built beside this program, if there is one. */
bool fp_install_find_built(char path[PATH_MAX]);

/* Whether an INI file that is named after the extension loads it already, as the package's does. */
bool fp_install_is_loaded(void);

/* Whether a folder above the socket keeps other users out. */
bool fp_install_is_private(const char *socket);

#endif
