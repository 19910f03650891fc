// Every route of the server's own table, with every role, and with tokens for one app of two.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import {
  deliveryStats,
  fleetprof,
  followLink,
  httpRequest,
  startCgi,
  startCollector,
  tempFile,
} from "../support/index.js";

const env = {
  FLEETPROF_READ_TOKEN: "for+reading/only=",
  FLEETPROF_INGEST_TOKEN: "for-sending",
  FLEETPROF_SECRET: "for-signing",
};
const ANYONE = ["full", "trace", "read", "ingest", "nobody"];
const READERS = ["full", "trace", "read"];

/**
 * What each route must do, stated apart from the server's table. A new route needs a case here.
 *
 * `roles` may use it. With `allApps`, a token for one app may not. `query` is what a request needs
 * to get `status`, which is 200 unless given. A GET that `selects` is also asked for the other app.
 */
function casesFor({ id, fprof, app }) {
  const each = (method, paths, row) => paths.map((path) => [`${method} ${path}`, row]);
  const api = (names) => names.split(" ").map((name) => `/api/${name}`);
  const formats = "callgrind pprof speedscope folded xhprof svg fprof".split(" ");
  const exports = formats.map((name) => `/api/export/${name}`);
  const selects = { roles: READERS, selects: true };
  const ofOne = { ...selects, query: `id=${id}` };
  const operator = { roles: ["full"], allApps: true };
  const sender = { roles: ["full", "ingest"], allApps: true };
  return new Map([
    ...each("GET", ["/healthz", "/schema", "/session", "/"], { roles: ANYONE }),
    ["GET ", { roles: ANYONE, skip: "only a path prefix reaches it: see http-access.test.js" }],
    ["POST /session", { roles: ANYONE }],
    ["DELETE /session", { roles: ANYONE }],
    ["GET /metrics", { roles: READERS, allApps: true }],
    ...each("GET", api("status index changes running findings"), { roles: READERS }),

    ...each("GET", api("profiles failures routes labels series histogram"), selects),
    ...each("GET", [...api("flame functions lines path spans timeline"), ...exports], ofOne),
    ...each("GET", api("holders classes"), { roles: READERS, query: "kind=heap" }),
    ["GET /api/callers", { ...ofOne, always: "function=usleep" }],
    ["GET /api/diff", { ...selects, always: "before=kind%3Dtrace&after=kind%3Dtrace" }],
    ["GET /debug/pprof/profile", { roles: READERS, always: "seconds=1" }],

    ["POST /api/ingest", { ...sender, body: fprof }],
    // Only a relay can write a valid report, so passing the check shows as "bad request".
    ["POST /api/relay", { ...sender, body: "x", status: 400 }],
    ["POST /api/import", { ...operator, query: "sample_ms=1", body: "main;work 3\n" }],
    // The request was not imported, so passing the check shows as "bad request".
    ["POST /api/delete", { roles: ["full"], query: `id=${id}`, status: 400 }],
    ...each("POST", api("pin unpin"), { roles: ["full"], query: `id=${id}` }),
    // There is no such finding, so passing the check shows as "not found".
    ...each("POST", api("findings/dismiss findings/restore"), {
      roles: ["full"],
      query: `id=${"0".repeat(16)}`,
      status: 404,
    }),
    ["POST /api/trace", { roles: ["full", "trace"], query: `app=${app}&path=/none&ttl=1s` }],
    ["POST /api/trace/cancel", { roles: ["full", "trace"], query: "order=1", status: 404 }],
    ["POST /api/heap", { roles: ["full", "trace"], query: `app=${app}&path=/none&ttl=1s` }],
    ["POST /api/token", { roles: ["full", "trace"], allApps: true }],
    ...each("POST", api("pause resume"), { roles: ["full"], query: "host=none" }),

    ["GET /api/access", operator],
    ["POST /api/access/add", { ...operator, query: "name=no-role", status: 400 }],
    ["POST /api/access/revoke", { ...operator, query: "name=nobody", status: 404 }],
  ]);
}

/** Traces three requests of an app. Each name that it sends has `word` in it. */
async function runApp(t, collector, word) {
  const worker = await startCgi(t, {
    ini: {
      "profiler.collector": collector.address,
      "profiler.enabled": 1,
      "profiler.app": `${word}app`,
      "profiler.release": `${word}release`,
      "profiler.labels": `${word}key=${word}value`,
    },
  });
  const page = tempFile(
    `${word}.php`,
    `<?php function ${word}_work() { usleep(2000); http_response_code(500); }
     profiler_route('/${word}'); ${word}_work();`,
  );
  for (let i = 0; i < 3; i++) await worker.request(page);
  const [{ id }] = await collector.profiles(3, { app: `${word}app` });
  return id;
}

async function textOf({ status, bytes }, path) {
  if (status === 200 && path.endsWith("/fprof")) {
    const file = tempFile("answer.fprof", bytes);
    return (await fleetprof(["top", file, "--json"])).stdout;
  }
  return String(status === 200 && path.includes("/pprof") ? gunzipSync(bytes) : bytes);
}

test("roles and apps", async (t) => {
  const collector = await startCollector(t, { env });
  const { url, token } = collector;
  const id = await runApp(t, collector, "shop");
  const otherId = await runApp(t, collector, "hidden");
  const fprof = (await httpRequest(`${url}/api/export/fprof?id=${id}`, { token })).bytes;
  const cases = casesFor({ id, fprof, app: "shopapp" });
  const { routes } = await collector.api("/api/index");
  const isAsset = ({ path, role }) => role === null && /^\/[\w.-]+\.\w+$/.test(path);
  const table = routes.map((route) => {
    const name = `${route.method} ${route.path}`;
    return { ...route, name, ...(isAsset(route) ? { roles: ANYONE } : cases.get(name)) };
  });
  const tokens = {};
  for (const role of READERS) {
    for (const app of [undefined, "shopapp"]) {
      const name = app ? `${role}-shop` : role;
      const args = ["access", "add", name, "--role", role, ...(app ? ["--app", app] : [])];
      tokens[name] = (await collector.cli(args)).stdout.trim();
    }
  }
  const ask = ({ method, path, always = "", body }, query, credentials) =>
    httpRequest(`${url}${path}?${always}&${query ?? ""}`, { method, body, ...credentials });

  await t.test("each route of the server has a case, and each case a route", () => {
    assert.deepEqual(
      table
        .filter((route) => !isAsset(route))
        .map(({ name }) => name)
        .sort(),
      [...cases.keys()].sort(),
    );
  });

  await t.test("a token for one app sees nothing of another", async () => {
    const post = async (path) => (await collector.fetch(path, { method: "POST" })).json();
    const order = await post("/api/trace?app=hiddenapp&path=/hidden");
    await post("/api/pause?release=hiddenrelease");
    await post(`/api/pin?id=${otherId}`);
    await deliveryStats(collector, (status) => status.store.oldest !== null);
    // From the rollups, the journal and the kept requests, and with notes on what is nearby.
    const selections = [
      ...["", "from=-2m", "from=0&min_ms=1", "to=-1d", "kind=sample", "status=404"],
      ...["app=hid*", "app=*", "app=shopapp&app=hid*", "app!=shopapp", "q=label:app%3Dhid*"],
      ...["route=/hid*", "host=none", "release=hid*", "pinned=1"],
      ...[`id=${otherId}`, `order=${order.id}`],
    ];
    const reader = { token: tokens["read-shop"] };
    for (const route of table.filter(({ method, role }) => method === "GET" && role === "read")) {
      for (const query of route.selects ? selections : [""]) {
        const response = await ask(route, query, reader);
        const text = await textOf(response, route.path);
        assert.ok(response.status < 500, `${route.name}?${query}: ${text}`);
        assert.doesNotMatch(text, /hidden/, `${route.name}?${query}`);
        if (!query.includes(otherId)) assert.ok(!text.includes(otherId), route.name);
      }
      if (route.selects) {
        const query = route.path === "/api/histogram" ? "route=/none" : "app=hid*";
        const seen = await ask(route, route.name.endsWith("timeline") ? `id=${otherId}` : query, {
          token,
        });
        assert.match(
          await textOf(seen, route.path),
          /hidden/,
          `${route.name} shows nothing anyway`,
        );
      }
    }
    const read = async (path) => (await httpRequest(url + path, reader)).json;
    for (const query of ["", "from=-2m", "min_ms=1", "app=*"]) {
      assert.equal((await read(`/api/histogram?${query}`)).requests, 3, query);
      assert.equal((await read(`/api/functions?${query}`)).requests, 3, query);
    }
    const status = await read("/api/status");
    assert.deepEqual([status.received, status.agents_connected, status.store], [3, 1, null]);

    const args = ["access", "add", "new-team", "--role", "read", "--app", "new"];
    const newcomer = { token: (await collector.cli(args)).stdout.trim() };
    const { notes } = (await httpRequest(`${url}/api/routes`, newcomer)).json;
    assert.equal(notes.at(-1), "No request has been recorded yet.");

    const unknownId = randomBytes(16).toString("hex");
    for (const line of ["GET /api/flame", "POST /api/pin", "POST /api/unpin", "POST /api/delete"]) {
      const route = table.find(({ name }) => name === line);
      const answer = async (id) => {
        const { status, text } = await ask(route, `id=${id}`, { token: tokens["full-shop"] });
        return [status, text.replace(id, "ID")];
      };
      assert.deepEqual(await answer(otherId), await answer(unknownId), line);
      assert.equal((await answer(otherId))[0], 404);
    }
    await post("/api/resume");
  });

  await t.test("a token for one app steers only that app's agents", async () => {
    const post = (path) => httpRequest(url + path, { method: "POST", token: tokens["full-shop"] });
    for (const action of ["trace", "pause", "resume"]) {
      assert.equal((await post(`/api/${action}?app=hiddenapp`)).status, 403);
      for (const query of ["", "app=*", "app=shopapp&app=hiddenapp"]) {
        assert.equal((await post(`/api/${action}?${query}`)).json.agents, 1, `${action} ${query}`);
      }
      assert.equal((await post(`/api/${action}?release=hiddenrelease`)).json.agents, 0);
    }
  });

  await t.test("every route, with each token and sign-in, and with none", async () => {
    const signedIn = (text) => async () => ({
      headers: (await followLink(`${url}/?token=${text}`)).credentials,
    });
    const callers = [
      ["full", { token }],
      ["read", { token: env.FLEETPROF_READ_TOKEN }],
      ["ingest", { token: env.FLEETPROF_INGEST_TOKEN }],
      ["full", signedIn(token)],
      ["read", signedIn(env.FLEETPROF_READ_TOKEN)],
      ["trace-shop", signedIn(tokens["trace-shop"])],
      ...Object.entries(tokens).map(([name, token]) => [name, { token }]),
      ["nobody", {}],
      ["nobody", { token: `${token}x` }],
      ["nobody", { token: `${tokens.full.slice(0, -1)}x` }],
      ["nobody", { token: env.FLEETPROF_SECRET }],
      ["nobody", { headers: { authorization: "Bearer " } }],
      ["nobody", { headers: { cookie: (await followLink(collector.loginUrl)).cookie } }],
    ];
    for (const [name, given] of callers) {
      const [role, app] = name.split("-");
      for (const route of table.filter(({ skip }) => !skip)) {
        const credentials = typeof given === "function" ? await given() : given;
        const response = await ask(route, route.query, credentials);
        const isAllowed = route.roles.includes(role) && !(app && route.allApps);
        const expected = isAllowed ? (route.status ?? 200) : role === "nobody" ? 401 : 403;
        assert.equal(response.status, expected, `${route.name} as ${name}: ${response.text}`);
        if (!isAllowed) assert.deepEqual(Object.keys(response.json), ["error"]);
      }
    }
  });

  await t.test("every route that changed something is in the log", async () => {
    const { changes } = await collector.api("/api/changes", { limit: 1000 });
    const logged = new Set(changes.map(({ action }) => action));
    for (const { name, method, role, status } of table) {
      if (method !== "GET" && role !== null && !status) assert.ok(logged.has(name), name);
    }
  });
});
