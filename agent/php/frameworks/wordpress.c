/* WordPress has no one router: a request is a REST call, an action, a template or a script. */
#include "agent/core/identifiers.h"
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/peek.h"
#include "agent/php/vocabulary.h"

#define REST_SERVER "WP_REST_Server"
#define LOGGED_OUT "nopriv_"

struct naming {
	const char *found;
	const char *route;
};

/* How the hooks of actions begin. */
static const struct naming actions[] = {
	{"wp_ajax_", "ajax:"},
	{"wc_ajax_", "wc-ajax:"},
	{"admin_post_", "admin-post:"},
	{"admin_action_", "admin-action:"},
};

/* The main query's flags, in the order in which WordPress tries them. */
static const struct naming without_template[] = {
	{"is_robots", "robots"},
	{"is_favicon", "favicon"},
	{"is_feed", "feed"},
	{"is_trackback", "trackback"},
};
static const struct naming page_kinds[] = {
	{"is_embed", "embed"},   {"is_search", "search"},
	{"is_home", "home"},     {"is_post_type_archive", "archive"},
	{"is_tax", "taxonomy"},  {"is_attachment", "attachment"},
	{"is_single", "single"}, {"is_page", "page"},
	{"is_tag", "tag"},       {"is_category", "category"},
	{"is_date", "date"},     {"is_author", "author"},
};

static const char *after(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

/* The end of the group that opens at `at` in a regular expression. */
static const char *skip_group(const char *at)
{
	bool in_class = false;

	for (int depth = 0; *at != '\0'; at++) {
		if (*at == '\\' && at[1] != '\0') {
			at++;
		} else if (*at == '[' || *at == ']') {
			in_class = *at == '[';
		} else if (!in_class && *at == '(') {
			depth++;
		} else if (!in_class && *at == ')' && --depth == 0) {
			return at + 1;
		}
	}
	return at;
}

/* Turns /posts/(?P<id>[\d]+) into /posts/{id}. */
static void write_rest_route(const char *pattern, struct fp_buffer *out)
{
	fp_write_text(out, "rest:");
	while (*pattern != '\0') {
		const char *name = after(pattern, "(?P<");
		if (name == NULL) {
			fp_write(out, pattern++, 1);
			continue;
		}
		fp_write_u8(out, '{');
		fp_write(out, name, strcspn(name, ">"));
		fp_write_u8(out, '}');
		pattern = skip_group(pattern);
	}
}

/*
 * The matched REST route is only ever in a local variable. The server checks its callback between
 * matching and running it. Pages make REST calls of their own, but not through serve_request().
 */
void fp_wordpress_watch(struct fp_worker *worker, const zend_execute_data *caller,
                        struct fp_buffer *out)
{
	if (fp_peek_is_method(caller, REST_SERVER, "dispatch") &&
	    fp_peek_is_method(caller->prev_execute_data, REST_SERVER, "serve_request")) {
		const zend_string *pattern = fp_peek_string(fp_peek_local(caller, "route"));
		if (pattern != NULL) {
			write_rest_route(ZSTR_VAL(pattern), out);
		}
	}
}

/* A client chooses which hook is fired, but only the site's code can listen to one. */
static bool has_listener(const zend_string *hook)
{
	return hook != NULL && strlen(ZSTR_VAL(hook)) == ZSTR_LEN(hook) &&
	       fp_peek_item(fp_peek_global("wp_filter"), ZSTR_VAL(hook)) != NULL;
}

/* Plugins also make a hook's name from the request, and editors name templates after people. */
static void write_name(struct fp_worker *worker, const char *name, struct fp_buffer *out)
{
	const struct fp_bytes text = {(const uint8_t *)name,
	                              strnlen(name, out->capacity - out->size)};

	out->size += fp_identifiers_mask(out->data + out->size, text, fp_vocabulary_of(worker));
}

static bool write_action(struct fp_worker *worker, struct fp_buffer *out)
{
	const zval *fired = fp_peek_global("wp_actions");
	const zend_string *hook;

	if (!fp_peek_is(fired, IS_ARRAY)) {
		return false;
	}
	ZEND_HASH_FOREACH_STR_KEY(Z_ARRVAL_P(fired), hook)
	{
		for (size_t i = 0; hook != NULL && i < FP_COUNT_OF(actions); i++) {
			const char *action = after(ZSTR_VAL(hook), actions[i].found);
			if (action != NULL && has_listener(hook)) {
				const char *rest = after(action, LOGGED_OUT);
				fp_route_write(out, actions[i].route);
				write_name(worker, rest != NULL ? rest : action, out);
				return true;
			}
		}
	}
	ZEND_HASH_FOREACH_END();
	return false;
}

static bool write_plugin_page(struct fp_worker *worker, struct fp_buffer *out)
{
	const zend_string *hook = fp_peek_string(fp_peek_global("page_hook"));

	if (!has_listener(hook)) {
		return false;
	}
	fp_route_write(out, "admin:");
	write_name(worker, ZSTR_VAL(hook), out);
	return true;
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash != NULL ? slash + 1 : path;
}

/* False if the script is not WordPress's: another application has loaded it. */
static bool write_script(const char *script, struct fp_buffer *out)
{
	const zend_string *site = fp_peek_string(fp_peek_constant("ABSPATH"));
	const char *in_site = site != NULL ? after(script, ZSTR_VAL(site)) : NULL;
	const char *in_admin = strstr(script, "/wp-admin/");

	if (in_site == NULL && in_admin == NULL) {
		return false;
	}
	fp_route_write(out, "/");
	fp_route_write(out, in_site != NULL ? in_site : in_admin + 1);
	return true;
}

static const char *first_flag(const zval *query, const struct naming *flags, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (fp_peek_is(fp_peek_property(query, flags[i].found), IS_TRUE)) {
			return flags[i].route;
		}
	}
	return NULL;
}

static void write_template(struct fp_worker *worker, const zval *query, const zend_string *path,
                           struct fp_buffer *out)
{
	const char *file = base_name(ZSTR_VAL(path));

	fp_route_write(out, "template:");
	/* A theme's code runs among the globals, and may put anything in $template. */
	if (zend_hash_str_exists(&EG(included_files), ZSTR_VAL(path), ZSTR_LEN(path)) &&
	    strcmp(file, "template-canvas.php") != 0) {
		const char *dot = strrchr(file, '.');
		fp_write(out, file, dot != NULL ? (size_t)(dot - file) : strlen(file));
		return;
	}
	/* One file shows every template of a block theme. WordPress says which since 6.4. */
	const zend_string *id = fp_peek_string(fp_peek_global("_wp_current_template_id"));
	const char *kind = first_flag(query, page_kinds, FP_COUNT_OF(page_kinds));
	if (id != NULL) {
		write_name(worker, base_name(ZSTR_VAL(id)), out);
	} else {
		fp_route_write(out, kind != NULL ? kind : "index");
	}
}

static void write_page(struct fp_worker *worker, struct fp_buffer *out)
{
	const zval *query = fp_peek_global("wp_the_query");
	const char *special = first_flag(query, without_template, FP_COUNT_OF(without_template));
	const zend_string *file = fp_peek_string(fp_peek_global("template"));

	if (fp_peek_constant("REST_REQUEST") != NULL ||
	    (fp_route_is_not_found() && fp_peek_is(fp_peek_property(query, "is_404"), IS_TRUE))) {
		return;
	}
	if (special != NULL) {
		fp_route_write(out, special);
	} else if (file != NULL) {
		write_template(worker, query, file, out);
	} else if (fp_peek_string(fp_peek_item(fp_peek_property(query, "query_vars"), "sitemap")) &&
	           !fp_route_is_not_found()) {
		fp_route_write(out, "sitemap");
	}
}

bool fp_wordpress_write_route(struct fp_worker *worker, struct fp_buffer *out)
{
	if (fp_peek_constant("WPINC") == NULL) {
		return false;
	}
	if (fp_peek_constant("WP_ADMIN") != NULL &&
	    (write_action(worker, out) || write_plugin_page(worker, out))) {
		return true;
	}
	if (fp_peek_constant("WC_DOING_AJAX") != NULL && write_action(worker, out)) {
		return true;
	}
	if (!fp_peek_is(fp_peek_constant("WP_USE_THEMES"), IS_TRUE)) {
		return write_script(worker->script, out);
	}
	write_page(worker, out);
	return true;
}
