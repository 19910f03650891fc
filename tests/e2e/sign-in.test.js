// A browser's sign-in: its two halves, its expiry and its end.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  followLink,
  httpRequest,
  startClickhouse,
  startCollector,
  until,
} from "../support/index.js";

const env = { FLEETPROF_READ_TOKEN: "for-reading", FLEETPROF_INGEST_TOKEN: "for-sending" };

async function statusOf(collector, headers, path = "/api/status", method = "GET") {
  return (await httpRequest(collector.url + path, { method, headers })).status;
}

test("a link signs a browser in, with a cookie that scripts and other sites can't use", async (t) => {
  const { url, token, loginUrl } = await startCollector(t, { env });
  const { status, headers, cookie, credentials } = await followLink(loginUrl);
  assert.equal(status, 303);
  assert.match(headers["set-cookie"][0], /; Max-Age=604800; HttpOnly; SameSite=Strict$/);
  assert.ok(!cookie.includes(token) && !headers.location.includes(token));
  const session = (options) => httpRequest(`${url}/session`, options);
  assert.equal((await session({ headers: credentials })).json.role, "full");
  assert.equal((await session({})).json.role, null);

  for (const other of ["wrong", "", env.FLEETPROF_INGEST_TOKEN]) {
    const refused = await followLink(`${url}/?token=${other}`);
    assert.equal(refused.status, 401);
    assert.equal(refused.cookie, undefined);
    assert.match(refused.text, /<!doctype html>/i);
  }
  assert.equal((await httpRequest(`${url}/api/status?token=${token}`)).status, 401);
});

test("neither half works alone, nor with a half of another sign-in", async (t) => {
  const collector = await startCollector(t, { env });
  const { cookie, key, credentials } = await followLink(collector.loginUrl);
  const reader = await followLink(`${collector.url}/?token=${env.FLEETPROF_READ_TOKEN}`);
  for (const headers of [
    { cookie },
    { cookie, "sec-fetch-site": "same-origin", origin: collector.url },
    { "x-fleetprof-key": key },
    { cookie, "x-fleetprof-key": reader.key },
    { cookie: reader.cookie, "x-fleetprof-key": key },
    { cookie: `${cookie}0`, "x-fleetprof-key": key },
  ]) {
    for (const path of ["/api/status", "/api/export/folded", "/metrics"]) {
      assert.equal(await statusOf(collector, headers, path), 401, JSON.stringify(headers));
    }
    for (const method of ["GET", "POST", "DELETE"]) {
      const { json } = await httpRequest(`${collector.url}/session`, { method, headers });
      assert.deepEqual([json.role, json.key, json.download_key], [null, undefined, undefined]);
    }
  }
  assert.equal(await statusOf(collector, credentials), 200);
});

test("the key in a download link gives only exports, with its cookie, until sign-out", async (t) => {
  const collector = await startCollector(t);
  await collector.fetch("/api/import?sample_ms=1", { method: "POST", body: "main;work 3\n" });
  const [{ id }] = await collector.profiles(1);
  const { cookie, credentials } = await followLink(collector.loginUrl);
  const { json } = await httpRequest(`${collector.url}/session`, { headers: credentials });
  const query = `?id=${id}&download-key=${json.download_key}`;
  const link = `/api/export/folded${query}`;
  assert.match((await httpRequest(collector.url + link, { headers: { cookie } })).text, /work/);
  assert.equal(await statusOf(collector, {}, link), 401);
  assert.equal(await statusOf(collector, { cookie }, `/api/flame${query}`), 401);
  assert.equal(await statusOf(collector, { cookie, "x-fleetprof-key": json.download_key }), 401);
  await statusOf(collector, credentials, "/session", "DELETE");
  assert.equal(await statusOf(collector, { cookie }, link), 401);
});

test("signing out ends that sign-in for good, and no other", async (t) => {
  const collector = await startCollector(t);
  const first = await followLink(collector.loginUrl);
  const second = await followLink(collector.loginUrl);
  const headers = first.credentials;
  const out = await httpRequest(`${collector.url}/session`, { method: "DELETE", headers });
  assert.match(out.headers["set-cookie"][0], /=; Max-Age=0;/);
  assert.equal(await statusOf(collector, first.credentials), 401);
  await collector.stop("SIGKILL");
  await collector.start();
  assert.equal(await statusOf(collector, first.credentials), 401);
  assert.equal(await statusOf(collector, second.credentials), 200);

  await collector.stop();
  const withNewToken = await startCollector(t, { db: collector.db, port: collector.port });
  assert.equal(await statusOf(withNewToken, second.credentials), 401);
});

test("a sign-in expires, and can't renew itself", async (t) => {
  const collector = await startCollector(t, { args: ["--sign-in-ttl", "4s"] });
  const { credentials: headers } = await followLink(collector.loginUrl);
  const again = await httpRequest(`${collector.url}/session`, { method: "POST", headers });
  assert.deepEqual([again.json.role, again.headers["set-cookie"]], ["full", undefined]);
  await until(async () => (await statusOf(collector, headers)) === 401);
  assert.ok(Date.now() >= Date.parse(again.json.expires));
});

test("a sign-in works on every collector of a store, and ends on all at once", async (t) => {
  const options = { token: "shared", args: ["--clickhouse", (await startClickhouse(t)).url] };
  const collectors = [await startCollector(t, options), await startCollector(t, options)];
  const balancer = { host: "localhost:8080" };
  const { credentials } = await followLink(collectors[0].loginUrl, balancer);
  const headers = { ...balancer, ...credentials };
  const statuses = () => Promise.all(collectors.map((collector) => statusOf(collector, headers)));
  assert.deepEqual(await statuses(), [200, 200]);
  assert.equal(await statusOf(collectors[1], headers, "/session", "DELETE"), 200);
  assert.deepEqual(await statuses(), [401, 401]);
});
