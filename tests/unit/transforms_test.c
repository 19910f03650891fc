#include "proto/words.h"
#include "tests/unit/sketch.h"

#define SHOP                                                                                       \
	"App\\Cart::total@src/Cart.php 1\n"                                                        \
	"App\\Cart::total@src/Cart.php;App\\Cart::price@src/Cart.php#9 2\n"                        \
	"App\\Cart::total@src/Cart.php;Orm\\Db::get@vendor/acme/orm/Db.php 4\n"                    \
	"App\\Cart::total@src/Cart.php;Orm\\Db::get@vendor/acme/orm/Db.php;php::usleep 8\n"

static const struct row {
	const char *name, *profile, *options, *folded;
} rows[] = {
	{"focus moves each outermost match under the root", "a 1\na;f 2\na;f;g 3\nb;f;f 4\nb 9",
         "focus=f", "{main};f 2000\n{main};f;g 3000\n{main};f;f 4000\n"},
	{"focus on the root keeps everything", " 1\na 2", "focus={main}",
         "{main} 1000\n{main};a 2000\n"},
	{"hide charges the caller and lifts the callees", "a 1\na;h 2\na;h;b 3\na;b 4", "hide=h",
         "{main};a 3000\n{main};a;b 7000\n"},
	{"hide doesn't add calls to the caller", "a 1 1\na;h 2 50", "hide=h&metric=calls",
         "{main};a 1\n"},
	{"hide takes a folder", SHOP, "hide=vendor/&hide=*::price",
         "{main};App\\Cart::total 7000\n{main};App\\Cart::total;usleep 8000\n"},
	{"a folder is matched whole", "a@myvendor/a.php 1", "hide=vendor/", "{main};a 1000\n"},
	{"hide takes internal functions", "a 1\na;php::usort 2\na;php::usort;b 3",
         "hide={internal}", "{main};a 3000\n{main};a;b 3000\n"},
	{"direct recursion collapses", "f 1\nf;f 2\nf;f;f;g 3", "collapse=recursion",
         "{main};f 3000\n{main};f;g 3000\n"},
	{"mutual recursion collapses", "a 1\na;b 2\na;b;a 4\na;b;a;b 8", "collapse=recursion",
         "{main};a 5000\n{main};a;b 10000\n"},
	{"invert", " 1\na;c 2\nb;c 3\nb 4", "invert=1",
         "{main} 1000\n{main};c;a 2000\n{main};c;b 3000\n{main};b 4000\n"},
	{"a switch that is off", "a;b 1", "invert=0", "{main};a;b 1000\n"},
	{"group by class", SHOP, "group=class",
         "{main};App\\Cart 3000\n{main};App\\Cart;Orm\\Db 4000\n"
         "{main};App\\Cart;Orm\\Db;usleep 8000\n"},
	{"group by namespace", SHOP "f@f.php 1", "group=namespace",
         "{main};App 3000\n{main};App;Orm 4000\n{main};App;Orm;{internal} 8000\n"
         "{main};{global} 1000\n"},
	{"group by file", SHOP, "hide=Orm\\*&group=file",
         "{main};src/Cart.php 7000\n{main};src/Cart.php;{internal} 8000\n"},
	{"group by package", SHOP "p@wp-content/plugins/seo/inc/p.php 1", "group=package",
         "{main};{app} 3000\n{main};{app};acme/orm 4000\n{main};{app};acme/orm;{internal} 8000\n"
         "{main};plugins/seo 1000\n"},
	{"transforms run in their order", "a;b;c 1", "hide=b&focus=b", ""},
	{"and in the other order", "a;b;c 1", "focus=b&hide=b", "{main};c 1000\n"},
	{"an unknown group is refused", "a 1", "group=colour",
         "error: group must be class, namespace, file or package, not \"colour\""},
};

static void transforms(void **state)
{
	const struct row *row = *state;
	struct fp_buffer file = saved(sketch(FP_KIND_TRACE, "/", row->profile));
	char *folded = export_of(&file, "folded", row->options);

	assert_string_equal(folded, row->folded);
	free(folded);
	fp_buffer_finish(&file);
}

static void resolves_paths(void **state)
{
	static const char *const cases[][3] = {
		{"resolve=/home/me", "/home/me/src/a.php", "/usr/share/b.php"},
		{"resolve=/home/me/", "/home/me/src/a.php", "/usr/share/b.php"},
		{"resolve=/usr/share=>/opt", "src/a.php", "/opt/b.php"},
		{"resolve=https://example.com/{release}/{file}#L{line}",
	         "https://example.com/v2/src/a.php#L7", "/usr/share/b.php"},
	};
	struct fp_builder builder =
		sketch(FP_KIND_TRACE, "/", "a@src/a.php#7 2\nb@/usr/share/b.php 1");

	(void)state;
	fp_builder_label(&builder, "release", "v2");

	struct fp_buffer file = saved(builder);
	for (size_t i = 0; i < FP_COUNT_OF(cases); i++) {
		cJSON *answer = report_of(&file, "functions", cases[i][0]);

		assert_string_equal(text_at(answer, "functions.=a|file"), cases[i][1]);
		assert_string_equal(text_at(answer, "functions.=b|file"), cases[i][2]);
		cJSON_Delete(answer);
	}
	fp_buffer_finish(&file);
}

static void stages_are_added_removed_and_reset(void **state)
{
	struct fp_pipeline pipeline = pipeline_of("hide=a&focus=b&hide=c&limit=");
	struct fp_error error;

	(void)state;
	assert_int_equal(pipeline.option_count, 3);
	fp_pipeline_remove(&pipeline, "hide");
	assert_int_equal(pipeline.option_count, 1);
	assert_string_equal(pipeline.options[0].value, "b");
	assert_false(fp_pipeline_add(&pipeline, "metric", "speed", &error));
	assert_contains(error.message, "choose from wall, cpu");
	assert_false(fp_pipeline_add(&pipeline, "limit", "-1", &error));
	assert_false(fp_pipeline_add(&pipeline, "route", "/", &error));
	fp_pipeline_finish(&pipeline);
	for (int i = 0; i < FP_MAX_STAGES; i++) {
		assert_true(fp_pipeline_add(&pipeline, "hide", "a", &error));
	}
	assert_false(fp_pipeline_add(&pipeline, "hide", "a", &error));
	fp_pipeline_finish(&pipeline);
}

/* Options share a query string with labels. */
static void no_option_can_be_a_label(void **state)
{
	(void)state;
	for (const struct fp_transform *row = fp_transforms; row->option.name != NULL; row++) {
		assert_non_null(fp_word_find(row->option.name));
	}
	for (const struct fp_stage_option *row = fp_report_options; row->name != NULL; row++) {
		assert_non_null(fp_word_find(row->name));
	}
}

int main(void)
{
	struct CMUnitTest tests[FP_COUNT_OF(rows) + 3] = {
		cmocka_unit_test(resolves_paths),
		cmocka_unit_test(stages_are_added_removed_and_reset),
		cmocka_unit_test(no_option_can_be_a_label),
	};

	for (size_t i = 0; i < FP_COUNT_OF(rows); i++) {
		tests[i + 3] = (struct CMUnitTest){.name = rows[i].name,
		                                   .test_func = transforms,
		                                   .initial_state = (void *)&rows[i]};
	}
	return cmocka_run_group_tests_name("transforms", tests, NULL, NULL);
}
