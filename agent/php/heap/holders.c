#include "agent/php/heap/holders.h"

#include "agent/core/random.h"
#include "agent/php/hooks/names.h"
#include "agent/php/vocabulary.h"

bool fp_holders_init(struct fp_holders *holders)
{
	*holders = (struct fp_holders){0};
	return fp_array_extend(&holders->nodes, 1) != NULL;
}

void fp_holders_finish(struct fp_holders *holders)
{
	fp_array_finish(&holders->nodes);
	fp_index_finish(&holders->edges);
}

/* Each closure has a function of its own, but those made from one source share their opcodes. */
static uint64_t key_of(struct fp_holder holder)
{
	const void *subject = holder.text;

	if (holder.kind == FP_HOLDER_FUNCTION) {
		subject = ZEND_USER_CODE(holder.function->type)
		                  ? (const void *)holder.function->op_array.opcodes
		                  : holder.function->common.function_name;
	}
	return (uintptr_t)subject ^ ((uintptr_t)holder.class + holder.kind) * FP_HASH_MULTIPLIER;
}

/* A variable's name means something else in each function, so it never folds. */
static uint32_t find_on_path(const struct fp_holders *holders, uint32_t node,
                             const struct fp_holder_node *like)
{
	if (like->holder.kind == FP_HOLDER_VARIABLE || like->holder.kind == FP_HOLDER_TEXT) {
		return FP_NONE;
	}
	while (node != 0 && holders->nodes.items[node].key != like->key) {
		node = holders->nodes.items[node].parent;
	}
	return node != 0 ? node : FP_NONE;
}

uint32_t fp_holders_child(struct fp_holders *holders, uint32_t parent, struct fp_holder holder)
{
	struct fp_holder_node child = {holder, key_of(holder), .parent = parent};
	uint64_t edge = child.key ^ fp_random_mix(parent);
	uint32_t node = fp_index_find(&holders->edges, edge);

	if (node != FP_NONE) {
		return node;
	}
	if (holders->edges.count >= FP_MAX_HEAP_PATHS || !fp_array_reserve(&holders->nodes, 1)) {
		holders->is_full = true;
		return parent;
	}
	node = find_on_path(holders, parent, &child);
	if (node == FP_NONE) {
		node = (uint32_t)holders->nodes.count;
		fp_array_add(&holders->nodes, child);
	}
	fp_index_add(&holders->edges, edge, node);
	return node;
}

static bool can_be_shown(struct fp_worker *worker, const struct fp_holder *holder)
{
	const zend_string *name = holder->name;

	/* The compiler interns names. Without opcache, so does the parser of a request's input. */
	bool is_compiled =
		name != NULL && ZSTR_IS_INTERNED(name) &&
		((GC_FLAGS(name) & IS_STR_PERMANENT) || worker->request.type != FP_REQUEST_WEB);

	return name != NULL &&
	       (!holder->may_be_data || is_compiled ||
	        fp_vocabulary_has_whole(
			fp_vocabulary_of(worker),
			(struct fp_bytes){(const uint8_t *)ZSTR_VAL(name), ZSTR_LEN(name)}));
}

static void write_name(struct fp_worker *worker, const struct fp_holder *holder,
                       struct fp_buffer *out)
{
	if (holder->kind == FP_HOLDER_TEXT) {
		fp_write_text(out, holder->text);
		return;
	}
	fp_write_text(out, holder->kind == FP_HOLDER_INSTANCES ? FP_NAME_OBJECTS : "");
	if (holder->class != NULL) {
		fp_names_write_class(worker, out, holder->class);
		fp_write_text(out, holder->kind == FP_HOLDER_INSTANCES ? "}" : "::");
	}
	switch (holder->kind) {
	case FP_HOLDER_PROPERTY:
		fp_write_format(out, "$%s", zend_get_unmangled_property_name(holder->name));
		break;
	case FP_HOLDER_DYNAMIC:
		fp_write_text(out, "{properties}");
		break;
	case FP_HOLDER_CONSTANT:
		fp_write_text(out,
		              can_be_shown(worker, holder) ? ZSTR_VAL(holder->name) : "{constant}");
		break;
	case FP_HOLDER_VARIABLE:
		fp_write_format(out, "$%s",
		                can_be_shown(worker, holder) ? ZSTR_VAL(holder->name)
		                                             : "{variable}");
		break;
	default:
		break;
	}
}

/* A member has its class's place, and a variable that of the function above it. */
static void describe(struct fp_namer *namer, const struct fp_holder *holder,
                     const struct fp_frame *above, struct fp_buffer *text,
                     struct fp_description *out)
{
	struct fp_frame_name *name = &out->name;

	if (holder->class != NULL) {
		fp_describe_class(namer, holder->class, out);
	} else if (holder->kind == FP_HOLDER_TEXT && *holder->text == '{') {
		*name = (struct fp_frame_name){.kind = FP_FRAME_ENGINE, .file = fp_bytes_of("")};
	} else {
		*name = (struct fp_frame_name){.kind = FP_FRAME_USER,
		                               .file = fp_bytes_of(above->file),
		                               .line = above->line};
	}
	write_name(namer->worker, holder, text);
	name->parts[0] = (struct fp_bytes){text->data, text->size};
	name->part_count = 1;
}

static uint32_t add_frame(struct fp_worker *worker, const struct fp_holder *holder,
                          const struct fp_frame *above, struct fp_builder *builder)
{
	struct fp_namer namer = fp_names_namer(worker);
	struct fp_description description;
	const struct fp_frame_name *name = &description.name;
	char memory[3][FP_MAX_TEXT_BYTES + 1];
	struct fp_buffer texts[FP_COUNT_OF(memory)];

	for (size_t i = 0; i < FP_COUNT_OF(memory); i++) {
		texts[i] = fp_buffer_fixed(memory[i], sizeof(memory[i]));
	}
	if (holder->kind == FP_HOLDER_FUNCTION) {
		fp_describe_function(&namer, holder->function, &description);
	} else {
		describe(&namer, holder, above, &texts[0], &description);
	}
	return fp_builder_frame(
		builder,
		&(struct fp_frame){
			.name = fp_frames_write_text(&texts[1], name->parts, name->part_count),
			.file = fp_frames_write_text(&texts[2], &name->file, 1),
			.line = name->line,
			.kind = name->kind,
		});
}

void fp_holders_write(struct fp_holders *holders, struct fp_worker *worker,
                      struct fp_builder *builder)
{
	struct fp_holder_node *nodes = holders->nodes.items;
	struct fp_profile *profile = &builder->profile;
	/* First whether each node holds anything, and then its place in the profile. */
	uint32_t *places = calloc(holders->nodes.count, sizeof(*places));

	if (places == NULL) {
		builder->status = FP_NO_MEMORY;
		return;
	}
	for (size_t i = holders->nodes.count; i-- > 1;) {
		places[i] |= nodes[i].bytes > 0;
		places[nodes[i].parent] |= places[i];
	}
	places[0] = 0;
	for (size_t i = 0; i < holders->nodes.count && builder->status == FP_OK; i++) {
		if (places[i] != 0) {
			uint32_t parent = places[nodes[i].parent];
			struct fp_frame above = profile->frames[profile->frame[parent]];

			places[i] = fp_builder_child(
				builder, parent,
				add_frame(worker, &nodes[i].holder, &above, builder));
		}
		profile->self[FP_METRIC_BYTES][places[i]] += (double)nodes[i].bytes;
		profile->self[FP_METRIC_OBJECTS][places[i]] += (double)nodes[i].objects;
		profile->self[FP_METRIC_OWNERS][places[i]] += nodes[i].owners;
	}
	free(places);
}
