// Tests in CI: PHPUnit under `fleetprof run`, and budgets for each route.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  fleetprof,
  php,
  phpArgs,
  phpBuild,
  run,
  startCollector,
  tempDir,
  tempFile,
  until,
  which,
} from "../support/index.js";

const SHOP = `<?php
class Cart {
    public function __construct(private SQLite3 $db) {}
    public function size(): int { return $this->db->querySingle('SELECT 2'); }
    public function total(): int { return $this->db->querySingle('SELECT 40') /* more */; }
}
function migrate() { $db = new SQLite3(':memory:'); $db->exec('CREATE TABLE t (a)'); return $db; }
$GLOBALS['db'] = migrate();`;

const TESTS = `<?php namespace Shop;
use PHPUnit\\Framework\\Attributes\\DataProvider;
class CartTest extends \\PHPUnit\\Framework\\TestCase {
    private $name = 'not the test';
    private $cart;
    protected function setUp(): void { $this->cart = new \\Cart($GLOBALS['db']); }
    public function testSize() { $this->assertSame(2, $this->cart->size()); }
    public function testTotal() { $this->assertSame(40, $this->cart->total()); }
    public function testSkipped() { $this->markTestSkipped(); }
    public static function amounts() { return [[1], 'a | \`b\`' => [2]]; }
    /** @dataProvider amounts */
    #[DataProvider('amounts')]
    public function testAmount($n) { while ($n--) $this->assertSame(2, $this->cart->size()); }
    /* more */
}`;

/** Runs a command of PHP under `fleetprof run`. Gives the result, with the profile as `file`. */
async function record(args, { cwd, flags = [] } = {}) {
  const file = join(tempDir(), "run.fprof");
  const command = [phpBuild().cli, ...phpArgs(), ...args];
  const options = { cwd, check: false };
  return { ...(await fleetprof(["run", "-qo", file, ...flags, "--", ...command], options)), file };
}

function phpunit({ shop = "", tests = "", flags } = {}) {
  const cwd = tempDir({
    "shop.php": SHOP.replace("/* more */", shop),
    "CartTest.php": TESTS.replace("/* more */", tests),
  });
  const args = [which("phpunit"), "--bootstrap", "shop.php", "CartTest.php"];
  return record(args, { cwd, flags });
}

function check(source, budget, ...flags) {
  const args = ["check", source, "--budget", tempFile("budget.ini", budget), ...flags];
  return fleetprof(args, { check: false });
}

async function valuesOf(source, budget) {
  const { rules } = JSON.parse((await check(source, budget, "--json")).stdout);
  return Object.fromEntries(rules.map(({ route, key, value }) => [route ?? key, value]));
}

test("PHPUnit under run", async (t) => {
  const main = await phpunit();
  assert.equal(main.status, 0, main.stdout + main.stderr);
  const branch = await phpunit({
    shop: "+ $this->db->querySingle('SELECT 0')",
    tests: "public function testNew() { $this->assertSame(2, $this->cart->size()); }",
  });
  const QUERIES = {
    "Shop\\CartTest::testSize": 1,
    "Shop\\CartTest::testTotal": 1,
    "Shop\\CartTest::testSkipped": 0,
    "Shop\\CartTest::testAmount#0": 1,
    "Shop\\CartTest::testAmount#a | `b`": 2,
  };

  await t.test("each test is a request, traced or sampled", async () => {
    assert.deepEqual(await valuesOf(main.file, "[route *]\nqueries = 9"), QUERIES);
    const { file } = await phpunit({ flags: ["--sample"] });
    assert.deepEqual(await valuesOf(file, "[route *]\nqueries = 9"), QUERIES);
  });

  await t.test("the total still has everything, once", async () => {
    const whole = await valuesOf(
      main.file,
      "[request]\nqueries = 9\n[function Cart::size]\ncalls = 9",
    );
    assert.deepEqual(whole, { queries: 6, calls: 4 });
    const { functions } = JSON.parse((await fleetprof(["top", main.file, "--json"])).stdout);
    const calls = (name) => functions.find((row) => row.name === name).calls;
    assert.equal(calls("migrate"), 1);
    assert.equal(calls("PHPUnit\\Framework\\TestCase::runBare"), 5);
  });

  await t.test("the budget fails on the one test that gained a query", async () => {
    const budget = "[route Shop\\*]\nqueries = +0";
    assert.equal((await check(main.file, budget, "--baseline", main.file)).status, 0);
    const { status, stdout } = await check(branch.file, budget, "--baseline", main.file);
    assert.equal(status, 1);
    assert.deepEqual(stdout.replace(/ +\S+budget.ini:2/, "").match(/^(ok|BROKEN|UNJUDGED) .*/gm), [
      "ok        Shop\\*: queries is within its limit for 4 routes",
      "BROKEN    Shop\\CartTest::testTotal: queries is 2, over the limit of 1 (baseline 1)",
    ]);
    assert.match(stdout, /Cart::total\n +SQLite3::querySingle\n/);
    assert.match(stdout, /routes that the baseline lacks: 1\./);
  });

  await t.test("Markdown puts what is broken first, and keeps names as text", async () => {
    const budget = "[request]\nqueries = 6\n[route *]\nqueries = 1\n[route none]\nqueries = 1";
    const { status, stdout } = await check(main.file, budget, "--markdown");
    assert.equal(status, 1);
    assert.match(stdout, /^### fleetprof: the budget is broken\n/);
    assert.deepEqual(stdout.match(/^\| .*/gm).slice(1), [
      "| **Broken** | `` Shop\\CartTest::testAmount#a \\| `b` `` | queries | 2 | 1 | - |  |",
      "| Unjudged | `none` | queries | - | - | - | no route in the profile matches |",
      "| OK | `request` | queries | 6 | 6 | - |  |",
      "| OK | `*` | queries | | | | 4 routes |",
    ]);
    assert.match(stdout, /^ {4}Cart::size$/m);
  });

  await t.test("a failed test is not judged, and run exits as PHPUnit did", async () => {
    const { status, file } = await phpunit({ tests: "function testBad() { $this->fail(); }" });
    assert.equal(status, 1);
    const { stdout } = await check(file, "[route *]\nqueries = 9");
    assert.deepEqual(stdout.match(/^UNJUDGED +\S+/gm), ["UNJUDGED  Shop\\CartTest::testBad:"]);
  });

  await t.test("a method that Pest 2 has made is named without its prefix", async () => {
    const { file } = await phpunit({
      tests: `/** @test */ #[\\PHPUnit\\Framework\\Attributes\\Test]
        function __pest_evaluable_it_adds_up() { $this->assertTrue(true); }`,
    });
    assert.deepEqual(await valuesOf(file, "[route *it_*]\nqueries = 9"), {
      "Shop\\CartTest::it_adds_up": 0,
    });
  });

  await t.test("without run, a trace of PHPUnit is still one file of everything", async () => {
    const cwd = tempDir({ "shop.php": SHOP, "CartTest.php": TESTS });
    const ini = { "profiler.enabled": 1, "profiler.output": join(cwd, "trace.callgrind") };
    const args = phpArgs({ ini });
    await run(phpBuild().cli, [...args, which("phpunit"), "--bootstrap", "shop.php", "."], { cwd });
    assert.match(
      readFileSync(ini["profiler.output"], "utf8"),
      /migrate.*testTotal|testTotal.*migrate/s,
    );
  });
});

/** 100 jobs of each route. Of /rare two are slow, which shows in its p99; of /often, eight. */
const JOBS = `<?php
function between() {}
foreach (['/rare' => 2, '/often' => 8] as $route => $slow) {
    for ($i = 0; $i < 100; $i++) {
        between();
        profiler_begin($route);
        if ($i < $slow) usleep(200000);
        if ($i === 50) $big = strlen(str_repeat('x', $i << 18));
        profiler_end();
    }
}`;

test("profiler_begin() under run makes requests, whose percentiles a budget limits", async () => {
  const { file } = await record([tempFile("jobs.php", JOBS)]);
  const whole = await valuesOf(file, "[request]\npeak_memory = 1\n[function between]\ncalls = 1");
  assert.equal(whole.calls, 200);
  assert.ok(whole.peak_memory > 12e6 && whole.peak_memory < 16e6, `${whole.peak_memory}`);
  const areSlow = async (budget) =>
    Object.entries(await valuesOf(file, budget)).map(([name, us]) => [name, us >= 199_000]);
  assert.deepEqual(await areSlow("[route /*]\np95 = 1s"), [
    ["/rare", false],
    ["/often", true],
  ]);
  assert.deepEqual(await areSlow("[route /*]\np99 = 1s"), [
    ["/rare", true],
    ["/often", true],
  ]);
  assert.deepEqual(await areSlow("[request]\np95 = 1s\np99 = 1s"), [
    ["p95", false],
    ["p99", true],
  ]);
  assert.equal((await check(file, "[route /*]\np95 = 190ms")).status, 1);
  assert.equal((await check(file, "[route /*]\np95 = +0%", "--baseline", file)).status, 0);

  const merged = join(tempDir(), "merged.fprof");
  await fleetprof(["export", file, "-o", merged]);
  const { status, stdout } = await check(merged, "[route /rare]\np95 = 1s");
  assert.equal(status, 2);
  assert.match(stdout, /needs each request's time/);
});

test("a collector's percentiles are judged too", async (t) => {
  const collector = await startCollector(t);
  await php(JOBS, { ini: { "profiler.collector": collector.address } });
  await until(async () => (await collector.api("/api/histogram")).requests === 200);
  const budget = tempFile("budget.ini", "[request]\np99 = 180ms\n[route *]\np95 = 180ms");
  const args = ["check", "from=0", "--budget", budget, "--json"];
  const { rules } = JSON.parse((await collector.cli(args, { check: false })).stdout);
  assert.deepEqual(Object.fromEntries(rules.map(({ route, verdict }) => [route, verdict])), {
    null: "broken",
    "/rare": "pass",
    "/often": "broken",
  });
});
