// Sampled CPU time against the kernel's own count, on a core that is shared with busy processes.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  deliveryStats,
  phpArgs,
  phpBuild,
  run,
  start,
  startCollector,
  startMariadb,
  tempFile,
} from "../support/index.js";

const core = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1];

const script = tempFile(
  "work.php",
  `<?php
  function plain() { for ($i = $n = 0; $i < 400000; $i++) $n = ($n + $i) % 7; }
  function hashing($text) { for ($i = 0; $i < 20; $i++) $GLOBALS['sum'] = md5($text); }
  function waiting() { usleep(6000); }
  function cpu_us() {
    $usage = getrusage();
    return ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']) * 1e6 +
      $usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec'];
  }
  $text = str_repeat('x', 100000);
  // Reading the CPU clock invites preemption, so each is measured in one go, before the mixed run.
  function measure($name, $text) {
    $before = cpu_us();
    for ($i = 0; $i < 50; $i++) $name($text);
    return (cpu_us() - $before) / 50;
  }
  function mixed($text) { plain(); hashing($text); waiting(); }
  $names = ['plain', 'hashing', 'waiting'];
  $each = array_combine($names, array_map(fn ($name) => measure($name, $text), $names));
  $before = cpu_us();
  for ($round = 0; $round < 1.2e6 / array_sum($each); $round++) mixed($text);
  $scale = (cpu_us() - $before) / array_sum($each);
  $spent = array_map(fn ($us) => (int) ($us * $scale), $each);
  echo json_encode($spent);`,
);

test("sampled CPU time is right while the thread waits for a core", async (t) => {
  const collector = await startCollector(t);
  for (let i = 0; i < 2; i++) {
    start(t, "taskset", ["-c", core, phpBuild().cli, "-n", "-r", "for (;;);"]);
  }
  const ini = { "profiler.collector": collector.address, "profiler.sample_ms": 5 };
  const command = ["-c", core, phpBuild().cli, ...phpArgs({ ini }), script];
  const spent = JSON.parse((await run("taskset", command)).stdout);
  await deliveryStats(collector, ({ received }) => received === 1);
  const { sum, counters } = await collector.api("/api/functions", { metric: "cpu" });
  const { functions } = await collector.api("/api/functions", { metric: "cpu", focus: "mixed" });

  const sampled = (name) => functions.find((row) => row.name === name)?.total ?? 0;
  const figures = Object.keys(spent).map((name) => `${name} ${sampled(name)} for ${spent[name]}`);
  t.diagnostic(`${sum} µs for ${counters.cpu_us}, in ${counters.wall_us}: ${figures.join(", ")}`);
  assert.ok(counters.wall_us > 2 * counters.cpu_us, "the core was not shared");
  assert.ok(Math.abs(sum / counters.cpu_us - 1) < 0.1);
  assert.ok(sampled("waiting") < 0.08 * counters.cpu_us, "a sleep takes no CPU");
  const work = (sampled("plain") + sampled("hashing")) / (spent.plain + spent.hashing);
  assert.ok(Math.abs(work - 1) < 0.15);
});

test("short queries do not collect the CPU time of the code between them", async (t) => {
  const [collector, mariadb] = [await startCollector(t), await startMariadb(t)];
  await run("taskset", ["-a", "-p", "-c", core, `${mariadb.pid}`]);
  for (let i = 0; i < 3; i++) {
    start(t, "taskset", ["-c", core, phpBuild().cli, "-n", "-r", "for (;;);"]);
  }
  const queries = tempFile(
    "queries.php",
    `<?php
    function plain() { for ($i = $n = 0; $i < 100000; $i++) $n = ($n + $i) % 7; }
    $db = mysqli_connect('localhost', 'test', '', 'test', 0, $argv[1]);
    for ($round = 0; $round < 1000; $round++) { plain(); mysqli_query($db, 'SELECT 1'); }`,
  );
  const ini = { "profiler.collector": collector.address, "profiler.sample_ms": 0.5 };
  await run("taskset", ["-c", core, phpBuild().cli, ...phpArgs({ ini }), queries, mariadb.socket]);
  await deliveryStats(collector, ({ received }) => received === 1);
  const { functions, sum, counters } = await collector.api("/api/functions", { metric: "cpu" });

  const share = functions.find(({ name }) => name === "mysqli_query").self / counters.cpu_us;
  t.diagnostic(`${sum} µs for ${counters.cpu_us}, of which the queries have ${share}`);
  assert.ok(Math.abs(sum / counters.cpu_us - 1) < 0.15);
  assert.ok(share < 0.15);
});
