/* The functions behind the tables in stages.c. Each is described in docs/analysis.md. */
#ifndef FP_SERVER_ANALYSIS_STAGES_H
#define FP_SERVER_ANALYSIS_STAGES_H

#include "server/analysis/view.h"

typedef bool fp_transform_fn(const struct fp_profile *profile, const char *value,
                             struct fp_builder *out, struct fp_error *error);
typedef bool fp_report_fn(const struct fp_view *view, cJSON *answer, struct fp_error *error);
typedef bool fp_export_fn(const struct fp_view *view, struct fp_buffer *out,
                          struct fp_error *error);

fp_transform_fn fp_transform_focus, fp_transform_hide, fp_transform_collapse, fp_transform_invert,
	fp_transform_group, fp_transform_resolve;

fp_report_fn fp_report_flame, fp_report_functions, fp_report_callers, fp_report_lines,
	fp_report_path, fp_report_spans, fp_report_timeline, fp_report_holders, fp_report_classes;

fp_export_fn fp_export_pprof, fp_export_speedscope, fp_export_folded, fp_export_xhprof,
	fp_export_svg;

/* fp_export_pprof(), for a profile that covers a known stretch of time; 0 if it does not. */
bool fp_pprof_write(const struct fp_view *view, int64_t duration_ns, struct fp_buffer *out,
                    struct fp_error *error);

#endif
