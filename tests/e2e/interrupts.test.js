// Our interrupts must be invisible to a script, and those of others must never be lost.

import assert from "node:assert/strict";
import { test } from "node:test";
import { deliveryStats, JIT, peer, php, startCollector } from "../support/index.js";

const PRELUDE = `<?php
  function spin() { for ($end = hrtime(true) + 30e6; hrtime(true) < $end;); }
  function send($signal = SIGUSR1) { posix_kill(getmypid(), $signal); }
  pcntl_signal(SIGUSR1, fn () => print("usr1 "));
  pcntl_signal(SIGUSR2, fn () => print("usr2 "));`;

const SCRIPTS = {
  "a handler waits for pcntl_signal_dispatch()": [
    `send(); spin(); echo "committed "; pcntl_signal_dispatch();`,
    "committed usr1 ",
  ],
  "a section with async signals off is not entered": [
    `pcntl_async_signals(true); send();
     pcntl_async_signals(false); send(); spin(); echo "committed ";
     pcntl_signal_dispatch();`,
    "usr1 committed usr1 ",
  ],
  "switching async signals on leaves a queued signal until the next one": [
    `send(); pcntl_async_signals(true); spin(); echo "committed "; send(SIGUSR2); echo "end";`,
    "committed usr1 usr2 end",
  ],
  "an async signal runs at once after a dispatch of older ones": [
    `send(); pcntl_async_signals(true); pcntl_signal_dispatch(); send(); echo "end";`,
    "usr1 usr1 end",
  ],
  "a signal that came just before async signals went off still runs": [
    `pcntl_async_signals(true);
     $calls = new ArrayIterator([['posix_kill', [getmypid(), SIGUSR1]], ['pcntl_async_signals', [false]]]);
     array_map('call_user_func_array', ...array_map(null, ...$calls)); echo "end";`,
    "usr1 end",
  ],
  "a child does not run its parent's queued signal": [
    `send();
     if (pcntl_fork() === 0) { spin(); exit("child "); }
     pcntl_wait($status); pcntl_signal_dispatch();`,
    "child usr1 ",
  ],
  "a handler that is sampled is not entered again": [
    `pcntl_signal(SIGUSR1, function () { send(SIGUSR2); spin(); echo "first "; });
     pcntl_async_signals(true); send(); echo "end";`,
    null,
  ],
  "none of 20,000 async signals is late": [
    `pcntl_async_signals(true);
     pcntl_signal(SIGUSR1, function () use (&$ran) { $ran++; });
     for ($ran = $sent = 0; $sent < 20000 && $ran === $sent; $sent++) send();
     echo $ran;`,
    "20000",
  ],
};

for (const [name, [code, expected]] of Object.entries(SCRIPTS)) {
  test(name, async (t) => {
    const collector = await startCollector(t);
    const sampling = { "profiler.collector": collector.address, "profiler.sample_ms": 0.1 };
    const bare = (await php(PRELUDE + code, { profiler: false })).stdout;
    assert.equal(bare, expected ?? bare);
    for (const ini of [{}, sampling, { ...sampling, ...JIT }]) {
      assert.equal((await php(PRELUDE + code, { ini })).stdout, bare);
    }
    await deliveryStats(collector, ({ received }) => received >= 2);
  });
}

test("with a signal queued, Excimer's timer and the time limit still interrupt", async (t) => {
  const collector = await startCollector(t);
  const { stdout } = await php(
    `${PRELUDE} send();
     $timer = new ExcimerTimer; $timer->setInterval(0.02);
     $timer->setCallback(function () use (&$fired) { spin(); $fired = true; });
     for ($timer->start(); !$fired;);
     echo "timer ";
     register_shutdown_function('pcntl_signal_dispatch');
     for (set_time_limit(1);;);`,
    {
      extensions: [await peer("excimer")],
      ini: { "profiler.collector": collector.address, "profiler.sample_ms": 0.1 },
      check: false,
    },
  );
  assert.match(stdout, /^timer \nFatal error: Maximum execution time.*\nusr1 $/);
});

test("a script can enter new namespaces, which no process with threads can", async (t) => {
  const collector = await startCollector(t);
  const ini = { "profiler.collector": collector.address };
  for (const flags of ["CLONE_NEWUSER", "CLONE_NEWUSER | CLONE_NEWPID"]) {
    const script = `<?php var_export(@pcntl_unshare(${flags})); usleep(30000);`;
    const bare = await php(script, { profiler: false });
    assert.equal((await php(script, { ini })).stdout, bare.stdout);
  }
  await deliveryStats(collector, ({ received }) => received === 2);
});
