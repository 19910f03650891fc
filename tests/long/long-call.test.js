// A call that outlasts 32 bits of ticks many times over.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { fleetprof, php, tempDir } from "../support/index.js";

test("a call of over a minute has its wall time, and no CPU time", async () => {
  const output = join(tempDir(), "trace.fprof");
  const ini = { "profiler.enabled": 1, "profiler.output": output };
  const script = "<?php $start = hrtime(true); sleep(65); echo (hrtime(true) - $start) / 1000;";
  const trueUs = Number((await php(script, { ini, timeoutMs: 120_000 })).stdout);

  const { functions } = JSON.parse((await fleetprof(["top", "--json", output])).stdout);
  const sleep = functions.find(({ name }) => name === "sleep");
  assert.ok(sleep.self_us >= 65e6 && sleep.self_us < trueUs + 100, `${sleep.self_us} µs`);
  assert.ok(sleep.self_cpu_us < 5000, `${sleep.self_cpu_us} µs`);
});
