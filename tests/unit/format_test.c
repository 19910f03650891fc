/* The format grows: a reader skips what a later release adds, and reads the rest. */
#include "proto/column.h"
#include "proto/record_layout.h"
#include "proto/stack.h"
#include "server/store/rows.h"
#include "tests/unit/sketch.h"

#define LATER 40 /* the number of some metric, counter, kind or section of a later release */

static void write_span(struct fp_buffer *out, unsigned kind, const char *text)
{
	fp_write_varint(out, kind);
	fp_write_varint(out, 1);
	fp_write_string(out, text);
	for (int i = 0; i < 3; i++) {
		fp_write_f64(out, 2);
	}
}

static void write_section(struct fp_buffer *out, unsigned tag, const char *body, size_t size)
{
	fp_write_varint(out, tag);
	fp_write_sized(out, (struct fp_bytes){(const uint8_t *)body, size});
}

#define SECTION(out, tag, literal) write_section(out, tag, literal, sizeof(literal) - 1)

/* Written from docs/formats.md: {main} calls f, which takes 7 µs and has two spans. */
static void write_later_record(struct fp_buffer *out, unsigned kind)
{
	size_t start = out->size;

	fp_buffer_extend(out, FP_RECORD_PREFIX_BYTES);
	fp_write_u8(out, 2);
	fp_write_varint(out, kind);
	fp_write_varint(out, FP_FLAG_SPANS | 1ULL << LATER);
	fp_write_u64(out, 1700000000000000);
	fp_buffer_extend(out, FP_ID_BYTES);
	fp_write_varint(out, 200);
	fp_write_string(out, "GET");
	fp_buffer_extend(out, 2); /* no trace request, and no labels */
	fp_write_varint(out, FP_BIT(FP_COUNTER_REQUESTS) | 1ULL << LATER);
	fp_write_f64(out, 1);
	fp_write_f64(out, -5);
	SECTION(out, LATER, "anything");

	size_t section = fp_section_begin(out, FP_SECTION_TREE);
	fp_write(out, "\2\2", 2);
	fp_write_varint(out, FP_BIT(FP_METRIC_WALL_NS) | FP_BIT(FP_METRIC_CPU_NS) |
	                             FP_BIT(FP_METRIC_CALLS) | 1ULL << LATER);
	fp_write(out, "\3\0\0\0{main}\0f\0\0\0\1\0", 17);
	fp_write_text(out, "a later field");
	fp_section_end(out, section);

	SECTION(out, FP_SECTION_COLUMN, "\50anything");
	SECTION(out, FP_SECTION_COLUMN, "\0\350\7\0\16");
	section = fp_section_begin(out, FP_SECTION_SPANS);
	fp_write_varint(out, 2);
	write_span(out, LATER, "later");
	write_span(out, FP_SPAN_SQL, "SELECT ?");
	fp_section_end(out, section);
	SECTION(out, FP_SECTION_EVENTS,
	        "\3"
	        "\2\1\2\1"
	        "\2\1\0\2"
	        "\2\3\0\0");

	struct fp_buffer prefix = fp_buffer_fixed(out->data + start, FP_RECORD_PREFIX_BYTES);
	fp_write_u32(&prefix, (uint32_t)(out->size - start));
	fp_write_u32(&prefix, FP_RECORD_PREFIX_BYTES);
	fp_write_u32(&prefix, FP_RECORD_PREFIX_BYTES);
}

static enum fp_status check_known_parts(void *context, const struct fp_profile *profile,
                                        struct fp_bytes record)
{
	(void)record;
	++*(int *)context;
	assert_int_equal(profile->flags, FP_FLAG_SPANS);
	assert_int_equal(profile->counter_mask, FP_BIT(FP_COUNTER_REQUESTS));
	assert_true(profile->counters[FP_COUNTER_REQUESTS] == 1);
	assert_string_equal(profile->frames[profile->frame[1]].name, "f");
	assert_true(profile->self[FP_METRIC_WALL_NS][1] == 7000);
	assert_true(profile->self[FP_METRIC_CPU_NS][1] == 7000);
	assert_true(profile->self[FP_METRIC_CALLS][1] == 0);
	assert_null(profile->self[FP_METRIC_THROWS]);
	assert_int_equal(profile->span_count, 1);
	assert_string_equal(profile->spans[0].text, "SELECT ?");
	assert_int_equal(profile->event_count, 2);
	assert_int_equal(profile->events[0].span, 0);
	assert_int_equal(profile->events[1].span, FP_NONE);
	return FP_OK;
}

static void skips_what_it_does_not_know(void **state)
{
	struct fp_buffer records = {0};
	struct fp_buffer batch = {0};
	struct fp_codec codec = {0};
	struct fp_decoder decoder = {0};
	struct fp_sender sender = {.id = 1, .sections = TEXT_BYTES("\50\1x")};
	int visited = 0;
	(void)state;

	write_later_record(&records, LATER);
	assert_int_equal(fp_record_decode(&decoder, fp_buffer_bytes(&records)), FP_UNKNOWN_KIND);
	write_later_record(&records, FP_KIND_TRACE);
	assert_int_equal(fp_batch_encode(&codec, &sender, fp_buffer_bytes(&records), &batch),
	                 FP_OK);
	assert_int_equal(fp_batch_visit(&codec, &decoder, fp_buffer_bytes(&batch),
	                                check_known_parts, &visited),
	                 FP_OK);
	assert_int_equal(visited, 1);

	records.data[FP_RECORD_PREFIX_BYTES] = FP_FORMAT_VERSION + 1;
	assert_int_equal(fp_record_decode(&decoder, fp_buffer_bytes(&records)), FP_NEWER_FORMAT);
	fp_buffer_finish(&records);
	fp_buffer_finish(&batch);
	fp_codec_finish(&codec);
	fp_decoder_finish(&decoder);
}

static void leaves_out_columns_of_zeros(void **state)
{
	struct fp_builder trace = sketch(FP_KIND_TRACE, "/", "a;b;c;d;e;f 5 1 0");
	struct fp_profile without = trace.profile;
	struct fp_buffer records[2] = {0};
	struct fp_decoder decoder = {0};
	(void)state;

	without.self[FP_METRIC_MEMORY_BYTES] = NULL;
	assert_int_equal(fp_record_encode(&trace.profile, &records[0]), FP_OK);
	assert_int_equal(fp_record_encode(&without, &records[1]), FP_OK);
	assert_int_equal(records[0].size, records[1].size);
	assert_int_equal(fp_record_decode(&decoder, fp_buffer_bytes(&records[0])), FP_OK);
	assert_int_equal(fp_profile_metrics(&decoder.profile), fp_profile_metrics(&trace.profile));
	assert_true(fp_column_is_default(&decoder.profile, FP_METRIC_MEMORY_BYTES));
	fp_buffer_finish(&records[0]);
	fp_buffer_finish(&records[1]);
	fp_decoder_finish(&decoder);
	fp_builder_finish(&trace);
}

static void failures_add_up_by_cause(void **state)
{
	struct fp_builder request = sketch(FP_KIND_SAMPLE, "/", "a 5");
	struct fp_builder sum = {0};
	struct fp_buffer stack = {0};
	struct fp_buffer record = {0};
	struct fp_decoder decoder = {0};
	struct fp_frame frame = {.name = "pay", .file = "/app/pay.php", .line = 27};
	(void)state;

	fp_stack_write(&stack, &frame);
	struct fp_failure failure = {FP_FAILURE_EXCEPTION,    0, "Declined", "/app/pay.php",
	                             fp_buffer_bytes(&stack), 1};
	struct fp_profile failed = request.profile;
	failed.failures = &failure;
	failed.failure_count = 1;
	for (uint32_t i = 0; i < 600; i++) {
		failure.line = i % 300;
		assert_int_equal(fp_builder_merge_weighted(&sum, &failed, 2), FP_OK);
		assert_int_equal(fp_builder_merge(&sum, &request.profile), FP_OK);
	}
	assert_int_equal(fp_record_encode(&sum.profile, &record), FP_OK);
	assert_int_equal(fp_record_decode(&decoder, fp_buffer_bytes(&record)), FP_OK);

	const struct fp_profile *read = &decoder.profile;
	double count = 0;
	for (uint32_t i = 0; i < read->failure_count; i++) {
		count += read->failures[i].count;
	}
	assert_true(count == 1200 && read->failures[0].count == 4);
	assert_string_equal(read->failures[read->failure_count - 1].class_name, FP_NAME_OVERFLOW);
	struct fp_reader frames = {.at = read->failures[5].stack.data,
	                           .left = read->failures[5].stack.size};
	assert_true(fp_stack_next(&frames, &frame));
	assert_string_equal(frame.name, "pay");
	assert_int_equal(frame.line, 27);
	assert_false(fp_stack_next(&frames, &frame));
	fp_builder_finish(&request);
	fp_builder_finish(&sum);
	fp_buffer_finish(&stack);
	fp_buffer_finish(&record);
	fp_decoder_finish(&decoder);
}

static void a_base_comes_before_its_metric(void **state)
{
	(void)state;
	for (enum fp_metric metric = 0; metric < FP_METRIC_COUNT; metric++) {
		const struct fp_metric_info *row = &fp_metrics[metric];
		assert_true(!row->has_base || (row->base < metric &&
		                               fp_metrics[row->base].is_steady == row->is_steady));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(skips_what_it_does_not_know),
		cmocka_unit_test(leaves_out_columns_of_zeros),
		cmocka_unit_test(failures_add_up_by_cause),
		cmocka_unit_test(a_base_comes_before_its_metric),
	};
	return cmocka_run_group_tests_name("format", tests, NULL, NULL);
}
