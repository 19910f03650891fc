// WordPress under FPM for 20 minutes (or FP_SOAK_MINUTES), with the tracing JIT, sampled and
// traced, and with opcache reset now and then.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import {
  JIT,
  median,
  sleep,
  startCollector,
  startFpm,
  startWordpress,
  tempFile,
  until,
} from "../support/index.js";

const DURATION_MS = Number(process.env.FP_SOAK_MINUTES ?? 20) * 60_000;
const WORKERS = 4;
const PAUSE_MS = Number(process.env.FP_SOAK_PAUSE_MS ?? 0); // between rounds, to spare the machine
const ROUNDS_PER_RESET = 40;
const RESET = `<?php $status = opcache_get_status(false); opcache_reset();
  echo json_encode([$status['jit']['on'], $status['opcache_statistics']['manual_restarts']]);`;

function usage(pid) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return {
    megabytes: status.match(/RssAnon:\s*(\d+)/)[1] / 1024,
    descriptors: readdirSync(`/proc/${pid}/fd`).length,
  };
}

test("memory and descriptors stay flat, and pages are what they are without us", async (t) => {
  const site = await startWordpress(t);
  const page = async (server, uri) => {
    const { status, body } = await server.request(site.script, { uri });
    return { status, body };
  };
  const bare = await startFpm(t, { profiler: false });
  const expected = new Map();
  for (const uri of [...site.paths, "/?p=9999", ...site.paths]) {
    expected.set(uri, await page(bare, uri));
  }
  await bare.stop();

  const collector = await startCollector(t);
  const ini = { ...JIT, "profiler.collector": collector.address, "profiler.trace_one_in": 10 };
  const fpm = await startFpm(t, { workers: WORKERS, ini });
  const workers = await until(() => fpm.workerPids().length === WORKERS && fpm.workerPids());
  const pids = [collector.child.pid, ...workers];

  const readings = [];
  const reset = tempFile("reset.php", RESET);
  let served = 0;
  let resets = 0;
  for (const end = performance.now() + DURATION_MS; performance.now() < end; ) {
    await Promise.all(
      [...expected].map(async ([uri, same]) => assert.deepEqual(await page(fpm, uri), same)),
    );
    served += expected.size;
    readings.push(pids.map(usage));
    if (readings.length % 50 === 0) await collector.api("/api/flame", { kind: "trace" });
    if (readings.length % ROUNDS_PER_RESET === 0) {
      assert.deepEqual(JSON.parse((await fpm.request(reset)).body), [true, resets++]);
      served++;
    }
    await sleep(PAUSE_MS);
  }
  assert.deepEqual(fpm.workerPids(), workers, "a worker died");

  // The first quarter is for buffers and caches to fill.
  const quarter = (n) => readings.slice((readings.length * n) / 4, (readings.length * (n + 1)) / 4);
  for (const [index, pid] of pids.entries()) {
    const who = index === 0 ? "the collector" : `worker ${pid}`;
    for (const [key, slack] of [
      ["megabytes", index === 0 ? 16 : 2],
      ["descriptors", 2],
    ]) {
      const [early, late] = [1, 3].map((n) => median(quarter(n).map((all) => all[index][key])));
      t.diagnostic(`${who}: ${key} from ${early.toFixed(1)} to ${late.toFixed(1)}`);
      assert.ok(late <= early + slack, `${key} of ${who} grew from ${early} to ${late}`);
    }
  }

  t.diagnostic(`${served} requests, ${resets} resets`);
  assert.ok(resets > 0);
  await until(async () => {
    const { received, dropped } = await collector.api("/api/status");
    assert.deepEqual({ received, dropped }, { received: served, dropped: 0 });
    return true;
  });
});
