// A release is named after its deploy, and is that of the code that really ran. Each page names its
// route after its own version, which is the ledger that the labels are checked against.

import assert from "node:assert/strict";
import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import {
  deliveryStats,
  OPCACHE,
  php,
  run,
  sleep,
  startCollector,
  startFpm,
  tempDir,
  until,
} from "../support/index.js";

const page = (version) =>
  `<?php profiler_route("${version}"); echo "${version}"; isset($_GET["reset"]) && opcache_reset();`;

function replace(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.new`, text);
  renameSync(`${path}.new`, path);
}

function link(path, target) {
  symlinkSync(target, `${path}.new`);
  renameSync(`${path}.new`, path);
}

/** Such as { "v1 41": 20 }: how many requests of each route had each release. */
async function labelled(collector, count) {
  await deliveryStats(collector, ({ received }) => received === count);
  return until(async () => {
    const found = {};
    const { labels } = await collector.api("/api/labels", { key: "release" });
    for (const { value } of labels.release) {
      const { routes } = await collector.api("/api/routes", { release: value });
      for (const { route, requests } of routes) found[`${route} ${value}`] = requests;
    }
    return labels.release.reduce((sum, { requests }) => sum + requests, 0) === count && found;
  });
}

/** FPM, and `get`, which notes the version of the code that answered. */
async function site(t, script, ini, pool) {
  const collector = await startCollector(t);
  ini = { ...ini, "profiler.collector": collector.address };
  const fpm = await startFpm(t, { workers: 3, ini, pool });
  const ledger = {};
  let count = 0;
  const get = async (uri) => {
    const { body } = await fpm.request(script, { uri });
    ledger[body] = (ledger[body] ?? 0) + 1;
    count++;
    return body;
  };
  const load = (each) =>
    Promise.all(
      Array.from({ length: 4 }, async () => {
        for (let i = 0; i < each; i++) await get();
      }),
    );
  const check = async (releases) =>
    assert.deepEqual(
      await labelled(collector, count),
      Object.fromEntries(
        Object.entries(releases).map(([version, name]) => [`${version} ${name}`, ledger[version]]),
      ),
    );
  return { collector, get, load, check };
}

const RECYCLED = { "pm.max_requests": 25 };
const FROZEN = { ...OPCACHE, "opcache.validate_timestamps": 0 };

for (const [name, ini, isRootSet] of [
  ["with no opcache", { "opcache.enable": 0 }],
  ["under opcache", FROZEN],
  ["under opcache, with profiler.root", FROZEN, true],
]) {
  test(`a link is switched under load, ${name}`, async (t) => {
    const top = tempDir({
      "builds/41/public/index.php": page("v1"),
      "builds/42/public/index.php": page("v2"),
      "builds/42/REVISION": "  9fceb02 \r\ndeployed on Monday\n",
    });
    const current = join(top, "live");
    link(current, "builds/41");
    const root = isRootSet ? { "profiler.root": current } : {};
    const { get, load, check } = await site(
      t,
      join(current, "public/index.php"),
      { ...ini, ...root },
      RECYCLED,
    );
    await load(5);
    const loading = load(50);
    await sleep(20);
    link(current, "builds/42");
    await loading;
    if (ini === FROZEN) {
      assert.equal(await get("/?reset"), "v1", "new workers still ran the old code");
    }
    await until(async () => (await get()) === "v2");
    await load(25);
    await check({ v1: "41", v2: "9fceb02" });
  });
}

test("a deploy in place is named once opcache lets go of the old code", async (t) => {
  const top = tempDir({ "index.php": page("v1"), REVISION: "one" });
  const { get, load, check } = await site(t, join(top, "index.php"), FROZEN, RECYCLED);
  await load(5);
  replace(join(top, "index.php"), page("v2"));
  replace(join(top, "REVISION"), "two");
  await sleep(1100);
  await load(25);
  assert.equal(await get("/?reset"), "v1");
  await until(async () => (await get()) === "v2");
  await load(10);
  await check({ v1: "one", v2: "two" });
});

test("a REVISION that is written after the code is noticed, and so is the agent's", async (t) => {
  const top = tempDir({ "index.php": page("v1"), REVISION: "one" });
  const ini = { ...OPCACHE, "opcache.revalidate_freq": 0 };
  const { collector, load } = await site(t, join(top, "index.php"), ini);
  const agents = async (release, paused) => {
    await load(3);
    const all = (await collector.api("/api/status")).agents;
    return (
      all.length > 0 &&
      all.every((agent) => agent.labels.release === release && agent.paused === paused)
    );
  };
  await until(() => agents("one", false));
  await collector.fetch("/api/pause?release=one", { method: "POST" });
  await until(() => agents("one", true));
  replace(join(top, "REVISION"), "two");
  await until(() => agents("two", false));
  await until(async () => (await collector.api("/api/histogram", { release: "two" })).requests > 0);
});

test("a fixed script that includes the release follows the link", async (t) => {
  const top = tempDir({
    "www/index.php": `<?php clearstatcache(true); require dirname(__DIR__) . "/current/app.php";`,
    "releases/1/app.php": page("v1"),
    "releases/2/app.php": page("v2"),
  });
  link(join(top, "current"), "releases/1");
  const ini = { "opcache.enable": 0, "profiler.root": join(top, "current") };
  const { load, check } = await site(t, join(top, "www/index.php"), ini);
  await load(5);
  link(join(top, "current"), "releases/2");
  await load(5);
  await check({ v1: "1", v2: "2" });
});

test("a worker keeps the release that it was started from", async (t) => {
  const collector = await startCollector(t);
  const top = tempDir({
    REVISION: "one",
    "late.php": "<?php",
    "worker.php": `<?php
      for ($i = 0; $i < 3; $i++) {
        profiler_begin("job");
        file_put_contents(__DIR__ . "/REVISION", "two");
        require __DIR__ . "/late.php";
        usleep($i === 0 ? 1100000 : 0);
        profiler_end();
      }`,
  });
  await php(join(top, "worker.php"), { ini: { "profiler.collector": collector.address } });
  assert.deepEqual(await labelled(collector, 3), { "job one": 3 });
});

test("which folders and files name a release", async (t) => {
  const collector = await startCollector(t);
  const code = "<?php profiler_route($argv[1]);";
  const top = tempDir({
    "releases/7/api/composer.json": "{}",
    "releases/7/api/run.php": code,
    "releases/8/api/run.php": code,
    "releases/8/REVISION": "above",
    "blue/api/run.php": code,
    "data/shop/run.php": code,
    "data/plain/run.php": code,
    "empty/run.php": code,
    "empty/REVISION": "\n",
    "long/run.php": code,
    "long/REVISION": "x".repeat(5000),
    "pipe/run.php": code,
    "odd/run.php": code,
    "odd/REVISION": Buffer.from("a\x1b\xff", "latin1"),
  });
  link(join(top, "current"), "blue");
  link(join(top, "shop"), "data/shop");
  link(join(top, "www"), "data");
  await run("mkfifo", [join(top, "pipe/REVISION")]);
  const cases = [
    ["releases/7/api", "7"],
    ["releases/8/api", "above"],
    ["releases/8/api", "set", { "profiler.release": "set" }],
    ["current/api", "blue"],
    ["shop", undefined],
    ["www/plain", undefined],
    ["empty", undefined],
    ["pipe", undefined],
    ["long", "x".repeat(127)],
    ["odd", "a\\x1b\\xff"],
  ];
  for (const [index, [folder, , ini]] of cases.entries()) {
    await php(join(top, folder, "run.php"), {
      args: [`${index}`],
      ini: { "profiler.collector": collector.address, ...ini },
    });
  }
  const profiles = await collector.profiles(cases.length);
  assert.deepEqual(
    cases.map((_, index) => profiles.find(({ route }) => route === `${index}`).labels.release),
    cases.map(([, release]) => release),
  );
});

test("old code keeps its name when its REVISION is deleted", async (t) => {
  const top = tempDir({ "releases/1/index.php": page("v1"), "releases/1/REVISION": "one" });
  const { load, check } = await site(t, join(top, "releases/1/index.php"), FROZEN);
  await load(3);
  rmSync(join(top, "releases/1/REVISION"));
  await sleep(1100);
  await load(3);
  await check({ v1: "one" });
});
