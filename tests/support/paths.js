// Where things are. FP_BUILD names the Meson build folder under test, FP_AGENT_BUILD another one
// for the extension alone (built for another PHP), and FP_CACHE the folder of downloaded fixtures.

import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url)).replace(/\/$/, "");
export const buildDir = resolve(root, process.env.FP_BUILD ?? "build");
export const agentBuildDir = resolve(root, process.env.FP_AGENT_BUILD ?? buildDir);
export const cacheDir = resolve(root, process.env.FP_CACHE ?? "build/cache");
export const extensionPath = join(agentBuildDir, "agent/profiler.so");
export const fleetprofPath = join(buildDir, "server/fleetprof");

/** The full path of a program on PATH, or in the sbin folders that only root has there. */
export function which(name) {
  const found = [...process.env.PATH.split(":"), "/usr/sbin", "/sbin"]
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
  if (!found) throw new Error(`${name} is not installed: run tools/setup --test`);
  return found;
}

let scratch;

/** A new folder that lasts until Node exits, holding `files` ({ "a/b.php": text }). */
export function tempDir(files = {}) {
  if (!scratch) {
    scratch = mkdtempSync(join(tmpdir(), "fp-"));
    process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
  }
  const folder = mkdtempSync(`${scratch}/`);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** The path of a new temporary file. */
export function tempFile(name, content) {
  return join(tempDir({ [name]: content }), name);
}
