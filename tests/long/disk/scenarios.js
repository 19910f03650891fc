// A collector or a relay on a file system that really runs out. The argument names the scenario.

import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import {
  checkIntegrity,
  counted,
  deliver,
  deliveryStats,
  fleetprof,
  recordBatches,
  recordTraffic,
  run,
  startCgi,
  startCollector,
  tempDir,
  tempFile,
  until,
  variedPage,
  visit,
  withScope,
} from "../../support/index.js";

async function mountDisk(scope, size) {
  const folder = tempDir();
  await run("mount", ["-t", "tmpfs", "-o", `size=${size}`, "tmpfs", folder]);
  scope.after(() => run("umount", [folder]));
  return { folder, db: join(folder, "fleetprof.db") };
}

/** Resolves to what gives the room back. */
async function fill(folder) {
  const path = join(folder, "filler");
  const { stderr } = await run("cp", ["/dev/zero", path], { check: false, env: { LC_ALL: "C" } });
  assert.match(stderr, /No space left/);
  return () => rmSync(path);
}

/** About a megabyte of batches that don't compress, and how many requests they hold. */
async function recordBulk() {
  const script = `<?php for ($i = 0; $i < 500; $i++) {
    $name = 'f' . bin2hex(random_bytes(200)); eval("function $name() {}"); $name(); }`;
  const ini = { "profiler.enabled": true };
  const trace = readFileSync(await recordTraffic(tempFile("page.php", script), 1, { ini }));
  return { body: Buffer.concat(Array(10).fill(trace)), size: 10 };
}

async function refusalOf(db) {
  const args = ["serve", "--db", db, "--http", "127.0.0.1:0"];
  const { status, stderr } = await fleetprof(args, { check: false });
  assert.equal(status, 1);
  return stderr;
}

async function filledByAnother(scope) {
  const { folder, db } = await mountDisk(scope, "8M");
  const body = await recordBatches(10);
  const collector = await startCollector(scope, { db });
  const worker = await startCgi(scope, { ini: { "profiler.collector": collector.address } });
  let acknowledged = 0;
  const next = async () => (await deliver(collector, 1, acknowledged + 1, body)) && ++acknowledged;
  assert.ok(await next());

  let makeRoom = await fill(folder);
  const { error } = await until(async () => {
    const url = `/api/ingest?delivery=0000000000000001-${acknowledged + 1}`;
    const answer = await collector.fetch(url, { method: "POST", body });
    acknowledged += answer.ok;
    const json = await answer.json();
    return answer.status === 503 && json;
  });
  assert.match(error, /fleetprof\.db: .*disk is full/);
  await visit(worker, variedPage(), 5);
  await until(() => collector.child.stderr.includes(error));
  assert.ok((await counted(collector)) >= 10 * acknowledged);
  assert.ok((await collector.api("/api/flame")).requests >= 10 * acknowledged);

  makeRoom();
  await until(next);
  await until(async () => (await counted(collector)) === 10 * acknowledged + 5);
  await deliveryStats(collector, ({ received, fault }) => received === 5 && fault === null);

  // It is killed while the disk is full, and then started on one that is full or read-only.
  makeRoom = await fill(folder);
  await until(async () => !(await next()));
  await collector.stop("SIGKILL");
  makeRoom();
  await collector.start();
  await until(next);
  await collector.stop();
  makeRoom = await fill(folder);
  assert.match(await refusalOf(db), /fleetprof\.db: .*(disk is full|No space left)/);
  makeRoom();
  await run("mount", ["-o", "remount,ro", folder]);
  assert.match(await refusalOf(db), /fleetprof\.db is read-only/);
  await run("mount", ["-o", "remount,rw", folder]);

  await collector.start();
  assert.equal(await counted(collector), 10 * acknowledged + 5);
  await collector.stop();
  await checkIntegrity(db);
  return error;
}

async function filledByBurst(scope) {
  const { db } = await mountDisk(scope, "130M");
  const { body, size } = await recordBulk();
  const collector = await startCollector(scope, { db });
  const deliveries = Math.ceil((200 << 20) / body.length);
  for (let sequence = 1; sequence <= deliveries; sequence++) {
    await until(() => deliver(collector, 1, sequence, body), { what: `delivery ${sequence}` });
  }
  assert.equal(await counted(collector), size * deliveries);
  await collector.stop();
  await checkIntegrity(db);
  return `${collector.child.stderr.split("disk is full").length - 1} refusals in the log`;
}

async function filledBySpool(scope) {
  const { db } = await mountDisk(scope, "48M");
  const { body, size } = await recordBulk();
  const env = { FLEETPROF_INGEST_TOKEN: "ingest-".repeat(5) };
  const collector = await startCollector(scope, { env });
  await collector.stop();
  const relay = await startCollector(scope, { db, env, args: ["--forward", collector.url] });
  const upload = () => relay.fetch("/api/ingest", { method: "POST", body });
  let acknowledged = 0;
  let answer = await upload();
  for (; answer.ok; answer = await upload()) acknowledged += (await answer.json()).requests;
  const { error } = await answer.json();
  assert.equal(answer.status, 503);
  assert.match(error, /spool .*disk is (nearly )?full/);
  assert.ok(acknowledged >= 10 * size);

  await collector.start();
  await until(async () => (await counted(collector)) === acknowledged);
  await until(async () => (await upload()).ok);
  await relay.stop();
  assert.equal(await counted(collector), acknowledged + size);
  return error;
}

const scenarios = {
  "filled by another program": filledByAnother,
  "filled by a burst": filledByBurst,
  "filled by a spool": filledBySpool,
};
console.log(await withScope(scenarios[process.argv[2]]));
