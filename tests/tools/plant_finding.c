/*
 * Stores a finding as the watcher would, for the tests of what is done with one.
 *
 *   plant_finding STORE APP ROUTE RELEASE COST_US SENTENCE
 *
 * STORE is a SQLite file that no collector has open, or a ClickHouse URL. With an empty ROUTE,
 * the release passes instead.
 */
#include <math.h>
#include <stdio.h>

#include "server/findings/storage.h"
#include "server/findings/watch.h"

static bool plant(struct fp_journal *journal, struct fp_symptom *symptom, struct fp_error *error)
{
	struct fp_finding finding = {.id = fp_random_id(), .raised_unix_us = fp_now_unix_us()};
	struct fp_symptom *stored = fp_array_extend(&finding.symptoms, 1);
	struct fp_buffer link = {0};

	fp_write_text(&link, "#/route");
	fp_link_add(&link, "route", symptom->route);
	fp_link_add(&link, "app", symptom->app);
	symptom->link = fp_buffer_string(&link);
	symptom->since_unix_us = symptom->seen_unix_us = finding.raised_unix_us;
	const bool ok =
		fp_check(error,
	                 stored != NULL && fp_symptom_copy(stored, symptom) ? FP_OK : FP_NO_MEMORY,
	                 "cannot make a finding") &&
		fp_finding_save(journal, &finding, error);
	fp_buffer_finish(&link);
	fp_finding_finish(&finding);
	return ok;
}

int main(int argc, char **argv)
{
	if (argc != 7) {
		fputs("usage: plant_finding STORE APP ROUTE RELEASE COST_US SENTENCE\n", stderr);
		return 2;
	}
	const struct fp_journal_config config = {
		.store = {argv[1], strncmp(argv[1], "http", 4) == 0 ? argv[1] : NULL}};
	const struct fp_release_review review = {
		.app = argv[2], .release = argv[4], .has_passed = true, .sentence = argv[6]};
	struct fp_symptom symptom = {
		.kind = FP_FINDING_SETUP,
		.app = argv[2],
		.cause = argv[3],
		.route = argv[3],
		.release = argv[4],
		.before = NAN,
		.after = NAN,
		.cost_us = strtod(argv[5], NULL),
		.sentence = argv[6],
	};
	struct fp_error error;
	struct fp_journal *journal = fp_journal_create(&config, &error);
	const bool ok =
		journal != NULL &&
		(*symptom.route != '\0' ? plant(journal, &symptom, &error)
	                                : fp_release_review_save(NULL, journal, &review, &error));

	fp_journal_destroy(journal);
	if (!ok) {
		fprintf(stderr, "plant_finding: %s\n", error.message);
	}
	return !ok;
}
