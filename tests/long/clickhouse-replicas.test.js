// The store on three real replicas and a ZooKeeper.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import {
  assertHoldsStored,
  counted,
  deliver,
  recordBatches,
  refusalOf,
  restoreClickhouse,
  root,
  run,
  Scope,
  startClickhouse,
  startClickhouseProxy,
  startCollector,
  until,
} from "../support/index.js";

const LOAD = 10;
const patient = { timeoutMs: 50_000 };
const scope = new Scope();
let servers;
let body;

before(async () => {
  await run(join(root, "tools/setup"), ["--replicas"], { timeoutMs: 900_000 });
  [{ servers }, body] = await Promise.all([
    startClickhouse(scope, { replicas: 3 }),
    recordBatches(LOAD),
  ]);
});
after(() => scope.close());

const collectorOn = (t, url, database, cluster = "&cluster=fleet") =>
  startCollector(t, { args: ["--clickhouse", `${url}/?database=${database}${cluster}`] });

test("a store of schema 1 is migrated by two collectors at once", async (t) => {
  await restoreClickhouse(servers, "store-1", "old", { replicated: true });
  const pair = await Promise.all([0, 1].map((i) => collectorOn(t, servers[i].url, "old")));
  for (const collector of [...pair, await collectorOn(t, servers[2].url, "old")]) {
    await assertHoldsStored(collector, "store-1");
  }
  assert.ok(await deliver(pair[0], 1, 1, body));
});

test("collectors behind a balancer take every load, and each reads what any wrote", async (t) => {
  const urls = servers.map((server) => server.url);
  const balancer = await startClickhouseProxy(t, urls);
  const collectors = [];
  for (const url of [urls[0], urls[1], balancer]) {
    collectors.push(await collectorOn(t, url, "busy"));
  }
  let acknowledged = 0;
  const relays = collectors.map(async (collector, i) => {
    for (let sequence = 1; sequence <= 15; sequence++) {
      assert.ok(await deliver(collector, i + 1, sequence, body), collector.child.stderr);
      acknowledged += LOAD;
      const least = acknowledged;
      assert.ok((await counted(collectors[(i + 1) % collectors.length])) >= least);
    }
  });
  await Promise.all(relays);
  for (const collector of collectors) {
    assert.equal(await counted(collector), acknowledged);
    assert.equal((await collector.profiles(1, { limit: 1000 })).length, LOAD);
    assert.doesNotMatch(collector.child.stderr, /is down or refuses/);
  }
});

test("a replica that lags gives no old answer", async (t) => {
  const writer = await collectorOn(t, servers[0].url, "lagging");
  const reader = await collectorOn(t, servers[2].url, "lagging");
  await servers[2].sql("SYSTEM STOP FETCHES");
  t.after(() => servers[2].sql("SYSTEM START FETCHES"));
  assert.ok(await deliver(writer, 1, 1, body));
  assert.equal(await counted(reader), LOAD);
  // It now has the newest insert, its own, but not the one before.
  assert.ok(await deliver(reader, 1, 2, body));
  assert.equal(await counted(reader), 2 * LOAD);
});

test("replicated tables with no cluster, as hosted services make them, are consistent", async (t) => {
  await (await collectorOn(t, servers[0].url, "hosted")).stop();
  for (const server of servers) await server.sql("DROP TABLE hosted.versions_all");
  const writer = await collectorOn(t, servers[0].url, "hosted", "");
  let refusals = 0;
  const after = (sql) => /FROM journal/.test(sql) && ++refusals === 3 && catchUp();
  const catchUp = () => servers[2].sql("SYSTEM START FETCHES");
  const proxy = await startClickhouseProxy(t, [servers[2].url], { after });
  const reader = await collectorOn(t, proxy, "hosted", "");
  await servers[2].sql("SYSTEM STOP FETCHES");
  t.after(catchUp);
  assert.ok(await deliver(writer, 1, 1, body));
  refusals = 0;
  assert.equal(await counted(reader), LOAD);
});

// No server of 26.2 or later can be installed, so the proxy gives 18.16 its settings and its rule.
test("a server that inserts asynchronously by default takes loads", async (t) => {
  const defaults = { async_insert: "1", insert_quorum_parallel: "1" };
  const listed = `(SELECT arrayJoin(['${Object.keys(defaults).join("','")}']) AS name, '1' AS value)`;
  const before = (request) => {
    const { searchParams } = request.url;
    const settings = { ...defaults, ...Object.fromEntries(searchParams) };
    const serial = settings.insert_quorum > 1 && settings.insert_quorum_parallel === "0";
    if (settings.query && settings.async_insert === "1" && serial) {
      throw new Error("Code: 2. Asynchronous inserts need a parallel quorum");
    }
    for (const name of Object.keys(defaults)) searchParams.delete(name);
    if (!settings.query) request.body = String(request.body).replace("system.settings", listed);
  };
  const proxy = await startClickhouseProxy(t, [servers[0].url], { before });
  const collector = await collectorOn(t, proxy, "current");
  assert.ok(await deliver(collector, 1, 1, body), collector.child.stderr);
  assert.equal(await counted(collector), LOAD);
});

test("with a replica down, every table is swept and loads are not held up", async (t) => {
  const urls = { one: servers[0].url, each: servers.map((server) => server.url).join() };
  const left = (server, database) =>
    server.sql(`SELECT count() FROM ${database}.shapes WHERE id = 7`);
  for (const [database, url] of Object.entries(urls)) {
    await (await collectorOn(t, url, database)).stop();
    // 18.16 deletes nothing from a table's newest quorum insert.
    for (const row of ["7, 'unused', 1000000", "8, 'newer', 4000000000"]) {
      await servers[0].sql(`INSERT INTO ${database}.shapes VALUES (${row})`, { insert_quorum: 2 });
    }
  }
  await servers[2].stop();

  const sweeps = Object.entries(urls).map(async ([database, url]) => {
    const collector = await collectorOn(t, url, database);
    let sequence = 0;
    let slowestMs = 0;
    await until(async () => {
      const beganMs = Date.now();
      assert.ok(await deliver(collector, 1, ++sequence, body), collector.child.stderr);
      slowestMs = Math.max(slowestMs, Date.now() - beganMs);
      return (await left(servers[0], database)) === "0";
    }, patient);
    t.diagnostic(`${database}: the slowest of ${sequence} loads took ${slowestMs} ms`);
    assert.ok(slowestMs < 30_000);
    assert.equal(await counted(collector), sequence * LOAD);
    assert.doesNotMatch(collector.child.stderr, /is down or refuses/);
  });
  await Promise.all(sweeps);

  await servers[2].start();
  for (const database of Object.keys(urls)) {
    await until(async () => (await left(servers[2], database)) === "0", patient);
  }
});

test("replicas without internal_replication are refused at the start", async (t) => {
  const { url } = await startClickhouse(t, { replicas: 2, internalReplication: false });
  for (let again = 0; again < 2; again++) {
    assert.match(await refusalOf(url), /needs <internal_replication>true</);
  }
});
