// Run by the php-zts stage of tools/test, with FP_AGENT_BUILD naming a thread-safe build.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import {
  fixture,
  phpArgs,
  run,
  startCollector,
  tempDir,
  tempFile,
  until,
} from "../../support/index.js";

const [THREADS, REQUESTS_EACH] = [8, 40];
const REQUESTS = THREADS * REQUESTS_EACH;

const SCRIPT = `<?php
  profiler_route('threaded');
  function leaf($n) { return md5((string) $n); }
  function numbers() { for ($i = 0; $i < 500; $i++) yield leaf($i); }
  function nap() { usleep(5000); }
  $fiber = new Fiber(function () { Fiber::suspend(); nap(); });
  $fiber->start();
  foreach (numbers() as $_);
  $fiber->resume();
  echo '.';`;

const DEEP = `<?php
  ob_start();
  (new ReflectionExtension('profiler'))->info();
  preg_match('/Call hooks => (\\w+)/', strip_tags(str_replace('</td>', '=> ', ob_get_clean())), $hooks);
  function down($n, $last) { return $n === 0 ? $last() : 1 + down($n - 1, $last); }
  $fiber = new Fiber(fn () => $GLOBALS['depth'] = down(100000, fn () => Fiber::suspend()));
  $fiber->start();
  $failure = new Exception;
  try { down(200000, fn () => throw $failure); } catch (Exception) { $fiber->resume(1); }
  echo $depth . ' ' . down(200000, fn () => 0) . " $hooks[1];";
  down(200000, fn () => exit);`;

async function runThreads(script, ini, threads, requestsEach) {
  const prefix = await fixture("php-zts");
  const host = join(tempDir(), "host");
  const includes = (await run(`${prefix}/bin/php-config`, ["--includes"])).stdout.trim().split(" ");
  const source = fileURLToPath(new URL("host.c", import.meta.url));
  const library = [`-L${prefix}/lib`, `-Wl,-rpath,${prefix}/lib`, "-lphp", "-pthread"];
  await run("cc", ["-D_GNU_SOURCE", ...includes, source, ...library, "-o", host]);

  const iniFile = phpArgs({ ini }).at(-1);
  return (await run(host, [iniFile, tempFile("a.php", script), threads, requestsEach])).stdout;
}

async function serve(t, kind, ini) {
  const collector = await startCollector(t);
  const settings = { ...ini, "profiler.collector": collector.address };
  assert.equal(await runThreads(SCRIPT, settings, THREADS, REQUESTS_EACH), ".".repeat(REQUESTS));
  const { functions } = await until(async () => {
    const answer = await collector.api("/api/functions", { route: "threaded", kind });
    assert.equal(answer.requests, REQUESTS);
    return answer;
  });
  return Object.fromEntries(functions.map((row) => [row.name, row]));
}

test("eight PHP threads trace at once, and no call is lost or mixed up", async (t) => {
  const { leaf, numbers, nap } = await serve(t, "trace", { "profiler.enabled": 1 });
  assert.deepEqual([leaf.calls, numbers.calls, nap.calls], [500 * REQUESTS, REQUESTS, REQUESTS]);
});

test("eight PHP threads are each sampled", async (t) => {
  const { nap } = await serve(t, "sample", { "profiler.sample_ms": 0.5 });
  assert.ok(nap.total_us > 0.7 * 5000 * REQUESTS, `${nap.total_us} µs`);
});

test("threads get call hooks only if asked, and recurse as deep as without them", async () => {
  for (const [hooks, ini] of [
    ["none", {}],
    ["permanent", { "profiler.tracing": 1 }],
    ["permanent", { "profiler.enabled": 1, "profiler.output": "/dev/null" }],
  ]) {
    assert.equal(await runThreads(DEEP, ini, 2, 2), `100001 200000 ${hooks};`.repeat(4));
  }
});

test("each thread's blocked request is listed, and counted when the process is killed", async (t) => {
  const collector = await startCollector(t);
  const script = "<?php profiler_route('stuck'); function stuck() { sleep(60); } stuck();";
  const ini = { "profiler.collector": collector.address };
  const killed = assert.rejects(runThreads(script, ini, THREADS, 2));
  const { groups, running } = await until(async () => {
    const answer = await collector.api("/api/running", { route: "stuck" });
    return answer.running_count === THREADS && answer;
  });
  process.kill(running[0].pid, "SIGKILL");
  await killed;

  assert.deepEqual([groups[0].count, groups[0].stack.at(-1).name], [THREADS, "sleep"]);
  const [route] = await until(async () => {
    const { routes } = await collector.api("/api/routes", { route: "stuck" });
    return routes[0]?.requests >= THREADS && routes;
  });
  assert.deepEqual([route.route, route.requests, route.errors], ["stuck", THREADS, THREADS]);
});
