// Two collectors of one ClickHouse have the same findings, whichever of them looks.

import assert from "node:assert/strict";
import { test } from "node:test";
import { findingsOf, serveQueries, startClickhouse, startCollector } from "../support/index.js";

test("a finding keeps its id and its dismissal under a new leader", async (t) => {
  const args = ["--clickhouse", (await startClickhouse(t)).url];
  const [first, second] = [await startCollector(t, { args }), await startCollector(t, { args })];
  await serveQueries(t, second, "v1", { "/cart": 1 });
  await serveQueries(t, second, "v2", { "/cart": 8 });

  const [found] = await findingsOf(first, {});
  assert.deepEqual([found.kind, found.release], ["n_plus_one", "v2"]);
  const ids = async (state) => (await findingsOf(second, { state })).map(({ id }) => id);
  assert.deepEqual(await ids("all"), [found.id]);
  await second.fetch(`/api/findings/dismiss?id=${found.id}`, { method: "POST" });

  await first.stop();
  await serveQueries(t, second, "v3", { "/cart": 1 });
  await findingsOf(second, { state: "dismissed" }, ([one]) => Boolean(one?.closed));
  assert.deepEqual(await ids("all"), [found.id]);
  for (const collector of [first, second]) {
    assert.doesNotMatch(collector.child.stderr, /cannot look for findings/);
  }
});
