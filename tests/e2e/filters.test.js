// Filters that no rollup has, on real requests that are too many to keep. The statistics are tested
// in tests/unit/ledger_test.c; this is about what reaches the API and the CLI.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  php,
  restoreSqlite,
  startCollector,
  startTwoRegions,
  TWO_REGIONS,
} from "../support/index.js";

test("a site that keeps only some of its requests", async (t) => {
  const collector = await startTwoRegions(t);
  const ask = (route, q, more) => collector.api(`/api/${route}`, { q: `from=0 ${q}`, ...more });
  const { each, failedOneIn } = TWO_REGIONS;

  await t.test("counts are exact under settings' labels, scripts' labels and status", async () => {
    const { routes, estimate, notes } = await ask("routes", "region=us plan=pro method=GET");
    assert.deepEqual([routes[0].requests, estimate, notes], [each / 2, null, []]);
    const failed = await ask("histogram", "route=/cart host=* region=us status=5xx");
    assert.deepEqual([failed.requests, failed.errors], [each / failedOneIn, each / failedOneIn]);
    const { labels, labels_estimated } = await ask("labels", "");
    assert.deepEqual(
      labels.region.map(({ requests }) => requests),
      [each, each],
    );
    assert.deepEqual(labels_estimated, ["user"]);
  });

  await t.test("a label that selects whole rollups has an exact tree", async () => {
    const { requests, estimate } = await ask("functions", "region=us");
    assert.deepEqual([requests, estimate], [each, null]);
  });

  await t.test("a worker with sampling off lowers no mean", async () => {
    const [all, sampled] = [await ask("functions", ""), await ask("functions", "region=us")];
    assert.deepEqual([all.requests, all.sum], [each, sampled.sum]);
    assert.match(all.notes.join(), /sampling off are left out/);
    assert.equal((await ask("functions", "region=eu")).requests, each);
  });

  await t.test("an estimated tree has the exact count, and says its error", async () => {
    const { requests, estimate, notes } = await ask("functions", "plan=pro");
    assert.equal(requests, each / 2);
    assert.ok(estimate.share_margin > 0 && estimate.effective_requests < each / 2);
    assert.match(notes.join(), /estimate, from a fair sample of \d+.*percentage points/);
    const { stderr } = await collector.cli(["export", "-f", "folded", "from=0 plan=pro"]);
    assert.match(stderr, /estimate/);
  });

  await t.test("a label with many values gives estimates with margins, or no figure", async () => {
    const { requests, margins, max_us } = await ask("histogram", "user=*1* user=*2*");
    assert.ok(margins.requests > 0 && requests > 0 && max_us === null);
    const { stdout } = await collector.cli(["routes", "from=0 user=*1*"]);
    assert.match(stdout, /\/cart\n +±\d+ .*\(estimated\)/);
    for (const route of ["histogram", "flame"]) {
      const none = await ask(route, "user=nobody");
      assert.deepEqual([none.unanswerable, none.requests, none.notes.length], [true, null, 1]);
      assert.match(none.notes[0], /^There is no figure.*too few/);
    }
  });
});

test("a store of schema 1 answers a new filter only if it kept every request", async (t) => {
  const q = "from=0 route=/page-0 method!=POST";
  const whole = await startCollector(t, { db: restoreSqlite("store-1") });
  const exact = await whole.api("/api/histogram", { q });
  assert.deepEqual([exact.requests, exact.from_kept, exact.estimate], [2, true, null]);

  const db = restoreSqlite("store-1");
  const script = `<?php (new SQLite3($argv[1]))->exec("DELETE FROM requests WHERE slot =
    (SELECT min(slot) FROM requests WHERE route = '/page-0')");`;
  await php(script, { profiler: false, extensions: ["sqlite3"], args: [db] });
  const thinned = await startCollector(t, { db });
  for (const route of ["histogram", "routes", "series", "functions"]) {
    const { unanswerable, requests, notes } = await thinned.api(`/api/${route}`, { q });
    assert.deepEqual([unanswerable, requests], [true, null]);
    assert.match(notes.join(), /stored by an older release/);
  }
  assert.equal((await thinned.api("/api/histogram", { q: "from=0 route=/page-0" })).requests, 2);
});
