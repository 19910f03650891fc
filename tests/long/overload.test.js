// Ten times the ingest target, from 5,000 workers.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  counted,
  deliveryStats,
  processFigure,
  recordTraffic,
  sleep,
  startCgi,
  startCollector,
  startSwarm,
  startWordpress,
  tempFile,
  visit,
} from "../support/index.js";

/** With the request around them. Their random labels are 100 KB, which soon fill an outbox. */
const JOBS = 1000;
const noisy = tempFile(
  "jobs.php",
  `<?php for ($i = 1; $i < ${JOBS}; $i++) {
    profiler_begin("job");
    profiler_label("noise", bin2hex(random_bytes(100)));
    profiler_end();
  }`,
);
const page = tempFile("page.php", "<?php for ($i = 0; $i < 2000; $i++) md5($i);");

/** What PHP's own thread spends on some requests. Waiting for a core is no part of it. */
async function cpuNs(worker, script, count) {
  const path = `/proc/${worker.pid}/task/${worker.pid}/schedstat`;
  const read = () => Number.parseInt(readFileSync(path, "utf8"), 10);
  const before = read();
  await visit(worker, script, count);
  return read() - before;
}

const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

test("an overloaded collector stays small, counts its drops, answers and slows no PHP", async (t) => {
  const site = await startWordpress(t);
  const recording = await recordTraffic(site.script, 100, { uris: site.paths });
  const collector = await startCollector(t);
  const worker = await startCgi(t, { ini: { "profiler.collector": collector.address } });
  const calm = await startCollector(t);
  const twin = await startCgi(t, { ini: { "profiler.collector": calm.address } });
  const cpuRatio = async (script, count) =>
    (await cpuNs(worker, script, count)) / (await cpuNs(twin, script, count));
  const load = { workers: 5000, inBatch: 10, requests: 10_000_000, rate: 500_000 };
  const swarm = await startSwarm(t, collector, recording, load);

  const ratios = { overloaded: [], stopped: [] };
  let visits = 0;
  let mostConnected = 0;
  let slowestMs = 0;
  for (; swarm.running; visits += 10, await sleep(500)) {
    ratios.overloaded.push(await cpuRatio(page, 10));
    const began = performance.now();
    const status = await collector.api("/api/status");
    await collector.api("/api/routes");
    slowestMs = Math.max(slowestMs, performance.now() - began);
    mostConnected = Math.max(mostConnected, status.agents_connected);
  }
  assert.equal((await swarm.exited).status, 0, swarm.stderr);
  await deliveryStats(collector, ({ sent }) => sent === load.requests + visits);

  // The worst overload is a collector that reads nothing. A PHP that waited for it would hang here.
  collector.child.kill("SIGSTOP");
  try {
    for (let i = 0; i < 60; i++, visits += JOBS) ratios.stopped.push(await cpuRatio(noisy, 1));
  } finally {
    collector.child.kill("SIGCONT");
  }
  const status = await deliveryStats(collector, ({ sent }) => sent === load.requests + visits);
  const peakMb = processFigure(collector.child.pid, "VmHWM") / 1024;
  t.diagnostic(`offered in ${swarm.stdout.split("\n")[1]} s; received ${status.received}`);
  t.diagnostic(
    `peak ${peakMb.toFixed(0)} MB; slowest status and routes ${slowestMs.toFixed(0)} ms`,
  );

  for (const [name, values] of Object.entries(ratios)) {
    t.diagnostic(`${name}: PHP takes ${median(values).toFixed(2)} times its twin's CPU`);
    assert.ok(median(values) <= 1.5, `${name}: ${values}`);
  }
  const agent = status.agents.find(({ pid }) => pid === worker.pid);
  assert.ok(agent.dropped_by_cause.outbox_full > 0, "the worker's socket was never full");
  assert.equal(mostConnected, load.workers + 1);
  assert.deepEqual([status.rejected, status.agents_lost], [0, 0]);
  assert.equal(status.dropped, status.dropped_by_cause.outbox_full);
  assert.equal(await counted(collector), status.received);
  assert.ok(peakMb <= 256, `${peakMb} MB`);
});
