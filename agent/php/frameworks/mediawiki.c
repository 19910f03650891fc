/* MediaWiki: the action, the special page or the API's module, and never a page's title. */
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/peek.h"

#define SPECIAL_NAMESPACE (-1)

/* Its classes have been moving into namespaces since 1.40. */
static const zval *instance_of(const char *class_name, const char *old_class_name)
{
	const zval *instance = fp_peek_static(class_name, "instance");

	return instance != NULL ? instance : fp_peek_static(old_class_name, "instance");
}

static bool has_alias(const zval *aliases, const char *title, size_t size)
{
	const zval *alias;

	if (!fp_peek_is(aliases, IS_ARRAY)) {
		return false;
	}
	ZEND_HASH_FOREACH_VAL(Z_ARRVAL_P(aliases), alias)
	{
		if (fp_peek_is(alias, IS_STRING) &&
		    zend_binary_strcasecmp(Z_STRVAL_P(alias), Z_STRLEN_P(alias), title, size) ==
		            0) {
			return true;
		}
	}
	ZEND_HASH_FOREACH_END();
	return false;
}

/* The title is in the wiki's language, and may be made up. The page's own name is neither. */
static const zend_string *special_page_of(const char *title)
{
	const zval *services = fp_peek_property(
		fp_peek_static("mediawiki\\mediawikiservices", "instance"), "services");
	const zval *pages = fp_peek_property(fp_peek_item(services, "ContentLanguage"),
	                                     "mExtendedSpecialPageAliases");
	const zend_string *name;
	const zval *aliases;

	if (!fp_peek_is(pages, IS_ARRAY)) {
		return NULL;
	}
	ZEND_HASH_FOREACH_STR_KEY_VAL(Z_ARRVAL_P(pages), name, aliases)
	{
		if (has_alias(aliases, title, strcspn(title, "/"))) {
			return name;
		}
	}
	ZEND_HASH_FOREACH_END();
	return NULL;
}

static void write_named(struct fp_buffer *out, const char *prefix, const zend_string *name)
{
	if (name != NULL) {
		fp_route_write(out, prefix);
		fp_route_write(out, ZSTR_VAL(name));
	}
}

static void write_page(struct fp_buffer *out)
{
	const zval *context = instance_of("mediawiki\\context\\requestcontext", "requestcontext");
	const zval *title = fp_peek_property(context, "title");
	const zval *namespace = fp_peek_property(title, "mNamespace");
	const zend_string *key = fp_peek_string(fp_peek_property(title, "mDbkeyform"));

	if (fp_peek_is(namespace, IS_LONG) && Z_LVAL_P(namespace) == SPECIAL_NAMESPACE) {
		write_named(out, "special:", key != NULL ? special_page_of(ZSTR_VAL(key)) : NULL);
	} else {
		write_named(out, "action:", fp_peek_string(fp_peek_property(context, "action")));
	}
}

/* It has a module only if the action exists. Calls that the wiki makes itself are internal. */
static void write_api_module(struct fp_buffer *out)
{
	const zend_class_entry *class = fp_peek_class("mediawiki\\api\\apimain");
	uint32_t handle = 0;
	zval api;

	class = class != NULL ? class : fp_peek_class("apimain");
	while (out->size == 0 && fp_peek_next_object(class, &handle, &api)) {
		if (fp_peek_is(fp_peek_property(&api, "mInternalMode"), IS_FALSE) &&
		    fp_peek_is(fp_peek_property(&api, "mModule"), IS_OBJECT)) {
			write_named(out, "api:", fp_peek_string(fp_peek_property(&api, "mAction")));
		}
	}
}

bool fp_mediawiki_write_route(struct fp_worker *worker, struct fp_buffer *out)
{
	const zend_string *entry = fp_peek_string(fp_peek_constant("MW_ENTRY_POINT"));

	if (entry == NULL) {
		return false;
	}
	if (zend_string_equals_literal(entry, "index")) {
		write_page(out);
		return true;
	}
	if (zend_string_equals_literal(entry, "api")) {
		write_api_module(out);
	}
	if (out->size == 0) {
		write_named(out, "/", entry);
		fp_route_write(out, ".php");
	}
	return true;
}
