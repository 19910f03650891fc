// Apache with PHP's module, private to one test.

import { chmodSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "./paths.js";
import { phpArgs } from "./php.js";
import { start } from "./process.js";
import { fixture } from "./programs.js";
import { accepts, freePort } from "./wait.js";

/** A process with `url`, which serves the folder `root`. */
export async function startApache(t, root, { ini, env: more, launcher = [] }) {
  const usr = join(await fixture("apache"), "usr");
  const modules = join(usr, "lib/apache2/modules");
  const find = (folder, pattern) =>
    join(
      folder,
      readdirSync(folder).find((name) => pattern.test(name)),
    );
  const port = await freePort();
  const folder = tempDir();
  chmodSync(folder, 0o711);
  writeFileSync(
    join(folder, "apache.conf"),
    `LoadModule mpm_prefork_module ${modules}/mod_mpm_prefork.so
    LoadModule authz_core_module ${modules}/mod_authz_core.so
    LoadModule php_module ${find(modules, /^libphp/)}
    ServerName localhost
    Listen 127.0.0.1:${port}
    PidFile apache.pid
    ErrorLog "|/bin/cat"
    User nobody
    Group nogroup
    StartServers 3
    MaxConnectionsPerChild 7
    KeepAlive Off
    DocumentRoot ${root}
    PHPIniDir ${phpArgs({ ini }).at(-1)}
    SetHandler application/x-httpd-php`,
  );
  const env = { LD_LIBRARY_PATH: find(join(usr, "lib"), /-linux-/), PHP_INI_SCAN_DIR: "", ...more };
  const flags = ["-d", folder, "-f", "apache.conf", "-DFOREGROUND"];
  const [command, ...args] = [...launcher, join(usr, "sbin/apache2"), ...flags];
  const child = start(t, command, args, { env });
  await child.ready(() => accepts(port));
  return Object.assign(child, { url: `http://127.0.0.1:${port}` });
}
