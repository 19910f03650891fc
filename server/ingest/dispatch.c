#include "server/ingest/dispatch.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/control.h"
#include "proto/rights.h"
#include "server/base/log.h"

/* Takes back every permit that is left. */
static void recall(struct fp_permits *slot)
{
	char permits[FP_MAX_ORDER_TRACES];
	ssize_t count = recv(slot->take, permits, sizeof(permits), MSG_DONTWAIT);

	slot->issued -= count > 0 ? (uint32_t)count : 0;
}

static void close_slot(struct fp_permits *slot)
{
	recall(slot);
	close(slot->give);
	close(slot->take);
	*slot = (struct fp_permits){0};
}

static void supply(struct fp_permits *slot)
{
	static const char permits[FP_MAX_ORDER_TRACES];
	uint32_t allowed = slot->order->allowed;

	if (slot->issued > allowed) {
		recall(slot);
	}
	if (slot->issued < allowed) {
		ssize_t count = send(slot->give, permits, allowed - slot->issued,
		                     MSG_DONTWAIT | MSG_NOSIGNAL);
		slot->issued += count > 0 ? (uint32_t)count : 0;
	}
}

static struct fp_permits *find_slot(struct fp_dispatch *dispatch, const struct fp_agent_rule *order)
{
	for (size_t i = 0; i < FP_MAX_ORDERS; i++) {
		if (dispatch->slots[i].order == order) {
			return &dispatch->slots[i];
		}
	}
	return NULL;
}

static void open_slot(struct fp_dispatch *dispatch, const struct fp_agent_rule *order)
{
	struct fp_permits *slot = find_slot(dispatch, NULL);
	int ends[2];

	if (slot == NULL) {
		return;
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
		fp_log(FP_LOG_ERROR, "cannot pass on a trace order: %s", strerror(errno));
		return;
	}
	shutdown(ends[1], SHUT_WR); /* or a worker could fill our end */
	*slot = (struct fp_permits){
		.order = order, .give = ends[0], .take = ends[1], .issued = order->taken};
	dispatch->generation++;
	supply(slot);
}

void fp_dispatch_finish(struct fp_dispatch *dispatch)
{
	struct fp_buffer none = {0};

	fp_dispatch_update(dispatch, &none);
}

void fp_dispatch_update(struct fp_dispatch *dispatch, struct fp_buffer *rules)
{
	size_t old_count;
	size_t count;
	const struct fp_agent_rule *old = fp_rules_of(&dispatch->rules, &old_count);
	const struct fp_agent_rule *fresh = fp_rules_of(rules, &count);
	bool same = dispatch->generation != 0 && count == old_count;

	for (size_t i = 0; same && i < count; i++) {
		same = old[i].id == fresh[i].id;
	}
	dispatch->generation += !same;
	for (size_t s = 0; s < FP_MAX_ORDERS; s++) {
		struct fp_permits *slot = &dispatch->slots[s];
		size_t i = 0;
		if (slot->order == NULL) {
			continue;
		}
		while (i < count && fresh[i].id != slot->order->id) {
			i++;
		}
		if (i < count) {
			slot->order = &fresh[i];
			supply(slot);
		} else {
			close_slot(slot);
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (fresh[i].kind == FP_RULE_ORDER && find_slot(dispatch, &fresh[i]) == NULL) {
			open_slot(dispatch, &fresh[i]);
		}
	}
	fp_buffer_finish(&dispatch->rules);
	dispatch->rules = *rules;
	*rules = (struct fp_buffer){0};
}

bool fp_dispatch_is_paused(const struct fp_dispatch *dispatch, const struct fp_account *account)
{
	struct fp_label labels[FP_MAX_LABELS];
	uint32_t label_count = fp_account_labels(account, labels);
	size_t count;
	const struct fp_agent_rule *rules = fp_rules_of(&dispatch->rules, &count);

	while (count-- > 0) {
		if (rules[count].kind != FP_RULE_ORDER &&
		    fp_selection_matches_labels(&rules[count].agents, labels, label_count)) {
			return rules[count].kind == FP_RULE_PAUSE;
		}
	}
	return false;
}

/* A message this small goes whole or not at all. `permits` is -1 if there are none to pass. */
static bool send_control(int stream, const struct fp_control *control, int permits)
{
	uint8_t message[FP_CONTROL_BYTES];

	fp_control_encode(control, message);
	return fp_rights_send(stream, (struct fp_bytes){message, sizeof(message)}, permits) ==
	       FP_CONTROL_BYTES;
}

static bool tell_orders(struct fp_dispatch *dispatch, int stream, const struct fp_account *account,
                        struct fp_told *told)
{
	struct fp_label labels[FP_MAX_LABELS];
	uint32_t label_count = fp_account_labels(account, labels);

	for (uint8_t s = 0; s < FP_MAX_ORDERS; s++) {
		struct fp_permits *slot = &dispatch->slots[s];
		const struct fp_agent_rule *order = slot->order;
		if (order == NULL || told->orders[s] == order->id ||
		    !fp_selection_matches_labels(&order->agents, labels, label_count)) {
			continue;
		}
		struct fp_control control = {
			.kind = FP_CONTROL_ORDER,
			.slot = s,
			.id = order->id,
			.lifetime_s = order->lifetime_s,
			.route = order->route,
		};
		memcpy(control.pattern, order->pattern, sizeof(control.pattern));
		if (!send_control(stream, &control, slot->take)) {
			return false;
		}
		told->orders[s] = order->id;
		slot->agents++;
	}
	return true;
}

void fp_dispatch_tell(struct fp_dispatch *dispatch, int stream, struct fp_account *account,
                      struct fp_told *told)
{
	if (told->generation == dispatch->generation) {
		return;
	}
	bool paused = fp_dispatch_is_paused(dispatch, account);
	if (!told->any_pause_or_resume || paused != account->paused) {
		struct fp_control control = {.kind = paused ? FP_CONTROL_PAUSE : FP_CONTROL_RESUME};
		if (!send_control(stream, &control, -1)) {
			return;
		}
		told->any_pause_or_resume = true;
		account->paused = paused;
		account->discarding = account->discarding && paused;
	}
	if (tell_orders(dispatch, stream, account, told)) {
		told->generation = dispatch->generation;
	}
}

void fp_dispatch_forget(struct fp_dispatch *dispatch, const struct fp_told *told)
{
	for (size_t s = 0; s < FP_MAX_ORDERS; s++) {
		struct fp_permits *slot = &dispatch->slots[s];
		if (slot->order != NULL && told->orders[s] == slot->order->id && slot->agents > 0) {
			slot->agents--;
		}
	}
}

size_t fp_dispatch_progress(const struct fp_dispatch *dispatch,
                            struct fp_progress progress[FP_MAX_ORDERS])
{
	size_t count = 0;

	for (size_t s = 0; s < FP_MAX_ORDERS; s++) {
		const struct fp_permits *slot = &dispatch->slots[s];
		int left = 0;
		if (slot->order != NULL && ioctl(slot->take, FIONREAD, &left) == 0) {
			progress[count++] = (struct fp_progress){
				.order = slot->order->id,
				.taken = slot->issued - (uint32_t)left,
				.agents = slot->agents,
			};
		}
	}
	return count;
}
