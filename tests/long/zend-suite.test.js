// PHP's own tests of its engine must end the same with the extension as without it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { fixture, JIT, OPCACHE, run, runPhpt, startCollector, tempDir } from "../support/index.js";

const TRACING = { "profiler.enabled": 1 };

const MODES = {
  idle: { engine: OPCACHE },
  "sampling at 0.1 ms": { engine: OPCACHE, ini: { "profiler.sample_ms": 0.1 }, ships: true },
  "tracing with swapped hooks": { engine: {}, ini: TRACING, ships: true },
  "tracing with swapped hooks and opcache": { engine: OPCACHE, ini: TRACING, ships: true },
  "tracing with the observer and the JIT": { engine: JIT, ini: TRACING, ships: true },
};

for (const [mode, { engine, ini, ships }] of Object.entries(MODES)) {
  test(`Zend/tests, ${mode}`, async (t) => {
    const source = await fixture("php-source");
    const copy = tempDir();
    await run("cp", ["-r", "--parents", "Zend/tests", "tests", copy], { cwd: source });
    const collector = ships && (await startCollector(t));
    const ours = await runPhpt([join(copy, "Zend/tests")], {
      usual: false,
      ini: { ...engine, ...ini, ...(ships && { "profiler.collector": collector.address }) },
    });

    const others = [...ours.verdicts.keys()].filter((path) => ours.verdicts.get(path) !== "PASSED");
    const bare = await runPhpt(others, { profiler: false, usual: false, ini: engine });
    const changed = others.filter((path) => bare.verdicts.get(path) !== ours.verdicts.get(path));
    const passed = ours.verdicts.size - others.length;
    t.diagnostic(`${passed} of ${ours.verdicts.size} pass; ${changed.length} changed`);
    assert.equal(changed.length, 0, `changed:\n${changed.join("\n")}\n${ours.output}`);
    assert.ok(passed > 3900);
    if (ships) assert.ok((await collector.api("/api/status")).received > 3900, "nothing recorded");
  });
}
