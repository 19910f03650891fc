// Ten times the ingest target, from 5,000 workers.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  books,
  counted,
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

test("an overloaded collector stays small, counts its drops and still answers", async (t) => {
  const site = await startWordpress(t);
  const recording = await recordTraffic(site.script, 100, { uris: site.paths });
  const collector = await startCollector(t);
  const worker = await startCgi(t, { ini: { "profiler.collector": collector.address } });
  const page = tempFile("page.php", "<?php echo 'ok';");
  const load = { workers: 5000, inBatch: 10, requests: 10_000_000, rate: 500_000 };
  const swarm = await startSwarm(t, collector, recording, load);

  let visits = 0;
  let mostConnected = 0;
  let slowestMs = 0;
  for (; swarm.running; visits += 10, await sleep(500)) {
    await visit(worker, page, 10);
    const began = performance.now();
    const status = await collector.api("/api/status");
    await collector.api("/api/routes");
    slowestMs = Math.max(slowestMs, performance.now() - began);
    mostConnected = Math.max(mostConnected, status.agents_connected);
  }
  assert.equal((await swarm.exited).status, 0, swarm.stderr);
  const status = await books(collector, ({ sent }) => sent === load.requests + visits);
  const peakMb = processFigure(collector.child.pid, "VmHWM") / 1024;
  t.diagnostic(`offered in ${swarm.stdout.split("\n")[1]} s; received ${status.received}`);
  t.diagnostic(
    `peak ${peakMb.toFixed(0)} MB; slowest status and routes ${slowestMs.toFixed(0)} ms`,
  );

  assert.equal(mostConnected, load.workers + 1);
  assert.deepEqual([status.rejected, status.agents_lost], [0, 0]);
  assert.equal(status.dropped, status.dropped_by_cause.outbox_full);
  assert.equal(await counted(collector), status.received);
  assert.ok(peakMb <= 256, `${peakMb} MB`);
});
