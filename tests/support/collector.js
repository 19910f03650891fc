// A private `fleetprof serve`, and the program's other commands.

import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { startClickhouse } from "./clickhouse.js";
import { fleetprofPath, tempDir } from "./paths.js";
import { run, start } from "./process.js";
import { freePort, until } from "./wait.js";

/** Runs a command of the program, with the options and result of `run`. */
export function fleetprof(args, options = {}) {
  const env = { XDG_STATE_HOME: tempDir(), ...options.env };
  return run(fleetprofPath, args, { ...options, env });
}

/** A collector on ClickHouse, whose `address` is that of a relay in front of it. */
async function startFleet(scope, options) {
  const env = { FLEETPROF_INGEST_TOKEN: randomBytes(24).toString("hex"), ...options.env };
  // Neither may wait at its stop for what has stopped before it.
  const servers = [];
  const stopAll = () => Promise.all(servers.map((server) => server.stop("SIGKILL")));
  scope.after(stopAll);
  const args = ["--clickhouse", (await startClickhouse(scope)).url, ...(options.args ?? [])];
  const collector = await startServer(scope, { ...options, env, args });
  const relay = await startServer(scope, { env, args: ["--forward", collector.url] });
  servers.push(collector, relay);
  scope.after(stopAll); // as some scopes end in reverse order
  return Object.assign(collector, { address: relay.address });
}

/**
 * Starts a collector. Options: `args` and `env` to add, `udp: true`, and `db`, `socket`, `host`,
 * `port` and `token` in place of fresh ones. With FP_FLEET=1, it is on ClickHouse behind a relay.
 */
export function startCollector(scope, options = {}) {
  const isRelay = options.args?.includes("--forward");
  return (process.env.FP_FLEET && !isRelay ? startFleet : startServer)(scope, options);
}

async function startServer(scope, options) {
  const folder = tempDir();
  const {
    db = join(folder, "fleetprof.db"),
    socket = join(folder, "agent.sock"),
    host = "127.0.0.1",
    port = await freePort(),
    token = randomBytes(24).toString("hex"),
  } = options;
  const url = `http://127.0.0.1:${port}`;
  const udpPort = options.udp ? await freePort() : undefined;
  const args = ["serve", "--db", db, "--socket", socket, "--http", `${host}:${port}`];
  if (udpPort) args.push("--udp", `127.0.0.1:${udpPort}`);
  args.push(...(options.args ?? []));
  const env = { XDG_STATE_HOME: folder, FLEETPROF_TOKEN: token, ...options.env };

  const collector = {
    db,
    socket,
    port,
    udpPort,
    token,
    url,
    loginUrl: `${url}/?token=${token}`,
    /** Values for profiler.collector. */
    address: `unix://${socket}`,
    udpAddress: udpPort && `udp://127.0.0.1:${udpPort}`,

    /** Starts it again after `stop`, on the same store and addresses. Sets `child`. */
    async start() {
      collector.child = start(scope, fleetprofPath, args, { env });
      await collector.child.ready(async () => {
        const response = await collector.fetch("/healthz");
        await response.arrayBuffer();
        return response.ok;
      });
    },

    stop: (signal) => collector.child.stop(signal),

    /** `fetch` with the token. No connection is kept, so none goes stale over a restart. */
    fetch: (path, init = {}) =>
      fetch(url + path, {
        ...init,
        headers: { authorization: `Bearer ${token}`, connection: "close", ...init.headers },
      }),

    /** The JSON of a GET, such as api("/api/flame", { kind: "trace" }). Throws unless 2xx. */
    async api(path, query) {
      const response = await collector.fetch(
        query ? `${path}?${new URLSearchParams(query)}` : path,
      );
      if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
      return response.json();
    },

    /** Waits until /api/profiles lists at least `count` requests, and returns them. */
    profiles: (count = 1, query = undefined) =>
      until(
        async () => {
          const { profiles } = await collector.api("/api/profiles", query);
          return profiles.length >= count && profiles;
        },
        { what: `${count} profiles` },
      ),

    /** Runs a client command against this collector. */
    cli: (command, more = {}) =>
      fleetprof(command, {
        ...more,
        env: { FLEETPROF_SERVER: url, FLEETPROF_TOKEN: token, ...more.env },
      }),
  };
  await collector.start();
  return collector;
}
