#include "agent/core/labels.h"

#include <string.h>

#include "proto/text.h"
#include "proto/words.h"

#define BUILT_IN_COUNT 5
#define KEY_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

static uint32_t place_of(const struct fp_labels *labels, const char *key)
{
	uint32_t at = 0;

	while (at < labels->count && strcmp(labels->all[at].key, key) != 0) {
		at++;
	}
	return at;
}

void fp_labels_set(struct fp_labels *labels, const char *key, const char *value, size_t size)
{
	uint32_t at = place_of(labels, key);

	if (size == 0 || at == FP_MAX_LABELS) {
		return;
	}
	struct fp_buffer text =
		fp_buffer_fixed(labels->text[at].value, sizeof(labels->text[at].value));
	fp_text_write_printable(&text, value, size, FP_MAX_LABEL_VALUE_BYTES);
	labels->all[at].value = fp_buffer_string(&text);
	labels->all[at].key = memcpy(labels->text[at].key, key, strlen(key) + 1);
	labels->count += at == labels->count;
}

const char *fp_labels_set_custom(struct fp_labels *labels, struct fp_bytes key,
                                 struct fp_bytes value)
{
	char name[FP_MAX_LABEL_KEY_BYTES + 1] = "";
	uint32_t custom_count = 0;

	memcpy(name, key.data, FP_MIN(key.size, FP_MAX_LABEL_KEY_BYTES));
	if (key.size == 0 || strspn(name, KEY_BYTES) != key.size) {
		return "a key is 1 to 64 letters, digits, dots, dashes or underscores";
	}
	if (fp_label_is_reserved(name)) {
		return "the key is a built-in label or a word of a query";
	}
	for (uint32_t i = 0; labels->count >= FP_MAX_LABELS - BUILT_IN_COUNT && i < labels->count;
	     i++) {
		custom_count += !fp_label_is_reserved(labels->all[i].key);
	}
	if (custom_count == FP_MAX_LABELS - BUILT_IN_COUNT &&
	    place_of(labels, name) == labels->count) {
		return "there are too many labels";
	}
	fp_labels_set(labels, name, (const char *)value.data, value.size);
	return NULL;
}

static struct fp_bytes trim(const uint8_t *start, const uint8_t *end)
{
	while (start < end && *start <= ' ') {
		start++;
	}
	while (start < end && end[-1] <= ' ') {
		end--;
	}
	return (struct fp_bytes){start, (size_t)(end - start)};
}

struct fp_bytes fp_list_next(const char **list)
{
	const char *start = *list;
	const char *end = start + strcspn(start, ",");

	*list = end + (*end == ',');
	return trim((const uint8_t *)start, (const uint8_t *)end);
}

const char *fp_labels_parse(struct fp_labels *labels, const char *list)
{
	const char *first_problem = NULL;

	while (*list != '\0') {
		struct fp_bytes item = fp_list_next(&list);
		const uint8_t *equals = memchr(item.data, '=', item.size);
		const char *problem = item.size > 0 ? "a label is written key=value" : NULL;
		if (equals != NULL) {
			problem = fp_labels_set_custom(labels, trim(item.data, equals),
			                               trim(equals + 1, item.data + item.size));
		}
		first_problem = first_problem != NULL ? first_problem : problem;
	}
	return first_problem;
}
