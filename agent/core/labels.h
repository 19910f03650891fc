/* A set of labels in fixed memory. Values are any bytes: they are made printable, and cut. */
#ifndef FP_AGENT_CORE_LABELS_H
#define FP_AGENT_CORE_LABELS_H

#include "proto/bytes.h"
#include "proto/profile.h"

/* It points into itself, so it can't be moved. Setting `count` to 0 empties it. */
struct fp_labels {
	uint32_t count;
	struct fp_label all[FP_MAX_LABELS];
	struct {
		char key[FP_MAX_LABEL_KEY_BYTES + 1];
		char value[FP_MAX_LABEL_VALUE_BYTES + 1];
	} text[FP_MAX_LABELS];
};

/* Sets a built-in label, for which there is always room. An empty value sets nothing. */
void fp_labels_set(struct fp_labels *labels, const char *key, const char *value, size_t size);

/* These two return NULL, or why a label was refused. */
const char *fp_labels_set_custom(struct fp_labels *labels, struct fp_bytes key,
                                 struct fp_bytes value);

/* From `key=value,key=value`. A bad one does not stop the others. */
const char *fp_labels_parse(struct fp_labels *labels, const char *list);

/* Takes the next item off a list with commas, without the spaces around it. */
struct fp_bytes fp_list_next(const char **list);

#endif
