// What guards HTTP besides roles: the Host header, other sites' pages, proxies and token files.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import {
  accepts,
  fleetprof,
  followLink,
  freePort,
  httpRequest,
  php,
  root,
  start,
  startCollector,
  tempDir,
  tempFile,
  which,
} from "../support/index.js";

const env = {
  FLEETPROF_READ_TOKEN: "for+reading/only=",
  FLEETPROF_INGEST_TOKEN: "for-sending",
  FLEETPROF_SECRET: "for-signing",
};

const signIn = (url, token, headers) => followLink(`${url}/?token=${token}`, headers);

test("another site's page can change nothing, even with the right credentials", async (t) => {
  const { url, token, api } = await startCollector(t);
  const { credentials: signedIn } = await signIn(url, token);
  const pause = async (headers, credentials = signedIn) =>
    (
      await httpRequest(`${url}/api/pause`, {
        method: "POST",
        headers: { ...credentials, ...headers },
      })
    ).status;
  for (const headers of [
    { "sec-fetch-site": "cross-site" },
    { "sec-fetch-site": "same-site", origin: "http://127.0.0.1:8000" },
    { origin: "http://127.0.0.1:8000" },
    { origin: "https://example.com" },
    { origin: "null" },
  ]) {
    assert.equal(await pause(headers), 403);
    // A single-sign-on proxy adds the token to whatever the browser sends.
    assert.equal(await pause(headers, { authorization: `Bearer ${token}` }), 403);
  }
  assert.equal((await httpRequest(`${url}/api/pause`, { headers: signedIn })).status, 405);
  assert.deepEqual((await api("/api/status")).pauses, []);
  assert.equal(await pause({ origin: url }), 200);
  assert.equal(await pause({ "sec-fetch-site": "same-origin" }), 200);
});

test("on loopback it answers only to its own names", async (t) => {
  const { url, token, port } = await startCollector(t);
  const statusAs = async (host, path = "/api/status") =>
    (await httpRequest(url + path, { token, headers: { host } })).status;
  for (const host of [`localhost:${port}`, "LOCALHOST", "127.0.0.1:9999", `[::1]:${port}`]) {
    assert.equal(await statusAs(host), 200, host);
  }
  for (const host of ["example.com", `localhost.example.com:${port}`, "127.0.0.1.example.com"]) {
    assert.equal(await statusAs(host), 403, host);
    assert.equal(await statusAs(host, "/"), 403, host);
  }
  assert.equal(await statusAs("example.com", "/healthz"), 200);
});

test("behind a proxy, the public URL's prefix may be taken off or left on", async (t) => {
  const { url, token, child } = await startCollector(t, {
    args: ["--public-url", "https://ops.example.com/tools/prof/"],
  });
  const headers = { host: "ops.example.com" };
  await child.ready(() => child.stdout.includes("https://ops.example.com/tools/prof/ "));
  for (const prefix of ["", "/tools/prof"]) {
    for (const path of ["/", "/app.js", "/api/status", "/healthz"]) {
      assert.equal((await httpRequest(url + prefix + path, { token, headers })).status, 200);
    }
  }
  const bare = await httpRequest(`${url}/tools/prof?token=a%26b`, { headers });
  assert.equal(bare.headers.location, "/tools/prof/?token=a%26b");
  assert.equal((await httpRequest(`${url}/tools/profx/`, { headers })).status, 404);
  assert.match((await signIn(url, token, headers)).headers["set-cookie"][0], /; Secure$/);
  const fromPage = { method: "POST", token, headers: { origin: "https://ops.example.com" } };
  assert.equal((await httpRequest(`${url}/api/resume`, fromPage)).status, 200);
});

test("the viewer's files are a fixed set, under a strict policy", async (t) => {
  const { url } = await startCollector(t);
  const page = await httpRequest(`${url}/`);
  assert.match(page.headers["content-security-policy"], /^default-src 'none'; script-src 'self';/);
  assert.doesNotMatch(page.headers["content-security-policy"], /unsafe/);
  assert.equal(page.headers["x-content-type-options"], "nosniff");
  const script = await httpRequest(`${url}/app.js`);
  assert.match(script.headers["content-type"], /^text\/javascript/);
  const again = await httpRequest(`${url}/app.js`, {
    headers: { "if-none-match": script.headers.etag },
  });
  assert.deepEqual([again.status, again.text], [304, ""]);
  const head = await httpRequest(`${url}/app.js`, { method: "HEAD" });
  assert.equal(Number(head.headers["content-length"]), script.bytes.length);
  for (const path of ["/../token", "/%2e%2e/token", "/token", "/app.js/", "//app.js"]) {
    assert.equal((await httpRequest(url, { path })).status, 404, path);
  }
});

test("a relay answers for itself, and sends every other question on", async (t) => {
  const collector = await startCollector(t, { env });
  const relay = await startCollector(t, { env, args: ["--forward", collector.url] });
  const status = await relay.api("/api/status");
  assert.deepEqual([status.mode, status.store], ["relay", null]);
  assert.equal((await relay.fetch("/metrics")).status, 200);
  assert.equal((await httpRequest(`${relay.url}/api/status`)).status, 401);
  await assert.rejects(relay.api("/api/flame"), /404.*this is a relay/);
});

test("tokens may come from files as editors save them, and must differ", async (t) => {
  const { url } = await startCollector(t, {
    env: { FLEETPROF_READ_TOKEN_FILE: tempFile("token", "\ufefffrom-a-file \r\n") },
  });
  assert.equal((await httpRequest(`${url}/session`, { token: "from-a-file" })).json.role, "read");

  const serve = async (env) =>
    fleetprof(["serve", "--http", `127.0.0.1:${await freePort()}`], { env, check: false });
  const same = await serve({ FLEETPROF_TOKEN: "one", FLEETPROF_READ_TOKEN: "one" });
  assert.equal(same.status, 1);
  assert.match(same.stderr, /the read token and the full token must differ/);
  const blank = await serve({ FLEETPROF_TOKEN_FILE: tempFile("token", "\n") });
  assert.equal(blank.status, 1);
  assert.match(blank.stderr, /must hold one line/);
});

test("the manual's single-sign-on proxy lets in its users and relays, and nobody else", async (t) => {
  const port = await freePort();
  const site = `http://127.0.0.1:${port}/profiler`;
  const collector = await startCollector(t, { env, args: ["--public-url", site] });
  const flags = ["--role", "trace", "--user-header", "X-Email"];
  const proxyToken = (await collector.cli(["access", "add", "sso", ...flags])).stdout.trim();
  const signOn = createServer((request, response) => {
    const known = request.headers.cookie === "user=known";
    response.setHeader("X-Auth-Request-Email", "known@example.com");
    response.writeHead(request.url === "/oauth2/start" ? 302 : known ? 202 : 401).end();
  }).listen(0, "127.0.0.1");
  t.after(() => signOn.close());
  await once(signOn, "listening");

  const locations = readFileSync(join(root, "docs/production.md"), "utf8")
    .match(/```nginx\n([^`]*)```/)[1]
    .replaceAll(":7410;", `:${collector.port};`)
    .replace(":4180;", `:${signOn.address().port};`)
    .replace("THE-TOKEN", proxyToken);
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  const folder = tempDir({
    "nginx.conf": `daemon off; master_process off; pid nginx.pid; events {}
      http {
        access_log off; ${folders.map((name) => `${name}_temp_path ${name};`).join(" ")}
        server { listen 127.0.0.1:${port}; ${locations} }
      }`,
  });
  const nginx = start(t, which("nginx"), ["-p", folder, "-c", "nginx.conf", "-e", "stderr"]);
  await nginx.ready(() => accepts(port));

  const user = { headers: { cookie: "user=known", "x-email": "someone-else@example.com" } };
  assert.equal((await httpRequest(`${site}/api/status`, user)).json.role, "trace");
  await httpRequest(`${site}/api/trace`, { ...user, method: "POST" });
  assert.equal((await collector.api("/api/changes")).changes[0].user, "known@example.com");
  assert.equal((await httpRequest(`${site}/app.js`, user)).status, 200);
  assert.equal((await httpRequest(`${site}/api/status`)).status, 302);
  assert.equal((await httpRequest(`${site}/api/ingest`, { method: "POST" })).status, 401);
  const relay = await startCollector(t, { env, args: ["--forward", site] });
  await php("<?php", { ini: { "profiler.collector": relay.address } });
  await collector.profiles(1);
});
