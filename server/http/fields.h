/* Members of JSON answers that may be null. */
#ifndef FP_SERVER_HTTP_FIELDS_H
#define FP_SERVER_HTTP_FIELDS_H

#include <cJSON.h>
#include <stdint.h>

#include "server/base/units.h"

/* Null for NULL or "". */
static inline void fp_add_text(cJSON *object, const char *name, const char *text)
{
	if (text == NULL || *text == '\0') {
		cJSON_AddNullToObject(object, name);
	} else {
		cJSON_AddStringToObject(object, name, text);
	}
}

/* Null unless it is after 1970 began. */
static inline void fp_add_time(cJSON *object, const char *name, int64_t unix_us)
{
	fp_add_text(object, name, unix_us > 0 ? fp_format_time(unix_us).text : NULL);
}

#endif
