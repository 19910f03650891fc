/* Joins the journal, the listeners and the HTTP server, and takes them down in order. */
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/version.h"
#include "server/base/file.h"
#include "server/base/libcurl.h"
#include "server/base/log.h"
#include "server/base/secret.h"
#include "server/base/units.h"
#include "server/cli/client.h"
#include "server/findings/watcher.h"
#include "server/findings/webhook.h"
#include "server/http/server.h"

#define NEW_TOKEN_BYTES 24

struct service {
	const struct fp_arguments *arguments;
	char db[PATH_MAX], socket[PATH_MAX];
	char token_path[PATH_MAX]; /* "" if the token is from the environment */
	char socket_url[PATH_MAX + 8], udp_url[300];
	struct fp_secret tokens[FP_ROLE_COUNT], secret, webhook_secret;
	const char *webhook_url; /* "" if there is none */
	int64_t sign_in_ns;
	struct fp_journal_config journal_config;
	struct fp_journal *journal;
	struct fp_ingest *ingest;
	struct fp_watcher *watcher;
	struct fp_webhook *webhook;
	struct fp_http *http;
};

static const char *flag(const struct service *service, const char *name)
{
	return fp_argument(service->arguments, name);
}

static bool make_folder_of(const char *path, mode_t mode, struct fp_error *error)
{
	char copy[PATH_MAX];

	snprintf(copy, sizeof(copy), "%s", path);
	return fp_file_make_folder(dirname(copy), mode, error);
}

/* The flag's path, or else `name` in the state folder. Makes the folder that it is in. */
static bool place(const struct service *service, const char *given, const char *name,
                  char path[PATH_MAX], struct fp_error *error)
{
	if (given == NULL) {
		return fp_state_path(service->arguments, name, path, error) &&
		       make_folder_of(path, S_IRWXU, error);
	}
	return (snprintf(path, PATH_MAX, "%s", given) < PATH_MAX ||
	        fp_fail(error, "the path %.100s... is too long", given)) &&
	       make_folder_of(path, ACCESSPERMS, error);
}

static bool check_flags(struct service *service, struct fp_error *error)
{
	const char *retain = flag(service, "retain");
	int64_t max_bytes;
	int64_t retain_ns = 0;

	if (!fp_parse_size("--max-size", flag(service, "max-size"), &max_bytes, error) ||
	    !fp_parse_duration("--sign-in-ttl", flag(service, "sign-in-ttl"), &service->sign_in_ns,
	                       error) ||
	    (retain != NULL && !fp_parse_duration("--retain", retain, &retain_ns, error))) {
		return false;
	}
	service->journal_config = (struct fp_journal_config){
		.store = {.path = service->db, .clickhouse_url = flag(service, "clickhouse")},
		.max_bytes = (uint64_t)max_bytes,
		.retain_us = (retain_ns + 999) / 1000,
	};
	if (service->sign_in_ns < FP_SECOND_NS) {
		return fp_fail(error, "--sign-in-ttl must be at least 1s");
	}
	if ((flag(service, "tls-cert") == NULL) != (flag(service, "tls-key") == NULL)) {
		return fp_fail(error, "--tls-cert and --tls-key go together");
	}
	if (flag(service, "forward") != NULL && flag(service, "clickhouse") != NULL) {
		return fp_fail(error,
		               "a relay has no store: give --forward or --clickhouse, not both");
	}
	return true;
}

static bool read_secrets(struct service *service, struct fp_error *error)
{
	for (enum fp_role role = 0; role < FP_ROLE_COUNT; role++) {
		const char *variable = fp_role_variables[role];
		if (variable != NULL &&
		    !fp_secret_from_environment(variable, &service->tokens[role], error)) {
			return false;
		}
	}
	return fp_secret_from_environment("FLEETPROF_SECRET", &service->secret, error);
}

static bool read_webhook(struct service *service, struct fp_error *error)
{
	const char *given = flag(service, "webhook");

	service->webhook_url = given != NULL ? given : service->webhook_secret.text;
	if (given == NULL &&
	    !fp_secret_from_environment("FLEETPROF_WEBHOOK", &service->webhook_secret, error)) {
		return false;
	}
	return *service->webhook_url == '\0' || flag(service, "forward") == NULL ||
	       fp_fail(error, "a relay has no findings: give the webhook to its collector");
}

static bool place_files(struct service *service, struct fp_error *error)
{
	const char *socket = flag(service, "socket");
	const char *db_name = flag(service, "forward") != NULL ? "spool.db" : FP_DEFAULT_DB;

	/* As profiler.collector has it. */
	if (socket != NULL && strncmp(socket, "unix://", strlen("unix://")) == 0) {
		socket += strlen("unix://");
	}
	return (flag(service, "clickhouse") != NULL ||
	        place(service, flag(service, "db"), db_name, service->db, error)) &&
	       (service->tokens[FP_ROLE_FULL].text[0] != '\0' ||
	        place(service, NULL, "token", service->token_path, error)) &&
	       place(service, socket, "agent.sock", service->socket, error);
}

static bool start_ingest(struct service *service, struct fp_error *error)
{
	const char *forward = flag(service, "forward");
	const char *token = service->tokens[FP_ROLE_INGEST].text;

	if (forward == NULL) {
		service->journal = fp_journal_create(&service->journal_config, error);
		if (service->journal == NULL) {
			return false;
		}
	} else if (*token == '\0') {
		token = service->tokens[FP_ROLE_FULL].text;
		if (*token == '\0') {
			return fp_fail(error,
			               "a relay needs the collector's FLEETPROF_INGEST_TOKEN");
		}
	}
	const struct fp_ingest_options options = {
		.socket_path = service->socket,
		.udp_address = flag(service, "udp"),
		.secret = service->secret.text[0] != '\0' ? service->secret.text : NULL,
		.journal = service->journal,
		.shared_store = flag(service, "clickhouse") != NULL,
		.forward_url = forward,
		.forward_token = token,
		.spool_path = service->db,
		.spool_bytes = service->journal_config.max_bytes,
	};
	service->ingest = fp_ingest_start(&options, error);
	return service->ingest != NULL;
}

static bool load_token(struct service *service, struct fp_error *error)
{
	const char *path = service->token_path;
	struct stat file;

	if (*path == '\0') {
		return true;
	}
	/* A power cut just after the first start can leave it empty. */
	if (stat(path, &file) != 0 || file.st_size == 0) {
		uint8_t random[NEW_TOKEN_BYTES];
		char line[2 * NEW_TOKEN_BYTES + 1];
		randombytes_buf(random, sizeof(random));
		sodium_bin2hex(line, sizeof(line), random, sizeof(random));
		line[sizeof(line) - 1] = '\n';
		if (!fp_file_write(path, (struct fp_bytes){(uint8_t *)line, sizeof(line)},
		                   S_IRUSR | S_IWUSR, error)) {
			return false;
		}
	}
	return fp_secret_from_file(path, &service->tokens[FP_ROLE_FULL], error);
}

static void name_listeners(struct service *service)
{
	const char *udp = flag(service, "udp");
	char absolute[PATH_MAX];

	snprintf(service->socket_url, sizeof(service->socket_url), "unix://%s",
	         *service->socket != '/' && realpath(service->socket, absolute) != NULL
	                 ? absolute
	                 : service->socket);
	if (udp == NULL) {
		return;
	}
	char host[256];
	snprintf(host, sizeof(host), "%.*s", (int)(strrchr(udp, ':') - udp), udp);
	if (strcmp(host, "0.0.0.0") == 0 || strcmp(host, "[::]") == 0) {
		gethostname(host, sizeof(host));
	}
	snprintf(service->udp_url, sizeof(service->udp_url), "udp://%s:%u", host,
	         fp_ingest_udp_port(service->ingest));
}

static bool start_http(struct service *service, struct fp_error *error)
{
	struct fp_http_config config = {
		.address = flag(service, "http"),
		.public_url = flag(service, "public-url"),
		.certificate_path = flag(service, "tls-cert"),
		.key_path = flag(service, "tls-key"),
		.secret = service->secret.text,
		.sign_in_lifetime_s = service->sign_in_ns / FP_SECOND_NS,
		.ingest = service->ingest,
		.journal = service->journal,
		.journal_config = &service->journal_config,
		.socket_url = service->socket_url,
		.udp_url = service->udp_url,
	};

	for (enum fp_role role = 0; role < FP_ROLE_COUNT; role++) {
		config.tokens[role] = service->tokens[role].text;
	}
	name_listeners(service);
	service->http = fp_http_start(&config, error);
	return service->http != NULL;
}

static bool start_watcher(struct service *service, struct fp_error *error)
{
	if (service->journal == NULL) {
		return true;
	}
	service->watcher =
		fp_watcher_create(service->journal, &service->journal_config.store, error);
	return service->watcher != NULL && fp_watcher_start(service->watcher, error);
}

static bool start_webhook(struct service *service, struct fp_error *error)
{
	const struct fp_webhook_config config = {
		.url = service->webhook_url,
		.viewer_url = fp_http_url(service->http),
		.journal = service->journal,
		.store = &service->journal_config.store,
	};

	if (*config.url == '\0') {
		return true;
	}
	service->webhook = fp_webhook_start(&config, error);
	return service->webhook != NULL;
}

static void announce(const struct service *service)
{
	const char *url = fp_http_url(service->http);
	struct fp_buffer query = {0};

	fp_log(FP_LOG_INFO, "%s " FP_VERSION " is running, with its data in %s",
	       service->journal != NULL ? "collector" : "relay",
	       *service->db != '\0' ? service->db : "ClickHouse");
	printf("In php.ini: profiler.collector=%s%s%s\n", service->socket_url,
	       *service->udp_url != '\0' ? " or " : "", service->udp_url);
	if (service->journal == NULL) {
		printf("This relay's state is at %s/api/status\n", url);
	} else if (*service->token_path == '\0') {
		printf("Open %s/ and sign in with FLEETPROF_TOKEN\n", url);
	} else if (flag(service, "no-link") != NULL) {
		printf("Open %s/ and sign in with the token in %s\n", url, service->token_path);
	} else {
		fp_remote_write_parameter(&query, "token", service->tokens[FP_ROLE_FULL].text);
		printf("Open %s/%.*s\n", url, (int)query.size, (const char *)query.data);
	}
	fflush(stdout);
	clearerr(stdout); /* a reader that has gone is no failure of ours */
	fp_buffer_finish(&query);
}

static int serve(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct service service = {.arguments = arguments};

	if (!check_flags(&service, error)) {
		return FP_EXIT_USAGE;
	}
	/* Blocked before any thread starts, so that only sigwait() sees them. */
	sigset_t stops;
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN) { /* under nohup it stays ignored */
		signal(SIGHUP, SIG_DFL);
		sigaddset(&stops, SIGHUP);
	}
	pthread_sigmask(SIG_BLOCK, &stops, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	fp_libcurl(); /* while there is only one thread */
	bool ok = read_secrets(&service, error) && read_webhook(&service, error) &&
	          place_files(&service, error);
	umask(S_IRWXG | S_IRWXO);
	ok = ok && start_ingest(&service, error) && load_token(&service, error) &&
	     start_http(&service, error) && start_watcher(&service, error) &&
	     start_webhook(&service, error);
	if (ok) {
		int number;
		announce(&service);
		sigwait(&stops, &number);
		fp_log(FP_LOG_INFO, "stopping: %s", strsignal(number));
	}
	fp_webhook_stop(service.webhook);
	fp_http_stop(service.http);
	fp_watcher_destroy(service.watcher);
	fp_ingest_stop(service.ingest);
	if (service.journal != NULL) {
		fp_journal_destroy(service.journal);
	}
	return ok ? 0 : FP_EXIT_FAILED;
}

static const struct fp_option options[] = {
	{"db", "FILE",
         .help = "the SQLite store, or a relay's spool (default: in the state folder)"},
	{"socket", "PATH",
         .help = "the UNIX socket for PHP (default: agent.sock in the state folder)"},
	{"udp", "HOST:PORT",
         .help = "also listen on UDP; beyond loopback this needs FLEETPROF_SECRET"},
	{"http", "HOST:PORT", "where the viewer and the API listen", .fallback = FP_DEFAULT_HTTP},
	{"max-size", "SIZE", "the most disk to use; 0 for no limit", .fallback = "10G"},
	{"retain", "DURATION", .help = "forget what is older than this, such as 30d"},
	{"public-url", "URL",
         .help = "the address that browsers use, behind a proxy or an ingress"},
	{"sign-in-ttl", "DURATION", "how long a browser stays signed in", .fallback = "7d"},
	{"tls-cert", "FILE", .help = "serve HTTPS with this PEM certificate chain"},
	{"tls-key", "FILE", .help = "the certificate's PEM key"},
	{"forward", "URL", .help = "be a relay: spool to disk, and forward to this collector"},
	{"clickhouse", "URL", .help = "keep everything in ClickHouse instead of SQLite"},
	{"webhook", "URL", .help = "post each new finding to this Slack or Mattermost webhook"},
	{"state", "DIR", .help = FP_STATE_HELP},
	{"no-link", .help = "leave the token out of the printed link, as for a shared log"},
	{0},
};

const struct fp_command fp_command_serve = {
	.name = "serve",
	.summary = "run the collector and the web viewer, or a relay",
	.details = "Secrets come from the environment, or from a file that the same variable with\n"
		   "_FILE at its end names:\n"
		   "\n"
		   "  FLEETPROF_TOKEN         full access; without it, one is made on first start\n"
		   "  FLEETPROF_READ_TOKEN    can only read, for dashboards and CI\n"
		   "  FLEETPROF_INGEST_TOKEN  can only send; a relay presents it to its collector\n"
		   "  FLEETPROF_SECRET        as profiler.secret: signs triggers and seals UDP\n"
		   "  FLEETPROF_WEBHOOK       as --webhook, which would show in the process list\n"
		   "\n"
		   "FLEETPROF_CA_FILE names the certificates to trust instead of the system's.\n",
	.options = options,
	.run = serve,
};
