// Runs the stages of tools/test, or the fuzzers of tools/fuzz, and counts the results.

import { parseArgs } from "node:util";
import { root } from "../support/index.js";
import { fuzz } from "./native.js";
import { LONG_STAGES, STAGES } from "./stages.js";

const { values: options, positionals: names } = parseArgs({
  allowPositionals: true,
  options: {
    all: { type: "boolean" },
    list: { type: "boolean" },
    fuzz: { type: "boolean" },
    seconds: { type: "string", default: "600" },
  },
});
const known = { ...STAGES, ...LONG_STAGES };

function chosenStages() {
  if (options.fuzz) return [["fuzz", () => fuzz(Number(options.seconds), names)]];
  if (names.length === 0) return Object.entries(options.all ? known : STAGES);
  const unknown = names.find((name) => !(name in known));
  if (unknown) {
    console.error(`no stage is named ${unknown}. Choose from: ${Object.keys(known).join(" ")}`);
    process.exit(2);
  }
  return names.map((name) => [name, known[name]]);
}

async function runStage(name, stage) {
  try {
    const results = await stage();
    if (results.some(({ passed, failed }) => passed + failed > 0)) return results;
    return [{ name, passed: 0, failed: 1, output: "it found nothing to run" }];
  } catch (error) {
    return [{ name, passed: 0, failed: 1, output: error.message }];
  }
}

function tally(results) {
  const sum = (key) => results.reduce((total, result) => total + result[key], 0);
  return `${sum("passed")} passed, ${sum("failed")} failed`;
}

if (options.list) {
  console.log(Object.keys(STAGES).join(" "));
  console.log(`with --all: ${Object.keys(LONG_STAGES).join(" ")}`);
  process.exit();
}

process.chdir(root);
const everything = [];
for (const [name, stage] of chosenStages()) {
  const start = performance.now();
  const results = await runStage(name, stage);
  for (const result of results) {
    if (result.failed > 0) console.log(`--- ${result.name} ---\n${result.output}`);
    else if (result.note) console.log(`${result.name}: ${result.note}`);
  }
  console.log(`${name}: ${tally(results)} in ${Math.round((performance.now() - start) / 1000)} s`);
  everything.push(...results);
}
const failures = everything.filter(({ failed }) => failed > 0);
for (const { name } of failures) console.log(`FAILED ${name}`);
console.log(tally(everything));
process.exitCode = failures.length > 0 ? 1 : 0;
