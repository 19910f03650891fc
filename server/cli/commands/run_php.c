#include "server/cli/commands/run_php.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/limits.h"
#include "server/base/file.h"
#include "server/base/install.h"
#include "server/base/units.h"
#include "server/cli/capture.h"

#define SCAN_VARIABLE "PHP_INI_SCAN_DIR"
#define PROBE_MARK "\nfleetprof-probe "

/* Whether the program is called php, or php8.2, say, and not phpunit. */
static bool is_php(const char *program)
{
	const char *name = strrchr(program, '/') != NULL ? strrchr(program, '/') + 1 : program;

	if (strncmp(name, "php", strlen("php")) != 0) {
		return false;
	}
	name += strlen("php");
	return name[strspn(name, "0123456789.")] == '\0';
}

/* Adds PHP and the options of the command that configure it. Returns whether -n is among them. */
static bool add_php(struct fp_words *words, char **command)
{
	bool ignores_ini = false;

	if (!is_php(command[0])) {
		fp_array_add(words, "php");
		return false;
	}
	fp_array_add(words, command[0]);
	for (char **word = command + 1; *word != NULL && (*word)[0] == '-'; word++) {
		if (strcmp(*word, "-n") == 0 || strcmp(*word, "--no-php-ini") == 0) {
			ignores_ini = true;
			fp_array_add(words, *word);
		} else if ((*word)[1] == 'c' || (*word)[1] == 'd') {
			fp_array_add(words, *word);
			if ((*word)[2] == '\0' && word[1] != NULL) {
				fp_array_add(words, *++word);
			}
		} else {
			break;
		}
	}
	return ignores_ini;
}

struct probe {
	bool ignores_ini;
	bool is_loaded;
	char extension_folder[PATH_MAX];
};

/* Asks PHP, since loading an extension twice prints a warning into the command's output. */
static void probe_php(char **command, struct probe *probe)
{
	static const char code[] =
		"echo '" PROBE_MARK
		"', (int) extension_loaded('profiler'), ini_get('extension_dir'), PHP_EOL;";
	static const char *const quietly[] = {"-dprofiler.enabled=0",
	                                      "-dprofiler.collector=",
	                                      "-dauto_prepend_file=",
	                                      "-r",
	                                      code,
	                                      NULL};
	struct fp_words words = {0};
	struct fp_buffer out = {0};

	*probe = (struct probe){.ignores_ini = add_php(&words, command)};
	fp_array_add(&words, NULL);

	/* If there is no such PHP, running the command will say so. */
	const char *said = words.failed ? NULL
	                                : fp_capture((char **)words.items, quietly, &out,
	                                             &(struct fp_error){0});
	const char *answer = said != NULL ? strstr(said, PROBE_MARK) : NULL;
	if (answer != NULL && answer[strlen(PROBE_MARK)] != '\0') {
		answer += strlen(PROBE_MARK);
		probe->is_loaded = answer[0] == '1';
		(void)snprintf(probe->extension_folder, sizeof(probe->extension_folder), "%.*s",
		               (int)strcspn(answer + 1, "\n"), answer + 1);
	}
	fp_array_finish(&words);
	fp_buffer_finish(&out);
}

static bool is_in(const char *folder, const char *name, char path[PATH_MAX])
{
	char joined[2 * PATH_MAX];

	(void)snprintf(joined, sizeof(joined), "%s/%s", folder, name);
	return folder[0] != '\0' && realpath(joined, path) != NULL;
}

/* The one that was named, the one built beside this program, or the one installed for this PHP. */
static bool find_extension(const char *named, const struct probe *probe, char path[PATH_MAX],
                           struct fp_error *error)
{
	if (named != NULL) {
		return realpath(named, path) != NULL || fp_fail(error, "cannot load %s: %m", named);
	}
	return fp_install_find_built(path) || is_in(probe->extension_folder, "profiler.so", path) ||
	       fp_fail(error,
	               "cannot find profiler.so: install the extension, or give --extension");
}

static void add_setting(struct fp_php_setup *setup, const char *name, const char *value)
{
	struct fp_buffer line = {0};

	fp_write_format(&line, "%s=\"", name);
	for (; *value != '\0'; value++) {
		fp_write_text(&line, strchr("\"\\$", *value) != NULL ? "\\" : "");
		fp_write_u8(&line, (uint8_t)*value);
	}
	fp_write_u8(&line, '"');

	const char *copy = fp_buffer_string(&line) != NULL
	                           ? fp_arena_copy(&setup->strings, (char *)line.data)
	                           : NULL;
	fp_array_add(&setup->settings, copy);
	setup->settings.failed |= copy == NULL;
	fp_buffer_finish(&line);
}

static bool add_settings(struct fp_php_setup *setup, const struct fp_arguments *arguments,
                         struct fp_error *error)
{
	bool samples = fp_argument(arguments, "sample") != NULL;
	bool heap = fp_argument(arguments, "heap") != NULL;
	bool allocations = fp_argument(arguments, "allocations") != NULL;
	const char *period = fp_argument(arguments, "sample-ms");
	const char *frames = fp_argument(arguments, "max-frames");
	char collector[sizeof(setup->socket) + 16];
	double period_ms = 0;
	int64_t frame_count = 0;

	if (!fp_parse_number("--sample-ms", period, &period_ms, error) ||
	    !fp_parse_integer("--max-frames", frames, 16, FP_MAX_PATHS, &frame_count, error)) {
		return false;
	}
	if (heap && (samples || allocations)) {
		return fp_fail(
			error,
			"--heap records no calls, so it can't go with --sample or --allocations");
	}
	if (samples && (period_ms == 0 || allocations)) {
		return fp_fail(error, "%s",
		               allocations ? "only a trace counts allocations: drop --sample"
		                           : "--sample-ms must be over 0");
	}
	(void)snprintf(collector, sizeof(collector), "unix://%s", setup->socket);
	add_setting(setup, "profiler.collector", collector);
	add_setting(setup, "profiler.enabled", samples || heap ? "0" : "1");
	add_setting(setup, "profiler.snapshots", "0");
	add_setting(setup, "profiler.snapshot_peak", heap ? "1" : "0");
	add_setting(setup, "profiler.tracing", "1"); /* finding tests needs the call hook */
	add_setting(setup, "profiler.trace_one_in", "0");
	add_setting(setup, "profiler.finish_on_signal", "1");
	add_setting(setup, "profiler.whole_command", "1");
	add_setting(setup, "profiler.sample_ms", samples ? period : "0");
	add_setting(setup, "profiler.max_frames", frames);
	if (allocations) {
		add_setting(setup, "profiler.allocations", "1");
	}
	return true;
}

static bool make_folder(struct fp_php_setup *setup, struct fp_error *error)
{
	const char *home = getenv("TMPDIR");
	size_t room = sizeof(setup->socket) - sizeof("/fleetprof-XXXXXX/agent.sock");
	char folder[sizeof(setup->socket) - sizeof("/agent.sock") + 1];

	/* A socket's path is short, and a colon would split the list of INI folders. */
	if (home == NULL || home[0] != '/' || strlen(home) > room || strchr(home, ':') != NULL) {
		home = "/tmp";
	}
	(void)snprintf(folder, sizeof(folder), "%s/fleetprof-XXXXXX", home);
	if (mkdtemp(folder) == NULL) {
		return fp_fail(error, "cannot make a folder in %s: %m", home);
	}
	(void)snprintf(setup->folder, sizeof(setup->folder), "%s", folder);
	(void)snprintf(setup->socket, sizeof(setup->socket), "%s/agent.sock", folder);
	(void)snprintf(setup->ini, sizeof(setup->ini), "%s/fleetprof.ini", folder);
	return true;
}

static bool publish(struct fp_php_setup *setup, char **command, bool as_arguments,
                    struct fp_error *error)
{
	const char *const *settings = setup->settings.items;
	const char *scanned = getenv(SCAN_VARIABLE);
	struct fp_buffer text = {0};
	struct fp_buffer folders = {0};

	fp_array_add(&setup->words, command[0]);
	for (size_t i = 0; !setup->settings.failed && i < setup->settings.count; i++) {
		fp_write_format(&text, "%s\n", settings[i]);
		if (as_arguments) {
			fp_array_add(&setup->words, "-d");
			fp_array_add(&setup->words, settings[i]);
		}
	}
	do {
		fp_array_add(&setup->words, *++command);
	} while (*command != NULL);
	setup->argv = (char **)setup->words.items;

	/* An empty entry stands for PHP's usual folder, but an empty list for no folder at all. */
	fp_write_format(&folders, "%s%s%s", scanned != NULL ? scanned : "",
	                scanned != NULL && *scanned == '\0' ? "" : ":", setup->folder);

	bool ok = !setup->settings.failed && !setup->words.failed && !text.failed &&
	          fp_buffer_string(&folders) != NULL &&
	          setenv(SCAN_VARIABLE, (char *)folders.data, true) == 0;
	ok = ok ? fp_file_write(setup->ini, (struct fp_bytes){text.data, text.size}, 0600, error)
	        : fp_fail(error, "out of memory");
	fp_buffer_finish(&text);
	fp_buffer_finish(&folders);
	return ok;
}

bool fp_php_setup_init(struct fp_php_setup *setup, const struct fp_arguments *arguments,
                       struct fp_error *error)
{
	char extension[PATH_MAX] = "";
	struct probe probe;

	*setup = (struct fp_php_setup){0};
	if (!make_folder(setup, error) || !add_settings(setup, arguments, error)) {
		return false;
	}
	probe_php(arguments->operands, &probe);
	if (!probe.is_loaded) {
		if (!find_extension(fp_argument(arguments, "extension"), &probe, extension,
		                    error)) {
			return false;
		}
		add_setting(setup, "extension", extension);
	}
	return publish(setup, arguments->operands, probe.ignores_ini, error);
}

void fp_php_setup_finish(struct fp_php_setup *setup)
{
	if (setup->folder[0] != '\0') {
		unlink(setup->ini);
		unlink(setup->socket);
		rmdir(setup->folder);
	}
	fp_array_finish(&setup->settings);
	fp_array_finish(&setup->words);
	fp_arena_finish(&setup->strings);
}
