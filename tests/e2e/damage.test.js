// A store in which bits have flipped: the collector goes on, says so, and shows no wrong number.

import assert from "node:assert/strict";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  checkIntegrity,
  clockAhead,
  counted,
  deliver,
  fleetprof,
  flipBit,
  recordBatches,
  sql,
  startClickhouse,
  startCollector,
  tempDir,
  until,
  withScope,
} from "../support/index.js";

const all = { from: 0 };
const body = await recordBatches(10);
const newPath = () => join(tempDir(), "store.db");

/** A store of five deliveries, each of ten requests. Only a clean stop rolls them up. */
function makeStore(signal) {
  return withScope(async (scope) => {
    const collector = await startCollector(scope);
    for (let i = 1; i <= 5; i++) assert.ok(await deliver(collector, 1, i, body));
    await collector.stop(signal);
    await sql(collector.db, "PRAGMA wal_checkpoint(TRUNCATE)");
    return collector.db;
  });
}
const stores = { journalled: await makeStore("SIGKILL"), rolledUp: await makeStore() };

function copyOf(store) {
  const db = newPath();
  copyFileSync(store, db);
  return db;
}

const backup = (db, ...args) => fleetprof(["backup", "--db", db, ...args], { check: false });
const damagedRows = async (collector) => (await collector.api("/api/status")).store.damaged_rows;

async function assertGoesOn(collector) {
  await until(async () => (await damagedRows(collector)) > 0);
  const before = await counted(collector, all);
  assert.ok(await deliver(collector, 2, 1, body));
  assert.equal(await counted(collector, all), before + 10);
  assert.equal((await collector.api("/api/status")).store.problem, null);
  assert.match(collector.child.stderr, /is damaged, and is set aside/);
}

test("a damaged journal entry costs only its own requests, and is remembered", async (t) => {
  const db = copyOf(stores.journalled);
  const second = "slot = (SELECT slot FROM journal WHERE origin = 1 AND sequence = 2)";
  await flipBit(db, "journal_batches", "batches", second, -20);
  const collector = await startCollector(t, { db });
  const left = await counted(collector, all);
  assert.ok(left >= 40 && left < 50, `${left}`);
  await assertGoesOn(collector);
  await collector.stop();
  await collector.start();
  assert.equal(await damagedRows(collector), 1);
  assert.match(String((await collector.api("/api/flame", all)).notes), /Damaged data/);
  const metrics = await (await collector.fetch("/metrics")).text();
  assert.match(metrics, /^fleetprof_store_damaged_rows 1$/m);
});

const twoRoutes = "name = '/1' OR name = '/2'";
const update = (statement) => (db) => sql(db, `UPDATE ${statement}`);
const damages = {
  "a count that still decodes": (db) => flipBit(db, "rollups", "summary", twoRoutes, 18),
  "a route's name": update(`rollups SET name = '/9' WHERE ${twoRoutes}`),
  "a rollup's key": update(`rollups SET window_id = window_id + 64 WHERE ${twoRoutes}`),
  "a window's time": update("windows SET start_us = -start_us"),
  "a window's tier": update("windows SET tier = tier + 2"),
  "a page's count of rows": async (db) => {
    const [[offset]] = await sql(db, "SELECT pgoffset FROM dbstat WHERE name = 'windows'");
    const file = readFileSync(db);
    file[offset + 4]--;
    writeFileSync(db, file);
  },
  "every tree": (db) => flipBit(db, "trees", "tree", "true", -20),
  "a tree's key": update("trees SET id = -id"),
};

for (const [name, damage] of Object.entries(damages)) {
  test(`damage to ${name} is set aside, and answers say so`, async (t) => {
    const db = copyOf(stores.rolledUp);
    await damage(db);
    const collector = await startCollector(t, { db });
    const { routes } = await collector.api("/api/routes", all);
    for (const { route, requests } of routes) {
      assert.ok(/^\/[1-5]$/.test(route) && requests % 5 === 0 && requests <= 50, route);
    }
    assert.match(String((await collector.api("/api/flame", all)).notes), /Damaged data/);
    await assertGoesOn(collector);
  });
}

test("rolling up goes on past damaged trees, and keeps their counts", async (t) => {
  const db = copyOf(stores.rolledUp);
  await flipBit(db, "trees", "tree", "true", -20);
  const collector = await startCollector(t, { db, env: clockAhead("3h") });
  await until(async () => (await collector.api("/api/status")).store.rollup_bytes.hour > 0);
  assert.equal(await counted(collector, all), 50);
  assert.match(String((await collector.api("/api/flame", all)).notes), /Damaged data/);
  await assertGoesOn(collector);
});

test("damaged rows that reach ClickHouse are set aside there too", async (t) => {
  const server = await startClickhouse(t);
  const db = copyOf(stores.rolledUp);
  const sqlite = await startCollector(t, { db });
  for (let i = 6; i <= 7; i++) assert.ok(await deliver(sqlite, 1, i, body));
  await sqlite.stop("SIGKILL");
  const sixth = "slot = (SELECT slot FROM journal WHERE origin = 1 AND sequence = 6)";
  await flipBit(db, "journal_batches", "batches", sixth, -20);
  await flipBit(db, "trees", "tree", "true", -20);
  await flipBit(db, "bodies", "body", "slot = 1", -12);
  const [[id]] = await sql(db, "SELECT lower(hex(id)) FROM requests WHERE slot = 1");
  await fleetprof(["copy", db, "--clickhouse", server.url]);

  const args = ["--clickhouse", server.url];
  const collector = await startCollector(t, { args });
  const left = await counted(collector, all);
  assert.ok(left >= 60 && left < 70, `${left}`);
  assert.match(String((await collector.api("/api/flame", all)).notes), /Damaged data/);
  await assert.rejects(collector.api("/api/flame", { id }), /damaged/);
  await assertGoesOn(collector);
});

test("a damaged kept request is left out of lists, or refused by name", async (t) => {
  const db = copyOf(stores.rolledUp);
  const [[changed], [spoiled]] = await sql(db, "SELECT lower(hex(id)) FROM requests LIMIT 2");
  await sql(db, `UPDATE requests SET wall_ns = wall_ns + 4096 WHERE id = x'${changed}'`);
  const slot = `slot = (SELECT slot FROM requests WHERE id = x'${spoiled}')`;
  await flipBit(db, "bodies", "body", slot, -12);
  const collector = await startCollector(t, { db });
  assert.ok((await collector.profiles(1, all)).every(({ id }) => id !== changed));
  await assert.rejects(collector.api("/api/flame", { id: spoiled }), /damaged/);
  assert.equal(await counted(collector, all), 50);
  await assertGoesOn(collector);
});

test("damaged delivery stats don't stop a start, nor a high-water mark a delivery", async (t) => {
  const db = copyOf(stores.rolledUp);
  await flipBit(db, "states", "value", "true", -12);
  await sql(db, "UPDATE watermarks SET sequence = sequence + 64");
  const collector = await startCollector(t, { db });
  assert.equal((await deliver(collector, 1, 6, body)).repeated, false);
  assert.equal(await counted(collector, all), 60);
  await assertGoesOn(collector);
});

test("backup fails on damage, and --rescue makes a sound copy of the rest", async (t) => {
  const db = copyOf(stores.rolledUp);
  assert.equal((await backup(db, newPath())).status, 0);
  await flipBit(db, "bodies", "body", "slot = 1", -12);
  const failed = await backup(db, newPath());
  assert.equal(failed.status, 1);
  assert.match(failed.stderr, /damaged rows: 1; .*--rescue/);

  const rescued = newPath();
  assert.match((await backup(db, "--rescue", rescued)).stdout, /Damaged rows left out: 1\./);
  assert.equal((await backup(rescued, newPath())).status, 0);
  assert.equal(await counted(await startCollector(t, { db: rescued }), all), 50);
});

test("--rescue reads past pages that SQLite refuses, and loses only their rows", async (t) => {
  const db = copyOf(stores.rolledUp);
  await sql(
    db,
    `WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
     INSERT INTO states (name, value, expires_s) SELECT 'x/' || i, zeroblob(100), 0 FROM n`,
  );
  const leaves = "SELECT pageno, ncell FROM dbstat WHERE name = 'states' AND pagetype = 'leaf'";
  const pages = (await sql(db, leaves)).filter((_, i, { length }) =>
    [0, 9, length - 1].includes(i),
  );
  const file = readFileSync(db);
  for (const [page] of pages) file.fill(0xff, (page - 1) * 8192, page * 8192);
  const [[before]] = await sql(db, "SELECT count(*) FROM states");
  writeFileSync(db, file);
  assert.match((await backup(db, newPath())).stderr, /malformed.*--rescue/);

  const rescued = newPath();
  assert.match((await backup(db, "--rescue", rescued)).stdout, /Unreadable stretches: 3\./);
  await checkIntegrity(rescued);
  const [[after]] = await sql(
    rescued,
    "SELECT count(*) FROM states WHERE name NOT LIKE 'damaged/%'",
  );
  assert.equal(
    after,
    pages.reduce((left, [, rows]) => left - rows, before),
  );
  const collector = await startCollector(t, { db: rescued });
  assert.equal(await counted(collector, all), 50);
  assert.match(String((await collector.api("/api/flame", all)).notes), /Damaged data/);
});
