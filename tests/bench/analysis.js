// The reports of one WordPress trace, and `top` and `diff` on files beside `go tool pprof`.
//
// Options: --rounds N (15)

import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import {
  figure,
  fleetprof,
  fleetprofPath,
  goEnv,
  median,
  medianMs,
  php,
  run,
  startCgi,
  startCollector,
  startWordpress,
  tempDir,
  withScope,
  workload,
} from "../support/index.js";

const { values } = parseArgs({ options: { rounds: { type: "string", default: "15" } } });
const rounds = Number(values.rounds);
const folder = tempDir();
const GO_ENV = goEnv();
const REPORTS = [
  ["flame", {}, 25],
  ["functions", {}, 25],
  ["export/callgrind", {}, 25],
  ["flame", { nodes: 500_000 }],
  ["flame", { invert: 1 }, 25],
  ["functions", { group: "file" }],
  ["export/pprof", {}],
];

/** Two traces of the front page, once opcache is warm, as ids and as files. */
async function traceWordpress(scope, collector) {
  const site = await startWordpress(scope);
  const ini = { "profiler.enabled": 1, "profiler.collector": collector.address };
  const worker = await startCgi(scope, { ini });
  for (let request = 0; request < 5; request++) await worker.request(site.script);
  const ids = (await collector.profiles(5)).slice(0, 2).map(({ id }) => id);
  const files = ids.map((id) => join(folder, `${id}.fprof`));
  for (const [index, id] of ids.entries()) await collector.cli(["export", id, "-o", files[index]]);
  return { ids, files };
}

async function traceTwice(name) {
  const files = [1, 2].map((number) => join(folder, `${name}-${number}.fprof`));
  const script = workload(name);
  for (const file of files) {
    await php(script, { ini: { "profiler.enabled": 1, "profiler.output": file } });
  }
  return files;
}

/** As the viewer asks: over HTTP, gzipped, to the last byte. */
async function timeReports(collector, ids) {
  const { node_count } = await collector.api("/api/flame", { id: ids[0], nodes: 1 });
  console.log(`One WordPress trace of ${node_count} call paths, over HTTP`);
  const time = (path, query) =>
    medianMs(rounds, async () => {
      const response = await collector.fetch(`/api/${path}?${new URLSearchParams(query)}`);
      if (!response.ok) throw new Error(await response.text());
      await response.arrayBuffer();
    });
  for (const [path, options, atMost] of REPORTS) {
    const name = `  WordPress: ${path} ${new URLSearchParams(options)}`;
    figure({ name, value: await time(path, { id: ids[0], ...options }), unit: "ms", atMost });
  }
  const [before, after] = ids.map((id) => `id=${id}`);
  figure({ name: "  diff with another", value: await time("diff", { before, after }), unit: "ms" });
}

/** A shell holds the watch, since Node takes longer to start a process than ours runs. */
function processMs(command, args) {
  const script = 'start=$EPOCHREALTIME; "$@" >/dev/null && echo "$start $EPOCHREALTIME"';
  const times = execFileSync("bash", ["-c", script, "-", command, ...args], {
    encoding: "utf8",
    env: { ...process.env, ...GO_ENV, LC_ALL: "C" },
    stdio: "pipe",
  });
  const [start, end] = times.split(" ").map(Number);
  return 1000 * (end - start);
}

async function compareWithPprof(name, files, pprof) {
  const theirs = files.map((file) => `${file}.pb.gz`);
  for (const [index, file] of files.entries())
    await fleetprof(["export", file, "-o", theirs[index]]);
  const top = ["-top", "-nodecount=20", "-symbolize=none"];
  const commands = {
    top: [[files[0]], [...top, theirs[0]]],
    diff: [files, [...top, `-diff_base=${theirs[0]}`, theirs[1]]],
    "top of pprof's file": [[theirs[0]], [...top, theirs[0]]],
    "diff of pprof's files": [theirs, [...top, `-diff_base=${theirs[0]}`, theirs[1]]],
  };
  console.log(`${name}, ${Math.ceil(statSync(files[0]).size / 1024)} KB`);
  for (const [command, [ourArgs, theirArgs]] of Object.entries(commands)) {
    const pairs = Array.from({ length: Math.ceil(rounds / 3) }, () => [
      processMs(fleetprofPath, [command.split(" ")[0], ...ourArgs]),
      processMs("go", ["tool", "pprof", ...theirArgs]),
      processMs(pprof, theirArgs),
    ]);
    const [ours, their, direct] = [0, 1, 2].map((side) => median(pairs.map((pair) => pair[side])));
    figure({
      name: `  ${name}: ${command}, times as fast as go tool pprof`,
      value: median(pairs.map((pair) => pair[1] / pair[0])),
      unit: "x",
      atLeast: 10,
      note: `${ours.toFixed(1)} ms against ${their.toFixed(1)} ms; pprof started directly, ${direct.toFixed(1)} ms`,
    });
  }
}

await withScope(async (scope) => {
  const collector = await startCollector(scope);
  const { ids, files } = await traceWordpress(scope, collector);
  await timeReports(collector, ids);

  // pprof itself, without the time that the go command takes to find it.
  const pprof = (await run("go", ["tool", "-n", "pprof"], { env: GO_ENV })).stdout.trim();
  await compareWithPprof("WordPress", files, pprof);
  for (const name of ["php-parser", "laravel", "twig"]) {
    await compareWithPprof(name, await traceTwice(name), pprof);
  }
});
