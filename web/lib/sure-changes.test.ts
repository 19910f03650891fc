import assert from "node:assert/strict";
import { test } from "node:test";
import type { DiffAnswer } from "./answers";
import type { CallTree } from "./call-tree";
import { sureChanges } from "./sure-changes";

/** Each node is its name, its parent, and its own time before and after. */
function treeOf(...nodes: [string, number, number, number][]): CallTree {
  const parent = nodes.map((node) => node[1]);
  const [selfBefore, selfAfter] = [nodes.map((node) => node[2]), nodes.map((node) => node[3])];
  const [before, after] = [selfBefore, selfAfter].map((self) => {
    const total = [...self];
    for (let node = total.length - 1; node > 0; node--) {
      total[parent[node]] += total[node];
    }
    return total;
  });
  const frames = nodes.map(([name]) => ({ name }));
  const columns = { before, after, selfBefore, selfAfter };
  return { frames, parent, frame: [...nodes.keys()], columns } as unknown as CallTree;
}

const diff = {
  functions: [
    { name: "usleep", significant: true, self_change: 100 },
    { name: "render", significant: false, self_change: 60 },
  ],
  causes: [],
} as unknown as DiffAnswer;

test("only the paths that hold a significant change are coloured", () => {
  const tree = treeOf(
    ["{main}", -1, 0, 0],
    ["rate", 0, 5, 4],
    ["usleep", 1, 0, 98],
    ["render", 0, 10, 70],
    ["usleep", 3, 1, 3],
  );
  assert.deepEqual([...sureChanges(tree, diff, false)], [1, 1, 1, 0, 0]);
});

test("in an inverted tree, the callers of a significant function are", () => {
  const tree = treeOf(
    ["{main}", -1, 0, 0],
    ["usleep", 0, 0, 0],
    ["rate", 1, 0, 98],
    ["render", 1, 1, 3],
    ["render", 0, 10, 70],
  );
  assert.deepEqual([...sureChanges(tree, diff, true)], [1, 1, 1, 0, 0]);
});
