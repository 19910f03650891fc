// Pools, sites and requests that share a process or opcache's memory, but not their settings.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import {
  accepts,
  extensionPath,
  fastcgi,
  JIT,
  OPCACHE,
  phpBuild,
  run,
  startCollector,
  startFpm,
  startRedis,
  tempDir,
  tempFile,
} from "../support/index.js";

/** FPM with the options of `startFpm`, and `other(script)`, which asks a second, plain pool. */
async function startTwoPools(t, options) {
  const socket = join(tempDir(), "other.sock");
  const include = tempFile("other.conf", `[other]\nlisten=${socket}\npm=static\npm.max_children=1`);
  const fpm = await startFpm(t, { ...options, global: { include } });
  await fpm.ready(() => accepts(socket));
  return Object.assign(fpm, { other: (script) => fastcgi(socket, script) });
}

test("a driver's subclass runs the same methods in a pool that disables some functions", async (t) => {
  const collector = await startCollector(t);
  const redis = await startRedis(t);
  const script = tempFile(
    "index.php",
    `<?php
    class Cache extends Redis {}
    $cache = new Cache();
    $cache->connect('${redis.socket}');
    $cache->set('key', 'value');
    echo $cache->get('key');`,
  );
  const fpm = await startTwoPools(t, {
    extensions: ["igbinary", "redis"],
    ini: { ...OPCACHE, "profiler.collector": collector.address },
    pool: { "php_admin_value[disable_functions]": "curl_exec,curl_multi_exec" },
  });

  assert.equal((await fpm.request(script)).body, "value");
  assert.equal((await fpm.other(script)).body, "value");
  await collector.profiles(2);
  const { spans } = await collector.api("/api/spans");
  assert.deepEqual(spans.map(({ text, count }) => `${text} ${count}`).sort(), [
    "CONNECT redis 2",
    "GET 2",
    "SET 2",
  ]);
});

/** Runs one script in a pool that alone loads us, and then in the other. */
async function visitBothPools(t, collector, ini, uri = "/") {
  const script = tempFile(
    "index.php",
    `<?php
    class Database extends PDO {}
    function rest() {
        while (isset($_GET['read']) && !isset($_GET['read']()['rest'])) usleep(2000);
    }
    rest();
    echo (new Database('sqlite::memory:'))->query('SELECT 7')->fetchColumn(), gmdate('y', 0);`,
  );
  const log = tempFile("errors.log", "");
  const fpm = await startTwoPools(t, {
    ini: { ...ini, error_log: log, "profiler.collector": collector.address, "profiler.enabled": 1 },
    profiler: false,
    pool: { "php_admin_value[extension]": extensionPath },
  });
  assert.equal((await fpm.request(script, { uri })).body, "770");
  assert.equal((await fpm.other(script)).body, "770");
  return readFileSync(log, "utf8");
}

test("loaded by one pool, we sample there and harm no other", async (t) => {
  const collector = await startCollector(t);
  assert.equal(await visitBothPools(t, collector, OPCACHE, "/?read=profiler_functions"), "");
  const [{ id, kind }] = await collector.profiles(1);
  const { functions, flags } = await collector.api("/api/functions", { id });
  assert.deepEqual([kind, flags.includes("spans")], ["sample", false]);
  assert.ok(functions.find(({ name }) => name === "rest").total_us > 0);
});

test("with the JIT too, we say why we stay off, and harm no other", async (t) => {
  const log = await visitBothPools(t, await startCollector(t), {
    ...JIT,
    "opcache.jit": "function",
  });
  assert.match(log, /profiler: nothing is recorded.*from php\.ini/);
});

test("loaded by dl(), we sample a script, and leave nothing behind for a next request", async () => {
  const script = tempFile(
    "script.php",
    `<?php
    @trigger_error(gmdate('y', 0));
    dl('profiler.so');
    profiler_output('');
    profiler_enable();
    usleep(50000);
    echo profiler_functions() ? 'sampled ' : 'off ';`,
  );
  const args = ["-n", "-q", "-d", `extension_dir=${dirname(extensionPath)}`];
  assert.equal((await run(phpBuild().cli, [...args, script])).stdout, "sampled ");
  assert.equal((await run(phpBuild().cgi, [...args, "-T", "2", script])).stdout, "off off ");
});

test("a site's requests never go to the collector of another site in the process", async (t) => {
  const [first, second] = await Promise.all([startCollector(t), startCollector(t)]);
  const log = tempFile("errors.log", "");
  const fpm = await startFpm(t, { ini: { error_log: log } });
  const script = tempFile("index.php", "<?php $pages = ['/first', '/second', '/last'];");
  for (const [uri, { address }] of [
    ["/first", first],
    ["/second", second],
    ["/second", second],
    ["/last", first],
  ]) {
    await fpm.request(script, {
      uri,
      params: { PHP_ADMIN_VALUE: `profiler.collector=${address}` },
    });
  }
  const routes = (await first.profiles(2)).map(({ route }) => route);
  assert.deepEqual(routes.sort(), ["/first", "/last"]);
  assert.equal(readFileSync(log, "utf8").match(/profiler\.collector differs/g).length, 1);
});
