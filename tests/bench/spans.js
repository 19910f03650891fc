// What one span costs: the same queries on SQLite, ten calls deep, with and without spans.

import { figure, mean, startCollector, tempFile, withScope } from "../support/index.js";
import { measure } from "./agent/paired.js";

const QUERIES = 1000;
const SETS = 3;

const script = tempFile(
  "index.php",
  `<?php
  function find(PDO $db, int $id, int $depth): void {
      $depth > 0 ? find($db, $id, $depth - 1) : $db->query(
          "SELECT id, title FROM posts WHERE status = 'published' AND id IN ($id, 7) LIMIT 10");
  }
  $db = new PDO('sqlite::memory:');
  $db->exec('CREATE TABLE posts (id INTEGER PRIMARY KEY, title, status)');
  for ($id = 0; $id < ${QUERIES}; $id++) find($db, $id, 9);
  echo 'done';`,
);

await withScope(async (scope) => {
  const ini = { "profiler.collector": (await startCollector(scope)).address };
  const setups = { bare: { ini: { ...ini, "profiler.spans": 0 } }, spans: { ini } };
  const sets = [];
  while (sets.length < SETS) sets.push(await withScope((set) => measure(set, { script }, setups)));
  const [microseconds, bareMs] = ["microseconds", "bareMs"].map((key) =>
    mean(sets.map(({ spans }) => spans[key])),
  );
  const note = `the query itself ${((bareMs * 1000) / QUERIES).toFixed(1)} µs`;
  figure({ name: "one SQL span", value: microseconds / QUERIES, unit: "µs", note });
});
