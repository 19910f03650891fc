// How many requests a collector takes in for each second of CPU that it uses, in all its threads.
// The load is real WordPress profiles, spread over 200 routes and 50 hosts, through the socket.
//
// Options: the names of the loads to run, of `ten`, `one` and `traces`.

import { readFileSync } from "node:fs";
import {
  counted,
  deliveryStats,
  figure,
  processFigure,
  recordTraffic,
  sleep,
  startCollector,
  startSwarm,
  startWordpress,
  withScope,
} from "../support/index.js";

const LOADS = {
  ten: { name: "sampled, batches of ten", inBatch: 10, requests: 300_000, atLeast: 50_000 },
  one: { name: "sampled, batches of one", inBatch: 1, requests: 150_000, atLeast: 20_000 },
  traces: { name: "WordPress traces", inBatch: 1, requests: 3000, atLeast: 500, traced: true },
};

function cpuSeconds(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) / 100;
}

/** The collector's CPU time once it has stopped working. */
async function settledCpuSeconds(pid) {
  for (let before = -1; ; await sleep(1500)) {
    const now = cpuSeconds(pid);
    if (now - before < 0.03) return now;
    before = now;
  }
}

async function measure(scope, recording, { name, inBatch, requests, atLeast }) {
  const collector = await startCollector(scope);
  const swarm = await startSwarm(scope, collector, recording, { workers: 200, inBatch, requests });
  const began = performance.now();
  await swarm.exited;
  await deliveryStats(collector, ({ received }) => received === requests);
  const seconds = (performance.now() - began) / 1000;
  const value = requests / (await settledCpuSeconds(collector.child.pid));
  const peakMb = processFigure(collector.child.pid, "VmHWM") / 1024;
  if ((await counted(collector)) !== requests) throw new Error(`${name}: requests were lost`);
  const note = `${Math.round(requests / seconds)} a second by the clock`;
  figure({ name: `ingest: ${name}`, value, unit: "/CPU s", atLeast, note });
  figure({ name: `ingest: ${name}, peak memory`, value: peakMb, unit: "MB", atMost: 256 });
}

await withScope(async (scope) => {
  const { script, paths } = await startWordpress(scope);
  const chosen = process.argv.slice(2);
  const recordings = {};
  for (const load of (chosen.length > 0 ? chosen : Object.keys(LOADS)).map((key) => LOADS[key])) {
    const { traced = false } = load;
    const options = { ini: { "profiler.enabled": traced }, uris: paths };
    recordings[traced] ??= await recordTraffic(script, traced ? 20 : 300, options);
    await withScope((inner) => measure(inner, recordings[traced], load));
  }
});
