#include "server/analysis/import/callgrind_names.h"

#include <ctype.h>
#include <xxhash.h>

#include "server/analysis/text_lines.h"

void fp_callgrind_names_finish(struct fp_callgrind_names *names)
{
	fp_array_finish(&names->names);
	fp_index_finish(&names->by_number);
	fp_index_finish(&names->by_text);
	fp_arena_finish(&names->texts);
}

/* Takes "(7)" off the start, if it is there. A name may start with "(below main)" instead. */
static bool take_number(struct fp_slice *value, uint64_t *number)
{
	size_t at = 1;

	if (value->size == 0 || value->text[0] != '(') {
		return false;
	}
	for (*number = 0; at < value->size && isdigit((unsigned char)value->text[at]); at++) {
		*number = *number * 10 + (uint64_t)(value->text[at] - '0');
	}
	if (at == 1 || at == value->size || value->text[at] != ')') {
		return false;
	}
	*value = (struct fp_slice){value->text + at + 1, value->size - at - 1};
	return true;
}

static uint32_t add_text(struct fp_callgrind_names *names, struct fp_slice text)
{
	uint32_t count = (uint32_t)names->names.count;
	uint32_t index = fp_index_add(&names->by_text, XXH3_64bits(text.text, text.size), count);

	if (index == count) {
		text.size = FP_MIN(text.size, FP_MAX_TEXT_BYTES);
		text.text = text.size > 0 ? fp_arena_copy_bytes(&names->texts, text.text, text.size)
		                          : "";
		fp_array_add(&names->names, (struct fp_callgrind_name){text, FP_NONE, FP_NONE});
	}
	return text.text == NULL || names->names.failed ? FP_NONE : index;
}

uint32_t fp_callgrind_name(struct fp_callgrind_names *names, struct fp_reading *reading,
                           struct fp_slice value)
{
	uint64_t number = 0;
	bool is_numbered = take_number(&value, &number);
	uint32_t index = is_numbered ? fp_index_find(&names->by_number, number) : FP_NONE;

	if (is_numbered && value.size == 0) {
		if (index == FP_NONE) {
			fp_reading_refuse(reading, "no earlier line gives (%zu) a name",
			                  (size_t)number);
		}
		return index;
	}
	if (FP_MAX(names->names.count, names->by_number.count) >= FP_MAX_FRAMES ||
	    names->texts.all_bytes > reading->input.max_bytes) {
		fp_check(reading->error, FP_TOO_LARGE, reading->file->name);
		return FP_NONE;
	}

	uint32_t named = add_text(names, fp_slice_trim(value));
	if (is_numbered && named != FP_NONE && index == FP_NONE) {
		named = fp_index_add(&names->by_number, number, named);
	} else if (is_numbered && named != FP_NONE && named != index) {
		fp_reading_refuse(reading, "(%zu) already has another name", (size_t)number);
		return FP_NONE;
	}
	fp_check(reading->error, named != FP_NONE ? FP_OK : FP_NO_MEMORY, reading->file->name);
	return named;
}

/* Xdebug writes Class->method, and require::FILE for the body of a file. */
static struct fp_slice rename_xdebug(struct fp_slice name, struct fp_slice *file,
                                     struct fp_buffer *out)
{
	static const char *const includes[] = {
		"include::", "include_once::", "require::", "require_once::"};

	for (size_t i = 0; i < FP_COUNT_OF(includes); i++) {
		if (fp_slice_take(&name, includes[i])) {
			*file = name;
			fp_write_format(out, "{file:%.*s}", (int)name.size, name.text);
			return (struct fp_slice){(const char *)out->data, out->size};
		}
	}

	const char *closure = memmem(name.text, name.size, "{closure:", strlen("{closure:"));
	if (closure != NULL) {
		return (struct fp_slice){closure, name.size - (size_t)(closure - name.text)};
	}
	fp_write(out, name.text, name.size);

	void *arrow = memmem(out->data, out->size, "->", 2);
	if (arrow != NULL) {
		memset(arrow, ':', 2);
	}
	return (struct fp_slice){(const char *)out->data, out->size};
}

uint32_t fp_callgrind_function(struct fp_call_graph *graph, struct fp_reading *reading,
                               struct fp_slice name, struct fp_slice file, bool is_xdebug)
{
	char room[FP_MAX_TEXT_BYTES + sizeof("{file:}")];
	struct fp_buffer renamed = fp_buffer_fixed(room, sizeof(room));
	const bool has_file =
		!fp_slice_equals(file, "php:internal") && !fp_slice_equals(file, "???");
	const bool is_internal =
		fp_slice_equals(file, "php:internal") && fp_slice_take(&name, "php::");
	/* Valgrind writes f'2 for f inside f. */
	const uint32_t level = fp_take_recursion_level(&name, '\'');

	file.size = has_file ? file.size : 0;
	name = is_xdebug ? rename_xdebug(name, &file, &renamed) : name;
	return fp_call_graph_function(graph, reading,
	                              fp_reading_frame(reading, name, file, 0, is_internal), level);
}
