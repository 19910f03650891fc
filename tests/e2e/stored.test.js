// Stores and profiles that earlier releases wrote must open whole. Never change a file in stored/:
// a new schema or format gets new ones beside them. The .json files have what each held.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  assertHoldsStored,
  checkIntegrity,
  fleetprof,
  fleetprofPath,
  storedFolder as folder,
  php,
  restoreClickhouse,
  restoreSqlite,
  root,
  run,
  start,
  startClickhouse,
  startClickhouseProxy,
  startCollector,
  tempDir,
  testTool,
} from "../support/index.js";

const read = (name) => readFileSync(join(folder, name));
const byName = (rows, key, ...fields) =>
  Object.fromEntries(rows.map((row) => [row[key], fields.map((field) => row[field])]));
const versionIn = (source, macro) =>
  Number(readFileSync(join(root, source), "utf8").match(`define ${macro} (\\d+)`)[1]);

function assertCovers(source, macro, stem) {
  const current = versionIn(source, macro);
  assert.ok(readdirSync(folder).includes(`${stem}-${current}.json`), `add a ${stem} ${current}`);
  return Array.from({ length: current }, (_, i) => `${stem}-${i + 1}`);
}

/** The version, and each table, index and trigger without its quotes and spaces. */
async function schemaOf(path) {
  const script = `<?php $db = new SQLite3($argv[1]);
    echo $db->querySingle('PRAGMA user_version');
    $rows = $db->query('SELECT sql FROM sqlite_master ORDER BY name');
    while ($row = $rows->fetchArray()) echo "\\n", preg_replace('/["\\s]/', '', $row[0] ?? '');`;
  const { stdout } = await php(script, { profiler: false, extensions: ["sqlite3"], args: [path] });
  return stdout.split("\n");
}

const schema = versionIn("server/store/migration.h", "FP_SCHEMA_VERSION");

for (let older = 1; older < schema; older++) {
  const name = `store-${older}`;

  test(`${name} opens whole, with the schema of a new store`, async (t) => {
    const migrated = await startCollector(t, { db: restoreSqlite(name) });
    const fresh = await startCollector(t);
    await assertHoldsStored(migrated, name);
    await Promise.all([migrated.stop(), fresh.stop()]);
    assert.match(migrated.child.stderr, new RegExp(`migrated to schema ${schema}`));
    assert.doesNotMatch(fresh.child.stderr, /migrat/);
    assert.deepEqual(await schemaOf(migrated.db), await schemaOf(fresh.db));
    assert.equal((await schemaOf(fresh.db))[0], String(schema));
  });

  test(`${name} is backed up as it is`, async (t) => {
    const [db, copy] = [restoreSqlite(name), join(tempDir(), "copy.db")];
    await fleetprof(["backup", copy, "--db", db]);
    for (const path of [db, copy]) assert.equal((await schemaOf(path))[0], String(older));
    await assertHoldsStored(await startCollector(t, { db: copy }), name);
  });

  test(`${name} opens whole after kills in its migration`, async (t) => {
    const tool = await testTool("killed_open");
    const versionsLeft = new Set();
    for (let write = 1; ; write = Math.ceil(write * 1.3)) {
      const db = restoreSqlite(name);
      const { signal, status, stderr } = await run(tool, [db, String(write)], { check: false });
      if (status === 0) break;
      assert.equal(signal, "SIGKILL", stderr);
      versionsLeft.add(Number((await schemaOf(db))[0]));
      const collector = await startCollector(t, { db });
      await assertHoldsStored(collector, name);
      await collector.stop();
      await checkIntegrity(db);
    }
    assert.ok(versionsLeft.has(older));
  });

  test(`${name} opens whole in ClickHouse`, async (t) => {
    const cluster = await startClickhouse(t, { shards: 2 });
    const [first, second] = cluster.servers;

    await t.test("on one server", async (t) => {
      await restoreClickhouse([first], name, "single");
      const args = ["--clickhouse", `${first.url}/?database=single`];
      await assertHoldsStored(await startCollector(t, { args }), name);
    });

    await t.test("when three collectors start at once", async (t) => {
      await restoreClickhouse(cluster.servers, name, "raced");
      const args = ["--clickhouse", `${cluster.url}&database=raced`];
      const collectors = await Promise.all([1, 2, 3].map(() => startCollector(t, { args })));
      for (const collector of collectors) await assertHoldsStored(collector, name);
    });

    await t.test("when it is killed after each change of its migration", async (t) => {
      await restoreClickhouse(cluster.servers, name, "killed");
      const seen = new Set();
      let victim;
      const killAtNewChange = (server) => async (sql) => {
        if (/^(SELECT|EXISTS)/.test(sql) || seen.has(server.url + sql)) return;
        seen.add(server.url + sql);
        await victim.stop("SIGKILL");
      };
      const urls = [];
      for (const server of cluster.servers) {
        urls.push(await startClickhouseProxy(t, [server.url], { after: killAtNewChange(server) }));
      }
      const ask = (what) => first.sql(`SELECT ${what}(version) FROM killed.versions_all`);
      const url = `${urls}/?cluster=fleet&database=killed`;
      while ((await ask("min")) !== String(-schema)) {
        const serve = ["serve", "--clickhouse", url, "--state", tempDir(), "--http", "127.0.0.1:0"];
        victim = start(t, fleetprofPath, [...serve, "--socket", join(tempDir(), "s")]);
        assert.equal((await victim.exited).signal, "SIGKILL", victim.stderr);
        assert.ok((await ask("max")) > older, "older collectors refuse it from the first change");
      }
      assert.ok(seen.size > 10);

      const args = ["--clickhouse", `${cluster.url}&database=killed`];
      await assertHoldsStored(await startCollector(t, { args }), name);
      await startCollector(t, { args: ["--clickhouse", `${cluster.url}&database=fresh`] });
      const tables = (database) =>
        second.sql(`SELECT table, name, type, default_expression FROM system.columns
          WHERE database = '${database}' ORDER BY table, name`);
      assert.equal(await tables("killed"), await tables("fresh"));
    });
  });
}

for (const name of assertCovers("proto/record.h", "FP_FORMAT_VERSION", "profile")) {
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
