// The truth is a ledger that the application writes itself: a line for each request it served.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { start, startCollector, startFpm, startNginx, tempDir, until } from "../support/index.js";

const APPLICATION = `<?php
  $path = $_SERVER['REQUEST_URI'];
  if ($path === '/slow') {
    usleep(random_int(200_000, 500_000));
  } elseif ($path === '/broken') {
    http_response_code(500);
  }
  $ledger = fopen(__DIR__ . '/ledger', 'a');
  $microseconds = (int) ((microtime(true) - $_SERVER['REQUEST_TIME_FLOAT']) * 1e6);
  fwrite($ledger, "$path $microseconds " . getmypid() . "\\n");`;

test("16 workers under wrk, recycled and reloaded: exact counts, true percentiles", async (t) => {
  const root = tempDir({ "index.php": APPLICATION, ledger: "" });
  const ledger = () =>
    [...readFileSync(join(root, "ledger"), "utf8").matchAll(/^(\S+) (\d+) (\d+)\n/gm)].map(
      ([, path, microseconds, pid]) => ({ path, microseconds: Number(microseconds), pid }),
    );
  const served = (route) => ledger().filter(({ path }) => path === route);

  const collector = await startCollector(t);
  const fpm = await startFpm(t, {
    workers: 16,
    ini: { "profiler.collector": collector.address, "profiler.words": "fast" },
    pool: { "pm.max_requests": 150 },
    global: { process_control_timeout: "20s" },
  });
  const nginx = await startNginx(t, { fpm, root });
  const loads = Object.entries({ "/slow": 14, "/fast": 3, "/broken": 1 }).map(([path, clients]) =>
    start(t, "wrk", ["-t1", `-c${clients}`, "-d10m", nginx.url + path]),
  );
  const reach = (slow, fast) =>
    until(() => served("/slow").length >= slow && served("/fast").length >= fast, {
      timeoutMs: 120_000,
    });

  await reach(100, 3000);
  assert.ok(new Set(ledger().map(({ pid }) => pid)).size > 16, "no worker was recycled");
  fpm.kill("SIGUSR2");
  await until(() => fpm.log().match(/ready to handle connections/g).length === 2);
  await reach(served("/slow").length + 100, served("/fast").length + 1000);
  await Promise.all(loads.map((wrk) => wrk.stop("SIGINT")));
  await nginx.stop();
  await fpm.stop("SIGQUIT");
  assert.doesNotMatch(fpm.log(), /on signal \d+ \(SIG(SEGV|ABRT|BUS)/);

  const total = ledger().length;
  const routes = await until(
    async () => {
      const { routes } = await collector.api("/api/routes");
      const counted = routes.reduce((sum, { requests }) => sum + requests, 0);
      assert.equal(counted, total, `counted ${counted} of ${total} requests`);
      return Object.fromEntries(routes.map((row) => [row.route, row]));
    },
    { what: "every request to be counted" },
  );
  for (const route of ["/slow", "/fast", "/broken"]) {
    assert.equal(routes[route].requests, served(route).length);
    assert.equal(routes[route].errors, route === "/broken" ? served(route).length : 0);
  }
  const { received, dropped } = await collector.api("/api/status");
  assert.deepEqual({ received, dropped }, { received: total, dropped: 0 });

  const latencies = served("/slow")
    .map(({ microseconds }) => microseconds)
    .sort((a, b) => a - b);
  for (const percent of [50, 95, 99]) {
    const truth = latencies[Math.ceil((latencies.length * percent) / 100) - 1];
    const reported = routes["/slow"][`p${percent}_us`];
    t.diagnostic(`p${percent} is ${reported} µs, and truly ${truth}, of ${total} requests`);
    assert.ok(Math.abs(reported / truth - 1) <= 0.05, `p${percent}: ${reported}, not ${truth}`);
  }
});
