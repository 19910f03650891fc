/* The reports of a heap snapshot: who holds the memory, and the objects by class. */
#include <stdlib.h>
#include <string.h>

#include "server/analysis/json.h"
#include "server/analysis/report/ranking.h"
#include "server/analysis/stages.h"

/* A name that more objects use than this is a part of a collection's items, and not its holder. */
#define FEW_OWNERS 8
#define LEAST_SHARE_OF_HEAP 0.01
#define LEAST_SHARE_OF_OBJECT 0.1

struct holding {
	double bytes, objects; /* under this node, and under no other holder */
	double own_objects;    /* those that its name points to */
	uint32_t large_collections;
	bool is_holder, has_holders_below;
};

static bool require_heap(const struct fp_profile *profile, struct fp_error *error)
{
	return (profile->self[FP_METRIC_BYTES] != NULL &&
	        profile->self[FP_METRIC_OBJECTS] != NULL &&
	        profile->self[FP_METRIC_OWNERS] != NULL) ||
	       fp_fail_as(error, FP_FAULT_INPUT, "this report needs a heap snapshot (kind=heap)");
}

static void choose_holders(const struct fp_profile *profile, const double *total,
                           struct holding *nodes)
{
	for (uint32_t node = profile->node_count; node-- > 1;) {
		uint32_t parent = profile->parent[node];
		double owners = profile->self[FP_METRIC_OWNERS][node];
		bool is_variable_of_call = profile->parent[parent] == 0 &&
		                           profile->self[FP_METRIC_OWNERS][parent] == 0 &&
		                           fp_node_frame(profile, parent)->kind != FP_FRAME_ENGINE;

		nodes[node].is_holder = parent == 0 || is_variable_of_call ||
		                        (owners > 0 && owners <= FEW_OWNERS &&
		                         total[node] >= LEAST_SHARE_OF_HEAP * total[0]);
		nodes[parent].own_objects += profile->self[FP_METRIC_OBJECTS][node];
		nodes[parent].has_holders_below |=
			nodes[node].is_holder || nodes[node].has_holders_below;
		nodes[parent].large_collections +=
			nodes[node].is_holder && !nodes[node].has_holders_below &&
			total[node] >= LEAST_SHARE_OF_OBJECT * total[parent];
	}
}

/* One object with several large collections, such as an ORM's unit of work, is one holder. */
static void add_up_holdings(const struct fp_profile *profile, struct holding *nodes)
{
	for (uint32_t node = profile->node_count; node-- > 1;) {
		struct holding *own = &nodes[node];
		struct holding *parent = &nodes[profile->parent[node]];

		own->bytes += profile->self[FP_METRIC_BYTES][node];
		own->objects += profile->self[FP_METRIC_OBJECTS][node];
		own->is_holder &= own->has_holders_below || !parent->is_holder ||
		                  parent->own_objects != 1 || parent->large_collections < 2;
		if (!own->is_holder) {
			parent->bytes += own->bytes;
			parent->objects += own->objects;
		}
	}
}

bool fp_report_holders(const struct fp_view *view, cJSON *answer, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	struct fp_ranking ranking = {0};
	struct fp_buffer json = {0};

	if (!require_heap(profile, error)) {
		return false;
	}
	double *total = fp_node_totals(profile, FP_METRIC_BYTES, error);
	struct holding *nodes = fp_array_create(profile->node_count, sizeof(*nodes), error);
	bool ok = total != NULL && nodes != NULL;

	if (ok) {
		choose_holders(profile, total, nodes);
		add_up_holdings(profile, nodes);
	}
	for (uint32_t node = 1; ok && node < profile->node_count; node++) {
		if (nodes[node].is_holder && nodes[node].bytes > 0) {
			fp_ranking_add(&ranking,
			               view->options.metric == FP_METRIC_OBJECTS
			                       ? nodes[node].objects
			                       : nodes[node].bytes,
			               fp_node_frame(profile, node)->name, node);
		}
	}
	ok = ok && fp_ranking_sort(&ranking, view->options.limit, error);
	fp_write_u8(&json, '[');
	for (uint32_t i = 0; ok && i < ranking.shown; i++) {
		uint32_t node = ranking.rows[i].index;

		fp_json_open_frame(&json, NULL, fp_node_frame(profile, node));
		fp_json_number(&json, "bytes", nodes[node].bytes);
		fp_json_number(&json, "share", nodes[node].bytes / total[0]);
		fp_json_number(&json, "objects", nodes[node].objects);
		fp_json_stack(&json, "stack", profile, node);
		fp_write_u8(&json, '}');
	}
	fp_write_u8(&json, ']');
	cJSON_AddNumberToObject(answer, "holder_count", ranking.count);
	fp_ranking_finish(&ranking);
	free(total);
	free(nodes);
	return fp_json_attach(answer, "holders", &json, error) && ok;
}

struct class
{
	double bytes, objects;
	uint32_t largest; /* the node with the most of them */
};

static void write_class(struct fp_buffer *json, const struct fp_profile *profile,
                        const struct class *class)
{
	const struct fp_frame *frame = fp_node_frame(profile, class->largest);
	char name[FP_MAX_TEXT_BYTES + 1];
	size_t size = strlen(frame->name) - strlen(FP_NAME_OBJECTS "}");

	*(char *)mempcpy(name, frame->name + strlen(FP_NAME_OBJECTS), size) = '\0';
	fp_json_open_frame(json, NULL, frame);
	fp_json_text(json, "class", name);
	fp_json_number(json, "objects", class->objects);
	fp_json_number(json, "bytes", class->bytes);
	fp_json_stack(json, "stack", profile, profile->parent[class->largest]);
	fp_write_u8(json, '}');
}

static bool is_class(const struct fp_frame *frame)
{
	size_t size = strlen(FP_NAME_OBJECTS);

	return strncmp(frame->name, FP_NAME_OBJECTS, size) == 0 && frame->name[size] != '\0' &&
	       strlen(frame->name) <= FP_MAX_TEXT_BYTES;
}

bool fp_report_classes(const struct fp_view *view, cJSON *answer, struct fp_error *error)
{
	const struct fp_profile *profile = &view->profile;
	const double *objects = profile->self[FP_METRIC_OBJECTS];
	struct fp_ranking ranking = {0};
	struct fp_buffer json = {0};

	if (!require_heap(profile, error)) {
		return false;
	}
	struct class *classes = fp_array_create(profile->frame_count, sizeof(*classes), error);
	bool ok = classes != NULL;

	for (uint32_t node = 1; ok && node < profile->node_count; node++) {
		struct class *class = &classes[profile->frame[node]];

		class->bytes += profile->self[FP_METRIC_BYTES][node];
		class->objects += objects[node];
		if (class->largest == 0 || objects[node] > objects[class->largest]) {
			class->largest = node;
		}
	}
	for (uint32_t frame = 0; ok && frame < profile->frame_count; frame++) {
		const struct class *class = &classes[frame];

		if (class->objects > 0 && is_class(&profile->frames[frame])) {
			fp_ranking_add(&ranking,
			               view->options.metric == FP_METRIC_OBJECTS ? class->objects
			                                                         : class->bytes,
			               profile->frames[frame].name, frame);
		}
	}
	ok = ok && fp_ranking_sort(&ranking, view->options.limit, error);
	fp_write_u8(&json, '[');
	for (uint32_t i = 0; ok && i < ranking.shown; i++) {
		write_class(&json, profile, &classes[ranking.rows[i].index]);
	}
	fp_write_u8(&json, ']');
	cJSON_AddNumberToObject(answer, "class_count", ranking.count);
	fp_ranking_finish(&ranking);
	free(classes);
	return fp_json_attach(answer, "classes", &json, error) && ok;
}
