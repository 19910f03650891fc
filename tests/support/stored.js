// The stores of earlier schemas in tests/e2e/stored, such as "store-1".

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { root, tempFile } from "./paths.js";

export const storedFolder = join(root, "tests/e2e/stored");

const read = (name) => readFileSync(join(storedFolder, name));

/** The path of a new copy of the SQLite store. */
export function restoreSqlite(name) {
  return tempFile("store.db", gunzipSync(read(`${name}.db.gz`)));
}

/** Loads what tests/tools/dump-clickhouse.js wrote into one server, or a cluster's `servers`. */
export async function restoreClickhouse(servers, name, database, { replicated = false } = {}) {
  const tables = JSON.parse(gunzipSync(read(`${name}.clickhouse.json.gz`)));
  const everywhere = (sql) =>
    Promise.all(servers.map((server) => server.sql(sql.replace("fleetprof", database))));

  await everywhere("CREATE DATABASE fleetprof");
  for (const [table, { local, distributed, rows }] of Object.entries(tables)) {
    const path = `'/clickhouse/${database}/${table}/{shard}', '{replica}'`;
    const replicate = (_, engine, version) =>
      `Replicated${engine}(${path}${version && ", "}${version})`;
    await everywhere(replicated ? local.replace(/(\w*MergeTree)\((\w*)\)/, replicate) : local);
    if (servers.length > 1) await everywhere(distributed.replace(", fleetprof,", `, ${database},`));
    const insert = `INSERT INTO ${database}.${table}${servers.length > 1 ? "_all" : ""}`;
    await servers[0].sql(Buffer.from(rows, "base64"), {
      query: `${insert} FORMAT RowBinary`,
      insert_distributed_sync: 1,
      insert_quorum: replicated ? 2 : 0,
    });
  }
}

/** Checks a collector's answers against those that the release which wrote the store gave. */
export async function assertHoldsStored(collector, name) {
  const wallOf = ({ functions }) =>
    Math.round(functions.reduce((sum, one) => sum + one.self_us, 0));
  const all = { from: 0 };
  const found = { routes: {}, spans: {}, wall_us: {}, kept: {} };

  for (const row of (await collector.api("/api/routes", all)).routes) {
    found.routes[row.route] = [row.requests, row.errors, row.p50_us];
  }
  for (const { text, count } of (await collector.api("/api/spans", all)).spans) {
    found.spans[text] = [count];
  }
  for (const filter of ["kind=sample", "kind=trace", "release=v1", "route=*", "host=*"]) {
    const q = `from=0 ${filter}`;
    found.wall_us[filter] = wallOf(await collector.api("/api/functions", { q }));
  }
  for (const { id, pinned } of await collector.profiles(1, all)) {
    const report = await collector.api("/api/functions", { id });
    found.kept[id] = [report.functions.length, wallOf(report), pinned];
  }
  assert.deepEqual(found, JSON.parse(read(`${name}.json`)));
}
