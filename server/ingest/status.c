#include "server/ingest/status.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/cjson.h"
#include "server/ingest/listen/commit_buffer.h"
#include "server/store/rows.h"

static void add_count(cJSON *object, const char *name, uint64_t count)
{
	cJSON_AddNumberToObject(object, name, (double)count);
}

static void add_id(cJSON *object, uint64_t id)
{
	char text[17];

	snprintf(text, sizeof(text), "%016" PRIx64, id);
	cJSON_AddStringToObject(object, "id", text);
}

/* Adds `name` and `by_cause`, and returns the first. */
static uint64_t add_causes(cJSON *object, const char *name, const char *by_cause,
                           const uint64_t *counts, const char *const *names, size_t cause_count)
{
	uint64_t total = 0;

	for (size_t cause = 0; cause < cause_count; cause++) {
		total += counts[cause];
	}
	add_count(object, name, total);
	cJSON *causes = cJSON_AddObjectToObject(object, by_cause);
	for (size_t cause = 0; cause < cause_count; cause++) {
		add_count(causes, names[cause], counts[cause]);
	}
	return total;
}

static void add_counts(cJSON *object, const struct fp_delivery_counts *counts, uint64_t spooled)
{
	add_count(object, "received", counts->received);
	uint64_t dropped = add_causes(object, "dropped", "dropped_by_cause", counts->lost,
	                              fp_loss_names, FP_LOSS_COUNT);
	add_count(object, "sent", counts->received + dropped + spooled);
}

/* Finished agents come last, so that a stream of short scripts hides no worker. */
static int compare_latest(const void *left, const void *right)
{
	const struct fp_agent_stats *a = *(struct fp_agent_stats *const *)left;
	const struct fp_agent_stats *b = *(struct fp_agent_stats *const *)right;
	int finished = (a->presence == FP_AGENT_FINISHED) - (b->presence == FP_AGENT_FINISHED);

	return finished != 0 ? finished : FP_COMPARE(b->last_seen_unix_us, a->last_seen_unix_us);
}

static size_t keep_latest(struct fp_fleet_totals *totals, size_t most)
{
	struct fp_agent_stats **agent_list = totals->latest.items;
	size_t count = totals->latest.count;

	fp_array_sort(&totals->latest, compare_latest);
	while (count > most) {
		free(agent_list[--count]);
		totals->left_out++;
	}
	totals->latest.count = count;
	return count;
}

void fp_fleet_totals_finish(struct fp_fleet_totals *totals)
{
	keep_latest(totals, 0);
	fp_array_finish(&totals->latest);
	cJSON_Delete(totals->relays);
}

static void add_agent_stats(struct fp_fleet_totals *totals,
                            const struct fp_agent_stats *agent_stats)
{
	struct fp_label labels[FP_MAX_LABELS];
	bool connected = agent_stats->presence == FP_AGENT_CONNECTED;

	fp_delivery_counts_add(&totals->sum.settled, &agent_stats->counts);
	totals->agents[agent_stats->presence]++;
	totals->paused_agents += connected && agent_stats->paused;
	if (connected && totals->directive != NULL &&
	    fp_selection_matches_labels(&totals->directive->agents, labels,
	                                fp_agent_stats_labels(agent_stats, labels))) {
		*(agent_stats->udp ? &totals->unreachable : &totals->reachable) += 1;
	}
}

static void add_relay(struct fp_fleet_totals *totals, const struct fp_delivery_stats *stats,
                      bool silent)
{
	if (totals->relays == NULL) {
		totals->relays = cJSON_CreateArray();
	}
	cJSON *relay = fp_cjson_append(totals->relays, cJSON_CreateObject());
	add_id(relay, stats->listener);
	cJSON_AddStringToObject(relay, "host", stats->host);
	fp_cjson_add_time(relay, "last_seen", stats->written_unix_us);
	cJSON_AddStringToObject(relay, "state",
	                        fp_presence_names[silent ? FP_AGENT_LOST : FP_AGENT_CONNECTED]);
	add_count(relay, "spooled", stats->spooled);
}

/* Leaves only one app's agents. A listener's own counts, such as of old agents, have no app. */
static void keep_app(struct fp_delivery_stats *stats, const char *app)
{
	struct fp_delivery_stats kept = {.listener = stats->listener,
	                                 .written_unix_us = stats->written_unix_us,
	                                 .agent_list = stats->agent_list};

	kept.agent_list.count = 0;
	for (size_t i = 0; i < stats->agent_list.count; i++) {
		struct fp_agent_stats *agent = stats->agent_list.items[i];
		struct fp_label labels[FP_MAX_LABELS];
		const uint32_t count = fp_agent_stats_labels(agent, labels);
		if (strcmp(fp_label_find(labels, count, "app"), app) == 0) {
			kept.agent_list.items[kept.agent_list.count++] = agent;
		} else {
			free(agent);
		}
	}
	memset(&stats->agent_list, 0, sizeof(stats->agent_list));
	fp_delivery_stats_finish(stats);
	*stats = kept;
}

void fp_fleet_totals_add(struct fp_fleet_totals *totals, struct fp_delivery_stats *stats)
{
	if (totals->only_app != NULL) {
		keep_app(stats, totals->only_app);
	}
	struct fp_delivery_stats *sum = &totals->sum;
	struct fp_agent_stats **agent_list = stats->agent_list.items;
	size_t count = stats->agent_list.count;
	bool own = stats->listener == totals->own_listener;
	bool silent = !own && fp_now_unix_us() - stats->written_unix_us > FP_LISTENER_SILENCE_US;

	for (size_t i = 0; i < count; i++) {
		if (silent && agent_list[i]->presence == FP_AGENT_CONNECTED) {
			agent_list[i]->presence = FP_AGENT_LOST;
		}
		add_agent_stats(totals, agent_list[i]);
	}
	if (fp_array_reserve(&totals->latest, count)) {
		for (size_t i = 0; i < count; i++) {
			fp_array_add(&totals->latest, agent_list[i]);
		}
		stats->agent_list.count = 0;
	}
	if (totals->latest.count / 2 > totals->max_agents) {
		keep_latest(totals, totals->max_agents);
	}
	fp_delivery_counts_add(&sum->settled, &stats->settled);
	totals->agents[FP_AGENT_LOST] += stats->settled_lost_agents;
	sum->uploaded += stats->uploaded;
	sum->rejected_later += stats->rejected_later;
	sum->spooled += stats->spooled;
	for (size_t cause = 0; cause < FP_REJECTION_COUNT; cause++) {
		sum->rejected[cause] += stats->rejected[cause];
	}
	if (stats->relay && !own &&
	    fp_now_unix_us() - stats->written_unix_us <= FP_LISTENER_RETIRED_US) {
		add_relay(totals, stats, silent);
	}
	fp_delivery_stats_finish(stats);
}

static void add_agent(cJSON *agents, const struct fp_agent_stats *agent_stats)
{
	struct fp_label labels[FP_MAX_LABELS];
	uint32_t label_count = fp_agent_stats_labels(agent_stats, labels);
	cJSON *agent = fp_cjson_append(agents, cJSON_CreateObject());

	add_id(agent, agent_stats->id);
	add_count(agent, "pid", agent_stats->pid);
	cJSON *names = cJSON_AddObjectToObject(agent, "labels");
	for (uint32_t i = 0; i < label_count; i++) {
		cJSON_AddStringToObject(names, labels[i].key, labels[i].value);
	}
	cJSON_AddStringToObject(agent, "transport", agent_stats->udp ? "udp" : "unix");
	cJSON_AddStringToObject(agent, "state", fp_presence_names[agent_stats->presence]);
	cJSON_AddBoolToObject(agent, "paused", agent_stats->paused);
	fp_cjson_add_time(agent, "last_seen", agent_stats->last_seen_unix_us);
	add_counts(agent, &agent_stats->counts, 0);
}

cJSON *fp_trace_request_json(const struct fp_directive *trace_request)
{
	cJSON *json = cJSON_CreateObject();

	add_id(json, trace_request->id);
	cJSON_AddStringToObject(json, "path", trace_request->pattern);
	cJSON_AddStringToObject(json, "selection", trace_request->text);
	add_count(json, "wanted", trace_request->wanted);
	add_count(json, "taken", trace_request->taken);
	fp_cjson_add_time(json, "expires",
	                  trace_request->since_unix_us + trace_request->lifetime_s * FP_SECOND_US);
	return json;
}

static void add_directives(cJSON *json, const struct fp_directives *list, const char *only_app)
{
	cJSON *trace_requests = cJSON_AddArrayToObject(json, "orders");
	cJSON *pauses = cJSON_AddArrayToObject(json, "pauses");
	const struct fp_directive *directives = list->items;
	size_t count = list->count;

	for (size_t i = 0; i < count; i++) {
		const struct fp_directive *directive = &directives[i];
		if (only_app != NULL && !fp_directive_is_for_app(directive, only_app)) {
			continue;
		}
		if (directive->kind == FP_DIRECTIVE_TRACE_REQUEST) {
			bool expired = fp_now_unix_us() - directive->since_unix_us >=
			               directive->lifetime_s * FP_SECOND_US;
			cJSON *trace_request = fp_trace_request_json(directive);
			cJSON_AddStringToObject(trace_request, "state",
			                        directive->taken >= directive->wanted ? "filled"
			                        : directive->lifetime_s == 0          ? "cancelled"
			                        : expired                             ? "expired"
			                                                              : "open");
			fp_cjson_append(trace_requests, trace_request);
			continue;
		}
		cJSON *pause = fp_cjson_append(pauses, cJSON_CreateObject());
		cJSON_AddStringToObject(pause, "selection", directive->text);
		cJSON_AddBoolToObject(pause, "paused", directive->kind == FP_DIRECTIVE_PAUSE);
		fp_cjson_add_time(pause, "since", directive->since_unix_us);
	}
}

cJSON *fp_fleet_totals_json(struct fp_fleet_totals *totals, const struct fp_directives *directives,
                            const char *fault)
{
	if (directives->failed || totals->latest.failed) {
		return NULL;
	}
	cJSON *json = cJSON_CreateObject();
	struct fp_delivery_stats sum = totals->sum;
	struct fp_delivery_counts *counts = &sum.settled;

	/* A collector can find a relay's requests spoiled before the relay has reported them. */
	counts->received -= FP_MIN(counts->received, sum.spooled + sum.rejected_later);
	counts->lost[FP_LOSS_REJECTED] += sum.rejected_later;
	sum.rejected[FP_REJECTED_CORRUPT] += sum.rejected_later;
	add_counts(json, counts, sum.spooled);
	add_count(json, "spooled", sum.spooled);
	add_count(json, "uploaded", sum.uploaded);
	add_causes(json, "rejected", "rejected_by_cause", sum.rejected, fp_rejection_names,
	           FP_REJECTION_COUNT);
	add_count(json, "agents_connected", totals->agents[FP_AGENT_CONNECTED]);
	add_count(json, "agents_paused", totals->paused_agents);
	add_count(json, "agents_lost", totals->agents[FP_AGENT_LOST]);
	fp_cjson_add_text(json, "fault", fault);
	cJSON *agents = cJSON_AddArrayToObject(json, "agents");
	size_t count = keep_latest(totals, totals->max_agents);
	for (size_t i = 0; i < count; i++) {
		add_agent(agents, totals->latest.items[i]);
	}
	add_count(json, "agents_left_out", totals->left_out);
	if (totals->relays == NULL) {
		cJSON_AddArrayToObject(json, "relays");
	} else if (cJSON_AddItemToObject(json, "relays", totals->relays)) {
		totals->relays = NULL;
	}
	add_directives(json, directives, totals->only_app);
	return json;
}
