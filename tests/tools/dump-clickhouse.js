// Usage: node tests/tools/dump-clickhouse.js store-N
// Has the build (FP_BUILD) copy a SQLite store of tests/e2e/stored into ClickHouse, and writes the
// tables beside it. Run it with a build whose schema is N.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import {
  fleetprof,
  restoreSqlite,
  startClickhouse,
  storedFolder,
  withScope,
} from "../support/index.js";

const name = process.argv[2];

await withScope(async (scope) => {
  const cluster = await startClickhouse(scope, { shards: 2 });
  const { sql, url } = cluster.servers[0];
  const show = (table) => sql(`SHOW CREATE TABLE fleetprof.${table} FORMAT TabSeparatedRaw`);
  const tables = {};

  await fleetprof(["copy", restoreSqlite(name), "--clickhouse", cluster.url]);
  for (const table of (await sql("SHOW TABLES FROM fleetprof NOT LIKE '%_all'")).split("\n")) {
    const body = `SELECT * FROM fleetprof.${table}_all FORMAT RowBinary`;
    const rows = await (await fetch(url, { method: "POST", body })).arrayBuffer();
    tables[table] = {
      local: await show(table),
      distributed: await show(`${table}_all`),
      rows: Buffer.from(rows).toString("base64"),
    };
  }
  writeFileSync(join(storedFolder, `${name}.clickhouse.json.gz`), gzipSync(JSON.stringify(tables)));
});
