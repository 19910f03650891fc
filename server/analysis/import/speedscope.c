/* Reads speedscope's JSON. The profiles of one file, which are usually threads, are added up. */
#include <math.h>
#include <stdlib.h>

#include "server/analysis/import/reading.h"
#include "server/analysis/text_lines.h"
#include "server/analysis/view.h"

struct reader {
	struct fp_reading *reading;
	uint32_t *frames;
	size_t frame_count;
	enum fp_metric metric; /* of the profile being read */
	double unit;
};

static const cJSON *member(const cJSON *object, const char *name)
{
	return cJSON_GetObjectItemCaseSensitive(object, name);
}

static struct fp_slice text_in(const cJSON *object, const char *name)
{
	const char *text = cJSON_GetStringValue(member(object, name));

	return fp_slice_of(text != NULL ? text : "");
}

/* Our own export names a profile after its metric. */
static enum fp_metric metric_of(const cJSON *profile)
{
	struct fp_slice unit = text_in(profile, "unit");
	enum fp_metric named = fp_metric_named(text_in(profile, "name"));
	enum fp_metric usual = fp_time_unit_ns(unit) > 0        ? FP_METRIC_WALL_NS
	                       : fp_slice_equals(unit, "bytes") ? FP_METRIC_MEMORY_BYTES
	                                                        : FP_METRIC_SAMPLES;

	return named != FP_METRIC_COUNT && fp_metrics[named].unit == fp_metrics[usual].unit ? named
	                                                                                    : usual;
}

static bool read_frames(struct reader *reader, const cJSON *frames)
{
	const cJSON *frame = NULL;

	reader->frames = fp_array_create((size_t)cJSON_GetArraySize(frames), sizeof(uint32_t),
	                                 reader->reading->error);
	if (reader->frames == NULL) {
		return false;
	}
	cJSON_ArrayForEach(frame, frames)
	{
		double line = cJSON_GetNumberValue(member(frame, "line"));

		reader->frames[reader->frame_count++] = fp_reading_frame(
			reader->reading, text_in(frame, "name"), text_in(frame, "file"),
			line > 0 && line <= INT32_MAX ? (uint32_t)line : 0, false);
	}
	return true;
}

static bool find_frame(struct reader *reader, const cJSON *item, uint32_t *frame)
{
	double index = cJSON_GetNumberValue(item);

	if (!(index >= 0 && index < (double)reader->frame_count)) {
		return fp_reading_refuse(reader->reading,
		                         "a stack has a frame that is not in shared.frames");
	}
	*frame = reader->frames[(size_t)index];
	return true;
}

static bool add(struct reader *reader, uint32_t node, double value)
{
	struct fp_builder *out = &reader->reading->out;

	if (out->status == FP_OK) {
		out->profile.self[reader->metric][node] += value * reader->unit;
	}
	return value >= 0 ||
	       fp_reading_refuse(reader->reading, "a weight is missing or negative, or "
	                                          "the events are out of order");
}

static bool read_samples(struct reader *reader, const cJSON *profile)
{
	const cJSON *weights = member(profile, "weights");
	const cJSON *weight = weights != NULL ? weights->child : NULL;
	const cJSON *sample = NULL;

	cJSON_ArrayForEach(sample, member(profile, "samples"))
	{
		const cJSON *item = NULL;
		uint32_t node = 0;
		uint32_t frame = 0;

		cJSON_ArrayForEach(item, sample)
		{
			if (!find_frame(reader, item, &frame)) {
				return false;
			}
			node = fp_reading_child(reader->reading, node, frame);
		}
		/* A sample with no stack is idle time. */
		if (sample->child != NULL && !add(reader, node, cJSON_GetNumberValue(weight))) {
			return false;
		}
		weight = weight != NULL ? weight->next : NULL;
	}
	return true;
}

static bool read_events(struct reader *reader, const cJSON *profile)
{
	struct fp_reading *reading = reader->reading;
	const struct fp_profile *tree = &reading->out.profile;
	const cJSON *event = NULL;
	uint32_t node = 0;
	uint32_t frame = 0;
	size_t depth = 0;
	double last = 0;

	cJSON_ArrayForEach(event, member(profile, "events"))
	{
		double at = cJSON_GetNumberValue(member(event, "at"));

		if (!find_frame(reader, member(event, "frame"), &frame) ||
		    (depth > 0 && !add(reader, node, at - last)) ||
		    !fp_check(reading->error, reading->out.status, reading->file->name)) {
			return false;
		}
		if (fp_slice_equals(text_in(event, "type"), "O")) {
			node = fp_reading_child(reading, node, frame);
			depth++;
		} else if (depth > 0 && tree->frame[node] == frame) {
			node = tree->parent[node];
			depth--;
		} else {
			return fp_reading_refuse(
				reading,
				"an event closes a frame that is not the innermost open one");
		}
		last = at;
	}
	return depth == 0 || fp_reading_refuse(reading, "a frame is opened and never closed");
}

static bool read_profile(struct reader *reader, const cJSON *profile)
{
	struct fp_slice type = text_in(profile, "type");
	double unit_ns = fp_time_unit_ns(text_in(profile, "unit"));

	reader->metric = metric_of(profile);
	reader->unit = unit_ns > 0 ? unit_ns : 1;
	if (fp_slice_equals(type, "sampled")) {
		return read_samples(reader, profile);
	}
	return fp_slice_equals(type, "evented")
	               ? read_events(reader, profile)
	               : fp_reading_refuse(reader->reading,
	                                   "a profile is neither sampled nor evented");
}

bool fp_speedscope_recognises(struct fp_slice contents)
{
	return fp_slice_is_json(contents) && fp_slice_contains(contents, "\"shared\"") &&
	       fp_slice_contains(contents, "\"frames\"");
}

bool fp_speedscope_reads(struct fp_reading *reading)
{
	struct reader reader = {.reading = reading};
	cJSON *json = fp_reading_json(reading);
	const cJSON *profiles = member(json, "profiles");
	const cJSON *profile = NULL;
	uint32_t metric_mask = 0;

	cJSON_ArrayForEach(profile, profiles)
	{
		metric_mask |= FP_BIT(metric_of(profile));
	}
	fp_reading_start(reading, metric_mask);

	bool ok = json != NULL &&
	          (metric_mask != 0 || fp_reading_refuse(reading, "it has no profiles")) &&
	          (reading->input.unread.size == 0 ||
	           fp_reading_refuse(reading, "there is more after the end of its JSON")) &&
	          read_frames(&reader, member(member(json, "shared"), "frames"));
	cJSON_ArrayForEach(profile, profiles)
	{
		ok = ok && read_profile(&reader, profile);
	}
	cJSON_Delete(json);
	free(reader.frames);
	return ok && fp_reading_deliver(reading);
}
