// Files that the other profilers really write, against what their own tools make of them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { before, test } from "node:test";
import { gzipSync } from "node:zlib";
import {
  annotated,
  fixture,
  fleetprof,
  goEnv,
  php,
  pprofTop,
  run,
  tempDir,
  tempFile,
  workload,
  xdebugProfile,
  xhprofProfile,
} from "../support/index.js";

// shared() has two callers that make it do different things, which pairs alone can't tell apart.
const SCRIPT = tempFile(
  "app.php",
  `<?php
  function left() { return md5('a'); }
  function right() { return crc32('b'); }
  function shared($f) { return $f(); }
  function first() { for ($i = 0; $i < 30000; $i++) shared('left'); }
  function second() { for ($i = 0; $i < 200; $i++) shared('right'); }
  function even($n) { return $n > 0 && odd($n - 1); }
  function odd($n) { return $n > 0 && even($n - 1); }
  function numbers() { yield left(); yield right(); }
  class Cart { function price() { first(); second(); even(6); foreach (numbers() as $_); } }
  (new Cart())->price();`,
);

async function report(source, ...options) {
  return JSON.parse((await fleetprof(["top", "--json", source, ...options])).stdout);
}

const byName = ({ functions }) => new Map(functions.map((row) => [row.name, row]));
const ns = (us) => Math.round(us * 1000);
const isEstimated = ({ notes }) => notes.some((note) => note.startsWith("Stacks are estimated"));

async function exported(source, format) {
  const path = join(tempDir(), "export");
  await fleetprof(["export", source, "-f", format, "-o", path]);
  return path;
}

const files = {};

before(async () => {
  files.fprof = join(tempDir(), "trace.fprof");
  await php(SCRIPT, { ini: { "profiler.enabled": 1, "profiler.output": files.fprof } });
  files.xdebug = await xdebugProfile(SCRIPT);
  files.xhprof = await xhprofProfile(SCRIPT);
});

test("Xdebug's file has callgrind_annotate's figures", async () => {
  const file = await xdebugProfile(workload("twig"));
  const answer = await report(file);
  const [own, inclusive] = [await annotated(file), await annotated(file, "--inclusive=yes")];
  const ours = byName(answer);
  const find = (name) => ours.get(name.replace("php::", "").replace("->", "::"));
  const isPlain = ([, name]) => !/^(require|include)|\{closure/.test(name);
  assert.equal(ns(answer.sum), 10 * own.reduce((sum, [, , cost]) => sum + cost, 0));
  assert.ok(own.filter(isPlain).length > 100);
  for (const [, name, cost] of own.filter(isPlain))
    assert.equal(ns(find(name).self), 10 * cost, name);

  // It adds a recursive call's cost to the outer one's, where we count it once.
  const stacks = readFileSync(await exported(file, "folded"), "utf8").split("\n");
  const recursive = new Set(
    stacks.flatMap((line) => {
      const names = line.replace(/ \d+$/, "").split(";");
      return names.filter((name, index) => names.indexOf(name) !== index);
    }),
  );
  for (const [, name, cost] of inclusive.filter(isPlain)) {
    const row = find(name);
    if (recursive.has(row.name)) assert.ok(ns(row.total) < 10 * cost, name);
    else assert.equal(ns(row.total), 10 * cost, name);
  }
});

test("Xdebug's file gives the stacks that ran", async () => {
  const callsByStack = async (source) => {
    const { stdout } = await fleetprof(["export", source, "-f", "folded", "--metric", "calls"]);
    return stdout.split("\n").filter((line) => /;(first|second|even)/.test(line));
  };
  const expected = (await callsByStack(files.fprof)).sort();
  assert.ok(expected.includes("{main};Cart::price;second;shared;right 200"));
  assert.deepEqual((await callsByStack(files.xdebug)).sort(), expected);
  assert.deepEqual((await report(files.xdebug)).notes, []);
});

test("Xdebug's appended runs are requests, and a fiber leaves only pairs", async () => {
  const text = readFileSync(files.xdebug, "utf8");
  const twice = await report(
    tempFile("appended", `\n==== NEW PROFILING FILE ====\n${text}`.repeat(2)),
  );
  assert.deepEqual(
    [twice.requests, byName(twice).get("shared").calls, twice.notes],
    [2, 60400, []],
  );

  const script = `<?php function inner() { Fiber::suspend(); } function other() {}
    $fiber = new Fiber('inner'); $fiber->start(); other(); $fiber->resume();`;
  const answer = await report(await xdebugProfile(script));
  assert.deepEqual([byName(answer).get("other").calls, isEstimated(answer)], [1, true]);
});

test("Valgrind's file has callgrind_annotate's figures", async () => {
  const file = join(tempDir(), "callgrind.out");
  const flags = ["--tool=callgrind", "--dump-instr=yes", "--collect-jumps=yes", "--cache-sim=yes"];
  await run("valgrind", [...flags, `--callgrind-out-file=${file}`, "ls", "/"]);
  const answer = await report(file);
  assert.ok(isEstimated(answer));
  assert.equal(answer.labels.event, "Ir");
  assert.equal(answer.sum, Number(readFileSync(file, "utf8").match(/^totals: (\d+)/m)[1]));

  // It lists code that is inlined from another file, and each level of recursion, by itself.
  const sums = (rows) => {
    const costs = {};
    for (const [name, cost] of rows) if (cost > 0) costs[name] = (costs[name] ?? 0) + cost;
    return costs;
  };
  const theirs = (await annotated(file)).map(([, name, cost]) => [name.replace(/'\d+$/, ""), cost]);
  assert.deepEqual(sums(answer.functions.map(({ name, self }) => [name, self])), sums(theirs));
  const inclusive = await annotated(file, "--inclusive=yes");
  const [, , total] = inclusive.find(([, name]) => name === "(below main)");
  assert.equal(byName(answer).get("(below main)").total, total);
});

test("XHProf's run keeps each pair's calls and totals, serialized or as JSON", async () => {
  const pairs = Object.entries(JSON.parse(readFileSync(files.xhprof.json, "utf8")));
  const answer = await report(files.xhprof.serialized);
  assert.deepEqual(await report(files.xhprof.json), answer);
  assert.ok(isEstimated(answer));
  const sum = (pattern, field) =>
    pairs.reduce((total, [key, costs]) => total + (pattern.test(key) ? costs[field] : 0), 0);
  for (const name of ["shared", "left", "even", "Cart::price"]) {
    const row = byName(answer).get(name);
    const [outermost, any] = [new RegExp(`(^|>)${name}$`), new RegExp(`(^|>)${name}(@\\d+)?$`)];
    assert.equal(row.calls, sum(any, "ct"));
    assert.equal(row.total_us, sum(outermost, "wt"));
    assert.equal(row.total_cpu_us, sum(outermost, "cpu"));
    assert.equal(row.total_bytes, sum(outermost, "mu"));
  }
  assert.equal(byName(answer).get("shared").self, sum(/>shared$/, "wt") - sum(/^shared=/, "wt"));

  const { callers, callees } = await report(files.xhprof.json, "--function", "shared");
  const seen = [
    ...callers.map(({ name, calls, total }) => [`${name}==>shared`, calls, total]),
    ...callees.map(({ name, calls, total }) => [`shared==>${name}`, calls, total]),
  ];
  const expected = pairs.filter(([key]) => key.includes("shared"));
  assert.deepEqual(seen.sort(), expected.map(([key, { ct, wt }]) => [key, ct, wt]).sort());
});

test("Go's CPU profile has go tool pprof's figures", async () => {
  const source = tempFile(
    "main.go",
    `package main
    import ("os"; "runtime/pprof"; "sort"; "time")
    func main() {
      pprof.StartCPUProfile(os.Stdout)
      for start := time.Now(); time.Since(start) < time.Second; {
        numbers := make([]int, 10000)
        for i := range numbers { numbers[i] = i * 7919 % 10007 }
        sort.Ints(numbers)
      }
      pprof.StopCPUProfile()
    }`,
  );
  const { bytes } = await run("go", ["run", source], { env: goEnv(), timeoutMs: 600_000 });
  const file = tempFile("cpu.pprof", bytes);
  const [answer, { sum, costs }] = [await report(file), await pprofTop(file)];
  const ours = answer.functions.filter(({ name }) => name !== "{main}");
  assert.equal(answer.metric, "cpu");
  assert.ok(sum > 0);
  assert.equal(ns(answer.sum), sum);
  assert.deepEqual(new Map(ours.map((row) => [row.name, [ns(row.self), ns(row.total)]])), costs);
});

test("Excimer's speedscope file and its folded stacks give the same functions", async () => {
  const folder = tempDir();
  const script = `<?php
    $profiler = new ExcimerProfiler();
    $profiler->setPeriod(0.001);
    $profiler->start();
    function busy() { for ($i = 0; $i < 10000; $i++) md5("$i"); }
    function outer() { busy(); }
    while (count($profiler->getLog()) < 20) outer();
    $profiler->stop();
    file_put_contents('${folder}/json', json_encode($profiler->getLog()->getSpeedscopeData()));
    file_put_contents('${folder}/folded', $profiler->getLog()->formatCollapsed());`;
  // Debian 12's Excimer is too old to write speedscope's format.
  const prefix = await fixture("php-8.4");
  const extensions = (await run(`${prefix}/bin/php-config`, ["--extension-dir"])).stdout.trim();
  await run(`${prefix}/bin/php`, ["-n", `-dextension=${extensions}/excimer.so`], { input: script });
  const [json, folded] = [
    await report(`${folder}/json`),
    await report(`${folder}/folded`, "--sample-ms=1"),
  ];
  assert.ok(json.sum >= 20_000);
  assert.equal(json.sum, folded.sum);
  assert.equal(byName(json).get("outer").total, byName(folded).get("outer").total);
});

test("each of our exports reads back with the same functions and totals", async (t) => {
  const original = await report(files.fprof);
  // The most that rounding to the format's unit can move a figure of a few pairs, in microseconds.
  const tolerances = { callgrind: 0.05, xhprof: 8, pprof: 0, speedscope: 0, folded: 0 };
  for (const [format, tolerance] of Object.entries(tolerances)) {
    await t.test(format, async () => {
      const again = await report(await exported(files.fprof, format), "--sample-ms=0.000001");
      const close = (a, b) => assert.ok(Math.abs(a - b) <= tolerance + 1e-6, `${a} is not ${b}`);
      close(again.sum, original.sum);
      assert.equal(isEstimated(again), tolerance > 0);
      for (const { name, self, total, calls } of original.functions) {
        const row = byName(again).get(name) ?? { self: 0, total: 0, calls: null };
        close(row.self, self);
        close(row.total, total);
        assert.equal(row.calls ?? calls, calls, name);
      }
    });
  }
});

test("an import keeps its figures as a .fprof file, and as callgrind", async () => {
  const fractions = tempFile("a.folded", "a;b 0.25\na 1.5\n");
  for (const file of [files.xdebug, files.xhprof.json, fractions]) {
    assert.deepEqual(await report(await exported(file, "fprof")), await report(file));
  }
  const totals = async (file) =>
    (await report(file, "--sort=name")).functions.map(({ total }) => total);
  const callgrind = await exported(files.xhprof.json, "callgrind");
  assert.deepEqual(await totals(callgrind), await totals(files.xhprof.json));
});

test("diff matches functions across formats, where they share a metric", async () => {
  for (const other of [files.xdebug, files.xhprof.serialized]) {
    const { stdout } = await fleetprof(["diff", files.fprof, other, "--json", "--limit=0"]);
    const rows = JSON.parse(stdout).functions.filter(({ name }) => name === "shared");
    assert.deepEqual(
      rows.map((row) => [row.calls_before, row.calls_after]),
      [[30200, 30200]],
    );
  }
  const folded = tempFile("a.folded", "first;shared 3\n");
  const { stderr } = await fleetprof(["diff", folded, files.xdebug], { check: false });
  assert.match(stderr, /no metric in common/);
  const { stdout } = await fleetprof(["diff", folded, files.xdebug, "--sample-ms=10"]);
  assert.match(stdout, /One side is a trace/);
});

test("a file reads the same gzipped, in UTF-16, with CRLF, and from a pipe", async () => {
  for (const file of [files.xdebug, files.xhprof.json]) {
    const text = readFileSync(file, "utf8");
    const expected = await report(file);
    const forms = [
      Buffer.concat([gzipSync(text.slice(0, 300)), gzipSync(text.slice(300))]),
      Buffer.from(`\ufeff${text}`, "utf16le"),
      `\ufeff${text.replaceAll("\n", "\r\n")}`,
    ];
    for (const form of forms) {
      assert.deepEqual(await report(tempFile("saved", form)), expected);
      const { stdout } = await fleetprof(["top", "--json", "-"], { input: form });
      assert.deepEqual(JSON.parse(stdout), expected);
    }
  }
});
