/*
 * One recording: its tree, frames and timeline, and the stack of calls that are open in it.
 *
 * A tracer enters and leaves each call, and the time and memory between two such events go to the
 * node on top. A sampler only rebuilds the stack and adds a sample. After fp_recorder_init()
 * nothing allocates. A recorder belongs to one thread.
 */
#ifndef FP_AGENT_CORE_RECORDER_H
#define FP_AGENT_CORE_RECORDER_H

#include "agent/core/clock.h"
#include "agent/core/lines.h"
#include "agent/core/spans.h"
#include "agent/core/timeline.h"
#include "agent/core/tree.h"

#define FP_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define FP_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define FP_INLINE static inline __attribute__((always_inline))

/* How a call came to be on the stack. */
enum fp_call_origin {
	FP_CALL_HOOKED,   /* it was entered and counted, and will be left */
	FP_CALL_ENGINE,   /* the same, for {gc} or {compile}; its address is its caller's */
	FP_CALL_CUT,      /* it is too deep, and stands for everything below it too */
	FP_CALL_FOUND,    /* it was running already, and may end without a word */
	FP_CALL_RESUMED,  /* the same, in a fiber that was resumed; its return counts */
	FP_CALL_DELEGATE, /* a generator in `yield from`, here for as long as the one above runs */
};

#define FP_CALL_ORIGIN_MASK ((uintptr_t)7)

struct fp_call {
	uintptr_t mark; /* an aligned address that names the call, plus its origin */
	struct fp_node *node;
	uint32_t *guess; /* where its next callee is predicted */
	uint64_t start_ticks;
	struct fp_line_count *site; /* NULL if it was called from its node's line */
};

/* The ways through the hooks, which differ in cost. */
enum fp_call_path {
	FP_PATH_DECLARED, /* a function or method in PHP */
	FP_PATH_CLOSURE,  /* also a generator or a file: whatever has FP_KEY_IS_NO_ADDRESS */
	FP_PATH_INTERNAL,
	FP_PATH_COUNT,
};

#define FP_KEY_IS_NO_ADDRESS (1ULL << 63)

/* What tracing adds to one call, in ticks. */
struct fp_call_cost {
	double in_callee, in_caller;
	double least; /* what is left of the callee's time if it does nothing */
};

#define FP_SPARE_LINES 8

struct fp_recorder {
	/* What every call touches comes first. */
	struct fp_call *top;
	uint64_t last_ticks;
	size_t last_bytes;
	const size_t *heap_bytes; /* the memory in use, read at each event */
	uint64_t short_ticks;     /* a gap too short to hide a wait; 0 if ticks are slow to read */
	struct fp_call *deepest;  /* with this on top, only a cut can be pushed */
	struct fp_timeline timeline;
	struct fp_tree tree;

	struct fp_call *root;
	struct fp_frames frames;
	struct fp_spans spans;
	struct fp_line_table lines;
	enum fp_kind kind;
	bool has_memory;
	bool was_cut;
	bool has_allocations; /* the caller counts them: in the details, and in these two */
	uint64_t frees, reallocations;
	bool lacks_live_bytes; /* there was no memory to keep track of them */
	uint64_t sample_ns;
	struct fp_stamp origin;
	uint64_t wall_ns, cpu_ns; /* when the CPU clock was last read */
	uint64_t skipped_ticks;   /* ours, and charged to no node */
	struct fp_call_cost costs[FP_PATH_COUNT];

	struct fp_region region;
	uintptr_t *found;        /* scratch for FP_MAX_DEPTH addresses */
	uint32_t *found_lines;   /* the same for their lines, and FP_SPARE_LINES more */
	double *columns;         /* for a snapshot */
	const double *zeros;     /* the same */
	struct fp_event *events; /* the same */
};

bool fp_recorder_init(struct fp_recorder *recorder, uint32_t path_limit);
void fp_recorder_finish(struct fp_recorder *recorder);

/* Each forgets everything. `heap_bytes` may be NULL, to leave memory out. */
void fp_recorder_start_trace(struct fp_recorder *recorder, const size_t *heap_bytes);
void fp_recorder_start_samples(struct fp_recorder *recorder, uint64_t sample_ns);

/* Sets `costs` to that of the recorder alone, for when the hooks' can't be measured. */
void fp_recorder_measure_costs(struct fp_recorder *recorder);

/* Sets the node's `code`, and that of each later node with its key. */
void fp_recorder_set_code(struct fp_recorder *recorder, struct fp_node *node, void *code);
void fp_recorder_forget_code(struct fp_recorder *recorder);

/* Charges the time and memory since the last event to nobody. */
void fp_recorder_skip(struct fp_recorder *recorder);

/* The same for a little work of ours, which is added to what tracing has cost. */
void fp_recorder_skip_own_work(struct fp_recorder *recorder);

/* Charges them to the call on top. */
void fp_recorder_charge(struct fp_recorder *recorder);

/* The node for a callee that fp_recorder_find() did not find by `key`. */
struct fp_node *fp_recorder_add(struct fp_recorder *recorder, uint64_t key, uint32_t frame);

/* The same, if `key` is known to be the frame's first. */
struct fp_node *fp_recorder_add_first(struct fp_recorder *recorder, uint64_t key, uint32_t frame);

/* Pushes a call that stands for all that is too deep. There is always room for one. */
void fp_recorder_cut(struct fp_recorder *recorder, uintptr_t address);

/* Pops every call above `call`, none of which has returned. */
void fp_recorder_unwind(struct fp_recorder *recorder, const struct fp_call *call);

/* Pops the call on top, charging nothing. */
void fp_recorder_pop(struct fp_recorder *recorder);

/*
 * Adds samples to the call on top; `cpu_share` of their time, from 0 to 1, was on the CPU. `lines`
 * has the line that each call is running, from the top down.
 */
void fp_recorder_sample(struct fp_recorder *recorder, uint64_t count, double cpu_share,
                        const uint32_t *lines);

/* Says which line the call on top came from, as soon as it is pushed. `calls` is 1, or 0 for a
 * resume. */
void fp_recorder_called_from(struct fp_recorder *recorder, uint32_t line, uint64_t calls);

FP_INLINE enum fp_call_origin fp_call_origin(const struct fp_call *call)
{
	return call->mark & FP_CALL_ORIGIN_MASK;
}

FP_INLINE uintptr_t fp_call_address(const struct fp_call *call)
{
	return call->mark & ~FP_CALL_ORIGIN_MASK;
}

FP_INLINE uint32_t fp_recorder_node(const struct fp_recorder *recorder)
{
	return (uint32_t)(recorder->top->node - recorder->tree.nodes);
}

/* The node that the next callee is expected to have. It is the right one if its key is. */
FP_INLINE struct fp_node *fp_recorder_guess(const struct fp_recorder *recorder)
{
	return &recorder->tree.nodes[*recorder->top->guess];
}

/* The node for `key` under the call on top, which becomes the guess; or NULL. */
FP_INLINE struct fp_node *fp_recorder_find(struct fp_recorder *recorder, uint64_t key)
{
	uint32_t index = fp_tree_find(&recorder->tree, fp_recorder_node(recorder), key);

	if (index == 0) {
		return NULL;
	}
	*recorder->top->guess = index;
	return &recorder->tree.nodes[index];
}

/* Pushes a call, charging and counting nothing. The stack must be short of `deepest`. */
FP_INLINE void fp_recorder_push(struct fp_recorder *recorder, struct fp_node *node, uintptr_t mark)
{
	struct fp_call *top = recorder->top;

	top->guess = &node->next_guess;
	top[1] = (struct fp_call){mark, node, &node->first_guess, recorder->last_ticks, NULL};
	recorder->top = top + 1;
}

/* For the two below. */
void fp_recorder_enter_after_gap(struct fp_recorder *recorder, struct fp_node *node,
                                 uintptr_t mark);
void fp_recorder_leave_after_gap(struct fp_recorder *recorder);

FP_INLINE void fp_recorder_advance(struct fp_recorder *recorder, uint64_t now)
{
	struct fp_node *node = recorder->top->node;
	size_t bytes = *recorder->heap_bytes;

	node->ticks += now - recorder->last_ticks;
	node->bytes += (int64_t)(bytes - recorder->last_bytes);
	recorder->last_ticks = now;
	recorder->last_bytes = bytes;
}

/*
 * Adding a path, and perhaps copying its function, takes far longer than a call. So the time since
 * the counter read `since` is measured, and charged to no node. Returns the counter.
 */
FP_INLINE uint64_t fp_recorder_leave_out(struct fp_recorder *recorder, uint64_t since)
{
	uint64_t now = fp_clock_counter();
	uint64_t start = FP_MAX(since, recorder->last_ticks);

	if (recorder->short_ticks != 0 && now > start) {
		recorder->last_ticks += now - start;
		recorder->skipped_ticks += now - start;
	}
	return now;
}

/* `now` is fp_clock_counter(). Read first, its delay overlaps the search for the node. */
FP_INLINE void fp_recorder_enter(struct fp_recorder *recorder, struct fp_node *node, uintptr_t mark,
                                 uint64_t now)
{
	if (FP_UNLIKELY(node->runs++ == 0)) {
		now = fp_recorder_leave_out(recorder, now);
	}
	if (FP_UNLIKELY(now - recorder->last_ticks >= recorder->short_ticks)) {
		fp_recorder_enter_after_gap(recorder, node, mark);
		return;
	}
	fp_recorder_advance(recorder, now);
	fp_recorder_push(recorder, node, mark);
}

/* The same, for a call from that line of the call on top. */
FP_INLINE void fp_recorder_enter_from(struct fp_recorder *recorder, struct fp_node *node,
                                      uintptr_t mark, uint64_t now, uint32_t line)
{
	if (FP_UNLIKELY(node->runs == 0) && node->line == FP_NONE) {
		node->line = line;
	}
	fp_recorder_enter(recorder, node, mark, now);
	if (FP_UNLIKELY(node->line != line)) {
		fp_recorder_called_from(recorder, line, 1);
	}
}

/* A clock that runs only while time is charged to some node. */
FP_INLINE uint64_t fp_recorder_charged_ticks(const struct fp_recorder *recorder)
{
	return recorder->last_ticks - recorder->skipped_ticks;
}

FP_INLINE void fp_recorder_drop_top(struct fp_recorder *recorder)
{
	if (FP_UNLIKELY(recorder->top->site != NULL)) {
		recorder->top->site->time += fp_recorder_charged_ticks(recorder);
	}
	recorder->top--;
}

FP_INLINE void fp_recorder_leave(struct fp_recorder *recorder)
{
	uint64_t now = fp_clock_counter();

	/* A short call has no long gap in it, and no place on the timeline. */
	if (FP_UNLIKELY(now - recorder->top->start_ticks >= recorder->short_ticks)) {
		fp_recorder_leave_after_gap(recorder);
		return;
	}
	fp_recorder_advance(recorder, now);
	fp_recorder_drop_top(recorder);
}

#endif
