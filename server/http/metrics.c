/* /api/status again, and the requests of each route, in Prometheus's text format. */
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "proto/version.h"
#include "server/http/routes.h"

/* A name that ends in _total is a counter. Label values here are all our own words. */
static const struct metric {
	const char *name;
	const char *help;
	const char *field; /* a number; numbers by `label`; or a message, which counts as 1 */
	const char *label;
	bool of_store;
} metrics[] = {
	{"requests_sent_total", "Requests that agents have finished", .field = "sent"},
	{"requests_received_total", "Requests that have arrived", .field = "received"},
	{"requests_dropped_total", "Requests that were lost on the way", "dropped_by_cause",
         .label = "cause"},
	{"requests_rejected_total", "Requests that were refused", "rejected_by_cause",
         .label = "cause"},
	{"requests_uploaded_total", "Requests that were imported", .field = "uploaded"},
	{"requests_spooled", "Requests that wait in relays", .field = "spooled"},
	{"agents_connected", "PHP processes that are connected", .field = "agents_connected"},
	{"agents_lost", "PHP processes that vanished without a goodbye", .field = "agents_lost"},
	{"ingest_failing", "1 while batches can't be stored or forwarded", .field = "fault"},
	{"store_failing", "1 while the store can't be read, written or maintained", "problem",
         .of_store = true},
	{"store_damaged_rows", "Rows that were found damaged, and set aside", "damaged_rows",
         .of_store = true},
	{"store_size_bytes", "The store's size on disk", "bytes", .of_store = true},
	{"store_used_bytes", "The part of that which is in use", "used_bytes", .of_store = true},
	{"store_limit_bytes", "The value of --max-size", "max_bytes", .of_store = true},
	{"store_disk_free_bytes", "Room on the store's disk", "free_disk_bytes", .of_store = true},
	{"store_rollup_bytes", "The size of each tier of rollups", "rollup_bytes", "tier", true},
	{"store_kept_requests_total", "Requests that were kept whole", "kept", .of_store = true},
};

#define MAX_SERIES 16 /* of one metric */

static bool is_counter(const char *name)
{
	return strcmp(strrchr(name, '_'), "_total") == 0;
}

/*
 * A total in the status can dip, as when a datagram that was counted as lost arrives late.
 * Prometheus would take that for a reset, so a counter stays at its highest until it is passed.
 */
static double value_of(const struct metric *metric, size_t series, double value)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static double highest[FP_COUNT_OF(metrics)][MAX_SERIES];

	if (is_counter(metric->name) && series < MAX_SERIES) {
		double *shown = &highest[metric - metrics][series];
		pthread_mutex_lock(&lock);
		value = *shown = FP_MAX(*shown, value);
		pthread_mutex_unlock(&lock);
	}
	return value;
}

static void write_typed_head(struct fp_buffer *out, const char *name, const char *type,
                             const char *help)
{
	fp_write_format(out, "# HELP fleetprof_%s %s.\n# TYPE fleetprof_%s %s\n", name, help, name,
	                type);
}

static void write_head(struct fp_buffer *out, const char *name, const char *help)
{
	write_typed_head(out, name, is_counter(name) ? "counter" : "gauge", help);
}

static void write_number(struct fp_buffer *out, const char *name, const char *help, double value)
{
	write_head(out, name, help);
	fp_write_format(out, "fleetprof_%s %.0f\n", name, value);
}

static void write_metric(struct fp_buffer *out, const struct metric *metric, const cJSON *value)
{
	if (metric->label != NULL) {
		write_head(out, metric->name, metric->help);
		size_t series = 0;
		for (const cJSON *part = value->child; part != NULL; part = part->next) {
			fp_write_format(out, "fleetprof_%s{%s=\"%s\"} %.0f\n", metric->name,
			                metric->label, part->string,
			                value_of(metric, series++, part->valuedouble));
		}
	} else if (!cJSON_IsNumber(value)) {
		write_number(out, metric->name, metric->help, cJSON_IsString(value));
	} else if (!isnan(value->valuedouble)) {
		write_number(out, metric->name, metric->help,
		             value_of(metric, 0, value->valuedouble));
	}
}

static void write_own(struct fp_buffer *out, const struct fp_http *http)
{
	size_t resident_bytes = 0;

	write_head(out, "build_info", "The version that is running");
	fp_write_text(out, "fleetprof_build_info{version=\"" FP_VERSION "\"} 1\n");
	write_number(out, "start_time_seconds", "When it started, in Unix time",
	             (double)http->started_unix_us / FP_SECOND_US);
	uv_resident_set_memory(&resident_bytes);
	write_number(out, "resident_memory_bytes", "Its resident memory", (double)resident_bytes);
	write_number(out, "http_connections", "Open HTTP connections", http->connections.open);
	write_head(out, "http_responses_total", "HTTP responses");
	for (unsigned status = 0; status < FP_STATUS_CODES; status++) {
		if (http->answers[status] > 0) {
			fp_write_format(out, "fleetprof_http_responses_total{code=\"%u\"} %llu\n",
			                status, (unsigned long long)http->answers[status]);
		}
	}
}

/* Labels are printable, so they have no line break to escape. */
static void write_label_value(struct fp_buffer *out, const char *value)
{
	while (*value != '\0') {
		size_t plain = strcspn(value, "\\\"");
		fp_write(out, value, plain);
		value += plain;
		if (*value != '\0') {
			fp_write_format(out, "\\%c", *value++);
		}
	}
}

/* Writes a sample up to the end of its route, where more labels may follow. */
static void begin_sample(struct fp_buffer *out, const char *name,
                         const struct fp_route_counter *counter)
{
	fp_write_format(out, "fleetprof_%s{app=\"", name);
	write_label_value(out, counter->app);
	fp_write_text(out, "\",route=\"");
	write_label_value(out, counter->route);
	fp_write_text(out, "\"");
}

static void write_sample(struct fp_buffer *out, const char *name,
                         const struct fp_route_counter *counter, double value)
{
	begin_sample(out, name, counter);
	fp_write_format(out, "} %.15g\n", value);
}

static void write_histogram(struct fp_buffer *out, const struct fp_route_counter *counter)
{
	double within = 0;

	for (size_t i = 0; i <= FP_LATENCY_BOUND_COUNT; i++) {
		within += counter->stored.buckets[i];
		begin_sample(out, "route_latency_seconds_bucket", counter);
		if (i < FP_LATENCY_BOUND_COUNT) {
			fp_write_format(out, ",le=\"%g\"} %.0f\n", fp_latency_bounds_s[i], within);
		} else {
			fp_write_format(out, ",le=\"+Inf\"} %.0f\n", within);
		}
	}
	write_sample(out, "route_latency_seconds_sum", counter, counter->stored.latency_s);
	write_sample(out, "route_latency_seconds_count", counter, within);
}

static void write_routes(struct fp_buffer *out, struct fp_journal *journal)
{
	struct fp_route_counter_list list = {0};

	fp_journal_route_counters(journal, &list);
	out->failed |= list.failed;
	write_head(out, "route_requests_total", "Requests that this collector has stored");
	for (size_t i = 0; i < list.count; i++) {
		write_sample(out, "route_requests_total", &list.items[i],
		             list.items[i].stored.requests);
	}
	write_head(out, "route_errors_total", "Those of them that failed");
	for (size_t i = 0; i < list.count; i++) {
		write_sample(out, "route_errors_total", &list.items[i],
		             list.items[i].stored.errors);
	}
	write_typed_head(out, "route_latency_seconds", "histogram",
	                 "Their time to respond, unless they were traced");
	for (size_t i = 0; i < list.count; i++) {
		write_histogram(out, &list.items[i]);
	}
	fp_array_finish(&list);
}

bool fp_route_metrics(struct fp_http_call *call)
{
	if (!fp_status_describe(call, 0)) {
		return false;
	}
	const cJSON *store = cJSON_GetObjectItemCaseSensitive(call->json, "store");
	for (const struct metric *metric = metrics; metric < metrics + FP_COUNT_OF(metrics);
	     metric++) {
		const cJSON *value = cJSON_GetObjectItemCaseSensitive(
			metric->of_store ? store : call->json, metric->field);
		if (value != NULL) {
			write_metric(&call->out, metric, value);
		}
	}
	write_own(&call->out, call->http);
	if (call->http->config.journal != NULL) {
		write_routes(&call->out, call->http->config.journal);
	}
	cJSON_Delete(call->json);
	call->json = NULL;
	call->media_type = "text/plain; version=0.0.4; charset=utf-8";
	return true;
}
