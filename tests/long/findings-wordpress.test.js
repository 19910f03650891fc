// Three releases of real WordPress under FPM, one after the other: the second is the same as the
// first, and in the third one route is a tenth slower. It takes about seven minutes.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  deployWordpress,
  sizeDelay,
  startCollector,
  startFpm,
  startWordpress,
  withScope,
} from "../support/index.js";

const DELAY_SHARE = 0.1;
const DEADLINE_MS = 120_000;
const PLANTED = { file: "wp-includes/general-template.php", name: "wp_body_open" };
const SLOWED = "/?s=words";
const OTHERS = ["/", "/?p=5", "/?page_id=2"];

/**
 * Serves a release until `isDone` is true. That is asked each second, and given the time since the
 * thousandth request for the slowed page, or 0, and the count of those.
 */
function serve(collector, release, script, isDone) {
  return withScope(async (scope) => {
    const ini = { "profiler.collector": collector.address, "profiler.release": release };
    const fpm = await startFpm(scope, { ini });
    let [thousandthAt, askedAt] = [undefined, 0];
    for (let round = 1; ; round++) {
      for (const uri of [SLOWED, OTHERS[round % OTHERS.length]]) {
        assert.equal((await fpm.request(script, { uri })).status, 200);
      }
      if (round === 1000) thousandthAt = performance.now();
      if (performance.now() - askedAt > 1000) {
        askedAt = performance.now();
        const sinceMs = askedAt - (thousandthAt ?? askedAt);
        if (await isDone(sinceMs, round)) return { sinceMs, requests: round };
      }
    }
  });
}

test("a release that slows one route of WordPress", { timeout: 3_600_000 }, async (t) => {
  const [site, collector] = await Promise.all([startWordpress(t), startCollector(t)]);
  const delay = await sizeDelay(t, site, DELAY_SHARE, SLOWED);
  const same = deployWordpress(site, PLANTED, "");
  const slow = deployWordpress(site, PLANTED, `if (is_search()) { ${delay} }`);
  const ask = (release) => collector.api("/api/findings", { release, state: "all" });

  await serve(collector, "v1", site.script, (_, requests) => requests >= 300);

  await t.test("an equal release raises nothing", async () => {
    await serve(collector, "v2", same, (sinceMs) => sinceMs > DEADLINE_MS);
    assert.deepEqual((await collector.api("/api/findings", { state: "all" })).findings, []);
    const { verdict } = await ask("v2");
    t.diagnostic(`the equal release is ${verdict.state}`);
    assert.notEqual(verdict.state, "failed");
  });

  await t.test("is found in time, with its function", async () => {
    const { sinceMs, requests } = await serve(
      collector,
      "v3",
      slow,
      async (sinceMs) => sinceMs > DEADLINE_MS || (await ask("v3")).findings.length > 0,
    );
    const { findings, verdict } = await ask("v3");
    t.diagnostic(`${findings[0]?.sentence} After ${requests} requests and ${sinceMs | 0} ms more.`);
    assert.deepEqual(
      findings.map(({ kind, routes, function: name, file }) => ({ kind, routes, name, file })),
      [{ kind: "regression", routes: ["template:search"], ...PLANTED }],
    );
    assert.ok(sinceMs <= DEADLINE_MS);
    assert.equal(verdict.state, "failed");
    const [{ before_us: before, after_us: after }] = findings;
    assert.ok(after / before < 1 + 1.6 * DELAY_SHARE, "the delay is too easy");
  });
});
