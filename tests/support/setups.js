// One application under FPM, set up well and in each way that a finding has a cure for.

import { cpSync } from "node:fs";
import { join } from "node:path";
import { tempDir, which } from "./paths.js";
import { startFpm } from "./php-servers.js";
import { run } from "./process.js";
import { peer } from "./programs.js";

const CLASSES = 300;

const PAGE = `<?php
  require __DIR__ . "/vendor/autoload.php";
  profiler_route("/shop");
  function step(int $i): int { return abs($i) + strlen(strrev("ab")); }
  session_id($_GET["visitor"] ?? bin2hex(random_bytes(8)));
  session_start();
  for ($i = 0; $i < ${CLASSES}; $i++) class_exists("App\\\\Models\\\\Model$i");
  $start = hrtime(true);
  for ($i = 0; $i < 10000; $i++) step($i);
  echo (hrtime(true) - $start) / 1000;
  usleep((int) ($_GET["sleep"] ?? 2000));
  isset($_GET["reset"]) && opcache_reset();`;

/** Its classes are in the last of several folders, as in a project with many packages. */
async function writeProjects() {
  const methods = Array.from({ length: 5 }, (_, i) => `function get${i}($a) { return $a + ${i}; }`);
  const folders = [...Array.from({ length: 7 }, (_, i) => `lib${i}/`), "src/"];
  const plain = tempDir({
    "composer.json": JSON.stringify({ autoload: { "psr-4": { "App\\": folders } } }),
    "index.php": PAGE,
    ...Object.fromEntries(folders.map((folder) => [`${folder}Models/.keep`, ""])),
    ...Object.fromEntries(
      Array.from({ length: CLASSES }, (_, i) => [
        `src/Models/Model${i}.php`,
        `<?php namespace App\\Models; class Model${i} { ${methods.join(" ")} }`,
      ]),
    ),
  });
  const optimised = tempDir();
  cpSync(plain, optimised, { recursive: true });
  const env = {
    COMPOSER_HOME: tempDir(),
    COMPOSER_ALLOW_SUPERUSER: "1",
    COMPOSER_DISABLE_NETWORK: "1",
  };
  await Promise.all([
    run(which("composer"), ["dump-autoload"], { cwd: plain, env }),
    run(which("composer"), ["dump-autoload", "--optimize"], { cwd: optimised, env }),
  ]);
  return { plain, optimised };
}

/**
 * Starts FPM for each of `apps`, which are named for their fault. Gives each a function that makes
 * a visit or two, and returns how many microseconds the page's loop of calls took.
 */
export async function startSetups(scope, collector, apps) {
  const [projects, xdebug] = await Promise.all([writeProjects(), peer("xdebug")]);
  const setups = {
    healthy: { ini: { "xdebug.mode": "off" }, zendExtensions: [xdebug] },
    off: { ini: { "opcache.enable": 0 } },
    full: { ini: { "opcache.max_accelerated_files": 200 } },
    restarting: { uris: (visit) => [visit % 4 === 3 ? "/?reset" : "/"] },
    xdebug: { ini: { "xdebug.mode": "develop" }, zendExtensions: [xdebug] },
    autoloader: { project: "plain" },
    session: { uris: () => Array(2).fill("/?visitor=maria&sleep=40000") },
  };
  const start = async (app) => {
    const { ini, zendExtensions, project = "optimised", uris = () => ["/"] } = setups[app];
    const fpm = await startFpm(scope, {
      workers: 2,
      zendExtensions,
      ini: {
        "profiler.collector": collector.address,
        "profiler.app": app,
        "session.save_path": tempDir(),
        ...ini,
      },
    });
    let visits = 0;
    const get = (uri) => fpm.request(join(projects[project], "index.php"), { uri });
    return [app, async () => Number((await Promise.all(uris(visits++).map(get)))[0].body)];
  };
  return Object.fromEntries(await Promise.all(apps.map(start)));
}

/** The findings of the kind `setup`, by app. */
export async function setupFindings(collector) {
  const { findings } = await collector.api("/api/findings", { kind: "setup" });
  return findings.sort((a, b) => a.app.localeCompare(b.app));
}
