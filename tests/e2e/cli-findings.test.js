// `fleetprof findings` lists and dismisses findings, and gates a release.

import assert from "node:assert/strict";
import { test } from "node:test";
import { plantFindings, sleep, startCollector } from "../support/index.js";

const FINDINGS = [
  { route: "/cart", release: "v2", costUs: 2e6 },
  { app: "blog", route: "/post", costUs: 30e6 },
];

test("they are listed by cost, filtered, dismissed and restored", async (t) => {
  const collector = await startCollector(t, { db: await plantFindings(FINDINGS) });
  const findings = async (...args) => (await collector.cli(["findings", ...args])).stdout;
  const answer = await collector.api("/api/findings");
  const [post, cart] = answer.findings;

  const text = await findings();
  assert.match(
    text,
    /^blog: \/post is slow\.\n.* open, .*loses 30\.0 s an hour\n.*\n\nshop: \/cart/,
  );
  assert.ok(text.includes(cart.id) && text.includes(cart.link));
  assert.deepEqual(JSON.parse(await findings("--json")), answer);
  assert.doesNotMatch(await findings("--app", "shop"), /blog/);
  assert.equal(await findings("--kind", "leak"), "No findings.\n");

  assert.match(await findings("dismiss", post.id), /dismissed/);
  assert.doesNotMatch(await findings(), /blog/);
  assert.match(await findings("--all"), /blog/);
  await findings("restore", post.id);
  assert.match(await findings(), /blog/);

  const mistakes = [
    [["dismiss"], 2, /needs an ID/],
    [["dismiss", "0123456789abcdef"], 1, /there is no finding/],
    [["app=shop"], 2, /--app/],
    [["--wait"], 2, /needs the --release/],
    [["--wait", "--release", ""], 2, /needs the --release/],
    [["--kind", "slow"], 1, /kind must be/],
  ];
  for (const [args, expected, message] of mistakes) {
    const { status, stderr } = await collector.cli(["findings", ...args], { check: false });
    assert.equal(status, expected, args.join(" "));
    assert.match(stderr, message);
  }
});

test("--wait exits with the verdict, and outlasts a restart of the collector", async (t) => {
  const collector = await startCollector(t, { db: await plantFindings(FINDINGS) });
  const gate = (release, ...more) =>
    collector.cli(["findings", "--wait", "--release", release, ...more], { check: false });

  const failed = await gate("v2");
  assert.equal(failed.status, 1);
  assert.match(failed.stdout, /Release v2 has failed\. \/cart is slow\./);
  const unknown = await gate("v3", "--timeout", "0");
  assert.equal(unknown.status, 2);
  assert.match(unknown.stdout, /Release v3 is pending\./);

  const waiting = gate("v3");
  await sleep(200);
  await collector.stop();
  const away = await gate("v3", "--timeout", "1s");
  assert.equal(away.status, 2);
  assert.match(away.stderr, /cannot reach/);
  await plantFindings([{ release: "v3", sentence: "It is as fast as v1" }], collector.db);
  await collector.start();
  const { status, stdout } = await waiting;
  assert.deepEqual([status, stdout], [0, "Release v3 has passed. It is as fast as v1.\n"]);
});
