#include "server/base/install.h"

#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define USUAL_INI_FOLDERS "/etc/php/*/*/conf.d:/usr/local/etc/php/conf.d:/etc/php.d"

bool fp_install_find_built(char path[PATH_MAX])
{
	char program[PATH_MAX];
	char beside[PATH_MAX + 32];

	if (realpath("/proc/self/exe", program) == NULL) {
		return false;
	}
	(void)snprintf(beside, sizeof(beside), "%s/../agent/profiler.so", dirname(program));
	return realpath(beside, path) != NULL;
}

static bool loads_extension(const char *path)
{
	FILE *file = fopen(path, "re");
	char line[PATH_MAX];
	bool loads = false;

	if (file == NULL) {
		return false;
	}
	while (!loads && fgets(line, sizeof(line), file) != NULL) {
		const char *start = line + strspn(line, " \t");
		loads = strncmp(start, "extension", strlen("extension")) == 0 &&
		        strstr(start, "profiler") != NULL;
	}
	(void)fclose(file);
	return loads;
}

bool fp_install_is_loaded(void)
{
	const char *scanned = getenv("PHP_INI_SCAN_DIR");
	bool is_loaded = false;

	for (const char *at = scanned != NULL ? scanned : USUAL_INI_FOLDERS; *at != '\0';) {
		const size_t size = strcspn(at, ":");
		char pattern[PATH_MAX];
		glob_t found = {0};

		(void)snprintf(pattern, sizeof(pattern), "%.*s/*profiler*.ini", (int)size, at);
		glob(pattern, 0, NULL, &found);
		for (size_t i = 0; i < found.gl_pathc; i++) {
			is_loaded |= loads_extension(found.gl_pathv[i]);
		}
		globfree(&found);
		at += size + (at[size] == ':');
	}
	return is_loaded;
}

bool fp_install_is_private(const char *socket)
{
	for (const char *end = socket; *end != '\0' && (end = strchr(end + 1, '/')) != NULL;) {
		char folder[PATH_MAX];
		struct stat status;

		(void)snprintf(folder, sizeof(folder), "%.*s", (int)(end - socket), socket);
		if (stat(folder, &status) == 0 && !(status.st_mode & S_IXOTH)) {
			return true;
		}
	}
	return false;
}
