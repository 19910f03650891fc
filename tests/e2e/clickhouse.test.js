// The store on a real ClickHouse of two shards.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import {
  answersOf,
  counted,
  deliver,
  fleetprof,
  phpArgs,
  phpBuild,
  recordBatches,
  refusalOf,
  runStoreSuites,
  Scope,
  start,
  startClickhouse,
  startClickhouseProxy,
  startCollector,
  until,
} from "../support/index.js";

const scope = new Scope();
let cluster;
let bodies;

before(async () => {
  [cluster, ...bodies] = await Promise.all([
    startClickhouse(scope, { shards: 2 }),
    recordBatches(40),
    recordBatches(30, { "profiler.trace_one_in": 3 }),
  ]);
});
after(() => scope.close());

const post = (collector, path, body) => collector.fetch(path, { method: "POST", body });

test("the store's own suites pass", () => runStoreSuites(cluster.url));

test("a SQLite store is copied in once, with its pins and its memory of deliveries", async (t) => {
  const url = `${cluster.url}&database=copied`;
  const sqlite = await startCollector(t);
  await deliver(sqlite, 1, 1, bodies[0]);
  await sqlite.stop();
  await sqlite.start();
  await deliver(sqlite, 1, 2, bodies[1]);
  const [{ id }] = await sqlite.profiles(1, { kind: "trace" });
  assert.ok((await post(sqlite, `/api/pin?id=${id}`)).ok);
  const expected = await answersOf(sqlite);
  const trace = await sqlite.api("/api/functions", { id });

  const copy = () => fleetprof(["copy", sqlite.db, "--clickhouse", url], { check: false });
  assert.match((await copy()).stderr, /in use by another collector/);
  await sqlite.stop("SIGKILL"); // so that the second delivery is still in its journal
  for (let again = 0; again < 2; again++) {
    const { status, stderr } = await copy();
    assert.equal(status, 0, stderr);
    assert.match(stderr, /100% of/);
  }

  const collector = await startCollector(t, { args: ["--clickhouse", url] });
  assert.deepEqual(await answersOf(collector), expected);
  assert.deepEqual((await collector.api("/api/functions", { id })).functions, trace.functions);
  assert.equal((await collector.profiles(1, { pinned: 1 }))[0].id, id);
  assert.equal((await collector.profiles(70)).length, 70);
  assert.equal((await deliver(collector, 1, 1, bodies[0])).repeated, true);
});

test("a bad URL is refused with the reason", async () => {
  const [{ url }] = cluster.servers;
  const cases = [
    [`${url}/?cluster=none`, /no cluster named none/],
    [`${url}/?database=a-b`, /letters, digits and _/],
    [`${url}/?databse=a`, /only database= and cluster=/],
    [`${url},${url}`, /need \?cluster=/],
  ];
  for (const [bad, reason] of cases) assert.match(await refusalOf(bad), reason);
});

test("a URL that would reach only a part of the data is refused", async (t) => {
  const urls = cluster.servers.map((server) => server.url);

  const balancer = await startClickhouseProxy(t, urls);
  assert.match(await refusalOf(`${balancer}/?database=balanced`), /leads to several servers/);
  await startCollector(t, { args: ["--clickhouse", `${cluster.url}&database=sharded`] });
  assert.match(await refusalOf(`${urls[0]}/?database=sharded`), /was made for a cluster/);
});

test("with no cluster, as on ClickHouse Cloud, every read asks for consistency", async (t) => {
  const asked = new Set();
  const before = ({ url, body }) => {
    if (/^SELECT/.test(body)) asked.add(url.searchParams.get("select_sequential_consistency"));
  };
  const proxy = await startClickhouseProxy(t, [cluster.servers[0].url], { before });
  const collector = await startCollector(t, { args: ["--clickhouse", `${proxy}/?database=one`] });
  assert.ok(await deliver(collector, 1, 1, bodies[0]));
  assert.equal(await counted(collector), 40);
  assert.deepEqual([...asked], ["1"]);
});

test("a running collector stops serving once a later release migrates its database", async (t) => {
  const args = ["--clickhouse", `${cluster.url}&database=overtaken`];
  const collector = await startCollector(t, { args });
  await cluster.servers[1].sql("INSERT INTO overtaken.versions (version) VALUES (99)");
  let sequence = 0;
  await until(async () => (await deliver(collector, 1, ++sequence, bodies[0])) === null);
  const refusal = await collector.fetch("/api/routes");
  assert.match((await refusal.json()).error, /newer schema 99/);
});

test("a table that cannot be swept does not hold up the others", async (t) => {
  const [server] = cluster.servers;
  let planted;
  const before = async ({ body }) => {
    if (!/^ALTER TABLE stuck\.journal /.test(body)) return;
    planted = await server.sql("INSERT INTO stuck.shapes VALUES (7, 'unused', 1000000)");
    throw new Error("Code: 692. Too many unfinished mutations");
  };
  const proxy = await startClickhouseProxy(t, [server.url], { before });
  const collector = await startCollector(t, { args: ["--clickhouse", `${proxy}/?database=stuck`] });
  await until(() => planted !== undefined);
  await until(async () => (await server.sql("SELECT count() FROM stuck.shapes")) === "0");
  await until(() => /Too many unfinished mutations/.test(collector.child.stderr));
});

test("a collector lists the requests that are running at another", async (t) => {
  const args = ["--clickhouse", `${cluster.url}&database=running`];
  const [near, far] = [await startCollector(t, { args }), await startCollector(t, { args })];
  const ini = { "profiler.collector": near.address };
  const script = start(t, phpBuild().cli, [...phpArgs({ ini }), "-r", "sleep(600);"]);
  const listed = async () => (await far.api("/api/running")).running;
  assert.equal((await until(async () => (await listed())[0])).stack.at(-1).name, "sleep");
  await script.stop("SIGKILL");
  await until(async () => (await listed()).length === 0);
});

test("a trace id finds its request, with its failure", async (t) => {
  const args = ["--clickhouse", `${cluster.url}&database=traced`];
  const collector = await startCollector(t, { args });
  const ini = { "profiler.collector": collector.address };
  for (const digit of "12") {
    const code = `profiler_trace_id(str_repeat('${digit}', 32)); throw new Exception();`;
    await start(t, phpBuild().cli, [...phpArgs({ ini }), "-r", code]).wait(60_000);
  }
  await collector.profiles(2);
  const found = await collector.profiles(1, { trace_id: "1".repeat(32) });
  assert.deepEqual(
    found.map(({ trace_id, failure }) => [trace_id, failure.class]),
    [["1".repeat(32), "Exception"]],
  );
});

test("two collectors answer as SQLite does, and not at all while a shard is down", async (t) => {
  const args = ["--clickhouse", cluster.url];
  const sqlite = await startCollector(t);
  const pair = [await startCollector(t, { args }), await startCollector(t, { args })];
  for (let origin = 1; origin <= 4; origin++) {
    const all = [sqlite, ...pair].map((one) => deliver(one, origin, 1, bodies[origin % 2]));
    assert.ok((await Promise.all(all)).every(Boolean));
  }
  const expected = await answersOf(sqlite);
  assert.deepEqual(await answersOf(pair[0]), expected);
  const aggregated =
    "SELECT uniqExact(origin) FROM fleetprof.watermarks_all WHERE origin BETWEEN 1 AND 4";
  await until(async () => (await cluster.servers[0].sql(aggregated)) === "4");
  assert.deepEqual(await answersOf(pair[1]), expected);

  assert.ok((await pair[0].cli(["pause", "app=blog"])).stdout);
  await until(async () => (await pair[1].api("/api/status")).pauses.length === 1);

  await cluster.servers[1].stop();
  const refusal = await pair[0].fetch("/api/routes");
  assert.equal(refusal.status, 503);
  assert.match((await refusal.json()).error, /one of its shards/);
  assert.equal(await deliver(pair[0], 1, 2, bodies[0]), null);
  await cluster.servers[1].start();
  await until(() => deliver(pair[1], 1, 2, bodies[0]));
  assert.equal(await until(() => counted(pair[0])), 180);
});
