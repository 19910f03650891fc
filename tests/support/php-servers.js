// php-fpm, php-cgi and nginx, private to one test.

import { readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { fastcgi } from "./fastcgi.js";
import { tempDir, which } from "./paths.js";
import { phpArgs, phpBuild } from "./php.js";
import { start } from "./process.js";
import { accepts, freePort } from "./wait.js";

/**
 * A launcher under which a server is not root, yet can use our files. Started by root, PHP preloads
 * in a child; otherwise in the master itself.
 */
export const NOT_AS_ROOT =
  process.getuid() === 0
    ? ["setpriv", "--reuid=nobody", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    : [];

async function serving(child, socket) {
  await child.ready(() => accepts(socket));
  return Object.assign(child, {
    socket,
    request: (script, options) => fastcgi(socket, script, options),
  });
}

/** One php-cgi worker: a process with `socket` and `request(script, options)`. */
export function startCgi(scope, options = {}) {
  const socket = join(tempDir(), "cgi.sock");
  const env = { PHP_FCGI_MAX_REQUESTS: "0", ...options.env };
  const args = [...phpArgs(options), "-b", socket];
  return serving(start(scope, phpBuild(options.build).cgi, args, { env }), socket);
}

/**
 * php-fpm: as `startCgi`, with `log()` and `workerPids()`. Takes the options of `phpArgs`, and
 * `workers`, `pool` and `global`, the last two as { "pm.max_requests": 50 }, and `launcher`, a
 * command line to run it under.
 */
export async function startFpm(scope, options = {}) {
  const folder = tempDir();
  const [socket, config, log] = ["fpm.sock", "fpm.conf", "fpm.log"].map((name) =>
    join(folder, name),
  );
  const section = (name, settings) =>
    [`[${name}]`, ...Object.entries(settings).map(([key, value]) => `${key}="${value}"`)].join(
      "\n",
    );
  const pool = {
    listen: socket,
    pm: "static",
    "pm.max_children": options.workers ?? 1,
    catch_workers_output: 1,
    clear_env: 0,
    ...options.pool,
  };
  writeFileSync(log, "");
  writeFileSync(
    config,
    `${section("global", { error_log: log, ...options.global })}\n${section("www", pool)}\n`,
  );
  const args = [...phpArgs(options), "--nodaemonize", "--allow-to-run-as-root", "-y", config];
  const [command, ...rest] = [...(options.launcher ?? []), phpBuild(options.build).fpm, ...args];
  const child = start(scope, command, rest, { env: options.env });
  return Object.assign(await serving(child, socket), {
    log: () => readFileSync(log, "utf8"),
    workerPids: () =>
      readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8")
        .split(" ")
        .filter(Boolean)
        .map(Number),
  });
}

const frontController = (fpm, root) => `
  root "${root}";
  index index.php;
  location / { try_files $uri $uri/ /index.php$is_args$args; }
  location ~ \\.php$ {
    include /etc/nginx/fastcgi.conf;
    fastcgi_param HTTP_HOST $http_host;
    fastcgi_pass unix:${fpm.socket};
  }`;

/**
 * nginx, with its echo module: a process with `url` and `accessLog()`, which lists { status, uri }
 * of each request served. `locations` is its configuration, or else it stands in front of `fpm`
 * and serves the folder `root`, with index.php as the front controller.
 */
export async function startNginx(scope, { fpm, root, locations = frontController(fpm, root) }) {
  const port = await freePort();
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  const folder = tempDir({
    "nginx.conf": `
      ${process.getuid() === 0 ? `user ${userInfo().username};` : ""}
      load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
      daemon off;
      pid nginx.pid;
      events { worker_connections 1024; }
      http {
        ${temporary.map((name) => `${name}_temp_path ${name};`).join(" ")}
        include /etc/nginx/mime.types;
        log_format brief '$status $request_uri';
        access_log access.log brief;
        server {
          listen 127.0.0.1:${port};
          ${locations}
        }
      }`,
  });
  const child = start(scope, which("nginx"), ["-p", folder, "-c", "nginx.conf", "-e", "stderr"]);
  await child.ready(() => accepts(port));
  return Object.assign(child, {
    url: `http://127.0.0.1:${port}`,
    accessLog: () =>
      [...readFileSync(join(folder, "access.log"), "utf8").matchAll(/^(\d+) (.*)$/gm)].map(
        ([, status, uri]) => ({ status: Number(status), uri }),
      ),
  });
}
