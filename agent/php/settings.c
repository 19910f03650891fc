#include "agent/php/settings.h"

#include <php_ini.h>

#include "agent/php/hooks/hooks.h"

#define SECRET "profiler.secret"
#define OUTPUT "profiler.output"
#define SHORTEST_SAMPLE_MS 0.05
#define LONGEST_SAMPLE_MS 60000

static zif_handler next_get_cfg_var;

/* PHP keeps the default when a value is refused, but says nothing. */
static int refuse(const zend_ini_entry *entry, const char *reason)
{
	char message[256];

	snprintf(message, sizeof(message), "profiler: %s is ignored: %s", ZSTR_VAL(entry->name),
	         reason);
	php_log_err(message);
	return FAILURE;
}

static bool parse_number(const zend_string *text, double least, double most, double *number)
{
	zend_long whole = 0;
	int type = is_numeric_string(ZSTR_VAL(text), ZSTR_LEN(text), &whole, number, false);

	if (type != IS_DOUBLE) {
		*number = (double)whole;
	}
	return (type != 0 || ZSTR_LEN(text) == 0) && *number >= least && *number <= most;
}

static bool parse_count(const zend_string *text, double least, double most, zend_long *count)
{
	double number;
	bool is_whole = parse_number(text, least, most, &number) && number == floor(number);

	if (is_whole) {
		*count = (zend_long)number;
	}
	return is_whole;
}

static ZEND_INI_MH(on_max_frames)
{
	return parse_count(new_value, 1, FP_MAX_PATHS, &fp_worker()->settings.max_frames)
	               ? SUCCESS
	               : refuse(entry, "it takes a number from 1 to " ZEND_TOSTR(FP_MAX_PATHS));
}

static ZEND_INI_MH(on_trace_one_in)
{
	return parse_count(new_value, 0, INT32_MAX, &fp_worker()->settings.trace_one_in)
	               ? SUCCESS
	               : refuse(entry, "it takes a whole number, or 0 for none");
}

static ZEND_INI_MH(on_sample_ms)
{
	double ms;

	if (!parse_number(new_value, 0, LONGEST_SAMPLE_MS, &ms) ||
	    (ms > 0 && ms < SHORTEST_SAMPLE_MS)) {
		return refuse(entry,
		              "it takes 0, or milliseconds from " ZEND_TOSTR(
				      SHORTEST_SAMPLE_MS) " to " ZEND_TOSTR(LONGEST_SAMPLE_MS));
	}
	fp_worker()->settings.sample_ns = (uint64_t)llrint(ms * 1000) * 1000;
	return SUCCESS;
}

static ZEND_INI_MH(on_collector)
{
	const char *problem = fp_shipper_check_address(ZSTR_VAL(new_value));

	return problem != NULL ? refuse(entry, problem)
	                       : OnUpdateString(entry, new_value, mh_arg1, mh_arg2, mh_arg3, stage);
}

static ZEND_INI_MH(on_labels)
{
	struct fp_labels *labels = &fp_worker()->labels;

	labels->count = 0;
	const char *problem = fp_labels_parse(labels, ZSTR_VAL(new_value));
	return problem != NULL ? refuse(entry, problem)
	                       : OnUpdateString(entry, new_value, mh_arg1, mh_arg2, mh_arg3, stage);
}

static ZEND_INI_MH(on_secret)
{
	struct fp_settings *settings = &fp_worker()->settings;

	if (ZSTR_LEN(new_value) > FP_MAX_SECRET_BYTES) {
		return refuse(entry, "it is longer than " ZEND_TOSTR(FP_MAX_SECRET_BYTES) " bytes");
	}
	/* What PHP would restore after a request is the blank that we left. */
	const char *secret =
		stage == ZEND_INI_STAGE_DEACTIVATE ? settings->startup_secret : ZSTR_VAL(new_value);
	snprintf(settings->secret, sizeof(settings->secret), "%s", secret);
	if (stage == ZEND_INI_STAGE_STARTUP) {
		snprintf(settings->startup_secret, sizeof(settings->startup_secret), "%s", secret);
	}
	return SUCCESS;
}

static ZEND_INI_DISP(show_secret)
{
	PUTS(*fp_worker()->settings.secret != '\0' ? "(hidden)" : "no value");
}

#define FLAG(name, value)                                                                          \
	STD_PHP_INI_BOOLEAN("profiler." #name, value, PHP_INI_SYSTEM, OnUpdateBool, settings.name, \
	                    zend_profiler_globals, profiler_globals)
#define TEXT(name, value, who, on_modify)                                                          \
	STD_PHP_INI_ENTRY("profiler." #name, value, who, on_modify, settings.name,                 \
	                  zend_profiler_globals, profiler_globals)

/* clang-format off */
PHP_INI_BEGIN()
	FLAG(enabled, "0")
	FLAG(memory, "1")
	FLAG(tracing, "1")
	FLAG(spans, "1")
	FLAG(allocations, "0")
	FLAG(snapshots, "1")
	FLAG(snapshot_peak, "0")
	FLAG(finish_on_signal, "0")
	FLAG(whole_command, "0")
	TEXT(output, FP_DEFAULT_OUTPUT, PHP_INI_ALL, OnUpdateString)
	TEXT(collector, "", PHP_INI_SYSTEM, on_collector)
	TEXT(app, "", PHP_INI_SYSTEM, OnUpdateString)
	TEXT(release, "", PHP_INI_SYSTEM, OnUpdateString)
	TEXT(labels, "", PHP_INI_SYSTEM, on_labels)
	TEXT(root, "", PHP_INI_SYSTEM, OnUpdateString)
	TEXT(jobs, "", PHP_INI_SYSTEM, OnUpdateString)
	PHP_INI_ENTRY("profiler.words", "", PHP_INI_SYSTEM, NULL)
	PHP_INI_ENTRY("profiler.max_frames", ZEND_TOSTR(FP_DEFAULT_MAX_FRAMES), PHP_INI_SYSTEM,
	              on_max_frames)
	PHP_INI_ENTRY("profiler.sample_ms", "10", PHP_INI_SYSTEM, on_sample_ms)
	PHP_INI_ENTRY("profiler.trace_one_in", "0", PHP_INI_SYSTEM, on_trace_one_in)
	PHP_INI_ENTRY_EX(SECRET, "", PHP_INI_SYSTEM, on_secret, show_secret)
PHP_INI_END()

void fp_settings_register(int module_number, int module_type)
/* clang-format on */
{
	zend_register_ini_entries_ex(ini_entries, module_number, module_type);

	/* For get_cfg_var(). The INI entry may share the old string, so it is not freed. */
	zval *configured = cfg_get_entry(ZEND_STRL(SECRET));
	if (configured != NULL && Z_TYPE_P(configured) == IS_STRING) {
		ZVAL_EMPTY_STRING(configured);
	}
}

/* It returns a copy of a whole [PATH=] or [HOST=] section, which PHP needs intact. */
static ZEND_NAMED_FUNCTION(get_cfg_var_hook)
{
	next_get_cfg_var(execute_data, return_value);
	if (Z_TYPE_P(return_value) == IS_ARRAY) {
		SEPARATE_ARRAY(return_value);
		zend_hash_str_del(Z_ARRVAL_P(return_value), ZEND_STRL(SECRET));
	}
}

void fp_settings_install(void)
{
	fp_hooks_wrap("get_cfg_var", get_cfg_var_hook, &next_get_cfg_var);
}

static void blank(zend_string **text)
{
	zend_string_release(*text);
	*text = ZSTR_EMPTY_ALLOC();
}

void fp_settings_hide_secret(void)
{
	zend_ini_entry *entry = zend_hash_str_find_ptr(EG(ini_directives), ZEND_STRL(SECRET));

	if (entry->modified && entry->orig_value != entry->value) {
		blank(&entry->orig_value);
	}
	blank(&entry->value);
	if (entry->modified) {
		entry->orig_value = entry->value;
	}
}

bool fp_settings_chose_output(void)
{
	const zend_ini_entry *entry = zend_hash_str_find_ptr(EG(ini_directives), ZEND_STRL(OUTPUT));

	return entry->modified || !zend_string_equals_literal(entry->value, FP_DEFAULT_OUTPUT) ||
	       cfg_get_entry(ZEND_STRL(OUTPUT)) != NULL;
}
