import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import {
  answersOf,
  assertHoldsStored,
  counted,
  deliveryStats,
  fixture,
  fleetprof,
  fleetprofPath,
  recordTraffic,
  restoreClickhouse,
  root,
  run,
  runStoreSuites,
  sleep,
  sqlAt,
  start,
  startCgi,
  startClickhouse,
  startCollector,
  startHandler,
  tempDir,
  testTool,
  until,
  variedPage,
  visit,
} from "../support/index.js";

const env = { FLEETPROF_INGEST_TOKEN: "ingest-".repeat(5) };

/** Takes turns between collectors, loses every fifth receipt, and copies each load to `witness`. */
function startBalancer(t, collectors, witness) {
  let turn = 0;
  return startHandler(t, async (request, body) => {
    const init = {
      method: "POST",
      headers: { authorization: request.headers.authorization },
      body,
    };
    const isLoad = request.url.startsWith("/api/ingest");
    if (isLoad) await (await witness.fetch(request.url, init)).arrayBuffer();
    const mine = turn++;
    const answer = await collectors[mine % collectors.length].fetch(request.url, init);
    if (isLoad && mine % 5 === 0) throw new Error("the receipt was lost");
    return { status: answer.status, body: Buffer.from(await answer.arrayBuffer()) };
  });
}

test("relays feed two collectors through kills and a stopped shard, and count once", async (t) => {
  const cluster = await startClickhouse(t, { shards: 2 });
  const options = { env, args: ["--clickhouse", cluster.url] };
  const collectors = [await startCollector(t, options), await startCollector(t, options)];
  const witness = await startCollector(t, { env });
  const balancer = await startBalancer(t, collectors, witness);
  const page = variedPage();
  const hosts = [];
  let running = true;
  for (let i = 0; i < 3; i++) {
    const relay = await startCollector(t, { env, args: ["--forward", balancer] });
    const ini = { "profiler.sample_ms": 0.5, "profiler.trace_one_in": 50 };
    const worker = await startCgi(t, { ini: { ...ini, "profiler.collector": relay.address } });
    hosts.push({ relay, worker, served: 0 });
  }
  const traffic = hosts.map(async (host) => {
    for (; running; host.served += 5, await sleep(100)) await visit(host.worker, page, 5);
  });

  // Each stays down for longer than a leader's lease, so the lead changes hands.
  for (const victim of [collectors[0], cluster.servers[1], collectors[1]]) {
    await sleep(12_000);
    await victim.stop("SIGKILL");
    await sleep(18_000);
    if (victim === cluster.servers[1]) {
      for (const one of collectors) assert.equal((await one.fetch("/api/flame")).status, 503);
    }
    await victim.start();
  }
  running = false;
  await Promise.all(traffic);
  for (const { relay, served } of hosts) {
    const drained = async () => {
      const { sent, spooled } = await relay.api("/api/status");
      return sent === served && spooled === 0;
    };
    await until(drained, { timeoutMs: 180_000 });
    assert.equal((await deliveryStats(relay, () => true)).dropped, 0);
  }

  const served = hosts.reduce((sum, host) => sum + host.served, 0);
  const expected = await answersOf(witness);
  for (const collector of collectors) {
    assert.equal(await counted(collector), served);
    assert.deepEqual(await answersOf(collector), expected);
  }
  const leaders = await cluster.servers[0].sql(
    "SELECT uniqExact(writer) FROM fleetprof.commits_all",
  );
  t.diagnostic(`${served} requests; ${leaders} leaders`);
  assert.ok(leaders >= 3);
  await Promise.all(hosts.map(({ relay }) => relay.stop("SIGKILL")));
});

test("a copy that is killed again and again ends the same as the store", async (t) => {
  const cluster = await startClickhouse(t, { shards: 2 });
  const db = join(tempDir(), "history.db");
  const traces = await recordTraffic(variedPage(), 10, { ini: { "profiler.enabled": true } });
  const endS = Math.floor(Date.now() / 60_000) * 60 - 86_400;
  await run(await testTool("history"), [db, traces, "60000", String(endS), "2"], {
    timeoutMs: 9e5,
  });

  const args = ["copy", db, "--clickhouse", cluster.url];
  for (const progress of [/%/, /[4-9]\d%/]) {
    const copy = start(t, fleetprofPath, args);
    await until(() => progress.test(copy.stderr), { timeoutMs: 120_000 });
    assert.equal((await copy.stop("SIGKILL")).signal, "SIGKILL");
  }
  await fleetprof(args);
  const sqlite = await startCollector(t, { db });
  const copied = await startCollector(t, { args: ["--clickhouse", cluster.url] });
  assert.equal(await counted(copied, { from: 0 }), 60_000);
  assert.deepEqual(await answersOf(copied), await answersOf(sqlite));
  const keptCount = (collector) => counted(collector, { from: 0, min_ms: 0.001 });
  assert.equal(await keptCount(copied), await keptCount(sqlite));
});

test("the store's suites pass on one server", async (t) => {
  await runStoreSuites((await startClickhouse(t)).url);
});

test("the store's suite passes on replicas, with tables made through ZooKeeper", async (t) => {
  await run(join(root, "tools/setup"), ["--replicas"], { timeoutMs: 900_000 });
  await runStoreSuites((await startClickhouse(t, { replicas: 2 })).url, ["store_suite"]);
});

/** Puts today's embedded engine behind as much of ClickHouse's HTTP interface as the store uses. */
async function startCurrentEngine(t) {
  const { Session } = createRequire(`${await fixture("chdb")}/`)("chdb");
  const session = new Session(tempDir());
  const file = join(tempDir(), "rows");
  let using;
  t.after(() => session.close()); // or it goes on merging in its folder while that is removed
  t.diagnostic(`ClickHouse ${session.query("SELECT version()").trim()}`);
  return startHandler(t, (request, body) => {
    const {
      query,
      database = "default",
      ...settings
    } = Object.fromEntries(new URL(request.url, "http://localhost").searchParams);
    const { default_format: format = "TSV", wait_end_of_query: _, ...others } = settings;
    if (JSON.stringify([database, others]) !== using) {
      using = JSON.stringify([database, others]);
      session.query(`USE ${database}`);
      for (const [name, value] of Object.entries(others)) session.query(`SET ${name} = '${value}'`);
    }

    writeFileSync(file, query ? body : "");
    if (query) session.query(query.replace("FORMAT", `FROM INFILE '${file}' FORMAT`));
    else if (!/^(SELECT|EXISTS)/.test(body)) session.query(String(body));
    else session.query(`${body} INTO OUTFILE '${file}' TRUNCATE FORMAT ${format}`);
    return { status: 200, body: query ? "" : readFileSync(file) };
  });
}

test("the store's suites pass on a current engine", async (t) => {
  await runStoreSuites(`${await startCurrentEngine(t)}/?database=fleetprof`);
});

test("a store of schema 1 is migrated on a current engine", async (t) => {
  const url = await startCurrentEngine(t);
  await restoreClickhouse([{ sql: sqlAt(url) }], "store-1", "old");
  const collector = await startCollector(t, { args: ["--clickhouse", `${url}/?database=old`] });
  await assertHoldsStored(collector, "store-1");
});
