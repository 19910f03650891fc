// Imports in a collector: how they are listed, and deleting them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import {
  fleetprof,
  httpRequest,
  php,
  startClickhouse,
  startCollector,
  tempDir,
  tempFile,
} from "../support/index.js";

const SCRIPT = tempFile(
  "job.php",
  "<?php function work() { return str_repeat('x', 1 << 20); } work();",
);
const RUN = { "main()": { ct: 1, wt: 90, cpu: 40 }, "main()==>work": { ct: 3, wt: 60, cpu: 30 } };

async function trace() {
  const path = join(tempDir(), "trace.fprof");
  await php(SCRIPT, { ini: { "profiler.enabled": 1, "profiler.output": path } });
  return path;
}

async function importFile(collector, path) {
  return (await collector.cli(["import", path])).stdout.trim();
}

const rowOf = async (collector, id) => (await collector.api("/api/profiles", { id })).profiles[0];

test("imports are listed as what they are", async (t) => {
  const collector = await startCollector(t);
  const upload = (name, body) =>
    httpRequest(`${collector.url}/api/import?name=${name}`, {
      method: "POST",
      token: collector.token,
      body,
    });

  await t.test("folded stacks have no figures but their samples", async () => {
    const row = await rowOf(
      collector,
      await importFile(collector, tempFile("a.folded", "a;b 0.5")),
    );
    const { wall_us, response_us, cpu_us, peak_bytes, retained_bytes } = row;
    assert.deepEqual(
      [wall_us, response_us, cpu_us, peak_bytes, retained_bytes],
      Array(5).fill(null),
    );
    assert.equal((await collector.api("/api/functions", { id: row.id })).sum, 0.5);
  });

  await t.test("a merge has its number of requests, and means", async () => {
    const traces = [await trace(), await trace(), await trace()];
    const joined = tempFile("three.fprof", Buffer.concat(traces.map((path) => readFileSync(path))));
    const merged = join(tempDir(), "merged.fprof");
    await fleetprof(["export", joined, "-o", merged]);
    const row = await rowOf(collector, await importFile(collector, merged));
    const one = await rowOf(collector, await importFile(collector, traces[0]));
    assert.deepEqual([row.requests, one.requests], [3, 1]);
    assert.equal(row.peak_bytes, one.peak_bytes);
  });

  await t.test("a transformed export is not taken for the request, nor counted", async () => {
    const [whole, part] = [await trace(), join(tempDir(), "part.fprof")];
    const counted = async () => (await collector.api("/api/histogram", { kind: "trace" })).requests;
    await fleetprof(["export", whole, "--hide", "work", "-o", part]);
    const before = await counted();
    const ids = [await importFile(collector, part), await importFile(collector, whole)];
    const hasWork = async (id) =>
      (await collector.api("/api/functions", { id })).functions.some(({ name }) => name === "work");
    assert.deepEqual([await hasWork(ids[0]), await hasWork(ids[1])], [false, true]);
    assert.equal(await counted(), before + 1);
  });

  await t.test("each run of XHGui's export is a request, with its route and time", async () => {
    const meta = (sec) => ({ simple_url: "/cart?token", request_ts_micro: { sec, usec: 0 } });
    const runs = [1_700_000_000, 1_700_000_060].map((sec) => ({ meta: meta(sec), profile: RUN }));
    const { json } = await upload("export.json.gz", gzipSync(JSON.stringify(runs)));
    assert.equal(json.ids.length, 2);
    const { route, time, wall_us, cpu_us, peak_bytes, labels } = await rowOf(
      collector,
      json.ids[1],
    );
    assert.deepEqual(
      [route, Date.parse(time), wall_us, cpu_us, peak_bytes, labels.app],
      ["/cart", 1_700_000_060_000, 90, 40, null, "imported"],
    );
    const { callers, flags } = await collector.api("/api/callers", {
      id: json.ids[1],
      function: "work",
    });
    assert.deepEqual([callers[0].calls, callers[0].total], [3, 60]);
    assert.ok(flags.includes("estimated"));
  });

  await t.test("what is no profile, or inflates past the limit, is refused", async () => {
    const log = await upload("access.log", '::1 - - [04/Jan/2027] "GET / HTTP/1.1" 200 512\n');
    assert.equal(log.status, 400);
    assert.match(log.json.error, /^access.log is an access log/);
    const large = await upload("a.gz", gzipSync(Buffer.alloc(129 << 20, "a;b 1\n"), { level: 1 }));
    assert.equal(large.status, 413);
    const values = await upload("a.json", `{"main()": [${"0,".repeat(1 << 22)}0]}`);
    assert.equal(values.status, 413);
  });
});

async function checkDeleting(t, args) {
  const collector = await startCollector(t, { args });
  const file = tempFile("run.json", JSON.stringify(RUN));
  const [id, other] = [
    await importFile(collector, file),
    await importFile(collector, await trace()),
  ];
  const remove = (id) => collector.cli(["delete", id], { check: false });
  await collector.fetch(`/api/pin?id=${id}`, { method: "POST" });

  assert.equal((await remove(id)).stdout, `Deleted ${id}\n`);
  assert.equal((await collector.fetch(`/api/flame?id=${id}`)).status, 404);
  assert.match((await remove(id)).stderr, /was not kept/);
  assert.ok((await collector.api("/api/functions", { id: other })).sum > 0);
  assert.match((await remove(other)).stdout, /It stays in the totals/);
  assert.deepEqual((await collector.api("/api/profiles", { from: 0 })).profiles, []);

  assert.equal(await importFile(collector, file), id);
  assert.equal((await rowOf(collector, id)).pinned, false);
  assert.equal((await collector.api("/api/functions", { id })).sum, 90);

  await php(SCRIPT, { ini: { "profiler.enabled": 1, "profiler.collector": collector.address } });
  const [sent] = await collector.profiles(1, { "app!": "imported" });
  assert.equal(sent.deletable, false);
  assert.match((await remove(sent.id)).stderr, /only an import/);
}

test("an import can be deleted, and imported again", (t) => checkDeleting(t, []));

test("so it can in ClickHouse", async (t) =>
  checkDeleting(t, ["--clickhouse", (await startClickhouse(t, { shards: 2 })).url]));
