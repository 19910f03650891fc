/* Any text is refused with a message, or is a selection that survives being written out. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/units.h"
#include "server/store/selection.h"

#define NOW_UNIX_US (1798884000 * FP_SECOND_US)

static void check_round_trip(const struct fp_selection *selection)
{
	struct fp_buffer first = {0};
	struct fp_buffer second = {0};
	struct fp_selection again;
	struct fp_error error;

	fp_selection_write(selection, &first);
	fp_selection_init(&again, NOW_UNIX_US);
	const bool parsed = fp_selection_parse(&again, fp_buffer_string(&first), &error);
	assert(parsed);
	fp_selection_write(&again, &second);
	assert(strcmp(fp_buffer_string(&first), fp_buffer_string(&second)) == 0);
	fp_buffer_finish(&first);
	fp_buffer_finish(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	const struct fp_profile profile = {.labels = {{"route", text}}, .label_count = 1};
	struct fp_selection selection;
	struct fp_error error = {0};
	int64_t from;
	int64_t to;

	fp_selection_init(&selection, NOW_UNIX_US);
	if (fp_selection_parse(&selection, text, &error)) {
		fp_selection_range(&selection, &from, &to);
		fp_selection_matches(&selection, &profile);
		check_round_trip(&selection);
	} else {
		assert(error.message[0] != '\0');
	}
	assert(!fp_parse_size("size", text, &from, &error) || from >= 0);
	assert(!fp_parse_duration("duration", text, &from, &error) || from >= 0);
	free(text);
	return 0;
}
