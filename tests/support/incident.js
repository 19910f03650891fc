// A site under nginx and php-fpm whose requests block or die on demand, and where they report to.

import { once } from "node:events";
import { createServer } from "node:net";
import { startCollector } from "./collector.js";
import { tempDir } from "./paths.js";
import { startFpm, startNginx } from "./php-servers.js";
import { until } from "./wait.js";

const INDEX = `<?php
  require __DIR__ . '/actions.php';
  act(explode('/', $_SERVER['REQUEST_URI'] . '?')[1]);
  echo 'done';`;

const ACTIONS = `<?php
  function act($action) {
    match (strtok($action, '?')) {
      'quick' => null,
      'order' => update_order(),
      'socket' => read_socket(),
      'fetch' => fetch_page(),
      'page' => file_get_contents("http://127.0.0.1:{$_GET['port']}/quick?PRIVATE"),
      'session' => open_session(),
      'work' => work_then_wait(),
      'spin' => spin((float) $_GET['seconds']),
      'crash' => posix_kill(getmypid(), (int) $_GET['signal']),
    };
  }
  function update_order() {
    $db = new PDO("mysql:unix_socket={$_GET['db']};dbname=test");
    $db->exec("UPDATE orders SET note = 'PRIVATE' WHERE id = 1");
  }
  function read_socket() { fread(fsockopen('127.0.0.1', (int) $_GET['port']), 1); }
  function fetch_page() { curl_exec(curl_init("http://127.0.0.1:{$_GET['port']}/quick?PRIVATE")); }
  function open_session() {
    session_id('shared');
    session_start(['save_path' => __DIR__]);
    if (isset($_GET['port'])) read_socket();
  }
  function spin($seconds) { for ($end = microtime(true) + $seconds; microtime(true) < $end;); }
  function work_then_wait() { spin(0.4); read_socket(); }`;

/**
 * `via` is "socket", "relay" or "udp"; the other options are those of `startFpm`. Returns
 * { collector, fpm, nginx, get, running }. `get(uri)` gives the HTTP status, and
 * `running(count, query)` waits for the answer of /api/running that lists that many.
 */
export async function startIncident(scope, { via = "socket", ini, ...options } = {}) {
  const env = { FLEETPROF_INGEST_TOKEN: "the-ingest-token-of-this-test" };
  const stops = [];
  // A relay with no collector would wait for it at its stop.
  scope.after(() => Promise.all(stops.map((stop) => stop())));
  const collector = await startCollector(scope, { env, udp: via === "udp" });
  const listener =
    via === "relay"
      ? await startCollector(scope, { env, args: ["--forward", collector.url] })
      : collector;
  if (via === "relay") stops.push(() => listener.stop("SIGKILL"));
  const address = via === "udp" ? listener.udpAddress : listener.address;
  const fpm = await startFpm(scope, {
    ...options,
    launcher: ["prlimit", "--core=0"],
    ini: { "profiler.collector": address, "profiler.app": "shop", ...ini },
  });
  const root = tempDir({ "index.php": INDEX, "actions.php": ACTIONS });
  const nginx = await startNginx(scope, { fpm, root });
  const get = (uri) =>
    fetch(nginx.url + uri).then(
      (response) => response.text().then(() => response.status),
      () => 0,
    );
  const running = (count, query) =>
    until(
      async () => {
        const answer = await collector.api("/api/running", query);
        return answer.running_count === count && answer;
      },
      { what: `${count} running requests` },
    );
  return { collector, fpm, nginx, get, running };
}

/** A TCP server that answers nobody until `release()`. `held()` counts its clients. */
export async function startTarpit(scope) {
  const clients = [];
  const server = createServer((client) => clients.push(client.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const release = () => {
    for (const client of clients.splice(0)) client.destroy();
  };
  scope.after(() => {
    release();
    server.close();
  });
  return { port: server.address().port, held: () => clients.length, release };
}
