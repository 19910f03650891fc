// The store: what a repeated trace costs, and how quickly a day of a fleet can be asked about.
// Making the day takes about a quarter of an hour and 12 GB in the temporary folder.
//
// Options:
//   --requests N   in the day (10,000,000); a tenth of that is timed beside it
//   --hours N      make only the day's last hours, at the same rate
//   --keep FOLDER  keep the stores there, or use those that are there
//   bytes, day, clickhouse   run only these parts

import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import {
  counted,
  deliver,
  elapsedMs,
  figure,
  fleetprof,
  median,
  php,
  recordTraffic,
  run,
  sleep,
  startCgi,
  startClickhouse,
  startCollector,
  startWordpress,
  tempDir,
  testTool,
  until,
  visit,
  withScope,
} from "../support/index.js";

const { values, positionals } = parseArgs({
  options: { requests: { type: "string" }, hours: { type: "string" }, keep: { type: "string" } },
  allowPositionals: true,
});
const hours = Number(values.hours ?? 24);
const requests = 10 * Math.round((Number(values.requests ?? 1e7) * hours) / 240);
const folder = values.keep ?? tempDir();
const HOUR_MS = 3_600_000;
const PAIRS = 15;
const OPTIONS_QUERY = "SELECT option_value FROM wp_options WHERE option_name = ? LIMIT ?";

async function bytes(scope, site) {
  const collector = await startCollector(scope);
  const ini = { "profiler.enabled": true, "profiler.collector": collector.address };
  const worker = await startCgi(scope, { ini });
  const storedAfter = async (more, total) => {
    for (let i = 0; i < more; i++, await sleep(20)) await visit(worker, site.script, 1);
    await until(async () => (await counted(collector)) === total);
    return (await collector.api("/api/status")).store.request_bytes;
  };
  const warm = await storedAfter(5, 5);
  const value = ((await storedAfter(100, 105)) - warm) / 100 / 1000;
  figure({ name: "stored for each repeat of a WordPress trace", value, unit: "KB", atMost: 32 });
}

/** The day ends in mid-hour and ahead of the clock, so its last windows stay as short as live ones. */
async function history(site, count) {
  const [db, endFile] = [join(folder, `day-${count}.db`), join(folder, "end")];
  if (!existsSync(endFile)) {
    writeFileSync(endFile, String((Math.floor(Date.now() / HOUR_MS) + 3) * 3600 + 37 * 60));
  }
  const endS = Number(readFileSync(endFile));
  if (!existsSync(db)) {
    const options = { ini: { "profiler.enabled": true }, uris: site.paths };
    const args = [
      db,
      await recordTraffic(site.script, 24, options),
      ...[count, endS, hours].map(String),
    ];
    await run(await testTool("history"), args, { timeoutMs: 3 * HOUR_MS });
  }
  return { db, day: { from: Math.floor(endS / 3600) * 3600 - 86_400, to: endS } };
}

function views({ from, to }) {
  const day = `from=${from} to=${to}`;
  const of = (path, filter = "", more = {}) => [`/api/${path}`, { q: `${day} ${filter}`, ...more }];
  const diff = (filter) => [
    "/api/diff",
    { before: `${day} release=v1 ${filter}`, after: `${day} release=v2 ${filter}` },
  ];
  return {
    routes: of("routes"),
    labels: of("labels"),
    series: of("series"),
    "history of a function": of("series", "", { function: "apply_filters" }),
    "history of a function, in 144 steps": of("series", "", {
      function: "apply_filters",
      steps: 144,
    }),
    "history of a function on a route": of("series", "route=/page-0", {
      function: "apply_filters",
    }),
    "history of a function under a plan": of("series", "plan=p2", { function: "apply_filters" }),
    "history of a query": of("series", "", { span: OPTIONS_QUERY }),
    histogram: of("histogram", "route=/page-0"),
    "newest requests": of("profiles"),
    "slowest requests": of("profiles", "", { sort: "latency" }),
    "failed requests": of("profiles", "status=5xx"),
    status: ["/api/status"],
    "flame of all": of("flame"),
    "flame of a route": of("flame", "route=/page-0"),
    "flame of a host": of("flame", "host=web-07"),
    "flame of a route on a host": of("flame", "route=/page-3 host=web-07"),
    "flame of the traces": of("flame", "kind=trace"),
    "routes of a host": of("routes", "host=web-07"),
    "routes under three labels": of("routes", "region=r1 plan=p2 method=GET"),
    "series of a plan on a host": of("series", "plan=p2 host=web-07"),
    "series of some routes on a host": of("series", "route=/page-1* host=web-07"),
    "routes of some users": of("routes", "user=1*"),
    "histogram of a band": of("histogram", "min_ms=50"),
    "flame of a region": of("flame", "region=r1"),
    "flame of a plan": of("flame", "plan=p2"),
    "flame of the failed": of("flame", "failed=1"),
    "flame of a band": of("flame", "route=/page-0 min_ms=20"),
    "requests of a user": of("profiles", "user=12345"),
    functions: of("functions"),
    "lines of a release": of("lines", "release=v2"),
    spans: of("spans"),
    callgrind: of("export/callgrind"),
    "diff of a route": diff("route=/page-0"),
    "diff of a plan": diff("plan=p2"),
    "diff of two releases": diff(""),
  };
}

async function openStore(scope, options, { day }, count) {
  const collector = await startCollector(scope, options);
  if ((await counted(collector, day)) !== count) throw new Error("requests are missing");
  return collector;
}

async function ask(collector, name, [path, query]) {
  const response = await collector.fetch(`${path}?${new URLSearchParams(query)}`);
  const body = await response.arrayBuffer();
  if (!response.ok) throw new Error(`${name}: ${Buffer.from(body)}`);
}

/** For each view, the times of each collector. They are asked in turns, so drift hits all alike. */
async function timeViews(collectors, day) {
  const times = {};
  for (const [name, view] of Object.entries(views(day))) {
    times[name] = collectors.map(() => []);
    for (let round = 0; round < PAIRS; round++) {
      for (const [index, collector] of collectors.entries()) {
        times[name][index].push(await elapsedMs(() => ask(collector, name, view)));
      }
    }
  }
  return Object.entries(times);
}

/** A collector's first answers are its slowest, and they are what people wait for. */
const early = (times) => median(times.slice(0, 5));

/** What the breakdowns and the fair sample add to the rest of a store. */
async function growthOf(db) {
  const script = `<?php echo (new SQLite3($argv[1], SQLITE3_OPEN_READONLY))->querySingle(
    'SELECT total(bytes + length(summary) + 100) FROM rollups WHERE scope > 2');`;
  const { stdout } = await php(script, { profiler: false, extensions: ["sqlite3"], args: [db] });
  return (100 * Number(stdout)) / (statSync(db).size - Number(stdout));
}

async function day(scope, site) {
  const [small, large] = [await history(site, requests / 10), await history(site, requests)];
  const collectors = [
    await openStore(scope, { db: small.db }, small, requests / 10),
    await openStore(scope, { db: large.db }, large, requests),
  ];
  const peers = { "a tenth of the requests": await growthOf(small.db) };
  const value = await growthOf(large.db);
  figure({ name: "what any filter adds to the store", value, unit: "%", atMost: 50, peers });
  const growth = [];
  for (const [name, [tenth, whole]] of await timeViews(collectors, large.day)) {
    const peers = { "a tenth of the requests": early(tenth) };
    figure({
      name: `${hours} hours: ${name}`,
      value: early(whole),
      unit: "ms",
      atMost: 200,
      peers,
    });
    growth.push({ note: name, value: median(whole.map((ms, round) => ms / tenth[round])) });
  }
  const [worst] = growth.sort((a, b) => b.value - a.value);
  figure({ name: "the worst view, for ten times the requests", ...worst, unit: "x", atMost: 2 });
  for (const collector of collectors) await collector.stop();
}

/** Requests a second, from sixteen relays that each deliver as soon as they have their receipt. */
async function timeIngest(scope, options, body, size) {
  const collector = await startCollector(scope, options);
  const began = performance.now();
  let delivered = 0;
  const relay = async (_, origin) => {
    for (let sequence = 1; performance.now() < began + 5000; sequence++, delivered += size) {
      await until(() => deliver(collector, origin + 1, sequence, body));
    }
  };
  await Promise.all(Array.from({ length: 16 }, relay));
  const rate = (1000 * delivered) / (performance.now() - began);
  if ((await counted(collector)) !== delivered) throw new Error("requests are missing");
  await collector.stop();
  return rate;
}

async function clickhouse(scope, site) {
  const { url } = await startClickhouse(scope, { shards: 2 });
  const store = await history(site, requests / 10);
  const copyMs = await elapsedMs(() =>
    fleetprof(["copy", store.db, "--clickhouse", url], { timeoutMs: HOUR_MS }),
  );
  figure({ name: `ClickHouse: copy ${hours} hours`, value: copyMs / 1000, unit: "s" });

  const collectors = [
    await openStore(scope, { db: store.db }, store, requests / 10),
    await openStore(scope, { args: ["--clickhouse", url] }, store, requests / 10),
  ];
  for (const [name, [sqlite, shared]] of await timeViews(collectors, store.day)) {
    const peers = { SQLite: early(sqlite) };
    figure({ name: `ClickHouse: ${name}`, value: early(shared), unit: "ms", peers });
  }
  for (const collector of collectors) await collector.stop();
  const body = readFileSync(await recordTraffic(site.script, 200, { uris: site.paths }));
  const peers = { SQLite: await timeIngest(scope, {}, body, 200) };
  const args = ["--clickhouse", `${url}&database=ingest`];
  const value = await timeIngest(scope, { args }, body, 200);
  figure({ name: "ClickHouse: ingest from relays", value, unit: "/s", peers });
}

await withScope(async (scope) => {
  const site = await startWordpress(scope);
  for (const [name, part] of Object.entries({ bytes, day, clickhouse })) {
    if (positionals.length === 0 || positionals.includes(name)) {
      await withScope((inner) => part(inner, site));
    }
  }
});
