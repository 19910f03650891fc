// A process that forks in the middle of a request.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { fleetprof, JIT, php, startCollector, tempDir } from "../support/index.js";

const WORK = `
  function until_seen($name) { do usleep(2000); while (!isset(profiler_functions()[$name])); }
  function before() { until_seen(__FUNCTION__); }
  function in_child() { until_seen(__FUNCTION__); }
  function in_parent() { until_seen(__FUNCTION__); }`;
const FORKS = {
  "pcntl_fork()": "pcntl_fork()",
  "a fork made from C": "FFI::cdef('int fork(void);')->fork()",
};

const workIn = ({ functions }) =>
  functions
    .map(({ name }) => name)
    .filter((name) => /^(before|in_)/.test(name))
    .sort();

for (const [name, fork] of Object.entries(FORKS)) {
  for (const kind of ["sample", "trace"]) {
    test(`after ${name} in a ${kind}, each side sends only its own work`, async (t) => {
      const collector = await startCollector(t);
      const script = `<?php ${WORK}
        before();
        if (${fork} === 0) { profiler_route('child'); in_child(); exit(7); }
        profiler_route('parent');
        in_parent();
        pcntl_wait($status);
        echo pcntl_wexitstatus($status);`;
      const ini = {
        "profiler.collector": collector.address,
        "profiler.enabled": kind === "trace",
        "profiler.sample_ms": 1,
      };
      assert.equal((await php(script, { ini, extensions: ["ffi"] })).stdout, "7");

      const seen = {};
      for (const profile of await collector.profiles(2)) {
        assert.equal(profile.kind, kind);
        seen[profile.route] = workIn(await collector.api("/api/functions", { id: profile.id }));
      }
      assert.deepEqual(seen, { parent: ["before", "in_parent"], child: ["in_child"] });
    });
  }
}

for (const [engine, ini] of Object.entries({ "no opcache": {}, "the JIT": JIT })) {
  test(`the child of an idle script can start a trace, with ${engine}`, async () => {
    const output = join(tempDir(), "child.fprof");
    const script = `<?php ${WORK}
      for ($i = 0; $i < 3000000; $i++);
      if (pcntl_fork() > 0) exit((int) (pcntl_wait($status) < 0));
      profiler_output('${output}');
      profiler_enable();
      in_child();
      echo profiler_stats()['cpu_ns'] > 0 ? 'counted' : 'not counted';`;
    const { stdout } = await php(script, { ini });
    assert.deepEqual(workIn(JSON.parse((await fleetprof(["top", "--json", output])).stdout)), [
      "in_child",
    ]);
    assert.equal(stdout, "counted");
  });
}
