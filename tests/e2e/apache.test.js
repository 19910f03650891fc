// Apache loads PHP twice at start-up and again at each reload, and forks its workers itself.

import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { startApache } from "../support/apache.js";
import { NOT_AS_ROOT, startCollector, tempDir, until } from "../support/index.js";

async function checkCounts(t, options) {
  const root = tempDir({
    "page.php": `<?php
      function work() { return md5(random_bytes(10)); }
      if (isset($_GET['trace'])) profiler_enable();
      work(); work(); work();
      echo PHP_SAPI;`,
  });
  const collector = await startCollector(t);
  // Started by root, Apache serves as another user.
  for (const folder of [dirname(root), root, dirname(collector.socket)]) chmodSync(folder, 0o711);
  chmodSync(collector.socket, 0o666);
  const ini = { ...options.ini, "profiler.collector": collector.address };
  const apache = await startApache(t, root, { ...options, ini });

  const visit = async (times, query = "") => {
    for (let i = 0; i < times; i++) {
      assert.equal(await (await fetch(`${apache.url}/page.php${query}`)).text(), "apache2handler");
    }
  };
  await visit(30);
  await visit(5, "?trace");
  apache.kill("SIGUSR1");
  await until(() => apache.stdout.match(/resuming normal operations/g).length === 2);
  await visit(30);
  await visit(5, "?trace");

  await until(
    async () => {
      const { routes } = await collector.api("/api/routes");
      assert.deepEqual(
        routes.map(({ route, requests }) => [route, requests]),
        [["/page.php", 70]],
      );
      const { functions } = await collector.api("/api/functions", { kind: "trace" });
      assert.equal(functions.find(({ name }) => name === "work").calls, 30);
      return true;
    },
    { what: "70 requests and their traces" },
  );
  await apache.stop();
  assert.doesNotMatch(apache.stdout + apache.stderr, /exit signal|PHP (Warning|Fatal)/);
}

test("under Apache's module, every request is counted through recycling and a reload", (t) =>
  checkCounts(t, {}));

test("so it is if the master has preloaded, and the reload does not unload us", (t) => {
  const preload = join(tempDir({ "preload.php": "<?php" }), "preload.php");
  return checkCounts(t, {
    ini: { "opcache.preload": preload },
    env: { ZEND_DONT_UNLOAD_MODULES: "1" },
    launcher: NOT_AS_ROOT,
  });
});
