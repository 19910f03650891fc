#include "server/ingest/quota.h"

#include <math.h>
#include <xxhash.h>

#include "server/ingest/ledger.h"

/* By then every station has heard of an order, and said whether it has agents for it. */
#define ROLL_CALL_US (3 * FP_SECOND_US)

uint32_t fp_quota_taken(const struct fp_census *census, const struct fp_agent_rule *order)
{
	uint64_t taken = 0;

	for (size_t i = 0; i < census->progress_count; i++) {
		taken += census->progress[i].order == order->id ? census->progress[i].taken : 0;
	}
	return (uint32_t)FP_MIN(taken, UINT32_MAX);
}

/*
 * With more stations than traces left, only some get one. More are drawn in every few seconds,
 * in case the requests go elsewhere; on a busy fleet the order is filled before that.
 */
static bool is_drawn(const struct fp_agent_rule *order, uint64_t station, double chance,
                     int64_t age_us)
{
	uint64_t lot = XXH3_64bits_withSeed(&station, sizeof(station), order->id);
	int64_t rounds = FP_MIN(FP_MAX(age_us, 0) / ROLL_CALL_US, 64);

	return ldexp((double)lot, -64) < ldexp(chance, (int)rounds);
}

bool fp_quota_allot(const struct fp_census *census, uint64_t station, struct fp_agent_rule *order)
{
	int64_t age_us = census->now_unix_us - order->since_unix_us;
	uint32_t taken = fp_quota_taken(census, order);
	size_t stations = 1;

	if (taken >= order->wanted || age_us >= order->lifetime_s * FP_SECOND_US) {
		return false;
	}
	order->taken = 0;
	for (size_t i = 0; i < census->progress_count; i++) {
		const struct fp_progress *each = &census->progress[i];
		if (each->order == order->id && each->station == station) {
			order->taken = each->taken;
		} else if (each->order == order->id && each->agents > 0) {
			stations +=
				census->now_unix_us - each->seen_unix_us < FP_STATION_SILENCE_US;
		}
	}
	bool roll_call = age_us < ROLL_CALL_US;
	stations = roll_call ? FP_MAX(stations, census->stations) : stations;
	uint32_t left = roll_call ? order->wanted : order->wanted - taken;
	uint32_t share = (uint32_t)((left + stations - 1) / stations);
	if (!is_drawn(order, station, (double)left / (double)stations, age_us) && left < stations) {
		share = 0;
	}
	order->allowed = roll_call ? FP_MAX(share, order->taken) : order->taken + share;
	return true;
}
