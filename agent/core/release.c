#include "agent/core/release.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define READ_AGAIN_NS UINT64_C(1000000000)
#define SET_COUNT 64
#define SET_SIZE 4
#define MOST_LEVELS_ABOVE_ROOT 3

/* One root's. Two processes may write it at once, which the checksum shows. */
struct entry {
	uint64_t key;
	uint64_t read_ns;
	char name[FP_RELEASE_BYTES];
	uint64_t checksum;
};

static struct entry own_entries[SET_COUNT * SET_SIZE];
static struct entry *entries = own_entries;

void fp_releases_share(void)
{
	void *memory = mmap(NULL, sizeof(own_entries), PROT_READ | PROT_WRITE,
	                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	entries = memory != MAP_FAILED ? memory : own_entries;
}

void fp_releases_unshare(void)
{
	if (entries != own_entries) {
		munmap(entries, sizeof(own_entries));
		entries = own_entries;
	}
}

static uint64_t checksum_of(const struct entry *entry)
{
	return XXH3_64bits(entry, offsetof(struct entry, checksum));
}

static bool is_asked_for_directly(const struct fp_release_query *query)
{
	return !query->root->is_linked && fp_root_holds(query->root, query->asked_for);
}

/* Returns the root's place: its entry, or else the one to replace. `copy` is then zeroed. */
static struct entry *find(const struct fp_release_query *query, struct entry *copy)
{
	const uint64_t key = XXH3_64bits_withSeed(query->root->folder, query->root->size,
	                                          is_asked_for_directly(query));
	struct entry *set = &entries[key % SET_COUNT * SET_SIZE];
	struct entry *place = set;

	for (size_t i = 0; i < SET_SIZE && place->key != key; i++) {
		place = set[i].key == key || set[i].read_ns < place->read_ns ? &set[i] : place;
	}
	/* A write takes nanoseconds, so one that spoils a copy is over by the next try or so. */
	for (int tries = 0; tries < 100 && place->key == key; tries++) {
		*copy = *(volatile struct entry *)place;
		if (copy->key == key && copy->checksum == checksum_of(copy)) {
			return place;
		}
	}
	*copy = (struct entry){.key = key};
	return place;
}

bool fp_release_recall(const struct fp_release_query *query, char name[FP_RELEASE_BYTES])
{
	struct entry entry;

	find(query, &entry);
	memcpy(name, entry.name, FP_RELEASE_BYTES);
	return entry.read_ns != 0 && query->now_ns < entry.read_ns + READ_AGAIN_NS;
}

static bool ends_in(const char *path, size_t size, const char *end)
{
	return size >= strlen(end) && memcmp(path + size - strlen(end), end, strlen(end)) == 0;
}

/* The size of the root, or of a folder above it, that one deploy has to itself; or else 0. */
static size_t find_release_folder(const struct fp_release_query *query)
{
	const char *root = query->root->folder;
	const size_t root_size = query->root->size - 1;
	size_t size = root_size;

	for (int level = 0; level <= MOST_LEVELS_ABOVE_ROOT && size > 0; level++) {
		if (ends_in(root, fp_path_parent_size(root, size), "/releases")) {
			return size;
		}
		size = fp_path_parent_size(root, size);
	}
	if (is_asked_for_directly(query)) {
		return 0;
	}
	const struct fp_followed_link link = fp_root_follow_link(query->asked_for, query->script);
	if (link.target_size == 0 || link.target_size > root_size) {
		return 0;
	}
	const size_t name_size = link.target_size - fp_path_parent_size(root, link.target_size);
	/* Other links only say where a folder lives, as from /var/www to /data/www. */
	bool keeps_name = link.size >= name_size &&
	                  memcmp(query->asked_for + link.size - name_size,
	                         root + link.target_size - name_size, name_size) == 0;
	return ends_in(query->asked_for, link.size, "/current") ||
	                       (link.target_size == root_size && !keeps_name)
	               ? link.target_size
	               : 0;
}

/* The first line of the folder's REVISION, without the spaces around it. False if it has none. */
static bool read_revision(const char *folder, size_t size, char name[FP_RELEASE_BYTES],
                          time_t *changed_unix_s)
{
	char path[PATH_MAX + sizeof("/REVISION")];
	char text[FP_RELEASE_BYTES] = "";
	struct stat status;

	snprintf(path, sizeof(path), "%.*s/REVISION", (int)size, folder);
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (file < 0) {
		return false;
	}
	bool ok = fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
	          read(file, text, sizeof(text) - 1) > 0;
	close(file);

	const char *start = text + strspn(text, " \t\r\n");
	size_t length = strcspn(start, "\r\n");
	while (length > 0 && (start[length - 1] == ' ' || start[length - 1] == '\t')) {
		length--;
	}
	if (!ok || length == 0) {
		return false;
	}
	snprintf(name, FP_RELEASE_BYTES, "%.*s", (int)length, start);
	*changed_unix_s = status.st_ctime;
	return true;
}

void fp_release_read(const struct fp_release_query *query, int64_t lag_s,
                     char name[FP_RELEASE_BYTES])
{
	const char *root = query->root->folder;
	const size_t folder_size = find_release_folder(query);
	struct entry entry;
	struct entry *place = find(query, &entry);
	time_t changed_unix_s = 0;
	size_t size = query->root->size - 1;
	bool has_file = read_revision(root, size, name, &changed_unix_s);

	while (!has_file && folder_size > 0 && size > folder_size) {
		size = fp_path_parent_size(root, size);
		has_file = read_revision(root, size, name, &changed_unix_s);
	}
	/* A name outlasts its file, which may be half written, or deleted with an old release. */
	if (has_file && (entry.read_ns == 0 || lag_s == 0 || time(NULL) - changed_unix_s > lag_s)) {
		snprintf(entry.name, sizeof(entry.name), "%s", name);
	} else if (!has_file && *entry.name == '\0' && folder_size > 0) {
		size_t start = fp_path_parent_size(root, folder_size) + 1;
		snprintf(entry.name, sizeof(entry.name), "%.*s", (int)(folder_size - start),
		         root + start);
	}
	entry.read_ns = query->now_ns;
	entry.checksum = checksum_of(&entry);
	*(volatile struct entry *)place = entry;
	memcpy(name, entry.name, FP_RELEASE_BYTES);
}
