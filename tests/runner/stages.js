// The stages of tools/test, in the order that they run.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { buildDir, fixture, run, tempDir } from "../support/index.js";
import { build, check, countTap, files, inParallel, JOBS } from "./jobs.js";
import { fuzz, replayCorpus, threads, unit } from "./native.js";

/** A wait for a core moves samples and lengthens requests, so no other test runs beside these. */
const NEED_IDLE_CORES = ["sampling", "fpm-load"].map((name) => `tests/e2e/${name}.test.js`);

/** Leaves out the tests that passed, so that a failure stands out. */
function failuresOnly(result) {
  const passing = /^ *(# Subtest: .*\n *)?ok \d+[^#\n]*\n( *---\n( +\w.*\n)* *\.\.\.\n)?/gm;
  return { ...result, output: result.output.replace(passing, "") };
}

function nodeTests(paths, { jobs = JOBS, ...options } = {}) {
  const command = [process.execPath, "--test", "--test-reporter=tap"];
  const one = async (path) => check(path, [...command, path], { count: countTap, ...options });
  return inParallel(paths, (path) => one(path).then(failuresOnly), jobs);
}

function testsIn(folder, options) {
  return async () => {
    await build(buildDir);
    const paths = files(new RegExp(`^tests/${folder}/.*\\.test\\.js$`));
    const [alone, together] = [true, false].map((wanted) =>
      paths.filter((path) => NEED_IDLE_CORES.includes(path) === wanted),
    );
    return [
      ...(await nodeTests(together, options)),
      ...(await nodeTests(alone, { ...options, jobs: 1 })),
    ];
  };
}

async function phpt(name, flags, env) {
  const command = [process.execPath, "tests/runner/phpt.js", ...flags];
  const result = await check(name, command, { count: countTap, env });
  return { ...failuresOnly(result), note: result.output.match(/^# not run.*/gm)?.join("\n") };
}

/** The extension alone, built as its users would from a release archive. */
async function phpize() {
  const script = `set -eo pipefail
    tools/archive | tar -x -C "$1"
    cd "$1/agent"
    phpize
    ./configure --enable-profiler --with-profiler-max-frames=4096 2>complaints || { cat complaints; exit 1; }
    if grep "^rm: " complaints; then exit 1; fi
    make -j${JOBS}
    php -n -d "extension=$PWD/modules/profiler.so" -d profiler.output=trace \
      -r 'function probe() {} profiler_enable(); probe(); echo ini_get("profiler.max_frames");' >frames
    grep -x 4096 frames
    grep probe trace`;
  return [await check("phpize", ["bash", "-c", script, "bash", tempDir()])];
}

async function web() {
  const folder = tempDir();
  const sources = files(/^web\/.*\.test\.tsx?$/);
  const flags = ["--bundle", "--platform=node", "--outbase=.", `--outdir=${folder}`];
  await run("node_modules/.bin/esbuild", [...sources, ...flags]);
  return nodeTests(sources.map((path) => join(folder, path.replace(/tsx?$/, "js"))));
}

/** Builds the extension for the PHP of that fixture, and returns the folder. */
async function buildFor(name, options = []) {
  const folder = `build/${name}`;
  const phpConfig = join(await fixture(name), "bin/php-config");
  await build(buildDir);
  await build(folder, ["-Dserver=disabled", `-Dphp_config=${phpConfig}`, ...options]);
  return folder;
}

/** Routes and clients on the frameworks of a Debian suite, of which the newest need PHP 8.4. */
const frameworks = (suite) => async () => {
  const env = { FP_FRAMEWORKS: suite };
  await fixture(`frameworks-${suite}`);
  const FP_AGENT_BUILD = await buildFor("php-8.4");
  return [
    ...(await nodeTests(["tests/e2e/routes.test.js", "tests/e2e/names.test.js"], {
      env: { ...env, FP_AGENT_BUILD },
    })),
    ...(await nodeTests(["tests/e2e/clients.test.js"], { env })),
  ];
};

/** The .phpt tests, or those of `phpts`, and the end-to-end tests named, on another PHP. */
function otherPhp(name, { options = [], phpts = [], tests = [], env = {} }) {
  return async () => {
    const settings = { FP_AGENT_BUILD: await buildFor(name, options), ...env };
    return [
      await phpt(`phpt on ${name}`, ["--may-skip", ...phpts], settings),
      ...(await nodeTests(tests, { env: settings })),
    ];
  };
}

const FPM_LOAD = "tests/e2e/fpm-load.test.js";
/** These depend on the private structs of PHP, or on the release of libuv. */
const INSIDE_THE_PROCESS = ["descriptors", "failures", "interrupts", "running"].map(
  (name) => `tests/e2e/${name}.test.js`,
);
const KNOWN_CRASHES = "tests/programs/known-crashes/known-crashes.test.js";

/** Debian 12 has PHP 8.2 and Debian 13 has 8.4. A run on either covers both, and with the JIT. */
const SYSTEM_PHP = execFileSync("php-config", ["--version"], { encoding: "utf8" });

export const STAGES = {
  build: () => build(buildDir).then(() => [{ name: "build", passed: 1, failed: 0 }]),
  lint: async () => [await check("lint", ["tools/lint"])],
  unit,
  threads,
  corpus: replayCorpus,
  phpt: () => build(buildDir).then(async () => [await phpt("phpt", [])]),
  "php-8.4": otherPhp("php-8.4", { tests: [FPM_LOAD, KNOWN_CRASHES, ...INSIDE_THE_PROCESS] }),
  ...(!SYSTEM_PHP.startsWith("8.2.") && { "php-8.2": otherPhp("php-8.2", { tests: [FPM_LOAD] }) }),
  "frameworks-trixie": frameworks("trixie"),
  phpize,
  web,
  e2e: testsIn("e2e"),
  browser: testsIn("browser", { jobs: 1 }),
};

export const LONG_STAGES = {
  "php-8.5": otherPhp("php-8.5", { tests: [KNOWN_CRASHES] }),
  "frameworks-sid": frameworks("sid"),
  "php-zts": otherPhp("php-zts", { tests: ["tests/programs/threads/threads.test.js"] }),
  "php-debug": otherPhp("php-debug", {
    options: ["-Db_sanitize=address", "-Db_lundef=false"],
    env: { ASAN_OPTIONS: "detect_leaks=0" },
  }),
  "php-asan": otherPhp("php-asan", {
    options: [
      "-Db_sanitize=address,undefined",
      "-Dc_args=-fno-sanitize-recover=all",
      "-Db_lundef=false",
      "-Doptimization=1",
    ],
    phpts: ["tests/phpt/inside"],
    tests: ["spans", "spans-rough", "clients", "privacy", "routes", "pools", "forks"].map(
      (name) => `tests/e2e/${name}.test.js`,
    ),
  }),
  "browser-firefox": async () => {
    await run("tools/setup", ["--firefox"], { timeoutMs: 900_000 });
    return testsIn("browser", { jobs: 1, env: { FP_BROWSER: "firefox" } })();
  },
  "browser-fleet": testsIn("browser", { jobs: 1, env: { FP_FLEET: "1" } }),
  long: testsIn("long", { jobs: 1, timeoutMs: 2 * 3_600_000 }),
  fuzz: () => fuzz(600),
};
