// A worker, and a collector that is there, away, frozen or killed.

import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import {
  closeSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  readSync,
  writeFileSync,
} from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import {
  counted,
  deliveryStats,
  fleetprof,
  freePort,
  php,
  phpArgs,
  phpBuild,
  processFigure,
  recordTraffic,
  run,
  sleep,
  startCgi,
  startCollector,
  tempDir,
  tempFile,
  until,
  visit,
} from "../support/index.js";

const page = tempFile("page.php", "<?php echo 'ok';");

/** A trace of 130,000 call paths. */
const bushy = tempFile(
  "bushy.php",
  `<?php
  function left($depth) { if ($depth > 0) { left($depth - 1); right($depth - 1); } }
  function right($depth) { if ($depth > 0) { left($depth - 1); right($depth - 1); } }
  left(16);`,
);

const sendingTo = (address, more = {}) => ({ ini: { "profiler.collector": address, ...more } });

async function sendBytes(collector, bytes) {
  const stream = connect(collector.socket).on("error", () => {});
  await new Promise((resolve) => stream.end(bytes).resume().on("close", resolve));
}

/** Whether the helper has taken that many requests from the outbox, and is idle again. */
function hasSentEverything(pid, requests) {
  const folder = `/proc/${pid}`;
  const outbox = readdirSync(`${folder}/fd`)
    .map((fd) => `${folder}/fd/${fd}`)
    .find((path) => readlinkSync(path).includes("fleetprof-outbox"));
  // The start of struct fp_shared_outbox. Each half counts the requests that were taken before it.
  const words = new BigUint64Array(14);
  const file = openSync(outbox);
  readSync(file, words, { position: 0 });
  closeSync(file);
  const isAsleep = (thread) => /\) S /.test(readFileSync(`${folder}/task/${thread}/stat`, "utf8"));
  return (
    [words[4], words[10]].includes(BigInt(requests)) &&
    readdirSync(`${folder}/task`).every(isAsleep)
  );
}

test("a short script delivers its profile as it exits, and says goodbye", async (t) => {
  const collector = await startCollector(t, { udp: true });
  await php(page, sendingTo(collector.address));
  await php(page, sendingTo(collector.udpAddress));
  const { agents, rejected, dropped } = await deliveryStats(
    collector,
    ({ received }) => received === 2,
  );
  assert.deepEqual(agents.map(({ transport, state }) => `${transport} ${state}`).sort(), [
    "udp finished",
    "unix finished",
  ]);
  assert.deepEqual([rejected, dropped, await counted(collector)], [0, 0, 2]);
});

test("a large trace arrives, and the worker gives its pages back", async (t) => {
  const collector = await startCollector(t);
  const worker = await startCgi(t, sendingTo(collector.address, { "profiler.enabled": 1 }));
  await visit(worker, page, 1);
  const sharedKb = processFigure(worker.pid, "RssShmem");
  await visit(worker, bushy, 1);
  await deliveryStats(collector, ({ received }) => received === 2);
  const { functions } = await collector.api("/api/functions", { kind: "trace" });
  assert.equal(functions.find(({ name }) => name === "left").calls, 2 ** 16);
  await until(() => processFigure(worker.pid, "RssShmem") - sharedKb < 100);
});

test("an idle worker's helper thread sleeps, with every signal blocked", async (t) => {
  const collector = await startCollector(t);
  const worker = await startCgi(t, sendingTo(collector.address));
  await visit(worker, page, 3);
  await deliveryStats(collector, ({ received }) => received === 3);
  const helpers = readdirSync(`/proc/${worker.pid}/task`).filter((id) => Number(id) !== worker.pid);
  assert.equal(helpers.length, 1);
  assert.match(
    readFileSync(`/proc/${helpers[0]}/status`, "utf8"),
    /^SigBlk:\s+ffffff\w\w7ffbfeff/m,
  );
  await until(async () => {
    const before = processFigure(helpers[0], "voluntary_ctxt_switches");
    await sleep(1500);
    return processFigure(helpers[0], "voluntary_ctxt_switches") === before;
  });
});

test("requests wait in the worker while the collector is down or restarts", async (t) => {
  const collector = await startCollector(t);
  await collector.stop();
  const worker = await startCgi(t, sendingTo(collector.address));
  await visit(worker, page, 5);
  await collector.start();
  await deliveryStats(collector, ({ received }) => received === 5);

  const traffic = visit(worker, page, 500);
  await collector.stop();
  await collector.start();
  await traffic;
  const status = await deliveryStats(collector, ({ sent }) => sent === 505);
  assert.deepEqual([status.received, status.agents.length, status.agents_lost], [505, 1, 0]);
  assert.equal(await counted(collector), 505);
});

test("what a killed collector had not stored is counted as lost in transit", async (t) => {
  const collector = await startCollector(t);
  const worker = await startCgi(t, sendingTo(collector.address));
  await visit(worker, page, 5);
  await deliveryStats(collector, ({ received }) => received === 5);
  collector.child.kill("SIGSTOP");
  await visit(worker, page, 7);
  await until(() => hasSentEverything(worker.pid, 12));
  await collector.stop("SIGKILL");
  await collector.start();
  const status = await deliveryStats(collector, ({ sent }) => sent === 12);
  assert.deepEqual(
    [status.received, status.dropped, status.dropped_by_cause.in_transit],
    [5, 7, 7],
  );
  assert.equal(await counted(collector), 5);
});

test("a frozen collector holds up no request and no exit, and drops are counted", async (t) => {
  const collector = await startCollector(t);
  const options = sendingTo(collector.address);
  const worker = await startCgi(t, options);
  // Their random labels alone are 3 MB, however well the rest compresses.
  const jobs = tempFile(
    "jobs.php",
    `<?php for ($i = 0; $i < 30000; $i++) {
      profiler_begin("job");
      profiler_label("noise", bin2hex(random_bytes(100)));
      profiler_end();
    }`,
  );
  collector.child.kill("SIGSTOP");
  await visit(worker, jobs, 1);
  const script = await php(jobs, options);
  assert.equal(script.stdout + script.stderr, "");
  collector.child.kill("SIGCONT");
  const mine = ({ agents }) => agents.find(({ pid }) => pid === worker.pid);
  const agent = mine(await deliveryStats(collector, (status) => mine(status).sent >= 30_000));
  assert.ok(agent.dropped > 0 && agent.received > 0);
  assert.equal(agent.dropped, agent.dropped_by_cause.outbox_full);
});

const sharedOutboxes = ({ child }) =>
  readdirSync(`/proc/${child.pid}/fd`).filter((fd) =>
    readlinkSync(`/proc/${child.pid}/fd/${fd}`).includes("fleetprof-outbox"),
  ).length;

test("a worker that is killed loses nothing: its last requests are saved", async (t) => {
  const collector = await startCollector(t);
  const worker = await startCgi(t, sendingTo(collector.address));
  await visit(worker, page, 1);
  await until(() => sharedOutboxes(collector) === 1);
  await visit(worker, page, 6);
  await assert.rejects(worker.request(tempFile("die.php", "<?php posix_kill(getmypid(), 9);")));
  const { agents, received } = await deliveryStats(
    collector,
    (status) => status.agents_connected === 0,
  );
  assert.deepEqual([agents[0].pid, agents[0].state], [worker.pid, "finished"]);
  assert.deepEqual([received, await counted(collector)], [8, 8]);
  await until(() => sharedOutboxes(collector) === 0);
});

test("a limit on the size of files is no reason to die", async (t) => {
  const collector = await startCollector(t);
  const command = [phpBuild().cli, ...phpArgs(sendingTo(collector.address)), page];
  assert.equal((await run("prlimit", ["--fsize=4096", ...command])).stdout, "ok");
  await deliveryStats(collector, ({ received }) => received === 1);
});

test("a collector that can't be found or reached changes nothing", async () => {
  // An empty label is not a valid name, so the resolver asks no server about it.
  const nowhere = ["udp://no..name:7411", `udp://127.0.0.1:${await freePort()}`];
  for (const address of [...nowhere, `unix://${tempDir()}/none.sock`, `unix://${page}`]) {
    const { stdout, stderr } = await php("<?php usleep(20000); echo 'ok';", sendingTo(address));
    assert.deepEqual([stdout, stderr], ["ok", ""], address);
  }
});

test("a script that restores SIGPIPE outlives its collector", async (t) => {
  const collector = await startCollector(t);
  const script = `<?php
    pcntl_signal(SIGPIPE, SIG_DFL);
    usleep(100000);
    posix_kill(${collector.child.pid}, SIGKILL);
    for ($i = 0; $i < 3000; $i++) { profiler_begin("job"); profiler_end(); }
    echo "ok";`;
  assert.equal((await php(script, sendingTo(collector.address))).stdout, "ok");
});

test("each child of a fork sends only its own work", async (t) => {
  const collector = await startCollector(t);
  const script = `<?php
    function job($name) { profiler_begin($name); profiler_end(); }
    for ($i = 0; $i < 20; $i++) {
      job("parent");
      if (($child = pcntl_fork()) === 0) { job("child"); exit(7); }
      pcntl_waitpid($child, $status);
      echo pcntl_wexitstatus($status);
    }`;
  assert.equal((await php(script, sendingTo(collector.address))).stdout, "7".repeat(20));
  const finished = ({ agents }) => agents.filter(({ state }) => state === "finished").length;
  const status = await deliveryStats(collector, (each) => finished(each) === 21);
  assert.deepEqual([status.dropped, status.rejected, status.agents_lost], [0, 0, 0]);
  assert.equal(await counted(collector, { route: "parent" }), 20);
  assert.equal(await counted(collector, { route: "child" }), 20);
});

test("a daemon that closes its standard streams finds them free", async (t) => {
  const collector = await startCollector(t);
  const report = join(tempDir(), "report");
  const script = `<?php
    fclose(STDIN); fclose(STDOUT); fclose(STDERR);
    if (($child = pcntl_fork()) > 0) { pcntl_waitpid($child, $status); exit($status === 0 ? 0 : 1); }
    profiler_begin("daemon"); profiler_end();
    do {
      usleep(50000);
      $taken = array_filter([0, 1, 2], fn ($fd) => @readlink("/proc/self/fd/$fd"));
    } while ($taken && ++$tries < 100);
    file_put_contents("${report}", json_encode($taken));`;
  await php(script, sendingTo(collector.address));
  assert.equal(readFileSync(report, "utf8"), "[]");
  await until(async () => (await counted(collector, { route: "daemon" })) === 1);
});

test("bad bytes on the socket are rejected by cause, and repeats count once", async (t) => {
  const collector = await startCollector(t);
  const good = readFileSync(await recordTraffic(page, 3));
  const changed = (at) => good.map((byte, i) => (i === at ? byte ^ 0x40 : byte));
  const hugeSize = changed(11);
  for (const bytes of ["GET / HTTP/1.0", changed(4), changed(14), hugeSize, good.subarray(0, 20)]) {
    await sendBytes(collector, bytes);
  }
  await sendBytes(collector, good);
  await sendBytes(collector, good);
  const status = await deliveryStats(
    collector,
    ({ rejected_by_cause }) => rejected_by_cause.replayed > 0,
  );
  for (const cause of ["not_a_batch", "newer_format", "corrupt", "too_large", "cut_off"]) {
    assert.equal(status.rejected_by_cause[cause], 1, cause);
  }
  assert.deepEqual([status.received, await counted(collector)], [3, 3]);
});

test("sealed UDP hides its contents, needs the secret, and ignores replays", async (t) => {
  const collector = await startCollector(t, {
    udp: true,
    env: { FLEETPROF_SECRET: "s".repeat(32) },
  });
  const tap = createSocket("udp4");
  t.after(() => tap.close());
  await once(tap.bind(0, "127.0.0.1"), "listening");
  const seen = [];
  const pass = (datagram) => tap.send(datagram, collector.udpPort, "127.0.0.1");
  tap.on("message", (datagram) => {
    seen.push(datagram);
    pass(datagram);
  });
  const through = `udp://127.0.0.1:${tap.address().port}`;
  await php(
    page,
    sendingTo(through, { "profiler.secret": "s".repeat(32), "profiler.app": "hush" }),
  );
  await deliveryStats(collector, ({ received }) => received === 1);
  assert.ok(seen.every((datagram) => !datagram.includes("hush")));

  await collector.stop();
  await collector.start();
  pass(seen[0]);
  await php(page, sendingTo(collector.udpAddress));
  await php(page, sendingTo(collector.udpAddress, { "profiler.secret": "t".repeat(32) }));
  const status = await deliveryStats(
    collector,
    (each) => each.rejected_by_cause.wrong_secret === 6,
  );
  assert.deepEqual([status.rejected_by_cause.replayed, await counted(collector)], [1, 1]);
});

test("serve refuses open UDP, and a socket path that is not its own to take", async (t) => {
  const collector = await startCollector(t);
  const serve = (...args) =>
    fleetprof(["serve", "--http", "127.0.0.1:0", ...args], { check: false });
  assert.match((await serve("--udp", "0.0.0.0:0")).stderr, /FLEETPROF_SECRET/);
  assert.match((await serve("--socket", collector.socket)).stderr, /another program is listening/);
  const precious = join(tempDir(), "precious");
  writeFileSync(precious, "kept");
  assert.match((await serve("--socket", precious)).stderr, /not a socket/);
  assert.equal(readFileSync(precious, "utf8"), "kept");
});
