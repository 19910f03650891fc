#include <stdio.h>

#include "server/base/file.h"
#include "server/cli/table.h"

#define UPLOAD_TIMEOUT_MS 300000

/* Sends a batch at a time or a few, so that a file may be larger than one upload. */
static bool upload(struct fp_remote *remote, struct fp_bytes batches, struct fp_error *error)
{
	struct fp_buffer answer = {0};
	bool ok = true;

	while (ok && batches.size > 0) {
		struct fp_remote_request request = {
			.method = "POST",
			.target = "/api/ingest",
			.body = {batches.data, 0},
			.timeout_ms = UPLOAD_TIMEOUT_MS,
		};
		struct fp_batch batch;

		while (ok && batches.size > 0 && request.body.size < FP_MAX_BATCH_BYTES / 16) {
			ok = fp_check(error, fp_batch_next(&batches, &batch), "cannot import");
			request.body.size += batch.bytes.size;
		}
		ok = ok && fp_remote_send(remote, &request, &answer, error);
	}
	fp_buffer_finish(&answer);
	return ok;
}

static bool import_file(const struct fp_arguments *arguments, struct fp_remote *remote,
                        const char *path, struct fp_buffer *ids, struct fp_error *error)
{
	struct fp_operand operand;
	struct fp_buffer batches = {0};
	size_t id_bytes = ids->size;
	bool ok = fp_operand_init_file(&operand, arguments, path, error) &&
	          fp_import(&operand.file, fp_now_unix_us(), &batches, ids, error) &&
	          upload(remote, (struct fp_bytes){batches.data, batches.size}, error);

	ids->size = ok ? ids->size : id_bytes;
	fp_buffer_finish(&batches);
	fp_operand_finish(&operand);
	return ok;
}

static void print_ids(const struct fp_buffer *ids, bool as_json)
{
	printf("%s", as_json ? "{\"ids\":[" : "");
	for (size_t at = 0; at < ids->size; at += FP_ID_BYTES) {
		char id[FP_ID_TEXT_BYTES];

		fp_id_format(ids->data + at, id);
		if (as_json) {
			printf("%s\"%s\"", at > 0 ? "," : "", id);
		} else {
			puts(id);
		}
	}
	printf("%s", as_json ? "]}\n" : "");
}

static int import(const struct fp_arguments *arguments, struct fp_error *error)
{
	struct fp_remote *remote = fp_client_open(arguments, error);
	struct fp_buffer ids = {0};
	bool ok = remote != NULL;

	for (int i = 0; ok && i < arguments->operand_count; i++) {
		fp_progress("Importing %d of %d...", i + 1, arguments->operand_count);
		ok = import_file(arguments, remote, arguments->operands[i], &ids, error);
	}
	fp_progress("%s", "");
	/* The files before a bad one are in the collector, so their ids are printed all the same.
	 */
	print_ids(&ids, fp_argument(arguments, "json") != NULL);
	fp_buffer_finish(&ids);
	fp_remote_destroy(remote);
	return ok ? 0 : FP_EXIT_FAILED;
}

const struct fp_command fp_command_import = {
	.name = "import",
	.operands = "FILE...",
	.summary = "put files into a collector, and print their ids",
	.details = "Importing a file twice is harmless.",
	.options = (const struct fp_option[]){FP_OPTION_JSON, FP_OPTION_SAMPLE_MS, {0}},
	.reads_profiles = true,
	.uses_server = true,
	.min_operands = 1,
	.max_operands = FP_ANY_NUMBER,
	.run = import,
};
