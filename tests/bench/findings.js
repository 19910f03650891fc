// Findings: how often they are wrong in simulated months, and what looking for them costs on the
// day of store.js. Making that day takes about a quarter of an hour and 12 GB in the temporary folder.
//
// Options:
//   --seed N      of the first month (2001)
//   --months N    how many (10)
//   --hours N     make only the day's last hours, at the same rate
//   --minutes N   of the day's end, that are watched (120)
//   months, cost  run only these parts

import { join } from "node:path";
import { parseArgs } from "node:util";
import {
  figure,
  mean,
  median,
  recordTraffic,
  run,
  startCollector,
  startWordpress,
  tempDir,
  testTool,
  withScope,
} from "../support/index.js";

const { values, positionals } = parseArgs({
  options: Object.fromEntries(
    ["seed", "months", "hours", "minutes"].map((name) => [name, { type: "string" }]),
  ),
  allowPositionals: true,
});
const HOUR_MS = 3_600_000;

async function months() {
  const program = await testTool("month");
  const results = [];
  for (let month = 0; month < Number(values.months ?? 10); month++) {
    const seed = String(Number(values.seed ?? 2001) + month);
    results.push(JSON.parse((await run(program, [seed], { timeoutMs: HOUR_MS })).stdout));
  }
  const wrong = results.map((result) => result.falseFindings);
  const found = results.map((result) => (100 * result.minutesToFind.length) / result.planted);
  figure({ name: "false findings in a month", value: mean(wrong), atMost: 1, note: wrong.join() });
  figure({
    name: "5% regressions of busy routes that are found",
    value: mean(found),
    unit: "%",
    atLeast: 95,
    note: found.join(),
  });
  const minutes = results.flatMap((result) => result.minutesToFind);
  figure({ name: "the median time to find one", value: median(minutes), unit: "min" });
}

async function cost(scope) {
  const [hours, minutes] = [Number(values.hours ?? 24), Number(values.minutes ?? 120)];
  const site = await startWordpress(scope);
  const options = { ini: { "profiler.enabled": true }, uris: site.paths };
  const db = join(tempDir(), "day.db");
  const endS = 60 * Math.floor(Date.now() / 60_000);
  const numbers = [Math.round((1e7 * hours) / 24), endS, hours, minutes].map(String);
  const args = [db, await recordTraffic(site.script, 24, options), ...numbers];
  const { stdout } = await run(await testTool("history"), args, { timeoutMs: 3 * HOUR_MS });
  const collector = await startCollector(scope, { db: `${db}.findings` });
  const { findings } = await collector.api("/api/findings", { state: "all" });
  figure({
    name: "looking for findings, as a share of a core",
    value: (100 * Number(stdout)) / (60 * minutes),
    unit: "%",
    atMost: 2,
    note: `raised: ${findings.map(({ kind }) => kind).join() || "nothing"}`,
  });
}

for (const [name, part] of Object.entries({ months, cost })) {
  if (positionals.length === 0 || positionals.includes(name)) await withScope(part);
}
