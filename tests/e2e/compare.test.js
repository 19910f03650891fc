// Comparing real requests: the measured change by route, and the function that explains it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { php, startCollector, until } from "../support/index.js";

const REQUESTS = 60;

/** It prints the mean time of /cart in microseconds, as seen from inside and from outside. */
const shop = (taxUs) => `<?php
  class Tax { static function rate() { if (${taxUs} > 0) usleep(${taxUs}); } }
  function render() { usleep(3000); }
  $inner = $outer = 0;
  for ($i = 0; $i < ${REQUESTS}; $i++) {
    $before = hrtime(true);
    profiler_begin('/cart');
    $start = hrtime(true);
    render();
    Tax::rate();
    $inner += hrtime(true) - $start;
    profiler_end();
    $outer += hrtime(true) - $before;
    profiler_begin('/home');
    render();
    profiler_end();
  }
  echo json_encode([$inner / ${REQUESTS}e3, $outer / ${REQUESTS}e3]);`;

test("a sleep added to one route", async (t) => {
  const collector = await startCollector(t);
  const serve = async (region, taxUs, sampleMs) => {
    const ini = {
      "profiler.collector": collector.address,
      "profiler.labels": `region=${region}`,
      "profiler.sample_ms": sampleMs,
    };
    const { stdout } = await php(shop(taxUs), { ini });
    await until(
      async () => (await collector.api("/api/histogram", { region })).requests === 2 * REQUESTS,
    );
    return JSON.parse(stdout);
  };
  const ledger = await Promise.all([serve("a", 0, 5), serve("b", 40000, 5), serve("c", 40000, 0)]);
  const diff = (after) => collector.api("/api/diff", { before: "region=a", after });

  await t.test("is that route's measured change, and the caller's doing", async () => {
    const [cart] = (await diff("region=b")).routes;
    assert.deepEqual([cart.route, cart.before, cart.after], ["/cart", REQUESTS, REQUESTS]);
    for (const [side, us] of [cart.mean.before_us, cart.mean.after_us].entries()) {
      assert.ok(us >= ledger[side][0] && us <= ledger[side][1], `${us} in ${ledger[side]}`);
    }
    const { routes } = await collector.api("/api/routes", { region: "b", route: "/cart" });
    assert.ok(Math.abs(cart.p95.after_us - routes[0].p95_us) < 1);
    assert.equal(cart.p50.significant, true);
    assert.deepEqual([cart.causes[0].name, cart.causes[0].through], ["Tax::rate", "usleep"]);

    const { stdout } = await collector.cli(["diff", "region=a", "region=b"]);
    t.diagnostic(stdout);
    assert.match(stdout, /ms \*.* \/cart\n.* in usleep, called by Tax::rate/);
  });

  await t.test("is found where sampling is off, with no function blamed", async () => {
    const { routes, functions, notes } = await diff("region=c");
    assert.deepEqual([routes[0].route, routes[0].significant], ["/cart", true]);
    assert.deepEqual([routes[0].causes, functions], [[], []]);
    assert.match(notes.join(), /functions are not compared/);

    const { stdout } = await collector.cli(["top", "region=c route=/home"]);
    assert.match(stdout, /0 samples; wall [\d.]+ m?s, or [\d.]+ ms each/);
  });
});
