#include "server/cli/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/base/file.h"

#define OUTPUT_BYTES (16U << 20)

void fp_words_add_all(struct fp_words *words, const char *const *list)
{
	for (; *list != NULL; list++) {
		fp_array_add(words, *list);
	}
}

char **fp_words_end(struct fp_words *words)
{
	fp_array_add(words, NULL);
	return words->failed ? NULL : (char **)words->items;
}

static pid_t spawn(char *const *argv, int output)
{
	posix_spawn_file_actions_t actions;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	const int code = posix_spawnp(&child, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	errno = code;
	return code == 0 ? child : -1;
}

const char *fp_capture(char *const *command, const char *const *more, struct fp_buffer *output,
                       struct fp_error *error)
{
	struct fp_words argv = {0};
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0) {
		fp_fail(error, "cannot run %s: %m", command[0]);
		return NULL;
	}
	fp_words_add_all(&argv, (const char *const *)command);
	fp_words_add_all(&argv, more);
	char **words = fp_words_end(&argv);
	const pid_t child = words == NULL ? -1 : spawn(words, ends[1]);
	bool ok = child > 0 || fp_fail(error, "cannot run %s: %m", command[0]);
	close(ends[1]);
	ok = ok && fp_file_read_descriptor(ends[0], command[0], OUTPUT_BYTES, output, error) &&
	     (fp_buffer_string(output) != NULL || fp_check(error, FP_NO_MEMORY, command[0]));
	close(ends[0]);
	if (child > 0) {
		waitpid(child, NULL, 0);
	}
	fp_array_finish(&argv);
	return ok ? fp_buffer_string(output) : NULL;
}
