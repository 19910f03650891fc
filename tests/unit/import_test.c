/* Other profilers' formats: what each reader makes of small files, and what it refuses. */
#include "tests/unit/sketch.h"

#define XHPROF(entries) "{\"main()\": {\"ct\": 1, \"wt\": 100}, " entries "}"
#define SPEEDSCOPE(profile)                                                                        \
	"{\"shared\": {\"frames\": [{\"name\": \"a\"}, {\"name\": \"b\"}]}, \"profiles\": "        \
	"[" profile "]}"
#define EVENT(type, frame, at) "{\"type\": \"" type "\", \"frame\": " #frame ", \"at\": " #at "}"
#define CALL(name, cost) "cfn=" name "\ncalls=1 0 0\n1 " #cost "\n"
#define XDEBUG "version: 1\ncreator: xdebug 3\nevents: Time_(10ns)\nfl=(1) /a.php\n"

/* `expected` is each function's name, self, total and calls; or part of an error. */
static const struct row {
	const char *name, *input, *expected;
} rows[] = {
	{"callgrind with two callers of one function",
         "events: Ir\nfn=top\n1 5\ncfn=a\ncalls=1 1\n1 30\ncfn=b\ncalls=3 1\n1 7\n"
         "fn=a\n1 10\ncfn=b\ncalls=2 1\n1 20\nfn=b\n1 27",
         "a 10 30 1, b 27 27 5, top 5 42 0, {main} 0 42 1, "},
	{"one name in two files is two functions",
         "events: Ir\nfl=x.c\nfn=(1) f\n1 2\ncfi=y.c\ncfn=(1)\ncalls=1 1\n1 3\nfl=y.c\nfn=(1)\n1 3",
         "f 2 5 0, f 3 3 1, {main} 0 5 1, "},
	{"Valgrind's recursion counts once",
         "events: Ir\nfn={main}\ncfn=f\ncalls=1 1\n1 9\nfn=f\n1 4\ncfn=f'2\ncalls=2 1\n1 "
         "5\nfn=f'2\n1 5",
         "f 9 9 3, {main} 0 9 1, "},
	{"functions that only call each other",
         "events: Ir\nfn=a\n1 1\ncfn=b\ncalls=1 1\n1 2\nfn=b\n1 2\ncfn=a\ncalls=1 1\n1 1",
         "a 1 1 1, b 2 2 1, {main} 0 0 1, "},
	{"Xdebug's names become ours",
         XDEBUG "fn=(1) A->b\n1 100\nfl=(2) php:internal\nfn=(2) php::md5\n1 200\n"
                "fl=(1)\nfn=(3) require::/b.php\n1 300\nsummary: 600\n",
         "A::b 1 1 1, md5 2 2 1, {file:/b.php} 3 3 1, {main} 0 6 0, "},
	{"a killed Xdebug", XDEBUG "fn=(1) a\n1 100\nfl=(1)\nfn=(", "a 1 1 1, {main} 0 1 0, "},
	{"Xdebug's recursion counts once, through another function too",
         XDEBUG "fn=a\n1 100\nfn=b\n1 200\n" CALL("a", 100) "fn=a\n1 400\n" CALL(
		 "b", 300) "fn={main}\n1 0\n" CALL("a", 700),
         "a 5 7 2, b 2 3 1, {main} 0 7 1, "},
	{"Xdebug's blocks out of order, as with fibers",
         XDEBUG "fn={main}\n1 0\n" CALL("a", 100) "fn=a\n1 100\n", "a 1 1 1, {main} 0 1 1, "},
	{"a name that was never given", "events: Ir\nfn=(4)\n",
         "test:2: no earlier line gives (4)"},
	{"costs of no function", "events: Ir\n1 2\n", "test:2: there are costs before any fn="},
	{"more costs than events", "events: Ir\nfn=a\n1 2 3\n", "test:3: expected a whole number"},
	{"a negative cost", "events: Ir\nfn=a\n1 -2\n", "a negative value of events"},
	{"parts that count different things", "events: Ir\nfn=a\n1 2\nevents: Dr\n",
         "other events"},

	{"XHProf's recursion counts once",
         XHPROF("\"main()==>a\": {\"ct\": 1, \"wt\": 80}, \"a==>b\": {\"ct\": 2, \"wt\": 50},"
                "\"b==>a@1\": {\"ct\": 4, \"wt\": 20}"),
         "a 50 80 5, b 30 50 2, {main} 20 100 1, "},
	{"serialized XHProf",
         "a:2:{s:10:\"main()==>a\";a:2:{s:2:\"ct\";i:2;s:2:\"wt\";i:9;}"
         "s:6:\"main()\";a:2:{s:2:\"ct\";i:1;s:2:\"wt\";d:12;}}\n",
         "a 9 9 2, {main} 3 12 1, "},
	{"MongoDB's documents, one of them empty",
         "{\"profile\": {\"main()\": {\"ct\": 1, \"wt\": {\"$numberLong\": \"7\"}}}}\n"
         "{\"profile\": []}\n{\"profile\": {\"main()\": {\"ct\": 1, \"wt\": 2}}}\n",
         "{main} 9 9 2, "},
	{"serialized XHProf that is cut short", "a:1:{s:6:\"main()\";a:2:{s:2:\"ct", "cut short"},
	{"JSON that is cut short", "{\"main()\": {\"ct\": 1", "its JSON is cut short"},
	{"a time that is no number", "{\"main()\": {\"ct\": 1, \"wt\": \"x\"}}", "needs numbers"},

	{"speedscope's samples, with idle time",
         SPEEDSCOPE("{\"type\": \"sampled\", \"unit\": \"milliseconds\", "
                    "\"samples\": [[0, 1], [], [0]], \"weights\": [0.5, 9, 2]}"),
         "a 2000 2500 null, b 500 500 null, {main} 0 2500 null, "},
	{"speedscope's events",
         SPEEDSCOPE("{\"type\": \"evented\", \"unit\": \"none\", \"events\": [" EVENT(
		 "O", 0, 5) "," EVENT("O", 1, 6) "," EVENT("C", 1, 9) "," EVENT("C", 0, 10) "]}"),
         "a 2 5 null, b 3 3 null, {main} 0 5 null, "},
	{"a frame that is not there",
         SPEEDSCOPE("{\"type\": \"sampled\", \"samples\": [[2]], \"weights\": [1]}"),
         "not in shared.frames"},
	{"too few weights",
         SPEEDSCOPE("{\"type\": \"sampled\", \"samples\": [[0]], \"weights\": []}"),
         "a weight is missing"},

	{"an access log", "::1 - - [04/Jan/2027:10:00:00 +0000] \"GET /a;b HTTP/1.1\" 200 512\n",
         "test is an access log, not a profile in callgrind, .fprof, pprof, speedscope, XHProf or"},
	{"another log", "Jan 4 worker exited with 3\n", "test is not a profile in"},
	{"gzip that is cut short", "\x1f\x8b\x08", "test is gzipped, and cut short"},
};

static void write_number(struct fp_buffer *out, const cJSON *function, const char *name)
{
	char *text = cJSON_PrintUnformatted(at(function, name));

	fp_write_format(out, " %s", text);
	free(text);
}

static void reads(void **state)
{
	const struct row *row = *state;
	struct fp_buffer file = {0};
	struct fp_buffer seen = {0};
	const cJSON *function = NULL;

	fp_write_text(&file, row->input);

	cJSON *answer = report_of(&file, "functions", "sort=name");
	cJSON_ArrayForEach(function, at(answer, "functions"))
	{
		fp_write_text(&seen, cJSON_GetStringValue(at(function, "name")));
		write_number(&seen, function, "self");
		write_number(&seen, function, "total");
		write_number(&seen, function, "calls");
		fp_write_text(&seen, ", ");
	}
	if (at(answer, "error") != NULL) {
		assert_contains(cJSON_GetStringValue(at(answer, "error")), row->expected);
	} else {
		assert_string_equal(fp_buffer_string(&seen), row->expected);
	}
	cJSON_Delete(answer);
	fp_buffer_finish(&seen);
	fp_buffer_finish(&file);
}

static void estimated_stacks_say_so_wherever_they_go(void **state)
{
	struct fp_buffer file = {0};

	(void)state;
	fp_write_text(&file, XHPROF("\"main()==>a\": {\"ct\": 1, \"wt\": 80}"));

	char *folded = export_of(&file, "folded", "");
	assert_contains(folded, FP_NAME_ESTIMATED_MAIN ";a 80000\n");
	fp_buffer_clear(&file);
	fp_write_text(&file, folded);

	cJSON *answer = report_of(&file, "flame", "");
	assert_contains(cJSON_GetStringValue(at(answer, "notes.0")), "Stacks are estimated");
	cJSON_Delete(answer);
	free(folded);
	fp_buffer_finish(&file);
}

int main(void)
{
	struct CMUnitTest tests[FP_COUNT_OF(rows) + 1] = {
		cmocka_unit_test(estimated_stacks_say_so_wherever_they_go),
	};

	for (size_t i = 0; i < FP_COUNT_OF(rows); i++) {
		tests[i + 1] = (struct CMUnitTest){.name = rows[i].name,
		                                   .test_func = reads,
		                                   .initial_state = (void *)&rows[i]};
	}
	return cmocka_run_group_tests_name("import", tests, NULL, NULL);
}
