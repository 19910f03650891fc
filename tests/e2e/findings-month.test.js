// One simulated month. tests/bench/findings.js runs many.

import assert from "node:assert/strict";
import { test } from "node:test";
import { run, testTool } from "../support/index.js";

test("a noisy month has few false findings, and few misses", { timeout: 1_800_000 }, async (t) => {
  const { stdout, stderr } = await run(await testTool("month"), ["101"], { timeoutMs: 900_000 });
  const { harmless, planted, falseFindings, minutesToFind } = JSON.parse(stdout);
  t.diagnostic(`${falseFindings} false, and ${minutesToFind.length} of ${planted} found`);
  assert.deepEqual([harmless, planted], [100, 40]);
  assert.ok(falseFindings <= 1, stderr);
  assert.ok(minutesToFind.length >= 0.95 * planted, stderr);
});
