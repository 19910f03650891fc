/* The formats that are read, and the choice among them. */
#include "server/analysis/import/import.h"
#include "server/analysis/import/reading.h"
#include "server/analysis/text_lines.h"

#define HEAD_BYTES 1024

static bool fprof_recognises(struct fp_slice contents)
{
	struct fp_bytes bytes = {(const uint8_t *)contents.text, contents.size};
	struct fp_batch batch;

	return bytes.size > 0 && fp_batch_next(&bytes, &batch) != FP_NOT_A_BATCH;
}

static bool fprof_reads(struct fp_reading *reading)
{
	struct fp_codec codec = {0};
	struct fp_decoder decoder = {0};
	enum fp_status status = fp_batch_visit(&codec, &decoder, reading->input.unread,
	                                       reading->visit, reading->visit_context);

	fp_decoder_finish(&decoder);
	fp_codec_finish(&codec);
	return fp_check(reading->error, status, reading->file->name);
}

/* In the order in which they are tried. Folded stacks have no signature, so they are last. */
const struct fp_import_format fp_import_formats[] = {
	{"callgrind", "Xdebug, Valgrind", fp_callgrind_recognises, fp_callgrind_reads, true},
	{".fprof", "fleetprof", fprof_recognises, fprof_reads, false},
	{"pprof", "Go, Pyroscope, Parca", fp_pprof_recognises, fp_pprof_reads, false},
	{"speedscope", "Excimer, speedscope", fp_speedscope_recognises, fp_speedscope_reads, false},
	{"XHProf", "XHProf, tideways_xhprof, XHGui's export; serialized or JSON",
         fp_xhprof_recognises, fp_xhprof_reads, false},
	{"folded stacks", "Excimer, phpspy, FlameGraph", fp_folded_recognises, fp_folded_reads,
         false},
	{0},
};

struct fp_import_names fp_import_names(void)
{
	struct fp_import_names names = {""};
	struct fp_buffer list = fp_buffer_fixed(names.text, sizeof(names.text));

	for (const struct fp_import_format *row = fp_import_formats; row->name != NULL; row++) {
		const char *before = row == fp_import_formats ? ""
		                     : row[1].name != NULL    ? ", "
		                                              : " or ";

		fp_write_format(&list, "%s%s", before, row->name);
	}
	return names;
}

/* Files that people take for profiles, by what their first line starts with and holds. */
static const char *other_kind(struct fp_slice contents)
{
	static const struct {
		const char *start, *inside, *kind;
	} others[] = {
		{"", " HTTP/1.0\" ", "an access log"},
		{"", " HTTP/1.1\" ", "an access log"},
		{"", " HTTP/2.0\" ", "an access log"},
		{"", " HTTP/3.0\" ", "an access log"},
		{"[", "] PHP ", "PHP's error log"},
		{"TRACE START", "", "an Xdebug trace (a profile needs xdebug.mode=profile)"},
		{"PERFILE2", "", "perf's own data (fold the output of perf script)"},
		{"<?php", "", "PHP source"},
		{"<?xml", "", "XML or SVG"},
		{"<svg", "", "an SVG picture"},
		{"<!", "", "an HTML page"},
		{"<html", "", "an HTML page"},
		{"PK\x03\x04", "", "a zip archive"},
		{"\x89PNG", "", "a PNG picture"},
		{"SQLite format 3", "", "an SQLite database"},
	};
	struct fp_slice line = fp_slice_skip_space(contents);
	const char *end = memchr(line.text, '\n', line.size);

	line.size = FP_MIN(end != NULL ? (size_t)(end - line.text) : line.size, HEAD_BYTES);
	for (size_t i = 0; i < FP_COUNT_OF(others); i++) {
		struct fp_slice rest = line;

		if (fp_slice_take(&rest, others[i].start) &&
		    fp_slice_contains(rest, others[i].inside)) {
			return others[i].kind;
		}
	}
	bool is_wide = line.size >= 4 && line.text[0] != 0 && line.text[1] == 0 &&
	               line.text[2] != 0 && line.text[3] == 0;
	return is_wide ? "UTF-16 with no BOM (save it as UTF-8)" : NULL;
}

static bool refuse(struct fp_reading *reading, const char *kind)
{
	return fp_fail_as(reading->error, FP_FAULT_INPUT, "%s is %s%snot a profile in %s format",
	                  reading->file->name, kind != NULL ? kind : "", kind != NULL ? ", " : "",
	                  fp_import_names().text);
}

static bool read_any(struct fp_reading *reading)
{
	struct fp_input *input = &reading->input;
	struct fp_slice head = fp_slice_of_bytes(input->unread);

	if (fp_slice_skip_space(head).size == 0) {
		return fp_fail_as(reading->error, FP_FAULT_INPUT, "%s is empty",
		                  reading->file->name);
	}
	if (!fprof_recognises(head) && !fp_slice_is_json(head) && other_kind(head) != NULL) {
		return refuse(reading, other_kind(head));
	}
	for (const struct fp_import_format *row = fp_import_formats; row->name != NULL; row++) {
		if (!row->streams && !fp_input_rest(input, reading->error)) {
			return false;
		}
		if (row->recognises(fp_slice_of_bytes(input->unread))) {
			return row->reads(reading);
		}
	}
	return refuse(reading, fp_slice_is_json(fp_slice_of_bytes(input->unread))
	                               ? "JSON of some other kind"
	                               : NULL);
}

bool fp_reading_run(struct fp_reading *reading)
{
	bool ok =
		fp_input_init(&reading->input, reading->file, reading->error) && read_any(reading);

	fp_input_finish(&reading->input);
	fp_builder_finish(&reading->out);
	return ok;
}
