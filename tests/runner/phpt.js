// Runs the .phpt tests without opcache, with it, and with the JIT, and reports in TAP.
//
// Usage: node tests/runner/phpt.js [--may-skip] [FILE...]
//   --may-skip  this PHP lacks some extensions, so a test need not run in any mode

import { parseArgs } from "node:util";
import { JIT, OPCACHE, phpBuild, root, runPhpt } from "../support/index.js";

const MODES = { plain: {}, opcache: OPCACHE, jit: JIT };

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { "may-skip": { type: "boolean" } },
});
const paths = positionals.length > 0 ? positionals : [`${root}/tests/phpt`];

let number = 0;
function report(passed, text) {
  console.log(`${passed ? "ok" : "not ok"} ${++number} - ${text}`);
  if (!passed) process.exitCode = 1;
}

const hasRun = new Map();
for (const [mode, ini] of Object.entries(MODES)) {
  const { verdicts, output } = await runPhpt(paths, { ini });
  const bad = [...verdicts.values()].some((verdict) => !["PASSED", "SKIPPED"].includes(verdict));
  if (bad || verdicts.size === 0) console.log(output);
  if (verdicts.size === 0) report(false, `no test ran (${mode})`);
  for (const [path, verdict] of verdicts) {
    hasRun.set(path, hasRun.get(path) || verdict !== "SKIPPED");
    if (verdict !== "SKIPPED") report(verdict === "PASSED", `${path} (${mode})`);
  }
}
for (const [path, ran] of hasRun) {
  if (ran) continue;
  if (options["may-skip"]) console.log(`# not run on PHP ${phpBuild().version}: ${path}`);
  else report(false, `${path} is skipped in every mode`);
}
