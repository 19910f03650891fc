/* Sets up the PHP processes of one command to load the extension and report to a private socket. */
#ifndef FP_SERVER_CLI_COMMANDS_RUN_PHP_H
#define FP_SERVER_CLI_COMMANDS_RUN_PHP_H

#include <limits.h>
#include <sys/un.h>

#include "proto/arena.h"
#include "proto/bytes.h"
#include "server/cli/capture.h"
#include "server/cli/command.h"

struct fp_php_setup {
	char socket[sizeof(((struct sockaddr_un *)0)->sun_path)];
	char **argv; /* the command, with our settings as arguments if it reads no INI folder */

	char folder[PATH_MAX];
	char ini[PATH_MAX];
	struct fp_words settings; /* "name=value" strings */
	struct fp_words words;
	struct fp_arena strings;
};

/* Makes a private folder, and points PHP_INI_SCAN_DIR at it. Finish it even if this fails. */
bool fp_php_setup_init(struct fp_php_setup *setup, const struct fp_arguments *arguments,
                       struct fp_error *error);
void fp_php_setup_finish(struct fp_php_setup *setup);

#endif
