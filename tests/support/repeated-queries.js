// A page that runs one query as often as it is told, for the tests of findings.

import { tempFile } from "./paths.js";
import { startCgi } from "./php-servers.js";
import { visit } from "./traffic.js";
import { until } from "./wait.js";

/** Serves 20 requests of each route in `counts`, which gives its queries for each request. */
export async function serveQueries(scope, collector, release, counts) {
  const page = tempFile(
    "shop.php",
    `<?php
  function stock(PDO $db, int $queries) {
    for ($i = 0; $i < $queries; $i++) $db->query("SELECT length(hex(zeroblob(200000 + $i)))")->fetch();
  }
  profiler_route($_GET['route']);
  stock(new PDO('sqlite::memory:'), $_GET['queries']);`,
  );

  const ini = { "profiler.collector": collector.address, "profiler.release": release };
  const worker = await startCgi(scope, { ini, extensions: ["pdo", "pdo_sqlite"] });
  for (const [route, queries] of Object.entries(counts)) {
    await visit(worker, page, 20, { uri: `/?${new URLSearchParams({ route, queries })}` });
  }
}

/** Waits until `ready` accepts the findings that match `query`, and returns them. */
export function findingsOf(collector, query, ready = (found) => found.length > 0) {
  const probe = async () => {
    const { findings } = await collector.api("/api/findings", query);
    return ready(findings) && findings;
  };
  return until(probe, { timeoutMs: 180_000, what: `findings of ${JSON.stringify(query)}` });
}
