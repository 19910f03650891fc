// What the stages share. A stage returns results: { name, passed, failed, output, note }.

import { execSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { run } from "../support/index.js";

export const JOBS = Math.min(availableParallelism(), 8);

let allFiles;

/** The project's files, committed or not, whose paths match. */
export function files(pattern) {
  allFiles ??= execSync("tools/archive | tar -t", { encoding: "utf8" }).split("\n");
  return allFiles.filter((path) => pattern.test(path));
}

/** Maps `items` through `work`, `jobs` at a time. */
export async function inParallel(items, work, jobs = JOBS) {
  const queue = items.entries();
  const results = [];
  const drain = async () => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: jobs }, drain));
  return results;
}

/** Runs a command as one test, or as many as `count` finds in its output. */
export async function check(name, [command, ...args], { count, ...options } = {}) {
  const { status, signal, stdout, stderr } = await run(command, args, {
    timeoutMs: 15 * 60_000,
    ...options,
    check: false,
  });
  const output = `${stdout}${stderr}${signal ? `\nended by ${signal}` : ""}`;
  const { passed, failed } = count?.(output) ?? { passed: Number(status === 0), failed: 0 };
  const whole = status === 0 && passed > 0;
  return { name, passed, failed: Math.max(failed, Number(!whole)), output };
}

/** Counts a TAP report. A test that is skipped or left to do has not passed. */
export function countTap(output) {
  const lines = output.match(/^\s*(not )?ok \d+.*/gm) ?? [];
  const failed = lines.filter((line) => /^\s*not |# (SKIP|TODO)/.test(line)).length;
  return { passed: lines.length - failed, failed };
}

const builds = new Map();

/** Builds a Meson folder, with warnings as errors, at most once in a run. */
export function build(folder, options = [], env = {}) {
  if (!builds.has(folder)) {
    const args = [folder, "-Dwerror=true", ...options];
    builds.set(folder, run("tools/build", args, { env, timeoutMs: 15 * 60_000 }));
  }
  return builds.get(folder);
}
