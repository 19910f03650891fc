/* The transforms that replace frames: group and resolve. */
#include <string.h>

#include "server/analysis/frames.h"
#include "server/analysis/stages.h"
#include "server/analysis/transform/remap.h"

/* A group's name, and the file or folder that holds it. With no name, the frame stays as it is. */
struct group {
	struct fp_slice name;
	struct fp_slice file;
};

static struct fp_slice whole(const char *text)
{
	return (struct fp_slice){text, strlen(text)};
}

static struct group by_class(const struct fp_frame *frame)
{
	const char *method = frame->name[0] != '{' ? strstr(frame->name, "::") : NULL;

	/* A trait's methods are in another file, so a class is known by its name alone. */
	return (struct group){{frame->name, method != NULL ? (size_t)(method - frame->name) : 0},
	                      whole(frame->file)};
}

static struct group by_namespace(const struct fp_frame *frame)
{
	const char *last = memrchr(frame->name, '\\', strcspn(frame->name, ":@"));

	if (frame->name[0] == '{') {
		return (struct group){whole(""), whole("")};
	}
	if (last == NULL) {
		return (struct group){
			whole(frame->kind == FP_FRAME_INTERNAL ? FP_NAME_INTERNAL : "{global}"),
			whole("")};
	}
	return (struct group){{frame->name, (size_t)(last - frame->name)}, whole("")};
}

static struct group by_file(const struct fp_frame *frame)
{
	return (struct group){
		whole(frame->kind == FP_FRAME_INTERNAL ? FP_NAME_INTERNAL : frame->file),
		whole(frame->file)};
}

static struct group by_package(const struct fp_frame *frame)
{
	struct fp_slice package = fp_frame_package(frame);

	if (strncmp(package.text, "{app}", package.size + 1) == 0 ||
	    frame->kind == FP_FRAME_INTERNAL) {
		return (struct group){package, whole("")};
	}
	return (struct group){
		package, {frame->file, (size_t)(package.text - frame->file) + package.size + 1}};
}

static uint32_t add_group(struct fp_builder *out, const struct fp_frame *member, struct group group)
{
	char name[FP_MAX_TEXT_BYTES + 1];
	char file[FP_MAX_TEXT_BYTES + 1];
	struct fp_frame frame = {
		.name = name,
		.file = file,
		.kind = member->kind == FP_FRAME_INTERNAL ? FP_FRAME_INTERNAL : FP_FRAME_USER,
	};

	*(char *)mempcpy(name, group.name.text, FP_MIN(group.name.size, FP_MAX_TEXT_BYTES)) = '\0';
	*(char *)mempcpy(file, group.file.text, FP_MIN(group.file.size, FP_MAX_TEXT_BYTES)) = '\0';
	frame.id = fp_frame_id(frame.kind, name, "");
	return fp_builder_frame(out, &frame);
}

bool fp_transform_group(const struct fp_profile *profile, const char *value, struct fp_builder *out,
                        struct fp_error *error)
{
	static const struct {
		const char *name;
		struct group (*of)(const struct fp_frame *frame);
	} ways[] = {
		{"class", by_class},
		{"namespace", by_namespace},
		{"file", by_file},
		{"package", by_package},
	};
	struct fp_remap remap;
	size_t way = 0;

	while (strcmp(ways[way].name, value) != 0) {
		if (++way == FP_COUNT_OF(ways)) {
			return fp_fail_as(
				error, FP_FAULT_INPUT,
				"group must be class, namespace, file or package, not \"%s\"",
				value);
		}
	}
	if (!fp_remap_init(&remap, profile, out, error)) {
		return false;
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		const struct fp_frame *frame = &profile->frames[i];

		if (frame->kind != FP_FRAME_ENGINE) {
			struct group group = ways[way].of(frame);

			remap.frames[i] =
				group.name.size > 0 ? add_group(out, frame, group) : FP_NONE;
		}
	}
	for (uint32_t node = 1; node < profile->node_count; node++) {
		uint32_t parent = remap.nodes[profile->parent[node]];
		uint32_t frame = fp_remap_frame(&remap, node);

		remap.nodes[node] = out->profile.frame[parent] == frame
		                            ? parent
		                            : fp_builder_child(out, parent, frame);
	}
	fp_remap_apply(&remap);
	return true;
}

static bool take(const char **text, const char *word)
{
	if (strncmp(*text, word, strlen(word)) != 0) {
		return false;
	}
	*text += strlen(word);
	return true;
}

static void fill_template(struct fp_buffer *out, const char *template, const char *file,
                          uint32_t line, const char *release)
{
	while (*template != '\0') {
		if (take(&template, "{file}")) {
			fp_write_text(out, file);
		} else if (take(&template, "{line}")) {
			fp_write_decimal(out, FP_MAX(line, 1));
		} else if (take(&template, "{release}")) {
			fp_write_text(out, release);
		} else {
			fp_write_u8(out, (uint8_t) * template ++);
		}
	}
}

/* The frame's new file name, which may be in `out`; NULL if it is too long. */
static const char *resolve(struct fp_buffer *out, const struct fp_frame *frame, const char *target,
                           const char *release)
{
	const char *arrow = strstr(target, "=>");
	size_t prefix_size = arrow != NULL ? (size_t)(arrow - target) : 0;
	const char *file = frame->file;

	/* A file outside the application's folder is not where a bare target says. */
	if (file[0] == '\0' || (prefix_size == 0 && file[0] == '/') ||
	    strncmp(file, target, prefix_size) != 0) {
		return file;
	}
	file += prefix_size;
	target = arrow != NULL ? arrow + 2 : target;
	fp_buffer_clear(out);
	if (strstr(target, "{file}") != NULL) {
		fill_template(out, target, file, frame->line, release);
	} else {
		bool needs_slash =
			prefix_size == 0 && target[0] != '\0' && strrchr(target, '\0')[-1] != '/';

		fp_write_format(out, "%s%s%s", target, needs_slash ? "/" : "", file);
	}
	return fp_buffer_string(out);
}

bool fp_transform_resolve(const struct fp_profile *profile, const char *value,
                          struct fp_builder *out, struct fp_error *error)
{
	const char *release = fp_label_find(profile->labels, profile->label_count, "release");
	char room[FP_MAX_TEXT_BYTES + 1];
	struct fp_buffer file = fp_buffer_fixed(room, sizeof(room));
	struct fp_remap remap;

	if (release[0] == '\0' && strstr(value, "{release}") != NULL) {
		return fp_fail_as(error, FP_FAULT_INPUT,
		                  "resolve uses {release}, but these requests don't share one");
	}
	if (!fp_remap_init(&remap, profile, out, error)) {
		return false;
	}
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		/* The frame keeps its id, so it is still the same function to a diff or a link. */
		struct fp_frame frame = profile->frames[i];

		frame.file = resolve(&file, &frame, value, release);
		if (frame.file == NULL) {
			fp_remap_finish(&remap);
			return fp_fail_as(error, FP_FAULT_TOO_LARGE,
			                  "resolve makes a file name of over %d bytes",
			                  FP_MAX_TEXT_BYTES);
		}
		remap.frames[i] = fp_builder_frame(out, &frame);
	}
	if (profile->script != NULL) {
		const char *script =
			resolve(&file, &(struct fp_frame){.file = profile->script}, value, release);
		fp_builder_script(out, script != NULL ? script : "");
	}
	fp_remap_place_all(&remap);
	fp_remap_apply(&remap);
	return true;
}
