/*
 * Laravel's queue worker. A job begins before its class is loaded, so it is named from its JSON
 * payload, which each queue driver keeps in a place of its own.
 */
#include "agent/php/frameworks/queues.h"

#include "agent/php/hooks/names.h"
#include "agent/php/peek.h"

#define DEEPEST_PAYLOAD 3
#define MOST_SEARCHED_VALUES 256
#define NAME_KEY "\"displayName\":"
#define CLOSURE_START "Closure ("

/* As they are written in JSON. These jobs only carry a class of the application's, and show its
 * name. */
static const char carriers[] = " Illuminate\\\\Broadcasting\\\\BroadcastEvent"
			       " Illuminate\\\\Broadcasting\\\\UniqueBroadcastEvent"
			       " Illuminate\\\\Events\\\\CallQueuedListener"
			       " Illuminate\\\\Mail\\\\SendQueuedMailable"
			       " Illuminate\\\\Notifications\\\\SendQueuedNotifications ";

static const char *find_payload(const zval *value, int depth, int *budget);

static const char *search_table(const HashTable *table, int depth, int *budget)
{
	const char *found = NULL;
	const zval *item;

	ZEND_HASH_FOREACH_VAL((HashTable *)table, item)
	{
		if (*budget <= 0 || (found = find_payload(item, depth, budget)) != NULL) {
			break;
		}
	}
	ZEND_HASH_FOREACH_END();
	return found;
}

static const char *find_payload(const zval *value, int depth, int *budget)
{
	ZVAL_DEINDIRECT(value);
	ZVAL_DEREF(value);
	if (Z_TYPE_P(value) == IS_STRING) {
		const char *text = Z_STRVAL_P(value);
		return *text == '{' && strstr(text, "\"job\":\"") != NULL ? text : NULL;
	}
	if (--*budget <= 0 || depth == DEEPEST_PAYLOAD) {
		return NULL;
	}
	if (Z_TYPE_P(value) == IS_ARRAY) {
		return search_table(Z_ARRVAL_P(value), depth + 1, budget);
	}
	/* The container and the queue may hold other jobs' payloads. */
	if (Z_TYPE_P(value) != IS_OBJECT || fp_peek_property(value, "bindings") != NULL ||
	    (depth > 0 && fp_peek_property(value, "container") != NULL)) {
		return NULL;
	}
	const zend_object *object = Z_OBJ_P(value);
	const char *found = NULL;
	for (int i = 0; found == NULL && i < object->ce->default_properties_count; i++) {
		found = find_payload(&object->properties_table[i], depth + 1, budget);
	}
	return found == NULL && object->properties != NULL
	               ? search_table(object->properties, depth + 1, budget)
	               : found;
}

/* The first string under `key`, still escaped, up to any of `ends`. */
static struct fp_bytes field(const char *payload, const char *key, const char *ends)
{
	const char *at = strstr(payload, key);

	at = at != NULL && at[strlen(key)] == '"' ? at + strlen(key) + 1 : "";
	return fp_bytes_between(at, at + strcspn(at, ends));
}

static bool has_only(struct fp_bytes text, const char *marks)
{
	for (size_t i = 0; i < text.size; i++) {
		if (!fp_is_alphanumeric(text.data[i]) && strchr(marks, text.data[i]) == NULL) {
			return false;
		}
	}
	return text.size > 0;
}

/* Whether the serialised job holds an object of that class. */
static bool carries(const char *payload, struct fp_bytes class)
{
	char text[2 * FP_MAX_LABEL_VALUE_BYTES];

	snprintf(text, sizeof(text), ":\\\"%.*s\\\":", (int)class.size, (const char *)class.data);
	return strstr(payload, text) != NULL;
}

/* A job can make up any display name, so that is used only if it is a class or a closure's place.
 */
static struct fp_bytes name_of(const char *payload)
{
	const struct fp_bytes handler = field(payload, "\"job\":", "\"@");
	const struct fp_bytes shown = field(payload, NAME_KEY, "\"");

	if (!fp_word_is_listed(" Illuminate\\\\Queue\\\\CallQueuedHandler ", handler)) {
		return has_only(handler, "\\_.") ? handler : fp_bytes_of("");
	}
	const struct fp_bytes class = field(payload, "\"commandName\":", "\"");
	if (fp_word_is_listed(" Illuminate\\\\Queue\\\\CallQueuedClosure ", class)) {
		const uint8_t *start = memmem(shown.data, shown.size, ZEND_STRL(CLOSURE_START));
		const uint8_t *end = shown.data + shown.size;
		return start != NULL && has_only(fp_bytes_between(start + strlen(CLOSURE_START),
		                                                  end),
		                                 "._-:)")
		               ? fp_bytes_between(start, end)
		               : fp_bytes_of("Closure");
	}
	if (has_only(shown, "\\_") &&
	    (fp_word_is_listed(carriers, class) || carries(payload, shown))) {
		return shown;
	}
	return has_only(class, "\\_") ? class : fp_bytes_of("");
}

bool fp_laravel_name_job(struct fp_worker *worker, const zend_execute_data *call,
                         struct fp_buffer *out)
{
	const zval *job = fp_peek_argument(call, 2);
	int budget = MOST_SEARCHED_VALUES;

	if (!fp_peek_is(job, IS_OBJECT)) {
		return false;
	}
	const char *payload = find_payload(job, 0, &budget);
	const struct fp_bytes name = payload != NULL ? name_of(payload) : fp_bytes_of("");
	for (size_t i = 0; i < name.size; i++) {
		i += name.data[i] == '\\' && i + 1 < name.size;
		fp_write_u8(out, name.data[i]);
	}
	if (name.size == 0) {
		fp_names_write_class(worker, out, Z_OBJCE_P(job));
	}
	worker->job_note = Z_OBJ_HANDLE_P(job);
	return true;
}

/* A job can also fail itself, without throwing. The worker's loop still holds it. */
bool fp_laravel_judge_job(struct fp_worker *worker, const struct fp_job_end *end, uint32_t index,
                          struct fp_job_outcome *outcome)
{
	zend_object *object = EG(objects_store).object_buckets[worker->job_note];
	zval job;

	ZVAL_OBJ(&job, object);
	outcome->failed = end->threw || (IS_OBJ_VALID(object) &&
	                                 fp_peek_is(fp_peek_property(&job, "failed"), IS_TRUE));
	return index == 0;
}
