// /debug/pprof/profile, as `go tool pprof` and the scrapers use it.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  fleetprof,
  goEnv,
  httpRequest,
  pprofTop,
  run,
  startCgi,
  startCollector,
  tempDir,
  tempFile,
} from "../support/index.js";

const PATH = "/debug/pprof/profile";

async function startApp(t, collector, app) {
  const ini = {
    "profiler.collector": collector.address,
    "profiler.app": app,
    "profiler.sample_ms": 1,
  };
  const worker = await startCgi(t, { ini });
  const script = tempFile(
    "index.php",
    `<?php function ${app}_work() { for ($i = 0; $i < 100000; $i++) md5("$i"); }
    function ${app}_wait() { do usleep(5000); while (!file_exists($_GET['until'] ?? '/')); }
    ${app}_work(); ${app}_wait();`,
  );
  return (uri) => worker.request(script, { uri });
}

/** Keeps every app busy until `promise` settles. */
async function during(promise, apps) {
  let isDone = false;
  const done = promise.finally(() => {
    isDone = true;
  });
  const load = async () => {
    while (!isDone) await Promise.all(apps.map((request) => request()));
  };
  return (await Promise.all([done, load()]))[0];
}

async function functionsIn({ status, bytes, text }, ...options) {
  assert.equal(status, 200, text);
  return JSON.parse(
    (await fleetprof(["top", tempFile("profile", bytes), "--json", ...options])).stdout,
  );
}

test("the pprof endpoint", async (t) => {
  const collector = await startCollector(t);
  const apps = [await startApp(t, collector, "shop"), await startApp(t, collector, "blog")];
  const withToken = `http://any:${collector.token}@127.0.0.1:${collector.port}${PATH}`;
  const get = (query, token = collector.token) =>
    httpRequest(`${collector.url}${PATH}?${query}`, { token });

  await t.test("has an empty profile while nothing runs", async () => {
    const { sum, metrics } = await functionsIn(await get("seconds=1"));
    assert.deepEqual([sum, metrics], [0, ["wall", "cpu", "samples"]]);
  });

  await t.test("counts a request that began before it was asked, and only once", async () => {
    const signal = join(tempDir(), "go");
    const slow = apps[0](`/?until=${signal}`);
    const before = await get("seconds=1");
    const around = get("seconds=5");
    await get("seconds=1");
    writeFileSync(signal, "");
    await slow;
    assert.equal((await functionsIn(before)).sum, 0);
    const { sum } = await functionsIn(await around);
    const [{ wall_us }] = await collector.profiles(1);
    assert.ok(Math.abs(sum - wall_us) < 2000, `${sum} of ${wall_us} us`);
    assert.equal((await functionsIn(await get("seconds=1"))).sum, 0);
  });

  await t.test("gives go tool pprof the CPU time of a selection", async () => {
    const { text, costs } = await during(pprofTop(`${withToken}?app=shop&seconds=3`), apps);
    assert.match(text, /^Type: cpu$/m);
    assert.match(text, /^Duration: 3s/m);
    assert.ok(costs.get("shop_work")[1] > (costs.get("shop_wait")?.[1] ?? 0));
    assert.ok(!costs.has("blog_work"));
  });

  await t.test("has the period that Pyroscope and Parca name a profile after", async () => {
    const { bytes } = await during(get("seconds=2&metric=wall"), apps);
    const { stdout } = await run("go", ["tool", "pprof", "-raw", tempFile("profile", bytes)], {
      env: goEnv(),
    });
    assert.match(stdout, /^PeriodType: wall nanoseconds\nPeriod: (9\d{5}|10\d{5})\n/m);
  });

  await t.test("keeps to the app of a token", async () => {
    const add = ["access", "add", "scraper", "--role", "read", "--app", "blog"];
    const token = (await collector.cli(add)).stdout.trim();
    const { functions } = await functionsIn(await during(get("seconds=3&app=*", token), apps));
    assert.deepEqual(
      functions.map(({ name }) => name).filter((name) => name.endsWith("_work")),
      ["blog_work"],
    );
  });

  await t.test("refuses a wrong password, and tells go tool pprof of a mistake", async () => {
    await assert.rejects(pprofTop(withToken.replace(collector.token, "wrong")), /401/);
    await assert.rejects(pprofTop(`${withToken}?seconds=1&from=-1h`), /takes no from, to/);
  });

  await t.test("does not hold up a collector that stops", async () => {
    const waiting = get("seconds=180").catch(() => {});
    await get("seconds=1");
    assert.deepEqual(await collector.stop(), { status: 0, signal: null });
    await waiting;
  });
});
