// The answers of the routes that are not analysis reports, and what bad input gets.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { gunzipSync } from "node:zlib";
import { fixture, httpRequest, php, run, Scope, startCollector, until } from "../support/index.js";

const scope = new Scope();
let collector;

const ask = (path, options) =>
  httpRequest(collector.url + path, { token: collector.token, ...options });
const post = (path, body) => ask(path, { method: "POST", body });

before(async () => {
  collector = await startCollector(scope, { args: ["--public-url", "http://example.com"] });
  const script = `<?php
    foreach ([['/cart', 30000], ['/cart', 30000], ['<b>"é & ;', 1000]] as [$route, $us]) {
      profiler_begin($route);
      usleep($us);
      profiler_end();
    }`;
  for (const release of ["v1", "v2"]) {
    await php(script, {
      ini: {
        "profiler.collector": collector.address,
        "profiler.app": "shop",
        "profiler.release": release,
        "profiler.labels": "region=eu",
        "profiler.sample_ms": 1,
      },
    });
  }
  await collector.profiles(6, { q: 'route=/cart route="<b>*"' });
});
after(() => scope.close());

test("profiles are listed newest first or by a column, in pages", async () => {
  const { profiles, more } = await collector.api("/api/profiles", { route: "/cart" });
  assert.equal(more, false);
  assert.deepEqual(
    profiles.map(({ labels }) => labels.release),
    ["v2", "v2", "v1", "v1"],
  );
  for (const row of profiles) {
    assert.match(row.id, /^[0-9a-f]{32}$/);
    assert.ok(Math.abs(Date.parse(row.time) - Date.now()) < 600_000);
    assert.ok(row.wall_us >= 30_000 && row.cpu_us < row.wall_us && row.peak_bytes > 0);
    assert.deepEqual(
      [row.kind, row.route, row.status, row.failed],
      ["sample", "/cart", null, false],
    );
  }
  const paged = [];
  for (let offset = 0; offset !== null; ) {
    const page = await collector.api("/api/profiles", {
      route: "/cart",
      sort: "wall",
      limit: 3,
      offset,
    });
    paged.push(...page.profiles.map((row) => row.wall_us));
    offset = page.next_offset;
  }
  assert.deepEqual(
    paged,
    profiles.map((row) => row.wall_us).sort((a, b) => b - a),
  );
});

test("routes, labels, the series and the histogram agree", async () => {
  const { routes } = await collector.api("/api/routes", { app: "shop" });
  const counts = Object.fromEntries(routes.map((row) => [row.route, row.requests]));
  assert.deepEqual([counts["/cart"], counts['<b>"é & ;']], [4, 2]);
  const cart = routes.find((row) => row.route === "/cart");
  assert.ok(cart.p50_us >= 29_000 && cart.p50_us <= cart.p99_us && cart.p99_us <= cart.max_us);

  const query = { route: "/cart" };
  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const { labels } = await collector.api("/api/labels", query);
  const pairs = (key) => labels[key].map((row) => [row.value, row.requests]).sort();
  assert.deepEqual(pairs("release"), [
    ["v1", 2],
    ["v2", 2],
  ]);
  assert.deepEqual(pairs("region"), [["eu", 4]]);
  assert.deepEqual(Object.keys((await collector.api("/api/labels?key=app")).labels), ["app"]);

  const series = await collector.api("/api/series", query);
  assert.equal(sum(series.requests), 4);
  assert.equal(series.time[1] - series.time[0], series.step_s);
  assert.equal(series.p50_us[series.requests.indexOf(0)], null);
  assert.deepEqual(
    series.releases.map((row) => row.release),
    ["v1", "v2"],
  );

  const histogram = await collector.api("/api/histogram", query);
  assert.equal(sum(histogram.counts), 4);
  assert.equal(histogram.edges_us.length, histogram.counts.length + 1);
  assert.ok(
    histogram.edges_us.at(-1) >= cart.max_us - 0.1 &&
      histogram.edges_us.at(-2) <= cart.max_us + 0.1,
  );
});

test("a diff takes its selections as text or as query strings", async () => {
  for (const joint of [" ", "&"]) {
    const diff = await collector.api("/api/diff", {
      before: `release=v1${joint}route=/cart`,
      after: `release=v2${joint}route=/cart`,
    });
    assert.deepEqual([diff.empty, diff.before.requests, diff.after.requests], [false, 2, 2]);
  }
  const diff = await collector.api("/api/diff", { before: "release=v1", after: "release=v3" });
  assert.deepEqual([diff.empty, diff.functions], [true, []]);
  assert.match(diff.notes.join(), /After: .*v2/);
});

test("an empty selection says so, and what does have data", async () => {
  for (const name of [
    "profiles",
    "routes",
    "labels",
    "series",
    "histogram",
    "flame",
    "functions",
    "spans",
  ]) {
    const answer = await ask(`/api/${name}?app=shoop`);
    assert.equal(answer.json.empty, true, name);
    assert.match(answer.json.notes.join(), /shop/, name);
    assert.equal(answer.text.split('"empty"').length, 2, name);
  }
  const download = await ask("/api/export/callgrind?app=shoop");
  assert.equal(download.status, 404);
  assert.match(download.json.error, /shop/);
});

test("a band of latencies is answered exactly while the journal has its requests", async () => {
  const answer = await collector.api("/api/functions", { route: "/cart", min_ms: 20 });
  assert.deepEqual([answer.requests, answer.estimate, answer.unanswerable], [4, null, false]);
  const download = await ask("/api/export/callgrind?route=/cart&min_ms=20");
  assert.match(download.headers["content-disposition"], /^attachment; filename="[\w.]+"$/);
});

test("an import can be repeated, read back and pinned", async () => {
  const upload = () => post("/api/import?name=a.folded&sample_ms=2", "main;work 3\r\n");
  const { ids } = (await upload()).json;
  assert.deepEqual((await upload()).json.ids, ids);
  const [id] = ids;
  const { functions } = await collector.api("/api/functions", { id });
  assert.equal(functions.find((row) => row.name === "work").self_us, 6000);
  const pinned = async () => (await collector.api("/api/profiles", { id })).profiles[0].pinned;
  assert.deepEqual((await post(`/api/pin?id=${id}`)).json, { id, pinned: true });
  assert.equal(await pinned(), true);
  await post(`/api/unpin?id=${id}`);
  assert.equal(await pinned(), false);
});

test("bad input gets an error that names the cause, and changes nothing", async () => {
  const unknown = "0123456789abcdef".repeat(2);
  const cases = [
    ["GET /api/routes?from=yesterday", 400, /from/],
    ["GET /api/routes?app", 400, /"app" needs =/],
    ["GET /api/routes?app=a%00b", 400, /control characters/],
    ["GET /api/routes?%ff=1", 400, /\\xff.*UTF-8/i],
    ["GET /api/routes?q=app%3D%22open", 400, /quote/],
    [`GET /api/routes?${"a=b&".repeat(200)}`, 413, /at most 128 parameters/],
    ["GET /api/profiles?sort=colour", 400, /sort must be/],
    ["GET /api/profiles?limit=-1", 400, /limit must be/],
    ["GET /api/profiles?offset=99999999999999999999", 400, /offset must be/],
    ["GET /api/series?steps=1e9", 400, /steps must be/],
    ["GET /api/flame?metric=colour", 400, /metric/],
    ["GET /api/flame?id=xyz", 400, /id/],
    [`GET /api/flame?id=${unknown}`, 404, /kept/],
    ["GET /api/diff?before=app%3Dshop", 400, /two selections/],
    ["GET /api/export/gif", 404, /callgrind/],
    ["GET /api/nothing", 404, /nothing at/],
    ["PUT /api/ingest", 405, /takes POST/],
    [
      "POST /api/ingest",
      400,
      /not in the fprof format/,
      "this is no batch, however long it goes on",
    ],
    ["POST /api/import", 400, /^upload:2: /, "a;b 1\nno count here\n"],
    ["POST /api/import", 400, /^upload is not a profile in /, "no count here\n"],
    ["POST /api/import?sample_ms=fast", 400, /sample_ms/, "a 1\n"],
    [
      "POST /api/import?sample_ms=1000",
      413,
      /values of wall add up to too much/,
      "a 10000000000\n",
    ],
    ["POST /api/pin?id=12", 400, /32 hex digits/],
    [`POST /api/pin?id=${unknown}`, 404, /kept/],
    ["POST /api/trace?next=0", 400, /next must be/],
    ["POST /api/trace?ttl=10", 400, /duration such as/],
    ["POST /api/trace?path=https://example.com/", 400, /no host or query/],
    ["POST /api/token", 400, /FLEETPROF_SECRET/],
    ["POST /api/token?route=/cart", 400, /takes ttl and path/],
    ["POST /api/token", 400, /query string/, "path=/cart"],
    ["POST /api/pause?kind=trace", 400, /labels/],
    ["POST /api/pause?to=2099-01-01", 400, /labels/],
    ["POST /api/pause", 400, /query string/, "app=shop"],
    [`POST /api/pause?id=${unknown}`, 400, /labels/],
    ["POST /api/pause?group=a", 400, /option of reports/],
  ];
  for (const [line, status, message, body] of cases) {
    const [method, path] = line.split(" ");
    const response = await ask(path, { method, body });
    assert.equal(response.status, status, `${line}: ${response.text}`);
    assert.match(response.json.error, message, line);
  }
  const { orders, pauses } = await collector.api("/api/status");
  assert.deepEqual([orders, pauses], [[], []]);
  assert.equal((await collector.api("/api/flame", { route: "/cart" })).requests, 4);
});

test("large answers are compressed for clients that ask", async () => {
  const fetchAs = (coding) => ask("/app.js", { headers: { "accept-encoding": coding } });
  const [plain, gzip, zstd] = await Promise.all(["gzip;q=0", "gzip", "gzip, zstd"].map(fetchAs));
  assert.equal(plain.headers["content-encoding"], undefined);
  assert.deepEqual(gunzipSync(gzip.bytes), plain.bytes);
  assert.equal(zstd.headers["content-encoding"], "zstd");
  const unpacked = await run("curl", ["--silent", "--compressed", `${collector.url}/app.js`]);
  assert.deepEqual(unpacked.bytes, plain.bytes);
});

test("promtool accepts /metrics, which has the figures of /api/status", async () => {
  const status = await until(async () => {
    const answer = await collector.api("/api/status");
    return answer.agents_connected === 0 && answer;
  });
  assert.equal(status.socket, collector.address);
  assert.ok(status.received >= 6 && status.store.bytes > 0);
  assert.equal(status.store.max_bytes, 10 * 2 ** 30);
  const { text } = await ask("/metrics");
  assert.ok(text.includes(`\nfleetprof_requests_received_total ${status.received}\n`));
  assert.match(text, /^fleetprof_store_failing 0$/m);
  assert.match(text, /^fleetprof_http_responses_total\{code="200"\} \d+$/m);
  await run(join(await fixture("prometheus"), "promtool"), ["check", "metrics"], { input: text });
});
