#include "server/analysis/import/serialized.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/text.h"
#include "server/analysis/text_lines.h"

#define DEEPEST 32

struct parser {
	struct fp_reading *reading;
	struct fp_slice rest;
	size_t value_count;
	bool is_too_large;
};

/* Takes a number and the sign `end` after it. */
static bool take_number(struct fp_slice *rest, char end, double *number)
{
	char text[64];
	char *parsed = NULL;
	const char *found = memchr(rest->text, end, FP_MIN(rest->size, sizeof(text)));

	if (found == NULL || found == rest->text) {
		return false;
	}

	size_t size = (size_t)(found - rest->text);
	*(char *)mempcpy(text, rest->text, size) = '\0';
	*number = strtod(text, &parsed);
	*rest = (struct fp_slice){found + 1, rest->size - size - 1};
	return *parsed == '\0';
}

/* A string may hold a NUL, as the name of an anonymous class does, so it is made printable. */
static const char *take_string(struct fp_slice *rest, struct fp_buffer *out)
{
	double size = 0;

	if (!take_number(rest, ':', &size) || !fp_slice_take(rest, "\"") ||
	    !(size >= 0 && size <= (double)rest->size)) {
		return NULL;
	}
	fp_text_write_printable(out, rest->text, (size_t)size, FP_MAX_TEXT_BYTES * 2 + 16);
	*rest = (struct fp_slice){rest->text + (size_t)size, rest->size - (size_t)size};
	return fp_slice_take(rest, "\";") ? fp_buffer_string(out) : NULL;
}

static cJSON *take_scalar(struct fp_slice *rest)
{
	double number = 0;

	if (fp_slice_take(rest, "s:")) {
		struct fp_buffer text = {0};
		cJSON *string = cJSON_CreateString(take_string(rest, &text));

		fp_buffer_finish(&text);
		return string;
	}
	if (fp_slice_take(rest, "i:") || fp_slice_take(rest, "d:") || fp_slice_take(rest, "b:")) {
		return take_number(rest, ';', &number) && isfinite(number)
		               ? cJSON_CreateNumber(number)
		               : NULL;
	}
	return fp_slice_take(rest, "N;") ? cJSON_CreateNull() : NULL;
}

/* A scalar, or an array whose members are still to come. */
static cJSON *take_value(struct parser *parser)
{
	double count = 0;

	parser->is_too_large = !fp_reading_check_values(parser->reading, ++parser->value_count);
	if (parser->is_too_large) {
		return NULL;
	}
	if (!fp_slice_take(&parser->rest, "a:")) {
		return take_scalar(&parser->rest);
	}
	return take_number(&parser->rest, ':', &count) && fp_slice_take(&parser->rest, "{")
	               ? cJSON_CreateObject()
	               : NULL;
}

static bool take_members(struct parser *parser, cJSON *root)
{
	cJSON *open[DEEPEST] = {root};
	int depth = 1;
	bool ok = true;

	while (ok && depth > 0) {
		if (fp_slice_take(&parser->rest, "}")) {
			depth--;
			continue;
		}

		cJSON *key = take_scalar(&parser->rest);
		cJSON *value = key != NULL ? take_value(parser) : NULL;
		ok = cJSON_AddItemToObject(open[depth - 1],
		                           cJSON_IsString(key) ? cJSON_GetStringValue(key) : "",
		                           value);
		if (!ok) {
			cJSON_Delete(value);
		} else if (cJSON_IsObject(value) && (ok = depth < DEEPEST)) {
			open[depth++] = value;
		}
		cJSON_Delete(key);
	}
	return ok;
}

cJSON *fp_reading_serialized(struct fp_reading *reading)
{
	struct fp_bytes *unread = &reading->input.unread;
	struct parser parser = {reading, fp_slice_skip_space(fp_slice_of_bytes(*unread)), 0, false};
	cJSON *root = take_value(&parser);

	if (!cJSON_IsObject(root) || !take_members(&parser, root)) {
		if (!parser.is_too_large && fp_cjson_check(reading->error)) {
			fp_reading_refuse(reading,
			                  "its serialized array is broken or cut short, %zu bytes "
			                  "before the end",
			                  parser.rest.size);
		}
		cJSON_Delete(root);
		return NULL;
	}
	parser.rest = fp_slice_skip_space(parser.rest);
	*unread = (struct fp_bytes){(const uint8_t *)parser.rest.text, parser.rest.size};
	return root;
}
