// Why requests failed, and which of them are kept.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import {
  frameworksPath,
  JIT,
  OPCACHE,
  php,
  phpBuild,
  startCollector,
  startFpm,
  tempDir,
  until,
  workload,
} from "../support/index.js";

const SCRIPT = `<?php
class Refused extends RuntimeException {}
class Shop {
  function pay() { throw new Refused('PRIVATE'); } // refused
  function __call($name, $arguments) { $this->pay(); }
}
function render(Throwable $error) {
  try { throw new LogicException(); } catch (LogicException $other) { header('HTTP/1.1 500 Oh'); }
}
function quietly() { try { (new Shop)->pay(); } catch (Refused $e) { return $e; } }
function act($case) {
  switch ($case) {
    case 'fine': for ($i = 0; $i < 100; $i++) quietly(); break;
    case 'uncaught': array_map(fn () => (new Shop)->pay(), [1]); break; // mapped
    case 'wrapped':
      $first = quietly();
      strlen("$first");
      throw new class ('PRIVATE', 0, $first) extends Exception {}; // wrapped
    case 'magic': $name = strrev('ETAVIRP'); array_map((new Shop)->$name(...), [1]); break;
    case 'internal': intdiv(1, (int) $case); break; // internal
    case 'caught': try { (new Shop)->pay(); } catch (Error | Refused $e) { http_response_code(500); } break;
    case 'chosen':
      try { return (new Shop)->pay(); } catch (Error $e) { return; } catch (Refused $e) {
        if ($e->getCode()) return;
        http_response_code(500);
      }
      break;
    case 'rendered': try { (new Shop)->pay(); } catch (Refused $e) { render($e); } break;
    case 'handler': set_exception_handler('render'); (new Shop)->pay(); break;
    case 'forgiven': try { (new Shop)->pay(); } catch (Refused $e) { http_response_code(500); }
      http_response_code(200); break;
    case 'status':
      foreach ([1, 2] as $i) { try { (new Shop)->pay(); } catch (Refused $e) { quietly(); } }
      http_response_code(503); break; // status
    case 'header': header('Status: 502'); break; // header
    case 'fatal': require __DIR__ . '/twice.php'; break;
    case 'user': trigger_error('Allowed memory size of PRIVATE', E_USER_ERROR); break; // user
    case 'taken': set_error_handler(fn () => true); trigger_error('PRIVATE', E_USER_ERROR); break;
    case 'memory': for ($all = []; ; ) $all[] = str_repeat('x', 100000); // memory
    case 'time': set_time_limit(1); for (;;); // time
  }
}
profiler_route($_SERVER['ROUTE'] ?? $_SERVER['CASE']);
act($_SERVER['CASE']); // main
`;

const lineOf = (source, mark) => source.split("\n").findIndex((line) => line.includes(mark)) + 1;
const at = (mark) => `index.php:${lineOf(SCRIPT, `// ${mark}`)}`;
const causeOf = (failure) =>
  failure &&
  [failure.kind, failure.class, `${failure.file}:${failure.line}`].filter(Boolean).join(" ");

const REFUSED = `exception Refused ${at("refused")}`;
const CAUSES = {
  fine: null,
  uncaught: REFUSED,
  wrapped: `exception Exception@anonymous:${at("wrapped")} ${at("wrapped")}`,
  magic: REFUSED,
  internal: `exception DivisionByZeroError ${at("internal")}`,
  caught: REFUSED,
  chosen: REFUSED,
  rendered: REFUSED,
  handler: REFUSED,
  forgiven: null,
  status: `status ${at("status")}`,
  header: `status ${at("header")}`,
  fatal: "fatal twice.php:2",
  user: `fatal ${at("user")}`,
  taken: null,
  memory: `memory_limit ${at("memory")}`,
  time: `time_limit ${at("time")}`,
};

async function startSite(t, ini = {}) {
  const collector = await startCollector(t);
  const root = tempDir({ "index.php": SCRIPT, "twice.php": "<?php\nfunction act() {}" });
  const fpm = await startFpm(t, {
    ini: {
      "profiler.collector": collector.address,
      memory_limit: "16M",
      display_errors: 0,
      ...ini,
    },
  });
  const ask = (params) => fpm.request(join(root, "index.php"), { params });
  return { collector, ask };
}

const failuresOf = (collector, requests, selection) =>
  until(async () => {
    const answer = await collector.api("/api/failures", selection);
    return answer.requests >= requests && answer;
  });

describe("failures", { concurrency: 3 }, () => {
  const modes = {
    sampled: { "opcache.enable": 0 },
    opcache: OPCACHE,
    jit: JIT,
    traced: { "profiler.trace_one_in": 1 },
  };
  for (const [mode, ini] of Object.entries(modes)) {
    test(`${mode}: each request has its own cause, and no message`, async (t) => {
      const { collector, ask } = await startSite(t, { ...ini, "profiler.output": "" });
      const expected = { ...CAUSES };
      if (mode !== "sampled") delete expected.time;
      for (const CASE of Object.keys(expected)) await ask({ CASE });

      const count = Object.keys(expected).length;
      const profiles = await collector.profiles(count);
      const seen = profiles.map(({ route, failure }) => [route, causeOf(failure)]);
      assert.deepEqual(Object.fromEntries(seen), expected);
      assert.ok(profiles.every(({ failed, failure }) => failed === (failure !== null)));

      const stackOf = async (route) => {
        const { id } = profiles.find((profile) => profile.route === route);
        const answer = await collector.api("/api/failures", { id });
        assert.doesNotMatch(JSON.stringify(answer), /PRIVATE/i);
        return answer.failures[0].stack.map(({ name, file, line }) =>
          file ? `${name} ${file}:${line}` : name,
        );
      };
      const main = `{main} ${at("main")}`;
      assert.deepEqual(await stackOf("uncaught"), [
        main,
        `act ${at("mapped")}`,
        "array_map",
        `{closure} ${at("mapped")}`,
        `Shop::pay ${at("refused")}`,
      ]);
      assert.deepEqual(await stackOf("status"), [
        main,
        `act ${at("status")}`,
        "http_response_code",
      ]);
      assert.deepEqual((await stackOf("memory")).slice(0, 2), [main, `act ${at("memory")}`]);
      assert.equal((await stackOf("magic")).at(-1), `Shop::pay ${at("refused")}`);
      assert.equal((await stackOf("user")).at(-1), "trigger_error");
    });
  }

  test("a busy route counts each cause exactly, and keeps some of a rare one", async (t) => {
    const { collector, ask } = await startSite(t, {
      "profiler.trace_one_in": 50,
      "profiler.output": "",
    });
    const ledger = { fine: 350, caught: 300, status: 40, internal: 1 };
    for (const [CASE, count] of Object.entries(ledger)) {
      for (let i = 0; i < count; i++) await ask({ CASE, ROUTE: "busy" });
    }
    const check = async (selection) => {
      const answer = await failuresOf(collector, selection.failed ? 341 : 691, selection);
      assert.deepEqual([answer.failed, answer.unexplained, answer.estimated], [341, 0, false]);
      assert.deepEqual(
        answer.failures.map((cause) => [causeOf(cause), cause.count]),
        ["caught", "status", "internal"].map((name) => [CAUSES[name], ledger[name]]),
      );
      for (const cause of answer.failures) {
        const [example] = await collector.profiles(1, { id: cause.example });
        assert.equal(causeOf(example.failure), causeOf(cause));
      }
    };
    await check({ route: "busy" });
    // It rolls up what it has as it stops.
    await collector.stop();
    await collector.start();
    await check({ route: "busy" });
    await check({ failed: 1 });

    // No rollup has just these, so the counts come from a sample, and say so.
    const rough = await collector.api("/api/failures", { route: "busy", status: "5xx" });
    assert.deepEqual([rough.failed, rough.estimated, rough.unexplained], [341, true, null]);
    assert.ok(Math.abs(rough.failures[0].count - 300) < 100, `${rough.failures[0].count}`);

    const { stdout } = await collector.cli(["failures", "route=busy"]);
    assert.match(stdout, /^300 {2}Refused at index\.php:4 {2}as in \w{32}\n {4}Shop::pay {2}index/);
    assert.match(stdout, /\n341 of 691 requests failed\.\n$/);
  });

  for (const name of ["laravel", "symfony", "slim"]) {
    test(`${name}: a 500 that it made from an exception has that exception`, async (t) => {
      const collector = await startCollector(t);
      const script = workload(`${name}-routes`);
      const fpm = await startFpm(t, {
        env: { FRAMEWORKS: await frameworksPath() },
        ini: { "profiler.collector": collector.address, display_errors: 0, ...OPCACHE },
      });
      const place = (mark) => `index.php:${lineOf(readFileSync(script, "utf8"), mark)}`;
      const cases = [
        ["/throws/PRIVATE", 500, `exception DomainException ${place("new DomainException")}`],
        ["/nowhere", 404, null],
        name === "laravel" && ["/refuses", 503, `status ${place("'later', 503")}`],
        name !== "slim" && ["/dies/now", 500, `memory_limit ${place("1 << 30")}`],
      ].filter(Boolean);
      for (const [uri] of cases) {
        await fpm.request(script, { uri, params: { SCRIPT_NAME: "/index.php" } });
      }
      const profiles = await collector.profiles(cases.length);
      assert.deepEqual(
        profiles.map(({ status, failure }) => [status, causeOf(failure)]).reverse(),
        cases.map(([, ...rest]) => rest),
      );
      assert.doesNotMatch(JSON.stringify(await collector.api("/api/failures")), /PRIVATE/);
    });
  }

  test("a job fails with what it threw, and a script with its exit code", async (t) => {
    const collector = await startCollector(t);
    const root = tempDir({
      "jobs.php": `<?php
        function job($fails) { if ($fails) throw new RangeException(); }
        foreach ([true, false] as $fails) try { job($fails); } catch (RangeException) {}`,
      "exits.php": "<?php exit(3);",
    });
    const ini = { "profiler.collector": collector.address };
    await php(join(root, "jobs.php"), { ini: { ...ini, "profiler.jobs": "job" } });
    await php(join(root, "exits.php"), { ini, check: false });
    const [exited, ...jobs] = await collector.profiles(3);
    const line = phpBuild().version >= 80400 ? 1 : null;
    assert.deepEqual([exited.failure.kind, exited.failure.line], ["exit", line]);
    assert.deepEqual(
      jobs.map(({ failure }) => causeOf(failure)),
      [null, "exception RangeException jobs.php:2"],
    );
  });
});
