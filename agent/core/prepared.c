#include "agent/core/prepared.h"

#include <string.h>

#include "proto/limits.h"

struct fp_prepared_entry {
	uint64_t key;
	uint64_t last_use;
	size_t size;
	bool is_repeatable;
};

static void lay_out(struct fp_prepared *prepared)
{
	struct fp_region *region = &prepared->region;

	prepared->entries = fp_region_take(region, FP_MAX_PREPARED, sizeof(*prepared->entries));
	prepared->text = fp_region_take(region, FP_MAX_PREPARED, FP_MAX_SPAN_TEXT_BYTES);
}

void fp_prepared_finish(struct fp_prepared *prepared)
{
	fp_region_finish(&prepared->region);
	*prepared = (struct fp_prepared){0};
}

/* `count` if there is none. */
static size_t find(const struct fp_prepared *prepared, uint64_t key)
{
	size_t index = 0;

	while (index < prepared->count && prepared->entries[index].key != key) {
		index++;
	}
	return index;
}

static size_t least_recent(const struct fp_prepared *prepared)
{
	size_t oldest = 0;

	for (size_t i = 1; i < prepared->count; i++) {
		if (prepared->entries[i].last_use < prepared->entries[oldest].last_use) {
			oldest = i;
		}
	}
	return oldest;
}

void fp_prepared_put(struct fp_prepared *prepared, uint64_t key, struct fp_sql_statement statement)
{
	const struct fp_bytes text = statement.text;

	if (prepared->entries == NULL) {
		lay_out(prepared);
		if (!fp_region_map(&prepared->region)) {
			return;
		}
		lay_out(prepared);
	}
	size_t index = find(prepared, key);
	if (index == FP_MAX_PREPARED) {
		index = least_recent(prepared);
	}
	prepared->count += index == prepared->count;
	prepared->entries[index] = (struct fp_prepared_entry){key, ++prepared->uses, text.size,
	                                                      statement.is_repeatable};
	memcpy(prepared->text + index * FP_MAX_SPAN_TEXT_BYTES, text.data, text.size);
}

struct fp_sql_statement fp_prepared_get(struct fp_prepared *prepared, uint64_t key)
{
	size_t index = find(prepared, key);

	if (index == prepared->count) {
		return (struct fp_sql_statement){0};
	}
	struct fp_prepared_entry *entry = &prepared->entries[index];
	entry->last_use = ++prepared->uses;
	return (struct fp_sql_statement){
		{prepared->text + index * FP_MAX_SPAN_TEXT_BYTES, entry->size},
		entry->is_repeatable};
}
