#include "agent/php/hooks/jit.h"

#include <Zend/Optimizer/zend_func_info.h>
#include <Zend/zend_language_scanner.h>
#include <link.h>
#include <php_ini.h>

#include "agent/php/hooks/hooks.h"

/* The start of opcache's private zend_jit_globals. */
struct jit_switches {
	bool enabled; /* it has a buffer */
	bool on;      /* it compiles what PHP compiles from now on */
	uint8_t trigger, level;
	uint32_t flags;
};

/* Of `flags`: variables may stay in registers within a block of code, or also across loops. */
#define LOCAL_REGISTERS 1U
#define GLOBAL_REGISTERS 2U

#define TRACING_TRIGGER 5

struct fp_address_range fp_jit_interpreter;

static struct jit_switches *switches; /* NULL without opcache */
static const void *globals;           /* opcache's, or with threads, their id */
static bool is_held_off;
static bool is_possible; /* where opcache is off, its switches may still read as on */
static zend_ast_process_t next_ast_process;

/* Opcache may not have registered its settings yet, so these read the configuration itself. */
static const char *configured(const char *name, const char *fallback)
{
	char *value;

	return cfg_get_string(name, &value) == SUCCESS ? value : fallback;
}

static bool is_on(const char *name, const char *fallback)
{
	const char *value = configured(name, fallback);
	zend_string *text = zend_string_init(value, strlen(value), true);
	bool on = zend_ini_parse_bool(text);

	zend_string_release(text);
	return on;
}

bool fp_jit_is_possible(void)
{
	bool is_cli =
		strcmp(sapi_module.name, "cli") == 0 || strcmp(sapi_module.name, "phpdbg") == 0;
	const char *buffer = configured("opcache.jit_buffer_size", FP_PHP_DEFAULT_JIT_BUFFER);

	return is_on("opcache.enable", "1") && (!is_cli || is_on("opcache.enable_cli", "0")) &&
	       !is_on("opcache.file_cache_only", "0") &&
	       strcasecmp(configured("opcache.jit", FP_PHP_DEFAULT_JIT), "disable") != 0 &&
	       strtol(buffer, NULL, 0) != 0;
}

static bool has_counters(const zend_op_array *code)
{
	return zend_func_info_rid >= 0 && code->reserved[zend_func_info_rid] != NULL;
}

bool fp_jit_may_hide_handlers(const zend_op_array *code)
{
	return zend_vm_kind() != ZEND_VM_KIND_HYBRID && has_counters(code);
}

bool fp_jit_may_run(const zend_op_array *code)
{
	if (code->refcount != NULL) {
		return false;
	}
	/* The tracing JIT also inlines functions whose own handlers it has left alone. */
	if (has_counters(code)) {
		return true;
	}
	for (uint32_t i = 0; fp_jit_interpreter.start != 0 && i < code->last; i++) {
		if (fp_jit_may_handle(&code->opcodes[i])) {
			return true;
		}
	}
	return false;
}

void fp_jit_disown(zend_op_array *copy)
{
	if (zend_func_info_rid >= 0) {
		copy->reserved[zend_func_info_rid] = NULL;
	}
}

static bool source_has(const char *word)
{
	const unsigned char *start = LANG_SCNG(yy_start);

	return memmem(start, (size_t)(LANG_SCNG(yy_limit) - start), word, strlen(word)) != NULL;
}

/*
 * Machine code may look for an interrupt only at its next loop, and so would run on unseen after
 * starting a trace. The few files that can start one are therefore left to the interpreter.
 */
static void inspect_source(zend_ast *ast)
{
	if (switches->on && fp_worker()->compiling &&
	    (source_has("profiler_enable") || source_has("profiler_begin"))) {
		switches->on = false;
		is_held_off = true;
	}
	if (next_ast_process != NULL) {
		next_ast_process(ast);
	}
}

void fp_jit_after_compiling(void)
{
	if (is_held_off) {
		switches->on = true;
		is_held_off = false;
	}
}

static struct jit_switches *own_switches(void)
{
#ifdef ZTS
	return globals != NULL ? TSRMG_BULK(*(const int *)globals, void *) : NULL;
#else
	return (void *)globals;
#endif
}

bool fp_jit_is_on(void)
{
	const struct jit_switches *own = own_switches();

	return is_possible && own != NULL && own->enabled && own->on;
}

/*
 * On an interrupt in a loop, the JIT can go on without storing a variable that it had
 * kept in a register, and the script then computes a wrong result. A signal does it too.
 */
void fp_jit_make_interruptible(void)
{
	struct jit_switches *own = own_switches();

	if (own != NULL && (own->flags & GLOBAL_REGISTERS) &&
	    (own->trigger != TRACING_TRIGGER || FP_PHP_TRACING_JIT_LOSES_REGISTERS)) {
		own->flags = (own->flags & ~GLOBAL_REGISTERS) | LOCAL_REGISTERS;
	}
}

static int find_interpreter(struct dl_phdr_info *object, size_t size, void *handler)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		if (segment->p_type == PT_LOAD && (uintptr_t)handler - start < segment->p_memsz) {
			fp_jit_interpreter = (struct fp_address_range){start, segment->p_memsz};
			return 1;
		}
	}
	return 0;
}

void fp_jit_install(void)
{
	/* Each of its settings points to its globals. */
	const zend_ini_entry *entry =
		zend_hash_str_find_ptr(EG(ini_directives), ZEND_STRL("opcache.jit_hot_loop"));

	globals = entry != NULL ? entry->mh_arg2 : NULL;
	switches = own_switches();
	is_possible = fp_jit_is_possible();
	fp_jit_interpreter = (struct fp_address_range){0, UINTPTR_MAX};
	if (switches == NULL || !switches->enabled) {
		return;
	}
	dl_iterate_phdr(find_interpreter, (void *)EG(exception_op)->handler);
	if (fp_hooks.can_trace) {
		next_ast_process = zend_ast_process;
		zend_ast_process = inspect_source;
	}
}

void fp_jit_uninstall(void)
{
	if (zend_ast_process == inspect_source) {
		zend_ast_process = next_ast_process;
	}
}
