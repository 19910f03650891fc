/* How a command finds its collector and the token for it. */
#ifndef FP_SERVER_CLI_CLIENT_H
#define FP_SERVER_CLI_CLIENT_H

#include <limits.h>

#include "server/base/cjson.h"
#include "server/base/remote.h"
#include "server/cli/command.h"

#define FP_DEFAULT_HTTP "127.0.0.1:7410"
#define FP_DEFAULT_DB "fleetprof.db" /* in the state folder */
#define FP_STATE_HELP "the state folder (default: $XDG_STATE_HOME/fleetprof)"

/* Where the packaged service keeps its files. */
#define FP_SERVICE_STATE "/var/lib/fleetprof"
#define FP_SERVICE_SOCKET "/run/fleetprof/agent.sock"

/* The path of `name` in the state folder: --state, or $XDG_STATE_HOME/fleetprof. */
bool fp_state_path(const struct fp_arguments *arguments, const char *name, char path[PATH_MAX],
                   struct fp_error *error);

/*
 * The collector that --server names; free it with fp_remote_destroy(). The token is the first
 * of FLEETPROF_TOKEN, FLEETPROF_READ_TOKEN and FLEETPROF_INGEST_TOKEN that is set or has a _FILE.
 * With none, a collector on this machine gets the one in the state folder.
 */
struct fp_remote *fp_client_open(const struct fp_arguments *arguments, struct fp_error *error);

/* Sends a request with no body and parses the answer, which the caller deletes. */
cJSON *fp_client_ask(struct fp_remote *remote, const char *method, struct fp_buffer *target,
                     struct fp_error *error);

/*
 * Appends to `target` each of the command's own options that has a value, as a parameter: the name
 * of --user-header is user_header.
 */
void fp_client_write_options(struct fp_buffer *target, const struct fp_arguments *arguments);

/* Appends the operands, as the parts of one selection. */
void fp_client_write_selection(struct fp_buffer *target, const struct fp_arguments *arguments);

/* As fp_client_ask(), on a connection of its own. It finishes `target`. */
cJSON *fp_client_ask_once(const struct fp_arguments *arguments, const char *method,
                          struct fp_buffer *target, struct fp_error *error);

#endif
