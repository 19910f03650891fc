// What the extension takes of its host's descriptors, and how it fares in a chroot.

import assert from "node:assert/strict";
import { test } from "node:test";
import { deliveryStats, php, startCollector, startFpm, tempDir } from "../support/index.js";

const LIST = `<?php
  function descriptors() {
    $links = array_filter(array_map(fn ($path) => @readlink($path), glob('/proc/self/fd/*')));
    // The helper thread reads the state of PHP's thread from there, for a moment.
    $rings = count(preg_grep('~io_uring~', $links));
    // A current libuv has one ring for each loop.
    return count(preg_grep('~^/proc/~', $links, PREG_GREP_INVERT)) - min($rings, 1);
  }`;

test("a worker takes nine descriptors, eight over UDP, in each generation of forks", async (t) => {
  const collector = await startCollector(t, { udp: true });
  const bare = Number((await php(`${LIST} echo descriptors();`, { profiler: false })).stdout);
  // Each generation records, so it opens its own. Any more would have come from its parent.
  const script = `${LIST}
    for ($generation = 0; $generation < 3; $generation++) {
      for ($wait = 0; descriptors() < $argv[1] && $wait < 5000; $wait++) usleep(1000);
      usleep(30000);
      echo descriptors(), ' ';
      if (pcntl_fork() !== 0) exit(pcntl_wait($status) < 0 ? 1 : 0);
    }`;
  for (const [address, ours] of [
    [collector.address, 9],
    [collector.udpAddress, 8],
  ]) {
    const { stdout } = await php(script, {
      ini: { "profiler.collector": address },
      args: [`${bare + ours}`],
    });
    assert.equal(stdout, `${bare + ours} `.repeat(3));
  }
});

test("a script that allows itself no descriptors is still sampled, at no great cost", async (t) => {
  const collector = await startCollector(t);
  const script = `<?php usleep(100000); posix_setrlimit(POSIX_RLIMIT_NOFILE, 0, 0);
    for ($i = 0; $i < 50; $i++) usleep(10000);
    $usage = getrusage();
    echo $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec'] +
      ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;`;
  const { stdout } = await php(script, { ini: { "profiler.collector": collector.address } });
  assert.ok(Number(stdout) < 0.2, `${stdout} s of CPU time`);
  await deliveryStats(collector, ({ received }) => received === 1);
});

test("a chrooted pool says once that it can't see the socket, and can send by UDP", async (t) => {
  const collector = await startCollector(t, { udp: true });
  const chroot = tempDir({ "index.php": "<?php echo 'ok';" });
  const launcher = process.getuid() === 0 ? [] : ["unshare", "--map-root-user"];
  const complaints = async (address) => {
    const ini = { "profiler.collector": address, log_errors: 1 };
    const fpm = await startFpm(t, { ini, pool: { chroot }, launcher });
    const responses = [await fpm.request("/index.php"), await fpm.request("/index.php")];
    assert.deepEqual(
      responses.map(({ body }) => String(body)),
      ["ok", "ok"],
    );
    return responses.filter(({ stderr }) => /this pool is chrooted/.test(stderr)).length;
  };

  assert.equal(await complaints(collector.address), 1);
  assert.equal(await complaints(collector.udpAddress), 0);
  await deliveryStats(collector, ({ received }) => received === 2);
});
