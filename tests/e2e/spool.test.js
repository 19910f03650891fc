// A relay's spool that is full, damaged or from an earlier release, and the totals that follow.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  clockAhead,
  counted,
  deliver,
  deliveryStats,
  fleetprof,
  flipBit,
  freePort,
  php,
  restoreSqlite,
  sql,
  startCollector,
  storedFolder,
  tempDir,
  tempFile,
} from "../support/index.js";

const page = tempFile("page.php", "<?php echo 'ok';");
const env = { FLEETPROF_INGEST_TOKEN: "ingest-".repeat(5) };
const all = { from: 0 };

/** Forwards the spool `db` to a new collector, and resolves once the relay has reported. */
async function forward(t, db) {
  const collector = await startCollector(t, { env });
  const relay = await startCollector(t, { env, db, args: ["--forward", collector.url] });
  await deliveryStats(relay, ({ spooled, fault }) => spooled === 0 && fault === null);
  await relay.stop();
  return { collector, status: await deliveryStats(collector, ({ relays }) => relays.length === 1) };
}

/** A relay whose collector is down, and whose spool had room for only the first of six scripts. */
async function startFullRelay(t) {
  const args = ["--forward", `http://127.0.0.1:${await freePort()}`, "--max-size", "1"];
  const relay = await startCollector(t, { env, args });
  const runScript = () => php(page, { ini: { "profiler.collector": relay.address } });
  await runScript();
  await deliveryStats(relay, ({ spooled }) => spooled === 1);
  for (let i = 0; i < 5; i++) await runScript();
  return relay;
}

test("a full spool is named as the fault, and a restart loses nothing", async (t) => {
  const relay = await startFullRelay(t);
  const { fault } = await deliveryStats(relay, (status) => status.fault?.includes("; and "));
  assert.ok(fault.startsWith(`the spool ${relay.db} is full`), fault);
  await relay.stop();
  const { collector, status } = await forward(t, relay.db);
  assert.deepEqual([status.received, status.dropped, await counted(collector)], [6, 0, 6]);
});

test("what a killed relay held beside its full spool is counted as dropped", async (t) => {
  const relay = await startFullRelay(t);
  await deliveryStats(relay, ({ spooled }) => spooled === 6);
  await relay.stop("SIGKILL");
  const { collector, status } = await forward(t, relay.db);
  const found = [status.received, status.dropped_by_cause.in_transit, await counted(collector)];
  assert.deepEqual(found, [1, 5, 1]);
});

test("spool-1 opens, and is forwarded whole", async (t) => {
  const { collector, status } = await forward(t, restoreSqlite("spool-1"));
  const found = { received: status.received, routes: {} };
  for (const row of (await collector.api("/api/routes", all)).routes) {
    found.routes[row.route] = [row.requests, row.errors, row.p50_us];
  }
  assert.deepEqual(found, JSON.parse(readFileSync(join(storedFolder, "spool-1.json"))));
  assert.equal(status.dropped, 0);
});

test("each request of a damaged batch is counted as dropped, and the rest arrive", async (t) => {
  const db = restoreSqlite("spool-1");
  await flipBit(db, "pieces", "batches", "requests > 1 AND id < 3", -20);
  const { collector, status } = await forward(t, db);
  assert.ok(status.dropped > 1 && status.received > 0, JSON.stringify(status));
  assert.deepEqual([status.sent, await counted(collector, all)], [36, status.received]);
});

test("damaged totals and delivery stats don't hold back a spool's requests", async (t) => {
  const db = restoreSqlite("spool-1");
  await flipBit(db, "books", "books", "true", -20);
  await sql(db, "UPDATE relay SET bytes = 0, sequence = -127");
  const { collector } = await forward(t, db);
  assert.equal(await counted(collector, all), 36);
});

test("a spool whose pages are damaged can be rescued, and counts what it lost", async (t) => {
  const db = restoreSqlite("spool-1");
  const leaves = "name = 'pieces' AND pagetype = 'leaf' AND ncell > 0";
  const [[offset, size]] = await sql(db, `SELECT pgoffset, pgsize FROM dbstat WHERE ${leaves}`);
  writeFileSync(db, readFileSync(db).fill(0xff, offset, offset + size));
  const rescued = join(tempDir(), "spool.db");
  await fleetprof(["backup", "--rescue", "--db", db, rescued]);
  const { collector, status } = await forward(t, rescued);
  assert.ok(status.dropped > 0);
  assert.deepEqual([status.sent, await counted(collector, all)], [36, status.received]);
});

test("a batch that arrives damaged costs only its own requests, and no counter falls", async (t) => {
  const [[spoiled], [sound]] = await sql(
    restoreSqlite("spool-1"),
    "SELECT hex(batches) FROM pieces WHERE id IN (2, 6)", // of 19 and 8 requests
  );
  const collector = await startCollector(t);
  const received = async () =>
    (await (await collector.fetch("/metrics")).text()).match(/^\w+_received_total .*/m)[0];
  await php(page, { ini: { "profiler.collector": collector.address } });
  await deliveryStats(collector, (status) => status.received === 1);
  const before = await received();

  const body = Buffer.from(spoiled + sound, "hex");
  body[spoiled.length / 2 - 20] ^= 4;
  assert.equal((await deliver(collector, 1, 1, body)).requests, 8);
  await deliveryStats(collector, ({ dropped }) => dropped === 19);
  assert.equal(await received(), before);
});

test("no counter falls when a relay has been gone for over a week", async (t) => {
  const { collector } = await forward(t, restoreSqlite("spool-1"));
  const counters = async (server) =>
    (await (await server.fetch("/metrics")).text()).match(/^fleetprof_requests_\w+_total.*/gm);
  const before = await counters(collector);
  assert.ok(before.includes("fleetprof_requests_received_total 36"));
  await collector.stop();

  const later = await startCollector(t, { db: collector.db, env: clockAhead("8d") });
  for (let reading = 0; reading < 2; reading++) assert.deepEqual(await counters(later), before);
  const { relays, agents } = await later.api("/api/status");
  assert.deepEqual([relays, agents], [[], []]);
});
