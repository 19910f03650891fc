// `fleetprof access`: named tokens, and the log of who changed what.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { followLink, httpRequest, startClickhouse, startCollector } from "../support/index.js";

async function add(collector, name, ...flags) {
  return (await collector.cli(["access", "add", name, ...flags])).stdout.trim();
}

async function statusOf(collector, options) {
  return (await httpRequest(`${collector.url}/api/status`, options)).status;
}

test("a named token is listed, kept only as a hash, and ends with its sign-ins", async (t) => {
  const collector = await startCollector(t);
  const name = "on call <ops@example.com>";
  const token = await add(collector, name, "--role", "trace", "--app", "shop");
  const { stdout } = await collector.cli(["access", "list"]);
  assert.match(stdout, /^on call <ops@example.com> +trace +\S+Z +shop$/m);
  const { credentials: headers } = await followLink(`${collector.url}/?token=${token}`);

  await collector.stop();
  const stored = readFileSync(collector.db, "latin1");
  assert.ok(stored.includes(name) && !stored.includes(token.slice(-32)));
  await collector.start();
  assert.equal(await statusOf(collector, { token }), 200);
  assert.equal(await statusOf(collector, { headers }), 200);

  await collector.cli(["access", "revoke", name]);
  assert.deepEqual((await collector.api("/api/access")).tokens, []);
  await add(collector, name, "--role", "full");
  assert.equal(await statusOf(collector, { token }), 401);
  assert.equal(await statusOf(collector, { headers }), 401);
});

test("a mistake is named, and makes no token and no entry in the log", async (t) => {
  const collector = await startCollector(t);
  await add(collector, "ci", "--role", "read");
  const reader = ["add", "new", "--role", "read"];
  for (const [args, message] of [
    [["add", "ci", "--role", "full"], /named ci already/],
    [["add", "new"], /needs --role/],
    [["add", "--role", "read"], /needs a NAME/],
    [["add", "new", "--role", "admin"], /read, trace or full/],
    [["add", "FLEETPROF_TOKEN", "--role", "read"], /can't begin with/],
    [["add", "x".repeat(129), "--role", "read"], /1 to 128 bytes/],
    [[...reader, "--app", ""], /app must have 1 to/],
    [[...reader, "--app", "shop*"], /not a pattern/],
    [[...reader, "--app", "{other}"], /past its limit/],
    [[...reader, "--user-header", "X-User: me"], /a header's name/],
    [["revoke", "new"], /no token named new/],
    [["remove", "ci"], /add, list, revoke or log/],
  ]) {
    const { status, stderr } = await collector.cli(["access", ...args], { check: false });
    assert.notEqual(status, 0, args.join(" "));
    assert.match(stderr, message);
  }
  assert.equal((await collector.api("/api/access")).tokens.length, 1);
  assert.equal((await collector.api("/api/changes")).changes.length, 1);
});

test("the log says who made each change, and believes only a proxy's header", async (t) => {
  const collector = await startCollector(t);
  const proxy = await add(collector, "sso", "--role", "full", "--user-header", "X-Email");
  const shop = await add(collector, "shop-team", "--role", "full", "--app", "shop");
  const headers = { "x-email": "user@example.com" };
  const post = (path, token) =>
    httpRequest(collector.url + path, { method: "POST", token, headers });
  await post("/api/pause?host=web-3", proxy);
  await post("/api/resume", shop);
  const logOf = async (token) =>
    (await httpRequest(`${collector.url}/api/changes`, { token })).json.changes.map(
      ({ token, user, action, parameters }) => [token, user, action, parameters],
    );
  const resumed = ["shop-team", null, "POST /api/resume", null];
  assert.deepEqual(await logOf(proxy), [
    resumed,
    ["sso", "user@example.com", "POST /api/pause", "host=web-3"],
    ["FLEETPROF_TOKEN", null, "POST /api/access/add", "name=shop-team role=full app=shop"],
    ["FLEETPROF_TOKEN", null, "POST /api/access/add", "name=sso role=full user_header=X-Email"],
  ]);
  assert.deepEqual(await logOf(shop), [resumed]);
  const { stdout } = await collector.cli(["access", "log", "--limit", "2"]);
  assert.match(stdout, /Z +sso +user@example.com +POST \/api\/pause host=web-3\n$/);

  // Its users would get past the proxy with a sign-in of their own.
  assert.equal((await post("/session", proxy)).json.key, undefined);
  assert.equal((await followLink(`${collector.url}/?token=${proxy}`)).status, 401);
});

test("adding and revoking hold at once on every collector, which share one log", async (t) => {
  const options = { token: "shared", args: ["--clickhouse", (await startClickhouse(t)).url] };
  const [first, second] = [await startCollector(t, options), await startCollector(t, options)];
  const token = await add(first, "ci", "--role", "read");
  assert.equal(await statusOf(second, { token }), 200);
  assert.equal(await statusOf(first, { token }), 200);
  await second.cli(["access", "revoke", "ci"]);
  assert.equal(await statusOf(first, { token }), 401);
  const { changes } = await first.api("/api/changes");
  assert.deepEqual(
    changes.map(({ action }) => action),
    ["POST /api/access/revoke", "POST /api/access/add"],
  );
});
