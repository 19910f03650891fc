/* What the writer and the reader of records must agree on. */
#ifndef FP_PROTO_RECORD_LAYOUT_H
#define FP_PROTO_RECORD_LAYOUT_H

/* Three 32-bit numbers: the record's size, and where its steady part starts and ends. */
#define FP_RECORD_PREFIX_BYTES 12

/* A frame's code is its kind plus this many times its file code. */
#define FP_FILE_CODE_STEP 4

enum fp_file_code {
	FP_FILE_NONE,
	FP_FILE_NEW, /* it follows the name; FP_FILE_NEW + n is the file of the frame n back */
};

#endif
