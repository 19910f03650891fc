// The helper thread reads stacks while requests come and go, under the sanitizers. The extension
// is built to look a thousand times as often as usual, so that looks cross with everything else.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  counted,
  deliveryStats,
  php,
  root,
  run,
  startCollector,
  startFpm,
  tempDir,
  tempFile,
} from "../support/index.js";

const REQUESTS = 4000;

// Everything on this stack is freed as soon as its wait ends.
const PAGE = `<?php
  mt_srand((int) $_GET['seed']);
  function pause() { usleep(mt_rand(0, 9) === 0 ? mt_rand(0, 15000) : mt_rand(0, 500)); }
  class Magic { function __call($name, $_) { pause(); } function __destruct() { pause(); } }
  function down($depth, $last) { $depth > 0 ? down($depth - 1, $last) : $last(); }
  $db = new PDO('sqlite::memory:');
  $db->sqliteCreateFunction('pause', fn () => pause());
  $steps = [
    fn () => eval('(new class { function run() { pause(); } })->run();'),
    fn () => (new Fiber(fn () => down(20, pause(...))))->start(),
    fn () => iterator_to_array((function () { yield pause(); yield from [pause()]; })()),
    fn () => (new Magic)->{'name' . mt_rand()}(...)(),
    fn () => (fn () => pause())->__invoke(),
    fn () => down(3000, 'pause'),
    fn () => $db->query('SELECT pause(), length(randomblob(' . mt_rand(1, 200000) . '))'),
    fn () => profiler_label('step', (string) mt_rand(0, 9)) . profiler_route('stress'),
    fn () => include __DIR__ . '/part.php',
  ];
  for ($i = mt_rand(0, 4); $i > 0; $i--) $steps[mt_rand(0, count($steps) - 1)]();
  echo 'ok';
  if (mt_rand(0, 20) === 0) down(5, fn () => exit);`;

async function prepare(sanitizer, library) {
  const build = join(root, `build/stress-${sanitizer}`);
  await run(
    join(root, "tools/build"),
    [
      build,
      "-Dserver=disabled",
      "-Doptimization=1",
      "-Db_lundef=false",
      `-Db_sanitize=${sanitizer}`,
      "-Dc_args=-DFP_RUNNING_LISTED_NS=1000000ULL",
    ],
    { timeoutMs: 900_000 },
  );
  const [folder, logs] = [tempDir(), tempDir()];
  const includes = (await run("php-config", ["--includes"])).stdout.trim().split(" ");
  const compile = async (source) => {
    const output = join(folder, `${source.replace(/\W/g, "-")}.so`);
    await run("cc", [
      "-shared",
      "-fPIC",
      "-D_GNU_SOURCE",
      ...includes,
      join(root, "tests/programs", source),
      "-o",
      output,
    ]);
    return output;
  };
  const runtime = (await run("cc", [`-print-file-name=${library}`])).stdout.trim();
  const options = `log_path=${logs}/report:detect_leaks=0:verify_asan_link_order=0`;
  return {
    build,
    env: {
      LD_PRELOAD: `${await compile("asan/dlopen.c")} ${runtime}`,
      USE_ZEND_ALLOC: "0",
      ASAN_OPTIONS: options,
      TSAN_OPTIONS: options,
    },
    scrambler: await compile("stale-frames/scramble.c"),
    reports: () =>
      readdirSync(logs)
        .map((name) => readFileSync(join(logs, name), "utf8"))
        .join(""),
  };
}

for (const [sanitizer, library] of Object.entries({
  address: "libasan.so",
  thread: "libtsan.so",
})) {
  test(`under the ${sanitizer} sanitizer`, async (t) => {
    const { build, env, scrambler, reports } = await prepare(sanitizer, library);

    await t.test("requests come and go while their stacks are read", async (t) => {
      const collector = await startCollector(t);
      const ini = {
        "profiler.collector": collector.address,
        "profiler.sample_ms": 0.2,
        "profiler.trace_one_in": 10,
        "opcache.enable": 0,
      };
      const pool = { "pm.max_requests": 500 };
      const fpm = await startFpm(t, { build, env, ini, pool, workers: 2 });
      const page = join(tempDir({ "index.php": PAGE, "part.php": "<?php pause();" }), "index.php");
      let [sent, blocked] = [0, 0];
      const visitor = async () => {
        while (sent < REQUESTS) {
          const { body } = await fpm.request(page, { uri: `/?seed=${sent++}` });
          assert.equal(body, "ok", reports());
        }
      };
      const watcher = async () => {
        while (sent < REQUESTS) {
          const { running } = await collector.api("/api/running");
          blocked += running.filter(
            (row) => row.blocked && row.stack.at(-1).name === "usleep",
          ).length;
        }
      };
      await Promise.all([visitor(), visitor(), watcher()]).catch(async (error) => {
        sent = REQUESTS;
        await fpm.stop();
        assert.fail(`${error.message}\n${fpm.log()}\n${reports()}`);
      });

      const status = await deliveryStats(collector, (now) => now.sent === REQUESTS);
      t.diagnostic(`${blocked} blocked stacks were seen`);
      assert.equal(reports(), "");
      assert.ok(blocked > 100);
      assert.deepEqual(
        [status.rejected, status.dropped, await counted(collector)],
        [0, 0, REQUESTS],
      );
      assert.equal(await counted(collector, { failed: 1 }), 0);
    });

    await t.test("a stack full of wrong pointers is survived", async (t) => {
      const collector = await startCollector(t);
      const script = tempFile(
        "stale.php",
        `<?php function block($library) { $library->scramble(10000); }
         block(FFI::cdef('void scramble(int rounds);', $argv[1])); echo 'alive';`,
      );
      const ini = { "profiler.collector": collector.address };
      const { stdout } = await php(script, {
        build,
        env,
        ini,
        extensions: ["ffi"],
        args: [scrambler],
      });
      assert.deepEqual([stdout, reports()], ["alive", ""]);
      assert.equal((await deliveryStats(collector, ({ received }) => received === 1)).rejected, 0);
    });
  });
}
