// A relay between a worker and a collector, with a proxy that misbehaves between the two.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { test } from "node:test";
import {
  counted,
  deliveryStats,
  fleetprof,
  php,
  run,
  startCgi,
  startCollector,
  tempDir,
  tempFile,
  until,
  visit,
} from "../support/index.js";

const page = tempFile("page.php", "<?php echo 'ok';");
const env = { FLEETPROF_INGEST_TOKEN: "ingest-".repeat(5) };

/** Set `proxy.meddle(request, body, response, pass)` to do other than pass requests on. */
async function startProxy(t, collector, tls) {
  const proxy = {};
  const server = (tls ? createTlsServer : createServer)(tls ?? {}, async (request, response) => {
    try {
      const body = Buffer.concat(await request.toArray());
      const headers = { authorization: request.headers.authorization };
      const pass = () => collector.fetch(request.url, { method: "POST", headers, body });
      if (await proxy.meddle?.(request, body, response, pass)) return;
      const answer = await pass();
      response.writeHead(answer.status).end(Buffer.from(await answer.arrayBuffer()));
    } catch {
      response.destroy();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  proxy.url = `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}`;
  return proxy;
}

async function startChain(t, { args = [], ini = {} } = {}) {
  const collector = await startCollector(t, { env });
  const proxy = await startProxy(t, collector);
  const relay = await startCollector(t, { env, args: ["--forward", proxy.url, ...args] });
  const worker = await startCgi(t, { ini: { "profiler.collector": relay.address, ...ini } });
  // Hooks run in the order given, and a relay with no collector would wait for it at its stop.
  const finish = () => relay.stop("SIGKILL");
  return { collector, proxy, relay, worker, finish };
}

const isLoad = (request) => request.url.startsWith("/api/ingest");

test("a load whose receipt is lost counts once, even if the relay is then killed", async (t) => {
  const { collector, proxy, relay, worker, finish } = await startChain(t);
  let passed = 0;
  proxy.meddle = async (request, _body, response, pass) => {
    if (!isLoad(request)) return false;
    await (await pass()).arrayBuffer();
    passed++;
    return response.destroy();
  };
  await visit(worker, page, 10);
  await deliveryStats(
    relay,
    ({ spooled, fault }) => spooled === 10 && fault !== null && passed >= 2,
  );
  await relay.stop("SIGKILL");
  await visit(worker, page, 5);
  proxy.meddle = undefined;
  await relay.start();
  const status = await deliveryStats(collector, ({ received }) => received === 15);
  assert.deepEqual([await counted(collector), status.dropped, status.relays.length], [15, 0, 1]);
  assert.equal(status.agents[0].pid, worker.pid);
  await finish();
});

test("a relay keeps what a sign-on page swallows, and drains as it stops", async (t) => {
  const { collector, proxy, relay, worker } = await startChain(t);
  proxy.meddle = (_request, _body, response) => response.end("<h1>Sign in</h1>");
  await visit(worker, page, 4);
  const { fault } = await deliveryStats(relay, (status) => status.spooled === 4 && status.fault);
  assert.match(fault, /does not answer as a fleetprof collector/);
  proxy.meddle = undefined;
  assert.equal((await relay.stop()).status, 0);
  assert.equal(await counted(collector), 4);
  assert.equal((await collector.api("/api/status")).received, 4);
});

test("a full spool holds back the rest, and a load too large is split or counted", async (t) => {
  const { collector, proxy, relay, worker, finish } = await startChain(t, {
    args: ["--max-size", "4K"],
  });
  proxy.meddle = (_request, _body, response) => response.writeHead(503).end();
  let visits = 0;
  while (visits < 3) {
    await visit(worker, page, 1);
    visits++;
    await deliveryStats(relay, ({ spooled }) => spooled === visits);
  }
  await until(async () => {
    await visit(worker, page, 10);
    visits += 10;
    return relay.child.stderr.includes("has reached its --max-size");
  });
  proxy.meddle = (request, body, response) =>
    isLoad(request) && body.length > 1000 && response.writeHead(413).end();
  const status = await deliveryStats(
    collector,
    ({ sent, spooled }) => sent === visits && spooled === 0,
  );
  assert.equal(status.dropped, status.dropped_by_cause.rejected);
  assert.ok(status.received >= 3);
  assert.equal(await counted(collector), status.received);
  await finish();
});

test("orders and pauses reach workers through a relay", async (t) => {
  const { collector, worker, finish } = await startChain(t);
  await visit(worker, page, 1);
  await deliveryStats(collector, ({ agents_connected }) => agents_connected === 1);
  const order = await (await collector.fetch("/api/trace?next=3", { method: "POST" })).json();
  assert.equal(order.agents, 1);
  await until(async () => {
    await visit(worker, page, 1);
    return (await collector.api("/api/status")).orders[0].state === "filled";
  });
  assert.equal((await collector.profiles(3, { order: order.id })).length, 3);
  await collector.cli(["pause"]);
  await deliveryStats(collector, ({ agents_paused }) => agents_paused === 1);
  await finish();
});

test("a relay says why it can't forward, and keeps its spool to itself", async (t) => {
  const collector = await startCollector(t, { env });
  const args = ["--forward", collector.url];
  const relay = await startCollector(t, {
    args,
    env: { FLEETPROF_INGEST_TOKEN: "wrong".repeat(7) },
  });
  assert.match((await deliveryStats(relay, ({ fault }) => fault)).fault, /token/);
  const serve = (db) =>
    fleetprof(["serve", "--db", db, "--http", "127.0.0.1:0", ...args], { env, check: false });
  assert.match((await serve(relay.db)).stderr, /in use by another relay/);
  await collector.stop();
  assert.match((await serve(collector.db)).stderr, /not a relay's spool/);
});

test("a relay sends only to a certificate that it trusts", async (t) => {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(tempDir(), name));
  const request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test";
  const names = ["-addext", "subjectAltName=IP:127.0.0.1"];
  await run("openssl", [...request.split(" "), ...names, "-keyout", key, "-out", cert]);
  const collector = await startCollector(t, { env });
  const proxy = await startProxy(t, collector, {
    key: readFileSync(key),
    cert: readFileSync(cert),
  });
  const args = ["--forward", proxy.url];

  const wary = await startCollector(t, { env, args });
  await php(page, { ini: { "profiler.collector": wary.address } });
  const { fault } = await deliveryStats(wary, (status) => status.spooled === 1 && status.fault);
  assert.match(fault, /certificate/i);
  await wary.stop("SIGKILL");
  const trusting = await startCollector(t, {
    env: { ...env, FLEETPROF_CA_FILE: cert },
    args,
    db: wary.db,
  });
  await deliveryStats(collector, ({ received }) => received === 1);
  await trusting.stop();
});
