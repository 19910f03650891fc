// How far tracing bends the picture: each function's share of total time in traces, against its
// share in a long sampled run of the same program, interleaved.
//
//   --programs A,B  of wordpress, php-parser, twig, laravel and composer
//   --seconds N     for each program

import { parseArgs } from "node:util";
import {
  figure,
  sleep,
  startCgi,
  startCollector,
  startWordpress,
  tempFile,
  until,
  withScope,
  workload,
} from "../support/index.js";

const { values: options } = parseArgs({
  options: {
    programs: { type: "string", default: "wordpress,php-parser,twig,laravel,composer" },
    seconds: { type: "string", default: "20" },
  },
});

const TOP = 20;
const WARM_UP_REQUESTS = 5;
const SAMPLED_PER_TRACE = 4;

async function record(scope, script) {
  const collector = await startCollector(scope);
  const settings = { sample: { "profiler.sample_ms": 0.5 }, trace: { "profiler.enabled": 1 } };
  const prepend = tempFile("warm.php", "<?php if (isset($_GET['warm'])) profiler_route('warm');");
  const workers = {};
  for (const [kind, ini] of Object.entries(settings)) {
    workers[kind] = await startCgi(scope, {
      ini: { ...ini, "profiler.collector": collector.address, auto_prepend_file: prepend },
    });
  }
  for (const worker of Object.values(workers)) {
    for (let i = 0; i < WARM_UP_REQUESTS; i++) await worker.request(script, { uri: "/?warm" });
  }
  let traces = 0;
  for (const end = Date.now() + options.seconds * 1000; Date.now() < end; traces++) {
    for (let i = 0; i < SAMPLED_PER_TRACE; i++) await workers.sample.request(script);
    await workers.trace.request(script);
  }
  await sleep(1000);
  const functionsOf = (kind) => collector.api("/api/functions", { kind, "route!": "warm" });
  await until(async () => (await functionsOf("trace")).requests === traces);
  return { sampled: await functionsOf("sample"), traced: await functionsOf("trace") };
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
    const script =
      program === "wordpress" ? (await startWordpress(scope)).script : workload(program);
    const runs = await record(scope, script);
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
