// What the extension costs a request, beside Excimer, tideways_xhprof and Xdebug.
//
//   --builds A,B    of 8.2 and 8.4, as Debian 12 and 13 ship them; jit, which is 8.4 with the
//                   tracing JIT; zts, which is 8.4 built thread-safe; and 8.2-jit
//   --programs A,B  of wordpress, mediawiki, php-parser, twig, laravel, composer and empty
//   --variants A,B  of idle, always-on and excimer; trace, tideways, tideways-rdtsc and xdebug;
//                   1ms and excimer-1ms; or noise, which is a second bare worker
//   --minutes N     how long to go on narrowing the targets that are in doubt; 20 by default
//   --sets N        instead, run exactly N sets of workers for each figure
//   --against FILE  another profiler.so for the same PHP, beside each variant of ours
//   --ini KEY=VALUE a setting for ours; may be repeated
//   --discard       ship to a socket that throws the bytes away, in place of a collector

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import {
  elapsedMs,
  figure,
  mean,
  startCollector,
  tempDir,
  until,
  withScope,
} from "../support/index.js";
import { BUILDS, prepareBuild, prepareProgram, REAL_PROGRAMS } from "./agent/builds.js";
import { estimate, mostUseful } from "./agent/estimate.js";
import { measure } from "./agent/paired.js";
import { figuresOf } from "./agent/targets.js";
import { setupOf, VARIANTS } from "./agent/variants.js";

const PROGRAMS = [...REAL_PROGRAMS, "empty"];

/** The fewest that give an error. */
const FIRST_SETS = 2;

const { values: options } = parseArgs({
  options: {
    builds: { type: "string", default: "8.4,jit,zts,8.2" },
    programs: { type: "string", default: PROGRAMS.join() },
    variants: { type: "string" },
    minutes: { type: "string", default: "20" },
    sets: { type: "string" },
    against: { type: "string" },
    ini: { type: "string", multiple: true, default: [] },
    discard: { type: "boolean" },
  },
});

function chosen(option, known) {
  const names = options[option].split(",");
  for (const name of names) {
    assert.ok(known.includes(name), `--${option} has no ${name}. Choose from: ${known.join(" ")}`);
  }
  return names;
}

/** The variants to run on `build`, by name, for each group. */
function variantGroups(build) {
  const names = options.variants
    ? chosen("variants", Object.keys(VARIANTS))
    : Object.keys(VARIANTS).filter((name) => VARIANTS[name].builds.includes(build));
  const extra = Object.fromEntries(options.ini.map((pair) => pair.split(/=(.*)/, 2)));
  const groups = {};
  for (const name of names) {
    let variant = VARIANTS[name];
    if (variant.ours) variant = { ...variant, ini: { ...variant.ini, ...extra } };
    groups[variant.group] = { ...groups[variant.group], [name]: variant };
    if (variant.ours && options.against) {
      groups[variant.group][`${name} (against)`] = { ...variant, path: resolve(options.against) };
    }
  }
  return Object.entries(groups);
}

async function planComparisons(scope) {
  const sites = {};
  for (const name of chosen("programs", PROGRAMS)) sites[name] = await prepareProgram(scope, name);
  const comparisons = [];
  for (const build of chosen("builds", Object.keys(BUILDS))) {
    const bare = await prepareBuild(build);
    for (const [group, variants] of variantGroups(build)) {
      for (const [program, site] of Object.entries(sites)) {
        if (program === "empty" && group !== "sampled") continue;
        comparisons.push({ build, program, variants, bare, site, sets: [], seconds: 0 });
      }
    }
  }
  assert.ok(comparisons.length > 0, "those options leave nothing to measure");
  return comparisons;
}

/** A socket for an agent that counts its bytes on the way to a collector. */
async function startWire(scope) {
  const collector = options.discard ? undefined : await startCollector(scope);
  const path = join(tempDir(), "wire.sock");
  const wire = { address: `unix://${path}`, bytes: 0, collector };
  const server = createServer((agent) => {
    agent.on("data", (chunk) => {
      wire.bytes += chunk.length;
    });
    agent.on("error", () => {});
    if (collector) agent.pipe(connect(collector.socket)).pipe(agent);
  });
  await once(server.listen(path), "listening");
  scope.after(() => server.close());
  return wire;
}

/** Measures one set of workers, and proves that those which ship did so. */
async function measureSet(scope, { bare, site, variants }) {
  const setups = { bare: await setupOf(bare) };
  const wires = {};
  for (const [name, variant] of Object.entries(variants)) {
    setups[name] = await setupOf(bare, variant);
    if (!variant.ships) continue;
    wires[name] = await startWire(scope);
    setups[name].ini["profiler.collector"] = wires[name].address;
  }
  const costs = await measure(scope, site, setups);
  for (const [name, wire] of Object.entries(wires)) {
    const { requests } = costs[name];
    const received = async () => (await wire.collector.api("/api/status")).received >= requests;
    await until(wire.collector ? received : () => wire.bytes > 0, {
      what: `the ${requests} requests of ${name} to arrive`,
    });
    costs[name].wireKb = wire.bytes / requests / 1000;
  }
  return costs;
}

async function addSet(comparison) {
  const ms = await elapsedMs(async () =>
    comparison.sets.push(await withScope((scope) => measureSet(scope, comparison))),
  );
  comparison.seconds += ms / 1000;
}

function report(row) {
  const { value, error } = estimate(row);
  const sets = row.comparisons.flatMap((comparison) => comparison.sets);
  const notes = [Number.isNaN(error) ? "one set" : `± ${error.toFixed(2)} in ${sets.length} sets`];
  if (row.detail) {
    const of = (key) => mean(sets.map((set) => set[row.detail][key])).toFixed(1);
    notes.push(`wall ${of("wallPercent")}%, other threads ${of("otherThreadsPercent")}%`);
    notes.push(`bare ${of("bareMs")} ms`);
  }
  figure({ ...row, value, note: notes.join("; ") });
}

await withScope(async (scope) => {
  const comparisons = await planComparisons(scope);
  const figures = [...figuresOf(comparisons)];
  const deadline = performance.now() + Number(options.minutes) * 60_000;
  for (let set = 0; set < Number(options.sets ?? FIRST_SETS); set++) {
    for (const comparison of comparisons) await addSet(comparison);
  }
  while (!options.sets && performance.now() < deadline) {
    const next = mostUseful(figures);
    if (!next) break;
    await addSet(next);
  }
  for (const row of figures) report(row);
});
