// The builds of PHP that the agent's benchmark runs on, and the programs that it runs.

import { join } from "node:path";
import {
  fixture,
  installMediawiki,
  JIT,
  MEDIAWIKI_EXTENSIONS,
  php,
  root,
  run,
  startCgi,
  startWordpress,
  withScope,
  workload,
} from "../../support/index.js";

const WITH_JIT = { ini: JIT, warmUpRounds: 12 };

/** `php` is a fixture. Its settings are those that Debian ships with `shipped`, and then `ini`. */
export const BUILDS = {
  8.2: { php: "8.2" },
  8.4: { php: "8.4" },
  jit: { php: "8.4", ...WITH_JIT },
  zts: { php: "8.4-zts", shipped: "8.4" },
  "8.2-jit": { php: "8.2", ...WITH_JIT },
};

/** What Debian's FPM of `version` reads: php.ini, and the file that loads opcache. */
async function shippedSettings(version) {
  const usr = join(await fixture(`php-${version}`), "usr");
  const args = [
    `${usr}/lib/php/${version}/php.ini-production`,
    `${usr}/share/php${version}-opcache/opcache/opcache.ini`,
  ];
  const read = "<?php echo json_encode(parse_ini_file($argv[2]) + parse_ini_file($argv[1]));";
  const { zend_extension: _, ...ini } = JSON.parse(
    (await php(read, { profiler: false, args })).stdout,
  );
  return ini;
}

/** Builds our extension as a release is built, and returns the options of a bare worker. */
export async function prepareBuild(name) {
  const { php: version, shipped = version, ini, warmUpRounds } = BUILDS[name];
  const build = join(root, `build/bench/php-${version}`);
  const phpConfig = join(await fixture(`php-${version}`), "bin/php-config");
  const options = ["-Dserver=disabled", `-Dphp_config=${phpConfig}`];
  await run(join(root, "tools/build"), [build, ...options], { timeoutMs: 900_000 });
  const settings = { ...(await shippedSettings(shipped)), ...ini };
  return { build, ini: settings, optional: MEDIAWIKI_EXTENSIONS, profiler: false, warmUpRounds };
}

/** The programs that a target's mean is taken over. */
export const REAL_PROGRAMS = [
  "wordpress",
  "mediawiki",
  "php-parser",
  "twig",
  "laravel",
  "composer",
];

async function install(scope, name) {
  if (name === "wordpress") return startWordpress(scope);
  if (name !== "mediawiki") return { script: workload(name) };
  // Its scripts and comments hold the request's id and its timings.
  return { ...(await installMediawiki()), changing: /<script>.*?<\/script>|<!--.*?-->/gs };
}

/** Returns the program as `measure` takes it, with its own caches filled and its first jobs done. */
export async function prepareProgram(scope, name) {
  const program = await install(scope, name);
  await withScope(async (inner) => {
    const cgi = await startCgi(inner, { profiler: false, optional: MEDIAWIKI_EXTENSIONS });
    for (let i = 0; i < 10; i++) await cgi.request(program.script, { uri: program.uri });
  });
  return program;
}
