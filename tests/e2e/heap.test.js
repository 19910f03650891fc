// Heap snapshots, from the worker that leaks to the answer. tests/phpt/heap covers the walk itself.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  fleetprof,
  OPCACHE,
  php,
  phpArgs,
  phpBuild,
  root,
  startCollector,
  startFpm,
  startWordpress,
  tempDir,
  tempFile,
  until,
  workload,
} from "../support/index.js";

const leaks = join(root, "tests/programs/leaks");
const env = { USE_ZEND_ALLOC: "1" };
const snapshots = (collector, count, more) => collector.profiles(count, { kind: "heap", ...more });

async function holdersOf(file) {
  return JSON.parse((await fleetprof(["top", file, "--report=holders", "--json"])).stdout);
}

test("a worker that leaks is caught as it grows, and again at memory_limit", async (t) => {
  const collector = await startCollector(t);
  const ini = { "profiler.collector": collector.address, memory_limit: "16M" };
  const { status } = await php(join(leaks, "messenger.php"), { ini, env, check: false });
  assert.equal(status, 255);

  await snapshots(collector, 1, { snapshot: "memory_limit" });
  const [last, ...earlier] = await snapshots(collector, 3);
  assert.deepEqual(
    [last, ...earlier].map(({ route, labels }) => `${route} ${labels.snapshot}`),
    ["memory_limit", "growth", "growth"].map((cause) => `SendInvoice ${cause}`),
  );
  const answer = await collector.api("/api/holders", { kind: "heap", route: "SendInvoice" });
  const { received } = await collector.api("/api/status");
  assert.equal(answer.id, last.id, "heaps are not added up: the newest is shown");
  assert.equal(answer.holders[0].name, "Audit::$entries");
  assert.ok(Math.abs(answer.holders[0].bytes / (received * 20_480) - 1) < 0.1);
  assert.equal(answer.sum, answer.counters.heap_bytes);
  assert.ok(answer.counters.refused_bytes >= 20_000);
  assert.match(answer.failure.stack.map(({ name }) => name).join(), /,(render|Audit::record)\b/);

  const diff = await collector.api("/api/diff", {
    before: `id=${earlier[1].id}`,
    after: `id=${earlier[0].id}`,
  });
  assert.equal(diff.functions[0].name, "Audit::$entries");
  for (const format of "callgrind pprof speedscope folded xhprof svg fprof".split(" ")) {
    const response = await collector.fetch(`/api/export/${format}?id=${last.id}`);
    assert.equal(response.status, 200, format);
    if (!/prof$/.test(format)) assert.match(await response.text(), /Audit::\$entries/, format);
  }
  assert.match((await collector.cli(["top", "kind=heap"])).stdout, /holder\n.*Audit::\$entries/);

  const { routes } = await collector.api("/api/routes");
  assert.deepEqual(
    routes.map(({ requests }) => requests),
    [received],
    "a snapshot is no request",
  );
  assert.ok((await collector.profiles()).every(({ kind }) => kind === "sample"));
});

test("a worker whose memory rises and falls again gets no snapshot", async (t) => {
  const collector = await startCollector(t);
  const script = `<?php for ($job = 1; $job <= 600; $job++) {
    profiler_begin('job');
    $cycle = new stdClass(); $cycle->self = $cycle; $cycle->text = str_repeat('x', 200_000);
    if ($job % 20 === 0) gc_collect_cycles();
    profiler_end();
  }`;
  await php(script, { ini: { "profiler.collector": collector.address }, env });
  await until(async () => (await collector.api("/api/status")).received === 600);
  assert.deepEqual(await snapshots(collector, 0), []);
});

test("a storm of failures gets a few snapshots from each worker, and from the host", async (t) => {
  const collector = await startCollector(t);
  const ini = { "profiler.collector": collector.address, memory_limit: "4M" };
  const script = tempFile("index.php", "<?php for ($all = [];;) $all[] = str_repeat('x', 999);");
  const fpm = await startFpm(t, { ini, env, workers: 1 });
  for (let count = 0; count < 10; count++) await fpm.request(script);
  await until(async () => (await collector.api("/api/status")).received === 10);
  assert.equal((await snapshots(collector, 3)).length, 3);

  const start = Date.now();
  for (let count = 0; count < 20; count++) await php(script, { ini, env, check: false });
  await until(async () => (await collector.api("/api/status")).received === 30);
  const { length } = await snapshots(collector, 10);
  assert.ok(length <= 12 + (Date.now() - start) / 6000, `${length} snapshots`);
});

test("`heap` gets a snapshot near the peak of a route's next request, at no cost in its time", async (t) => {
  const collector = await startCollector(t);
  const script = tempFile(
    "index.php",
    `<?php
    function report() { for ($i = 0; $i < 300_000; $i++) $rows[] = ["id" => $i]; return count($rows); }
    profiler_route($_SERVER['QUERY_STRING']);
    $start = hrtime(true);
    report();
    echo memory_get_peak_usage(), ' ', (hrtime(true) - $start) / 1000, ' ', profiler_id();`,
  );
  const ini = { "profiler.collector": collector.address, memory_limit: "1G" };
  const fpm = await startFpm(t, { ini, env, workers: 1 });
  const visit = async (route) =>
    `${(await fpm.request(script, { uri: `/?${route}` })).body}`.split(" ");
  await visit("report");
  await collector.profiles(1);

  const { id: order } = JSON.parse(
    (await collector.cli(["heap", "--json", "route=report"])).stdout,
  );
  const visits = [];
  await until(async () => {
    visits.push(await visit("report"));
    return (await collector.profiles(0, { order })).length > 0;
  });
  const answer = await collector.api("/api/holders", { order });
  assert.deepEqual(answer.holders[0].stack, ["{main}", "report", "$rows"]);
  assert.ok(answer.sum > 0.85 * visits[0][0] && answer.sum <= visits[0][0], `${answer.sum}`);
  assert.equal(answer.labels.route, "report");

  const requests = await collector.profiles(1 + visits.length);
  const hidden = visits.map(([, us, id]) => us - requests.find((row) => row.id === id).wall_us);
  assert.ok(Math.max(...hidden) > 10_000, `the script's clock is ahead by ${hidden} µs`);
});

test("`run --heap` shows the holder near the peak, though it is gone by the end", async () => {
  const script = tempFile(
    "script.php",
    "<?php function load() { while (count($rows ??= []) < 9000) $rows[] = str_repeat('x', 999); } load();",
  );
  const command = ["run", "--heap", "--", phpBuild().cli, ...phpArgs({}), script];
  const { stdout } = await fleetprof(command, { env });
  assert.match(
    stdout,
    /A heap snapshot; bytes 1[01]\.\d+ MB\n\n.*holder\n.* \$rows .*\n +in load\n/,
  );
});

const HOLDERS = {
  dispatcher: /EventDispatcher::\$listeners$/,
  doctrine: /EntityManager::\$unitOfWork$/,
  laravel: /Connection::\$queryLog$/,
};
for (const [name, holder] of Object.entries(HOLDERS)) {
  test(`the leak in ${name} has its holder first, with its size`, async () => {
    const file = join(tempDir(), "heap.fprof");
    const ini = { ...OPCACHE, "profiler.output": file };
    const { stdout } = await php(join(leaks, "frameworks.php"), { ini, env, args: [name] });
    const [first] = (await holdersOf(file)).holders;
    assert.match(first.name, holder);
    assert.ok(Math.abs(first.bytes / stdout - 1) < 0.1, `${first.bytes} of ${stdout}`);
  });
}

test("nine tenths of real programs' heaps are explained, with opcache and without", async (t) => {
  const scripts = {
    wordpress: (await startWordpress(t)).script,
    laravel: workload("laravel"),
    "php-parser": workload("php-parser"),
  };
  for (const [name, script] of Object.entries(scripts)) {
    for (const engine of [{}, OPCACHE]) {
      const file = join(tempDir(), "heap.fprof");
      await php(script, {
        ini: { ...engine, "profiler.snapshot_peak": 1, "profiler.output": file },
        env,
      });
      const { holders, sum } = await holdersOf(file);
      const unexplained = holders.find((row) => row.name === "{unexplained}")?.share ?? 0;
      t.diagnostic(`${name}: ${(100 - 100 * unexplained).toFixed(1)}% of ${sum} bytes`);
      assert.ok(sum > 500_000 && unexplained < 0.1, `${name}: ${unexplained} of ${sum}`);
    }
  }
});
