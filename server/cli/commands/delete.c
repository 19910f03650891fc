#include <stdio.h>

#include "server/cli/table.h"

static bool delete_one(const struct fp_arguments *arguments, const char *id, struct fp_error *error)
{
	struct fp_buffer target = {0};

	fp_write_text(&target, "/api/delete");
	fp_remote_write_parameter(&target, "id", id);

	cJSON *answer = fp_client_ask_once(arguments, "POST", &target, error);
	if (answer != NULL) {
		printf("Deleted %s%s\n", id,
		       cJSON_IsTrue(cJSON_GetObjectItem(answer, "counted"))
		               ? ". It stays in the totals of its route."
		               : "");
	}
	cJSON_Delete(answer);
	return answer != NULL;
}

static int delete_all(const struct fp_arguments *arguments, struct fp_error *error)
{
	for (int i = 0; i < arguments->operand_count; i++) {
		if (!delete_one(arguments, arguments->operands[i], error)) {
			return FP_EXIT_FAILED;
		}
	}
	return 0;
}

const struct fp_command fp_command_delete = {
	.name = "delete",
	.operands = "ID...",
	.summary = "delete imported profiles, or traces that someone asked for",
	.details = "\"fleetprof requests app=imported from=0\" lists other profilers' files.",
	.uses_server = true,
	.min_operands = 1,
	.max_operands = FP_ANY_NUMBER,
	.run = delete_all,
};
