// `fleetprof run`, and `diff` and `check` on the files that it writes.

import assert from "node:assert/strict";
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import {
  extensionPath,
  fleetprof,
  fleetprofPath,
  phpArgs,
  phpBuild,
  run,
  start,
  tempDir,
  tempFile,
  until,
} from "../support/index.js";

const { cli } = phpBuild();
const env = {
  PATH: `${dirname(cli)}:${process.env.PATH}`,
  PHP_INI_SCAN_DIR: "",
  FLEETPROF_EXTENSION: extensionPath,
};

const shop = (prices, padding = "") => `<?php ${padding}
  function price($i) { usleep(100); return $i; }
  function cart() { return array_map(fn ($i) => price($i), range(1, ${prices})); }
  cart();`;

function profile(args, options = {}) {
  return fleetprof(["run", ...args], { ...options, env: { ...env, ...options.env } });
}

async function saved(source) {
  const file = join(tempDir(), "run.fprof");
  await profile(["-q", "-o", file, "--", cli, tempFile("index.php", source)]);
  return file;
}

const callsOf = (answer, name) => answer.functions.find((row) => row.name === name)?.calls;

test("it finds the extension, prints the top functions and leaves nothing behind", async () => {
  const TMPDIR = tempDir();
  const { stdout, stderr } = await fleetprof(
    ["run", "--", "php", "-r", "echo 'hi'; usleep(9000);"],
    {
      env: { PHP_INI_SCAN_DIR: "", TMPDIR },
    },
  );
  assert.match(stdout, /^hi\n1 traced request; wall /);
  assert.match(stdout, / 1 {2}usleep$/m);
  assert.ok(!stdout.includes("\u001b"));
  assert.equal(stderr, "");
  assert.deepEqual(readdirSync(TMPDIR), []);
});

test("child processes are merged into one request, and the status is passed on", async () => {
  const tool = tempFile(
    "tool",
    `#!/usr/bin/env php\n<?php function work() {}
     work();
     if ($argc > 1) exit;
     echo fgets(STDIN);
     for ($i = 0; $i < 3; $i++) passthru(PHP_BINARY . ' ' . __FILE__ . ' child');
     exit(7);`,
  );
  chmodSync(tool, 0o755);
  const { status, stdout, stderr } = await profile(["--json", "--", tool], {
    check: false,
    input: "typed",
  });
  const answer = JSON.parse(stdout);
  assert.deepEqual([status, stderr], [7, "typed"]);
  assert.deepEqual([answer.requests, callsOf(answer, "work"), answer.truncated], [1, 4, false]);
});

test("it works however PHP is configured", async () => {
  const script = tempFile("index.php", shop(3));
  const loaded = `extension=${extensionPath}`;
  const ways = [
    [[cli, "-n", script], {}],
    [[cli, "-d", loaded, script], {}],
    [[cli, script], { PHP_INI_SCAN_DIR: tempDir({ "a.ini": `${loaded}\nprofiler.tracing=0` }) }],
    [
      ["sh", "-c", `php ${script}`],
      { TMPDIR: join(tempDir({ [`${"x".repeat(120)}/f`]: "" }), "x".repeat(120)) },
    ],
  ];
  for (const [command, more] of ways) {
    const { stdout, stderr } = await profile(["--json", "--", ...command], { env: more });
    assert.equal(stderr, "");
    assert.equal(callsOf(JSON.parse(stdout), "price"), 3);
  }
});

test("--sample estimates times and counts no calls", async () => {
  const { stdout } = await profile(["--sample", "--json", cli, "-r", "usleep(200000);"]);
  const { kind, functions } = JSON.parse(stdout);
  const { calls, self_us } = functions.find(({ name }) => name === "usleep");
  assert.deepEqual([kind, calls], ["sample", null]);
  assert.ok(self_us > 150_000);
});

test("the output's name chooses its format", async () => {
  const file = join(tempDir(), "callgrind.out.1");
  await profile(["-o", file, cli, "-r", ""]);
  assert.match(readFileSync(file, "utf8"), /^events: Time_\(10ns\)/m);
});

test("a mistake is reported before the command runs, and no PHP is a failure", async () => {
  const mark = join(tempDir(), "ran");
  for (const [args, expected, message] of [
    [["-o", "/nowhere/x.fprof", "touch", mark], 2, /cannot write \/nowhere/],
    [["--metric", "speed", "touch", mark], 2, /no metric "speed"/],
    [["no-such-program"], 127, /cannot run no-such-program/],
    [["true"], 1, /nothing was recorded/],
  ]) {
    const { status, stderr } = await profile(args, { check: false });
    assert.equal(status, expected);
    assert.match(stderr, message);
  }
  assert.ok(!existsSync(mark));
});

test("Ctrl-C reaches the command, and gives its profile so far, marked", async (t) => {
  const script = 'function forever() { echo "ready"; while (true) usleep(1000); } forever();';
  const child = start(t, fleetprofPath, ["run", "--json", cli, "-r", script], { env });
  await until(() => child.stderr.includes("ready"));
  assert.equal((await child.stop("SIGINT")).status, 130);
  const answer = JSON.parse(child.stdout);
  assert.equal(callsOf(answer, "forever"), 1);
  assert.ok(answer.flags.includes("incomplete"));
});

test("under nohup, a hangup ends neither the command nor its profile", async (t) => {
  const go = join(tempDir(), "go");
  const script = `echo "pid=", getmypid(), ";"; while (!file_exists("${go}")) usleep(1000);`;
  const child = start(t, "nohup", [fleetprofPath, "run", "--json", cli, "-r", script], { env });
  await until(() => /pid=\d+;/.test(child.stderr));
  process.kill(Number(child.stderr.match(/pid=(\d+)/)[1]), "SIGHUP");
  const ended = child.stop("SIGHUP");
  writeFileSync(go, "");
  assert.equal((await ended).status, 0);
  assert.equal(JSON.parse(child.stdout).truncated, false);
});

test("queries and allocations are in tables, diffs and budgets", async () => {
  const source = (rows) => `<?php
    function load($db, $id) { return [$db->query("SELECT $id")->fetch(), str_repeat('x', 9000 + $id)]; }
    $db = new PDO('sqlite::memory:');
    for ($id = 0; $id < ${rows}; $id++) load($db, $id);`;
  const [before, after] = [join(tempDir(), "a.fprof"), join(tempDir(), "b.fprof")];
  const command = [cli, ...phpArgs({ profiler: false })];
  await profile(["--allocations", "-o", before, ...command, tempFile("index.php", source(2))]);
  await profile(["--allocations", "-o", after, ...command, tempFile("index.php", source(13))]);

  const spans = await fleetprof(["top", after, "--report", "spans"]);
  assert.match(spans.stdout, / 13 {2}sql +SELECT \?\n +N\+1, 13 times in a request, from load/);
  const diff = await fleetprof(["diff", before, after]);
  assert.match(diff.stdout, /\+11 +2 +13 .* \(N\+1\) SELECT \? {2}from load/);
  const limits = `[request]
    queries = 12
    allocations = +0
    allocated_bytes = 1G
    user_calls = 100
    [function str_repeat]
    allocations = 13
    allocated_bytes = 100K`;
  const args = [after, "--baseline", before, "--json", "--budget", tempFile("b.ini", limits)];
  const { rules } = JSON.parse((await fleetprof(["check", ...args], { check: false })).stdout);
  assert.deepEqual(
    rules.map(({ verdict }) => verdict),
    ["broken", "broken", "pass", "pass", "pass", "broken"],
  );
  assert.deepEqual(rules[0].stack, ["{main}", "load", "PDO::query"]);
});

test("diff and check need no collector", async () => {
  const [before, after] = [await saved(shop(10)), await saved(shop(40, "\n\n\n"))];
  const { stdout } = await fleetprof(["diff", before, after, "--metric", "calls"]);
  assert.match(stdout, /^ +\+30 +10 +40 .* price {2}index\.php:5$/m);
  assert.match(stdout, /^ +\+30 +10 +40 .* \{closure:index\.php:6\}$/m);
  assert.doesNotMatch(stdout, /added|removed/);

  const check = (budget, ...more) =>
    fleetprof(["check", after, "--budget", tempFile("budget.ini", budget), ...more], {
      check: false,
    });
  const broken = await check("[function price]\ncalls = +10%", "--baseline", before);
  assert.equal(broken.status, 1);
  assert.match(broken.stdout, /BROKEN +price: calls is 40, over the limit of 11 .*budget.ini:2/);
  assert.match(broken.stdout, /\{main\}\s+cart\s+array_map\s+\{closure.*\s+price/);
  const passed = await check(
    "[request]\npeak_memory = 64M\n[function price]\ncalls = 40",
    "--json",
  );
  assert.deepEqual([passed.status, JSON.parse(passed.stdout).verdict], [0, "pass"]);
  assert.equal((await check("[function prize]\ncalls = 40")).status, 2);
  assert.equal((await check("[request]\nwall = fast")).status, 2);
});

test("a damaged file gets an error that names the cause, and no output is touched", async () => {
  const whole = readFileSync(await saved(shop(1)));
  const changed = (at, value) => Buffer.from(whole).fill(value, at, at + 1);
  const output = tempFile("kept.svg", "precious");
  for (const [bytes, message] of [
    [whole.subarray(0, -9), /cut off/],
    [Buffer.concat([whole, whole.subarray(0, 30)]), /cut off/],
    [changed(whole.length - 20, whole.at(-20) ^ 1), /corrupt/],
    [changed(4, 99), /newer/],
    ["", /is empty/],
    [Buffer.from("a;b 1\n", "utf16le"), /UTF-8/],
  ]) {
    const file = join(tempDir(), "bad.fprof");
    writeFileSync(file, bytes);
    const { status, stderr } = await fleetprof(["export", file, "-o", output], { check: false });
    assert.equal(status, 1);
    assert.match(stderr, message);
    assert.ok(stderr.includes(file));
  }
  assert.equal(readFileSync(output, "utf8"), "precious");
});

test("memory has no shares, since what is freed can cancel nearly all of its sum", async () => {
  const file = await saved('<?php for ($i = 0; $i < 99; $i++) str_repeat("x", 9999 + $i);');
  const { stdout } = await fleetprof(["top", file, "--metric=memory"]);
  assert.match(stdout, / 99 {2}str_repeat$/m);
  assert.doesNotMatch(stdout, /%/);
});

test("--json prints a long answer whole, and fails only for an empty one", async () => {
  const stacks = Array.from({ length: 3000 }, (_, index) => `f${index} 1`).join("\n");
  const file = tempFile("a.folded", stacks);
  const { stdout } = await fleetprof(["top", "--json", file]);
  assert.ok(stdout.length > 500_000);
  assert.equal(JSON.parse(stdout).functions.length, 3001);
  const none = await fleetprof(["top", "--json", "--function=typo", file], { check: false });
  assert.deepEqual([none.status, JSON.parse(none.stdout).function], [1, null]);
});

test("a terminal gets colour, and no binary", async () => {
  const file = tempFile("a.folded", "a;b 1");
  const onTerminal = async (args, more) => {
    const command = ["-qec", `${fleetprofPath} ${args}`, "/dev/null"];
    const settings = { TERM: "xterm", NO_COLOR: "", ...more };
    return (await run("script", command, { env: settings, check: false })).stdout;
  };
  assert.ok((await onTerminal(`top ${file}`)).includes("\u001b[1m"));
  assert.ok(!(await onTerminal(`top ${file}`, { NO_COLOR: "1" })).includes("\u001b[1m"));
  assert.match(await onTerminal(`export ${file} -f pprof`), /give -o FILE/);
});
