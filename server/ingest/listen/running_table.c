#include "server/ingest/listen/running_table.h"

#include <uv.h>

#include "proto/section.h"

void fp_running_table_finish(struct fp_running_table *table)
{
	for (size_t i = 0; i < table->entries.count; i++) {
		fp_buffer_finish(&table->entries.items[i].list);
	}
	fp_array_finish(&table->entries);
	table->bytes = 0;
}

static struct fp_running_entry *find(const struct fp_running_table *table, uint64_t agent)
{
	for (size_t i = 0; i < table->entries.count; i++) {
		if (table->entries.items[i].agent == agent) {
			return &table->entries.items[i];
		}
	}
	return NULL;
}

bool fp_running_table_has(const struct fp_running_table *table, uint64_t agent)
{
	return find(table, agent) != NULL;
}

void fp_running_table_forget(struct fp_running_table *table, uint64_t agent)
{
	struct fp_running_entry *entry = find(table, agent);

	if (entry != NULL) {
		table->bytes -= entry->list.size;
		fp_buffer_finish(&entry->list);
		*entry = table->entries.items[--table->entries.count];
	}
}

static void replace(struct fp_running_table *table, uint64_t agent, struct fp_reader list)
{
	struct fp_running_entry entry = {.agent = agent, .heard_ns = uv_hrtime()};

	fp_running_table_forget(table, agent);
	if (list.left == 0 || table->bytes + list.left > FP_MAX_RUNNING_BYTES) {
		return;
	}
	fp_write(&entry.list, list.at, list.left);
	if (entry.list.failed || !fp_array_reserve(&table->entries, 1)) {
		table->entries.failed = false;
		fp_buffer_finish(&entry.list);
		return;
	}
	fp_array_add(&table->entries, entry);
	table->bytes += list.left;
}

void fp_running_table_note(struct fp_running_table *table, const struct fp_sender *sender)
{
	struct fp_reader sections = {.at = sender->sections.data, .left = sender->sections.size};

	for (struct fp_section section; fp_section_next(&sections, &section);) {
		if (section.tag == FP_BATCH_SECTION_RUNNING) {
			replace(table, sender->id, section.body);
			break;
		}
	}
	if (sender->goodbye) {
		fp_running_table_forget(table, sender->id);
	}
}

void fp_running_table_write(const struct fp_running_table *table, struct fp_buffer *list)
{
	uint64_t now_ns = uv_hrtime();

	for (size_t i = 0; i < table->entries.count; i++) {
		const struct fp_running_entry *entry = &table->entries.items[i];
		struct fp_reader heard = {.at = entry->list.data, .left = entry->list.size};
		struct fp_running request;
		while (now_ns - entry->heard_ns < FP_RUNNING_STALE_NS &&
		       fp_running_next(&heard, &request)) {
			fp_running_age(&request, now_ns - entry->heard_ns);
			fp_running_write(list, &request);
		}
	}
}
