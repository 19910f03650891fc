// How far tracing bends the picture: each function's share of total time in traces, against its
// share in a long sampled run of the same program, interleaved.
//
//   --programs A,B  of wordpress, mediawiki, php-parser, twig, laravel and composer
//   --build NAME    of agent/builds.js
//   --metric NAME   wall, or cpu on a machine that has other work
//   --seconds N     for each program

import { parseArgs } from "node:util";
import { figure, sleep, startCgi, startCollector, tempFile, withScope } from "../support/index.js";
import { prepareBuild, prepareProgram, REAL_PROGRAMS } from "./agent/builds.js";

const { values: options } = parseArgs({
  options: {
    programs: { type: "string", default: REAL_PROGRAMS.join(",") },
    build: { type: "string", default: "8.4" },
    metric: { type: "string", default: "wall" },
    seconds: { type: "string", default: "20" },
  },
});

const TOP = 20;
const WARM_UP_REQUESTS = 5;

const build = await prepareBuild(options.build);

async function record(scope, { script, uri = "/" }) {
  const collector = await startCollector(scope);
  const settings = { sample: { "profiler.sample_ms": 0.5 }, trace: { "profiler.enabled": 1 } };
  const prepend = tempFile(
    "warm.php",
    "<?php if (isset($_COOKIE['warm'])) profiler_route('warm');",
  );
  const workers = {};
  for (const [kind, ini] of Object.entries(settings)) {
    workers[kind] = await startCgi(scope, {
      ...build,
      profiler: true,
      ini: {
        ...build.ini,
        ...ini,
        "profiler.collector": collector.address,
        auto_prepend_file: prepend,
      },
    });
  }
  for (const worker of Object.values(workers)) {
    for (let i = 0; i < WARM_UP_REQUESTS; i++)
      await worker.request(script, { uri, headers: { cookie: "warm=1" } });
  }
  let traces = 0;
  for (const end = Date.now() + options.seconds * 1000; Date.now() < end; traces++) {
    // Strictly in turns: a worker that ran twice in a row would have warmer caches.
    await workers.sample.request(script, { uri });
    await workers.trace.request(script, { uri });
  }
  await sleep(1000);
  const ofKind = (kind) => ({ kind, "route!": "warm" });
  const functionsOf = (selection) =>
    collector.api("/api/functions", { ...selection, metric: options.metric });
  const each = [];
  for (const { id } of await collector.profiles(traces, { ...ofKind("trace"), limit: traces })) {
    each.push(await functionsOf({ id }));
  }
  const sampled = await functionsOf(ofKind("sample"));
  return { sampled, traced: addUp(each) };
}

/** A collector prunes a merge of so many traces, so they are read one by one. */
function addUp(answers) {
  const sum = answers.reduce((all, answer) => all + answer.sum, 0);
  const byId = new Map();
  for (const { id, name, self, total } of answers.flatMap(({ functions }) => functions)) {
    const known = byId.get(id) ?? { self: 0, total: 0 };
    byId.set(id, { id, name, self: known.self + self, total: known.total + total });
  }
  const functions = [...byId.values()].map((row) => ({
    ...row,
    share: row.self / sum,
    total_share: row.total / sum,
  }));
  return { sum, requests: answers.length, functions };
}

function worstGap({ sampled, traced }, field) {
  const key = field === "total_share" ? "total" : "self";
  const top = ({ functions }) => [...functions].sort((a, b) => b[key] - a[key]).slice(0, TOP);
  const shareIn = ({ functions }, id) => 100 * (functions.find((f) => f.id === id)?.[field] ?? 0);
  return [...top(sampled), ...top(traced)]
    .map(({ id, name }) => ({
      name,
      inSamples: shareIn(sampled, id),
      inTraces: shareIn(traced, id),
    }))
    .map((row) => ({ ...row, gap: Math.abs(row.inTraces - row.inSamples) }))
    .reduce((worst, row) => (row.gap > worst.gap ? row : worst));
}

for (const program of options.programs.split(",")) {
  await withScope(async (scope) => {
    const runs = await record(scope, await prepareProgram(scope, program));
    const meanUs = ({ sum, requests }) => sum / requests;
    const value = 100 * (meanUs(runs.traced) / meanUs(runs.sampled) - 1);
    figure({ name: `${program}, a trace's time over a sample's`, value, unit: "%" });
    for (const [field, time, atMost] of [
      ["total_share", "total", 3],
      ["share", "self", undefined],
    ]) {
      const { name, gap, inSamples, inTraces } = worstGap(runs, field);
      const note = `${name}: ${inTraces.toFixed(1)}% traced, ${inSamples.toFixed(1)}% sampled`;
      figure({
        name: `${program}, worst gap in top ${time} shares`,
        value: gap,
        unit: "points",
        atMost,
        note,
      });
    }
  });
}
