import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { run } from "../support/index.js";

test("a fleet counts each request once through a partition and two crashes", async (t) => {
  // Its own namespaces keep the machine's network untouched, and need no root.
  const scenario = fileURLToPath(new URL("fleet/scenario.js", import.meta.url));
  const isolated = ["--user", "--map-root-user", "--net", process.execPath, scenario];
  const { stdout } = await run("unshare", isolated, { timeoutMs: 200_000 });
  t.diagnostic(stdout.trim());
});
