// Traffic for a collector, and what its delivery stats say about it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { tempDir } from "./paths.js";
import { startCgi } from "./php-servers.js";
import { start, withScope } from "./process.js";
import { testTool } from "./programs.js";
import { until } from "./wait.js";

/** Waits until `ready` accepts /api/status, checks that its figures add up, and returns them. */
export async function deliveryStats(collector, ready) {
  let status;
  const probe = async () => {
    status = await collector.api("/api/status");
    return ready(status);
  };
  try {
    await until(probe, { what: String(ready) });
  } catch (error) {
    throw new Error(`${error.message}\n${JSON.stringify(status)}`);
  }
  assert.equal(status.sent, status.received + status.dropped + status.spooled);
  return status;
}

/** How many requests the store has counted. */
export async function counted(collector, selection = {}) {
  const { routes } = await collector.api("/api/routes", selection);
  return routes.reduce((sum, route) => sum + route.requests, 0);
}

/** Requests `script` on a FastCGI server `count` times, `atOnce` at a time. */
export async function visit(server, script, count, { atOnce = 1, ...options } = {}) {
  let left = count;
  const visitor = async () => {
    while (left-- > 0) {
      const { status, stderr } = await server.request(script, options);
      assert.deepEqual({ status, stderr }, { status: 200, stderr: "" });
    }
  };
  await Promise.all(Array.from({ length: atOnce }, visitor));
}

/** A file of what a real worker sends for `count` requests of `script`, over the given `uris`. */
export function recordTraffic(script, count, { ini = {}, uris = ["/"] } = {}) {
  return withScope(async (scope) => {
    const [socket, file] = ["agent.sock", "traffic.fprof"].map((name) => join(tempDir(), name));
    const server = createServer().listen(socket);
    scope.after(() => server.close());
    const sent = once(server, "connection").then(([stream]) => stream.toArray());
    const worker = await startCgi(scope, {
      ini: { ...ini, "profiler.collector": `unix://${socket}` },
      env: { PHP_FCGI_MAX_REQUESTS: String(count) },
    });
    for (let i = 0; i < count; i++) await worker.request(script, { uri: uris[i % uris.length] });
    writeFileSync(file, Buffer.concat(await sent));
    return file;
  });
}

/** Starts tests/tools/swarm.c, and waits until it begins to send. */
export async function startSwarm(scope, collector, recording, options) {
  const { workers, inBatch, requests, rate } = options;
  const numbers = [workers, inBatch, requests, ...(rate ? [rate] : [])].map(String);
  const program = await testTool("swarm");
  const swarm = start(scope, program, [collector.socket, recording, ...numbers]);
  await until(() => swarm.stdout.includes("ready") || !swarm.running, { timeoutMs: 300_000 });
  assert.match(swarm.stdout, /ready/, swarm.stderr);
  return swarm;
}

/** A number from /proc/PID/status, such as "VmHWM", which is in kB. */
export function processFigure(pid, name) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return Number(status.match(new RegExp(`^${name}:\\s*(\\d+)`, "m"))[1]);
}
