#include "server/analysis/report/statements.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "server/analysis/frames.h"
#include "server/analysis/json.h"

#define N_PLUS_ONE_RUNS 5

uint32_t *fp_node_callers(const struct fp_profile *profile, struct fp_error *error)
{
	uint32_t *callers = fp_array_create(profile->node_count, sizeof(*callers), error);
	bool *own = fp_array_create(profile->frame_count, sizeof(*own), error);

	if (callers == NULL || own == NULL) {
		free(callers);
		free(own);
		return NULL;
	}
	for (uint32_t frame = 0; frame < profile->frame_count; frame++) {
		own[frame] = fp_frame_is_own_code(&profile->frames[frame]);
	}
	callers[0] = profile->frame[0];
	for (uint32_t node = 1; node < profile->node_count; node++) {
		uint32_t frame = profile->frame[node];

		callers[node] = own[frame] ? frame : callers[profile->parent[node]];
	}
	free(own);
	return callers;
}

bool fp_statements_init(struct fp_statements *statements, const struct fp_profile *profile,
                        struct fp_error *error)
{
	uint32_t *callers = fp_node_callers(profile, error);

	*statements = (struct fp_statements){
		.rows = fp_array_create(profile->span_count, sizeof(struct fp_statement), error),
	};
	bool ok = callers != NULL && statements->rows != NULL;
	for (uint32_t i = 0; ok && i < profile->span_count; i++) {
		const struct fp_span *span = &profile->spans[i];
		const struct fp_frame *caller = &profile->frames[callers[span->node]];
		uint64_t key = XXH3_64bits_withSeed(span->text, strlen(span->text),
		                                    caller->id + span->kind);
		uint32_t position = fp_index_add(&statements->index, key, statements->count);

		if (position == FP_NONE) {
			ok = fp_fail(error, "out of memory");
			break;
		}

		struct fp_statement *row = &statements->rows[position];
		if (position == statements->count) {
			*row = (struct fp_statement){.key = key, .worst = span, .caller = caller};
			statements->count++;
		} else if (span->most_in_request > row->worst->most_in_request) {
			row->worst = span;
		}
		row->count += span->count;
		row->wall_ns += span->wall_ns;
		row->paths++;
	}
	free(callers);
	return ok;
}

void fp_statements_finish(struct fp_statements *statements)
{
	free(statements->rows);
	fp_index_finish(&statements->index);
}

static bool is_n_plus_one(const struct fp_statement *statement)
{
	return statement->worst->kind != FP_SPAN_BLOCK &&
	       statement->worst->most_in_request >= N_PLUS_ONE_RUNS;
}

void fp_statement_open(struct fp_buffer *json, const struct fp_statement *statement)
{
	fp_json_raw(json, NULL, "{");
	fp_json_text(json, "kind", fp_span_kinds[statement->worst->kind].name);
	fp_json_text(json, "text", statement->worst->text);
	fp_json_text(json, "caller", statement->caller->name);
	fp_json_text(json, "caller_file", statement->caller->file);
	fp_json_number(json, "caller_line", statement->caller->line);
	fp_json_bool(json, "n_plus_one", is_n_plus_one(statement));
}
