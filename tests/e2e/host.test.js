// The extension inside someone else's process: what it sends, takes and leaves alone.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { lstat, symlink } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import {
  extensionPath,
  fleetprof,
  JIT,
  NOT_AS_ROOT,
  OPCACHE,
  peer,
  php,
  phpArgs,
  phpBuild,
  run,
  startCollector,
  startFpm,
  tempDir,
  tempFile,
} from "../support/index.js";

const LIBRARY = `<?php
  function leaf($n) { return mt_rand() + $n; }
  function branch() { for ($i = 0; $i < 500; $i++) leaf($i); }`;
const COUNTS = { branch: 1, leaf: 500, mt_rand: 500 };

function countsIn({ functions }) {
  const counted = functions.filter(({ name }) => name in COUNTS);
  return Object.fromEntries(counted.map(({ name, calls }) => [name, calls]));
}

const preload = (site) => ({ "opcache.preload": join(site, "library.php") });
const SETUPS = {
  "opcache off": () => ({ "opcache.enable": 0 }),
  "the file cache": (site) => ({ "opcache.file_cache": site, "opcache.file_cache_only": 1 }),
  "the JIT": () => JIT,
  preloading: preload,
  "preloading and the JIT": (site) => ({ ...JIT, ...preload(site) }),
};

for (const [name, settings] of Object.entries(SETUPS)) {
  test(`under FPM with ${name}, counts are the same and the master has no thread`, async (t) => {
    const collector = await startCollector(t);
    const site = tempDir({
      "library.php": LIBRARY,
      "index.php": `<?php
        if (!function_exists('leaf')) require __DIR__ . '/library.php';
        if (isset($_GET['trace'])) profiler_enable();
        branch();`,
    });
    const ini = { ...settings(site), "profiler.collector": collector.address };
    const fpm = await startFpm(t, { ini, launcher: ini["opcache.preload"] ? NOT_AS_ROOT : [] });
    for (const uri of ["/", "/?trace", "/", "/?trace"]) {
      await fpm.request(join(site, "index.php"), { uri });
    }

    for (const { id } of await collector.profiles(2, { kind: "trace" })) {
      assert.deepEqual(countsIn(await collector.api("/api/functions", { id })), COUNTS);
    }
    assert.equal(readdirSync(`/proc/${fpm.pid}/task`).length, 1);
  });
}

test("a pool's settings and secret hold; a request carries its facts and nothing private", async (t) => {
  const collector = await startCollector(t, { env: { FLEETPROF_SECRET: "pool-PRIVATE-secret" } });
  const settings = { collector: collector.address, app: "shop", secret: "pool-PRIVATE-secret" };
  const pool = Object.fromEntries(
    Object.entries(settings).map(([key, value]) => [`php_admin_value[profiler.${key}]`, value]),
  );
  const fpm = await startFpm(t, { pool, env: { PASSWORD: "PRIVATE" } });
  const script = tempFile(
    "index.php",
    `<?php function login($password) { $GLOBALS['n'] = md5($password); }
     login($_GET['password']);
     $page = '/users/{user}/orders';
     http_response_code(503);
     echo ini_get('profiler.secret');
     fastcgi_finish_request();
     usleep(300000);`,
  );
  const token = (await collector.cli(["token"])).stdout.trim();
  const response = await fpm.request(script, {
    method: "POST",
    uri: "/users/PRIVATE@example.com/orders/12345?password=PRIVATE",
    headers: { cookie: `session=PRIVATE; fleetprof_trace=${token}`, authorization: "PRIVATE" },
    body: "PRIVATE",
  });
  const [profile] = await collector.profiles(1);

  assert.equal(String(response.body), "");
  assert.equal(response.headers["x-fleetprof-id"], profile.id);
  assert.deepEqual(
    [profile.kind, profile.route, profile.method, profile.status, profile.failed],
    ["trace", "/users/{id}/orders/{id}", "POST", 503, true],
  );
  assert.deepEqual([profile.labels.app, profile.labels.type], ["shop", "web"]);
  assert.ok(profile.wall_us - profile.response_us >= 300_000, "the work after the response");
  assert.ok(profile.peak_bytes > 100_000);
  const everything = await collector.api("/api/flame", { id: profile.id });
  assert.match(JSON.stringify(everything), /login/);
  assert.doesNotMatch(JSON.stringify(everything), /PRIVATE/);
});

test("a link that was planted at the default output is replaced by a private file", async (t) => {
  const output = "/tmp/profile.callgrind";
  const aside = `${output}.${randomUUID()}`;
  const target = tempFile("target", "untouched");
  if (await lstat(output).catch(() => false)) renameSync(output, aside);
  t.after(() => (existsSync(aside) ? renameSync(aside, output) : rmSync(output)));
  await symlink(target, output);

  await php("<?php profiler_enable();");
  assert.equal(readFileSync(target, "utf8"), "untouched");
  assert.equal((await lstat(output)).mode, 0o100600);
  assert.match(readFileSync(output, "utf8"), /^# callgrind format/);
});

const NEIGHBOURS = {
  xdebug: `function seen() { return count(xdebug_get_function_stack()) === 2; }`,
  excimer: `$other = new ExcimerProfiler; $other->setPeriod(0.001); $other->start(); usleep(50000);
    // Excimer 1.0.4 can crash by itself if it is still running at exit.
    function seen() {
      $GLOBALS['other']->stop();
      usleep(50000);
      return count($GLOBALS['other']->getLog()) > 0;
    }`,
  tideways_xhprof: `tideways_xhprof_enable();
    function seen() { return tideways_xhprof_disable()['branch==>leaf']['ct'] === 500; }`,
};

for (const [name, code] of Object.entries(NEIGHBOURS)) {
  for (const order of ["before", "after"]) {
    test(`${name} works when it is loaded ${order} us, and so do we`, async () => {
      const other = `${name === "xdebug" ? "zend_" : ""}extension=${await peer(name)}`;
      const both = [other, `extension=${extensionPath}`];
      const loads = (order === "before" ? both : both.reverse()).flatMap((line) => ["-d", line]);
      const output = join(tempDir(), "trace.fprof");
      const script = tempFile(
        "app.php",
        `${LIBRARY} ${code} function rest() { do usleep(2000); while (!isset(profiler_functions()['rest'])); }
         profiler_enable(); branch(); if ($argc > 1) rest(); profiler_disable();
         var_export(seen());`,
      );
      const ini = { ...OPCACHE, "profiler.output": output, "xdebug.mode": "develop" };
      const args = [...phpArgs({ ini, profiler: false }), ...loads, script];

      assert.equal((await run(phpBuild().cli, args)).stdout, "true");
      const top = await fleetprof(["top", "--json", output]);
      assert.deepEqual(countsIn(JSON.parse(top.stdout)), COUNTS);

      const sampling = ["-d", "profiler.tracing=0", "-d", "profiler.sample_ms=1"];
      assert.equal((await run(phpBuild().cli, [...sampling, ...args, "rest"])).stdout, "true");
      const { functions } = JSON.parse((await fleetprof(["top", "--json", output])).stdout);
      assert.ok(functions.find((row) => row.name === "rest").total_us > 0);
    });
  }
}
