/* Usage: killed_open STORE N. Opens a SQLite store, and is killed at SQLite's Nth write. */
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/store/store.h"

static long writes_left;

static ssize_t write_or_die(int fd, const void *bytes, size_t size, off_t offset)
{
	if (--writes_left == 0) {
		(void)raise(SIGKILL);
	}
	return pwrite(fd, bytes, size, offset);
}

int main(int count, char **arguments)
{
	sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
	struct fp_error error;

	if (count != 3) {
		return 2;
	}
	writes_left = strtol(arguments[2], NULL, 10);
	vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)write_or_die);
	vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)write_or_die);
	struct fp_store *store = fp_store_create(&(struct fp_store_config){.path = arguments[1]},
	                                         FP_STORE_WRITE, &error);
	if (store == NULL) {
		(void)fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	fp_store_destroy(store);
	return 0;
}
