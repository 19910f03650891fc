#include "server/findings/finding.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "proto/limits.h"
#include "proto/text.h"

const char *const fp_finding_kind_names[FP_FINDING_KIND_COUNT] = {
	"regression", "errors", "n_plus_one", "leak", "setup",
};

static const struct {
	const char *name, *unit;
} measures[FP_MEASURE_COUNT] = {
	{"time", "us"}, {"cpu", "us"}, {"memory", "bytes"}, {"failures", "share"}};

static const size_t text_offsets[] = {
	offsetof(struct fp_symptom, app),      offsetof(struct fp_symptom, cause),
	offsetof(struct fp_symptom, route),    offsetof(struct fp_symptom, release),
	offsetof(struct fp_symptom, function), offsetof(struct fp_symptom, file),
	offsetof(struct fp_symptom, query),    offsetof(struct fp_symptom, sentence),
	offsetof(struct fp_symptom, link),     offsetof(struct fp_symptom, detail),
};

void fp_finding_finish(struct fp_finding *finding)
{
	for (size_t i = 0; i < finding->symptoms.count; i++) {
		fp_buffer_finish(&finding->symptoms.items[i].memory);
	}
	fp_array_finish(&finding->symptoms);
	*finding = (struct fp_finding){0};
}

void fp_findings_finish(struct fp_findings *findings)
{
	for (size_t i = 0; i < findings->count; i++) {
		fp_finding_finish(&findings->items[i]);
	}
	fp_array_finish(findings);
}

struct fp_finding *fp_findings_find(const struct fp_findings *findings, uint64_t id)
{
	for (size_t i = 0; i < findings->count; i++) {
		if (findings->items[i].id == id) {
			return &findings->items[i];
		}
	}
	return NULL;
}

static double cost_us(const struct fp_finding *finding)
{
	double sum = 0;

	for (size_t i = 0; i < finding->symptoms.count; i++) {
		sum += finding->symptoms.items[i].cost_us;
	}
	return sum;
}

static int by_rank(const void *left, const void *right)
{
	const struct fp_finding *a = left;
	const struct fp_finding *b = right;
	int order = fp_finding_is_open(b) - fp_finding_is_open(a);

	order = order != 0 ? order : FP_COMPARE(cost_us(b), cost_us(a));
	return order != 0 ? order : FP_COMPARE(a->id, b->id);
}

void fp_findings_rank(struct fp_findings *findings)
{
	fp_array_sort(findings, by_rank);
}

const struct fp_symptom *fp_finding_blame(const struct fp_finding *finding, const char *release)
{
	for (size_t i = 0; i < finding->symptoms.count; i++) {
		if (strcmp(finding->symptoms.items[i].release, release) == 0) {
			return &finding->symptoms.items[i];
		}
	}
	return NULL;
}

const char *fp_finding_state(const struct fp_finding *finding)
{
	return finding->is_dismissed          ? "dismissed"
	       : finding->closed_unix_us != 0 ? "closed"
	                                      : "open";
}

struct fp_finding_id_text fp_finding_id_format(uint64_t id)
{
	struct fp_finding_id_text out;

	snprintf(out.text, sizeof(out.text), "%016" PRIx64, id);
	return out;
}

bool fp_finding_id_parse(const char *text, uint64_t *id)
{
	*id = strtoull(text, NULL, 16);
	return strcmp(fp_finding_id_format(*id).text, text) == 0;
}

static void add_built_text(cJSON *object, const char *name, struct fp_buffer *text)
{
	if (fp_buffer_string(text) == NULL) {
		fp_cjson_note_no_memory();
	}
	fp_cjson_add_text(object, name, fp_buffer_string(text));
	fp_buffer_finish(text);
}

static void add_figures(cJSON *row, const struct fp_symptom *symptom)
{
	const bool is_time = symptom->measure <= FP_MEASURE_CPU;

	cJSON_AddNumberToObject(row, "before_us", is_time ? round(symptom->before) : NAN);
	cJSON_AddNumberToObject(row, "after_us", is_time ? round(symptom->after) : NAN);
	cJSON_AddStringToObject(row, "measure", measures[symptom->measure].name);
	cJSON_AddStringToObject(row, "unit", measures[symptom->measure].unit);
	cJSON_AddNumberToObject(row, "before", symptom->before);
	cJSON_AddNumberToObject(row, "after", symptom->after);
}

cJSON *fp_finding_json(const struct fp_finding *finding, const char *viewer_url)
{
	const struct fp_symptom *lead = fp_finding_lead(finding);
	const size_t others = finding->symptoms.count - 1;
	cJSON *row = cJSON_CreateObject();
	struct fp_buffer text = {0};
	int64_t since_unix_us = lead->since_unix_us;

	cJSON_AddStringToObject(row, "id", fp_finding_id_format(finding->id).text);
	cJSON_AddStringToObject(row, "kind", fp_finding_kind_names[lead->kind]);
	cJSON_AddStringToObject(row, "state", fp_finding_state(finding));
	fp_write_text(&text, lead->sentence);
	if (others > 0) {
		fp_write_format(&text, "; %zu other route%s the same cause", others,
		                others == 1 ? " has" : "s have");
	}
	fp_write_u8(&text, '.');
	add_built_text(row, "sentence", &text);
	cJSON_AddStringToObject(row, "app", lead->app);
	fp_cjson_add_text(row, "route", lead->route);
	cJSON *routes = cJSON_AddArrayToObject(row, "routes");
	for (const struct fp_symptom *symptom = lead; symptom <= lead + others; symptom++) {
		since_unix_us = FP_MIN(since_unix_us, symptom->since_unix_us);
		if (*symptom->route != '\0') {
			fp_cjson_append(routes, cJSON_CreateString(symptom->route));
		}
	}
	fp_cjson_add_text(row, "release", lead->release);
	fp_cjson_add_text(row, "function", lead->function);
	fp_cjson_add_text(row, "file", lead->file);
	cJSON_AddNumberToObject(row, "line", lead->line != 0 ? (double)lead->line : NAN);
	fp_cjson_add_text(row, "query", lead->query);
	add_figures(row, lead);
	cJSON_AddNumberToObject(row, "cost_us", round(cost_us(finding)));
	fp_cjson_add_time(row, "since", since_unix_us);
	fp_cjson_add_time(row, "raised", finding->raised_unix_us);
	fp_cjson_add_time(row, "closed", finding->closed_unix_us);
	fp_write_format(&text, "%s/%s", viewer_url, lead->link);
	add_built_text(row, "link", &text);
	return row;
}

static void encode_symptom(const struct fp_symptom *symptom, struct fp_buffer *out)
{
	fp_write_u8(out, symptom->kind);
	fp_write_u8(out, symptom->measure);
	fp_write_u32(out, symptom->line);
	fp_write_f64(out, symptom->before);
	fp_write_f64(out, symptom->after);
	fp_write_f64(out, isfinite(symptom->cost_us) ? symptom->cost_us : 0);
	fp_write_u64(out, (uint64_t)symptom->since_unix_us);
	fp_write_u64(out, (uint64_t)symptom->seen_unix_us);
	for (size_t i = 0; i < FP_COUNT_OF(text_offsets); i++) {
		const char *text = *(const char *const *)((const char *)symptom + text_offsets[i]);

		if (text != NULL) {
			fp_text_write_printable(out, text, strlen(text), FP_MAX_FINDING_TEXT_BYTES);
		}
		fp_write_u8(out, 0);
	}
}

/* From its own `memory`, which it frees if that is corrupt. */
static bool decode_symptom(struct fp_symptom *symptom)
{
	struct fp_reader reader = {.at = symptom->memory.data,
	                           .left = symptom->memory.size,
	                           .failed = symptom->memory.failed};

	symptom->kind = fp_read_u8(&reader);
	symptom->measure = fp_read_u8(&reader);
	symptom->line = fp_read_u32(&reader);
	symptom->before = fp_read_f64(&reader);
	symptom->after = fp_read_f64(&reader);
	symptom->cost_us = fp_read_f64(&reader);
	symptom->since_unix_us = (int64_t)fp_read_u64(&reader);
	symptom->seen_unix_us = (int64_t)fp_read_u64(&reader);
	for (size_t i = 0; i < FP_COUNT_OF(text_offsets); i++) {
		*(const char **)((char *)symptom + text_offsets[i]) =
			fp_read_string(&reader, FP_MAX_FINDING_TEXT_BYTES);
	}
	if (reader.failed || symptom->kind >= FP_FINDING_KIND_COUNT ||
	    symptom->measure >= FP_MEASURE_COUNT) {
		fp_buffer_finish(&symptom->memory);
		return false;
	}
	return true;
}

bool fp_symptom_copy(struct fp_symptom *copy, const struct fp_symptom *symptom)
{
	*copy = (struct fp_symptom){0};
	encode_symptom(symptom, &copy->memory);
	return decode_symptom(copy);
}

void fp_finding_encode(const struct fp_finding *finding, struct fp_buffer *out)
{
	fp_write_u64(out, finding->id);
	fp_write_u64(out, (uint64_t)finding->raised_unix_us);
	fp_write_u64(out, (uint64_t)finding->closed_unix_us);
	fp_write_u8(out, finding->is_withdrawn);
	for (size_t i = 0; i < finding->symptoms.count; i++) {
		const struct fp_buffer *encoded = &finding->symptoms.items[i].memory;

		fp_write_varint(out, encoded->size);
		fp_write(out, encoded->data, encoded->size);
	}
}

bool fp_finding_decode(struct fp_finding *finding, struct fp_bytes encoded)
{
	struct fp_reader reader = {.at = encoded.data, .left = encoded.size};
	bool ok = true;

	finding->id = fp_read_u64(&reader);
	finding->raised_unix_us = (int64_t)fp_read_u64(&reader);
	finding->closed_unix_us = (int64_t)fp_read_u64(&reader);
	finding->is_withdrawn = fp_read_u8(&reader) != 0;
	do {
		const size_t size = fp_read_varint(&reader);
		const uint8_t *bytes = fp_read(&reader, size);
		struct fp_symptom *symptom = fp_array_extend(&finding->symptoms, 1);

		ok = !reader.failed && symptom != NULL;
		if (ok) {
			fp_write(&symptom->memory, bytes, size);
			ok = decode_symptom(symptom);
		}
	} while (ok && reader.left > 0);
	if (!ok) {
		fp_finding_finish(finding);
	}
	return ok;
}
