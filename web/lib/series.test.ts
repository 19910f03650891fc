import assert from "node:assert/strict";
import { test } from "node:test";
import type { SeriesAnswer } from "./fleet-answers";
import { deploysOf, projectCounts } from "./series";

test("a partial step is projected, but never into a surge", () => {
  const steps = { step_s: 60, covered_s: [15, 60, 60, 0] };
  assert.deepEqual(projectCounts(steps, [20, 100, 90, 1]), [80, null, null, 100]);
  assert.deepEqual(projectCounts(steps, [0, 100, 90, 0]), [null, null, null, null]);
});

test("only a release that began in view is a deploy", () => {
  const at = (unixS: number) => new Date(unixS * 1000).toISOString();
  const releases = [
    { release: "first ever", began: null },
    { release: "earlier", began: at(599) },
    { release: "v3", began: at(610) },
    { release: "v4", began: at(670) },
  ] as unknown as SeriesAnswer["releases"];
  assert.deepEqual(deploysOf({ releases, time: [600, 660] }), [
    { release: "v4", unixS: 670 },
    { release: "v3", unixS: 610 },
  ]);
});
