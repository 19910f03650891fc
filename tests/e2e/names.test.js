// The names of templates, generated code, closures and WordPress's hooks, in every kind of stack.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import {
  frameworksPath,
  JIT,
  OPCACHE,
  php,
  phpArgs,
  phpBuild,
  start,
  startCollector,
  startFpm,
  startWordpress,
  tempDir,
  until,
  workload,
} from "../support/index.js";

const env = { FRAMEWORKS: await frameworksPath() };
const KINDS = { sample: { "profiler.sample_ms": 1 }, trace: { "profiler.enabled": 1 } };

const place = ({ name, file, line }) => `${name} ${file}:${line ?? 0}`;
const namesOf = (stack) => stack.map(({ name }) => name);

async function functionsOf(collector, selection, requests = 1) {
  await collector.profiles(requests, selection);
  return (await collector.api("/api/functions", { ...selection, limit: 10000 })).functions;
}

const failureOf = (collector, selection) =>
  until(async () => (await collector.api("/api/failures", selection)).failures[0]);

/** Of each way to render: the frames between the script and work() that are not the library's. */
const STACKS = {
  blade: [
    "{file:views/cart.blade.php} views/cart.blade.php:0",
    "{closure:views/cart.blade.php#2} views/cart.blade.php:0",
  ],
  twig: [
    "cart.twig::doDisplay views/cart.twig:1",
    "layout.twig::doDisplay views/layout.twig:3",
    "cart.twig::block_content views/cart.twig:4",
    "cart.twig@embed:4::doDisplay views/cart.twig:4",
    "box.twig::doDisplay views/box.twig:2",
    "cart.twig@embed:4::block_inside views/cart.twig:7",
  ],
  container: [
    "Container\\getMyMailerService::do var/cache/prod/Container/getMyMailerService.php:LINE",
  ],
  "twig-string": ["?-page::doDisplay ?-page:2"],
};
STACKS["twig-uncached"] = STACKS.twig;

const generated = (stack) =>
  stack
    .map(place)
    .filter((text) => / views\/|-page|MailerService::do/.test(text))
    .map((text) => text.replace(/(Service\.php):[1-9]\d*$/, "$1:LINE"));

describe("names", { concurrency: 3 }, () => {
  for (const [engine, expected] of Object.entries(STACKS)) {
    test(`${engine}: spans, failures and running requests have the source's names`, async (t) => {
      const collector = await startCollector(t);
      const script = workload("templates");
      const options = (app, ini) => ({
        env,
        check: false,
        ini: { "profiler.collector": collector.address, "profiler.app": app, ...ini },
      });
      const act = (app, action, ini) =>
        php(script, { ...options(app, ini), args: [engine, action] });

      for (const [app, ini] of Object.entries({ sample: {}, trace: { ...KINDS.trace, ...JIT } })) {
        await act(app, "query", ini);
        await collector.profiles(1, { app });
        const { spans } = await collector.api("/api/spans", { app });
        const query = spans.find(({ text }) => text === "SELECT ?");
        assert.deepEqual(generated(query.stack_frames), expected, app);
      }

      await act("die", "die", { ...KINDS.trace, ...OPCACHE });
      assert.deepEqual(generated((await failureOf(collector, { app: "die" })).stack), expected);

      await act("divide", "divide");
      const cause = await failureOf(collector, { app: "divide" });
      if (engine !== "container") {
        assert.equal(`${cause.file}:${cause.line ?? 0}`, expected.at(-1).split(" ")[1]);
      }
      // An exception's trace does not say which closure it was.
      const unnamed = expected.map((text) => text.replace(/^\{closure:\S*/, "{closure}"));
      assert.deepEqual(generated(cause.stack), unnamed);

      // PHP is blocked, so the helper thread reads its stack, and can't judge a private name.
      const args = [...phpArgs(options("block", OPCACHE)), script, engine, "block"];
      start(t, phpBuild().cli, args, { env });
      const stack = await until(async () => {
        const { groups } = await collector.api("/api/running", { app: "block" });
        return groups.find((group) => group.stack.at(-1)?.name === "fread")?.stack;
      });
      if (engine === "twig-string") assert.ok(stack.map(place).includes("?::doDisplay ?:2"));
      else assert.deepEqual(generated(stack), expected);
    });
  }

  for (const [kind, ini] of Object.entries(KINDS)) {
    test(`a ${kind} has Twig's source lines, and none for Blade`, async (t) => {
      const collector = await startCollector(t);
      const script = workload("templates");
      const own = { ...ini, ...OPCACHE, "profiler.collector": collector.address };
      for (const engine of ["twig", "blade"]) await php(script, { env, ini: own, args: [engine] });
      await collector.profiles(2);
      const callsWork = async (name) => {
        const { lines } = await collector.api("/api/lines", { function: name });
        const found = lines.filter(({ callees }) => namesOf(callees).includes("work"));
        return found.map(({ line }) => line);
      };
      assert.deepEqual(await callsWork("cart.twig@embed:4::block_inside"), [7]);
      const closure = "{closure:views/cart.blade.php#2}";
      assert.ok(namesOf(await functionsOf(collector, {})).includes(closure));
      assert.deepEqual(await callsWork(closure), []);
    });

    test(`a ${kind} tells apart the closures of one line`, async (t) => {
      const collector = await startCollector(t);
      const folder = tempDir({
        "line.php": `<?php function each_of(...$steps) { foreach ($steps as $step) $step(); }
          each_of(fn () => usleep(10_000), fn () => (fn () => usleep(90_000))(), fn () => 0);`,
      });
      // The second run takes its code from opcache's files.
      const cache = { ...OPCACHE, "opcache.file_cache": tempDir(), "opcache.file_cache_only": 1 };
      for (const [app, more] of Object.entries({ plain: {}, cold: cache, warm: cache })) {
        const own = { "profiler.collector": collector.address, "profiler.app": app };
        await php(join(folder, "line.php"), { ini: { ...ini, ...more, ...own } });
        const functions = await functionsOf(collector, { app });
        const total = (end) => functions.find(({ name }) => name === `{closure:line.php:2${end}}`);
        assert.ok(total("").total >= 8000 && total("#2").total >= 88_000, app);
        assert.ok(total("#3").total >= 88_000 && total("#3").total <= total("#2").total, app);
        if (kind === "trace") assert.deepEqual([total("").calls, total("#4").calls], [1, 1]);
      }
    });
  }

  test("the same code in two release folders has the same functions", async (t) => {
    const collector = await startCollector(t);
    const source = dirname(workload("templates"));
    const containers = [];
    const seen = [];
    for (const release of ["20270101090000", "20270102090000"]) {
      const folder = join(tempDir(), "releases", release);
      cpSync(source, folder, { recursive: true, preserveTimestamps: true });
      const ini = { "profiler.collector": collector.address, "profiler.release": release };
      for (const engine of ["blade", "twig", "container"]) {
        const options = { env, args: [engine] };
        await php(join(folder, "index.php"), { ...options, profiler: false });
        await php(join(folder, "index.php"), { ...options, ini: { ...ini, ...KINDS.trace } });
      }
      containers.push(readdirSync(join(folder, "var/cache/prod")).sort().join());
      const functions = await functionsOf(collector, { release }, 3);
      seen.push(functions.map(({ name, file }) => `${name} ${file}`).sort());
    }
    assert.notEqual(containers[0], containers[1]);
    assert.deepEqual(seen[0], seen[1]);
    assert.doesNotMatch(seen[0].join("\n"), /[0-9a-f]{32}|(^|\/)Container\w{7}[\\/]/m);
    const diff = await collector.cli([
      "diff",
      "release=20270101090000",
      "release=20270102090000",
      "--json",
    ]);
    const statuses = JSON.parse(diff.stdout).functions.map(({ status }) => status);
    assert.deepEqual([...new Set(statuses)], ["both"]);
  });

  test("WordPress shows which hook is running, without the words of its data", async (t) => {
    const [collector, site] = await Promise.all([startCollector(t), startWordpress(t)]);
    mkdirSync(join(site.root, "wp-content/mu-plugins"), { recursive: true });
    writeFileSync(
      join(site.root, "wp-content/mu-plugins/shop.php"),
      `<?php profiler_label('case', $_GET['case']);
      add_action('wp_footer', function () {
        add_filter("shop_greet_$_GET[who]", 'shop_greet');
        foreach ([1, 2, 3] as $round) apply_filters("shop_greet_$_GET[who]", 'hello');
        apply_filters('shop_unheard', 1);
      });
      function shop_greet() {
        remove_filter(current_filter(), $_GET['case'] === 'trace' ? 'nothing' : 'shop_greet');
        $GLOBALS['wpdb']->query('SELECT SLEEP(0.05)');
        if ($_GET['case'] === 'throw') throw new LogicException();
        if ($_GET['case'] === 'block') $GLOBALS['wpdb']->query('SELECT SLEEP(60)');
      }`,
    );
    const ini = { "profiler.collector": collector.address, "zend.exception_ignore_args": 1 };
    const [sampled, traced] = await Promise.all(
      Object.values(KINDS).map((more) => startFpm(t, { ini: { ...ini, ...more } })),
    );
    const get = (fpm, name) => fpm.request(site.script, { uri: `/?case=${name}&who=qzsecretqz` });
    const hooksOf = (stack) => namesOf(stack).filter((name) => /^(do_action|apply_f)/.test(name));
    const expected = ["do_action(wp_footer)", "apply_filters(shop_greet_?)"];

    for (const [kind, fpm] of Object.entries({ sample: sampled, trace: traced })) {
      await get(fpm, kind);
      const selection = { case: kind };
      const functions = await functionsOf(collector, selection);
      const row = (name) => functions.find((each) => each.name === name);
      for (const name of expected) assert.ok(row(name).total >= 45_000, `${kind} ${name}`);
      assert.doesNotMatch(JSON.stringify(functions), /qzsecret/);
      const { spans } = await collector.api("/api/spans", { ...selection, limit: 1000 });
      const sleep = spans.find(({ text }) => text === "SELECT SLEEP(?)");
      assert.deepEqual(hooksOf(sleep.stack_frames), expected);
      if (kind === "trace") {
        assert.deepEqual(
          [...expected, "do_action(init)"].map((name) => row(name).calls),
          [1, 3, 1],
        );
        assert.ok(!row("apply_filters(shop_unheard)") && row("apply_filters").calls > 100);
      }
    }

    await get(sampled, "throw");
    assert.deepEqual(hooksOf((await failureOf(collector, { case: "throw" })).stack), expected);

    get(sampled, "block").catch(() => {});
    const stack = await until(async () => {
      const { groups } = await collector.api("/api/running");
      return groups.find(({ span }) => span === "SELECT SLEEP(?)")?.stack;
    });
    assert.match(
      hooksOf(stack).join(" "),
      /^do_action\(wp_footer\) apply_filters\((shop_greet_)?\?\)$/,
    );
  });
});
