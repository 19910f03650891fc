// `fleetprof routes` and `fleetprof requests`, against requests whose counts and times are known.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startCgi, startCollector, tempFile } from "../support/index.js";

const PAGE = `<?php
  profiler_route($_GET['route']);
  function wait_for_stock() { usleep(1000 * $_GET['ms']); }
  wait_for_stock();
  http_response_code((int) $_GET['status']);`;

test("the lists of routes and requests", async (t) => {
  const collector = await startCollector(t);
  const ini = { "profiler.collector": collector.address, "profiler.enabled": 1 };
  const worker = await startCgi(t, { ini });
  const page = tempFile("page.php", PAGE);
  const quick = "/?route=/home&ms=0&status=200";
  for (const uri of [quick, quick, "/?route=/cart&ms=500&status=503", quick]) {
    await worker.request(page, { uri });
  }
  await collector.profiles(4);
  const table = async (...args) =>
    (await collector.cli(args)).stdout
      .trimEnd()
      .split("\n")
      .map((line) => line.trim());
  const json = async (...args) => JSON.parse((await collector.cli([...args, "--json"])).stdout);

  await t.test("routes are counted, sorted and cut", async () => {
    const [heading, cart, home] = await table("routes");
    assert.match(heading, /^total +requests +errors +p50 +p95 +p99 +mean +wall +cpu +peak +route$/);
    assert.match(cart, /^[\d.]+ m?s +1 +1 .* \/cart$/);
    assert.match(home, /s +3 +0 .* \/home$/);
    assert.deepEqual((await table("routes", "--sort", "requests", "--limit", "1")).slice(1, 3), [
      home,
      "and 1 more; see --limit",
    ]);
    const { routes } = await json("routes", "from=0", "route=/c*");
    assert.deepEqual(routes, (await collector.api("/api/routes?from=0&route=/c*")).routes);
  });

  await t.test("requests come with ids that other commands take", async () => {
    assert.equal((await table("requests")).length, 5);
    const [, slowest, more] = await table("requests", "--sort", "wall", "--limit", "1");
    assert.match(slowest, /^[0-9a-f]{32} +\S+Z +trace .* 503 +GET \/cart/);
    assert.match(more, /--offset 1$/);
    assert.match((await collector.cli(["top", slowest.slice(0, 32)])).stdout, /wait_for_stock/);
    assert.equal((await json("requests", "route=/home", "--offset", "1")).profiles.length, 2);
  });

  await t.test("an empty list says what there is, and a wrong option what it takes", async () => {
    for (const command of ["routes", "requests"]) {
      const empty = await collector.cli([command, "route=/none"], { check: false });
      assert.deepEqual([empty.status, empty.stdout], [1, ""]);
      assert.match(empty.stderr, /There is data for route=\/cart/);
      const wrong = await collector.cli([command, "--sort", "size"], { check: false });
      assert.notEqual(wrong.status, 0);
      assert.match(wrong.stderr, /cpu.*not "size"/);
    }
  });
});
