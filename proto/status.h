/* Why something in proto/ failed. */
#ifndef FP_PROTO_STATUS_H
#define FP_PROTO_STATUS_H

enum fp_status {
	FP_OK,
	FP_NO_MEMORY,
	FP_CUT_OFF,
	FP_NOT_A_BATCH,
	FP_NEWER_FORMAT,
	FP_UNKNOWN_KIND, /* of a record, which a reader should skip */
	FP_CORRUPT,
	FP_TOO_LARGE,
	FP_MIXED_KINDS,
};

/* A phrase for users, such as "the data is cut off". */
const char *fp_status_text(enum fp_status status);

#endif
