#include "proto/callgrind.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/lines.h"
#include "proto/netting.h"
#include "proto/totals.h"
#include "proto/version.h"

static const struct event {
	enum fp_metric metric;
	const char *name;
	double unit;
} known_events[] = {
	{FP_METRIC_WALL_NS, "Time_(10ns)", 10},
	{FP_METRIC_MEMORY_BYTES, "Memory_(bytes)", 1},
	{FP_METRIC_CPU_NS, "CPU_(10ns)", 10},
	{FP_METRIC_ALLOCATIONS, "Allocations", 1},
	{FP_METRIC_ALLOCATED_BYTES, "Allocated_(bytes)", 1},
	{FP_METRIC_LIVE_BYTES, "Alive_(bytes)", 1},
	{FP_METRIC_BYTES, "Held_(bytes)", 1},
	{FP_METRIC_OBJECTS, "Objects", 1},
};

struct costs {
	double of[FP_COUNT_OF(known_events)];
	double calls;
};

struct function {
	uint32_t number; /* from 1, once its name is written */
	bool has_node;
};

struct writer {
	const struct fp_profile *profile;
	struct fp_buffer *out;
	const struct event *events[FP_COUNT_OF(known_events)];
	size_t event_count;
	struct fp_sites sites;
	struct costs *costs;        /* by site */
	struct function *functions; /* by frame */
	uint32_t function_count;
	struct fp_index file_numbers;
	bool is_netted;
};

/*
 * Readers take a function's total from the edges that lead to it. So a call of a function that is
 * already running adds to its edge's count but not to its cost, and recursion counts once.
 */
static void add_up(struct writer *writer, const bool *outermost, double *values)
{
	const struct fp_profile *profile = writer->profile;
	const struct fp_sites *sites = &writer->sites;
	const uint32_t nodes = profile->node_count;

	for (size_t i = 0; i < writer->event_count; i++) {
		const double *stated = fp_totals_of_pairs(profile, writer->events[i]->metric);

		fp_sites_values(sites, writer->events[i]->metric, values);
		if (stated != NULL) {
			memcpy(values, stated, nodes * sizeof(*values));
		}
		for (uint32_t whole = 1; whole < 2 * nodes; whole++) {
			for (uint32_t part = whole;
			     part != FP_NONE &&
			     (whole >= nodes || outermost[whole] || stated != NULL);
			     part = sites->next_part[part]) {
				writer->costs[sites->site_of[part]].of[i] += values[part];
			}
		}
	}
	if (profile->self[FP_METRIC_CALLS] != NULL) {
		fp_sites_values(sites, FP_METRIC_CALLS, values);
		for (uint32_t part = 1; part < sites->part_count; part++) {
			writer->costs[sites->site_of[part]].calls += values[part];
		}
	}
	for (uint32_t node = 0; node < nodes; node++) {
		writer->functions[profile->frame[node]].has_node = true;
	}
}

static int64_t whole(double value)
{
	return llrint(fmin(fmax(value, 0), 0x1p62));
}

/* Each line's rounding error goes to the next, so that the file's total is the true one. */
static void round_self_costs(struct writer *writer, struct costs *summary)
{
	for (size_t i = 0; i < writer->event_count; i++) {
		double unit = writer->events[i]->unit;
		double exact = 0;
		for (uint32_t site = 0; site < writer->sites.all.count; site++) {
			if (writer->sites.all.items[site].callee != FP_NONE) {
				continue;
			}
			double *cost = &writer->costs[site].of[i];
			exact += fmax(*cost, 0);
			*cost = rint(exact / unit) * unit - summary->of[i];
			summary->of[i] += *cost;
		}
	}
}

static void write_costs(struct writer *writer, const struct costs *costs)
{
	for (size_t i = 0; i < writer->event_count; i++) {
		fp_write_u8(writer->out, ' ');
		fp_write_decimal(writer->out, whole(costs->of[i] / writer->events[i]->unit));
	}
	fp_write_u8(writer->out, '\n');
}

/* Writes `key=(number)`, and the name the first time. */
static void write_reference(struct fp_buffer *out, const char *key, uint32_t number,
                            const char *prefix, const char *name)
{
	fp_write_text(out, key);
	fp_write_decimal(out, number);
	fp_write_u8(out, ')');
	if (name != NULL) {
		fp_write_text(out, prefix);
		fp_write_text(out, name);
	}
	fp_write_u8(out, '\n');
}

static void write_function(struct writer *writer, uint32_t index, bool as_callee)
{
	const struct fp_frame *frame = &writer->profile->frames[index];
	struct function *function = &writer->functions[index];
	const char *source = fp_source_file(writer->profile, index);
	const char *file = *source != '\0' ? source : "php:internal";
	uint32_t next_file = writer->file_numbers.count + 1;
	uint32_t file_number = fp_index_add(&writer->file_numbers, fp_file_id(file), next_file);
	bool is_new = function->number == 0;

	writer->out->failed |= file_number == FP_NONE;
	if (is_new) {
		function->number = ++writer->function_count;
	}
	write_reference(writer->out, as_callee ? "cfl=(" : "fl=(", file_number, " ",
	                file_number == next_file ? file : NULL);
	write_reference(writer->out, as_callee ? "cfn=(" : "fn=(", function->number,
	                frame->kind == FP_FRAME_INTERNAL ? " php::" : " ",
	                is_new ? frame->name : NULL);
}

static void write_head(struct writer *writer, const struct costs *summary)
{
	const struct fp_profile *profile = writer->profile;
	const char *route = fp_label_find(profile->labels, profile->label_count, "route");
	struct fp_buffer *out = writer->out;

	fp_write_format(out, "# callgrind format\nversion: 1\ncreator: fleetprof %s\ncmd: %s\n",
	                FP_VERSION, *route != '\0' ? route : "php");
	fp_write_text(out, "desc: Values: ");
	fp_profile_write_extent(out, profile, "sum");
	fp_write_u8(out, '\n');
	if (writer->is_netted) {
		fp_write_text(
			out,
			"desc: Memory: what a caller frees is taken from its largest callees\n");
	}
	if (profile->flags & FP_FLAG_OVERFLOW) {
		fp_write_text(out, "desc: Truncated: call paths past profiler.max_frames are "
		                   "in " FP_NAME_OVERFLOW "\n");
	}
	if (profile->flags & FP_FLAG_TOO_DEEP) {
		fp_write_text(out,
		              "desc: Truncated: the deepest calls are in " FP_NAME_OVERFLOW "\n");
	}
	if (profile->call_line != NULL && (profile->flags & FP_FLAG_MIXED_CODE)) {
		fp_write_text(out, "desc: Mixed: the lines are of several releases or apps\n");
	}
	if (profile->self[FP_METRIC_CALLS] == NULL && profile->kind != FP_KIND_HEAP) {
		fp_write_text(out, "desc: Sampled: calls were not counted, so each shows as 1\n");
	}
	/* callgrind_annotate's header ends at `events:`, and KCachegrind wants `summary:` after. */
	fp_write_text(out, "part: 1\npositions: line\nevents:");
	for (size_t i = 0; i < writer->event_count; i++) {
		fp_write_format(out, " %s", writer->events[i]->name);
	}
	fp_write_text(out, "\nsummary:");
	write_costs(writer, summary);
}

/* What is at no known line goes on the function's first, as all of Xdebug's own costs do. */
static void write_line(struct writer *writer, uint32_t index)
{
	const struct fp_site *site = &writer->sites.all.items[index];

	fp_write_decimal(writer->out,
	                 site->line != 0 ? site->line : writer->profile->frames[site->frame].line);
	write_costs(writer, &writer->costs[index]);
}

/* Readers that were made for Xdebug take one line of own cost after each name, and then calls. */
static void write_sites(struct writer *writer, uint32_t first, uint32_t end)
{
	const struct fp_site *sites = writer->sites.all.items;
	struct fp_buffer *out = writer->out;

	for (uint32_t site = first; site < end; site++) {
		if (sites[site].callee == FP_NONE) {
			fp_write_u8(out, '\n');
			write_function(writer, sites[site].frame, false);
			write_line(writer, site);
		}
	}
	for (uint32_t site = first; site < end; site++) {
		if (sites[site].callee != FP_NONE) {
			write_function(writer, sites[site].callee, true);
			/* With calls=0, readers take the edge for the caller's own cost. */
			fp_write_text(out, "calls=");
			fp_write_decimal(out, whole(fmax(writer->costs[site].calls, 1)));
			fp_write_u8(out, ' ');
			fp_write_decimal(out, writer->profile->frames[sites[site].callee].line);
			fp_write_u8(out, '\n');
			write_line(writer, site);
		}
	}
}

/* Backwards, so that callees mostly come before their callers, as they do from Xdebug. */
static void write_body(struct writer *writer)
{
	const struct fp_site *sites = writer->sites.all.items;

	for (uint32_t end = (uint32_t)writer->sites.all.count, first = end; end > 0; end = first) {
		while (first > 0 && sites[first - 1].frame == sites[end - 1].frame) {
			first--;
		}
		if (writer->functions[sites[first].frame].has_node) {
			write_sites(writer, first, end);
		}
	}
}

static enum fp_status write_file(const struct fp_profile *profile, bool is_netted,
                                 struct fp_buffer *out)
{
	struct writer writer = {.profile = profile, .out = out, .is_netted = is_netted};
	enum fp_status status = fp_sites_init(&writer.sites, profile);
	double *values = calloc(writer.sites.part_count, sizeof(*values));
	bool *outermost = fp_totals_outermost(profile);

	writer.costs = calloc(writer.sites.all.count + 1, sizeof(*writer.costs));
	writer.functions = calloc(profile->frame_count, sizeof(*writer.functions));
	for (size_t i = 0; i < FP_COUNT_OF(known_events); i++) {
		if (profile->self[known_events[i].metric] != NULL) {
			writer.events[writer.event_count++] = &known_events[i];
		}
	}
	bool ready = status == FP_OK && values != NULL && outermost != NULL &&
	             writer.costs != NULL && writer.functions != NULL;
	if (ready) {
		struct costs summary = {0};
		add_up(&writer, outermost, values);
		round_self_costs(&writer, &summary);
		write_head(&writer, &summary);
		write_body(&writer);
	}
	free(values);
	free(outermost);
	free(writer.costs);
	free(writer.functions);
	fp_sites_finish(&writer.sites);
	fp_index_finish(&writer.file_numbers);
	return ready && !out->failed ? FP_OK : FP_NO_MEMORY;
}

enum fp_status fp_callgrind_write(const struct fp_profile *profile, struct fp_buffer *out)
{
	const enum fp_metric memory = FP_METRIC_MEMORY_BYTES;
	struct fp_profile netted = *profile;

	if (!fp_netting_is_needed(profile, memory)) {
		return write_file(profile, false, out);
	}
	/* The totals that an imported call graph states would no longer add up. */
	netted.self[fp_metrics[memory].pair_totals] = NULL;
	netted.self[memory] = fp_netting_values(profile, memory);

	enum fp_status status =
		netted.self[memory] != NULL ? write_file(&netted, true, out) : FP_NO_MEMORY;
	free(netted.self[memory]);
	return status;
}
