// "What got slower?" on real WordPress: a planted delay is found, and no change is not.
// It compares wall times, so it needs a core to itself: waiting for one would drown the delay.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  deployWordpress,
  sizeDelay,
  startCgi,
  startCollector,
  startWordpress,
  until,
} from "../support/index.js";

const REQUESTS = 2000;
const TRACES = 21;
const DELAY_SHARE = 0.05;
/** It runs once for each page, and costs next to nothing by itself. */
const PLANTED = "wp_body_open";
const FILE = "wp-includes/general-template.php";

/** Serves each release in turn, so that the machine's moods fall on all alike. */
async function serve(t, collector, releases, count, ini) {
  const workers = [];
  for (const [release, script] of Object.entries(releases)) {
    const worker = await startCgi(t, {
      ini: { "profiler.collector": collector.address, "profiler.release": release, ...ini },
    });
    workers.push(() => worker.request(script));
  }
  for (let round = 0; round < count; round++) {
    for (const index of workers.keys()) {
      assert.equal((await workers[(index + round) % workers.length]()).status, 200);
    }
  }
  for (const release of Object.keys(releases)) {
    await until(
      async () => (await collector.api("/api/histogram", { release })).requests === count,
    );
  }
}

test("a delay of 5% in one function of WordPress", { timeout: 3_600_000 }, async (t) => {
  const [site, collector] = await Promise.all([startWordpress(t), startCollector(t)]);
  const deploy = (code) => deployWordpress(site, { file: FILE, name: PLANTED }, code);
  const [same, slow] = [deploy(""), deploy(await sizeDelay(t, site, DELAY_SHARE))];
  const diff = async (...sides) =>
    JSON.parse((await collector.cli(["diff", "--json", ...sides])).stdout);

  await t.test("is the first row between two traces", async () => {
    await serve(t, collector, { t1: site.script, t2: slow }, TRACES, { "profiler.enabled": 1 });
    // The quickest of each is the one that the rest of the machine disturbed least.
    const ids = [];
    for (const release of ["t1", "t2"]) {
      const { profiles } = await collector.api("/api/profiles", { release, sort: "wall" });
      ids.push(profiles.at(-1).id);
    }
    const { functions } = await diff(...ids);
    t.diagnostic(
      functions
        .slice(0, 2)
        .map((row) => `${row.name} ${row.self_us_change} us`)
        .join(),
    );
    assert.equal(functions[0].name, PLANTED);
    assert.equal(functions[0].significant, null);
  });

  await serve(t, collector, { v1: site.script, again: same, v2: slow }, REQUESTS, {});

  await t.test("is the first row, and significant, between two sampled releases", async () => {
    const { functions, before, after } = await diff("release=v1", "release=v2");
    const [first] = functions;
    t.diagnostic(`${first.self_us_change} us of ${before.mean}, with noise ${first.noise_us}`);
    assert.deepEqual([before.requests, after.requests], [REQUESTS, REQUESTS]);
    assert.ok(before.samples > REQUESTS / 10);
    assert.deepEqual(
      functions.filter((row) => row.significant).map((row) => row.name),
      [PLANTED],
    );
    assert.equal(first.name, PLANTED);
    assert.ok(first.self_us_change < 1.6 * DELAY_SHARE * before.mean, "the delay is too easy");
  });

  await t.test("and nothing is significant between two runs of the same code", async () => {
    const { functions } = await diff("release=v1", "release=again");
    assert.ok(functions.length > 100);
    assert.deepEqual(
      functions.filter((row) => row.significant !== false),
      [],
    );
  });
});
