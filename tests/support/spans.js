// Runs scripts and reads their spans. What must never be sent holds the word SECRET, or 31337.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "./paths.js";
import { JIT, OPCACHE, php } from "./php.js";
import { run } from "./process.js";

export const MODES = {
  sampled: OPCACHE,
  traced: { ...OPCACHE, "profiler.enabled": 1 },
  "sampled, JIT": { ...JIT, "opcache.jit": "function" },
  "traced, JIT": { ...JIT, "opcache.jit": "function", "profiler.enabled": 1 },
};

export const find = (spans, text) => spans.find((span) => span.text === text);

/** How often each text ran, whatever its caller. */
export function counts(spans) {
  const sums = {};
  for (const { text, count } of spans) sums[text] = (sums[text] ?? 0) + count;
  return sums;
}

/** The repeats of each N+1. */
export const flagged = (spans) =>
  Object.fromEntries(spans.filter((s) => s.n_plus_one).map((s) => [s.text, s.most_in_request]));

export function spanRecorder(collector) {
  let runs = 0;

  async function spansOf(selection, requests = 1) {
    await collector.profiles(requests, selection);
    return (await collector.api("/api/spans", { ...selection, limit: 10000 })).spans;
  }

  /** Runs a script, and returns its spans. All that the collector got is also searched, byte for byte. */
  async function record(script, { ini, requests, ...options } = {}) {
    const app = `run${++runs}`;
    const file = join(tempDir(), "sent.fprof");
    const own = { "profiler.collector": collector.address, "profiler.app": app };
    const { stdout } = await php(script, { ...options, ini: { ...own, ...ini } });
    assert.doesNotMatch(stdout, /Warning|Fatal/);
    const spans = await spansOf({ app }, requests);
    await collector.cli(["export", `app=${app}`, "--format", "fprof", "-o", file]);
    const batch = readFileSync(file);
    writeFileSync(file, batch.subarray(batch.indexOf(Buffer.from("28b52ffd", "hex"))));
    const { stdout: bytes } = await run("zstd", ["-dcf", file], { check: false });
    assert.match(bytes, /\{main\}/);
    assert.doesNotMatch(bytes, /SECRET|31337/i);
    return spans;
  }

  /**
   * In each mode, the script gives exactly the `expected` counts of that `kind` and those
   * `connections`. Each text of `slow` takes 20 ms, and the N+1s are the `repeats`, if given.
   */
  async function checkModes(t, source, options) {
    const { kind, expected, connections = {}, slow = [], repeats, ...rest } = options;
    for (const [mode, ini] of Object.entries(MODES)) {
      await t.test(mode, async () => {
        const spans = await record(`<?php ${source}`, { ...rest, ini: { ...ini, ...rest.ini } });
        const ofKind = (name) => counts(spans.filter((span) => span.kind === name));
        assert.deepEqual(counts(spans), { ...expected, ...connections });
        assert.deepEqual([ofKind(kind), ofKind("connect")], [expected, connections]);
        for (const text of [slow].flat()) {
          assert.ok(find(spans, text).total_us >= 19_000, JSON.stringify(find(spans, text)));
        }
        if (repeats) assert.deepEqual(flagged(spans), repeats);
      });
    }
  }

  return { spansOf, record, checkModes };
}
