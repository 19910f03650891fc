// A private Redis on a UNIX socket, which saves nothing.

import { join } from "node:path";
import { tempDir, which } from "./paths.js";
import { start } from "./process.js";
import { accepts } from "./wait.js";

/** A process with `socket`. */
export async function startRedis(scope) {
  const folder = tempDir();
  const socket = join(folder, "redis.sock");
  const args = ["--port", "0", "--unixsocket", socket, "--save", "", "--dir", folder];
  const child = start(scope, which("redis-server"), args);
  await child.ready(() => accepts(socket));
  return Object.assign(child, { socket });
}
