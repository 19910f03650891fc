// Trace orders and pauses, from the API to real workers.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  counted,
  deliveryStats,
  php,
  startCgi,
  startCollector,
  startFpm,
  tempFile,
  until,
  visit,
} from "../support/index.js";

const page = tempFile("page.php", "<?php usleep(2000); profiler_route($_GET['route'] ?? 'page');");

async function post(collector, path, query = {}) {
  const response = await collector.fetch(`${path}?${new URLSearchParams(query)}`, {
    method: "POST",
  });
  return { status: response.status, ...(await response.json()) };
}

const traces = async (collector, order) =>
  (await collector.api("/api/profiles", { order: order.id })).profiles;

test("an order gives as many traces as it asks for, however many workers race", async (t) => {
  const collector = await startCollector(t);
  const fpm = await startFpm(t, { workers: 16, ini: { "profiler.collector": collector.address } });
  const order = await post(collector, "/api/trace", { next: 5, path: "/cart/*" });
  let visits = 0;
  await until(async () => {
    await visit(fpm, page, 64, { atOnce: 16, uri: "/other" });
    await visit(fpm, page, 64, { atOnce: 16, uri: "/cart/list?route=cart" });
    visits += 128;
    return (await collector.api("/api/status")).orders[0].state === "filled";
  });
  await deliveryStats(collector, ({ received }) => received === visits);
  const routes = (await traces(collector, order)).map(({ kind, route }) => `${kind} ${route}`);
  assert.deepEqual(routes, Array(5).fill("trace cart"));
  assert.equal(await counted(collector, { kind: "trace" }), 5);
});

test("an order by route gives exactly its traces, when URLs vary and requests overlap", async (t) => {
  const collector = await startCollector(t);
  const ini = { "profiler.collector": collector.address, "profiler.sample_ms": 1 };
  const fpm = await startFpm(t, { workers: 4, ini });
  const script = tempFile(
    "slow.php",
    "<?php function wait() { usleep(50_000); } wait(); profiler_route($_GET['route']);",
  );
  const ledger = { post: 0, other: 0 };
  const four = (route) =>
    Promise.all(
      [1, 2, 3, 4].map(() =>
        fpm.request(script, { uri: `/${route}/${++ledger[route]}?route=${route}` }),
      ),
    );
  await four("post");
  await until(async () => {
    await four("other");
    return (await collector.api("/api/status")).agents_connected === 4;
  });
  const order = await post(collector, "/api/trace", { next: 3, route: "post" });
  for (let round = 0; round < 6; round++) await four("other");
  await four("post");
  await deliveryStats(collector, ({ received }) => received === ledger.post + ledger.other);

  await until(async () => (await counted(collector)) === ledger.post + ledger.other);
  const all = (await collector.api("/api/profiles", { kind: "trace" })).profiles;
  assert.deepEqual(
    all.map(({ route }) => route),
    ["post", "post", "post"],
  );
  assert.equal((await traces(collector, order)).length, 3);
  // The wrong guesses count as any other request of their route.
  const { functions, requests } = await collector.api("/api/functions", { route: "other" });
  assert.equal(requests, ledger.other);
  const waited = functions.find(({ name }) => name === "wait").total;
  assert.ok(waited >= 45_000 * ledger.other, `${waited} µs in ${ledger.other}`);
});

test("a cancelled order takes no more traces", async (t) => {
  const collector = await startCollector(t);
  const fpm = await startFpm(t, { ini: { "profiler.collector": collector.address } });
  const order = await post(collector, "/api/trace", { next: 100 });
  await until(async () => {
    await visit(fpm, page, 1);
    return (await traces(collector, order)).length > 0;
  });
  await collector.cli(["trace", "--cancel", order.id]);
  assert.equal((await collector.api("/api/status")).orders[0].state, "cancelled");
  await visit(fpm, page, 3, { uri: "/?route=late" });
  await until(async () => (await counted(collector, { route: "late" })) === 3);
  assert.equal(await counted(collector, { route: "late", kind: "trace" }), 0);
  assert.equal((await post(collector, "/api/trace/cancel", { order: "abc" })).status, 404);
});

test("an order by route outlasts a restart, and one that has expired does nothing", async (t) => {
  const collector = await startCollector(t);
  const worker = await startCgi(t, { ini: { "profiler.collector": collector.address } });
  const expired = await post(collector, "/api/trace", { ttl: "1s" });
  const order = await post(collector, "/api/trace", { next: 2, route: "single" });
  await deliveryStats(collector, ({ orders }) => orders[0].state === "expired");
  await collector.stop();
  await collector.start();
  await until(async () => {
    await visit(worker, page, 1, { uri: "/post?route=single" });
    await visit(worker, page, 1, { uri: "/" });
    return (await traces(collector, order)).length >= 2;
  });
  assert.deepEqual(
    (await traces(collector, order)).map(({ route }) => route),
    ["single", "single"],
  );
  assert.deepEqual(await traces(collector, expired), []);
});

test("the answer says which agents can't be reached, and bad orders are refused", async (t) => {
  const collector = await startCollector(t, { udp: true });
  for (const address of [collector.address, collector.udpAddress]) {
    const ini = { "profiler.collector": address, "profiler.app": "shop" };
    await visit(await startCgi(t, { ini }), page, 1);
  }
  await deliveryStats(collector, ({ received }) => received === 2);
  const reach = ({ agents, unreachable }) => [agents, unreachable];
  assert.deepEqual(reach(await post(collector, "/api/trace", { app: "shop" })), [1, 1]);
  assert.deepEqual(reach(await post(collector, "/api/pause", { app: "blog" })), [0, 0]);
  assert.equal((await post(collector, "/api/trace", { next: 1001 })).status, 400);
  assert.match((await post(collector, "/api/pause", { route: "/" })).error, /not by route/);
  assert.equal((await post(collector, "/api/pause", { failed: 1 })).status, 400);
});

test("a pause holds for later workers and across a restart, until it is lifted", async (t) => {
  const collector = await startCollector(t);
  const ini = (app) => ({ ini: { "profiler.collector": collector.address, "profiler.app": app } });
  const [shop, blog] = await Promise.all([startCgi(t, ini("shop")), startCgi(t, ini("blog"))]);
  const id = tempFile("id.php", "<?php echo profiler_id() === null ? 'paused' : 'recorded';");
  let recorded = 0;
  const becomes = (worker, state) =>
    until(async () => {
      const { body } = await worker.request(id);
      recorded += body === "recorded";
      return body === state;
    });
  await becomes(shop, "recorded");
  await deliveryStats(collector, ({ received }) => received === 1);

  await post(collector, "/api/pause", { app: "shop" });
  await becomes(shop, "paused");
  const before = recorded;
  await deliveryStats(collector, ({ received }) => received === before);
  await collector.stop("SIGKILL");
  await collector.start();
  await deliveryStats(collector, ({ agents_paused }) => agents_paused === 1);
  await visit(shop, page, 3);
  await php("<?php", ini("shop"));
  await becomes(await startCgi(t, ini("shop")), "paused");
  await visit(blog, page, 3);
  await until(async () => (await counted(collector, { app: "blog" })) === 3);
  assert.equal(await counted(collector, { app: "shop" }), before);

  await post(collector, "/api/resume");
  await becomes(shop, "recorded");
  assert.deepEqual((await collector.api("/api/status")).pauses, []);
});
