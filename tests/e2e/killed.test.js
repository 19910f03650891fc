// Requests whose worker is killed count once, as failed, under their route.

import assert from "node:assert/strict";
import { constants } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import {
  deliveryStats,
  php,
  root,
  startCollector,
  startFpm,
  startIncident,
  startTarpit,
  until,
  visit,
  workload,
} from "../support/index.js";

/** { route: [requests, errors] } */
async function countsOf(collector) {
  const { routes } = await collector.api("/api/routes");
  return Object.fromEntries(routes.map((row) => [row.route, [row.requests, row.errors]]));
}

describe("killed requests", { concurrency: 3 }, () => {
  for (const via of ["socket", "relay"]) {
    test(`via ${via}: each 502 of a storm is one killed request`, async (t) => {
      const pool = { request_terminate_timeout: "2s" };
      const { collector, nginx, get } = await startIncident(t, { via, workers: 8, pool });
      const tarpit = await startTarpit(t);
      const signals = ["SIGKILL", "SIGTERM", "SIGSEGV", "SIGABRT"].map(
        (name) => constants.signals[name],
      );
      const timeouts = [1, 2, 3, 4, 5].map(() => get(`/work?port=${tarpit.port}`));
      await until(() => tarpit.held() === 5);
      // Most of these are the first request of a new worker, and last under a millisecond.
      for (let i = 0; i < 20; i++) await get(`/crash/${i}?signal=${signals[i % 4]}`);
      for (let i = 0; i < 30; i++) await get("/quick");
      await Promise.all(timeouts);

      const log = await until(() => nginx.accessLog().length === 55 && nginx.accessLog());
      assert.equal(log.filter(({ status }) => status === 502).length, 25);
      const status = await deliveryStats(collector, ({ received }) => received >= 55);
      assert.deepEqual([status.received, status.dropped, status.agents_lost], [55, 0, 0]);
      assert.deepEqual(await countsOf(collector), {
        "/work": [5, 5],
        "/crash/{id}": [20, 20],
        "/quick": [30, 0],
      });
      assert.equal((await collector.api("/api/running")).running_count, 0);

      const [killed] = await collector.profiles(1, { route: "/work", failed: 1 });
      assert.ok(killed.wall_us > 2e6 && killed.wall_us < 8e6, `${killed.wall_us} µs`);
      const { sum, functions } = await collector.api("/api/functions", { id: killed.id });
      const total = (name) => functions.find((row) => row.name === name)?.total_us ?? 0;
      assert.ok(Math.abs(sum - killed.wall_us) < 50_000, "the tree holds all its time");
      assert.ok(total("spin") > 100_000 && total("fread") > 1e6, "saved samples, and the wait");

      const countersOf = async (selection) =>
        Object.keys((await collector.api("/api/functions", selection)).counters);
      assert.deepEqual(await countersOf({}), await countersOf({ route: "/quick" }));
    });
  }

  test("a reload loses no agent, and counts the request that it cuts off", async (t) => {
    const { collector, fpm, get } = await startIncident(t, { workers: 3 });
    const tarpit = await startTarpit(t);
    for (let i = 0; i < 9; i++) await get("/quick");
    const cutOff = get(`/socket?port=${tarpit.port}`);
    await until(() => tarpit.held() === 1);
    process.kill(fpm.pid, "SIGUSR2");
    assert.equal(await cutOff, 502);

    const status = await deliveryStats(
      collector,
      (now) => now.received === 10 && now.agents_connected === 0,
    );
    assert.deepEqual([status.agents_lost, status.dropped], [0, 0]);
    assert.deepEqual(await countsOf(collector), { "/quick": [9, 0], "/socket": [1, 1] });
  });

  test("over UDP, a listed request that falls silent counts once, even if it comes back", async (t) => {
    const { collector, get, running } = await startIncident(t, { via: "udp", workers: 2 });
    const tarpit = await startTarpit(t);
    const requests = [1, 2].map(() => get(`/socket?port=${tarpit.port}`));
    const [dead, frozen] = (await running(2)).running;
    process.kill(dead.pid, "SIGKILL");
    process.kill(frozen.pid, "SIGSTOP");
    try {
      await deliveryStats(collector, ({ received }) => received === 2);
    } finally {
      process.kill(frozen.pid, "SIGCONT");
    }
    tarpit.release();
    assert.deepEqual((await Promise.all(requests)).sort(), [200, 502]);

    const status = await deliveryStats(collector, ({ agents }) =>
      agents.some((agent) => agent.received === 1),
    );
    assert.deepEqual([status.received, status.dropped], [2, 0]);
    assert.deepEqual(await countsOf(collector), { "/socket": [2, 2] });
  });

  test("workers that are killed at random moments count each job exactly once", async (t) => {
    const collector = await startCollector(t);
    // Each job's number is its label. The parent kills a child that is almost always in our code.
    const script = `<?php
      for ($round = 0; $round < 25; $round++) {
        [$near, $far] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
        if (($child = pcntl_fork()) === 0) {
          profiler_begin('connect');
          usleep(300000);
          for ($job = 0; ; $job++) {
            profiler_end();
            profiler_begin("$round:$job");
            if ($job === 0) fwrite($far, 'x');
            if ($job === 20) sleep(60);
          }
        }
        fread($near, 1);
        for ($end = hrtime(true) + random_int(0, 100000); hrtime(true) < $end;);
        posix_kill($child, SIGKILL);
        pcntl_wait($status);
      }`;
    await php(script, { ini: { "profiler.collector": collector.address } });
    const status = await deliveryStats(
      collector,
      (now) => now.agents.length === 26 && now.agents_connected === 0,
    );
    const counts = await countsOf(collector);

    assert.equal(status.dropped, 0);
    for (let round = 0; round < 25; round++) {
      const jobs = Object.keys(counts).filter((route) => route.startsWith(`${round}:`)).length;
      const rows = Array.from({ length: jobs }, (_, job) => counts[`${round}:${job}`]);
      assert.deepEqual(rows.slice(0, -1), Array(jobs - 1).fill([1, 0]));
      assert.equal(rows.at(-1)[0], 1);
    }
  });

  test("a Laravel job that times out is a failed job", async (t) => {
    const collector = await startCollector(t);
    const ini = { "profiler.collector": collector.address };
    await php(join(root, "tests/programs/queues/laravel.php"), {
      ini,
      args: ["--timeout"],
      check: false,
    });
    await deliveryStats(collector, ({ received }) => received === 2);
    assert.deepEqual(await countsOf(collector), { Resize: [1, 0], Endless: [1, 1] });
    const [job] = await collector.profiles(1, { route: "Endless" });
    assert.ok(job.wall_us > 1.9e6, `${job.wall_us} µs`);
  });

  test("a Laravel request has its route, in a new worker and in one that has seen its like", async (t) => {
    const collector = await startCollector(t);
    const fpm = await startFpm(t, { ini: { "profiler.collector": collector.address } });
    const script = workload("laravel-routes");
    await assert.rejects(fpm.request(script, { uri: "/killed/a?now" }));
    for (let i = 0; i < 10; i++)
      await visit(fpm, script, 1, { uri: `/users/${"x".repeat(i + 1)}` });
    await visit(fpm, script, 1, { uri: "/killed/1" });
    await assert.rejects(fpm.request(script, { uri: "/killed/2?now" }));
    await deliveryStats(collector, ({ received }) => received === 13);
    assert.deepEqual(await countsOf(collector), {
      "/killed/{word}": [3, 2],
      "/users/{user}": [10, 0],
    });
  });

  test("an exec is no kill", async (t) => {
    const collector = await startCollector(t);
    const script = `<?php profiler_begin('done'); usleep(300000); profiler_end();
      profiler_begin('replaced'); pcntl_exec('/bin/true');`;
    await php(script, { ini: { "profiler.collector": collector.address } });
    await deliveryStats(
      collector,
      (status) => status.received > 0 && status.agents_connected === 0,
    );
    assert.deepEqual(await countsOf(collector), { done: [1, 0] });
  });
});
