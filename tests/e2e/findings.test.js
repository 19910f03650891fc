// Findings from real PHP. Those that take minutes of traffic are in tests/unit/findings_test.c.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { findingsOf, php, root, serveQueries, startCollector } from "../support/index.js";

test("findings", { concurrency: true }, async (t) => {
  const queries = t.test(
    "a new N+1 fails its release, outlasts a restart, and closes",
    async (t) => {
      const collector = await startCollector(t);
      const serve = (release, counts) => serveQueries(t, collector, release, counts);
      await serve("v1", { "/cart": 1, "/a*": 1, "/": 1 });
      await serve("v2", { "/cart": 8, "/a*": 6, "/": 1 });

      const [found, ...rest] = await findingsOf(
        collector,
        {},
        ([first]) => first?.routes.length === 2,
      );
      assert.deepEqual(rest, []);
      assert.deepEqual(
        [found.kind, found.release, found.function, found.line, [...found.routes].sort()],
        ["n_plus_one", "v2", "stock", 3, ["/a*", "/cart"]],
      );
      assert.match(
        found.sentence,
        /^\/\S+ runs "SELECT .*" [68] times in each request since release v2, .* from stock at .*shop\.php:3; 1 other route has the same cause\.$/,
      );
      const [, evidence] = found.link.split("?");
      const { spans, requests } = await collector.api(`/api/spans?${evidence.replace(/&@.*/, "")}`);
      const span = spans.find(({ text }) => text === found.query);
      assert.ok(Math.abs(span.total_us / requests - found.after_us) <= 1);

      const verdict = async () => (await collector.api("/api/findings?release=v2")).verdict.state;
      const post = (action, id) =>
        collector.fetch(`/api/findings/${action}?id=${id}`, { method: "POST" });
      assert.equal(await verdict(), "failed");
      assert.equal((await post("dismiss", "7")).status, 400);
      assert.equal((await collector.fetch("/api/findings?state=new")).status, 400);
      assert.equal((await (await post("dismiss", found.id)).json()).state, "dismissed");
      assert.notEqual(await verdict(), "failed");

      await collector.stop();
      await collector.start();
      assert.deepEqual((await collector.api("/api/findings")).findings, []);
      assert.equal((await post("restore", found.id)).status, 200);
      await serve("v3", { "/cart": 1, "/a*": 1 });
      const closed = await findingsOf(collector, { state: "closed" });
      assert.deepEqual(
        closed.map(({ id }) => id),
        [found.id],
      );
      assert.equal(await verdict(), "failed");
    },
  );

  const leak = t.test("a worker that leaks is found, with the holder", async (t) => {
    const collector = await startCollector(t);
    await php(join(root, "tests/programs/leaks/messenger.php"), {
      ini: { "profiler.collector": collector.address, memory_limit: "16M" },
      env: { USE_ZEND_ALLOC: "1" },
      check: false,
    });
    const [found] = await findingsOf(collector, { kind: "leak" });
    const [later, earlier] = await collector.profiles(2, { kind: "heap", snapshot: "growth" });
    assert.deepEqual([found.route, found.function], ["SendInvoice", "Audit::$entries"]);
    assert.match(found.sentence, /keeps growing .* held by Audit::\$entries/);
    assert.ok(found.link.endsWith(later.id));
    assert.equal(found.since, earlier.time);
    assert.ok(found.after > 1.2 * found.before);
  });
  await Promise.all([queries, leak]);
});
