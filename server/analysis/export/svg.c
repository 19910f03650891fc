/* A flame graph as one SVG file, root at the top. It has no script, so any page may embed it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "proto/netting.h"
#include "server/analysis/frames.h"
#include "server/analysis/json.h"
#include "server/analysis/merge_set.h"
#include "server/analysis/quantity.h"
#include "server/analysis/report/top_nodes.h"
#include "server/analysis/stages.h"

#define WIDTH_PX 1200.0
#define MARGIN_PX 10
#define HEADING_PX 34
#define ROW_PX 17
#define LETTER_PX 6.7 /* of a monospaced font at 11px */
#define NARROWEST_PX 0.2

struct box {
	double left_px, width_px;
	double next_px; /* where its next child starts */
	uint32_t depth;
};

/* Writes at most `most` characters, the last of them an ellipsis if there were more. */
static void write_escaped(struct fp_buffer *out, const char *text, size_t most)
{
	size_t count = 0;

	for (const char *at = text; *at != '\0'; at++) {
		bool starts_character = (*at & 0xc0) != 0x80;

		if (starts_character && ++count == most && strlen(at) > 1) {
			fp_write_text(out, "…");
			return;
		}
		if (strchr("<>&\"'", *at) != NULL) {
			fp_write_format(out, "&#%d;", *at);
		} else if (strncmp(at, "\xef\xbf\xbe", 3) == 0 ||
		           strncmp(at, "\xef\xbf\xbf", 3) == 0) {
			/* XML forbids these two characters, even as references. */
			fp_write_text(out, "\xef\xbf\xbd");
			at += 2;
		} else {
			fp_write_u8(out, (uint8_t)*at);
		}
	}
}

/* A hue for each package, and a shade for each function. */
static void write_colour(struct fp_buffer *out, const struct fp_frame *frame)
{
	struct fp_slice package = fp_frame_package(frame);
	unsigned shade = 72 + (unsigned)(frame->id % 12);

	if (frame->kind == FP_FRAME_INTERNAL || frame->kind == FP_FRAME_ENGINE) {
		fp_write_format(out, "hsl(220,12%%,%u%%)", shade);
	} else if (package.text[0] == '{') {
		fp_write_format(out, "hsl(28,90%%,%u%%)", shade - 6);
	} else {
		fp_write_format(out, "hsl(%u,55%%,%u%%)",
		                70 + (unsigned)(XXH3_64bits(package.text, package.size) % 260),
		                shade);
	}
}

/* As the page shows it. */
static struct fp_short_text mean_of(const struct fp_view *view, double sum)
{
	enum fp_metric metric = view->options.metric;

	return fp_quantity(sum / fp_metric_scale(metric) /
	                           fmax(view->profile.counters[FP_COUNTER_REQUESTS], 1),
	                   fp_metric_unit(metric));
}

static void write_box(struct fp_buffer *out, const struct fp_view *view, uint32_t node,
                      const struct box *box, const double *total)
{
	const struct fp_frame *frame = fp_node_frame(&view->profile, node);
	size_t letters = (size_t)(fmax(box->width_px - 6, 0) / LETTER_PX);
	uint32_t top_px = HEADING_PX + box->depth * ROW_PX;

	fp_write_text(out, "<g><title>");
	write_escaped(out, frame->name, SIZE_MAX);
	fp_write_format(out, ": %s", mean_of(view, total[node]).text);
	/* The parts of a net change can be larger than their sum, and so have no shares. */
	if (!fp_metrics[view->options.metric].is_signed) {
		fp_write_format(out, ", %.2f%%", 100 * box->width_px / WIDTH_PX);
	}
	fp_write_format(out,
	                "</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"",
	                box->left_px, top_px, box->width_px, ROW_PX - 1);
	write_colour(out, frame);
	fp_write_text(out, "\"/>");
	if (letters >= 3) {
		fp_write_format(out, "<text x=\"%.2f\" y=\"%u\">", box->left_px + 3, top_px + 12);
		write_escaped(out, frame->name, letters);
		fp_write_text(out, "</text>");
	}
	fp_write_text(out, "</g>\n");
}

static void write_heading(struct fp_buffer *out, const struct fp_view *view, double total,
                          uint32_t rows)
{
	const char *route = fp_profile_route(&view->profile);
	enum fp_metric metric = view->options.metric;
	unsigned width_px = (unsigned)WIDTH_PX + 2 * MARGIN_PX;
	unsigned height_px = HEADING_PX + rows * ROW_PX + MARGIN_PX;

	fp_write_format(out,
	                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%u\" height=\"%u\" "
	                "viewBox=\"0 0 %u %u\" font-family=\"monospace\" font-size=\"11\">\n"
	                "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
	                "<text x=\"%d\" y=\"22\" font-size=\"14\">",
	                width_px, height_px, width_px, height_px, MARGIN_PX);
	write_escaped(out, route[0] != '\0' ? route : "Profile", 80);
	fp_write_format(out, " · %s %s · ", fp_metrics[metric].name, mean_of(view, total).text);
	fp_profile_write_extent(out, &view->profile, "mean");
	fp_write_format(out, "%s</text>\n",
	                fp_profile_is_truncated(&view->profile) ? " · truncated" : "");
}

/* Returns the number of rows. */
static uint32_t lay_out(const struct fp_top_nodes *top, const double *total, struct box *boxes)
{
	uint32_t rows = 1;

	boxes[0] = (struct box){MARGIN_PX, WIDTH_PX, MARGIN_PX, 0};
	for (uint32_t i = 1; i < top->count; i++) {
		uint32_t node = top->nodes[i];
		struct box *parent = &boxes[top->position[top->tree->parent[node]]];

		boxes[i] = (struct box){parent->next_px, WIDTH_PX * total[node] / total[0],
		                        parent->next_px, parent->depth + 1};
		parent->next_px += boxes[i].width_px;
		if (boxes[i].width_px >= NARROWEST_PX) {
			rows = FP_MAX(rows, boxes[i].depth + 1);
		}
	}
	return rows;
}

/* The widths are those of `drawn`, and the figures those of the view. */
static bool draw(const struct fp_view *view, const struct fp_profile *drawn, struct fp_buffer *out,
                 struct fp_error *error)
{
	enum fp_metric metric = view->options.metric;
	double *widths = fp_node_totals(drawn, metric, error);
	double *total = fp_node_totals(&view->profile, metric, error);
	struct box *boxes = fp_array_create(drawn->node_count, sizeof(*boxes), error);
	struct fp_top_nodes top;
	bool ok =
		fp_top_nodes_init(&top, drawn, drawn->self[metric], NULL, &view->options, error) &&
		widths != NULL && total != NULL && boxes != NULL;

	if (ok) {
		write_heading(out, view, total[0], lay_out(&top, widths, boxes));
		for (uint32_t i = 0; i < top.count && fp_output_has_room(out); i++) {
			if (boxes[i].width_px >= NARROWEST_PX) {
				write_box(out, view, top.nodes[i], &boxes[i], total);
			}
		}
		fp_write_text(out, "</svg>\n");
	}
	fp_top_nodes_finish(&top);
	free(widths);
	free(total);
	free(boxes);
	return ok;
}

bool fp_export_svg(const struct fp_view *view, struct fp_buffer *out, struct fp_error *error)
{
	enum fp_metric metric = view->options.metric;
	struct fp_profile drawn = view->profile;

	if (!fp_netting_is_needed(&drawn, metric)) {
		return draw(view, &drawn, out, error);
	}
	drawn.self[metric] = fp_netting_values(&view->profile, metric);

	bool ok = drawn.self[metric] != NULL ? draw(view, &drawn, out, error)
	                                     : fp_fail(error, "out of memory");
	free(drawn.self[metric]);
	return ok;
}
