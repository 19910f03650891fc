// Each finding reaches a chat's incoming webhook once, as text.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  fleetprof,
  freePort,
  plantFindings,
  sleep,
  startCollector,
  tempFile,
  until,
} from "../support/index.js";
import { SECRET_PATH, startHook } from "../support/webhook.js";

/** Longer than a collector rests between two looks for findings to post. */
const QUIET_MS = 2500;

describe("the webhook", { concurrency: true }, () => {
  test("gets each open finding once, through failures and restarts", async (t) => {
    const statuses = [500, 429];
    const hook = await startHook(t, () => statuses.shift() ?? 200);
    const db = await plantFindings([{ route: "/cart" }, { route: "/known" }]);
    const plain = await startCollector(t, { db });
    const [known] = (await plain.api("/api/findings", { route: "/known" })).findings;
    await plain.cli(["findings", "dismiss", known.id]);
    await plain.stop();

    const env = { FLEETPROF_WEBHOOK_FILE: tempFile("webhook", `${hook.url}\n`) };
    const collector = await startCollector(t, { db, env });
    await until(() => collector.child.stderr.includes("answered 500"));
    await collector.stop("SIGKILL");
    assert.doesNotMatch(collector.child.stdout + collector.child.stderr, /s3cret/);
    await collector.start();
    await until(() => hook.taken.length === 1);
    assert.deepEqual(hook.taken[0].finding, (await collector.api("/api/findings")).findings[0]);

    await collector.stop();
    await plantFindings([{ route: "/cheap", costUs: 1 }], db);
    await collector.start();
    await until(() => hook.taken.length > 1);
    assert.deepEqual(hook.routes(), ["/cart", "/cheap"]);
  });

  test("that refuses one finding still gets the others", async (t) => {
    const hook = await startHook(t, ({ finding }) => (finding.route === "/refused" ? 400 : 200));
    const db = await plantFindings([{ route: "/refused", costUs: 9e6 }, { route: "/cart" }]);
    await startCollector(t, { db, args: ["--webhook", hook.url] });
    await until(() => hook.routes().includes("/cart"));
  });

  test("is not posted to again by a collector that was stopped in mid-post", async (t) => {
    let posts = 0;
    const hook = await startHook(t, () => {
      posts++;
      return sleep(500, 200);
    });
    const db = await plantFindings([{ route: "/cart" }]);
    const collector = await startCollector(t, { db, args: ["--webhook", hook.url] });
    await until(() => posts === 1);
    await collector.stop();
    await collector.start();
    await sleep(QUIET_MS);
    assert.equal(posts, 1);
  });

  test("gets names as text, and no more of it than Slack takes", async (t) => {
    const hook = await startHook(t);
    const route = "/`<!channel> @here <http://localhost/|a> [b](http://localhost/) `` *c*";
    const db = await plantFindings([
      { app: "@all", route, costUs: 2e6 },
      { route: "/long", sentence: "é".repeat(4000) },
    ]);
    const publicUrl = "https://ops.example.com/profiler";
    await startCollector(t, { db, args: ["--webhook", hook.url, "--public-url", publicUrl] });
    await until(() => hook.taken.length === 2);

    for (const { text, blocks, finding } of hook.taken) {
      const [, sentence, link] = /^`([^`<>@\n]+)` (<[^\s`<>|@()[\]]+\|See the evidence>)$/.exec(
        text,
      );
      assert.equal(link, `<${finding.link}|See the evidence>`);
      assert.ok(finding.link.startsWith(`${publicUrl}/#/route?`));
      assert.ok(sentence.length <= 3000 && !sentence.includes("\ufffd"));
      assert.deepEqual(blocks, [
        { type: "section", text: { type: "plain_text", text: sentence, emoji: false } },
        { type: "section", text: { type: "mrkdwn", text: link, verbatim: true } },
      ]);
    }
    assert.match(hook.taken[0].text, /^`＠all: \/'‹!channel› ＠here .* is slow\.` </);
    assert.equal(hook.taken[0].finding.route, route);
  });

  test("is named by its host alone when it is down, or wrong", async (t) => {
    const origin = `http://127.0.0.1:${await freePort()}`;
    const db = await plantFindings([{ route: "/cart" }]);
    const { child } = await startCollector(t, { db, args: ["--webhook", origin + SECRET_PATH] });
    await until(() => child.stderr.includes(`cannot reach ${origin}:`));
    assert.doesNotMatch(child.stderr, /s3cret/);

    const refusals = [
      [["--webhook", `127.0.0.1${SECRET_PATH}`], /webhook.*https:\/\//],
      [["--webhook", origin + SECRET_PATH, "--forward", origin], /relay has no findings/],
    ];
    for (const [args, expected] of refusals) {
      const { status, stderr } = await fleetprof(["serve", "--http", "127.0.0.1:0", ...args], {
        check: false,
      });
      assert.notEqual(status, 0);
      assert.match(stderr, expected);
      assert.doesNotMatch(stderr, /s3cret/);
    }
  });
});
