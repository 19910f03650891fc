// Requests that are running now, under real nginx, php-fpm and MariaDB.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  deliveryStats,
  JIT,
  phpArgs,
  phpBuild,
  start,
  startCollector,
  startIncident,
  startMariadb,
  startTarpit,
  tempFile,
  until,
} from "../support/index.js";

const names = ({ stack }) => stack.map((frame) => frame.name).join(" ");

/** Holds the lock on the row that /order updates, until it is stopped. */
async function lockOrder(t, mariadb) {
  await mariadb.sql(
    "CREATE TABLE orders (id INT PRIMARY KEY, note TEXT); INSERT orders VALUES (1, '')",
  );
  const script = `<?php $db = new PDO("mysql:unix_socket=$argv[1];dbname=test");
    $db->beginTransaction(); $db->query('SELECT * FROM orders FOR UPDATE'); echo 'locked'; sleep(600);`;
  const args = [...phpArgs({ profiler: false }), tempFile("lock.php", script), mariadb.socket];
  const holder = start(t, phpBuild().cli, args);
  await until(() => holder.stdout === "locked");
  return holder;
}

describe("running requests", { concurrency: 3 }, () => {
  for (const via of ["socket", "relay", "udp"]) {
    test(`via ${via}: those blocked on a row, a socket, a URL and a session are grouped`, async (t) => {
      const { collector, get, running } = await startIncident(t, { via, workers: 9 });
      const [mariadb, tarpit] = [await startMariadb(t), await startTarpit(t)];
      const holder = await lockOrder(t, mariadb);
      const port = `port=${tarpit.port}`;
      assert.deepEqual((await running(0)).running, []);

      const requests = [get(`/session?${port}`)];
      await until(() => tarpit.held() === 1);
      const began = performance.now();
      requests.push(get("/session"), get("/session"), get(`/fetch?${port}`));
      for (const id of [1, 2, 3]) requests.push(get(`/order/${id}?db=${mariadb.socket}`));
      const answer = await running(7);
      const waitedUs = 1000 * (performance.now() - began);
      t.diagnostic(`listed after ${Math.round(waitedUs / 1000)} ms`);

      const places = answer.groups.map((group) => [
        group.count,
        group.routes,
        names(group),
        group.span,
      ]);
      assert.deepEqual(places.slice(0, 2), [
        [
          3,
          ["/order/{id}"],
          "{main} act update_order PDO::exec",
          "UPDATE orders SET note = ? WHERE id = ?",
        ],
        [2, ["/session"], "{main} act open_session session_start", null],
      ]);
      assert.deepEqual(places.slice(2).sort(), [
        [1, ["/fetch"], "{main} act fetch_page curl_exec", "127.0.0.1:{port}/quick"],
        [1, ["/session"], "{main} act open_session read_socket fread", null],
      ]);
      const order = answer.running.find(({ route }) => route === "/order/{id}");
      assert.deepEqual(
        [order.labels.app, order.labels.type, order.method, order.blocked],
        ["shop", "web", "GET", true],
      );
      assert.ok(order.age_us >= 1e6 && order.age_us <= waitedUs + 1e5, `${order.age_us} µs`);
      assert.deepEqual([order.stack[2].file, order.stack[2].line], ["actions.php", 17]);
      assert.deepEqual(
        answer.hosts.map(({ busy, running }) => [busy, running]),
        [[7, 7]],
      );
      assert.doesNotMatch(JSON.stringify(answer), /PRIVATE/);

      await running(3, { route: "/order/*" });
      await running(0, { app: "blog" });
      await running(1, { id: order.id });
      const added = await collector.fetch("/api/access/add?name=blogger&role=read&app=blog", {
        method: "POST",
      });
      const headers = { authorization: `Bearer ${(await added.json()).token}` };
      const seenByBlog = await (await collector.fetch("/api/running?app=shop", { headers })).json();
      assert.deepEqual([seenByBlog.running, seenByBlog.groups, seenByBlog.hosts], [[], [], []]);
      const { stdout } = await collector.cli(["running", "app=shop"]);
      assert.match(
        stdout,
        /^3 requests, .* on \/order\/\{id\}\n {2}waiting on UPDATE orders.*\n {4}PDO::exec\n/,
      );

      await holder.stop();
      tarpit.release();
      assert.deepEqual(await Promise.all(requests), Array(7).fill(200));
      await running(0);
      await deliveryStats(collector, ({ received }) => received === 7);
      assert.equal((await collector.profiles(1, { id: order.id }))[0].failed, false);
    });
  }

  for (const [mode, ini] of Object.entries({
    sampled: {},
    JIT,
    traced: { "profiler.trace_one_in": 1 },
  })) {
    test(`${mode}: one that is computing is listed too, and idle workers are counted`, async (t) => {
      const { get, running } = await startIncident(t, { workers: 3, ini });
      const tarpit = await startTarpit(t);
      const first = [1, 2, 3].map(() => get(`/page?port=${tarpit.port}`));
      const [group] = (await running(3)).groups;
      assert.deepEqual(
        [group.count, names(group), group.span],
        [3, "{main} act file_get_contents", "GET 127.0.0.1:{port}/quick"],
      );
      tarpit.release();
      await Promise.all(first);
      await running(0);

      const request = get("/spin?seconds=3");
      const {
        hosts,
        running: [row],
      } = await running(1);
      assert.match(names(row), /^\{main\} act spin/);
      assert.deepEqual([hosts[0].workers, hosts[0].busy], [3, 1]);
      assert.equal(await request, 200);
    });
  }

  test("blocked time reaches the trees as it passes, and is counted once", async (t) => {
    const { collector, get } = await startIncident(t);
    const tarpit = await startTarpit(t);
    const began = performance.now();
    const request = get(`/work?port=${tarpit.port}`);
    const freadUs = ({ functions }) => functions.find(({ name }) => name === "fread")?.self_us;
    const functions = () => collector.api("/api/functions", { route: "/work" });
    const early = await until(async () => freadUs(await functions()));
    assert.ok(early > 8e6, `${early} µs`);

    tarpit.release();
    await request;
    const tookUs = 1000 * (performance.now() - began);
    await deliveryStats(collector, ({ received }) => received === 1);
    const { sum, counters, functions: rows } = await functions();
    assert.ok(counters.wall_us <= tookUs && counters.wall_us > early, `${counters.wall_us} µs`);
    assert.ok(
      Math.abs(sum - counters.wall_us) < 50_000 && Math.abs(counters.response_us - sum) < 50_000,
    );
    assert.equal(rows.filter(({ name }) => name === "fread").length, 1);
  });

  test("a stack of closures, fibers and anonymous classes has the names of the trees", async (t) => {
    const collector = await startCollector(t);
    const script = tempFile(
      "deep.php",
      `<?php
      function rows() { yield (new class { function wait() { stream_get_contents(STDIN); } })->wait(); }
      function down($depth) { $depth > 0 ? down($depth - 1) : rows()->current(); }
      profiler_label('tenant', 'a "b"');
      (new Fiber(fn () => array_map(down(...), [(int) $argv[1]])))->start();`,
    );
    const launch = (depth) =>
      start(t, "sh", [
        "-c",
        'sleep 4 | "$@"',
        "sh",
        phpBuild().cli,
        ...phpArgs({ ini: { "profiler.collector": collector.address } }),
        script,
        `${depth}`,
      ]);
    launch(1);
    launch(5000);
    const { running } = await until(async () => {
      const answer = await collector.api("/api/running");
      return answer.running_count === 2 && answer;
    });
    const [shallow, deep] = running.sort((a, b) => a.stack.length - b.stack.length);

    assert.deepEqual([shallow.route, shallow.labels.tenant], ["deep.php", 'a "b"']);
    assert.match(
      names(deep),
      /^\{main\} \{overflow\} (down )+Generator::current rows .*stream_get_contents$/,
    );
    await collector.profiles(1, { id: shallow.id });
    const { functions } = await collector.api("/api/functions", { id: shallow.id });
    const known = new Set(functions.map(({ id }) => id));
    assert.deepEqual(
      shallow.stack.filter(({ id }) => !known.has(id)),
      [],
    );
    assert.equal(shallow.stack.length, 10);
  });
});
