// The PHP that the extension under test was built for, with none of the machine's own INI files.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { agentBuildDir, tempFile } from "./paths.js";
import { run } from "./process.js";

/** Loaded wherever they are shared objects, each after those it needs. */
const USUAL_EXTENSIONS = `mysqlnd pdo xml ctype curl dom iconv mbstring mysqli pdo_mysql pdo_pgsql
  pdo_sqlite pgsql phar posix simplexml sockets sqlite3 tokenizer xmlwriter`.split(/\s+/);

/** Settings that turn opcache on, even for files written a moment ago. */
export const OPCACHE = { "opcache.enable_cli": 1, "opcache.file_update_protection": 0 };

/** Settings that turn the JIT on. */
export const JIT = { ...OPCACHE, "opcache.jit": "tracing", "opcache.jit_buffer_size": "64M" };

const found = new Map();

/**
 * The PHP of a Meson folder: { cli, cgi, fpm, extensionDir, version, profiler }. The version is as
 * in PHP_VERSION_ID, and `profiler` is the path of our extension.
 */
export function phpBuild(folder = agentBuildDir) {
  if (!found.has(folder)) {
    const options = readFileSync(join(folder, "meson-info/intro-buildoptions.json"));
    const phpConfig = JSON.parse(options).find(({ name }) => name === "php_config").value;
    const ask = (flag) => execFileSync(phpConfig, [flag], { encoding: "utf8" }).trim();
    const cli = ask("--php-binary");
    const sibling = (parent, sapi) =>
      join(dirname(cli), "..", parent, basename(cli).replace("php", sapi));
    found.set(folder, {
      config: phpConfig,
      cli,
      cgi: sibling("bin", "php-cgi"),
      fpm: sibling("sbin", "php-fpm"),
      extensionDir: ask("--extension-dir"),
      version: Number(ask("--vernum")),
      profiler: join(folder, "agent/profiler.so"),
    });
  }
  return found.get(folder);
}

/** A value as PHP's INI files read it. */
function iniValue(value) {
  return `"${String(typeof value === "boolean" ? Number(value) : value).replace(/["\\$]/g, "\\$&")}"`;
}

/**
 * The arguments that configure any PHP binary.
 *   ini         settings, such as { "profiler.enabled": 1, ...JIT }
 *   profiler    false leaves our extension out
 *   usual       false leaves out the usual extensions, so that PHP starts sooner
 *   extensions  more to load, by name or path; `zendExtensions` likewise
 *   optional    more of PHP's own, loaded wherever they are shared objects
 *   build       the Meson folder of another PHP than the one under test
 */
export function phpArgs(options = {}) {
  const { ini = {}, profiler = true, usual = true, extensions = [], zendExtensions = [] } = options;
  const { build, optional = [] } = options;
  const { extensionDir, profiler: ours } = phpBuild(build);
  const shared = (names) => names.filter((name) => existsSync(join(extensionDir, `${name}.so`)));
  const modules = [...shared([...(usual ? USUAL_EXTENSIONS : []), ...optional]), ...extensions];
  if (profiler) modules.push(ours);
  const settings = {
    extension_dir: extensionDir,
    error_reporting: -1,
    display_errors: 1,
    html_errors: 0,
    log_errors: 0,
    "cgi.force_redirect": 0,
    "opcache.file_update_protection": 0,
    ...ini,
  };
  const lines = [
    ...Object.entries(settings),
    ...[...shared(["opcache"]), ...zendExtensions].map((name) => ["zend_extension", name]),
    ...[...new Set(modules)].map((name) => ["extension", name]),
  ].map(([name, value]) => `${name}=${iniValue(value)}\n`);
  return ["-n", "-c", tempFile("php.ini", lines.join(""))];
}

/**
 * Runs the PHP CLI on `script`: a path, or source that starts with "<?php". Takes `args` and the
 * options of `phpArgs` and `run`, and returns what `run` does.
 */
export function php(script, options = {}) {
  const path = script.startsWith("<?php") ? tempFile("script.php", script) : script;
  const args = [...phpArgs(options), path, ...(options.args ?? [])];
  return run(phpBuild(options.build).cli, args, options);
}
