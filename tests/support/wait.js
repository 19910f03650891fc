// Waiting for conditions, and finding ports.

import { randomInt } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export { sleep };

/** Polls until `probe` returns something truthy, and returns that. A throw counts as "not yet". */
export async function until(probe, { what = String(probe), timeoutMs = 30_000 } = {}) {
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = 5; ; pauseMs = Math.min(pauseMs * 1.5, 100)) {
    let failure;
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      failure = error;
    }
    if (performance.now() > deadline) {
      throw new Error(`timed out waiting for ${what}${failure ? `: ${failure.message}` : ""}`);
    }
    await sleep(pauseMs);
  }
}

const portsGiven = new Set();

/**
 * A free loopback port. It lies below the kernel's ephemeral range, so that no outgoing
 * connection takes it before its server binds it, or while that server restarts.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    if (portsGiven.has(port)) continue;
    portsGiven.add(port);
    const server = createServer().listen(port, "127.0.0.1");
    try {
      await once(server, "listening");
    } catch (error) {
      if (error.code === "EADDRINUSE") continue;
      throw error;
    }
    await once(server.close(), "close");
    return port;
  }
}

/** Resolves to true if a UNIX socket (a path) or a loopback port (a number) takes a connection. */
export async function accepts(address) {
  const socket = typeof address === "number" ? connect(address, "127.0.0.1") : connect(address);
  await once(socket, "connect");
  socket.destroy();
  return true;
}
