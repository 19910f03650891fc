// From the id of a distributed trace to the profile of its request.

import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { php, startCollector, startFpm, startIncident, tempDir } from "../support/index.js";

const idOf = (number) => `4bf92f3577b34da6a3ce929d${number.toString(16).padStart(8, "0")}`;
const SPAN = "00f067aa0ba902b7";
const parent = (number, flags = "01") => `00-${idOf(number)}-${SPAN}-${flags}`;

async function startSite(t, source) {
  const collector = await startCollector(t);
  const script = join(tempDir({ "index.php": source }), "index.php");
  const fpm = await startFpm(t, { ini: { "profiler.collector": collector.address } });
  return { collector, ask: (options) => fpm.request(script, options) };
}

describe("trace ids", { concurrency: 3 }, () => {
  test("only a well-formed traceparent is read", async (t) => {
    const { collector, ask } = await startSite(t, "<?php profiler_route($_SERVER['CASE']);");
    const cases = [
      [parent(1), idOf(1)],
      [parent(2, "00"), idOf(2)],
      [`cc-${idOf(3)}-${SPAN}-03-later`, idOf(3)],
      ...[
        `${parent(4)}-more`,
        parent(4).slice(0, -1),
        parent(4).toUpperCase(),
        parent(4, "0g"),
        `ff${parent(4).slice(2)}`,
        `cc${parent(4).slice(2)}x`,
        `00-${"0".repeat(32)}-${SPAN}-01`,
        `00-${idOf(4)}-${"0".repeat(16)}-01`,
        `${parent(4)}, ${parent(5)}`,
        idOf(4),
        "",
      ].map((header) => [header, null]),
    ];
    for (const [CASE, [traceparent]] of cases.entries()) {
      await ask({ headers: { traceparent }, params: { CASE } });
    }
    const profiles = await collector.profiles(cases.length);
    const seen = profiles.map(({ route, trace_id }) => [cases[route][0], trace_id]);
    assert.deepEqual(seen.reverse(), cases);
  });

  test("a busy route keeps sampled traces, and says of another that it was not kept", async (t) => {
    const { collector, ask } = await startSite(t, "<?php echo profiler_id();");
    const send = (traceparent) => ask({ headers: { traceparent } });
    for (let i = 0; i < 700; i++) await send(parent(1000 + i, "00"));
    const ids = [];
    for (const number of [1, 2, 2]) ids.push((await send(parent(number))).body);

    const both = await collector.profiles(2, { trace_id: idOf(2) });
    assert.deepEqual(both.map(({ id }) => id).sort(), ids.slice(1).sort());
    const one = await collector.api("/api/functions", { trace_id: idOf(1).toUpperCase() });
    assert.deepEqual([one.id, one.requests, one.trace_id], [ids[0], 1, idOf(1)]);
    const listed = await collector.cli(["requests", `trace_id=${idOf(1)}`]);
    assert.deepEqual(listed.stdout.match(/^\w{32}/gm), [ids[0]]);

    const kept = (await collector.profiles(1, { limit: 1000 })).map(({ trace_id }) => trace_id);
    const trace_id = Array.from({ length: 700 }, (_, i) => idOf(1000 + i)).find(
      (id) => !kept.includes(id),
    );
    for (const path of ["/api/profiles", "/api/functions"]) {
      const { empty, notes } = await collector.api(path, { trace_id });
      assert.ok(empty);
      assert.match(notes.join(" "), new RegExp(`trace ${trace_id} was not kept`));
    }
    await assert.rejects(collector.api("/api/profiles", { trace_id: "abc" }), /not a trace id/);
  });

  test("a script sets its own, also after it has sent progress", async (t) => {
    const collector = await startCollector(t);
    const root = tempDir({
      "late.php": `<?php
        function early() { for ($end = microtime(true) + 10.3; microtime(true) < $end;) usleep(20000); }
        early();
        echo json_encode([profiler_trace_id('${idOf(7)}'), profiler_trace_id('nonsense')]);`,
      "child.php": "<?php",
    });
    const ini = { "profiler.collector": collector.address };
    await php(join(root, "child.php"), { ini, env: { TRACEPARENT: parent(8) } });
    assert.equal((await php(join(root, "late.php"), { ini })).stdout, "[true,false]");

    assert.equal((await collector.profiles(1, { trace_id: idOf(8) }))[0].route, "child.php");
    assert.equal((await collector.profiles(1, { trace_id: idOf(7) }))[0].route, "late.php");
    const { sum } = await collector.api("/api/functions", { trace_id: idOf(7) });
    assert.ok(sum > 10e6, `${sum} µs`);
  });

  test("a killed request keeps its trace id, through a relay", async (t) => {
    const { collector, nginx } = await startIncident(t, { via: "relay" });
    await fetch(`${nginx.url}/crash?signal=9`, { headers: { traceparent: parent(9) } });
    const [killed] = await collector.profiles(1, { trace_id: idOf(9) });
    assert.equal(killed.failure.kind, "killed");
  });
});
