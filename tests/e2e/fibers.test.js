// profiler_begin() and profiler_end() for web requests, and in fibers that end in every way.

import assert from "node:assert/strict";
import { test } from "node:test";
import { php, startCollector, until } from "../support/index.js";

/** Runs the script, and gives each request as "route type method status cause". */
async function requestsOf(t, count, script, ini = {}) {
  const collector = await startCollector(t);
  const settings = { "profiler.collector": collector.address, ...ini };
  const { stdout, signal } = await php(`<?php ${script}`, { ini: settings, check: false });
  assert.equal(signal, null);
  const profiles = await collector.profiles(count);
  const rows = profiles.map(({ route, labels, method, status, failure }) =>
    [route, labels.type, method, status, failure?.class || failure?.kind].filter(Boolean).join(" "),
  );
  const byRoute = Object.fromEntries(profiles.map((one) => [one.route, one]));
  return { rows: rows.sort(), byRoute, stdout, collector };
}

const FIBER = `function fiber($work) { $fiber = new Fiber($work); $fiber->start(); return $fiber; }`;

test("a method makes a web request, and a status from 500 a failure", async (t) => {
  const { rows, stdout } = await requestsOf(
    t,
    7,
    `profiler_begin('a', 'POST'); profiler_end(201);
     profiler_begin('b', 'GET');
     try { throw new DomainException(); } catch (Exception $error) { profiler_end(500); }
     http_response_code(503);
     profiler_begin('c', 'PRIVATE'); profiler_end();
     profiler_begin('d'); profiler_end(500);
     profiler_begin('e', 'GET'); profiler_end(7);
     $_SERVER = ['REQUEST_URI' => '/users/42?key=value'];
     profiler_begin('', 'GET'); profiler_end(200);
     profiler_begin('f', 'GET'); throw new LengthException();`,
  );
  assert.deepEqual(rows, [
    "/users/{id} web GET 200",
    "a web POST 201",
    "b web GET 500 DomainException",
    "c web OTHER 200",
    "d job status",
    "e web GET 200",
    "f web GET 500 LengthException",
  ]);
  assert.match(stdout, /^\s*Warning: profiler_end\(\): the status is ignored: it must be from 100/);
});

for (const kind of ["sample", "trace"]) {
  const ini = { "profiler.enabled": kind === "trace" };

  test(`a ${kind} in a fiber counts once, however the fiber ends`, async (t) => {
    const { rows, byRoute, stdout } = await requestsOf(
      t,
      9,
      `${FIBER}
       fiber(function () { profiler_begin('forgotten', 'GET'); });
       try {
         fiber(function () { profiler_begin('throws', 'GET'); throw new Exception(); });
       } catch (Exception) {}
       fiber(function () { profiler_begin('destroyed', 'GET'); Fiber::suspend(); });
       fiber(function () use (&$child) {
         profiler_begin('ended-by-child', 'GET');
         $child = fiber(function () { Fiber::suspend(); profiler_label('by', 'child'); profiler_end(202); });
       });
       usleep(50000);
       $child->resume();
       fiber(function () {
         profiler_begin('outer', 'GET');
         fiber(function () { profiler_begin('inner'); profiler_end(); profiler_label('by', 'inner'); });
         profiler_begin('next', 'GET');
         profiler_end(404);
       });
       $waiting = fiber(function () { profiler_begin('bystander', 'GET'); Fiber::suspend(); });
       echo 'reached';
       ini_set('display_errors', 0);
       fiber(function () { profiler_begin('fatal', 'GET'); eval('function fiber() {}'); });`,
      ini,
    );
    assert.equal(stdout, "reached");
    assert.deepEqual(rows, [
      "bystander web GET killed",
      "destroyed web GET killed",
      "ended-by-child web GET 202",
      "fatal web GET 500 fatal",
      "forgotten web GET 200",
      "inner job",
      "next web GET 404",
      "outer web GET 200",
      "throws web GET 500 status",
    ]);
    assert.ok(Object.values(byRoute).every((profile) => profile.kind === kind));
    assert.ok(byRoute["ended-by-child"].response_us > 50_000);
    assert.deepEqual(
      ["ended-by-child", "outer", "inner"].map((route) => byRoute[route].labels.by),
      ["child", "inner", undefined],
    );
  });

  test(`a ${kind} of the script's own job goes on around a fiber's request`, async (t) => {
    const { byRoute, collector } = await requestsOf(
      t,
      2,
      `${FIBER}
       function spin() { for ($end = hrtime(true) + 6e7; hrtime(true) < $end;); }
       $size = 1000000 * $argc;
       profiler_begin('own');
       $fiber = fiber(function () use ($size) {
         profiler_begin('other');
         $GLOBALS['kept'] = str_repeat('x', $size);
         spin();
         Fiber::suspend();
         profiler_end();
       });
       $mine = str_repeat('x', 3 * $size);
       $fiber->resume();
       profiler_end();`,
      ini,
    );
    const { functions } = await collector.api("/api/functions", { id: byRoute.own.id });
    const total = (name) => functions.find((row) => row.name === name)?.total_us ?? 0;
    assert.ok(total("Fiber::start") > 45_000 && total("spin") === 0);
    const megabytes = (route) => Math.round(byRoute[route].retained_bytes / 1e6);
    assert.deepEqual([megabytes("own"), megabytes("other")], [3, 1]);
  });

  test(`the child of a fork in a ${kind} counts none of its parent's requests`, async (t) => {
    const { rows } = await requestsOf(
      t,
      3,
      `${FIBER}
       $waiting = fiber(function () { profiler_begin('waits'); Fiber::suspend(); profiler_end(); });
       fiber(function () {
         profiler_begin('forks');
         $pid = pcntl_fork();
         profiler_end();
         $pid === 0 ? exit : pcntl_waitpid($pid, $status);
       });
       $waiting->resume();`,
      ini,
    );
    assert.deepEqual(rows, ["forks job", "forks job", "waits job"]);
  });
}

test("past 10,000 open requests, the rest are counted as dropped", async (t) => {
  const collector = await startCollector(t);
  const script = `<?php ${FIBER}
    for ($i = 0; $i < 10007; $i++) {
      $fibers[] = fiber(function () { profiler_begin('many', 'GET'); Fiber::suspend(); profiler_end(); });
    }
    foreach ($fibers as $i => $fiber) { $fiber->resume(); $i % 100 || usleep(5000); }`;
  const ini = {
    "profiler.collector": collector.address,
    memory_limit: -1,
    "fiber.stack_size": "64K",
  };
  assert.equal((await php(script, { ini })).stdout, "");
  await until(async () => {
    const [{ requests }] = (await collector.api("/api/routes")).routes;
    const [agent] = (await collector.api("/api/status")).agents;
    assert.equal(requests + agent.dropped, 10_007);
    return requests > 5000 && requests <= 10_000;
  });
});
