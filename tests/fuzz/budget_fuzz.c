#include "server/analysis/budget/budget.h"
#include "tests/fuzz/analyse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint8_t stacks[] = "a;b 3\na;c 1";
	struct fp_file profile = {"profile", {stacks, sizeof(stacks) - 1}, .sample_ms = 10};
	struct fp_budget_source source = {.profiles = fp_file_source(&profile)};
	struct fp_budget budget;
	struct fp_error error;

	if (fp_budget_init(&budget, &(struct fp_file){"fuzz", {data, size}, .sample_ms = 0},
	                   &error)) {
		require_json(
			fp_budget_check(&budget, &source, size % 2 == 0 ? &source : NULL, &error));
	}
	fp_budget_finish(&budget);
	return 0;
}
