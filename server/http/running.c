/* The requests that are running now, their groups of equal stacks, and their hosts. */
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "proto/stack.h"
#include "server/analysis/frames.h"
#include "server/analysis/json.h"
#include "server/http/routes.h"
#include "server/ingest/running.h"
#include "server/store/rows.h"

#define DEFAULT_ROWS 1000
#define ROUTES_OF_A_GROUP 10

/* Its strings point into the gathered list. */
struct row {
	struct fp_reader request;
	uint64_t age_ns;
	uint64_t group_key;
	const char *route;
};

struct group {
	const struct row *oldest;
	uint32_t count;
	const char *routes[ROUTES_OF_A_GROUP];
	uint32_t route_count;
};

struct host {
	const char *name;
	uint32_t running, workers, busy;
	uint32_t processes, last_pid; /* of its listed requests, which come process by process */
};

struct listing {
	FP_ARRAY(struct row) rows;
	FP_ARRAY(struct group) groups;
	FP_ARRAY(struct host) hosts;
	struct fp_index group_index, host_index;
	bool failed;
};

static struct fp_running request_of(const struct row *row)
{
	struct fp_running request;

	fp_running_next(&(struct fp_reader){.at = row->request.at, .left = row->request.left},
	                &request);
	return request;
}

static const char *label_of(const struct fp_running *request, const char *key)
{
	return fp_label_find(request->labels, request->label_count, key);
}

/* Its age stands for its duration, so `min=` works. A time range means nothing here. */
static bool is_selected(const struct fp_selection *selection, const struct fp_running *request)
{
	struct fp_profile head = {.method = request->method,
	                          .trace = request->trace,
	                          .label_count = request->label_count,
	                          .counters[FP_COUNTER_WALL_NS] = (double)request->age_ns};

	memcpy(head.id, request->id, FP_ID_BYTES);
	memcpy(head.labels, request->labels, head.label_count * sizeof(*head.labels));
	return fp_selection_matches(selection, &head);
}

static void add_row(struct listing *listing, struct fp_reader at, const struct fp_running *request)
{
	const char *host = label_of(request, "host");
	uint32_t number = fp_index_add(&listing->host_index, XXH3_64bits(host, strlen(host)),
	                               (uint32_t)listing->hosts.count);
	uint64_t span_key = XXH3_64bits(request->span, strlen(request->span));
	const struct row row = {
		.request = at,
		.age_ns = request->age_ns,
		.group_key =
			XXH3_64bits_withSeed(request->stack.data, request->stack.size, span_key),
		.route = label_of(request, "route"),
	};

	if (number == listing->hosts.count) {
		fp_array_add(&listing->hosts, (struct host){.name = host});
	}
	fp_array_add(&listing->rows, row);
	listing->failed |= number >= listing->hosts.count || listing->rows.failed;
	if (!listing->failed) {
		struct host *own = &listing->hosts.items[number];
		own->running++;
		own->processes += own->last_pid != request->pid;
		own->last_pid = request->pid;
	}
}

static void count_workers(struct listing *listing, const struct fp_selection *selection,
                          struct fp_reader list)
{
	for (struct fp_workers workers; fp_workers_next(&list, &workers);) {
		const char *host = fp_label_find(workers.labels, workers.label_count, "host");
		uint32_t number =
			fp_index_find(&listing->host_index, XXH3_64bits(host, strlen(host)));
		if (number < listing->hosts.count &&
		    fp_selection_allows(
			    selection, "app",
			    fp_label_find(workers.labels, workers.label_count, "app"))) {
			listing->hosts.items[number].workers += workers.count;
			listing->hosts.items[number].busy += workers.busy;
		}
	}
}

static void add_to_group(struct listing *listing, const struct row *row)
{
	uint32_t number = fp_index_add(&listing->group_index, row->group_key,
	                               (uint32_t)listing->groups.count);

	if (number == listing->groups.count) {
		fp_array_add(&listing->groups, (struct group){.oldest = row});
	}
	listing->failed |= number >= listing->groups.count;
	if (listing->failed) {
		return;
	}
	struct group *group = &listing->groups.items[number];
	uint32_t route = 0;
	while (route < group->route_count && strcmp(group->routes[route], row->route) != 0) {
		route++;
	}
	if (route == group->route_count && route < ROUTES_OF_A_GROUP) {
		group->routes[group->route_count++] = row->route;
	}
	group->count++;
}

static int oldest_first(const void *left, const void *right)
{
	return FP_COMPARE(((const struct row *)right)->age_ns, ((const struct row *)left)->age_ns);
}

static int largest_first(const void *left, const void *right)
{
	const struct group *a = left;
	const struct group *b = right;

	return a->count != b->count ? FP_COMPARE(b->count, a->count)
	                            : FP_COMPARE(a->oldest, b->oldest);
}

static int most_running_first(const void *left, const void *right)
{
	const struct host *a = left;
	const struct host *b = right;

	return a->running != b->running ? FP_COMPARE(b->running, a->running)
	                                : strcmp(a->name, b->name);
}

static void build(struct listing *listing, const struct fp_selection *selection,
                  const struct fp_reader list)
{
	struct fp_running request;

	for (struct fp_reader rest = list, at = list; fp_running_next(&rest, &request); at = rest) {
		if (is_selected(selection, &request)) {
			add_row(listing, at, &request);
		}
	}
	if (listing->failed) {
		return;
	}
	count_workers(listing, selection, list);
	fp_array_sort(&listing->hosts, most_running_first);
	fp_array_sort(&listing->rows, oldest_first);
	for (size_t i = 0; i < listing->rows.count; i++) {
		add_to_group(listing, &listing->rows.items[i]);
	}
	fp_array_sort(&listing->groups, largest_first);
}

/* Where a request is, and the id of the group of those that are in the same place. */
static void write_place(struct fp_buffer *out, const struct row *row,
                        const struct fp_running *request)
{
	char group[FP_FRAME_ID_TEXT_BYTES];

	fp_frame_id_format(row->group_key, group);
	fp_json_text(out, "group", group);
	if (*request->span != '\0') {
		fp_json_text(out, "span", request->span);
		fp_json_text(out, "span_kind", fp_span_kinds[request->span_kind].name);
	} else {
		fp_json_raw(out, "span", "null");
		fp_json_raw(out, "span_kind", "null");
	}
	fp_json_frame_stack(out, "stack", request->stack);
}

static void write_row(struct fp_buffer *out, const struct row *row)
{
	const struct fp_running request = request_of(row);
	char id[FP_ID_TEXT_BYTES];

	fp_id_format(request.id, id);
	fp_json_raw(out, NULL, "{");
	fp_json_text(out, "id", id);
	fp_json_text(out, "route", row->route);
	fp_json_text(out, "method", request.method);
	fp_json_raw(out, "labels", "{");
	for (uint32_t i = 0; i < request.label_count; i++) {
		/* A key is any text, so it is written as a value is. */
		fp_json_text(out, NULL, request.labels[i].key);
		fp_write_u8(out, ':');
		fp_json_text(out, NULL, request.labels[i].value);
	}
	fp_write_u8(out, '}');
	fp_json_number(out, "pid", request.pid);
	fp_json_number(out, "age_us", rint((double)request.age_ns / 1000));
	fp_json_bool(out, "blocked", request.is_blocked);
	write_place(out, row, &request);
	fp_write_u8(out, '}');
}

static void write_group(struct fp_buffer *out, const struct group *group)
{
	const struct fp_running oldest = request_of(group->oldest);

	fp_json_raw(out, NULL, "{");
	fp_json_number(out, "count", group->count);
	fp_json_number(out, "oldest_us", rint((double)oldest.age_ns / 1000));
	fp_json_raw(out, "routes", "[");
	for (uint32_t i = 0; i < group->route_count; i++) {
		fp_json_text(out, NULL, group->routes[i]);
	}
	fp_write_u8(out, ']');
	write_place(out, group->oldest, &oldest);
	fp_write_u8(out, '}');
}

static void write_host(struct fp_buffer *out, const struct host *host)
{
	/*
	 * The list is up to a second older than the count of busy workers. One worker may have many
	 * of its requests; but over UDP, there is nothing else to go by.
	 */
	const uint32_t busy = host->busy > 0 ? FP_MAX(host->busy, host->processes) : host->running;

	fp_json_raw(out, NULL, "{");
	fp_json_text(out, "host", host->name);
	fp_json_number(out, "workers", FP_MAX(host->workers, busy));
	fp_json_number(out, "busy", busy);
	fp_json_number(out, "running", host->running);
	fp_write_u8(out, '}');
}

static void write_listing(struct fp_buffer *out, const struct listing *listing, size_t limit)
{
	fp_json_raw(out, NULL, "{");
	fp_json_number(out, "running_count", (double)listing->rows.count);
	fp_json_number(out, "group_count", (double)listing->groups.count);
	fp_json_raw(out, "groups", "[");
	for (size_t i = 0; i < FP_MIN(listing->groups.count, limit); i++) {
		write_group(out, &listing->groups.items[i]);
	}
	fp_write_u8(out, ']');
	fp_json_raw(out, "hosts", "[");
	for (size_t i = 0; i < listing->hosts.count; i++) {
		write_host(out, &listing->hosts.items[i]);
	}
	fp_write_u8(out, ']');
	fp_json_raw(out, "running", "[");
	for (size_t i = 0; i < FP_MIN(listing->rows.count, limit); i++) {
		write_row(out, &listing->rows.items[i]);
	}
	fp_write_text(out, "]}\n");
}

bool fp_route_running(struct fp_http_call *call)
{
	struct fp_selection selection;
	struct fp_buffer list = {0};
	struct listing listing = {0};
	int64_t limit = DEFAULT_ROWS;
	bool ok = fp_http_call_take_integer(call, "limit", 0, FP_MAX_PAGE_ROWS, &limit) &&
	          fp_http_call_selection(call, &selection) &&
	          fp_ingest_running(call->http->config.ingest, &list, &call->error);

	if (ok) {
		build(&listing, &selection, (struct fp_reader){.at = list.data, .left = list.size});
		write_listing(&call->out, &listing, (size_t)limit);
		call->out.failed |= listing.failed;
		call->media_type = "application/json";
		ok = fp_output_check(&call->out, &call->error);
	}
	fp_index_finish(&listing.group_index);
	fp_index_finish(&listing.host_index);
	fp_array_finish(&listing.rows);
	fp_array_finish(&listing.groups);
	fp_array_finish(&listing.hosts);
	fp_buffer_finish(&list);
	return ok;
}
