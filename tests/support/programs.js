// Real PHP programs to profile, the profilers to compare with, and the tests' own C programs.

import { cpSync, existsSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { startMariadb } from "./mariadb.js";
import { buildDir, root, tempDir } from "./paths.js";
import { php, phpBuild } from "./php.js";
import { run } from "./process.js";

/** The folder of something that tools/fixture fetches or builds. */
export async function fixture(name) {
  const { stdout } = await run(join(root, "tools/fixture"), [name], { timeoutMs: 3_600_000 });
  return stdout.trim();
}

/** The path of a program of tests/tools, built if need be. */
export async function testTool(name) {
  // Test files run side by side, and two runs of Ninja must not share a folder.
  const args = [buildDir, "ninja", "-C", buildDir, `tests/tools/${name}`];
  await run("flock", args, { timeoutMs: 900_000 });
  return join(buildDir, "tests/tools", name);
}

/** The shared object of "xdebug", "tideways_xhprof" or "excimer", for the PHP of `build`. */
export async function peer(name, build) {
  const own = join(phpBuild(build).extensionDir, `${name}.so`);
  return existsSync(own) ? own : join(await fixture("peers"), `${name}.so`);
}

/**
 * The script of "php-parser", "twig", "laravel", "composer" or "empty", in a folder of its own.
 * Each runs from the command line or under FastCGI, and always prints the same.
 */
export function workload(name) {
  const folder = tempDir();
  // Blade rewrites a compiled view that is no newer than its source, while other workers read it.
  cpSync(join(root, "tests/programs", name), folder, { recursive: true, preserveTimestamps: true });
  return join(folder, "index.php");
}

/** A fresh WordPress with ten posts: its `root`, its `script`, `paths` to ask for, `database`. */
export async function startWordpress(scope) {
  const [source, database] = await Promise.all([debianFiles("wordpress"), startMariadb(scope)]);
  const site = tempDir();
  await run("cp", ["-r", `${source}/.`, `${root}/tests/programs/wordpress/.`, site]);
  writeFileSync(join(site, "database-socket"), database.socket);
  await php(join(site, "install.php"), { profiler: false, cwd: site });
  return {
    root: site,
    script: join(site, "index.php"),
    paths: ["/", "/?p=5", "/?page_id=2", "/?s=words", "/?cat=1", "/?rest_route=/wp/v2/posts"],
    database,
  };
}

export const MEDIAWIKI_EXTENSIONS = ["fileinfo", "intl", "xmlreader"];

/** A fresh MediaWiki on SQLite: its `script`, and the `uri` of its main page. */
export async function installMediawiki() {
  const source = await debianFiles("mediawiki");
  const script = workload("mediawiki");
  const site = dirname(script);
  symlinkSync(source, join(site, "source"));
  const settings = { confpath: site, dbtype: "sqlite", dbpath: site, skins: "Vector" };
  const args = Object.entries({ ...settings, server: "http://localhost", scriptpath: "" })
    .flatMap(([name, value]) => [`--${name}`, value])
    .concat("--pass", "a long password", "A test wiki", "admin");
  await php(join(source, "maintenance/install.php"), {
    profiler: false,
    optional: MEDIAWIKI_EXTENSIONS,
    args,
  });
  return { script, uri: "/index.php?title=Main_Page" };
}

/** The folder of that part of the Debian suite in FP_FRAMEWORKS, or else of the system's own. */
async function debianFiles(name, own = () => fixture(name)) {
  const suite = process.env.FP_FRAMEWORKS;
  return suite ? join(await fixture(`frameworks-${suite}`), name) : own();
}

/** The include path of the frameworks and clients. */
export const frameworksPath = () => debianFiles("php", () => "/usr/share/php");
