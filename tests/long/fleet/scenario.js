// Three hosts with php-fpm and a relay each, and a fourth that sends UDP and loses 1% of it.
// Each host is a network namespace, joined by a veth pair to this one, where the collector is.

import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readlinkSync } from "node:fs";
import { join } from "node:path";
import {
  counted,
  deliveryStats,
  fleetprofPath,
  run,
  sleep,
  start,
  startCollector,
  startFpm,
  tempDir,
  tempFile,
  until,
  visit,
  withScope,
} from "../../support/index.js";

const HUB = "198.18.0.1";
const env = { FLEETPROF_INGEST_TOKEN: "ingest-".repeat(5), FLEETPROF_SECRET: "secret-".repeat(5) };
const page = tempFile("page.php", "<?php usleep(500);");
const ip = (line, launcher = ["env"]) =>
  run(launcher[0], [...launcher.slice(1), "ip", ...line.split(" ")]);

async function makeHost(scope, number) {
  const { pid } = start(scope, "unshare", ["--net", "sleep", "infinity"]);
  await until(() => readlinkSync(`/proc/${pid}/ns/net`) !== readlinkSync("/proc/self/ns/net"));
  const launcher = ["nsenter", "--target", String(pid), "--net"];
  const name = `host${number}`;
  await ip(`link add ${name} type veth peer name eth0 netns ${pid}`);
  await ip(`address add 198.18.${number}.1/24 dev ${name}`);
  await ip(`link set ${name} up`);
  await ip(`address add 198.18.${number}.2/24 dev eth0`, launcher);
  await ip("link set eth0 up", launcher);
  await ip("link set lo up", launcher);
  await ip(`route add ${HUB} via 198.18.${number}.1`, launcher);
  return { name, launcher, served: 0, folder: tempDir() };
}

async function startRelay(scope, host, collector) {
  const [command, ...args] = [...host.launcher, fleetprofPath, "serve", "--state", host.folder];
  args.push("--forward", `http://${HUB}:${collector.port}`);
  host.relay = start(scope, command, args, { env });
  await host.relay.ready(() => host.relay.stdout.includes("profiler.collector"));
}

async function startPhp(scope, host, address) {
  const ini = {
    "profiler.collector": address,
    "profiler.secret": env.FLEETPROF_SECRET,
    "profiler.app": host.name,
    "profiler.trace_one_in": 20,
  };
  host.fpm = await startFpm(scope, { ini, workers: 4, launcher: host.launcher });
}

/** Not every kernel has netem, so the lossy link is a forwarder that skips each 100th datagram. */
async function startLossyLink(scope, collector) {
  const link = createSocket("udp4");
  scope.after(() => link.close());
  await once(link.bind(0, HUB), "listening");
  let datagrams = 0;
  link.on("message", (datagram) => {
    if (++datagrams % 100 !== 0) link.send(datagram, collector.udpPort, "127.0.0.1");
  });
  return `udp://${HUB}:${link.address().port}`;
}

await withScope(async (scope) => {
  await ip("link set lo up");
  await ip(`address add ${HUB}/32 dev lo`);
  const collector = await startCollector(scope, { env, udp: true, port: 7410, host: "0.0.0.0" });
  const hosts = await Promise.all([1, 2, 3, 4].map((number) => makeHost(scope, number)));
  const [steady, partitioned, crashing, lossy] = hosts;
  for (const host of [steady, partitioned, crashing]) {
    await startRelay(scope, host, collector);
    await startPhp(scope, host, `unix://${join(host.folder, "agent.sock")}`);
  }
  await startPhp(scope, lossy, await startLossyLink(scope, collector));

  let serving = true;
  const traffic = hosts.map(async (host) => {
    for (; serving; host.served += 4, await sleep(20))
      await visit(host.fpm, page, 4, { atOnce: 4 });
  });
  const faults = [
    () => ip(`link set ${partitioned.name} down`),
    () => crashing.relay.stop("SIGKILL"),
    () => startRelay(scope, crashing, collector),
    () => collector.stop("SIGKILL"),
    () => collector.start(),
    () => crashing.relay.stop("SIGKILL"),
    () => startRelay(scope, crashing, collector),
    () => ip(`link set ${partitioned.name} up`),
    () => collector.stop("SIGKILL"),
    () => collector.start(),
    () => (serving = false),
  ];
  for (const fault of faults) await sleep(2100).then(fault);
  await Promise.all(traffic);

  const served = hosts.reduce((sum, host) => sum + host.served, 0);
  const status = await deliveryStats(
    collector,
    ({ sent, spooled }) => sent === served && spooled === 0,
  );
  assert.equal(status.dropped, status.dropped_by_cause.in_transit);
  for (const host of hosts) {
    const agents = status.agents.filter(({ labels }) => labels.app === host.name);
    const sum = (key) => agents.reduce((total, agent) => total + agent[key], 0);
    assert.equal(sum("sent"), host.served);
    assert.equal(await counted(collector, { app: host.name }), sum("received"));
    // A relay that is killed loses what it had not yet made durable, and says how much.
    if (host !== crashing) assert.equal(sum("dropped") > 0, host === lossy);
    console.log(`${host.name}: served ${host.served}, stored ${sum("received")}`);
  }
});
