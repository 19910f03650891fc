import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { test } from "node:test";
import {
  checkIntegrity,
  counted,
  deliver,
  deliveryStats,
  killUnderLoad,
  php,
  processFigure,
  recordTraffic,
  sleep,
  startCgi,
  startCollector,
  tempFile,
  testTool,
  variedPage,
  visit,
} from "../support/index.js";

test("200 kills under load lose nothing that was acknowledged", async (t) => {
  const { collector, requests } = await killUnderLoad(t, 200, 1200);
  t.diagnostic(`${requests} requests`);
  await collector.stop();
  await checkIntegrity(collector.db);
});

test("a kill loses at most the last second of socket traffic", async (t) => {
  const collector = await startCollector(t);
  const page = variedPage();
  for (let kill = 0; kill < 10; kill++) {
    const before = await counted(collector);
    const worker = await startCgi(t, { ini: { "profiler.collector": collector.address } });
    const finished = [];
    for (const end = performance.now() + 2000 + 97 * kill; performance.now() < end; ) {
      await visit(worker, page, 1);
      finished.push(performance.now());
    }
    const safe = finished.filter((time) => time < performance.now() - 1000).length;
    await Promise.all([collector.stop("SIGKILL"), worker.stop("SIGKILL")]);
    await collector.start();
    const stored = (await counted(collector)) - before;
    assert.ok(stored >= safe && stored <= finished.length, `${stored} of ${safe}`);
  }
});

test("a million distinct routes take bounded memory and room, and are all counted", async (t) => {
  const collector = await startCollector(t, { args: ["--max-size", "64M"] });
  const script = `<?php for ($i = 0; $i < 1e6; $i++) {
    profiler_begin("/route-$i"); profiler_end(); if ($i % 40 === 0) usleep(1000); }`;
  await php(script, { ini: { "profiler.collector": collector.address }, timeoutMs: 600_000 });
  const { received } = await deliveryStats(collector, ({ sent }) => sent === 1e6);
  await sleep(12_000); // until the last of them have been rolled up

  const { routes, notes } = await collector.api("/api/routes");
  const peakMb = processFigure(collector.child.pid, "VmHWM") / 1024;
  t.diagnostic(`${received} received; ${routes.length} routes; peak ${peakMb.toFixed(0)} MB`);
  assert.ok(received > 500_000);
  assert.equal(await counted(collector), received);
  assert.equal(routes[0].route, "{other}");
  assert.match(notes.join(), /too many routes/);
  assert.ok(peakMb <= 256);
  assert.ok(statSync(collector.db).size <= 64 << 20);
});

async function flood(t, label) {
  const collector = await startCollector(t);
  const real = { "profiler.app": "shop", "profiler.release": "v1" };
  // An app with one request in its minute could not be told from the flood of apps.
  const twoJobs = "<?php foreach ([1, 2] as $job) { profiler_begin('job'); profiler_end(); }";
  const program = await testTool("releases");
  for (let i = 0; i < 100; i++) {
    const batch = execFileSync(program, [label, String(i * 10_000), "10000"]);
    assert.ok(await deliver(collector, 1, i + 1, batch));
    if (i % 50 === 0)
      await php(twoJobs, { ini: { ...real, "profiler.collector": collector.address } });
  }
  await sleep(12_000); // until the last of them have been rolled up

  const began = performance.now();
  const { notes } = await collector.api("/api/routes");
  const flame = await collector.api("/api/flame");
  const seconds = (performance.now() - began) / 1000;
  const peakMb = processFigure(collector.child.pid, "VmHWM") / 1024;
  t.diagnostic(`peak ${peakMb.toFixed(0)} MB; routes and flame in ${seconds.toFixed(1)} s`);
  assert.deepEqual([await counted(collector), flame.requests], [1e6 + 4, 1e6 + 4]);
  assert.equal(await counted(collector, { release: "v1" }), 4);
  assert.ok(peakMb <= 256);
  assert.match(notes.join(), /too many .* releases/);
}

for (const label of ["release", "app"]) {
  test(`a million distinct ${label}s take bounded memory, and fold no real one`, (t) =>
    flood(t, label));
}

test("an upload of millions of tiny traces takes bounded memory", async (t) => {
  const jobs = tempFile(
    "jobs.php",
    "<?php for ($i = 1; $i < 1000; $i++) { profiler_begin('job'); profiler_end(); }",
  );
  // With the request around them, that is 1,000.
  const recording = await recordTraffic(jobs, 1, { ini: { "profiler.trace_one_in": 1 } });
  const batches = readFileSync(recording);
  const copies = Math.floor((128 << 20) / batches.length);
  const body = Buffer.concat(Array(copies).fill(batches));
  const collector = await startCollector(t);

  const file = await collector.fetch("/api/ingest", { method: "POST", body });
  const answer = await file.text();
  const before = await counted(collector);
  const { requests } = await deliver(collector, 1, 1, body);
  const peakMb = processFigure(collector.child.pid, "VmHWM") / 1024;
  t.diagnostic(`${requests} of ${copies * 1000} stored; peak ${peakMb.toFixed(0)} MB`);

  assert.deepEqual([file.status, before], [413, 0]);
  assert.match(answer, /at most 100000 profiles/);
  assert.ok(requests > 400_000);
  assert.equal(await counted(collector), requests);
  const { dropped_by_cause } = await collector.api("/api/status");
  assert.equal(requests + dropped_by_cause.rejected, copies * 1000);
  assert.ok(peakMb <= 640);
});
