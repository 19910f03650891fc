// The operator's commands, against a real collector and real php-fpm.

import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  fleetprof,
  fleetprofPath,
  freePort,
  JIT,
  phpArgs,
  phpBuild,
  start,
  startCollector,
  startFpm,
  tempDir,
  tempFile,
  until,
} from "../support/index.js";

const SECRET = "shared by the collector and its agents";

async function startSite(t, { udp = false } = {}) {
  const collector = await startCollector(t, { udp, env: { FLEETPROF_SECRET: SECRET } });
  const fpm = await startFpm(t, {
    ini: {
      "profiler.collector": udp ? collector.udpAddress : collector.address,
      "profiler.secret": SECRET,
      "profiler.app": "shop",
    },
  });
  const script = tempFile(
    "index.php",
    "<?php $page = '/cart'; echo profiler_id() ?? 'not recorded';",
  );
  const visit = (uri, headers) => fpm.request(script, { uri, headers });
  await visit("/");
  await collector.profiles(1);
  return { collector, visit };
}

test("token signs a trigger that holds for its path", async (t) => {
  const { collector, visit } = await startSite(t);
  const { stdout } = await collector.cli(["token", "--path", "/cart*"]);
  const headers = { "X-Fleetprof-Trace": stdout.trim() };
  assert.equal((await visit("/other", headers)).headers["x-fleetprof-id"], undefined);
  const id = (await visit("/cart/add", headers)).headers["x-fleetprof-id"];
  assert.equal((await collector.profiles(1, { id }))[0].kind, "trace");

  const { expires } = JSON.parse((await collector.cli(["token", "--ttl", "2h", "--json"])).stdout);
  assert.ok(Math.abs(Date.parse(expires) - Date.now() - 7_200_000) < 120_000);
});

test("trace --wait prints the traces that it ordered", async (t) => {
  const { collector, visit } = await startSite(t);
  const args = ["trace", "--next", "2", "--path", "/cart", "--wait", "app=shop"];
  const env = { FLEETPROF_SERVER: collector.url, FLEETPROF_TOKEN: collector.token };
  const child = start(t, fleetprofPath, args, { env });
  await until(async () => (await visit("/")) && (await visit("/cart")) && !child.running);
  assert.equal((await child.exited).status, 0, child.stderr);
  const order = child.stderr.match(/order=(\w+)/)[1];
  const traces = await collector.profiles(2, { order });
  assert.deepEqual(child.stdout.match(/^\w{32}/gm).sort(), traces.map(({ id }) => id).sort());
  assert.ok(traces.every((row) => row.route === "/cart" && row.order === order));

  const idle = await collector.cli(["trace", "--wait", "--ttl", "1s"], { check: false });
  assert.equal(idle.status, 1);
  assert.match(idle.stderr, /expired with 0 of 1 profiles/);
});

test("pause stops the matching agents, and resume starts them again", async (t) => {
  const { collector, visit } = await startSite(t);
  const records = async () => (await visit("/")).body !== "not recorded";
  assert.equal((await collector.cli(["pause", "app=blog"])).stdout, "Paused 0 agents.\n");
  assert.ok(await records());
  assert.equal((await collector.cli(["pause", "app=shop"])).stdout, "Paused 1 agent.\n");
  await until(async () => !(await records()));
  assert.equal((await collector.cli(["resume"])).stdout, "Resumed 1 agent.\n");
  await until(records);
});

test("agents on UDP can't be reached, and the commands say so", async (t) => {
  const { collector } = await startSite(t, { udp: true });
  for (const command of ["trace", "pause"]) {
    const { status, stderr } = await collector.cli([command], { check: false });
    assert.equal(status, 1);
    assert.match(stderr, /1 matching agent is on UDP/);
  }
});

test("a client says what is wrong with the server or the token", async (t) => {
  const collector = await startCollector(t, { env: { FLEETPROF_READ_TOKEN: "reader" } });
  const failure = async (env) => (await collector.cli(["pause"], { env, check: false })).stderr;
  assert.match(await failure({ FLEETPROF_TOKEN: "wrong" }), /does not know this token/);
  assert.match(
    await failure({ FLEETPROF_TOKEN: "", FLEETPROF_READ_TOKEN: "reader" }),
    /has the role read/,
  );
  const nobody = await failure({
    FLEETPROF_SERVER: `http://me:hush@127.0.0.1:${await freePort()}`,
  });
  assert.match(nobody, /cannot reach http:\/\/127.0.0.1:\d+:/);
  assert.doesNotMatch(nobody, /hush/);
});

test("backup copies a live store whole, and overwrites nothing", async (t) => {
  const { collector, visit } = await startSite(t);
  const copy = join(tempDir(), "copy.db");
  let visits = 1;
  let busy = true;
  const backup = fleetprof(["backup", "--db", collector.db, copy]).finally(() => {
    busy = false;
  });
  for (; busy; visits++) await visit("/");
  await backup;
  assert.equal(statSync(copy).mode & 0o077, 0);

  const bytes = readFileSync(copy);
  const again = await fleetprof(["backup", "--db", collector.db, copy], { check: false });
  assert.equal(again.status, 1);
  assert.deepEqual(readFileSync(copy), bytes);
  const missing = await fleetprof(["backup", "--db", `${copy}.no`, `${copy}.2`], { check: false });
  assert.match(missing.stderr, /copy.db.no/);

  const restored = await startCollector(t, { db: copy });
  const [{ requests }] = (await restored.api("/api/routes")).routes;
  assert.ok(requests >= 1 && requests <= visits);
});

test("doctor finds each reason for having no data", async (t) => {
  const [collector, other] = await Promise.all([startCollector(t), startCollector(t)]);
  const doctor = async (options, flags = [], env = {}, binary = phpBuild().cli) => {
    // Each run is judged on its own settings, not excused by the last one's agent.
    await until(async () => (await collector.api("/api/status")).agents_connected === 0);
    return collector.cli(["doctor", ...flags, binary, ...phpArgs(options)], { check: false, env });
  };
  const sendingTo = (address, more) => ({ ini: { "profiler.collector": address, ...more } });
  const right = sendingTo(collector.address);

  const healthy = await doctor(right, ["--timeout", "60s"]);
  assert.equal(healthy.status, 0, healthy.stdout);
  assert.match(healthy.stdout, /ok +A request sent to unix:.* arrived/);
  assert.doesNotMatch(healthy.stdout, /opcache.jit/);
  const jit = await doctor(sendingTo(collector.address, JIT), ["--timeout", "60s"]);
  assert.doesNotMatch(jit.stdout, /no traces|when not traced/);
  const off = await doctor(sendingTo(collector.address, { "profiler.tracing": 0 }), [
    "--timeout",
    "60s",
  ]);
  assert.match(off.stdout, /note .*samples but no traces: profiler\.tracing is off/);

  const nobody = { FLEETPROF_SERVER: `127.0.0.1:${await freePort()}` };
  const problems = [
    [() => doctor({ profiler: false }), `Put extension=${phpBuild().profiler}`],
    [
      () => doctor({ profiler: false, extensions: ["/no/profiler.so"] }),
      `Unable to load.*write extension=${phpBuild().profiler}`,
    ],
    [() => doctor({ extensions: [phpBuild().profiler.replace("/agent/", "/agent/./")] }), /twice/],
    [() => doctor({}), `Add profiler.collector=${collector.address}`],
    [() => doctor(sendingTo("localhost:7410")), /profiler.collector is ignored: it must be unix:/],
    [
      () => doctor(sendingTo("unix:///no/agent.sock")),
      `set profiler.collector=${collector.address}`,
    ],
    [() => doctor(sendingTo(other.address), ["--timeout", "300ms"]), /did not reach/],
    [() => doctor(right, ["--user", "nobody"]), /nobody can't reach the socket: \S+ has mode 700/],
    [() => doctor(right, [], {}, phpBuild().fpm), /www-data can't reach the socket/],
    [() => doctor(right, [], {}, "/no/php"), /cannot run \/no\/php/],
    [() => doctor(right, [], nobody), /cannot reach.*fleetprof serve/],
    [() => doctor(right, [], { FLEETPROF_TOKEN: "wrong" }), /does not know this token/],
    [
      () => collector.cli(["pause"]).then(() => doctor(right, ["--timeout", "0"])),
      /fleetprof resume/,
    ],
  ];
  for (const [examine, advice] of problems) {
    const { status, stdout } = await examine();
    assert.match(stdout, new RegExp(`PROBLEM .*${advice.source ?? advice}`));
    assert.equal(status, 1);
  }
});
