#include "agent/php/hooks/twig.h"

#define CLASS_PREFIX "__TwigTemplate_"
#define MOST_METHODS 4096
#define MOST_OPCODES 16 /* of the two methods that are read */
#define LONGEST_METHOD 16

static bool starts_with(const zend_string *text, const char *start)
{
	return strncmp(ZSTR_VAL(text), start, strlen(start)) == 0;
}

static bool has_key(struct fp_namer *namer, const Bucket *bucket, const char *key)
{
	char memory[LONGEST_METHOD];
	struct fp_buffer room = fp_buffer_fixed(memory, sizeof(memory));

	return bucket->key != NULL &&
	       fp_namer_copy_string(namer, bucket->key, &room).size == strlen(key) &&
	       memcmp(memory, key, strlen(key)) == 0;
}

/* Copies the method. zend_hash_find() would follow pointers, which another thread must not. */
static bool find_method(struct fp_namer *namer, const zend_class_entry *class, const char *key,
                        zend_op_array *code)
{
	const HashTable *methods = &class->function_table;
	const zend_ulong hash = zend_inline_hash_func(key, strlen(key));

	for (uint32_t i = 0; i < FP_MIN(methods->nNumUsed, MOST_METHODS); i++) {
		Bucket bucket;
		fp_namer_fetch(namer, &bucket, methods->arData + i, sizeof(bucket));
		if (bucket.h == hash && Z_TYPE(bucket.val) == IS_PTR &&
		    has_key(namer, &bucket, key)) {
			fp_namer_fetch(namer, &code->type, Z_PTR(bucket.val), sizeof(code->type));
			if (code->type != ZEND_USER_FUNCTION) {
				return false;
			}
			fp_namer_fetch(namer, code, Z_PTR(bucket.val), sizeof(*code));
			return true;
		}
	}
	return false;
}

/* Copies up to `most` constants that a method passes or returns, and says how many. */
static size_t read_constants(struct fp_namer *namer, const zend_class_entry *class,
                             const char *method, zval *constants, size_t most)
{
	zend_op_array code;
	size_t count = 0;

	if (!find_method(namer, class, method, &code)) {
		return 0;
	}
	for (uint32_t i = 0; i < FP_MIN(code.last, MOST_OPCODES) && count < most; i++) {
		zend_op op;
		fp_namer_fetch(namer, &op, code.opcodes + i, sizeof(op));
		if (op.op1_type == IS_CONST &&
		    (op.opcode == ZEND_SEND_VAL || op.opcode == ZEND_SEND_VAL_EX ||
		     op.opcode == ZEND_RETURN || op.opcode == ZEND_VERIFY_RETURN_TYPE)) {
			fp_namer_fetch(namer, &constants[count++],
			               RT_CONSTANT(code.opcodes + i, op.op1), sizeof(zval));
		}
	}
	return count;
}

bool fp_twig_read(struct fp_namer *namer, const zend_class_entry *class, struct fp_buffer *room,
                  struct fp_twig_source *source)
{
	/* return new Source(CODE, NAME, PATH); and return [LINE OF THE CLASS => LINE, ...]; */
	zval arguments[3];
	zval lines;
	zend_op_array get_parent;

	if (class == NULL || class->type != ZEND_USER_CLASS ||
	    !starts_with(class->name, CLASS_PREFIX) ||
	    read_constants(namer, class, "getsourcecontext", arguments, 3) != 3 ||
	    Z_TYPE(arguments[1]) != IS_STRING || Z_TYPE(arguments[2]) != IS_STRING) {
		return false;
	}
	const bool has_lines = read_constants(namer, class, "getdebuginfo", &lines, 1) == 1 &&
	                       Z_TYPE(lines) == IS_ARRAY;
	source->name = fp_namer_copy_string(namer, Z_STR(arguments[1]), room);
	source->path = fp_namer_copy_string(namer, Z_STR(arguments[2]), room);
	source->lines = has_lines ? Z_ARR(lines) : FP_NO_LINES;
	source->embed_line = 0;
	/* An embedded template extends the one that the tag names. */
	if (strstr(ZSTR_VAL(class->name) + strlen(CLASS_PREFIX), "___") != NULL &&
	    find_method(namer, class, "dogetparent", &get_parent)) {
		source->embed_line = fp_twig_line(namer, source->lines, get_parent.line_end);
	}
	return source->name.size > 0;
}

static uint32_t line_in(const Bucket *entry)
{
	return Z_TYPE(entry->val) == IS_LONG && Z_LVAL(entry->val) > 0 &&
	                       Z_LVAL(entry->val) <= INT_MAX
	               ? (uint32_t)Z_LVAL(entry->val)
	               : 0;
}

/* The table runs from the class's last line to its first. An entry holds until the next. */
uint32_t fp_twig_line(struct fp_namer *namer, const void *lines, uint32_t line)
{
	HashTable table;
	uint32_t found = 0;

	if (lines == FP_NO_LINES) {
		return 0;
	}
	fp_namer_fetch(namer, &table, lines, sizeof(table));
	for (uint32_t low = 0, high = HT_IS_PACKED(&table) ? 0 : table.nNumUsed; low < high;) {
		const uint32_t middle = low + (high - low) / 2;
		Bucket entry;
		fp_namer_fetch(namer, &entry, table.arData + middle, sizeof(entry));
		if (entry.h <= line) {
			found = line_in(&entry);
			high = middle;
		} else {
			low = middle + 1;
		}
	}
	return found;
}

bool fp_twig_has_lines(const zend_string *method)
{
	return starts_with(method, "do") || starts_with(method, "block_") ||
	       starts_with(method, "macro_");
}
