// Scripts that run for long: jobs, and reports on the way.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  JIT,
  php,
  phpArgs,
  phpBuild,
  start,
  startCgi,
  startCollector,
  tempFile,
  until,
} from "../support/index.js";

const byRoute = (profiles) => Object.fromEntries(profiles.map((one) => [one.route, one]));

test("profiler_begin() and profiler_end() delimit jobs, with their own time and memory", async (t) => {
  const collector = await startCollector(t);
  const script = `<?php
    $size = 1000000 * $argc;
    $boot = str_repeat('x', 20 * $size); unset($boot);
    profiler_begin('borrow'); $lent = str_repeat('x', 8 * $size); unset($lent); profiler_end();
    usleep(700000);
    profiler_begin('keep'); profiler_label('queue', 'mail'); $kept = str_repeat('x', $size);
    profiler_begin('last');
    echo memory_get_peak_usage() > 20 * $size ? 'the peak is as without us' : 'the peak is lost';`;
  const env = { USE_ZEND_ALLOC: "1" };
  const { stdout } = await php(script, { ini: { "profiler.collector": collector.address }, env });
  const jobs = byRoute(await collector.profiles(3));

  assert.equal(stdout, "the peak is as without us");
  assert.deepEqual(Object.keys(jobs).sort(), ["borrow", "keep", "last"]);
  assert.ok(jobs.borrow.peak_bytes > 8e6 && jobs.borrow.peak_bytes < 12e6);
  assert.ok(Math.abs(jobs.borrow.retained_bytes) < 1e4);
  assert.ok(jobs.keep.retained_bytes >= 1e6 && jobs.keep.peak_bytes < 5e6);
  assert.ok(jobs.borrow.wall_us + jobs.keep.wall_us < 700_000, "the wait is not counted");
  assert.deepEqual([jobs.keep.labels.type, jobs.keep.labels.queue], ["job", "mail"]);
  assert.equal(jobs.last.labels.queue, undefined);
});

const WORKER = `<?php
  namespace App;
  abstract class Job { function run() { $this->work(); } }
  class Mail extends Job { function work() { usleep(30000); tidy(); } }
  class Broken extends Job { function work() { throw new \\Exception; } }
  function tidy() { $GLOBALS['n'] = 1; }
  function down($n) { return $n === 0 ? 0 : down($n - 1) + 1; }
  foreach ([new Mail, new Broken, new Mail] as $job) {
    try { $job->run(); } catch (\\Exception) {}
  }
  echo down(200000);
  tidy();`;

for (const [engine, settings] of Object.entries({ "no opcache": {}, "the JIT": JIT })) {
  for (const kind of ["sample", "trace"]) {
    test(`profiler.jobs makes a ${kind} of each call, with ${engine}`, async (t) => {
      const collector = await startCollector(t);
      const ini = {
        ...settings,
        "profiler.collector": collector.address,
        "profiler.enabled": kind === "trace",
        "profiler.sample_ms": 1,
        "profiler.jobs": "app\\job::RUN, \\App\\tidy",
      };
      assert.equal((await php(WORKER, { ini })).stdout, "200000");
      const jobs = await collector.profiles(4);

      assert.deepEqual(jobs.map((job) => `${job.route} ${job.kind} ${job.failed}`).sort(), [
        `App\\Broken::run ${kind} true`,
        `App\\Mail::run ${kind} false`,
        `App\\Mail::run ${kind} false`,
        `App\\tidy ${kind} false`,
      ]);
      const { functions } = await collector.api("/api/functions", { route: "App\\Mail::run" });
      const run = functions.find(({ name }) => name === "App\\Job::run");
      assert.ok(run.total_us > 40_000);
      assert.equal(run.calls, kind === "trace" ? 2 : null);
    });
  }
}

async function checkDaemon(t) {
  const collector = await startCollector(t);
  const stopFile = tempFile("run", "");
  const script = tempFile(
    "daemon.php",
    `<?php function serve() { usleep(20000); clearstatcache(); }
     while (file_exists('${stopFile}')) serve();`,
  );
  const args = phpArgs({ ini: { "profiler.collector": collector.address } });
  const daemon = start(t, phpBuild().cli, [...args, script]);
  const functions = () => collector.api("/api/functions");
  const early = await until(async () => (await functions()).sum > 0 && functions(), {
    timeoutMs: 60_000,
  });
  assert.ok(early.sum > 9e6);

  await php(`<?php unlink('${stopFile}');`);
  await daemon.exited;
  const [profile] = await collector.profiles(1);
  const whole = await functions();
  assert.equal(whole.requests, 1);
  assert.ok(Math.abs(whole.sum - profile.response_us) < 50_000, "the parts add up");
}

async function checkLongWait(t) {
  const collector = await startCollector(t);
  const script = "<?php function job() { usleep(1000); } usleep(10200000); job();";
  await php(script, { ini: { "profiler.collector": collector.address, "profiler.jobs": "job" } });
  await collector.profiles(1);
  const { routes } = await collector.api("/api/routes");
  assert.deepEqual(
    routes.map(({ route }) => route),
    ["job"],
  );
}

test("a script that runs for over ten seconds", { concurrency: true }, (t) =>
  Promise.all([
    t.test("reports as it goes, and is one request in the end", checkDaemon),
    t.test("reports nothing while it waits for its first job", checkLongWait),
  ]),
);

test("a job that is begun after the request has ended is ignored", async (t) => {
  const collector = await startCollector(t);
  const ini = {
    "profiler.collector": collector.address,
    "profiler.trace_one_in": 1,
    "profiler.allocations": 1,
  };
  const worker = await startCgi(t, { ini });
  const script = tempFile(
    "index.php",
    `<?php
    class Log {
      public $context;
      function stream_open() { return true; }
      function stream_close() { profiler_begin('late'); }
    }
    stream_wrapper_register('log', 'Log');
    $log = fopen('log://', 'w');
    echo intdiv(memory_get_usage(), 4000000);
    // Only the end of the request frees this.
    gc_disable();
    $cycle = [str_repeat('x', 4000000 + count($_GET)), &$cycle];`,
  );
  for (let i = 0; i < 3; i++) assert.equal((await worker.request(script)).body, "0");
  for (const { id, route } of await collector.profiles(3)) {
    const { functions } = await collector.api("/api/functions", { id });
    assert.deepEqual([route, functions.find(({ name }) => name === "fopen").calls], ["/", 1]);
  }
});

test("a SoapFault that is caught is no failure", async (t) => {
  const collector = await startCollector(t);
  const script = `<?php
    function connect(bool $throws) { new SoapClient(__FILE__, ['exceptions' => $throws]); }
    profiler_begin('caught');
    try { connect(true); } catch (SoapFault) {}
    profiler_begin('fatal');
    connect(false);`;
  const ini = { "profiler.collector": collector.address };
  await php(script, { ini, extensions: ["soap"], check: false });
  const jobs = byRoute(await collector.profiles(2));
  assert.deepEqual([jobs.caught.failed, jobs.fatal.failed], [false, true]);
});
