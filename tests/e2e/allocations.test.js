// Tracing allocates nothing while the script runs. Valgrind lists each malloc and each system
// call, and with USE_ZEND_ALLOC=0 PHP's own allocations are mallocs too.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { fleetprof, OPCACHE, phpArgs, phpBuild, run, tempDir } from "../support/index.js";

const SCRIPT = `<?php
  class Shape { function __call($name, $list) { return $name; } function __destruct() {} }
  function items() { yield 1; yield from (function () { yield 2; })(); }
  function fail($n) { $n > 0 ? fail($n - 1) : throw new Exception; }
  function spread($n) { if ($n > 0) { spread($n - 1); (fn() => spread($n - 1))(); } }
  function mark($word) { fwrite(STDERR, "$word\\n"); }
  mark('START');
  spread(12);
  foreach (items() as $item) (new Shape)->area();
  try { fail(5); } catch (Exception) {}
  for ($i = 0; $i < 50; $i++) eval("(new class { function run$i() { usleep(1); } })->run$i();");
  $fiber = new Fiber(fn() => Fiber::suspend());
  $fiber->start();
  $fiber->resume();
  gc_collect_cycles();
  mark('END');`;

const JIT_OFF = { ...OPCACHE, "opcache.jit": "off", "opcache.jit_buffer_size": "4M" };

async function allocationsIn(script, ini) {
  const watch = ["--trace-malloc=yes", "--trace-syscalls=yes", "--undef-value-errors=no"];
  const { stderr } = await run(
    "valgrind",
    [...watch, phpBuild().cli, ...phpArgs({ ini }), script],
    {
      env: { USE_ZEND_ALLOC: "0" },
      timeoutMs: 300_000,
    },
  );
  const whileRunning = stderr.slice(stderr.indexOf("START\n"), stderr.indexOf("END\n"));
  return whileRunning.match(/\b(malloc|calloc|realloc|memalign|sys_mmap|sys_brk) ?\(/g).length;
}

for (const [engine, ini] of Object.entries({ "no opcache": {}, opcache: JIT_OFF })) {
  test(`a script allocates no more when it is traced with ${engine}`, async (t) => {
    const script = join(tempDir({ "app.php": SCRIPT }), "app.php");
    const output = `${script}.fprof`;
    const [idle, traced] = await Promise.all([
      allocationsIn(script, { ...ini, "profiler.enabled": 0, "profiler.output": output }),
      allocationsIn(script, { ...ini, "profiler.enabled": 1, "profiler.output": output }),
    ]);

    t.diagnostic(`${idle} allocations idle, ${traced} traced`);
    assert.ok(idle > 4000, "the script's own allocations are seen");
    assert.equal(traced, idle);
    const { functions } = JSON.parse((await fleetprof(["top", "--json", output])).stdout);
    assert.equal(functions.find(({ name }) => name === "spread").calls, 8191);
  });
}
