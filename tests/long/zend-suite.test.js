// PHP's own tests of its engine must end the same with the extension as without it.
// FP_AGENT_BUILD chooses the PHP: the system's, or 8.4.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  fixture,
  OPCACHE,
  phpBuild,
  run,
  runPhpt,
  startCollector,
  tempDir,
  tempFile,
} from "../support/index.js";

// A write to shared code is then a crash.
const SHARED = { ...OPCACHE, "opcache.protect_memory": 1, "opcache.jit_buffer_size": "16M" };
// The tests are short, so the tracing JIT must start at once.
const EAGER = { "opcache.jit_hot_func": 1, "opcache.jit_hot_loop": 1, "opcache.jit_hot_return": 1 };

const ENGINES = {
  "the JIT off": { ...SHARED, "opcache.jit": "off" },
  "the tracing JIT": { ...SHARED, ...EAGER, "opcache.jit": "tracing" },
  "the function JIT": { ...SHARED, "opcache.jit": "function" },
};
const MODES = {
  idle: undefined,
  sampled: { "profiler.sample_ms": 0.1 },
  traced: { "profiler.enabled": 1 },
};

async function compare(t, engine, ini, append) {
  const is84 = Math.floor(phpBuild().version / 100) === 804;
  const source = await fixture(is84 ? "php-8.4-source" : "php-source");
  const copy = tempDir();
  await run("cp", ["-r", "--parents", "Zend/tests", "tests", copy], { cwd: source });
  const collector = ini && (await startCollector(t));
  const ours = await runPhpt([join(copy, "Zend/tests")], {
    usual: false,
    append,
    ini: { ...engine, ...ini, ...(ini && { "profiler.collector": collector.address }) },
  });

  const others = [...ours.verdicts.keys()].filter((path) => ours.verdicts.get(path) !== "PASSED");
  const bare = await runPhpt(others, { profiler: false, usual: false, append, ini: engine });
  const changed = others.filter((path) => bare.verdicts.get(path) !== ours.verdicts.get(path));
  const passed = ours.verdicts.size - others.length;
  t.diagnostic(`${passed} of ${ours.verdicts.size} pass; ${changed.length} changed`);
  assert.equal(changed.length, 0, `changed:\n${changed.join("\n")}\n${ours.output}`);
  assert.ok(passed > 3900);
  if (ini) assert.ok((await collector.api("/api/status")).received > 3900, "nothing recorded");
}

for (const [mode, ini] of Object.entries(MODES)) {
  for (const [name, engine] of Object.entries(ENGINES)) {
    test(`Zend/tests, ${mode}, with ${name}`, (t) => compare(t, engine, ini));
  }
}
test("Zend/tests, with heap snapshots as each script grows and at its end", (t) =>
  compare(
    t,
    {},
    { "profiler.snapshot_peak": 1 },
    tempFile("snapshot.php", "<?php extension_loaded('profiler') && profiler_snapshot();"),
  ));
test("Zend/tests, traced, with no opcache", (t) => compare(t, {}, MODES.traced));
