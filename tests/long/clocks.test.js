// Real processes whose wall clocks are wrong, or jump while they run.

import assert from "node:assert/strict";
import { renameSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import {
  counted,
  deliver,
  deliveryStats,
  php,
  recordBatches,
  startCgi,
  startCollector,
  tempFile,
  until,
  variedPage,
  visit,
} from "../support/index.js";

/** The environment of a process whose clock is off by what `set` was last given, such as "+2d". */
function fakeClock(offset) {
  const file = tempFile("offset", offset);
  const env = {
    LD_PRELOAD: "/usr/$LIB/faketime/libfaketimeMT.so.1",
    FAKETIME_TIMESTAMP_FILE: file,
    FAKETIME_NO_CACHE: "1",
    FAKETIME_DONT_FAKE_MONOTONIC: "1",
    FAKETIME_FORCE_MONOTONIC_FIX: "0",
  };
  const set = (next) => {
    writeFileSync(`${file}.new`, next);
    renameSync(`${file}.new`, file);
  };
  return { env, set };
}

test("requests from the future count at their arrival, and the collector says so", async (t) => {
  // PHP binds extensions past LD_PRELOAD, so the agent is put ahead by setting the collector back.
  const collector = await startCollector(t, { env: fakeClock("-400d").env });
  const ini = { "profiler.collector": collector.address, "profiler.enabled": true };
  await php("<?php echo 'ok';", { ini });
  await deliveryStats(
    collector,
    ({ received, store }) => received === 1 && store.wrong_clock === 1,
  );
  assert.equal(await counted(collector, { from: "-1m", to: "now-0s" }), 1);
  await until(() => collector.child.stderr.includes("a clock is wrong"));
  assert.match((await collector.cli(["doctor"], { check: false })).stdout, /clock is wrong/);
});

test("a collector whose clock jumps goes on, and counts each request once", async (t) => {
  const clock = fakeClock("+0");
  const body = await recordBatches(10);
  const collector = await startCollector(t, { env: clock.env });
  const worker = await startCgi(t, { ini: { "profiler.collector": collector.address } });
  const jumps = [0, 3, -3, 0];
  for (const [round, days] of jumps.entries()) {
    clock.set(`${days < 0 ? "" : "+"}${days}d`);
    const { headers } = await collector.fetch("/healthz");
    const aheadMs = Date.parse(headers.get("date")) - Date.now();
    assert.ok(Math.abs(aheadMs / 86_400_000 - days) < 0.01, `${aheadMs} ms ahead`);
    if (round > 0) assert.equal((await deliver(collector, 1, round, body)).repeated, true);
    assert.ok(await deliver(collector, 1, round + 1, body));
    await visit(worker, variedPage(), 5);
    await deliveryStats(collector, ({ received, fault }) => received === 5 * (round + 1) && !fault);
    assert.equal(await counted(collector, { from: 0 }), 15 * (round + 1));
  }
  await collector.stop();
  await collector.start();
  assert.equal((await collector.api("/api/flame", { from: 0 })).requests, 15 * jumps.length);
});
