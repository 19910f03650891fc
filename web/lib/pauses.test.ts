import assert from "node:assert/strict";
import { test } from "node:test";
import { describePauses } from "./pauses";

const pause = (selection: string) => ({ selection, paused: true });
const resume = (selection: string) => ({ selection, paused: false });

test("a pause is told with the later resumes that can touch it", () => {
  const pauses = [
    pause("host=web-2"),
    pause("host=web-*"),
    resume("host=web-1"),
    resume("app=blog"),
    pause("app=shop host=web-1"),
  ];
  assert.deepEqual(describePauses(pauses), [
    "Recording is paused for host=web-2, except app=blog.",
    "Recording is paused for host=web-*, except host=web-1 and app=blog.",
    "Recording is paused for app=shop host=web-1.",
  ]);
});
