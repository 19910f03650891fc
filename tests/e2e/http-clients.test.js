// Clients that stall, crawl, vanish or send too much must not keep the others from their answers.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { test } from "node:test";
import { httpRequest, startCollector, until } from "../support/index.js";

const MAX_CONNECTIONS = 2048;

/** A connection that has sent `text`, and reads nothing until it is asked to. */
async function dial(t, { port }, text) {
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  t.after(() => socket.destroy());
  await once(socket, "connect");
  socket.write(text);
  return socket;
}

const head = ({ token }, line, more = "") =>
  `${line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${token}\r\n${more}\r\n`;

async function firstAnswer(socket) {
  const [chunk] = await once(socket, "data");
  return chunk.toString();
}

/** Calls `open` for over a hundred more connections than there are places. */
async function overfill(open) {
  for (let count = 0; count < MAX_CONNECTIONS + 128; count += 128) {
    await Promise.all(Array.from({ length: 128 }, (_, i) => open(i)));
  }
}

test("more stalled clients than there are places lock nobody out", async (t) => {
  const collector = await startCollector(t);
  const body = "main;work 3\n";
  const upload = await dial(
    t,
    collector,
    head(
      collector,
      "POST /api/import",
      `Content-Length: ${body.length}\r\nExpect: 100-continue\r\n`,
    ),
  );
  assert.match(await firstAnswer(upload), /^HTTP\/1.1 100/);

  let closed = 0;
  await overfill(async (i) => {
    const socket = await dial(t, collector, i % 2 ? "" : "GET /api/status HTTP/1.1\r\nHost: l");
    socket.resume().on("close", () => closed++);
  });
  await until(() => closed >= 100);
  assert.equal((await collector.api("/api/status")).mode, "collector");

  // The oldest connection of all had a token and was busy, so it was spared.
  upload.write(body);
  assert.match(await firstAnswer(upload), /^HTTP\/1.1 200/);
  assert.deepEqual(await collector.stop(), { status: 0, signal: null });
});

test("nor do as many uploads that have a token but never end", async (t) => {
  const collector = await startCollector(t);
  const start = head(
    collector,
    "POST /api/ingest",
    "Content-Length: 9\r\nExpect: 100-continue\r\n",
  );
  await overfill(async () => firstAnswer(await dial(t, collector, start)));
  assert.equal((await collector.api("/api/status")).mode, "collector");
  assert.deepEqual(await collector.stop(), { status: 0, signal: null });
});

test("clients that don't read their large answers hold up no query", async (t) => {
  const collector = await startCollector(t);
  const lines = Array.from({ length: 20_000 }, (_, i) => `main;${"f".repeat(300)}${i} 1\n`);
  const { json } = await httpRequest(`${collector.url}/api/import`, {
    method: "POST",
    token: collector.token,
    body: lines.join(""),
  });
  const download = head(collector, `GET /api/export/folded?id=${json.ids[0]}`);
  const readers = await Promise.all(Array.from({ length: 12 }, () => dial(t, collector, download)));
  await Promise.all(readers.map((socket) => once(socket, "readable")));
  assert.equal((await collector.api("/api/flame", { id: json.ids[0] })).sum, 20_000);
  for (const socket of readers) socket.destroy();
  await until(async () =>
    /_http_connections 1\n/.test(await (await collector.fetch("/metrics")).text()),
  );
});

test("an upload that is cut short stores nothing", async (t) => {
  const collector = await startCollector(t);
  const start = head(collector, "POST /api/import", "Content-Length: 100\r\n");
  const socket = await dial(t, collector, `${start}main;work 3\n`);
  await once(socket.end().resume(), "close");
  assert.deepEqual((await collector.api("/api/profiles")).profiles, []);
});

test("an upload past the limit, or with no token, is refused before it is sent", async (t) => {
  const collector = await startCollector(t);
  const announce = async (who, bytes) =>
    firstAnswer(
      await dial(t, collector, head(who, "POST /api/ingest", `Content-Length: ${bytes}\r\n`)),
    );
  assert.match(await announce(collector, 2 ** 40), /^HTTP\/1.1 413/);
  assert.match(await announce({ token: "wrong" }, 2 ** 24), /^HTTP\/1.1 401/);

  const chunked = await httpRequest(`${collector.url}/api/ingest`, {
    method: "POST",
    token: collector.token,
    headers: { "transfer-encoding": "chunked" },
    body: Buffer.alloc(129 * 2 ** 20),
  });
  assert.deepEqual([chunked.status, chunked.json.error], [413, "an upload may be at most 128 MB"]);
});

test("what is not HTTP, or has endless headers, harms nothing and is not logged", async (t) => {
  const collector = await startCollector(t);
  for (const text of [
    "\x16\x03\x01\x02\x00\r\n\r\n",
    "GET\r\n\r\n",
    `GET /${"a".repeat(100_000)}`,
  ]) {
    const socket = await dial(t, collector, text);
    await new Promise((resolve) => socket.end().resume().on("close", resolve));
  }
  assert.equal((await collector.api("/api/status")).mode, "collector");
  await collector.stop();
  assert.doesNotMatch(collector.child.stderr, /warning|error/);
});

test("a flood of wrong tokens writes few lines to the log", async (t) => {
  const collector = await startCollector(t);
  for (let i = 0; i < 100; i++) await httpRequest(`${collector.url}/api/status`, { token: "x" });
  await collector.stop();
  const lines = collector.child.stderr.match(
    /^\S+Z warning: refused a request with a wrong token/gm,
  );
  assert.ok(lines.length >= 10 && lines.length <= 20, `${lines.length} lines`);
});
