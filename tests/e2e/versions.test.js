// A fleet of mixed releases. The files whose names have a 1 are what an agent and a relay of format 1
// sent: a script's three jobs, labelled failed=no and offset=7. later.stream has the two
// records of tests/unit/format_test.c, with parts that no release knows.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import {
  counted,
  deliveryStats,
  startCgi,
  startCollector,
  storedFolder,
  tempFile,
  until,
  visit,
} from "../support/index.js";

const env = { FLEETPROF_INGEST_TOKEN: "ingest-".repeat(5) };
const read = (name) => readFileSync(join(storedFolder, name));
const send = (listener, name) => connect(listener.socket).end(read(name)).resume();
const all = { from: 0 };

async function assertHasJobs(collector) {
  const { dropped } = await deliveryStats(collector, ({ received }) => received === 3);
  assert.equal(dropped, 0);
  await until(async () => (await counted(collector, { ...all, route: "/job" })) === 3);
  const { functions } = await collector.api("/api/functions", { ...all, route: "/job" });
  assert.ok(functions.find(({ name }) => name === "work").total_us > 50_000);
}

test("an agent of format 1 is heard, and its labels can be selected", async (t) => {
  const collector = await startCollector(t);
  send(collector, "agent-1.stream");
  await assertHasJobs(collector);
  const listed = async (filter) =>
    (await collector.api("/api/profiles", { ...all, route: "/job", ...filter })).profiles.length;
  assert.ok((await listed({ "label:failed": "no", "label:offset": "7" })) > 0);
  assert.equal(await listed({ "label:failed!": "no" }), 0);
  assert.equal(await listed({ failed: "1" }), 0);
});

test("a relay of format 1 is heard, and is answered in its own version", async (t) => {
  const collector = await startCollector(t);
  await collector.cli(["pause", "app=shop"]);
  const body = read("relay-1.report");
  const response = await collector.fetch("/api/relay", { method: "POST", body });
  const answer = Buffer.from(await response.arrayBuffer()).toString("latin1");
  assert.equal(answer.slice(0, 9), "FPRULES\x01\x01");
  assert.equal(answer.slice(7 + 34), "\0app=shop\0");
  await deliveryStats(collector, ({ spooled }) => spooled === 3);
});

test("a relay passes on a later release's records, and what is known of them counts", async (t) => {
  const collector = await startCollector(t, { env });
  const relay = await startCollector(t, { env, args: ["--forward", collector.url] });
  send(relay, "later.stream");
  await deliveryStats(collector, ({ received, dropped }) => received === 1 && dropped === 1);
  const { functions, requests } = await collector.api("/api/functions", all);
  assert.deepEqual([requests, functions[0].name, functions[0].self_us], [1, "f", 7]);
  const { spans } = await collector.api("/api/spans", all);
  assert.deepEqual(
    spans.map(({ text }) => text),
    ["SELECT ?"],
  );
  await relay.stop("SIGKILL");
});

test("no parameter is ignored: method selects, and an option needs a report", async (t) => {
  const collector = await startCollector(t);
  const worker = await startCgi(t, { ini: { "profiler.collector": collector.address } });
  const page = tempFile("page.php", "<?php echo 'ok';");
  await visit(worker, page, 3);
  await visit(worker, page, 2, { method: "POST" });
  await until(async () => (await counted(collector)) === 5);

  assert.equal(await counted(collector, { method: "POST" }), 2);
  assert.equal(await counted(collector, { "method!": "POST" }), 3);
  const { profiles } = await collector.api("/api/profiles", { "method!": "GET" });
  assert.ok(profiles.every(({ method }) => method === "POST"));
  const gets = await collector.api("/api/profiles", { method: "GET" });
  assert.ok(gets.profiles.length > 0);
  await assert.rejects(collector.api("/api/routes", { focus: "x" }), /400.*option of reports/);
  await assert.rejects(collector.api("/api/histogram", { function: "x" }), /400/);
});
