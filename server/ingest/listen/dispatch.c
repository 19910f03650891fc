#include "server/ingest/listen/dispatch.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/control.h"
#include "proto/fd_passing.h"
#include "server/base/log.h"

/* Takes back every credit that is left. */
static void recall(struct fp_credits *slot)
{
	char credits[FP_MAX_REQUESTED_TRACES];
	ssize_t count = recv(slot->take, credits, sizeof(credits), MSG_DONTWAIT);

	slot->issued -= count > 0 ? (uint32_t)count : 0;
}

static void close_slot(struct fp_credits *slot)
{
	recall(slot);
	close(slot->give);
	close(slot->take);
	*slot = (struct fp_credits){0};
}

static void supply(struct fp_credits *slot)
{
	static const char credits[FP_MAX_REQUESTED_TRACES];
	uint32_t allowed = slot->trace_request->allowed;

	if (slot->issued > allowed) {
		recall(slot);
	}
	if (slot->issued < allowed) {
		ssize_t count = send(slot->give, credits, allowed - slot->issued,
		                     MSG_DONTWAIT | MSG_NOSIGNAL);
		slot->issued += count > 0 ? (uint32_t)count : 0;
	}
}

static struct fp_credits *find_slot(struct fp_dispatch *dispatch,
                                    const struct fp_directive *trace_request)
{
	for (size_t i = 0; i < FP_MAX_TRACE_REQUESTS; i++) {
		if (dispatch->slots[i].trace_request == trace_request) {
			return &dispatch->slots[i];
		}
	}
	return NULL;
}

static void open_slot(struct fp_dispatch *dispatch, const struct fp_directive *trace_request)
{
	struct fp_credits *slot = find_slot(dispatch, NULL);
	int ends[2];

	if (slot == NULL) {
		return;
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
		fp_log(FP_LOG_ERROR, "cannot pass on a trace order: %s", strerror(errno));
		return;
	}
	shutdown(ends[1], SHUT_WR); /* or a worker could fill our end */
	*slot = (struct fp_credits){.trace_request = trace_request,
	                            .give = ends[0],
	                            .take = ends[1],
	                            .issued = trace_request->taken};
	dispatch->generation++;
	supply(slot);
}

void fp_dispatch_finish(struct fp_dispatch *dispatch)
{
	struct fp_directives none = {0};

	fp_dispatch_update(dispatch, &none);
}

void fp_dispatch_update(struct fp_dispatch *dispatch, struct fp_directives *directives)
{
	const struct fp_directive *old = dispatch->directives.items;
	size_t old_count = dispatch->directives.count;
	const struct fp_directive *fresh = directives->items;
	size_t count = directives->count;
	bool same = dispatch->generation != 0 && count == old_count;

	for (size_t i = 0; same && i < count; i++) {
		same = old[i].id == fresh[i].id;
	}
	dispatch->generation += !same;
	for (size_t s = 0; s < FP_MAX_TRACE_REQUESTS; s++) {
		struct fp_credits *slot = &dispatch->slots[s];
		size_t i = 0;
		if (slot->trace_request == NULL) {
			continue;
		}
		while (i < count && fresh[i].id != slot->trace_request->id) {
			i++;
		}
		if (i < count) {
			slot->trace_request = &fresh[i];
			supply(slot);
		} else {
			close_slot(slot);
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (fresh[i].kind == FP_DIRECTIVE_TRACE_REQUEST &&
		    find_slot(dispatch, &fresh[i]) == NULL) {
			open_slot(dispatch, &fresh[i]);
		}
	}
	fp_array_finish(&dispatch->directives);
	dispatch->directives = *directives;
	*directives = (struct fp_directives){0};
}

bool fp_dispatch_is_paused(const struct fp_dispatch *dispatch,
                           const struct fp_agent_stats *agent_stats)
{
	struct fp_label labels[FP_MAX_LABELS];
	uint32_t label_count = fp_agent_stats_labels(agent_stats, labels);
	const struct fp_directive *directives = dispatch->directives.items;
	size_t count = dispatch->directives.count;

	while (count-- > 0) {
		if (directives[count].kind != FP_DIRECTIVE_TRACE_REQUEST &&
		    fp_selection_matches_labels(&directives[count].agents, labels, label_count)) {
			return directives[count].kind == FP_DIRECTIVE_PAUSE;
		}
	}
	return false;
}

/* A message this small goes whole or not at all. `credits` is -1 if there are none to pass. */
static bool send_control(int stream, const struct fp_control *control, int credits)
{
	uint8_t message[FP_CONTROL_BYTES];

	fp_control_encode(control, message);
	return fp_fd_passing_send(stream, (struct fp_bytes){message, sizeof(message)}, credits) ==
	       FP_CONTROL_BYTES;
}

static bool tell_trace_requests(struct fp_dispatch *dispatch, int stream,
                                const struct fp_agent_stats *agent_stats,
                                struct fp_dispatched *dispatched)
{
	struct fp_label labels[FP_MAX_LABELS];
	uint32_t label_count = fp_agent_stats_labels(agent_stats, labels);

	for (uint8_t s = 0; s < FP_MAX_TRACE_REQUESTS; s++) {
		struct fp_credits *slot = &dispatch->slots[s];
		const struct fp_directive *trace_request = slot->trace_request;
		if (trace_request == NULL || dispatched->trace_requests[s] == trace_request->id ||
		    !fp_selection_matches_labels(&trace_request->agents, labels, label_count)) {
			continue;
		}
		struct fp_control control = {
			.kind = fp_directive_wants_heap(trace_request) ? FP_CONTROL_HEAP_REQUEST
		                                                       : FP_CONTROL_TRACE_REQUEST,
			.slot = s,
			.id = trace_request->id,
			.lifetime_s = trace_request->lifetime_s,
			.route = trace_request->route,
		};
		memcpy(control.pattern, trace_request->pattern, sizeof(control.pattern));
		if (!send_control(stream, &control, slot->take)) {
			return false;
		}
		dispatched->trace_requests[s] = trace_request->id;
		slot->agents++;
	}
	return true;
}

void fp_dispatch_tell(struct fp_dispatch *dispatch, int stream, struct fp_agent_stats *agent_stats,
                      struct fp_dispatched *dispatched)
{
	if (dispatched->generation == dispatch->generation && !agent_stats->is_relabelled) {
		return;
	}
	bool paused = fp_dispatch_is_paused(dispatch, agent_stats);
	if (!dispatched->any_pause_or_resume || paused != agent_stats->paused) {
		struct fp_control control = {.kind = paused ? FP_CONTROL_PAUSE : FP_CONTROL_RESUME};
		if (!send_control(stream, &control, -1)) {
			return;
		}
		dispatched->any_pause_or_resume = true;
		agent_stats->paused = paused;
		agent_stats->discarding = agent_stats->discarding && paused;
	}
	if (tell_trace_requests(dispatch, stream, agent_stats, dispatched)) {
		dispatched->generation = dispatch->generation;
		agent_stats->is_relabelled = false;
	}
}

void fp_dispatch_forget(struct fp_dispatch *dispatch, const struct fp_dispatched *dispatched)
{
	for (size_t s = 0; s < FP_MAX_TRACE_REQUESTS; s++) {
		struct fp_credits *slot = &dispatch->slots[s];
		if (slot->trace_request != NULL &&
		    dispatched->trace_requests[s] == slot->trace_request->id && slot->agents > 0) {
			slot->agents--;
		}
	}
}

size_t fp_dispatch_progress(const struct fp_dispatch *dispatch,
                            struct fp_progress progress[FP_MAX_TRACE_REQUESTS])
{
	size_t count = 0;

	for (size_t s = 0; s < FP_MAX_TRACE_REQUESTS; s++) {
		const struct fp_credits *slot = &dispatch->slots[s];
		int left = 0;
		if (slot->trace_request != NULL && ioctl(slot->take, FIONREAD, &left) == 0) {
			progress[count++] = (struct fp_progress){
				.trace_request = slot->trace_request->id,
				.taken = slot->issued - (uint32_t)left,
				.agents = slot->agents,
			};
		}
	}
	return count;
}
