#include "server/base/cjson.h"

#include <stdlib.h>
#include <string.h>

#include "server/base/units.h"

#define USUAL_ANSWER_BYTES 4096

static _Thread_local bool starved;

static void *allocate(size_t size)
{
	void *memory = malloc(size);

	starved |= memory == NULL;
	return memory;
}

/* The hooks are global, so they must be in place before there is a second thread. */
__attribute__((constructor)) static void watch_allocations(void)
{
	cJSON_InitHooks(&(cJSON_Hooks){allocate, free});
}

void fp_cjson_note_no_memory(void)
{
	starved = true;
}

bool fp_cjson_check(struct fp_error *error)
{
	const bool ok = !starved;

	starved = false;
	return ok || fp_fail(error, "out of memory");
}

bool fp_cjson_print(cJSON *answer, struct fp_buffer *out, struct fp_error *error)
{
	/* cJSON_PrintUnformatted() would copy the text once more, to trim it. */
	char *text = cJSON_PrintBuffered(answer, USUAL_ANSWER_BYTES, false);

	cJSON_Delete(answer);
	if (!fp_cjson_check(error)) {
		free(text);
		return false;
	}
	if (text == NULL) {
		return fp_check(error, FP_TOO_LARGE, "cannot write the answer");
	}
	const size_t size = strlen(text);
	*out = (struct fp_buffer){.data = (uint8_t *)text, .size = size, .capacity = size + 1};
	return true;
}

cJSON *fp_cjson_parse(const struct fp_buffer *text, const char *source, struct fp_error *error)
{
	cJSON *json = cJSON_ParseWithLength((const char *)text->data, text->size);

	if (json == NULL && fp_cjson_check(error)) {
		fp_fail(error, "%s did not answer with JSON: is it a fleetprof collector?", source);
	}
	return json;
}

static cJSON *kept_if(bool added, cJSON *item)
{
	if (!added) {
		cJSON_Delete(item);
	}
	return added ? item : NULL;
}

cJSON *fp_cjson_set(cJSON *object, const char *name, cJSON *item)
{
	cJSON_DeleteItemFromObjectCaseSensitive(object, name);
	return kept_if(cJSON_AddItemToObject(object, name, item), item);
}

cJSON *fp_cjson_append(cJSON *array, cJSON *item)
{
	return kept_if(cJSON_AddItemToArray(array, item), item);
}

void fp_cjson_add_text(cJSON *object, const char *name, const char *text)
{
	if (text == NULL || *text == '\0') {
		cJSON_AddNullToObject(object, name);
	} else {
		cJSON_AddStringToObject(object, name, text);
	}
}

void fp_cjson_add_time(cJSON *object, const char *name, int64_t unix_us)
{
	fp_cjson_add_text(object, name, unix_us > 0 ? fp_format_time(unix_us).text : NULL);
}
