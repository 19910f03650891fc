/* Every transform, report and export. A new row here is offered by the CLI and over HTTP. */
#include "server/analysis/stages.h"

#include <string.h>

#include "proto/callgrind.h"

const struct fp_transform fp_transforms[] = {
	{{"focus", "PATTERN", "keep only matching functions and their callees"},
         fp_transform_focus,
         .takes_pattern = true},
	{{"hide", "PATTERN", "charge matching functions to their callers: vendor/, {internal}"},
         fp_transform_hide,
         .takes_pattern = true},
	{{"collapse", "recursion", "fold recursive calls into the outermost one"},
         .apply = fp_transform_collapse,
         .loses_lines = true},
	{{"group", "BY", "join functions by class, namespace, file or package"},
         .apply = fp_transform_group,
         .loses_lines = true},
	{{"invert", NULL, "turn the stacks of a flame graph upside down"},
         fp_transform_invert,
         .loses_lines = true,
         .inverts = true},
	{{"resolve", "TARGET", "rewrite file names: a folder, FROM=>TO, or a link with {file}"},
         fp_transform_resolve,
         .keeps_tree = true},
	{.apply = NULL},
};

const struct fp_report fp_reports[] = {
	{"flame", fp_report_flame, .draws_tree = true},
	{"functions", fp_report_functions, .draws_tree = false},
	{"callers", fp_report_callers, .draws_tree = false},
	{"lines", fp_report_lines, .uses_lines = true},
	{"path", fp_report_path, .draws_tree = true},
	{"spans", fp_report_spans, .draws_tree = false},
	{"timeline", fp_report_timeline, .draws_tree = false},
	{"holders", fp_report_holders, .draws_tree = false},
	{"classes", fp_report_classes, .draws_tree = false},
	{0},
};

static bool export_callgrind(const struct fp_view *view, struct fp_buffer *out,
                             struct fp_error *error)
{
	return fp_check(error, fp_callgrind_write(&view->profile, out), "cannot write callgrind");
}

static bool export_fprof(const struct fp_view *view, struct fp_buffer *out, struct fp_error *error)
{
	struct fp_profile profile = view->profile;

	/*
	 * Squares don't survive a transform, and those of one request follow from its times. Those
	 * of an estimate would pass for exact, as a file can't hold its sample size.
	 */
	if (view->transformed || profile.effective_requests > 0 ||
	    (profile.counters[FP_COUNTER_REQUESTS] == 1 &&
	     (profile.flags & FP_FLAG_PROGRESS) == 0)) {
		profile.self[FP_METRIC_WALL_SQUARES] = NULL;
	}
	/* It is no longer the request that has this id, and must not be taken for it. */
	if (view->transformed) {
		memset(profile.id, 0, sizeof(profile.id));
		profile.flags |= FP_FLAG_TRANSFORMED;
	}
	return fp_check(error, fp_batch_encode_profile(&profile, out),
	                "cannot write a .fprof file");
}

#define TEXT "text/plain; charset=utf-8"
#define JSON "application/json"
#define BINARY "application/octet-stream"

const struct fp_export fp_exports[] = {
	{"callgrind", "callgrind.out.fleetprof", TEXT, "*grind*", .needs_times = true,
         .uses_lines = true, .keeps_pairs = true, .write = export_callgrind},
	{"pprof", "profile.pb.gz", BINARY, "*.pb.gz", .is_binary = true, .uses_lines = true,
         .write = fp_export_pprof},
	{"speedscope", "profile.speedscope.json", JSON, "*speedscope*", .draws_tree = true,
         .write = fp_export_speedscope},
	{"folded", "profile.folded", TEXT, "*.folded", .draws_tree = true, .has_no_title = true,
         .write = fp_export_folded},
	{"xhprof", "profile.xhprof.json", JSON, "*xhprof*", .needs_times = true,
         .has_no_title = true, .write = fp_export_xhprof},
	{"svg", "flamegraph.svg", "image/svg+xml", "*.svg", .draws_tree = true,
         .write = fp_export_svg},
	{"fprof", "profile.fprof", BINARY, "*.fprof", .is_binary = true, .by_route = true,
         .uses_lines = true, .keeps_pairs = true, .write = export_fprof},
	{0},
};

const struct fp_transform *fp_transform_find(const char *name)
{
	for (const struct fp_transform *row = fp_transforms; row->option.name != NULL; row++) {
		if (strcmp(row->option.name, name) == 0) {
			return row;
		}
	}
	return NULL;
}

/* Searches the names that `name_at` gives. Returns the index, or that of the table's last row. */
static size_t find(const char *(*name_at)(size_t index), const char *what, const char *name,
                   struct fp_error *error)
{
	char names[256];
	struct fp_buffer list = fp_buffer_fixed(names, sizeof(names));
	size_t index = 0;

	for (; name_at(index) != NULL; index++) {
		if (strcmp(name_at(index), name) == 0) {
			return index;
		}
		fp_write_format(&list, "%s%s", index > 0 ? ", " : "", name_at(index));
	}
	fp_fail_as(error, FP_FAULT_NOT_FOUND, "there is no %s \"%.64s\": choose from %s", what,
	           name, fp_buffer_string(&list));
	return index;
}

static const char *report_name(size_t index)
{
	return fp_reports[index].name;
}

static const char *export_name(size_t index)
{
	return fp_exports[index].name;
}

const struct fp_report *fp_report_find(const char *name, struct fp_error *error)
{
	const struct fp_report *row = &fp_reports[find(report_name, "report", name, error)];

	return row->name != NULL ? row : NULL;
}

const struct fp_export *fp_export_find(const char *name, struct fp_error *error)
{
	const struct fp_export *row = &fp_exports[find(export_name, "format", name, error)];

	return row->name != NULL ? row : NULL;
}
