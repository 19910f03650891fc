// A collector whose process or disk fails.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  checkIntegrity,
  counted,
  deliver,
  deliveryStats,
  fleetprof,
  freePort,
  killUnderLoad,
  recordBatches,
  run,
  startCgi,
  startCollector,
  tempDir,
  until,
  variedPage,
  visit,
} from "../support/index.js";

test("a killed collector loses nothing that it acknowledged", async (t) => {
  const { collector } = await killUnderLoad(t, 5, 800);
  await collector.stop();
  await checkIntegrity(collector.db);
});

test("a store that can't grow says so, still answers, and recovers by itself", async (t) => {
  const body = await recordBatches(10);
  const collector = await startCollector(t);
  const worker = await startCgi(t, { ini: { "profiler.collector": collector.address } });
  const limitFiles = (size) => run("prlimit", [`--pid=${collector.child.pid}`, `--fsize=${size}:`]);
  assert.ok(await deliver(collector, 1, 1, body));

  await limitFiles(4096);
  const refusal = await collector.fetch("/api/ingest", { method: "POST", body });
  assert.equal(refusal.status, 503);
  assert.match((await refusal.json()).error, /cannot use the store .*fleetprof\.db/);
  await visit(worker, variedPage(), 5);
  await until(async () => (await collector.api("/api/status")).fault);
  assert.equal(await counted(collector), 10);

  await limitFiles("unlimited");
  await until(() => deliver(collector, 1, 2, body));
  await deliveryStats(collector, ({ received, fault }) => received >= 5 && fault === null);
  assert.equal(await counted(collector), 25);
  await until(() => collector.child.stderr.includes("the store works again"));
});

test("a second collector on one store is refused, and the first goes on", async (t) => {
  const collector = await startCollector(t);
  const elsewhere = ["--state", tempDir(), "--http", `127.0.0.1:${await freePort()}`];
  const second = await fleetprof(["serve", "--db", collector.db, ...elsewhere], { check: false });
  assert.equal(second.status, 1);
  assert.match(second.stderr, /in use by another collector/);
  assert.ok(await deliver(collector, 1, 1, await recordBatches(3)));
  assert.equal(await counted(collector), 3);
});
