#include "server/base/secret.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/text.h"
#include "server/base/file.h"

static bool keep(const char *origin, const char *text, size_t size, struct fp_secret *secret,
                 struct fp_error *error)
{
	if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) {
		text += 3;
		size -= 3;
	}
	for (; size > 0 && isspace((unsigned char)*text); size--) {
		text++;
	}
	while (size > 0 && isspace((unsigned char)text[size - 1])) {
		size--;
	}
	if (size == 0 || size > FP_MAX_SECRET_BYTES || !fp_text_is_printable(text, size)) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "%s must hold one line of UTF-8 text, of 1 to %d bytes", origin,
		                  FP_MAX_SECRET_BYTES);
	}
	memcpy(secret->text, text, size);
	secret->text[size] = '\0';
	return true;
}

bool fp_secret_from_file(const char *path, struct fp_secret *secret, struct fp_error *error)
{
	struct fp_buffer file = {0};

	const bool ok = fp_file_read(path, (size_t)2 * FP_MAX_SECRET_BYTES, &file, error) &&
	                keep(path, (const char *)file.data, file.size, secret, error);
	fp_buffer_finish(&file);
	return ok;
}

bool fp_secret_from_environment(const char *variable, struct fp_secret *secret,
                                struct fp_error *error)
{
	char file_variable[64];
	snprintf(file_variable, sizeof(file_variable), "%s_FILE", variable);
	const char *value = getenv(variable);
	const char *path = getenv(file_variable);

	secret->text[0] = '\0';
	if (value != NULL && *value != '\0') {
		return keep(variable, value, strlen(value), secret, error);
	}
	return path == NULL || *path == '\0' || fp_secret_from_file(path, secret, error);
}
