// PHP's own tests of signals, processes, streams and time limits must end the same with the
// extension as without it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { fixture, JIT, OPCACHE, run, runPhpt, startCollector, tempDir } from "../support/index.js";

const WHOLE_FOLDERS = ["ext/pcntl/tests", "ext/posix/tests", "ext/standard/tests/streams"];
const SEARCHED_FOLDERS = ["ext/standard/tests", "tests"];
const SERVER_FOLDERS = ["ext/ftp/tests", "sapi/cli/tests"];
const SUBJECTS = String.raw`\b(proc_\w+|popen|shell_exec|exec|passthru|system|set_time_limit)\(|max_execution_time|hard_timeout`;

// They signal made-up process ids and dial made-up addresses, so they get namespaces of their own.
const ISOLATED = {
  launcher: [
    ..."unshare --map-root-user --pid --fork --kill-child --mount-proc --net sh -c".split(" "),
    'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && "$@"; exit',
    "sh",
  ],
  env: { SKIP_ONLINE_TESTS: "1" },
};

const SAMPLING = { "profiler.sample_ms": 0.1 };
const TRACING = { "profiler.enabled": 1 };
const MODES = {
  idle: { engine: OPCACHE },
  "sampling at 0.1 ms": { engine: OPCACHE, ini: SAMPLING },
  "sampling at 0.1 ms with the JIT": { engine: JIT, ini: SAMPLING },
  tracing: { engine: OPCACHE, ini: TRACING },
};

async function copyTests() {
  const cwd = tempDir();
  const folders = [...WHOLE_FOLDERS, ...SEARCHED_FOLDERS, ...SERVER_FOLDERS];
  await run("cp", ["-r", "--parents", ...folders, cwd], { cwd: await fixture("php-source") });
  const list = async (pattern, where) =>
    (await run("grep", ["-rlE", "--include=*.phpt", pattern, ...where], { cwd })).stdout.split(
      "\n",
    );
  const paths = [...(await list("", WHOLE_FOLDERS)), ...(await list(SUBJECTS, SEARCHED_FOLDERS))];
  return [...new Set(paths.filter(Boolean))].map((path) => join(cwd, path));
}

for (const [mode, { engine, ini }] of Object.entries(MODES)) {
  test(`the tests of pcntl, posix, processes, streams and time limits, ${mode}`, async (t) => {
    const collector = ini && (await startCollector(t));
    const recording = ini && { ...ini, "profiler.collector": collector.address };
    const ours = await runPhpt(await copyTests(), {
      ...ISOLATED,
      ini: { ...engine, ...recording },
    });

    const others = [...ours.verdicts.keys()].filter((path) => ours.verdicts.get(path) !== "PASSED");
    const bare = await runPhpt(others, { ...ISOLATED, profiler: false, ini: engine });
    const changed = others.filter((path) => bare.verdicts.get(path) !== ours.verdicts.get(path));
    const passed = ours.verdicts.size - others.length;
    t.diagnostic(`${passed} of ${ours.verdicts.size} pass; ${changed.length} changed`);
    assert.equal(
      changed.length,
      0,
      `changed:\n${changed.join("\n")}\n${ours.output.slice(-20_000)}`,
    );
    assert.ok(passed > 250);
    if (collector)
      assert.ok((await collector.api("/api/status")).received > 250, "nothing recorded");
  });
}
