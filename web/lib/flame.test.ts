// Call trees: their layout, search and detail.

import assert from "node:assert/strict";
import { test } from "node:test";
import { graft, lacksDetail, withPrunedBoxes } from "./call-tree";
import { layoutFlame } from "./flame-layout";
import { boxAt, boxCovering, boxSpan, NO_BOX, neighbour, rowCount, visitRow } from "./rows";
import { matcher, matchNodes, sumOver } from "./search";

function randomTree(seed, count) {
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  const parent = Array.from({ length: count }, (_, node) => Math.floor(node * random() ** 0.2));
  parent[0] = -1;
  const self = parent.map(() => 1 + Math.floor(1000 * random() ** 6));
  const total = [...self];
  for (let node = count - 1; node > 0; node--) {
    total[parent[node]] += total[node];
  }
  const frames = [..."abcdefg"].map((name) => ({ id: name, name }));
  const frame = parent.map(() => Math.floor(random() * frames.length));
  const key = parent.map((_, node) => 1000 * node);
  return { frames, parent, frame, key, total, pruned: self.map(() => 0), columns: { self } };
}

/** As the server prunes: `kept` includes the ancestors of each node that it has. */
function prune(tree, isKept) {
  const kept = [...tree.parent.keys()].filter((node) => node === 0 || isKept(node));
  const pruned = tree.parent.map(() => 0);
  tree.parent.forEach((caller, node) => {
    if (!kept.includes(node)) pruned[caller] += tree.total[node];
  });
  const only = (column) => kept.map((node) => column[node]);
  return {
    frames: tree.frames,
    parent: only(tree.parent).map((caller) => kept.indexOf(caller)),
    frame: only(tree.frame),
    key: only(tree.key),
    total: only(tree.total),
    pruned: only(pruned),
    columns: { self: only(tree.columns.self) },
  };
}

test("every box is as wide as its total, within its parent, and found where it is", () => {
  for (let seed = 1; seed <= 20; seed++) {
    const tree = randomTree(seed, 500);
    const rows = layoutFlame(tree);
    assert.equal(rows.order.length, 500);
    for (let node = 1; node < 500; node++) {
      const [left, right] = boxSpan(rows, node);
      const [outerLeft, outerRight] = boxSpan(rows, tree.parent[node]);
      assert.equal(rows.width[node], tree.total[node] / tree.total[0]);
      assert.ok(left >= outerLeft && right <= outerRight + 1e-12);
      assert.equal(boxAt(rows, rows.row[node], (left + right) / 2), node);
      assert.equal(neighbour(rows, node, "up"), tree.parent[node]);
      assert.equal(boxCovering(rows, [left, right]) >= node, true);
    }
  }
});

test("the heaviest callee is on the left, and the arrows go round the tree", () => {
  const rows = layoutFlame({ parent: [-1, 0, 0, 0, 2], total: [10, 1, 5, 3, 2] });
  assert.deepEqual([...rows.order], [0, 2, 3, 1, 4]);
  assert.equal(neighbour(rows, 0, "down"), 2);
  assert.equal(neighbour(rows, 2, "right"), 3);
  assert.equal(neighbour(rows, 2, "left"), 2);
  assert.equal(neighbour(rows, 3, "down"), 3);
  assert.equal(boxAt(rows, 1, 0.95), NO_BOX);
});

test("memory that is freed has no width, and what is kept still fits", () => {
  const rows = layoutFlame({ parent: [-1, 0, 0, 2], total: [-20, 80, -100, 7] });
  assert.deepEqual([...rows.width], [1, 1, 0, 0]);
  assert.equal(rowCount(layoutFlame({ parent: [-1], total: [0] })), 0);
});

test("a stack 100,000 deep is laid out", () => {
  const parent = Array.from({ length: 100_000 }, (_, node) => node - 1);
  assert.equal(rowCount(layoutFlame({ parent, total: parent.map(() => 1) })), 100_000);
});

test("a row of 100,000 boxes is visited in as many steps as it has pixels, and none is missed", () => {
  const parent = Array.from({ length: 100_001 }, (_, node) => (node === 0 ? -1 : 0));
  const rows = layoutFlame({ parent, total: parent.map((caller) => (caller ? 100_000 : 1)) });
  const runs = [];
  visitRow(rows, 1, [0, 1], 1 / 1000, (first, end) => runs.push(end - first));
  assert.ok(runs.length <= 2000);
  assert.equal(sumOver([...runs.keys()], runs), 100_000);
});

test("a search counts recursion and nested matches once", () => {
  const frames = [
    { name: "{main}" },
    { name: "Cart::Price" },
    { name: "tax", file: "lib/vat.php" },
  ];
  const tree = { parent: [-1, 0, 1, 2, 0], frame: [0, 1, 2, 1, 2], total: [100, 60, 50, 40, 7] };
  const found = (query) => matchNodes(tree, frames.map(matcher(query)));
  assert.deepEqual([...found("price").marked], [0, 1, 0, 1, 0]);
  assert.equal(sumOver(found("price").outermost, tree.total), 60);
  assert.equal(sumOver(found(" PRICE | vat.php").outermost, tree.total), 67);
  assert.equal(matcher(" | "), undefined);
});

test("grafted detail gives the tree that the server would have sent", () => {
  const describe = (tree) =>
    tree.key
      .map((key, node) =>
        [
          key,
          tree.key[tree.parent[node]],
          tree.frames[tree.frame[node]].name,
          tree.total[node],
          tree.pruned[node],
          tree.columns.self[node],
        ].join(),
      )
      .sort();
  for (let seed = 1; seed <= 20; seed++) {
    const whole = randomTree(seed, 300);
    const isHeavy = (node) => whole.total[node] > 2000;
    const isEarly = (node) => node < 120;
    const base = prune(whole, isHeavy);
    const grafted = graft(base, prune(whole, isEarly));
    const expected = prune(whole, (node) => isHeavy(node) || isEarly(node));
    assert.deepEqual(describe(grafted), describe(expected));
    assert.equal(lacksDetail(grafted)[0], 1);
    assert.deepEqual(describe(graft(grafted, whole)), describe(whole));
    assert.equal(lacksDetail(graft(base, whole))[0], 0);
  }
});

test("pruned callees get one box, to the right of the others", () => {
  const tree = { frames: [{}], parent: [-1, 0], frame: [0, 0], total: [10, 2], pruned: [7, 0] };
  const rows = layoutFlame(withPrunedBoxes(tree));
  assert.deepEqual([...rows.left], [0, 0, 0.2]);
  assert.deepEqual([...rows.width], [1, 0.2, 0.7]);
});
