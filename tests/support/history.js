// A shop with a past, and one that has only just begun to report.

import { join } from "node:path";
import { startCollector } from "./collector.js";
import { tempDir, tempFile } from "./paths.js";
import { php } from "./php.js";
import { run } from "./process.js";
import { testTool } from "./programs.js";
import { counted, recordTraffic } from "./traffic.js";
import { until } from "./wait.js";

export const CART_QUERY = "SELECT ? AS price";

const SHOP = `<?php
  function price(PDO $db) { $db->query("SELECT 1 AS price"); }
  function tax(PDO $db) { $db->query("SELECT 2 AS price"); }
  function walk(int $depth) { $depth > 0 ? walk($depth - 1) : usleep(3000); }
  function cart(int $items) {
    $db = new PDO("sqlite::memory:");
    for ($i = 0; $i < $items; $i++) price($db);
    tax($db);
    walk(2);
  }`;

/**
 * A collector whose store has three hours that end at `endS`, a whole ten minutes, with 20
 * requests a minute. The release v2 takes over from v1 at `deployS`.
 */
export async function startPastShop(scope) {
  const endS = Math.floor(Date.now() / 600_000) * 600 - 600;
  const db = join(tempDir(), "past.db");
  const ini = { "profiler.enabled": true };
  const traces = await recordTraffic(tempFile("shop.php", `${SHOP} cart(3);`), 2, { ini });
  await run(await testTool("history"), [db, traces, "3600", `${endS}`, "3"]);
  return Object.assign(await startCollector(scope, { db }), { endS, deployS: endS - 5400 });
}

/** Runs `jobs` carts of `items` each, 50 ms apart, and waits until they are counted. */
export async function runCarts(collector, release, jobs, items, more = {}) {
  const ini = {
    "profiler.collector": collector.address,
    "profiler.app": "shop",
    "profiler.release": release,
    "profiler.sample_ms": 1,
    ...more,
  };
  const loop = `for ($i = 0; $i < ${jobs}; $i++) {
    profiler_begin("cart"); cart(${items}); profiler_end(); usleep(50000);
  }`;
  await php(tempFile("shop.php", SHOP + loop), { ini });
  const selection = { app: ini["profiler.app"], release };
  await until(async () => (await counted(collector, selection)) === jobs);
}
