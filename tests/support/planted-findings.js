// Findings that are put straight into a store, to test what is done with one without waiting for it.

import { join } from "node:path";
import { tempDir } from "./paths.js";
import { run } from "./process.js";
import { testTool } from "./programs.js";

let tool;

/**
 * Stores each { app, route, release, costUs, sentence }. One with no route lets its release pass.
 * `store` is a ClickHouse URL or a SQLite file that is not in use. Resolves to `store`.
 */
export async function plantFindings(findings, store = join(tempDir(), "fleetprof.db")) {
  tool ??= testTool("plant_finding");
  for (const finding of findings) {
    const { app = "shop", route = "", release = "", costUs = 1e6 } = finding;
    const { sentence = `${route} is slow` } = finding;
    await run(await tool, [store, app, route, release, String(costUs), sentence]);
  }
  return store;
}
