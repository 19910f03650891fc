/* Files as people bring them: ours and other profilers', told apart by their contents. */
#ifndef FP_SERVER_ANALYSIS_IMPORT_IMPORT_H
#define FP_SERVER_ANALYSIS_IMPORT_IMPORT_H

#include "server/analysis/import/file.h"
#include "server/analysis/pipeline.h"

struct fp_reading;
struct fp_slice;

struct fp_import_format {
	const char *name;    /* as people call it in a sentence */
	const char *writers; /* the programs that write it */
	bool (*recognises)(struct fp_slice contents);
	bool (*reads)(struct fp_reading *reading);
	bool streams; /* it is recognised and read without the whole file in memory */
};

/* The commands, the API, the help and the viewer read this. It ends with a row that has no name. */
extern const struct fp_import_format fp_import_formats[];

struct fp_import_names {
	char text[128];
};

/* Their names, as "a, b or c". */
struct fp_import_names fp_import_names(void);

/* Passes each profile of the file to `visit`. */
bool fp_file_visit(const struct fp_file *file, fp_profile_fn *visit, void *visit_context,
                   struct fp_error *error);

/* Borrows `file`. */
struct fp_source fp_file_source(struct fp_file *file);

/*
 * Appends the file's profiles to `batches`, ready for a collector, and their ids to `ids`, as
 * FP_ID_BYTES each. A profile with no id gets one that follows from its content; one with no time
 * gets `now_unix_us`. Those of other profilers get the label app=imported.
 */
bool fp_import(struct fp_file *file, int64_t now_unix_us, struct fp_buffer *batches,
               struct fp_buffer *ids, struct fp_error *error);

#endif
