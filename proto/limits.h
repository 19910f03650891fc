/* Every limit on what fleetprof accepts. docs/limits.md explains them to users. */
#ifndef FP_PROTO_LIMITS_H
#define FP_PROTO_LIMITS_H

/* One profile. */
#define FP_MAX_NODES (1U << 22)
#define FP_MAX_FRAMES (1U << 20)
#define FP_MAX_SPANS (1U << 20)
#define FP_MAX_EVENTS (1U << 16)
#define FP_MAX_TEXT_BYTES 4096 /* a frame's name or file, or a span's text */
#define FP_MAX_LABELS 32       /* the built-in ones included */
#define FP_MAX_LABEL_KEY_BYTES 64
#define FP_MAX_LABEL_VALUE_BYTES 256

/* One batch, as sent and once inflated. */
#define FP_MAX_BATCH_BYTES (64U << 20)
#define FP_MAX_INFLATED_BYTES (128U << 20)

/* One analysis. */
#define FP_MAX_STAGES 64                 /* transforms and options together */
#define FP_MAX_FLAME_NODES 500000        /* in one answer */
#define FP_MAX_STACK_ENTRIES (1U << 27)  /* of all stacks, when inverted or listed one by one */
#define FP_MAX_EXPORT_BYTES (1U << 30)
#define FP_MAX_FILE_BYTES (1U << 30)     /* a profile that a command reads */
#define FP_MAX_BUDGET_BYTES (1U << 20)

#endif
