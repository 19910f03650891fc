/*
 * Symfony Messenger's worker. A batch handler puts its messages off, and then ends several in one
 * dispatch: the worker lists those, each with its error, in `acks`.
 */
#include "agent/php/frameworks/queues.h"

#include "agent/php/hooks/names.h"
#include "agent/php/peek.h"

#define MESSENGER "Symfony\\Component\\Messenger\\"

/* The places in an entry of `acks`. */
enum {
	ACK_ENVELOPE = 1,
	ACK_ERROR = 2
};

static bool has_stamp(const zval *envelope, const char *stamp)
{
	return fp_peek_item(fp_peek_property(envelope, "stamps"), stamp) != NULL;
}

static const zend_execute_data *find_worker(const zend_execute_data *call)
{
	while (call != NULL && !fp_peek_is_in_class(call, MESSENGER "Worker")) {
		call = call->prev_execute_data;
	}
	return call;
}

static uint32_t count_acks(const zend_execute_data *worker_call)
{
	const zval *acks = worker_call != NULL ? fp_peek_own_property(worker_call, "acks") : NULL;

	return fp_peek_is(acks, IS_ARRAY) ? zend_hash_num_elements(Z_ARRVAL_P(acks)) : 0;
}

bool fp_messenger_name_job(struct fp_worker *worker, const zend_execute_data *call,
                           struct fp_buffer *out)
{
	const zval *envelope = fp_peek_argument(call, 1);
	const zval *message = fp_peek_property(envelope, "message");

	/* The bus also sends messages, and handles some in line. */
	if (!fp_peek_is(message, IS_OBJECT) ||
	    !has_stamp(envelope, MESSENGER "Stamp\\ConsumedByWorkerStamp")) {
		return false;
	}
	fp_names_write_class(worker, out, Z_OBJCE_P(message));
	worker->job_note = count_acks(find_worker(call));
	return true;
}

/* Whether the worker will add an entry for the dispatched message, beyond those that are there. */
static bool has_own_outcome(const struct fp_job_end *end, const zend_execute_data *worker_call)
{
	if (fp_peek_is_method(worker_call, MESSENGER "Worker", "flush")) {
		return end->threw;
	}
	return !fp_peek_is(fp_peek_local(worker_call, "acked"), IS_TRUE) &&
	       !has_stamp(end->result, MESSENGER "Stamp\\NoAutoAckStamp");
}

bool fp_messenger_judge_job(struct fp_worker *worker, const struct fp_job_end *end, uint32_t index,
                            struct fp_job_outcome *outcome)
{
	const zend_execute_data *worker_call = find_worker(end->caller);
	const uint32_t count = count_acks(worker_call);

	if (has_own_outcome(end, worker_call) && index-- == 0) {
		outcome->failed = end->threw;
		return true;
	}
	if (count <= worker->job_note || index >= count - worker->job_note) {
		return false;
	}
	/* The last is the dispatched message's, if it has ended. */
	const zval *ack =
		fp_peek_element(fp_peek_own_property(worker_call, "acks"), count - 1 - index);
	const zval *message = fp_peek_property(fp_peek_element(ack, ACK_ENVELOPE), "message");
	const zval *error = fp_peek_element(ack, ACK_ERROR);
	outcome->failed = fp_peek_is(error, IS_OBJECT);
	outcome->exception = outcome->failed ? Z_OBJ_P(error) : NULL;
	if (fp_peek_is(message, IS_OBJECT)) {
		fp_names_write_class(worker, &outcome->route, Z_OBJCE_P(message));
	}
	return true;
}
