// What deploy/ ships, in a clean Debian root that debootstrap makes. This needs root.

import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  accepts,
  fastcgi,
  freePort,
  httpRequest,
  root,
  run,
  start,
  tempDir,
  until,
  which,
} from "../support/index.js";

const SLOW = { timeoutMs: 1_800_000 };
const PATH = "PATH=/usr/sbin:/usr/bin:/sbin:/bin";
const PAGE = "<?php function render() { usleep(50000); } render('/cart'); echo profiler_id();";

const machine = tempDir();
const inside = (path) => join(machine, path);
const chroot = (words, user = "root") => [
  which("chroot"),
  [`--userspec=${user}`, machine, "env", "-i", PATH, "HOME=/root", ...words],
];
const sh = async (script) => (await run(...chroot(["sh", "-ec", script]), SLOW)).stdout;
const install = (names) =>
  sh(`DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ${names}`);

/** The packages of the `index`th apt-get install in a Dockerfile. */
function packagesOf(dockerfile, index) {
  const text = readFileSync(join(root, "deploy/docker", dockerfile), "utf8").replaceAll("\\\n", "");
  return [...text.matchAll(/--no-install-recommends ([^&\n]*)/g)][index][1];
}

async function bootstrap() {
  const codename = readFileSync("/etc/os-release", "utf8").match(/^VERSION_CODENAME=(.*)/m)[1];
  const filters = ["Component: main", `Codename: ${codename}`];
  const { stdout } = await run("apt-get", ["indextargets", "--format", "$(REPO_URI)", ...filters]);
  const mirror = stdout.split("\n")[0];
  await run(which("debootstrap"), ["--variant=minbase", codename, machine, mirror], SLOW);
  await run("chmod", ["755", machine]);
  writeFileSync(inside("usr/sbin/policy-rc.d"), "#!/bin/sh\nexit 101\n", { mode: 0o755 });
  await sh("apt-get update");
}

/** No init runs in the root, so this does what the unit asks for, less its sandbox. */
async function startUnit(t, port) {
  const unit = readFileSync(inside("lib/systemd/system/fleetprof.service"), "utf8");
  const setting = (name) => unit.match(new RegExp(`^${name}=(.*)$`, "m"))[1];
  const owner = `-o ${setting("User")} -g ${setting("Group")}`;
  await sh(`
    install -d ${owner} -m ${setting("StateDirectoryMode")} /var/lib/${setting("StateDirectory")}
    install -d ${owner} -m ${setting("RuntimeDirectoryMode")} /run/${setting("RuntimeDirectory")}`);
  const words = [
    ...setting("Environment").split(" "),
    `FLEETPROF_HTTP=127.0.0.1:${port}`,
    ...["sh", "-c", `umask ${setting("UMask")}; exec ${setting("ExecStart")}`],
  ];
  const child = start(t, ...chroot(words, `${setting("User")}:${setting("Group")}`));
  await child.ready(() => child.stdout.includes("Open "));
  return child;
}

test("in a clean Debian root", async (t) => {
  assert.equal(process.getuid(), 0, "debootstrap and chroot need root");
  const built = tempDir();
  await run(join(root, "tools/setup"), ["--packages"], SLOW);
  await Promise.all([run(join(root, "deploy/build-packages"), [built], SLOW), bootstrap()]);
  const debs = readdirSync(built).filter((name) => !name.includes("dbgsym"));
  await run("cp", [...debs, inside("root")], { cwd: built });
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const cli = (words) => sh(`FLEETPROF_SERVER=${url} fleetprof ${words}`);

  await t.test("the image's list of libraries is enough for the program", async () => {
    await install(packagesOf("Dockerfile", 0));
    await sh("dpkg-deb --extract /root/fleetprof_*.deb /opt; /opt/usr/bin/fleetprof --version");
  });

  await install("/root/*.deb php-cli php-fpm systemd");
  const service = await startUnit(t, port);
  const token = readFileSync(inside("var/lib/fleetprof/token"), "utf8").trim();
  mkdirSync(inside("srv/shop"));
  writeFileSync(inside("srv/shop/index.php"), PAGE);

  await t.test("the packages profile a request of www-data's, and show it", async (t) => {
    const version = readdirSync(inside("etc/php"))[0];
    const socket = inside(`run/php/php${version}-fpm.sock`);
    mkdirSync(inside("run/php"), { recursive: true });
    const fpm = start(t, ...chroot([`php-fpm${version}`, "--nodaemonize"]));
    await fpm.ready(() => accepts(socket));
    const { body: id } = await fastcgi(socket, "/srv/shop/index.php", { uri: "/cart" });
    assert.match(await until(() => cli(`top ${id}`)), /usleep/);
    const { json } = await httpRequest(`${url}/api/routes`, { token });
    assert.equal(json.routes[0].route, "/cart");
    assert.equal((await httpRequest(`${url}/app.js`)).status, 200);
    assert.match(
      await cli("doctor"),
      /www-data may use the socket[\s\S]*arrived[\s\S]*No problems/,
    );
    assert.match(await cli("backup /root/copy.db"), /Copied \/var\/lib\/fleetprof/);
    assert.match(await cli("run -- php /srv/shop/index.php 2>&1"), /render/);
  });

  await t.test("the unit is valid and hardened, and secrets stay out of sight", async () => {
    const unit = "/lib/systemd/system/fleetprof.service";
    await sh(`systemd-analyze verify --man=no ${unit}`);
    await sh(`systemd-analyze security --offline=true --threshold=20 ${unit}`);
    assert.ok(!(service.stdout + service.stderr).includes(token));
    assert.equal(statSync(inside("etc/default/fleetprof")).mode & 0o777, 0o600);
    await sh("test -s /usr/share/man/man1/fleetprof.1.gz");
    await sh("test -s /usr/share/bash-completion/completions/fleetprof");
  });

  await t.test("so does a phpize build from a clone", async () => {
    await sh("apt-get purge --yes php-profiler; ! php -m | grep profiler");
    await install(`git make php-dev ${packagesOf("php-debian.Dockerfile", 0)}`);
    await run("git", [
      "clone",
      "--quiet",
      "--bare",
      "--no-local",
      root,
      inside("srv/fleetprof.git"),
    ]);
    await sh(`
      git clone --quiet file:///srv/fleetprof.git /root/fleetprof
      cd /root/fleetprof/agent
      phpize && ./configure --enable-profiler && make && make install`);
    const id = await sh("php -c /root/fleetprof/deploy/profiler.ini /srv/shop/index.php");
    assert.match(await until(() => cli(`top ${id}`)), /usleep/);
  });
});
