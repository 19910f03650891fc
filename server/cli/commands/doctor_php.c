/* Asks a PHP binary for its phpinfo, and judges the settings in it. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "server/base/install.h"
#include "server/cli/capture.h"
#include "server/cli/client.h"
#include "server/cli/commands/doctor.h"

#define MAX_GROUPS 256

struct value {
	char text[1024];
};

/* The first value of a row "NAME => VALUE => ...", or "" if there is no such row or value. */
static struct value row(const char *info, const char *name)
{
	struct value value = {""};
	char start[128];

	snprintf(start, sizeof(start), "\n%s => ", name);
	const char *at = strstr(info, start);
	if (at != NULL) {
		at += strlen(start);
		snprintf(value.text, sizeof(value.text), "%.*s", (int)strcspn(at, "\n"), at);
		char *more = strstr(value.text, " => ");
		if (more != NULL) {
			*more = '\0';
		}
	}
	return strcmp(value.text, "no value") == 0 ? (struct value){""} : value;
}

/* By the mode alone: an access control list may allow more. `wanted` is as for others. */
static bool credits(const struct stat *file, const struct passwd *user, mode_t wanted)
{
	gid_t groups[MAX_GROUPS];
	int count = MAX_GROUPS;
	int shift = 0;

	getgrouplist(user->pw_name, user->pw_gid, groups, &count);
	for (int i = 0; i < FP_MIN(count, MAX_GROUPS); i++) {
		shift = groups[i] == file->st_gid ? 3 : shift;
	}
	shift = file->st_uid == user->pw_uid ? 6 : shift;
	return user->pw_uid == 0 || (file->st_mode >> shift & wanted) != 0;
}

static bool check_permissions(struct fp_doctor *doctor, const char *path, const char *name)
{
	const struct passwd *user = getpwnam(name);
	char part[PATH_MAX];

	if (user == NULL) {
		return fp_doctor_say(doctor, FP_VERDICT_PROBLEM,
		                     "There is no user %s. Name the pool's user with --user.",
		                     name);
	}
	for (const char *end = path; *end != '\0';) {
		struct stat file;
		end = strchrnul(end + 1, '/');
		snprintf(part, sizeof(part), "%.*s", (int)(end - path), path);
		if (stat(part, &file) == 0 &&
		    !credits(&file, user, *end == '/' ? S_IXOTH : S_IWOTH)) {
			return fp_doctor_say(
				doctor, FP_VERDICT_PROBLEM,
				"%s can't reach the socket: %s has mode %03o. Start the "
				"collector with --socket in a folder that %s can enter, such as "
				"%s.",
				name, part, file.st_mode & ACCESSPERMS, name, FP_SERVICE_SOCKET);
		}
	}
	return fp_doctor_say(doctor, FP_VERDICT_OK, "%s may use the socket.", name);
}

static bool check_socket(struct fp_doctor *doctor, const char *path, const char *user)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if (strlen(path) >= sizeof(address.sun_path)) {
		return fp_doctor_say(
			doctor, FP_VERDICT_PROBLEM,
			"The socket's path is over %zu bytes long. Choose a shorter one.",
			sizeof(address.sun_path) - 1);
	}
	memcpy(address.sun_path, path, strlen(path));
	const int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const int code =
		connect(client, (struct sockaddr *)&address, sizeof(address)) == 0 ? 0 : errno;
	close(client);
	if (code != 0) {
		return fp_doctor_say(
			doctor, FP_VERDICT_PROBLEM,
			"Cannot connect to %s: %s. Run \"fleetprof serve --socket %s\"%s%s.", path,
			strerror(code), path,
			*doctor->expected != '\0' ? ", or set profiler.collector=" : "",
			doctor->expected);
	}
	fp_doctor_say(doctor, FP_VERDICT_OK, "%s takes connections.", path);
	return user == NULL || check_permissions(doctor, path, user);
}

static bool is_fpm(const char *info)
{
	return strstr(row(info, "Server API").text, "FPM") != NULL;
}

static void check_collector(struct fp_doctor *doctor, const char *info)
{
	const struct value collector = row(info, "profiler.collector");
	const char *usual_user = is_fpm(info) && getpwnam("www-data") != NULL ? "www-data" : NULL;
	bool right = false;

	if (*collector.text == '\0') {
		fp_doctor_say(doctor, doctor->has_agents ? FP_VERDICT_NOTE : FP_VERDICT_PROBLEM,
		              "profiler.collector is not set%s, so nothing is sent. Add "
		              "profiler.collector=%s to its php.ini.",
		              is_fpm(info) ? " (unless a pool sets it)" : "",
		              *doctor->expected != '\0' ? doctor->expected
		                                        : "unix://" FP_SERVICE_SOCKET);
	} else if (strncmp(collector.text, "unix:///", strlen("unix:///")) == 0) {
		right = check_socket(doctor, collector.text + strlen("unix://"),
		                     doctor->user != NULL ? doctor->user : usual_user);
	} else {
		right = fp_doctor_say(
			doctor, FP_VERDICT_NOTE,
			"It sends to %s. Beyond loopback, profiler.secret must be the "
			"collector's FLEETPROF_SECRET. \"fleetprof trace\" and \"pause\" "
			"can't reach it.",
			collector.text);
	}
	if (right) {
		snprintf(doctor->collector, sizeof(doctor->collector), "%s", collector.text);
	}
}

/* What the extension logged as it read its settings. */
static void check_complaints(struct fp_doctor *doctor, const char *info)
{
	for (const char *at = info; (at = strstr(at, "profiler: profiler.")) != NULL;) {
		at += strlen("profiler: ");
		fp_doctor_say(doctor, FP_VERDICT_PROBLEM, "%.*s.", (int)strcspn(at, "\n"), at);
	}
}

static bool is_on(struct value value)
{
	return strcasecmp(value.text, "On") == 0 || strcmp(value.text, "1") == 0;
}

static void check_costs(struct fp_doctor *doctor, const char *info, const char *section)
{
	const struct value hooks = row(section, "Call hooks");

	if (is_on(row(info, "profiler.enabled"))) {
		fp_doctor_say(
			doctor, FP_VERDICT_NOTE,
			"profiler.enabled=1 traces every request. In production, set it to 0 and "
			"use \"fleetprof trace\".");
	}
	if (strtod(row(info, "profiler.sample_ms").text, NULL) == 0) {
		fp_doctor_say(
			doctor, FP_VERDICT_NOTE,
			"profiler.sample_ms=0: requests are counted, but flame graphs stay empty.");
	}
	if (strcmp(hooks.text, "on demand") != 0) {
		fp_doctor_say(doctor, FP_VERDICT_NOTE, "%s: %s.",
		              strcmp(hooks.text, "none") == 0
		                      ? "There are samples but no traces"
		                      : "Calls cost several percent more even when not traced",
		              row(section, "Why these hooks").text);
	}
	const struct value sampling = row(section, "Sampling");
	if (strncmp(sampling.text, "off", strlen("off")) == 0) {
		fp_doctor_say(doctor, FP_VERDICT_NOTE, "Sampling is %s.", sampling.text);
	}
}

static bool check_extension(struct fp_doctor *doctor, const char *info, const char *section)
{
	const struct value php = row(info, "PHP Version");

	if (*php.text == '\0') {
		return fp_doctor_say(
			doctor, FP_VERDICT_PROBLEM,
			"It printed no phpinfo as text. Name a php or php-fpm binary.");
	}
	if (strstr(info, "Module \"profiler\" is already loaded") != NULL) {
		return fp_doctor_say(
			doctor, FP_VERDICT_PROBLEM,
			"PHP %s loads the extension twice. Remove one extension= line; "
			"the package has its own.",
			php.text);
	}
	if (section != NULL) {
		const struct value version = row(section, "Version");
		return fp_doctor_say(doctor, FP_VERDICT_OK, "PHP %s has the extension, version %s.",
		                     php.text, version.text);
	}
	const char *failure = strstr(info, "Unable to load dynamic library");
	const char *ours = failure != NULL ? strstr(failure, "profiler") : NULL;
	char built[PATH_MAX];
	const bool is_built = fp_install_find_built(built);
	if (ours != NULL && ours < strchrnul(failure, '\n')) {
		if (is_built &&
		    memmem(failure, strcspn(failure, "\n"), built, strlen(built)) == NULL) {
			return fp_doctor_say(
				doctor, FP_VERDICT_PROBLEM,
				"%.*s. It is built, but not there: write extension=%s.",
				(int)strcspn(failure, "\n"), failure, built);
		}
		return fp_doctor_say(doctor, FP_VERDICT_PROBLEM, "%.*s. Build it for PHP %s.",
		                     (int)strcspn(failure, "\n"), failure, php.text);
	}
	const struct value folder = row(info, "Scan this dir for additional .ini files");
	/* A site that is sending can do without its command line. */
	return fp_doctor_say(
		doctor, doctor->has_agents && !is_fpm(info) ? FP_VERDICT_NOTE : FP_VERDICT_PROBLEM,
		"PHP %s does not load the extension. %s extension=%s in %s%s.", php.text,
		is_built ? "Put" : "Install it, and put", is_built ? built : "profiler.so",
		*folder.text == '/' ? "a file in " : "its php.ini",
		*folder.text == '/' ? folder.text : "");
}

bool fp_doctor_check_php(struct fp_doctor *doctor, char *const *command)
{
	struct fp_buffer output = {0};
	struct fp_error error;

	printf("\n%s\n", command[0]);
	const char *info =
		fp_capture(command, (const char *[]){FP_DOCTOR_APP, "-i", NULL}, &output, &error);
	if (info == NULL) {
		fp_buffer_finish(&output);
		return fp_doctor_say(doctor, FP_VERDICT_PROBLEM,
		                     "%s. Name your PHP: fleetprof doctor /path/to/php",
		                     error.message);
	}
	const char *section = strstr(info, "\nprofiler\n\n");
	check_extension(doctor, info, section);
	if (section != NULL) {
		check_complaints(doctor, info);
		check_collector(doctor, info);
		check_costs(doctor, info, section);
	}
	const bool loaded = section != NULL;
	fp_buffer_finish(&output);
	return loaded;
}
