// Servers that run many web requests in one script, against the ledger of their client.
//
// Swoole, RoadRunner and FrankenPHP are in no registry that we use, so tests/programs/servers makes
// the same calls. With FP_SWOOLE set to a swoole.so, Swoole's tests run on that.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
  accepts,
  frameworksPath,
  freePort,
  httpRequest,
  JIT,
  phpArgs,
  phpBuild,
  root,
  run,
  sleep,
  start,
  startCollector,
  tempDir,
  until,
} from "../support/index.js";

const programs = join(root, "tests/programs/servers");
const standIn = join(tempDir(), "stand_in.so");
const includes = (await run(phpBuild().config, ["--includes"])).stdout.trim().split(" ");
await run("cc", ["-shared", "-fPIC", "-D_GNU_SOURCE", ...includes, "stand-in.c", "-o", standIn], {
  cwd: programs,
});
const swoole = { script: "swoole.php", extensions: [process.env.FP_SWOOLE ?? standIn] };
const roadrunner = { script: "roadrunner.php", env: { RR_MODE: "http" } };
const frankenphp = {
  script: "frankenphp.php",
  extensions: [standIn],
  env: { STAND_IN: "frankenphp" },
  ini: { display_errors: 0 },
};
const SECRET = "a-secret-that-only-these-tests-know";

async function startServer(t, { script, extensions, env, ini, args = [] }) {
  const collector = await startCollector(t, { env: { FLEETPROF_SECRET: SECRET } });
  const port = await freePort();
  const settings = { "profiler.collector": collector.address, "profiler.secret": SECRET, ...ini };
  const command = [
    ...phpArgs({ ini: settings, extensions }),
    join(programs, script),
    port,
    ...args,
  ];
  const child = start(t, phpBuild().cli, command, { env });
  const ledger = [];
  const ask = async (action, ms = 0, options = {}) => {
    const entry = { action, ms, number: String(ledger.length + 1) };
    ledger.push(entry);
    const began = performance.now();
    const url = `http://127.0.0.1:${port}${options.url ?? `/${action}/${ms}/${entry.number}`}`;
    const { status, headers } = await httpRequest(url, options);
    return Object.assign(entry, { status, headers, us: (performance.now() - began) * 1000 });
  };
  const ready = () => child.ready(() => accepts(port));
  if (!env?.BOOT_MS) await ready();
  const routes = () =>
    until(async () => {
      const rows = (await collector.api("/api/routes")).routes;
      return rows.reduce((sum, row) => sum + row.requests, 0) >= ledger.length && rows;
    });
  const profileOf = async ({ number }) => (await collector.profiles(1, { number }))[0];
  return { collector, child, ledger, ask, ready, routes, profileOf };
}

const routeOf = (action) => `/${action}/{id}/{id}`;
const percentile = (values, share) =>
  [...values].sort((a, b) => a - b)[Math.ceil(values.length * share) - 1];

/** A request takes no less than it was told to, and no more than its client saw. */
async function assertMatchesLedger(t, { ledger, routes }) {
  const rows = await routes();
  const actions = [...new Set(ledger.map(({ action }) => action))];
  assert.deepEqual(rows.map(({ route }) => route).sort(), actions.map(routeOf).sort());
  for (const action of actions) {
    const row = rows.find(({ route }) => route === routeOf(action));
    const own = ledger.filter((entry) => entry.action === action);
    const errors = own.filter(({ status }) => status >= 500).length;
    assert.deepEqual([row.requests, row.errors], [own.length, errors], action);
    for (const rank of [50, 95, 99]) {
      const [told, seen] = [({ ms }) => ms * 1000, ({ us }) => us].map((value) =>
        percentile(own.map(value), rank / 100),
      );
      const stored = row[`p${rank}_us`];
      const figures = `${action} p${rank}: ${stored} µs; the client saw ${Math.round(seen)}`;
      t.diagnostic(figures);
      assert.ok(stored > 0.93 * told && stored < 1.07 * seen + 20_000, figures);
    }
  }
}

async function functionsOf(collector, selection) {
  const { functions, ...rest } = await collector.api("/api/functions", selection);
  return { ...rest, rows: Object.fromEntries(functions.map((row) => [row.name, row])) };
}

async function load({ ask }, clients, rounds) {
  await Promise.all(
    Array.from({ length: clients }, async (_, client) => {
      await sleep(client * 3);
      for (let round = 0; round < rounds; round++) {
        const turn = client + round;
        const action = ["orders", "refuses", "orders", "gathers", "computes"][turn % 5];
        await ask(action, action === "computes" ? 5 : 60 + ((turn * 37) % 150));
      }
    }),
  );
}

const overlapping = {
  "a fiber server": { script: "fibers.php" },
  "a fiber server with the JIT": { script: "fibers.php", ini: JIT },
  Swoole: swoole,
};
if (process.env.FP_SWOOLE) {
  overlapping["Swoole's coroutine server"] = { ...swoole, args: ["coroutine-server"] };
}

for (const [name, options] of Object.entries(overlapping)) {
  test(`${name}: requests that overlap each have their own figures`, async (t) => {
    const server = await startServer(t, options);
    const { collector, ledger } = server;
    await load(server, 30, 5);
    await assertMatchesLedger(t, server);

    for (const profile of await collector.profiles(1)) {
      const entry = ledger[profile.labels.number - 1];
      assert.deepEqual(
        [profile.route, profile.method, profile.status, profile.labels.type],
        [routeOf(entry.action), "GET", entry.status, "web"],
      );
    }
    const orders = await functionsOf(collector, { route: routeOf("orders") });
    assert.ok(orders.rows.pause.total_us > 0.9 * orders.sum, "waits are under their call");
    assert.ok(orders.rows.load_order.total_us >= orders.rows.pause.total_us);
    for (const other of ["compute", "ask_bank", "Loop::serve", "stream_select"]) {
      assert.equal(orders.rows[other], undefined, other);
    }
    const row = (await server.routes()).find(({ route }) => route === routeOf("orders"));
    assert.ok(Math.abs(orders.sum / (row.mean_wall_us * row.requests) - 1) < 0.05, "all its time");
    assert.ok(row.mean_cpu_us < 4000, `the CPU time of others is left out: ${row.mean_cpu_us}`);

    for (const [action, queries, exceptions] of [
      ["orders", 2, 0],
      ["gathers", 2, 0],
      ["refuses", 0, 1],
    ]) {
      const selection = { route: routeOf(action) };
      const count = ledger.filter((entry) => entry.action === action).length;
      const { spans } = await collector.api("/api/spans", selection);
      const { counters } = await functionsOf(collector, selection);
      const runs = spans
        .filter(({ kind }) => kind === "sql")
        .reduce((sum, span) => sum + span.count, 0);
      assert.deepEqual([runs, counters.exceptions], [queries * count, exceptions * count], action);
    }
  });

  if (options.ini) continue;
  test(`${name}: waiting requests are listed, and counted if the server is killed`, async (t) => {
    const { collector, child, ask, routes } = await startServer(t, options);
    const lost = ["orders", "orders", "refuses"].map((action) =>
      ask(action, 90_000).catch(() => {}),
    );
    await ask("computes", 5);
    const { running, hosts } = await until(async () => {
      const answer = await collector.api("/api/running");
      return answer.running.filter(({ blocked }) => blocked).length === 3 && answer;
    });

    const places = running.map(({ route, stack }) => {
      const names = stack.map((frame) => frame.name);
      return `${route} ${names.slice(names.indexOf("serve"), names.indexOf("pause") + 1)}`;
    });
    assert.deepEqual(places.sort(), [
      "/orders/{id}/{id} serve,load_order,pause",
      "/orders/{id}/{id} serve,load_order,pause",
      "/refuses/{id}/{id} serve,ask_bank,pause",
    ]);
    assert.equal(hosts[0].busy, new Set(running.map(({ pid }) => pid)).size);
    process.kill(-child.pid, "SIGKILL");
    await Promise.all(lost);
    const counts = (await routes()).map((row) => `${row.route} ${row.requests} ${row.errors}`);
    assert.deepEqual(counts.sort(), [
      "/computes/{id}/{id} 1 0",
      "/orders/{id}/{id} 2 2",
      "/refuses/{id}/{id} 1 1",
    ]);
    const { sum, rows } = await functionsOf(collector, { route: routeOf("refuses") });
    assert.ok(sum > 9e5 && rows.ask_bank.total_us > 0.8 * sum);
  });
}

test("past the limit on profiles, requests are still counted and timed", async (t) => {
  const server = await startServer(t, { script: "fibers.php" });
  await Promise.all(
    Array.from({ length: 300 }, (_, index) => server.ask(index % 3 ? "orders" : "refuses", 1500)),
  );
  await assertMatchesLedger(t, server);
  const { sum, rows } = await functionsOf(server.collector, {});
  assert.ok(
    sum > 300 * 1.45e6 && rows["{missed}"].total_us > 0 && rows.pause.total_us > 128 * 1.4e6,
  );
});

test("traces of fibers are right under overlap", async (t) => {
  const server = await startServer(t, { script: "fibers.php", ini: { "profiler.enabled": 1 } });
  await load(server, 10, 2);
  await assertMatchesLedger(t, server);

  for (const entry of server.ledger.filter(({ action }) => /orders|gathers/.test(action))) {
    const profile = await server.profileOf(entry);
    const { sum, rows } = await functionsOf(server.collector, { id: profile.id });
    const calls = ["serve", "load_order", "count_me", "PDO::query"].map((name) => rows[name].calls);
    assert.equal(profile.kind, "trace");
    assert.deepEqual(calls, [1, 1, 1, 2]);
    assert.ok(rows["Fiber::suspend"].self_us > 950 * entry.ms && sum <= profile.wall_us);
    assert.ok(rows["Fiber::suspend"].self_cpu_us < 3000, "a wait is no work");
    assert.deepEqual([rows.compute, rows["Loop::serve"]], [undefined, undefined]);
  }
});

async function askForTrace({ collector, ask, profileOf }) {
  const token = (await collector.cli(["token"])).stdout.trim();
  const id = "4bf92f3577b34da6a3ce929d0e0e4736";
  const headers = { "X-Fleetprof-Trace": token, traceparent: `00-${id}-00f067aa0ba902b7-01` };
  const entry = await ask("orders", 10, { headers, method: "POST" });
  const profile = await profileOf(entry);
  assert.deepEqual([profile.trace_id, profile.method], [id, "POST"]);
  return { ...profile, sentId: entry.headers["x-fleetprof-id"] };
}

async function assertIsWholeTrace({ collector }, profile) {
  const { rows } = await functionsOf(collector, { id: profile.id });
  assert.deepEqual([profile.kind, rows.serve.calls, rows.pause.calls], ["trace", 1, 2]);
}

for (const kind of ["coroutines", "no-coroutines"]) {
  test(`Swoole with ${kind}: a request ends with its response or its handler`, async (t) => {
    const server = await startServer(t, { ...swoole, args: [kind] });
    const seen = {};
    for (const action of ["forgets", "moves", "later", "lingers", "nowhere"]) {
      await server.ask(action);
    }
    for (const entry of server.ledger) {
      seen[entry.action] = await server.profileOf(entry);
      assert.equal(seen[entry.action].status, entry.status, entry.action);
    }
    assert.deepEqual(
      Object.values(seen).map(({ status }) => status),
      [500, 301, 202, 200, 404],
    );
    assert.equal(seen.nowhere.route, "{404}");
    assert.ok(seen.later.response_us > 95_000);
    assert.ok(seen.lingers.wall_us - seen.lingers.response_us > 290_000);

    const profile = await askForTrace(server);
    assert.equal(profile.sentId, profile.id);
    if (kind === "coroutines") {
      assert.equal(profile.kind, "sample");
      assert.match(server.child.stderr, /coroutines is sampled and not traced/);
    } else {
      await assertIsWholeTrace(server, profile);
    }
  });
}

for (const [name, options] of Object.entries({
  "RoadRunner with JSON": { ...roadrunner, args: ["json"] },
  "RoadRunner with protobuf": { ...roadrunner, args: ["protobuf"] },
  FrankenPHP: frankenphp,
})) {
  test(`${name}: requests are found, and neither boot nor idle time counts`, async (t) => {
    const server = await startServer(t, { ...options, env: { ...options.env, BOOT_MS: "1400" } });
    const { collector, ask } = server;
    let isUp = false;
    const ready = server.ready().finally(() => {
      isUp = true;
    });
    for (; !isUp; await sleep(50)) {
      assert.equal((await collector.api("/api/running")).running_count, 0);
    }
    await ready;
    for (const action of ["orders", "dies", "orders", "refuses", "orders"]) {
      await ask(action, action === "dies" ? 0 : 30);
      await sleep(100);
    }
    await assertMatchesLedger(t, server);
    for (const entry of server.ledger) {
      const profile = await server.profileOf(entry);
      assert.equal(profile.status, entry.status);
      assert.ok(profile.wall_us < entry.us + 90_000, "the wait for the next is left out");
    }
    assert.equal((await server.profileOf(server.ledger[1])).failure.class, "DomainException");

    const profile = await askForTrace(server);
    await assertIsWholeTrace(server, profile);
    assert.equal(profile.sentId, options === frankenphp ? profile.id : undefined);
  });
}

test("under Octane each request has Laravel's route, and not that of the one before", async (t) => {
  const env = { ...roadrunner.env, FRAMEWORKS: await frameworksPath() };
  const { ask, routes, collector } = await startServer(t, {
    ...roadrunner,
    env,
    args: ["json", "octane"],
  });
  for (const url of ["/users/ann", "/missing", "/throws/x", "/login", "/users/bob"]) {
    await ask("", 0, { url });
  }
  const counts = (await routes()).map((row) => `${row.route} ${row.requests} ${row.errors}`);
  assert.deepEqual(counts.sort(), [
    "/login 1 0",
    "/throws/{word} 1 1",
    "/users/{user} 2 0",
    "{404} 1 0",
  ]);
  const { failures } = await collector.api("/api/failures");
  assert.equal(failures[0].class, "DomainException");
});
