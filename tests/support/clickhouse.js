// Private ClickHouse servers on loopback.

import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { fleetprof } from "./collector.js";
import { tempDir, which } from "./paths.js";
import { start } from "./process.js";
import { fixture } from "./programs.js";
import { freePort } from "./wait.js";

const USERS = `<yandex>
  <profiles><default><background_pool_size>4</background_pool_size></default></profiles>
  <users><default>
    <password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>
  </default></users>
  <quotas><default/></quotas>
</yandex>`;

/** Debian 12 has the package. Elsewhere the fixture unpacks the same one. */
async function serverProgram() {
  try {
    return which("clickhouse-server");
  } catch {
    return join(await fixture("clickhouse"), "bin/clickhouse-server");
  }
}

async function startZookeeper(scope) {
  const port = await freePort();
  const folder = tempDir({
    "zoo.cfg": `clientPortAddress=127.0.0.1\nclientPort=${port}\ndataDir=${tempDir()}
      tickTime=2000\nadmin.enableServer=false\nforceSync=no\n`,
  });
  const main = "org.apache.zookeeper.server.ZooKeeperServerMain";
  const args = ["-cp", "/usr/share/java/zookeeper.jar", main, join(folder, "zoo.cfg")];
  // It listens before it serves, and ClickHouse 18 crashes if it comes in between.
  await start(scope, which("java"), args).ready(async () => {
    const socket = connect(port, "127.0.0.1");
    socket.write("srvr");
    return (await socket.toArray()).join("").includes("Mode:");
  });
  return `<zookeeper><node><host>127.0.0.1</host><port>${port}</port></node></zookeeper>
    <distributed_ddl><path>/clickhouse/ddl</path></distributed_ddl>`;
}

/** A function that runs a statement on the server at `url`, and resolves to its answer. */
export function sqlAt(url) {
  return async (body, settings = {}) => {
    const response = await fetch(`${url}/?${new URLSearchParams(settings)}`, {
      method: "POST",
      body,
    });
    if (!response.ok) throw new Error(await response.text());
    return (await response.text()).trim();
  };
}

async function startServer(scope, place, common) {
  const folder = tempDir({
    "users.xml": USERS,
    "config.xml": `<yandex>
      <logger><level>error</level><console>1</console></logger>
      <listen_host>127.0.0.1</listen_host>
      <http_port>${place.http}</http_port><tcp_port>${place.tcp}</tcp_port>
      <interserver_http_host>127.0.0.1</interserver_http_host>
      <interserver_http_port>${await freePort()}</interserver_http_port>
      <path>${tempDir()}/</path><users_config>users.xml</users_config>
      <mark_cache_size>268435456</mark_cache_size>
      <macros><shard>${place.shard}</shard><replica>${place.replica}</replica></macros>
      ${common}
    </yandex>`,
  });
  const server = {
    url: `http://127.0.0.1:${place.http}`,
    sql: sqlAt(`http://127.0.0.1:${place.http}`),
    async start() {
      const args = [`--config-file=${join(folder, "config.xml")}`];
      server.child = start(scope, await serverProgram(), args, { cwd: folder });
      scope.after(() => server.stop());
      await server.child.ready(() => server.sql("SELECT 1"));
    },
    // A clean stop waits for idle connections, for ten seconds.
    stop: () => server.child.stop("SIGKILL"),
  };
  await server.start();
  return server;
}

/**
 * A cluster named `fleet`: its `servers`, each with `url`, `sql(text)`, `stop` and `start`, and
 * the `url` for --clickhouse, which has a query string. Replicas bring a ZooKeeper.
 */
export async function startClickhouse(scope, options = {}) {
  const { shards = 1, replicas = 1, internalReplication = replicas > 1 } = options;
  const places = [];
  let layout = "";
  for (let shard = 0; shard < shards; shard++) {
    layout += `<shard><internal_replication>${internalReplication}</internal_replication>`;
    for (let replica = 0; replica < replicas; replica++) {
      places.push({ shard, replica, http: await freePort(), tcp: await freePort() });
      layout += `<replica><host>127.0.0.1</host><port>${places.at(-1).tcp}</port></replica>`;
    }
    layout += "</shard>";
  }
  const zookeeper = replicas > 1 ? await startZookeeper(scope) : "";
  const common = `<remote_servers><fleet>${layout}</fleet></remote_servers>${zookeeper}`;
  const servers = await Promise.all(places.map((place) => startServer(scope, place, common)));
  const urls = (replicas > 1 ? servers.slice(0, 1) : servers).map((server) => server.url);
  return {
    servers,
    url: `${urls}/?${servers.length > 1 ? "cluster=fleet" : "database=fleetprof"}`,
  };
}

/** An HTTP server whose `handle(request, body)` gives { status, body }. Resolves to its URL. */
export async function startHandler(scope, handle) {
  const server = createServer(async (request, response) => {
    try {
      const { status, body } = await handle(request, Buffer.concat(await request.toArray()));
      response.writeHead(status).end(body);
    } catch (error) {
      response.writeHead(502).end(error.message);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  scope.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/**
 * A load balancer in front of `urls`, which takes turns between them. Resolves to its URL. Hooks:
 * `before({ url, body })` may change the request, or throw to refuse it. `after(sql)` is called
 * once a server has answered, before the client has the answer.
 */
export function startClickhouseProxy(scope, urls, { before, after } = {}) {
  let turn = 0;
  return startHandler(scope, async (request, body) => {
    const url = new URL(request.url, urls[turn++ % urls.length]);
    const passed = { url, body };
    await before?.(passed);
    const answer = await fetch(url, { method: "POST", body: passed.body });
    const bytes = Buffer.from(await answer.arrayBuffer());
    await after?.(url.searchParams.get("query") ?? String(passed.body));
    return { status: answer.status, body: bytes };
  });
}

/** What a collector says as it refuses to start on the ClickHouse at `url`. */
export async function refusalOf(url) {
  const addresses = ["--http", "127.0.0.1:0", "--socket", join(tempDir(), "agent.sock")];
  const options = { check: false, timeoutMs: 40_000 };
  return (await fleetprof(["serve", "--clickhouse", url, ...addresses], options)).stderr;
}
