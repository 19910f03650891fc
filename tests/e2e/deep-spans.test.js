// Queries deep in a recursion, in a sampled request.

import assert from "node:assert/strict";
import { test } from "node:test";
import { JIT, php, startCollector } from "../support/index.js";

const LIBRARY = `<?php
  $db = new PDO('sqlite::memory:');
  function down($db, $depth, $each) {
    if ($each || $depth === 0) $db->query('SELECT 1');
    if ($depth > 0) down($db, $depth - 1, $each);
  }`;

test("a query at each level costs no more at depth 8,000 than at depth 100", async (t) => {
  const collector = await startCollector(t);
  const { stdout } = await php(
    `${LIBRARY}
     function cpu() { $u = getrusage(); return ($u['ru_utime.tv_sec'] + $u['ru_stime.tv_sec']) * 1e6 + $u['ru_utime.tv_usec'] + $u['ru_stime.tv_usec']; }
     function cost($db, $depth) {
       $start = cpu();
       for ($i = 0; $i < 40000 / $depth; $i++) down($db, $depth, true);
       return cpu() - $start;
     }
     echo cost($db, 8000) / cost($db, 100);`,
    { ini: { "profiler.collector": collector.address } },
  );
  assert.ok(Number(stdout) < 3, `${stdout} times the cost`);
});

for (const [mode, engine] of Object.entries({ interpreter: {}, JIT })) {
  test(`${mode}: deep stacks that differ only far from the query are told apart`, async (t) => {
    const collector = await startCollector(t);
    await php(
      `${LIBRARY}
       function left($run) { $run(); }
       function right($run) { $run(); }
       function nest($depth, $run) { $depth > 0 ? nest($depth - 1, $run) : $run(); }
       function both($run) { nest(150, function () use ($run) { left($run); right($run); right($run); }); }
       both(fn () => down($db, 200, false));

       $fiber = new Fiber(fn () => nest(200, function () use ($db) {
         for (;;) { Fiber::suspend(); $db->query('SELECT 1'); }
       }));
       $fiber->start();
       both($fiber->resume(...));

       $rows = (function () use ($db) { for (;;) { yield; down($db, 200, false); } })();
       $rows->current();
       both($rows->next(...));`,
      { ini: { ...engine, "profiler.collector": collector.address, "profiler.sample_ms": 1000 } },
    );
    await collector.profiles(1);
    for (const [focus, count] of [
      ["left", 3],
      ["right", 6],
    ]) {
      const { spans } = await collector.api("/api/spans", { focus });
      assert.equal(
        spans.reduce((sum, span) => sum + span.count, 0),
        count,
        focus,
      );
    }
  });
}
