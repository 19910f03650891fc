// One function's or query's cost over time, and where releases began.

import assert from "node:assert/strict";
import { test } from "node:test";
import { CART_QUERY, runCarts, startCollector, startPastShop } from "../support/index.js";

const sum = (values) => values.reduce((all, value) => all + value, 0);
const totalOf = (cost, field) => sum(cost[field].map((mean, step) => mean * cost.requests[step]));
const began = ({ releases }) => releases.map((row) => [row.release, row.began]);

function assertClose(actual, expected) {
  assert.ok(Math.abs(actual - expected) <= 0.01 + expected * 1e-4, `${actual} is not ${expected}`);
}

test("the first seconds of a site", async (t) => {
  const collector = await startCollector(t);
  const series = (query) => collector.api("/api/series", { app: "shop", fit: 1, ...query });
  await runCarts(collector, "v1", 25, 2);
  await runCarts(collector, "v2", 25, 7);

  await t.test("a fitted series starts at the first request, in steps of seconds", async () => {
    const { step_s, time, requests, covered_s, releases } = await series({});
    const firstS = Date.parse(releases[0].first_seen) / 1000;
    assert.ok(step_s < 60 && requests[0] > 0 && time.length > 2);
    assert.equal(sum(requests), 50);
    assert.ok(covered_s[0] <= time[1] - firstS + 0.1);
    assert.equal((await series({ fit: 0 })).step_s, 60);
  });

  await t.test("a query's runs are those that were made, from any caller or one", async () => {
    const runs = async (more) => (await series({ span: CART_QUERY, ...more })).cost;
    const all = await runs({});
    assertClose(totalOf(all, "mean_calls"), 25 * 3 + 25 * 8);
    const busy = all.mean_calls.filter((_, step) => all.requests[step] > 0);
    assert.deepEqual([busy[0], busy.at(-1)], [3, 8]);
    assertClose(totalOf(await runs({ caller: "price" }), "mean_calls"), 25 * 2 + 25 * 7);
    assertClose(totalOf(await runs({ caller: "tax" }), "mean_calls"), 50);
  });

  await t.test("traces give a function's calls, and recursion counts once", async () => {
    await runCarts(collector, "v2", 4, 1, { "profiler.app": "traced", "profiler.trace_one_in": 1 });
    const { cost } = await series({ app: "traced", function: "walk" });
    const { function: walk } = await collector.api("/api/callers?app=traced&function=walk");
    assert.equal(cost.kind, "trace");
    assertClose(totalOf(cost, "mean_calls"), 4 * 3);
    assertClose(totalOf(cost, "mean_total"), walk.total);
  });

  await t.test("a release began once in each app, and the first on record never did", async () => {
    const answer = await series({});
    assert.deepEqual(began(answer), [
      ["v1", null],
      ["v2", answer.releases[1].first_seen],
    ]);
    assert.deepEqual(began(await series({ app: "traced" })), [["v2", null]]);
  });

  await t.test("what is not there, or makes no sense, is named", async () => {
    const { cost, notes } = await series({ function: "typo" });
    assert.equal(cost.name, null);
    assert.match(notes.join(), /No function here is called "typo"/);
    assert.equal((await series({ function: "walk", app: "none" })).empty, true);
    await assert.rejects(series({ function: "walk", span: "x" }), /400.*not of both/);
    await assert.rejects(series({ caller: "walk" }), /400.*caller needs a span/);
    await assert.rejects(series({ function: "walk", metric: "memory" }), /400.*needs traces/);
    await assert.rejects(series({ metric: "cpu" }), /400/);
  });

  await t.test("the command prints it", async () => {
    const print = async (...args) => (await collector.cli(["series", "app=shop", ...args])).stdout;
    const query = await print("--span", CART_QUERY, "--caller", "price");
    assert.match(query, /^SELECT \? AS price, in the mean request\n\ntime +requests +total/);
    assert.match(query, / 2 +█.*release v2.* 7 +█/s);
    assert.doesNotMatch(query, /release v1/);
    assert.match(await print(), /requests +p50 +p95 +errors/);
    assert.equal(JSON.parse(await print("--function", "walk", "--json")).cost.name, "walk");
  });
});

test("hours that have been rolled up", async (t) => {
  const collector = await startPastShop(t);
  const { endS, deployS } = collector;
  const range = { from: endS - 10_800, to: endS };
  const series = (query) => collector.api("/api/series", { ...range, steps: 9, ...query });

  await t.test("each step has what a report on just that step has", async () => {
    for (const filter of [{}, { route: "/page-0" }, { metric: "cpu", hide: "usleep" }]) {
      const { time, step_s, cost } = await series({ function: "walk", ...filter });
      assert.ok(time.length >= 9 && totalOf(cost, "mean_total") > 0);
      for (const [step, startS] of time.entries()) {
        const from = Math.max(startS, range.from);
        const query = { from, to: Math.min(startS + step_s, endS), function: "walk", ...filter };
        const report = await collector.api("/api/callers", query);
        assert.equal(cost.requests[step], report.requests);
        assertClose(cost.mean_total[step], report.function.total / report.requests);
        assertClose(cost.mean_self[step], report.function.self / report.requests);
      }
    }
  });

  await t.test("a query's history adds up, under a filter that no rollup has too", async () => {
    for (const filter of [{}, { plan: "p1" }]) {
      const { cost, requests, traces } = await series({ span: CART_QUERY, ...filter });
      assert.deepEqual(
        cost.requests,
        requests.map((count, step) => count - traces[step]),
      );
      for (const runs of cost.mean_calls) assertClose(runs, 4);
    }
  });

  await t.test("a release began when it was deployed, whatever is in view", async () => {
    const deploy = ["v2", new Date(deployS * 1000).toISOString()];
    assert.deepEqual(began(await series({})), [["v1", null], deploy]);
    const late = await series({ from: endS - 3600, route: "/page-3" });
    assert.deepEqual(began(late), [deploy]);
    assert.ok(late.releases[0].first_seen > deploy[1]);
  });

  await t.test("steps at the edges say how much of them is in the range", async () => {
    const { covered_s } = await series({ from: endS - 1740, to: endS - 120, steps: 3 });
    assert.deepEqual(covered_s, [540, 600, 480]);
  });

  await t.test("a week is fitted to them", async () => {
    const { step_s, time } = await collector.api("/api/series", { from: "-7d", fit: 1 });
    assert.deepEqual([step_s, time[0]], [120, range.from]);
  });
});
