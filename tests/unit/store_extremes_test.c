/* Requests that are each within the limits, and together are not. None may stop the rollups. */
#include <zstd.h>

#include "tests/unit/store_rig.h"

struct bulk {
	enum fp_kind kind;
	uint32_t frames, spans;
	int text_bytes; /* of each name, file and statement, no two of which are alike */
	double ns;      /* of each frame and span */
	bool noisy;     /* texts are random, and alike only when they are megabytes apart */
};

static void add_noise(char *text, int size, uint32_t number)
{
	uint64_t state = number % 512;

	for (int i = 0; i < size - 10; i++) {
		state = state * FP_HASH_MULTIPLIER + 1;
		text[i] = (char)('!' + (state >> 40) % 94);
	}
}

static void add_bulk(struct rig *rig, const char *route, struct bulk bulk)
{
	static uint32_t texts;
	static char text[FP_MAX_TEXT_BYTES + 1];
	struct fp_builder builder = {0};
	struct fp_profile head = {
		.kind = bulk.kind,
		.start_unix_us = rig->now,
		.labels = {{"route", route}},
		.label_count = 1,
		.counter_mask = FP_BIT(FP_COUNTER_REQUESTS) | FP_BIT(FP_COUNTER_WALL_NS),
		.counters = {[FP_COUNTER_REQUESTS] = 1, [FP_COUNTER_WALL_NS] = bulk.ns},
	};

	request_id(++rig->ids, head.id);
	fp_builder_start(&builder, &head, FP_BIT(FP_METRIC_WALL_NS));
	for (uint32_t i = 0; i < bulk.frames + bulk.spans; i++) {
		(void)snprintf(text, sizeof(text), "%0*" PRIu32, bulk.text_bytes, texts++);
		add_noise(text, bulk.noisy ? bulk.text_bytes : 0, texts);
		if (i < bulk.frames) {
			struct fp_frame frame = {.name = text, .file = text};
			uint32_t node =
				fp_builder_child(&builder, 0, fp_builder_frame(&builder, &frame));
			builder.profile.self[FP_METRIC_WALL_NS][node] = bulk.ns;
		} else {
			fp_builder_span(&builder,
			                &(struct fp_span){text, .count = 1, .wall_ns = bulk.ns});
		}
	}
	assert_int_equal(fp_record_encode(&builder.profile, &rig->records), FP_OK);
	fp_builder_finish(&builder);
}

struct sums {
	double requests, wall_ns, statements;
};

static bool add_up(void *context, const char *route, struct fp_builder *merged)
{
	const struct fp_profile *profile = &merged->profile;
	struct sums *sums = context;

	(void)route;
	sums->requests += profile->counters[FP_COUNTER_REQUESTS];
	for (uint32_t i = 0; i < profile->node_count; i++) {
		sums->wall_ns += profile->self[FP_METRIC_WALL_NS][i];
	}
	for (uint32_t i = 0; i < profile->span_count; i++) {
		sums->statements += profile->spans[i].count;
	}
	return true;
}

static struct sums sums_of(struct rig *rig, const char *filter)
{
	struct sums sums = {0};
	struct fp_notes notes;

	must(fp_query_profiles(rig->reader, where(rig, "from=0 %s", filter), false, add_up, &sums,
	                       &notes, &error));
	return sums;
}

static void absurd_times(void **state)
{
	struct rig *rig = *state;

	for (int i = 0; i < 2; i++) {
		add_bulk(rig, "/", (struct bulk){.frames = 1, .spans = 1, .ns = 1e60});
		deliver(rig);
	}
	pass(rig, FP_HOUR_US);
	assert_int_equal(sums_of(rig, "").requests, 2);
}

static void more_names_than_one_record_holds(void **state)
{
	struct rig *rig = *state;
	const uint32_t frames = FP_MAX_INFLATED_BYTES / FP_MAX_TEXT_BYTES / 4;

	for (int i = 0; i < 2; i++) {
		add_bulk(rig, "/",
		         (struct bulk){.frames = frames, .text_bytes = FP_MAX_TEXT_BYTES, .ns = 1});
		deliver(rig);
	}
	pass(rig, FP_MINUTE_US * 2);
	assert_int_equal(sums_of(rig, "").wall_ns, 2 * frames);
}

static void long_statements_count_toward_the_memory_of_an_aggregator(void **state)
{
	struct rig *rig = *state;

	for (int i = 0; i < 8; i++) {
		add_bulk(rig, "/", (struct bulk){.spans = 4000, .text_bytes = 2000, .ns = 1});
		deliver(rig);
	}
	assert_true(rig->writer.aggregator.pending.rollups.count >
	            0); /* 128 MB of text, in two rollups */
	assert_int_equal(sums_of(rig, "").statements, 8 * 4000);
}

static void more_statements_than_one_profile_holds(void **state)
{
	struct rig *rig = *state;
	const uint32_t spans = FP_MAX_ROLLUP_SPANS;
	const uint32_t routes = FP_MAX_SPANS / spans + 1;

	for (uint32_t i = 0; i < routes; i++) {
		char route[16];
		(void)snprintf(route, sizeof(route), "/%" PRIu32, i);
		add_bulk(rig, route, (struct bulk){.spans = spans, .ns = 1});
	}
	deliver(rig);
	pass(rig, 0);
	assert_int_equal(sums_of(rig, "route=/*").statements, routes * spans);
}

/* The record that is not counted makes the journal compress the others again, and less well. */
static struct fp_delivery deliver_noise(struct rig *rig, uint32_t records)
{
	struct bulk bulk = {.spans = 24000 / records, .text_bytes = 4000, .ns = 1, .noisy = true};

	rig->codec.compressor = ZSTD_createCCtx();
	ZSTD_CCtx_setParameter(rig->codec.compressor, ZSTD_c_enableLongDistanceMatching, 1);
	add(rig, (struct request){.merged = 2});
	add(rig, (struct request){.ms = 1});
	for (uint32_t i = 0; i < records; i++) {
		add_bulk(rig, "/", bulk);
	}
	return deliver(rig);
}

static void records_that_compress_to_more_than_one_batch(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(deliver_noise(rig, 24).rejected, 0);
	assert_int_equal(counted(rig, where(rig, "from=0")), 25);
}

static void one_record_that_compresses_to_more_than_a_batch(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(deliver_noise(rig, 1).rejected, 1);
	assert_int_equal(counted(rig, where(rig, "from=0")), 1);
}

/* Each takes a 64th of what a delivery may hold, and a little more. */
static struct fp_bytes heavy_traces(struct rig *rig, int count, struct fp_buffer *batches)
{
	const uint32_t frames = FP_MAX_INTAKE_BYTES / 64 / (2 * FP_MAX_TEXT_BYTES);

	for (int i = 0; i < count; i++) {
		add_bulk(rig, "/",
		         (struct bulk){FP_KIND_TRACE, frames, .text_bytes = FP_MAX_TEXT_BYTES,
		                       .ns = 1});
		struct fp_bytes batch = wrap(rig, false);
		fp_write(batches, batch.data, batch.size);
	}
	return fp_buffer_bytes(batches);
}

static void more_to_keep_than_a_delivery_may_hold(void **state)
{
	struct rig *rig = *state;
	struct fp_buffer batches = {0};
	struct fp_delivery heavy = {1, 1, heavy_traces(rig, 70, &batches), .is_file = true};
	struct fp_delivery next = {.origin = 2, .sequence = 1};

	rig_close(rig);
	struct fp_journal *journal = fp_journal_create(&rig->config, &error);
	must(journal != NULL);
	assert_false(fp_journal_append(journal, &heavy, &error));
	assert_int_equal(error.fault, FP_FAULT_TOO_LARGE);
	must(fp_journal_append(journal, &next, &error));
	fp_journal_destroy(journal);
	rig_open(rig);
	assert_int_equal(counted(rig, where(rig, "from=0")), 0);

	heavy.is_file = false;
	next.sequence++;
	must(fp_writer_commit(&rig->writer, (struct fp_delivery *[]){&heavy, &next}, 2, rig->now,
	                      &error) == 1);
	assert_in_range(heavy.requests, 32, 64);
	assert_int_equal(heavy.requests + heavy.rejected, 70);
	assert_int_equal(counted(rig, where(rig, "from=0")), heavy.requests);
	assert_int_equal(listed(rig, where(rig, "from=0")), heavy.requests);
	fp_buffer_finish(&batches);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(absurd_times),
		rig_test(more_names_than_one_record_holds),
		rig_test(long_statements_count_toward_the_memory_of_an_aggregator),
		rig_test(more_statements_than_one_profile_holds),
		rig_test(records_that_compress_to_more_than_one_batch),
		rig_test(one_record_that_compresses_to_more_than_a_batch),
		rig_test(more_to_keep_than_a_delivery_may_hold),
	};
	return cmocka_run_group_tests_name("extremes", tests, NULL, NULL);
}
