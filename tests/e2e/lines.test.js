// Lines from real scripts: in samples, traces, spans, the CLI and other tools.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import {
  fleetprof,
  goEnv,
  JIT,
  OPCACHE,
  php,
  plantedShares,
  run,
  startCollector,
  tempDir,
  until,
  workload,
  worstError,
  xdebugProfile,
} from "../support/index.js";

const top = async (file, ...more) =>
  JSON.parse((await fleetprof(["top", file, "--json", "--report", "lines", ...more])).stdout);

// A loaded machine gives few independent samples: tests/bench/lines.js holds them to 3 points.
for (const [engine, ini] of Object.entries({ interpreter: OPCACHE, JIT })) {
  test(`planted hot lines get their shares in the ${engine}`, async (t) => {
    const all = await plantedShares(await startCollector(t), "v1", ini, 800);
    if (engine === "JIT") {
      // Its machine code for arithmetic never says where it is, and no line is made up.
      assert.deepEqual(
        all.arithmetic.map((share) => share < 15),
        [true, true, true],
      );
      delete all.arithmetic;
    }
    for (const [name, shares] of Object.entries(all)) {
      assert.ok(worstError(shares) < 15, `${name}: ${shares}`);
    }
  });

  test(`operators that outlast the period keep their own lines in the ${engine}`, async (t) => {
    const script = `<?php function compare($a, $b) {
        $x = $a == $b;
        $x = $a == $b; $x = $a == $b;
        $x = $a == $b; $x = $a == $b; $x = $a == $b; $x = $a == $b; $x = $a == $b;
        return md5($x);
      }
      [$a, $b] = [array_fill(0, 3000, range(1, 3000)), array_fill(0, 3000, range(1, 3000))];
      for ($i = 0; $i < 3; $i++) compare($a, $b);`;
    const collector = await startCollector(t);
    await php(script, { ini: { ...ini, "profiler.collector": collector.address } });
    await collector.profiles(1);
    const answer = await collector.api("/api/lines", { function: "compare" });
    const selfOf = (number) => answer.lines.find(({ line }) => line === number)?.self ?? 0;
    const shares = [2, 3, 4].map((line) => (100 * selfOf(line)) / answer.function.total);
    assert.ok(worstError(shares) < 15, `${shares}`);
  });
}

test("a built-in that returns before its sample is taken keeps its time", async (t) => {
  const script = `<?php $text = str_repeat('<b>', 10);
    for ($i = 0; $i < 1_000_000; $i++) {
      htmlspecialchars($text); md5($text); sha1($text); urlencode($text); strip_tags($text);
    }`;
  const collector = await startCollector(t);
  const own = { "profiler.collector": collector.address, "profiler.sample_ms": 1 };
  await php(script, { ini: { ...OPCACHE, ...own } });
  await collector.profiles(1);
  const { functions } = await collector.api("/api/functions");
  const { share } = functions.find(({ name }) => name === "{main}");
  assert.ok(share < 0.3, `the loop itself has ${share}`);
});

for (const [kind, ini] of Object.entries({ sample: {}, trace: { "profiler.enabled": 1 } })) {
  test(`in a ${kind}, a generator that delegates is on the line of its yield from`, async (t) => {
    const script = `<?php
      function inner($db) { yield 1; $db->query('SELECT 1'); }
      function middle($db) { yield from inner($db); }
      function outer($db) { yield from middle($db); }
      function page($db) { foreach (outer($db) as $row); }
      page(new PDO('sqlite::memory:'));`;
    const collector = await startCollector(t);
    await php(script, { ini: { ...ini, "profiler.collector": collector.address } });
    await collector.profiles(1);
    const { spans } = await collector.api("/api/spans");
    const stack = spans.find(({ text }) => text === "SELECT ?").stack_frames;
    assert.deepEqual(
      stack.slice(1, -1).map(({ name, line }) => `${name}:${line}`),
      ["page:5", "outer:4", "middle:3", "inner:2"],
    );
  });
}

const SHOP = `<?php
function pause($us) { usleep($us); }
function ask($db, $sql) { return $db->query($sql); }
function rows() { yield 1; yield 2; }
function page($db) {
  pause(1000);
  pause(100000);
  ask($db, 'SELECT 1');
  for ($i = 0; $i < 7; $i++) {
    ask($db, 'SELECT 1, 2');
  }
  foreach (rows() as $row) $db->query('SELECT 1, 2, 3');
}
$db = new PDO('sqlite::memory:');
page($db);
for ($i = 0; $i < 6; $i++) $db->query('SELECT 1, 2, 3');
`;

async function runShop(t, ini) {
  const folder = tempDir({ "shop.php": SHOP });
  const collector = await startCollector(t);
  const own = { "profiler.collector": collector.address, "profiler.sample_ms": 1 };
  await php(join(folder, "shop.php"), { ini: { ...ini, ...own } });
  await until(async () => (await collector.api("/api/functions")).requests > 0);
  return { folder, collector };
}

for (const [kind, ini] of Object.entries({ sample: {}, trace: { "profiler.enabled": 1 } })) {
  test(`a ${kind} puts queries and waits on the lines that made them`, async (t) => {
    const { folder, collector } = await runShop(t, ini);
    const { spans } = await collector.api("/api/spans");
    const found = spans.map((row) => [row.caller_line, row.caller, row.count, row.n_plus_one]);
    assert.deepEqual(
      found.sort(([a], [b]) => a - b),
      [
        [8, "page", 1, false],
        [10, "page", 7, true],
        [12, "page", 2, false],
        [14, "{main}", 1, false],
        [16, "{main}", 6, true],
      ],
    );
    assert.deepEqual(
      spans.find((row) => row.count === 7).stack_frames.map((row) => `${row.file}:${row.line}`),
      ["shop.php:15", "shop.php:10", "shop.php:3", ":null"],
    );

    const { lines } = await collector.api("/api/lines", { function: "page" });
    const at = (number) => lines.find(({ line }) => line === number);
    assert.ok(at(7).total >= 95_000, JSON.stringify(lines));
    assert.equal(at(7).callees[0].name, "pause");
    if (kind === "trace") {
      assert.ok(at(6).total >= 1000 && lines.every(({ self }) => self === null));
      const counts = lines.flatMap(({ line, callees }) =>
        callees.map(({ name, calls }) => `${line} ${name} ${calls}`),
      );
      const expected = "10 ask 7,12 PDO::query 2,12 rows 1,6 pause 1,7 pause 1,8 ask 1";
      assert.equal(counts.sort().join(), expected);
    }

    const cli = (...words) => collector.cli([...words, "--resolve", folder]);
    const table = await cli("top", "--report", "lines", "--function", "page");
    assert.match(table.stdout, /shop\.php:7 {2}pause\(100000\);/);

    const [callgrind, pprof] = ["callgrind.out", "profile.pb.gz"].map((name) => join(folder, name));
    await cli("export", "", "-o", callgrind);
    const { stdout, stderr } = await run("callgrind_annotate", [
      "--auto=yes",
      "--threshold=100",
      callgrind,
    ]);
    assert.equal(stderr, "");
    const [, tens] = stdout.match(/pause\(100000\);\n *([\d,]+) .*=> .*:pause \(1x\)/);
    assert.ok(Math.abs(tens.replaceAll(",", "") / 100 - at(7).total) < 1, stdout);

    await cli("export", "", "-o", pprof);
    const flags = ["tool", "pprof", "-unit=ns", "-symbolize=none", "-list=^page$", pprof];
    const listing = (await run("go", flags, { env: goEnv(), timeoutMs: 600_000 })).stdout;
    const [, cumulative] = listing.match(/ (\d+)ns +7: {2}pause\(100000\);/);
    assert.ok(Math.abs(cumulative / 1000 - at(7).total) < 1, listing);
  });
}

function add(counts, file, line, callee, calls) {
  const name = callee.replace("->", "::").replace(/.*\{closure:.*/, "closure");
  const key = `${basename(file)}:${line} ${name}`;
  counts[key] = (counts[key] ?? 0) + calls;
}

/** Xdebug writes a block for each call: `calls=1`, then a cost line that starts with the call's. */
function sitesByXdebug(text) {
  const names = { fl: [], fn: [] };
  const now = {};
  const counts = {};
  const parts = /^(c?)(fl|fn)=\((\d+)\) ?(.*)$|^calls=.*\n(\d+) /gm;
  for (const [, ofCallee, key, id, name, line] of text.matchAll(parts)) {
    if (key) {
      names[key][id] ??= name;
      now[ofCallee + key] = names[key][id];
    } else if (
      !/^(php::|(require|include)(_once)?::|eval)/.test(now.cfn) &&
      !/^php::/.test(now.fn)
    ) {
      add(counts, now.fl, line, now.cfn, 1);
    }
  }
  return counts;
}

test("each call site in PHP-Parser has Xdebug's count", async () => {
  const script = workload("php-parser");
  const expected = sitesByXdebug(readFileSync(await xdebugProfile(script), "utf8"));
  const output = join(tempDir(), "trace.fprof");
  await php(script, { ini: { "profiler.enabled": 1, "profiler.output": output } });
  const counts = {};
  for (const { file, line, callees } of (await top(output)).lines) {
    for (const { name, kind, calls } of callees) {
      if (kind === "user") add(counts, file, line, name, calls);
    }
  }
  assert.ok(Object.keys(expected).length > 300);
  assert.deepEqual(counts, expected);
});
