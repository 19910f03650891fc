/* The text formats made of stacks: folded and speedscope. */
#include <string.h>

#include "proto/version.h"
#include "server/analysis/json.h"
#include "server/analysis/merge_set.h"
#include "server/analysis/stages.h"
#include "server/analysis/walk.h"

/* Folded stacks have no escapes, so a semicolon is spelled as any other unprintable byte is. */
static void write_folded_name(struct fp_buffer *out, const char *name)
{
	for (const char *at = strchr(name, ';'); at != NULL; at = strchr(name, ';')) {
		fp_write(out, name, (size_t)(at - name));
		fp_write_text(out, "\\x3b");
		name = at + 1;
	}
	fp_write_text(out, name);
}

bool fp_export_folded(const struct fp_view *view, struct fp_buffer *out, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	double *weights = fp_whole_weights(profile, view->options.metric, error);
	struct fp_buffer stack = {0};
	struct fp_walk walk;
	bool ok = fp_walk_init(&walk, profile, error) && weights != NULL &&
	          fp_walk_check_size(profile, &(uint64_t){0}, error);

	while (ok && fp_output_has_room(&stack) && fp_output_has_room(out) && fp_walk_next(&walk)) {
		if (!walk.entering) {
			const uint8_t *last =
				stack.size > 0 ? memrchr(stack.data, ';', stack.size) : NULL;

			stack.size = last != NULL ? (size_t)(last - stack.data) : 0;
			continue;
		}
		fp_write_text(&stack, walk.node != 0 ? ";" : "");
		write_folded_name(&stack, fp_node_frame(profile, walk.node)->name);
		if (weights[walk.node] > 0) {
			fp_write(out, stack.data, stack.size);
			fp_write_u8(out, ' ');
			fp_write_decimal(out, (int64_t)weights[walk.node]);
			fp_write_u8(out, '\n');
		}
	}
	ok = ok && fp_output_check(&stack, error);
	free(weights);
	fp_buffer_finish(&stack);
	fp_walk_finish(&walk);
	return ok;
}

static const char *speedscope_unit(enum fp_metric metric)
{
	const char *unit = fp_metric_unit(metric);

	if (strcmp(unit, "us") == 0) {
		return "nanoseconds";
	}
	return strcmp(unit, "bytes") == 0 ? "bytes" : "none";
}

/* Opening and closing events take two entries a node, where samples would take a whole stack. */
bool fp_export_speedscope(const struct fp_view *view, struct fp_buffer *out, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	enum fp_metric metric = view->options.metric;
	const char *route = fp_profile_route(profile);
	struct fp_walk walk;
	double *weights = fp_whole_weights(profile, metric, error);
	double at = 0;
	char room[128];
	struct fp_buffer name = fp_buffer_fixed(room, sizeof(room));

	if (!fp_walk_init(&walk, profile, error) || weights == NULL) {
		fp_walk_finish(&walk);
		free(weights);
		return false;
	}
	fp_write_text(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\"");
	fp_json_text(out, "exporter", "fleetprof@" FP_VERSION);
	fp_json_text(out, "name", route[0] != '\0' ? route : "fleetprof");
	fp_json_raw(out, "shared", "{\"frames\":[");
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		fp_json_raw(out, NULL, "{");
		fp_json_text(out, "name", profile->frames[i].name);
		if (profile->frames[i].file[0] != '\0') {
			fp_json_text(out, "file", profile->frames[i].file);
			fp_json_number(out, "line", profile->frames[i].line);
		}
		fp_write_u8(out, '}');
	}
	fp_write_text(out, "]},\"profiles\":[{\"type\":\"evented\"");
	fp_write_format(&name, "%s, ", fp_metrics[metric].name);
	fp_profile_write_extent(&name, profile, "sum");
	fp_json_text(out, "name", name.failed ? fp_metrics[metric].name : fp_buffer_string(&name));
	fp_json_text(out, "unit", speedscope_unit(metric));
	fp_json_raw(out, "events", "[");
	while (fp_walk_next(&walk)) {
		fp_json_raw(out, NULL, walk.entering ? "{\"type\":\"O\"" : "{\"type\":\"C\"");
		fp_json_number(out, "frame", profile->frame[walk.node]);
		fp_json_number(out, "at", at);
		fp_write_u8(out, '}');
		at += walk.entering ? weights[walk.node] : 0;
	}
	fp_write_text(out, "],\"startValue\":0");
	fp_json_number(out, "endValue", at);
	fp_write_text(out, "}]}\n");
	fp_walk_finish(&walk);
	free(weights);
	return true;
}
