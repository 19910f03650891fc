// What the sampler reports, against what the script measures of itself.

import assert from "node:assert/strict";
import { test } from "node:test";
import { JIT, OPCACHE, php, startCgi, startCollector, tempFile, until } from "../support/index.js";

/** The answer of /api/functions once it covers `requests`, with its functions by name. */
async function functionsOf(collector, requests) {
  const answer = await until(async () => {
    const found = await collector.api("/api/functions");
    return found.requests >= requests && found;
  });
  return { ...answer, named: Object.fromEntries(answer.functions.map((row) => [row.name, row])) };
}

const MIXED_WORK = `<?php
  function plain() { for ($i = $n = 0; $i < 1500000; $i++) $n = ($n + $i) % 7; return $n; }
  function timed($name, $work) {
    $start = hrtime(true);
    $GLOBALS['result'] = $work();
    $GLOBALS['spent_us'][$name] = ($GLOBALS['spent_us'][$name] ?? 0) + (hrtime(true) - $start) / 1e3;
  }
  $db = new PDO('sqlite::memory:');
  $text = str_repeat('x', 4000000);
  $count = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000)
    SELECT sum(i) FROM n';
  for ($round = 0; $round < 60; $round++) {
    timed('usleep', fn() => usleep(12000));
    timed('md5', fn() => md5($text));
    timed('PDO::query', fn() => $db->query($count));
    timed('plain', fn() => plain());
  }
  echo json_encode($spent_us);`;

const MODES = {
  "no opcache": {},
  "the JIT": JIT,
  "no hooks": { ...OPCACHE, "profiler.tracing": 0 },
};

for (const [mode, settings] of Object.entries(MODES)) {
  test(`sleep, hashing, SQLite and PHP get their shares within 3 points, with ${mode}`, async (t) => {
    const collector = await startCollector(t);
    const ini = { ...settings, "profiler.collector": collector.address, "profiler.sample_ms": 0.5 };
    const spentUs = JSON.parse((await php(MIXED_WORK, { ini })).stdout);
    const { named } = await functionsOf(collector, 1);

    const allUs = Object.values(spentUs).reduce((a, b) => a + b);
    for (const [name, us] of Object.entries(spentUs)) {
      const [share, truth] = [named[name].self_us / named.timed.total_us, us / allUs];
      t.diagnostic(
        `${name}: sampled ${(100 * share).toFixed(1)}%, true ${(100 * truth).toFixed(1)}%`,
      );
      assert.ok(Math.abs(share - truth) < 0.03, `${name}: ${share} is not ${truth}`);
    }
    assert.ok(named.usleep.self_cpu_us < 0.15 * named.usleep.self_us, "a sleep takes no CPU");
    assert.ok(named.md5.self_cpu_us > named.usleep.self_cpu_us, "hashing does");
  });
}

test("blocking calls are never cut short, and own their time", async (t) => {
  const collector = await startCollector(t);
  const script = `<?php
    [$near, $far] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
    stream_set_timeout($near, 0, 300000);
    $times = [hrtime(true)];
    $left = sleep(1);
    $times[] = hrtime(true);
    [$read, $none] = [[$near], null];
    $ready = stream_select($read, $none, $none, 0, 300000);
    $times[] = hrtime(true);
    fread($near, 1);
    $times[] = hrtime(true);
    echo json_encode([$left, $ready, $times]);`;
  const ini = { "profiler.collector": collector.address, "profiler.sample_ms": 0.1 };
  const [left, ready, times] = JSON.parse((await php(script, { ini })).stdout);
  const { named } = await functionsOf(collector, 1);

  assert.deepEqual([left, ready], [0, 0]);
  Object.entries({ sleep: 1000, stream_select: 300, fread: 300 }).forEach(([name, ms], i) => {
    assert.ok(times[i + 1] - times[i] >= ms * 1e6, `${name} was cut short`);
    assert.ok(named[name].self_us > ms * 950, `${name} has ${named[name].self_us} µs`);
  });
});

test("10,000 requests shorter than the period add up to their true time", async (t) => {
  const collector = await startCollector(t);
  const ini = { ...OPCACHE, "profiler.collector": collector.address, "profiler.sample_ms": 1 };
  const worker = await startCgi(t, { ini });
  const script = tempFile("index.php", "<?php usleep(150);");
  for (let i = 0; i < 10_000; i++) await worker.request(script);
  const { sum, counters, named } = await functionsOf(collector, 10_000);

  t.diagnostic(`sampled ${sum} µs of ${counters.wall_us}; ${named.usleep.self_us} in usleep`);
  assert.ok(Math.abs(sum / counters.wall_us - 1) < 0.1);
});

test("garbage collection and compiling are sampled in frames of their own", async (t) => {
  const collector = await startCollector(t);
  const script = `<?php
    $code = 'if ($argc < 0) {' . str_repeat('$a = [$a, $b + 1];', 20000) . '}';
    gc_disable();
    for ($round = 0; $round < 10; $round++) {
      eval($code);
      for ($i = 0; $i < 100000; $i++) { $loop = new stdClass; $loop->self = $loop; }
      gc_collect_cycles();
    }`;
  await php(script, {
    ini: { "profiler.collector": collector.address, "profiler.sample_ms": 0.2 },
  });
  const { named, sum } = await functionsOf(collector, 1);

  assert.ok(named["{compile}"].self_us > 0.05 * sum);
  assert.ok(named["{gc}"].self_us > 0.5 * named.gc_collect_cycles.total_us);
});

test("sampling a recursion a million deep neither stalls nor hides it", async (t) => {
  const collector = await startCollector(t);
  const script = `<?php
    function down($n) { return $n === 0 ? (int) usleep(50000) : down($n - 1) + 1; }
    echo down(1000000);`;
  const ini = {
    "profiler.collector": collector.address,
    "profiler.sample_ms": 0.1,
    memory_limit: -1,
  };
  assert.equal((await php(script, { ini })).stdout, "1000000");
  const { named, flags } = await functionsOf(collector, 1);

  assert.ok(flags.includes("too_deep"));
  assert.ok(named["{overflow}"].self_us > 45_000);
});
