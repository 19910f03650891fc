// The commands of analysis, with a collector as their source.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import {
  fleetprof,
  fleetprofPath,
  php,
  Scope,
  start,
  startCollector,
  tempDir,
  tempFile,
  until,
} from "../support/index.js";

const scope = new Scope();
let collector;

/** Traces `count` requests to `route`, each of which calls work() `calls` times. */
function serve(release, route, count, calls) {
  const script = `<?php function work() {}
    for ($i = 0; $i < ${count}; $i++) {
      profiler_begin('${route}');
      for ($k = 0; $k < ${calls}; $k++) work();
      profiler_end();
    }`;
  return php(script, {
    ini: {
      "profiler.collector": collector.address,
      "profiler.release": release,
      "profiler.trace_one_in": 1,
    },
  });
}

const json = async (...args) => JSON.parse((await collector.cli([...args, "--json"])).stdout);
const work = (answer) => answer.functions.find(({ name }) => name === "work");

function background(t, args) {
  const env = { FLEETPROF_SERVER: collector.url, FLEETPROF_TOKEN: collector.token };
  return start(t, fleetprofPath, args, { env });
}

before(async () => {
  collector = await startCollector(scope);
  await serve("v1", "/fast", 9, 1);
  await serve("v1", "/slow", 1, 100);
  await serve("v2", "/fast", 2, 1);
  await serve("v2", "/slow", 8, 100);
  await until(async () => work(await collector.api("/api/functions"))?.calls === 911);
});
after(() => scope.close());

test("top gives what the route gives, for a selection or an id", async () => {
  const query = { release: "v1", route: "/slow", hide: "profiler_*", sort: "total" };
  const ours = await json("top", "release=v1 route=/slow", "--hide", "profiler_*", "--sort=total");
  assert.deepEqual(ours.functions, (await collector.api("/api/functions", query)).functions);
  const [{ id }] = await collector.profiles(1, { release: "v1", route: "/slow" });
  assert.match((await collector.cli(["top", id])).stdout, / 100 {2}work /);
});

test("every report has a table", async () => {
  const [{ id }] = await collector.profiles(1, { route: "/slow" });
  for (const report of ["functions", "callers", "path", "flame", "spans", "timeline"]) {
    const { stdout } = await collector.cli(["top", id, "-r", report, "--function", "work"]);
    assert.match(stdout, /^1 traced request.*\n\n +(self|total|start) /, report);
  }
});

test("an empty selection fails, and says what does have data", async () => {
  const budget = tempFile("budget.ini", "[request]\nwall = 1s");
  for (const [args, expected] of [
    [["top", "release=v3"], 1],
    [["diff", "release=v1", "release=v3"], 1],
    [["export", "release=v3", "-f", "svg"], 1],
    [["check", "release=v3", "--budget", budget], 2],
  ]) {
    const { status, stdout, stderr } = await collector.cli(args, { check: false });
    assert.deepEqual([status, stdout], [expected, ""]);
    assert.match(stderr, /There is data for release=v/);
  }
});

test("routes are weighted alike, whether a side is a selection or a file", async () => {
  const file = join(tempDir(), "v1.fprof");
  const budget = tempFile("budget.ini", "[function work]\ncalls = +0%");
  await collector.cli(["export", "release=v1", "-o", file]);
  for (const baseline of ["release=v1", file]) {
    const { calls_before, calls_change } = work(await json("diff", baseline, "release=v2"));
    assert.ok(calls_before > 1);
    assert.equal(calls_change, 0);
    await collector.cli(["check", "release=v2", "--budget", budget, "--baseline", baseline]);
  }
});

test("an export says what it leaves out, from a collector or a file", async () => {
  const notes = async (...args) => (await collector.cli(["export", "-f", "svg", ...args])).stderr;
  assert.match(
    await notes("release=v1 min_ms=0.0001"),
    /^Note: release=v1 min_ms.*this shows traces/,
  );
  assert.match(await notes("kind=trace", "--focus=é*"), /^Note: .*No function matches "é\*"/);
  assert.equal(await notes("kind=trace release=v1"), "");

  const [traces, samples] = [join(tempDir(), "t.fprof"), join(tempDir(), "s.fprof")];
  await collector.cli(["export", "kind=trace release=v1", "-o", traces]);
  await fleetprof(["export", tempFile("a.folded", "a 1"), "-o", samples]);
  const both = tempFile("both.fprof", Buffer.concat([readFileSync(traces), readFileSync(samples)]));
  assert.match(
    await notes(both, "--hide=typo"),
    /^Note: .*Traces left out: 10.\nNote: No function/,
  );
});

test("a refusal says where the token came from", async () => {
  const state = tempDir({ token: "left over" });
  const env = { FLEETPROF_SERVER: collector.url, FLEETPROF_STATE: state };
  const { stderr } = await fleetprof(["top"], { env, check: false });
  assert.ok(stderr.includes(`this token (the token is from ${state}/token)`), stderr);
});

test("import prints ids that can be read back, and twice is once", async () => {
  const folded = tempFile("excimer.folded", "index.php;App\\render 7\nindex.php 1\n");
  const trace = join(tempDir(), "trace.fprof");
  await php("<?php function mine() {} mine();", {
    ini: { "profiler.enabled": 1, "profiler.output": trace },
  });
  const { stdout } = await collector.cli(["import", folded, trace]);
  const ids = stdout.trim().split("\n");
  assert.deepEqual((await json("import", folded, trace)).ids, ids);
  await until(async () => (await json("top", ids[1])).requests === 1);
  const { sum, functions } = await json("top", ids[0]);
  assert.deepEqual([sum, functions[0].name, functions[0].self_us], [8, "App\\render", null]);
  assert.equal((await json("top", trace)).sum, (await json("top", ids[1])).sum);
});

test("record holds only what ran after it began, and Ctrl-C keeps it", async (t) => {
  const file = join(tempDir(), "recorded.fprof");
  await serve("recorded", "/earlier", 1, 1000);
  const recorder = background(t, ["record", "--for", "1h", "release=recorded", "-o", file]);
  // It listens for Ctrl-C from the moment that it records.
  await until(() => {
    const status = readFileSync(`/proc/${recorder.pid}/status`, "utf8");
    return BigInt(`0x${status.match(/SigCgt:\s*(\w+)/)[1]}`) & 2n;
  });
  await serve("recorded", "/during", 3, 2);
  await serve("another", "/during", 1, 1000);
  await collector.profiles(1, { release: "another" });
  assert.equal((await recorder.stop("SIGINT")).status, 0, recorder.stderr);
  assert.match(recorder.stdout, / 6 {2}work /);
  assert.equal(work(JSON.parse((await fleetprof(["top", file, "--json"])).stdout)).calls, 6);
});

test("record ends by itself, and says if nothing ran", async () => {
  const { status, stderr } = await collector.cli(["record", "--for", "100ms", "app=none"], {
    check: false,
  });
  assert.equal(status, 1);
  assert.match(stderr, /no matching request ran/);
});

test("top --live waits through a quiet spell, and shows what then runs", async (t) => {
  const live = background(t, ["top", "--live", "release=live"]);
  await until(() => live.stderr.includes("No profiles match"));
  await serve("live", "/", 1, 5);
  await until(() => / 5 {2}work /.test(live.stdout));
});
