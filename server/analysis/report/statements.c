#include "server/analysis/report/statements.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "proto/lines.h"
#include "server/analysis/json.h"
#include "server/analysis/report/span_callers.h"

#define N_PLUS_ONE_RUNS 5

bool fp_statements_init(struct fp_statements *statements, const struct fp_profile *profile,
                        bool by_line, struct fp_error *error)
{
	struct fp_span_caller *callers = fp_span_callers(profile, error);

	*statements = (struct fp_statements){
		.rows = fp_array_create(profile->span_count, sizeof(struct fp_statement), error),
	};
	bool ok = callers != NULL && statements->rows != NULL;
	for (uint32_t i = 0; ok && i < profile->span_count; i++) {
		const struct fp_span *span = &profile->spans[i];
		const struct fp_frame *caller = fp_node_frame(profile, callers[i].node);
		uint64_t key = XXH3_64bits_withSeed(
			span->text, strlen(span->text),
			fp_path_id(by_line ? callers[i].line : 0, caller->id) + span->kind);
		uint32_t position = fp_index_add(&statements->index, key, statements->count);

		if (position == FP_NONE) {
			ok = fp_fail(error, "out of memory");
			break;
		}

		struct fp_statement *row = &statements->rows[position];
		if (position == statements->count) {
			*row = (struct fp_statement){
				.key = key,
				.caller = caller,
				.file = fp_source_file(profile, profile->frame[callers[i].node])};
			statements->count++;
		}
		if (row->worst == NULL || span->most_in_request > row->worst->most_in_request) {
			row->worst = span;
			row->line = callers[i].line;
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

double fp_statement_repeats(const struct fp_statement *statement)
{
	return FP_MIN(statement->worst->most_in_request, FP_MAX(statement->count, 1));
}

bool fp_statement_is_n_plus_one(const struct fp_statement *statement)
{
	return statement->worst->kind != FP_SPAN_BLOCK &&
	       fp_statement_repeats(statement) >= N_PLUS_ONE_RUNS;
}

void fp_statement_open(struct fp_buffer *json, const struct fp_statement *statement)
{
	fp_json_raw(json, NULL, "{");
	fp_json_text(json, "kind", fp_span_kinds[statement->worst->kind].name);
	fp_json_text(json, "text", statement->worst->text);
	fp_json_text(json, "caller", statement->caller->name);
	fp_json_text(json, "caller_file", statement->file);
	fp_json_number(json, "caller_line",
	               statement->line != 0 ? statement->line : statement->caller->line);
	fp_json_bool(json, "has_call_line", statement->line != 0);
	fp_json_bool(json, "n_plus_one", fp_statement_is_n_plus_one(statement));
}
