// What the agent measures of PHP's set-up, and the findings that need no waiting. Those that must
// last for minutes are in tests/long/setup-findings.test.js.

import assert from "node:assert/strict";
import { test } from "node:test";
import { counted, setupFindings, startCollector, startSetups, until } from "../support/index.js";

test("faults in the set-up", async (t) => {
  const collector = await startCollector(t);
  const apps = ["healthy", "off", "full", "restarting", "xdebug", "autoloader"];
  const sites = await startSetups(t, collector, apps);
  const visits = { healthy: 100, off: 25, full: 25, restarting: 25, xdebug: 40, autoloader: 150 };
  const loopUs = {};
  for (const app of apps) {
    const times = [];
    for (let i = 0; i < visits[app]; i++) times.push(await sites[app]());
    loopUs[app] = Math.min(...times);
  }
  for (const app of apps) {
    await until(async () => (await counted(collector, { app })) === visits[app]);
  }
  const report = (query) => collector.api("/api/functions", query);

  await t.test("a warm, healthy request has lost nothing", async () => {
    const [{ id }] = await collector.profiles(1, { app: "healthy", limit: 1 });
    const { caching_us, uncached_us, xdebug_us } = (await report({ id })).counters;
    const cold = (await report({ app: "healthy" })).counters;
    assert.deepEqual([caching_us, uncached_us, xdebug_us], [0, 0, 0]);
    assert.ok(cold.caching_us > 0 && cold.uncached_us === 0);
  });

  await t.test("compiling is timed, apart by whether opcache keeps the result", async () => {
    const off = await report({ app: "off" });
    const sampledUs = off.functions.find(({ name }) => name === "{compile}").total;
    assert.equal(off.counters.caching_us, 0);
    assert.ok(Math.abs(Math.log(off.counters.uncached_us / sampledUs)) < Math.log(2));
    const [full, restarting] = await Promise.all(
      ["full", "restarting"].map(async (app) => (await report({ app })).counters),
    );
    assert.ok(full.uncached_us > 0.05 * full.wall_us);
    assert.ok(restarting.caching_us > 0.05 * restarting.wall_us);
  });

  await t.test("Xdebug's cost is near what the page itself sees", async () => {
    const measuredUs = (await report({ app: "xdebug" })).counters.xdebug_us / visits.xdebug;
    const seenUs = loopUs.xdebug - loopUs.healthy;
    t.diagnostic(`measured ${measuredUs} us; the loop alone is ${seenUs} us slower`);
    assert.ok(measuredUs > seenUs / 10 && measuredUs < 4 * seenUs);
  });

  await t.test("each setting is one finding, and a cold cache is none", async () => {
    const findings = await until(
      async () => {
        await sites.autoloader();
        const all = await setupFindings(collector);
        return all.length >= 3 && all;
      },
      { timeoutMs: 90_000 },
    );
    assert.deepEqual(
      findings.map(({ app, route }) => `${app} ${route}`),
      ["autoloader /shop", "off /shop", "xdebug /shop"],
    );
    const [autoloader, off, xdebug] = findings;
    for (const { sentence, link } of findings) t.diagnostic(`${sentence} ${link}`);
    assert.match(autoloader.function, /ClassLoader::findFileWithExtension$/);
    assert.match(autoloader.sentence, /dump-autoload --optimize/);
    assert.match(xdebug.sentence, /xdebug\.mode=off/);
    assert.match(off.sentence, /^Opcache is off, so compiling takes [\d.]+ ms of the .* \/shop/);
    const { counters } = await report({ app: "off" });
    assert.ok(Math.abs(off.after_us - off.before_us - counters.uncached_us / visits.off) < 2);
  });
});
