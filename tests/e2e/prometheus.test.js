// Each route's requests, errors and latency, as a real Prometheus sees them on two collectors.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  counted,
  deliver,
  fixture,
  freePort,
  recordBatches,
  recordTraffic,
  root,
  run,
  start,
  startCgi,
  startClickhouse,
  startCollector,
  tempDir,
  tempFile,
  until,
} from "../support/index.js";

const READ_TOKEN = "a-token-for-prometheus";
const ODD_ROUTE = '/a"b\\c,le="1"} é';

const page = tempFile(
  "page.php",
  `<?php
  profiler_route($_GET['route']);
  usleep(1000 * ($_GET['ms'] ?? 0));
  if (isset($_GET['fail'])) http_response_code(503);`,
);

/** Resolves to a function that gives a query's value for each route. */
async function startPrometheus(scope, collectors) {
  const port = await freePort();
  const job = {
    job_name: "fleetprof",
    scrape_interval: "200ms",
    authorization: { credentials: READ_TOKEN },
    static_configs: [{ targets: collectors.map(({ url }) => new URL(url).host) }],
  };
  const args = [
    `--config.file=${tempFile("prometheus.yml", JSON.stringify({ scrape_configs: [job] }))}`,
    `--storage.tsdb.path=${tempDir()}`,
    `--web.listen-address=127.0.0.1:${port}`,
  ];
  const query = async (expression) => {
    const parameters = new URLSearchParams({ query: expression });
    const response = await fetch(`http://127.0.0.1:${port}/api/v1/query?${parameters}`);
    const { data, error } = await response.json();
    assert.equal(error, undefined);
    return Object.fromEntries(data.result.map(({ metric, value }) => [metric.route, +value[1]]));
  };
  await start(scope, join(await fixture("prometheus"), "prometheus"), args).ready(
    async () => (await query("sum(up)")).undefined === collectors.length,
  );
  return query;
}

const metricsOf = async (collector) => (await collector.fetch("/metrics")).text();

function requestCounts(text) {
  const samples = text.matchAll(/^fleetprof_route_requests_total\{(.*)\} (\d+)$/gm);
  return new Map([...samples].map(([, labels, count]) => [labels, Number(count)]));
}

const sum = (numbers) => [...numbers].reduce((total, number) => total + number, 0);

test("the sums over two collectors of one store are the ledger's", async (t) => {
  const { url } = await startClickhouse(t);
  const options = { args: ["--clickhouse", url], env: { FLEETPROF_READ_TOKEN: READ_TOKEN } };
  const collectors = [await startCollector(t, options), await startCollector(t, options)];
  const starting = startPrometheus(t, collectors);

  const ledger = { requests: {}, errors: {} };
  const send = async (collector, route, count, { ms = 0, failed = 0, ini } = {}) => {
    const worker = await startCgi(t, {
      ini: { "profiler.collector": collector.address, "profiler.app": "shop", ...ini },
    });
    for (let n = 0; n < count; n++) {
      const query = new URLSearchParams({ route, ms, ...(n < failed && { fail: 1 }) });
      await worker.request(page, { uri: `/?${query}` });
    }
    ledger.requests[route] = (ledger.requests[route] ?? 0) + count;
    ledger.errors[route] = (ledger.errors[route] ?? 0) + failed;
  };
  await send(collectors[0], "/cart", 30, { failed: 4 });
  await send(collectors[1], "/cart", 20, { failed: 1 });
  await send(collectors[0], "/slow", 3, { ms: 110 });
  await send(collectors[1], "/slow", 2, { ms: 110, ini: { "profiler.enabled": 1 } });
  await send(collectors[1], ODD_ROUTE, 7);

  const query = await starting;
  const byRoute = (series) => query(`sum by (route) (fleetprof_route_${series})`);
  const agrees = (series, expected) =>
    until(async () => {
      assert.deepEqual(await byRoute(series), expected);
      return true;
    });
  await agrees('requests_total{app="shop"}', ledger.requests);
  await agrees("errors_total", ledger.errors);
  await agrees("latency_seconds_count", { ...ledger.requests, "/slow": 3 });
  await agrees('latency_seconds_bucket{le="0.1",route="/slow"}', { "/slow": 0 });
  await agrees('latency_seconds_bucket{le="60",route="/slow"}', { "/slow": 3 });

  const { routes } = await collectors[0].api("/api/routes", { route: "/cart" });
  const meanUs = ((await byRoute("latency_seconds_sum"))["/cart"] / 50) * 1e6;
  assert.ok(Math.abs(meanUs - routes[0].mean_us) < 1, `${meanUs} and ${routes[0].mean_us}`);

  await t.test("the manual's queries run, and one finds the slow route", async () => {
    const manual = readFileSync(join(root, "docs/production.md"), "utf8");
    const [, block] = /```promql\n(.*?)```/s.exec(manual);
    const expressions = block.split(/^#.*\n/m).slice(1);
    assert.equal(expressions.length, 3);
    await send(collectors[0], "/slow", 2, { ms: 110 });
    await agrees("requests_total", ledger.requests);
    const [rate, failing, p95] = await Promise.all(expressions.map(query));
    assert.ok(rate["/slow"] > 0);
    assert.equal(failing["/slow"], 0);
    assert.ok(p95["/slow"] > 0.1, `${p95["/slow"]}`);
  });

  await t.test("a delivery that is sent again to the other collector counts once", async () => {
    const before = sum(Object.values(ledger.requests));
    const body = await recordBatches(10);
    for (const collector of collectors) assert.ok(await deliver(collector, 7, 1, body));
    const texts = await Promise.all(collectors.map(metricsOf));
    assert.equal(sum(texts.flatMap((text) => [...requestCounts(text).values()])), before + 10);
    const promtool = join(await fixture("prometheus"), "promtool");
    await run(promtool, ["check", "metrics"], { input: texts[1] });
  });

  await t.test("no counter fell", async () => {
    for (const name of ["requests_total", "errors_total", "latency_seconds_bucket"]) {
      const falls = await query(`sum(resets(fleetprof_route_${name}[10m]))`);
      assert.deepEqual(Object.values(falls), [0]);
    }
  });
});

test("a flood of routes takes a bounded number of series, and every request counts", async (t) => {
  const collector = await startCollector(t);
  const uris = Array.from({ length: 700 }, (_, n) => `/?route=/${n}`);
  const file = await recordTraffic(page, 700, { uris, ini: { "profiler.app": "shop" } });
  await deliver(collector, 1, 1, readFileSync(file));
  await deliver(collector, 1, 2, await recordBatches(1, { "profiler.app": "blog" }));
  await until(async () => (await counted(collector)) === 701);

  const counts = requestCounts(await metricsOf(collector));
  assert.equal(counts.size, 500 + 1 + 1);
  assert.equal(sum(counts.values()), 701);
  assert.equal(Math.max(...counts.values()), 200);
});
