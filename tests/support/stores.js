// Loads for a store, and ways to tell whether it kept them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { startCollector } from "./collector.js";
import { tempFile } from "./paths.js";
import { php } from "./php.js";
import { startCgi } from "./php-servers.js";
import { run } from "./process.js";
import { testTool } from "./programs.js";
import { counted, recordTraffic } from "./traffic.js";
import { sleep, until } from "./wait.js";

/** Runs the store's cmocka suites on the ClickHouse at `url`. */
export async function runStoreSuites(url, names = ["store_suite", "ledger_suite", "rivals"]) {
  for (const name of names) {
    const options = { env: { FP_TEST_CLICKHOUSE: url }, timeoutMs: 900_000 };
    const { stderr } = await run(await testTool(name), [], options);
    assert.match(stderr, /PASSED {2}\] [1-9]/);
  }
}

/** A page with five routes, of which one fails, and whose latency differs with each request. */
export function variedPage() {
  return tempFile(
    "page.php",
    `<?php
    function wait_for_stock() { usleep(random_int(100, 2000)); }
    function price() { for ($i = 0; $i < 2000; $i++) md5("$i"); }
    profiler_route('/' . ($route = random_int(1, 5)));
    $route % 2 ? wait_for_stock() : price();
    if ($route === 5 && isset($_GET['fail'])) http_response_code(500);`,
  );
}

/** The batches that a real worker sends for `count` requests of that page. */
export async function recordBatches(count, ini = {}) {
  const options = { ini: { "profiler.sample_ms": 0.5, ...ini }, uris: ["/?fail"] };
  return readFileSync(await recordTraffic(variedPage(), count, options));
}

export const TWO_REGIONS = { each: 600, failedOneIn: 20 };

/**
 * A collector whose rollups have one route's requests from two workers, too many to keep them all.
 * One is in region `us`, and the other, with sampling off, in `eu`. Each request has a `user`
 * of its own, and every other one has `plan=pro`.
 */
export async function startTwoRegions(scope) {
  const { each, failedOneIn } = TWO_REGIONS;
  const collector = await startCollector(scope);
  const page = tempFile(
    "page.php",
    `<?php
    profiler_route('/cart');
    profiler_label('user', $_GET['n']);
    if ($_GET['n'] % 2) profiler_label('plan', 'pro');
    usleep(300);
    if ($_GET['n'] % ${failedOneIn} === 0) http_response_code(503);`,
  );
  const serve = async (region, sampleMs) => {
    const ini = {
      "profiler.collector": collector.address,
      "profiler.labels": `region=${region}`,
      "profiler.sample_ms": sampleMs,
    };
    const worker = await startCgi(scope, { ini });
    for (let n = 0; n < each; n++) await worker.request(page, { uri: `/?n=${n}` });
  };
  await Promise.all([serve("us", 0.2), serve("eu", 0)]);
  await until(async () => (await counted(collector)) === 2 * each);
  await collector.stop(); // which aggregates the journal
  await collector.start();
  return collector;
}

/** Posts batches as a relay would. Resolves to the receipt, or to null if there is none. */
export async function deliver(collector, origin, sequence, body) {
  const name = `${origin.toString(16).padStart(16, "0")}-${sequence}`;
  try {
    const response = await collector.fetch(`/api/ingest?delivery=${name}`, {
      method: "POST",
      body,
    });
    const receipt = await response.json();
    return response.ok ? receipt : null;
  } catch {
    return null;
  }
}

/** What a collector says of each route, in a form that depends on no order of merging. */
export async function answersOf(collector, range = { from: 0 }) {
  const { routes } = await collector.api("/api/routes", range);
  const answers = {};
  for (const row of routes) {
    const { functions } = await collector.api("/api/functions", { ...range, route: row.route });
    const times = functions.map((one) => [one.name, [one.self_us, one.total_us, one.calls]]);
    answers[row.route] = { ...row, functions: Object.fromEntries(times) };
  }
  return answers;
}

/**
 * Kills a collector `kills` times while four relays deliver as fast as it takes them. After each
 * it must open with all that it acknowledged, and in the end count every delivery once.
 */
export async function killUnderLoad(scope, kills, longestMs) {
  const size = 20;
  const body = await recordBatches(size);
  const collector = await startCollector(scope);
  const acknowledged = [0, 0, 0, 0];
  const sum = () => size * acknowledged.reduce((a, b) => a + b);
  const next = async (origin) => {
    const receipt = await deliver(collector, origin + 1, acknowledged[origin] + 1, body);
    if (receipt) acknowledged[origin]++;
    return receipt;
  };

  for (let kill = 0; kill < kills; kill++) {
    const relays = acknowledged.map(async (_, origin) => {
      while (await next(origin));
    });
    await sleep(longestMs * ((kill * 0.618) % 1) ** 3);
    await collector.stop("SIGKILL");
    await Promise.all(relays);
    await collector.start();
    const count = await counted(collector, { from: 0 });
    const unsure = size * acknowledged.length;
    assert.ok(count >= sum() && count <= sum() + unsure, `${count} for ${sum()}`);
  }
  for (const origin of acknowledged.keys()) assert.ok(await next(origin));
  assert.equal(await counted(collector, { from: 0 }), sum());
  assert.equal((await collector.api("/api/flame", { from: 0 })).requests, sum());
  return { collector, requests: sum() };
}

/** SQLite's own verdict on a store that no collector has open. */
export async function checkIntegrity(path) {
  const script = "<?php echo (new SQLite3($argv[1]))->querySingle('PRAGMA integrity_check');";
  const { stdout } = await php(script, { profiler: false, extensions: ["sqlite3"], args: [path] });
  assert.equal(stdout, "ok");
}

/** The environment of a process whose clock is ahead by `offset`, such as "2h" or "8d". */
export function clockAhead(offset) {
  return {
    LD_PRELOAD: "/usr/$LIB/faketime/libfaketimeMT.so.1",
    FAKETIME: `+${offset}`,
    FAKETIME_DONT_FAKE_MONOTONIC: "1",
    FAKETIME_FORCE_MONOTONIC_FIX: "0",
    ASAN_OPTIONS: "verify_asan_link_order=0",
  };
}
