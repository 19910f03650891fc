import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { accepts, followLink, freePort, root, start, tempDir, until } from "../support/index.js";

/** Runs tools/start, and logs in by the link that it prints. */
async function startAndLogIn(t, args, cwd) {
  const port = await freePort();
  const env = { FLEETPROF_HTTP: `127.0.0.1:${port}`, FLEETPROF_STATE: tempDir() };
  const child = start(t, join(root, "tools/start"), args, { env, cwd });
  const printedLink = () => child.stdout.match(/^Open (\S+)$/m)?.[1];
  await until(() => printedLink() || !child.running, { timeoutMs: 600_000 });
  assert.ok(child.running, child.stderr);

  const headers = (await followLink(printedLink())).credentials;
  const api = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`, { headers })).json();
  const recorded = (query, name) =>
    until(async () => {
      const { functions } = await api(`/api/functions?${query}`);
      return functions.find((row) => row.name === name);
    });
  return { child, port, api, recorded };
}

test("tools/start ends with a finding, and samples and traces of two releases", async (t) => {
  const { child, port, api, recorded } = await startAndLogIn(t, []);
  assert.match(child.stdout, /^shop: \S*cart .* since release v2/m);
  const [finding] = (await api("/api/findings?kind=n_plus_one")).findings;
  assert.deepEqual([finding.release, finding.query], ["v2", "SELECT * FROM products WHERE id = ?"]);
  await recorded("app=shop&release=v1&kind=sample", "Shop\\Pages::checkout");
  await recorded("app=shop&release=v2&kind=trace", "Shop\\Pages::render");

  child.kill("SIGTERM");
  await once(child.process, "exit");
  await assert.rejects(accepts(port), "the collector outlived tools/start");
});

test("tools/start -- COMMAND traces that command, in the caller's folder", async (t) => {
  const folder = tempDir({
    "my script.php": "<?php function mine() {} mine(); mine(); echo 'ran';",
  });
  const { child, recorded } = await startAndLogIn(t, ["--", "php", "my script.php"], folder);
  assert.match(child.stdout, /^ran$/m);
  assert.equal((await recorded("kind=trace", "mine")).calls, 2);
});
