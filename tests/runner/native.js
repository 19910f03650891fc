// The unit tests and fuzzers, under the sanitizers.

import { mkdirSync, readdirSync } from "node:fs";
import { basename } from "node:path";
import { build, check, countTap, files, inParallel } from "./jobs.js";

const SANITIZED = "build/sanitized";
const ENV = { CMOCKA_MESSAGE_OUTPUT: "TAP", UBSAN_OPTIONS: "print_stacktrace=1" };
const TESTS = ["-Dtests=true", "-Db_lundef=false", "-Doptimization=1"];

function buildSanitized() {
  const flags = "-Dc_args=-fsanitize=fuzzer-no-link -fno-sanitize-recover=all";
  return build(SANITIZED, [...TESTS, "-Db_sanitize=address,undefined", flags], { CC: "clang" });
}

function runUnitTests(folder, pattern, launcher = []) {
  return inParallel(files(pattern), (path) =>
    check(path, [...launcher, `${folder}/tests/${basename(path, ".c")}`], {
      env: ENV,
      count: countTap,
    }),
  );
}

export async function unit() {
  await buildSanitized();
  return runUnitTests(SANITIZED, /^tests\/unit\/.*_test\.c$/);
}

export async function threads() {
  await build("build/threads", [...TESTS, "-Db_sanitize=thread"], { CC: "clang" });
  return runUnitTests("build/threads", /^tests\/unit\/.*_threads_test\.c$/);
}

function fuzzerNames() {
  return files(/^tests\/fuzz\/.*_fuzz\.c$/).map((path) => basename(path, "_fuzz.c"));
}

export async function replayCorpus() {
  await buildSanitized();
  return inParallel(fuzzerNames(), (name) => {
    const corpus = `tests/fuzz/corpus/${name}`;
    const inputs = readdirSync(corpus).map((input) => `${corpus}/${input}`);
    if (inputs.length === 0) throw new Error(`${corpus} is empty`);
    return check(corpus, [`${SANITIZED}/tests/${name}_fuzz`, ...inputs], { env: ENV });
  });
}

export async function fuzz(seconds, names = []) {
  if (!(seconds >= 1)) throw new Error("--seconds takes a number from 1 up");
  await buildSanitized();
  return inParallel(names.length > 0 ? names : fuzzerNames(), async (name) => {
    const found = `build/fuzz/${name}`;
    mkdirSync(found, { recursive: true });
    const flags = [`-max_total_time=${seconds}`, `-artifact_prefix=${found}-`, "-timeout=25"];
    const command = [
      `${SANITIZED}/tests/${name}_fuzz`,
      ...flags,
      found,
      `tests/fuzz/corpus/${name}`,
    ];
    const result = await check(name, command, { env: ENV, timeoutMs: (seconds + 120) * 1000 });
    const output = result.output.replace(/^#\d+\s.*\n/gm, "");
    return { ...result, output, note: output.match(/^Done \d+ runs.*/m)?.[0] };
  });
}
