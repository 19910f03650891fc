#include "agent/core/generated.h"

#include "agent/core/words.h"

#define CONTAINER "Container"
#define CONTAINER_HASH_BYTES 7 /* in Symfony's namespace and folder, and after a lazy class */
#define LOCATOR "get_ServiceLocator_"
#define MOCK_HASH_BYTES 8
#define SHORTEST_DIGEST 32

/* A stretch of a name that is left out. Zeroed, there is none. */
struct hash {
	size_t start, size;
};

static struct fp_bytes from(struct fp_bytes text, size_t start)
{
	return (struct fp_bytes){text.data + start, text.size - start};
}

static bool starts_with(struct fp_bytes text, const char *start)
{
	return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static bool ends_with(struct fp_bytes text, const char *end)
{
	return text.size >= strlen(end) && starts_with(from(text, text.size - strlen(end)), end);
}

static bool is_hex(uint8_t c)
{
	return fp_is_digit(c) || (c >= 'a' && c <= 'f');
}

/* Where the part after the last `separator` starts. */
static size_t last_part(struct fp_bytes text, uint8_t separator)
{
	const uint8_t *last = text.size > 0 ? memrchr(text.data, separator, text.size) : NULL;

	return last != NULL ? (size_t)(last + 1 - text.data) : 0;
}

/* MD5, SHA-1 or SHA-256 in hexadecimal. The word before it may end in such letters too. */
static struct hash find_digest(struct fp_bytes text)
{
	for (size_t end = 0, run = 0; text.size >= SHORTEST_DIGEST && end <= text.size; end++) {
		if (end < text.size && is_hex(text.data[end])) {
			run++;
		} else if (run < SHORTEST_DIGEST) {
			run = 0;
		} else {
			size_t size = run >= 64 ? 64 : run >= 40 ? 40 : SHORTEST_DIGEST;
			size += size < end && strchr("_-", text.data[end - size - 1]) != NULL;
			return (struct hash){end - size, size};
		}
	}
	return (struct hash){0};
}

/* Whether `text` starts with the namespace or folder of Symfony's container. */
static bool is_container(struct fp_bytes text, uint8_t separator, struct fp_bytes file)
{
	const size_t start = strlen(CONTAINER);
	const size_t end = start + CONTAINER_HASH_BYTES;
	bool is_word = true;

	if (text.size <= end || text.data[end] != separator || !starts_with(text, CONTAINER)) {
		return false;
	}
	for (size_t i = start; i < end; i++) {
		if (!fp_is_alphanumeric(text.data[i])) {
			return false;
		}
		is_word &= i == start || (text.data[i] >= 'a' && text.data[i] <= 'z');
	}
	/* One hash in 200 reads like the word in ContainerBuilder. */
	return !is_word || memmem(file.data, file.size, "/cache/", strlen("/cache/")) != NULL;
}

/* `size` hexadecimal digits at the end, after `word`. Symfony may capitalise them. */
static struct hash find_suffix(struct fp_bytes text, const char *word, size_t size)
{
	if (text.size <= size || !ends_with((struct fp_bytes){text.data, text.size - size}, word)) {
		return (struct hash){0};
	}
	for (size_t i = text.size - size; i < text.size; i++) {
		if (!is_hex(text.data[i] | 0x20)) {
			return (struct hash){0};
		}
	}
	size += *word == '_';
	return (struct hash){text.size - size, size};
}

static struct hash find_locator(struct fp_bytes name)
{
	const size_t start = strlen(LOCATOR);

	return starts_with(name, LOCATOR) && ends_with(from(name, start), "Service")
	               ? (struct hash){start, name.size - start - strlen("Service")}
	               : (struct hash){0};
}

/* `name` has no namespace, folder or extension. */
static struct hash find_hash(struct fp_bytes name, bool is_in_container)
{
	static const char *const lazy_classes[] = {"Ghost", "Proxy", "_"};
	static const char *const mocks[] = {"Mock_", "MockObject_", "TestStub_"};
	struct hash hash = find_digest(name);

	hash = hash.size == 0 ? find_locator(name) : hash;
	for (size_t i = 0; is_in_container && hash.size == 0 && i < FP_COUNT_OF(lazy_classes);
	     i++) {
		hash = find_suffix(name, lazy_classes[i], CONTAINER_HASH_BYTES);
	}
	for (size_t i = 0; hash.size == 0 && i < FP_COUNT_OF(mocks); i++) {
		hash = starts_with(name, mocks[i]) ? find_suffix(name, "_", MOCK_HASH_BYTES) : hash;
	}
	return hash;
}

/* A name or a path, with its hashes in order. */
struct finding {
	struct hash in_folder, in_name;
	bool is_nameless;
};

static struct finding examine(struct fp_bytes text, size_t folder, size_t start, size_t end,
                              bool is_in_container)
{
	const struct fp_bytes name = {text.data + start, end - start};
	struct finding found = {.in_name = find_hash(name, is_in_container)};

	found.is_nameless = name.size > 0 && found.in_name.size == name.size;
	found.in_name.start += start;
	if (is_in_container) {
		found.in_folder = (struct hash){folder + strlen(CONTAINER), CONTAINER_HASH_BYTES};
	} else if (found.is_nameless && start - folder == 3 &&
	           memcmp(text.data + folder, name.data, 2) == 0) {
		/* Twig spreads its files over folders by their first two digits. */
		found.in_folder = (struct hash){folder, 3};
	}
	return found;
}

static struct finding examine_name(struct fp_bytes name, struct fp_bytes file)
{
	return examine(name, 0, last_part(name, '\\'), name.size, is_container(name, '\\', file));
}

static struct finding examine_file(struct fp_bytes path)
{
	const size_t start = last_part(path, '/');
	const size_t folder =
		start > 0 ? last_part((struct fp_bytes){path.data, start - 1}, '/') : 0;
	const uint8_t *dot = memchr(path.data + start, '.', path.size - start);

	return examine(path, folder, start, dot != NULL ? (size_t)(dot - path.data) : path.size,
	               is_container(from(path, folder), '/', path));
}

static bool has_hash(struct finding found)
{
	return found.in_folder.size + found.in_name.size > 0;
}

static void write_without(struct fp_buffer *out, struct fp_bytes text, struct finding found)
{
	const size_t after_folder = found.in_folder.start + found.in_folder.size;
	const struct fp_bytes rest = from(text, found.in_name.start + found.in_name.size);

	fp_write(out, text.data, found.in_folder.start);
	fp_write(out, text.data + after_folder, found.in_name.start - after_folder);
	fp_write_text(out, found.is_nameless ? "{hash}" : "");
	fp_write(out, rest.data, rest.size);
}

bool fp_generated_is_name(struct fp_bytes name, struct fp_bytes file)
{
	return has_hash(examine_name(name, file));
}

void fp_generated_write_name(struct fp_buffer *out, struct fp_bytes name, struct fp_bytes file)
{
	write_without(out, name, examine_name(name, file));
}

bool fp_generated_is_file(struct fp_bytes path)
{
	return has_hash(examine_file(path));
}

void fp_generated_write_file(struct fp_buffer *out, struct fp_bytes path)
{
	write_without(out, path, examine_file(path));
}

bool fp_generated_is_nameless(struct fp_bytes path)
{
	return examine_file(path).is_nameless;
}
