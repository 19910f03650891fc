// The project's own checks must be able to fail.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { root, run, tempDir, tempFile } from "../support/index.js";

async function checkIncludes(files) {
  const options = { cwd: tempDir(files), check: false };
  const { status, stdout } = await run(join(root, "tools/includes"), Object.keys(files), options);
  return { status, refused: stdout.match(/^[^:\n]+/gm) ?? [] };
}

test("an include that points the wrong way is refused, however it is written", async () => {
  const files = {
    "proto/a.c": '#include "server/base/error.h"',
    "agent/core/a.c": '#include "agent/ship/outbox.h"',
    "agent/core/b.c": '#include "../php/engine.h"',
    "agent/core/c.c": "#include <ext/standard/info.h>",
    "agent/ship/a.h": "#include <php.h>",
    "agent/php/a.c": '#include "server/base/log.h"',
    "agent/php/hooks/a.c": '#include "agent/php/counters/counters.h"',
    "agent/php/hooks/b.c": '#include "agent/php/web.h"',
    "agent/php/frameworks/a.c": '#include "agent/php/request.h"',
    "agent/php/spans/a.c": '#include "agent/php/api/api.h"',
    "server/store/a.c": "#include <server/analysis/diff/diff.h>",
    "server/analysis/a.c": '#  include "./server/store/store.h"',
    "server/ingest/a.c": '#include "server/http/routes.h"',
    "server/ingest/stats/a.c": '#include "server/ingest/listen/listener.h"',
    "server/store/sqlite/a.c": '#include "server/store/clickhouse/clickhouse.h"',
    "server/http/a.c": '#include "server/cli/options.h"',
    "server/cli/a.c": '#include "tests/unit/store_rig.h"',
    "server/unlisted/a.c": '#include "server/cli/options.h"',
    "web/lib/a.ts": 'import {\n  ask,\n} from "../views/state/api";',
    "web/lib/b.ts": 'import { useState } from "preact/hooks";',
  };
  assert.deepEqual(await checkIncludes(files), { status: 1, refused: Object.keys(files) });
});

test("includes that point the right way pass", async () => {
  const files = {
    "agent/php/a.c": '#include <php.h>\n#include "agent/core/tree.h"',
    "agent/php/api/a.c": '#include "agent/php/request.h"\n#include "agent/php/spans/spans.h"',
    "agent/php/spans/a.c": '#include "agent/php/hooks/stack.h"',
    "server/http/a.c":
      '#include <uv.h>\n#include "server/ingest/stats/delivery_stats.h"\n#include "proto/a.h"',
    "server/store/write/a.c": '#include "server/store/query/query.h"\n#include "server/store/a.h"',
    "web/lib/a.ts": 'import type { Unit } from "./format";',
    "web/lib/a.test.ts": 'import { test } from "node:test";',
  };
  assert.deepEqual(await checkIncludes(files), { status: 0, refused: [] });
});

async function bench(...bodies) {
  const head = `import { figure } from ${JSON.stringify(join(root, "tests/support/figures.js"))};`;
  const scripts = bodies.map((body, index) => tempFile(`b${index}.mjs`, head + body));
  const args = [join(root, "tests/runner/bench.js"), ...scripts, "--", "7"];
  const { status, stdout } = await run(process.execPath, args, { check: false });
  return { status, summary: stdout.split("== every target\n")[1].replace(/ +/g, " ") };
}

const MET = `figure({ name: "flame", value: +process.argv[2], unit: "ms", atMost: 25, note: "a" });`;

test("benchmarks end with every target, and fail if one is missed", async () => {
  assert.deepEqual(await bench(`${MET} figure({ name: "no target", value: 1 });`), {
    status: 0,
    summary: "b0.mjs flame 7 ms met <= 25 ms\n1 met, 0 missed\n",
  });
  assert.deepEqual(await bench(`figure({ name: "top", value: 4, unit: "x", atLeast: 5 });`, MET), {
    status: 1,
    summary: "b0.mjs top 4x MISSED >= 5x\nb1.mjs flame 7 ms met <= 25 ms\n1 met, 1 missed\n",
  });
});

test("a benchmark that breaks off is a failure, and the others still run", async () => {
  const { status, summary } = await bench(`figure({ name: "lost", value: 0 / 0 });`, MET);
  assert.equal(status, 1);
  assert.match(summary, /flame 7 ms met.*\nFAILED b0/);
});
