// Stores and profiles that earlier releases wrote must open whole. Never change a file in stored/:
// a new schema or format gets new ones beside them. The .json files have what each held.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { fleetprof, root, startCollector, tempFile } from "../support/index.js";

const folder = join(root, "tests/e2e/stored");
const read = (name) => readFileSync(join(folder, name));
const byName = (rows, key, ...fields) =>
  Object.fromEntries(rows.map((row) => [row[key], fields.map((field) => row[field])]));
const wallOf = ({ functions }) => Math.round(functions.reduce((sum, one) => sum + one.self_us, 0));

function assertCovers(source, macro, stem) {
  const current = readFileSync(join(root, source), "utf8").match(`define ${macro} (\\d+)`)[1];
  assert.ok(readdirSync(folder).includes(`${stem}-${current}.json`), `add a ${stem} ${current}`);
  return Array.from({ length: Number(current) }, (_, i) => `${stem}-${i + 1}`);
}

for (const name of assertCovers("server/store/sqlite/sqlite.c", "SCHEMA_VERSION", "store")) {
  test(`${name} opens whole`, async (t) => {
    const db = tempFile("store.db", gunzipSync(read(`${name}.db.gz`)));
    const collector = await startCollector(t, { db });
    const all = { from: 0 };
    const { routes } = await collector.api("/api/routes", all);
    const { spans } = await collector.api("/api/spans", all);
    const found = {
      routes: byName(routes, "route", "requests", "errors", "p50_us"),
      spans: byName(spans, "text", "count"),
      wall_us: {},
      kept: {},
    };
    for (const filter of ["kind=sample", "kind=trace", "release=v1", "route=*", "host=*"]) {
      const q = `from=0 ${filter}`;
      found.wall_us[filter] = wallOf(await collector.api("/api/functions", { q }));
    }
    for (const { id, pinned } of await collector.profiles(1, all)) {
      const report = await collector.api("/api/functions", { id });
      found.kept[id] = [report.functions.length, wallOf(report), pinned];
    }
    assert.deepEqual(found, JSON.parse(read(`${name}.json`)));
  });
}

for (const name of assertCovers("proto/batch.h", "FP_FORMAT_VERSION", "profile")) {
  test(`${name} opens whole`, async () => {
    const report = async (...more) =>
      JSON.parse(
        (await fleetprof(["top", join(folder, `${name}.fprof`), "--json", ...more])).stdout,
      );
    const { functions, labels, counters } = await report();
    const found = {
      labels,
      counters,
      functions: byName(
        functions,
        "name",
        "calls",
        "throws",
        "self_us",
        "total_cpu_us",
        "self_bytes",
      ),
      spans: byName((await report("-r", "spans")).spans, "text", "count", "total_us"),
    };
    assert.deepEqual(found, JSON.parse(read(`${name}.json`)));
  });
}
