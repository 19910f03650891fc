#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>
#include <string.h>

#include "agent/core/random.h"
#include "agent/core/sql_memo.h"
#include "tests/unit/spelling.h"

#define MYSQL FP_SQL_MYSQL
#define PGSQL FP_SQL_POSTGRESQL
#define SQLITE FP_SQL_SQLITE
#define OTHER FP_SQL_UNKNOWN
#define TEN "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, "

static struct sql_case {
	enum fp_sql_dialect dialect;
	const char *sql;
	const char *text;
} cases[] = {
	{MYSQL, "", ""},
	{MYSQL, "  SELECT *\r\n\tFROM wp_2_posts p1 ;\n", "SELECT * FROM wp_2_posts p1"},
	{MYSQL, "BEGIN; DO 1; COMMIT;", "BEGIN; DO ?; COMMIT"},
	{MYSQL, "DO 12, 1.5e-3, .5, 5., 0xFF, 1abc", "DO ?, ?, ?, ?, ?, ?"},
	{MYSQL, "a = -5 AND b=+1 AND c - 2 > (-3)", "a = ? AND b=? AND c - ? > (?)"},
	{MYSQL, "a = TRUE AND b IS NOT false OR c IS NULL",
         "a = ? AND b IS NOT false OR c IS NULL"},
	{MYSQL, "DO x'AB', b'01', N'a', _utf8'a', DATE'a'", "DO ?, ?, ?, ?, DATE?"},
	{MYSQL, "a = 'it''s' AND b = '' AND c = ''''", "a = ? AND b = ? AND c = ?"},
	{MYSQL, "a = 'it\\'s' AND b = 'don\\'t'", "a = ? AND b = ?"},
	{MYSQL, "a = 'x\\\\' AND b = 'y\\n'", "a = ? AND b = ?"},
	{MYSQL, "a = '{\\\"k\\\":1}' AND b = \"say \\\"x\\\"\"", "a = ? AND b = ?"},
	{MYSQL, "SELECT `it's`, `a``b`, größe FROM `t`", "SELECT `it's`, `a``b`, größe FROM `t`"},
	{MYSQL, "SET @a := @@sql_mode", "SET @a := @@sql_mode"},
	{MYSQL, "a /* it's */ b -- it's\nc # it's\nd/**/e /* open", "a b c d e"},
	{MYSQL, "a /* /* */ b", "a b"},
	{MYSQL, "a = '-- /* #' AND b", "a = ? AND b"},
	{MYSQL, "a = \xff\xfe\x01", "a = ?"},
	{PGSQL, "a /* /* */ x */ b #> c --x\rd", "a b #> c d"},
	{PGSQL, "a = $1 AND b = :name AND c = ?::int", "a = ? AND b = ? AND c = ?::int"},
	{PGSQL, "DO $$ it's $$, $t1$ $$ x $t1$, a$b$", "DO ?, ?, a$b$"},
	{PGSQL, "a = E'x\\', y' AND b = 'C:\\' AND c = 'z'", "a = ? AND b = ? AND c = ?"},
	{PGSQL, "SELECT \"a\" FROM t WHERE b = \"x@y.org\"", "SELECT \"a\" FROM t WHERE b = ?"},
	{SQLITE, "a = ?1 AND b = @b AND c = $c", "a = ? AND b = ? AND c = ?"},

	{MYSQL, "a IN (1, 'b', -3, NULL) AND b in( ? )", "a IN (?) AND b in(?)"},
	{MYSQL, "(a, b) IN ((1, 2), (:c, :d))", "(a, b) IN (?)"},
	{MYSQL, "a IN (SELECT 1, 2) AND f(1, 2)", "a IN (SELECT ?, ?) AND f(?, ?)"},
	{PGSQL, "a = ANY(ARRAY[1, 2, 3])", "a = ANY(ARRAY[?])"},
	{MYSQL, "VALUES (1, NOW()), (2, f(3)),(NULL, 4) ON a = VALUES(a), b = 1",
         "VALUES (?, NOW()) ON a = VALUES(a), b = ?"},

	/* A word in double quotes is kept only where a string would make no sense. */
	{MYSQL, "SELECT \"x\" WHERE a = \"x\" OR \"x\" = a", "SELECT ? WHERE a = ? OR ? = a"},
	{SQLITE, "select \"t\".\"a\" from \"t\" where \"b\" not in (?, ?) order by \"c\"",
         "select \"t\".\"a\" from \"t\" where \"b\" not in (?) order by \"c\""},
	{SQLITE, "insert into \"t\" (\"a\", \"b\") values (\"x\", \"x\")",
         "insert into \"t\" (\"a\", \"b\") values (?, ?)"},
	{SQLITE, "insert into t (select \"x\")", "insert into t (select ?)"},
	{MYSQL, "SELECT 1 INTO t VALUES(\"x\")", "SELECT ? INTO t VALUES(?)"},
	{SQLITE, "update \"t\" set \"a\" = \"x\"", "update \"t\" set \"a\" = ?"},
	{MYSQL, "DO TRIM(a FROM \"x\")", "DO TRIM(a FROM ?)"},
	{SQLITE, "a IS DISTINCT FROM \"x\"", "a IS DISTINCT FROM ?"},
	{MYSQL, "CREATE USER u IDENTIFIED BY \"x\"", "CREATE USER u IDENTIFIED BY ?"},
	{MYSQL, "FROM u ORDER BY \"x\" = n", "FROM u ORDER BY ? = n"},
	{MYSQL, "DO EXTRACT(YEAR FROM \"x\")", "DO EXTRACT(YEAR FROM ?)"},
	{SQLITE, "SELECT a AS \"b\"", "SELECT a AS \"b\""},
	{MYSQL, "IDENTIFIED WITH p AS \"x\"", "IDENTIFIED WITH p AS ?"},
	{MYSQL, "REVOKE ALL FROM \"x\"", "REVOKE ALL FROM ?"},
	{SQLITE, "FROM t WHERE \"x\" IN (?, ?)", "FROM t WHERE ? IN (?)"},
	{SQLITE, "FROM \"a b\" JOIN \"c-d\"", "FROM \"a b\" JOIN \"c-d\""},
	{PGSQL, "FROM \"a b\" WHERE c = \"x y\"", "FROM \"a b\" WHERE c = ?"},

	/* In doubt. */
	{MYSQL, "a = 'the dogs' x cats' bowl'", "a = ?…"},
	{MYSQL, "a = x@y-z.org AND b", "a = ? AND b"},
	{MYSQL, "a /*!50000 , '*/ x /*' */ b", "a ?…"},
	{MYSQL, "a /*M!100100 , \"*/ x -- \" */", "a ?…"},
	{MYSQL, "a /*!40001 SQL_NO_CACHE */ b", "a b"},
	{MYSQL, "a = 1 AND b = 'open", "a = ? AND b = ?…"},
	{MYSQL, "a = 'O'Brien' AND b = 'O'Neil'", "a = ?…"},
	{MYSQL, "a = 'the boys' secret' AND b", "a = ?…"},
	{MYSQL, "a = 'C:\\' AND b = 'secret'", "a = ? AND b = ?"},
	{PGSQL, "a = 'it\\'s secret' AND b", "a = ? AND b"},
	{MYSQL, "a = 'x' AND b = 'y\\' -- '", "a = ? AND b = ?…"},
	{MYSQL, "a = 5--'\nsecret'", "a = ??…"},
	{MYSQL, "a = `open secret", "a = ?…"},
	{PGSQL, "a = $t$ secret $$", "a = ?…"},
	{OTHER, "a = q'[x' secret ']'", "a = ?…"},
	{OTHER, "a = $$x$$ /* /* */ x */ # x", "a = ?"},
};

static const char *normalise(const char *sql, enum fp_sql_dialect dialect, size_t capacity)
{
	static char text[1024];
	struct fp_buffer out = fp_buffer_fixed(text, capacity);

	fp_sql_normalise(&out, (struct fp_bytes){(const uint8_t *)sql, strlen(sql)}, dialect);
	assert_false(out.failed);
	text[out.size] = '\0';
	return text;
}

static void normalises(void **state)
{
	const struct sql_case *row = *state;

	assert_string_equal(normalise(row->sql, row->dialect, 1000), row->text);
}

static void cuts_at_a_token_and_still_reads_the_rest(void **state)
{
	(void)state;
	assert_string_equal(normalise("SELECT first, second FROM t", MYSQL, 20), "SELECT first,…");
	assert_string_equal(normalise("a = 'x' secret and so on and on'", MYSQL, 20), "a = ?…");
}

/* Writes a value full of quotes and the word "secret", escaped in one of the two ways. */
static void write_literal(struct fp_buffer *sql, bool backslash_escapes, uint64_t *seed)
{
	static const char *const pieces[] = {"secret", "'",  "\\", "\"", " ",  ",", "`",
	                                     "--",     "/*", "*/", "$$", "\n", "#", ")"};

	fp_write_u8(sql, '\'');
	for (uint64_t left = fp_random_mix((*seed)++) % 8; left > 0; left--) {
		const char *piece = pieces[fp_random_mix((*seed)++) % FP_COUNT_OF(pieces)];
		if (backslash_escapes ? *piece == '\'' || *piece == '\\' : *piece == '\'') {
			fp_write_u8(sql, backslash_escapes ? '\\' : '\'');
		}
		fp_write_text(sql, piece);
	}
	fp_write_u8(sql, '\'');
}

static void never_leaks_whichever_way_the_server_escapes(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 100000; round++) {
		char memory[512];
		struct fp_buffer sql = fp_buffer_fixed(memory, sizeof(memory));
		for (int value = 0; value < 3; value++) {
			fp_write_text(&sql, value == 0 ? "UPDATE t SET a = " : ", b = ");
			write_literal(&sql, round % 2, &seed);
		}
		const char *text =
			normalise(fp_buffer_string(&sql), round / 2 % FP_SQL_DIALECT_COUNT, 1000);
		if (strstr(text, "secret") != NULL) {
			fail_msg("%s became %s", memory, text);
		}
	}
}

/* There are more statements than the memo holds, so it both hits and starts again. */
static void the_memo_agrees_with_the_normaliser(void **state)
{
	static struct fp_sql_memo memo;
	static const char *const prefixes[] = {"", "COPY "};
	char sql[128];
	char expected[128];
	struct fp_vocabulary *vocabulary = spelling("");

	(void)state;
	for (uint64_t round = 0; round < 50000; round++) {
		uint64_t random = fp_random_mix(round);
		int table = (int)(random >> 32) & (round % 2 == 0 ? 0xf : 0xfff);
		enum fp_sql_dialect dialect = random % FP_SQL_DIALECT_COUNT;
		const char *prefix = prefixes[random >> 16 & 1];
		size_t size = (size_t)sprintf(sql, "SELECT \"a\" FROM t%d_%d WHERE b = 1 # c",
		                              table / 64, table % 64);

		struct fp_bytes text =
			fp_sql_memo_normalise(&memo, prefix,
		                              (struct fp_bytes){(const uint8_t *)sql, size},
		                              dialect, vocabulary)
				.text;
		assert_int_equal(text.size,
		                 sprintf(expected, "%s%s", prefix, normalise(sql, dialect, 1000)));
		assert_memory_equal(text.data, expected, text.size);
	}
}

static void the_memo_answers_by_the_running_request(void **state)
{
	static struct fp_sql_memo memo;
	static const char *const rounds[][2] = {
		{"", "SELECT ?"}, {"maria", "SELECT maria"}, {"", "SELECT ?"}};

	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(rounds); i++) {
		struct fp_bytes text = fp_sql_memo_normalise(&memo, "", fp_bytes_of("SELECT maria"),
		                                             MYSQL, spelling(rounds[i][0]))
		                               .text;
		assert_int_equal(text.size, strlen(rounds[i][1]));
		assert_memory_equal(text.data, rounds[i][1], text.size);
	}
}

static void masks_the_parts_of_names_that_are_not_spelled(void **state)
{
	static const char *const rows[][2] = {
		{"FROM shop_maria_orders o1", "FROM shop_?_orders o1"},
		{"shop_2_categories, shop_31337_boxes", "shop_2_categories, shop_?_boxes"},
		{"t0.created_at AS createdAt12, sha256", "t0.created_at AS createdAt12, sha256"},
		{"a3f9b2, order31337, größe", "?, ?, ?"},
		{"\"order box\", `order maria`, `order_maria`", "\"order box\", ?, `order_?`"},
		{"SELECT maria…", "SELECT ?…"},
	};

	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(rows); i++) {
		uint8_t text[128];
		text[fp_identifiers_mask(
			text, fp_bytes_of(rows[i][0]),
			spelling("shop Category box created_at createdAt sha256"))] = '\0';
		assert_string_equal((const char *)text, rows[i][1]);
	}
}

static void tells_which_statements_a_loop_could_merge(void **state)
{
	static const struct {
		bool is_repeatable;
		const char *sql;
	} rows[] = {
		{true, "SELECT * FROM t WHERE id = 1 LIMIT 1"},
		{true, "SELECT * FROM t WHERE a = 1 ORDER BY b LIMIT 10 OFFSET 0"},
		{true, "SELECT * FROM t WHERE a = 1 ORDER BY b LIMIT 0, 10"},
		{true, "SELECT * FROM t WHERE a = 1 AND b > 2 ORDER BY c, b LIMIT 10"},
		{true, "SELECT * FROM t WHERE a = 1 AND b > 2 ORDER BY b LIMIT 1"},
		{true, "UPDATE t SET a = 1 WHERE id IN (1, 2, 3)"},
		{true, "INSERT INTO t VALUES (1, 2)"},
		{false, "begin"},
		{false, "/* x */ START TRANSACTION"},
		{false, "RELEASE SAVEPOINT a"},
		{false, "FETCH 100 FROM c"},
		{false, "SELECT * FROM t WHERE a = 1 LIMIT 10 OFFSET 10"},
		{false, "SELECT * FROM t LIMIT 10, 10"},
		{false, "SELECT * FROM t LIMIT ? OFFSET :from"},
		{false,
	         "SELECT * FROM t WHERE a = 1 AND `t`.`id` >= ? ORDER BY `t`.`id` ASC LIMIT 100"},
		{false, "DELETE FROM t WHERE a < 1 LIMIT 1000"},
		{false, "SELECT * FROM t WHERE id IN (" TEN TEN TEN TEN TEN "1)"},
	};

	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(rows); i++) {
		char memory[512];
		struct fp_buffer out = fp_buffer_fixed(memory, sizeof(memory));
		if (fp_sql_normalise(&out, fp_bytes_of(rows[i].sql), MYSQL) !=
		    rows[i].is_repeatable) {
			fail_msg("%s", rows[i].sql);
		}
	}
}

int main(void)
{
	struct CMUnitTest tests[FP_COUNT_OF(cases) + 6] = {
		cmocka_unit_test(tells_which_statements_a_loop_could_merge),
		cmocka_unit_test(the_memo_answers_by_the_running_request),
		cmocka_unit_test(masks_the_parts_of_names_that_are_not_spelled),
		cmocka_unit_test(cuts_at_a_token_and_still_reads_the_rest),
		cmocka_unit_test(never_leaks_whichever_way_the_server_escapes),
		cmocka_unit_test(the_memo_agrees_with_the_normaliser),
	};

	for (size_t i = 0; i < FP_COUNT_OF(cases); i++) {
		tests[i + 6] = (struct CMUnitTest){
			.name = cases[i].sql, .test_func = normalises, .initial_state = &cases[i]};
	}
	return cmocka_run_group_tests_name("sql", tests, NULL, NULL);
}
