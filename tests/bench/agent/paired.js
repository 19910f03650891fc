// Measures what PHP setups add to a request, against a bare worker in the same moments.
//
// Warm php-cgi workers take turns in a random order, so drift and neighbours hit all alike. The
// PHP thread's cost is the median over rounds of the paired difference in CPU time. Other threads
// work whenever they like, so their CPU time is summed over the run and spread over its requests.
//
// A process's layout in memory shifts its speed a little. So one set of workers is one
// observation, and a figure is the mean of several.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { median, sleep, startCgi, tempFile } from "../../support/index.js";

const TURN_NS = 15e6;
const ROUNDS = 24;

/** Long enough for the helper thread to have connected and sent its first batch. */
const WARM_UP_MS = 700;

const OTHER_THREADS_NS = tempFile(
  "usage.php",
  `<?php
  $usage = getrusage();
  echo ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']) * 1000000000
    + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) * 1000
    - (int) file_get_contents('/proc/thread-self/schedstat');`,
);

class Worker {
  turns = [];
  requests = 0;

  constructor(name, setup, cgi, program) {
    Object.assign(this, { name, setup, cgi, program });
  }

  #threadNs() {
    return Number.parseInt(readFileSync(`/proc/${this.cgi.pid}/schedstat`, "utf8"), 10);
  }

  /** The worker cleans up after it has answered; the kernel's count is whole once it sleeps. */
  async #settle() {
    while (/\) R /.test(readFileSync(`/proc/${this.cgi.pid}/stat`, "utf8"))) await sleep(0);
  }

  /** Serves `count` requests, and returns the means. */
  async turn(count) {
    const threadNs = this.#threadNs();
    const start = performance.now();
    for (let i = 0; i < count; i++) {
      this.response = await this.cgi.request(this.program.script, { uri: this.program.uri });
      assert.equal(this.response.status, 200, this.response.body + this.response.stderr);
    }
    const wallNs = ((performance.now() - start) * 1e6) / count;
    await this.#settle();
    this.requests += count;
    return { cpuNs: (this.#threadNs() - threadNs) / count, wallNs };
  }

  page() {
    return this.response.body.replace(this.program.changing ?? "", "");
  }

  async otherThreadsNs() {
    this.requests++;
    return Number((await this.cgi.request(OTHER_THREADS_NS)).body);
  }

  residentBytes() {
    return readFileSync(`/proc/${this.cgi.pid}/status`, "utf8").match(/VmRSS:\s*(\d+)/)[1] * 1024;
  }
}

function shuffled(items) {
  return items
    .map((item) => [Math.random(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);
}

async function playRound(workers, round, count) {
  for (const worker of shuffled(workers)) {
    if (round % (worker.setup.oneRoundIn ?? 1) !== 0) continue;
    worker.turns[round] = await worker.turn(count);
  }
}

/** Compiles the program in every worker, and returns how many requests make a turn. */
async function warmUp(workers) {
  const [bare] = workers;
  const until = performance.now() + WARM_UP_MS;
  await Promise.all(workers.map((worker) => worker.turn(1)));
  await playRound(workers, 0, 1);
  const count = Math.ceil(TURN_NS / bare.turns[0].cpuNs);
  const { warmUpRounds = 2 } = bare.setup;
  for (let round = 1; round <= warmUpRounds || performance.now() < until; round++) {
    await playRound(workers, round, count);
  }
  for (const worker of workers) {
    assert.equal(worker.page(), bare.page(), `${worker.name} changed the page`);
    worker.turns = [];
  }
  return count;
}

/**
 * Runs one set of workers, which last as long as `scope`. Returns, by name, what each setup adds
 * to a request.
 *   program  its `script`, and optionally its `uri` and a pattern for the `changing` parts of its page
 *   setups   by name, the options of `startCgi`, and optionally `oneRoundIn`. The first is the
 *            baseline, and may have `warmUpRounds`.
 */
export async function measure(scope, program, setups) {
  const workers = await Promise.all(
    Object.entries(setups).map(
      async ([name, setup]) => new Worker(name, setup, await startCgi(scope, setup), program),
    ),
  );
  const [bare] = workers;
  const count = await warmUp(workers);

  // Work that a helper thread has pending is as likely at the start as at the end.
  for (const worker of workers) worker.othersNs = -(await worker.otherThreadsNs());
  for (let round = 0; round < ROUNDS; round++) await playRound(workers, round, count);
  // Before the next request, a small one, after which PHP gives back some of its own heap.
  for (const worker of workers) worker.bytes = worker.residentBytes();
  for (const worker of workers) worker.othersNs += await worker.otherThreadsNs();

  const bareNs = median(bare.turns.map(({ cpuNs }) => cpuNs));
  const costs = workers.map((worker) => {
    const ratios = (key) =>
      worker.turns.flatMap((turn, round) => turn[key] / bare.turns[round][key] - 1);
    const cpu = ratios("cpuNs");
    const others =
      (worker.othersNs / (cpu.length * count) - bare.othersNs / (ROUNDS * count)) / bareNs;
    const added = median(cpu) + others;
    const cost = {
      bareMs: bareNs / 1e6,
      percent: 100 * added,
      microseconds: (added * bareNs) / 1e3,
      otherThreadsPercent: 100 * others,
      wallPercent: 100 * median(ratios("wallNs")),
      residentMb: (worker.bytes - bare.bytes) / 2 ** 20,
      requests: worker.requests,
    };
    return [worker.name, cost];
  });
  return Object.fromEntries(costs);
}
