/* A list of labels as bytes: a part of a record and of a batch. */
#ifndef FP_PROTO_LABEL_H
#define FP_PROTO_LABEL_H

#include "proto/bytes.h"
#include "proto/profile.h"

void fp_labels_write(struct fp_buffer *out, const struct fp_label *labels, uint32_t count);

/* Returns their number. The strings point into the reader's bytes. */
uint32_t fp_labels_read(struct fp_reader *reader, struct fp_label labels[FP_MAX_LABELS]);

/* A trace's id, and then whether it is sampled. */
void fp_trace_write(struct fp_buffer *out, const struct fp_trace_context *trace);
void fp_trace_read(struct fp_reader *reader, struct fp_trace_context *trace);

/* The app of `fleetprof doctor`'s own runs of PHP. A listener counts them, and stores nothing. */
#define FP_PROBE_APP "fleetprof-doctor"

#endif
