#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>

#include "agent/ship/shipper.h"
#include "server/ingest/listen/reassembly.h"

#define CHUNKS 7
#define BATCH_BYTES (CHUNKS * FP_CHUNK_BYTES - 100)

static uint8_t batch[BATCH_BYTES];
static struct fp_reassembly reassembly;

static struct fp_chunk chunk_of(uint64_t sequence, uint32_t index)
{
	size_t offset = (size_t)index * FP_CHUNK_BYTES;

	return (struct fp_chunk){
		.sender = 1,
		.sequence = sequence,
		.batch_size = BATCH_BYTES,
		.index = index,
		.payload = {batch + offset, FP_MIN(FP_CHUNK_BYTES, BATCH_BYTES - offset)},
	};
}

static void sealed_chunks_join_in_any_order(void **state)
{
	static const uint32_t order[] = {6, 0, 3, 3, 1, 6, 5, 2, 4};
	struct fp_bytes whole = {0};
	struct fp_key key;

	(void)state;
	assert_true(fp_key_derive(&key, "secret", FP_DATAGRAM_KEY_USE));
	for (size_t i = 0; i < FP_COUNT_OF(order); i++) {
		uint8_t datagram[FP_DATAGRAM_BYTES];
		struct fp_chunk chunk = chunk_of(1, order[i]);
		size_t size = fp_datagram_encode(&chunk, &key, datagram);
		assert_null(memmem(datagram, size, chunk.payload.data, 16));
		assert_int_equal(fp_datagram_decode(&chunk, &key, datagram, size), FP_DATAGRAM_OK);
		assert_int_equal(whole.size, 0);
		whole = fp_reassembly_add(&reassembly, &chunk, 0);
	}
	assert_int_equal(whole.size, BATCH_BYTES);
	assert_memory_equal(whole.data, batch, BATCH_BYTES);
	fp_reassembly_finish(&reassembly);
}

static void a_seal_covers_every_byte(void **state)
{
	const struct fp_chunk sent = chunk_of(1, 2);
	uint8_t datagram[FP_DATAGRAM_BYTES];
	struct fp_chunk chunk;
	struct fp_key key;

	(void)state;
	assert_true(fp_key_derive(&key, "secret", FP_DATAGRAM_KEY_USE));
	for (size_t i = 0; i < FP_DATAGRAM_BYTES; i++) {
		size_t size = fp_datagram_encode(&sent, &key, datagram);
		datagram[i] ^= 1;
		assert_int_not_equal(fp_datagram_decode(&chunk, &key, datagram, size),
		                     FP_DATAGRAM_OK);
	}
	size_t size = fp_datagram_encode(&sent, NULL, datagram);
	assert_int_equal(fp_datagram_decode(&chunk, &key, datagram, size),
	                 FP_DATAGRAM_WRONG_SECRET);
	assert_int_equal(fp_datagram_decode(&chunk, NULL, datagram, size - 1),
	                 FP_DATAGRAM_MALFORMED);
	assert_int_equal(fp_datagram_decode(&chunk, NULL, datagram, size), FP_DATAGRAM_OK);
}

static void unfinished_batches_take_bounded_memory(void **state)
{
	(void)state;
	for (uint64_t sequence = 1; sequence <= 3 * FP_MAX_UDP_PARTIAL_BATCHES; sequence++) {
		struct fp_chunk chunk = chunk_of(sequence, 0);
		chunk.batch_size = sequence % 1500 == 0 ? FP_MAX_UDP_BATCH_BYTES : BATCH_BYTES * 3;
		assert_int_equal(fp_reassembly_add(&reassembly, &chunk, 1000).size, 0);
		assert_in_range(reassembly.count, 1, FP_MAX_UDP_PARTIAL_BATCHES);
		assert_in_range(reassembly.bytes, 1, FP_MAX_UDP_PARTIAL_BYTES);
	}
	fp_reassembly_expire(&reassembly, 2000);
	assert_int_not_equal(reassembly.count, 0);
	fp_reassembly_expire(&reassembly, 60000);
	assert_int_equal(reassembly.bytes, 0);
}

static void addresses_are_checked(void **state)
{
	static const char *const good[] = {"", "unix:///run/a.sock", "udp://host:1",
	                                   "udp://[::1]:7411"};
	static const char *const bad[] = {
		"/run/a.sock",  "unix://relative", "tcp://host:1",  "udp://host",
		"udp://:1",     "udp://host:0",    "udp://host:1x", "udp://host:65536",
		"udp://::1:74", "udp://[::1]",
	};

	(void)state;
	for (size_t i = 0; i < FP_COUNT_OF(good); i++) {
		assert_null(fp_shipper_check_address(good[i]));
	}
	for (size_t i = 0; i < FP_COUNT_OF(bad); i++) {
		assert_non_null(fp_shipper_check_address(bad[i]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sealed_chunks_join_in_any_order),
		cmocka_unit_test(a_seal_covers_every_byte),
		cmocka_unit_test(unfinished_batches_take_bounded_memory),
		cmocka_unit_test(addresses_are_checked),
	};

	for (size_t i = 0; i < BATCH_BYTES; i++) {
		batch[i] = (uint8_t)(i * 7 + i / 251);
	}
	return cmocka_run_group_tests_name("datagram", tests, NULL, NULL);
}
