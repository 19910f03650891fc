// The tree behind a flame graph. The server sends its largest nodes first; detail that is loaded
// later is grafted on by key.

import type { DiffAnswer, FlameAnswer, Frame, TreeShape } from "./answers";

export interface CallTree extends TreeShape {
  /** What sets a node's width, and how much of that is in callees that are not loaded. */
  readonly total: readonly number[];
  readonly pruned: readonly number[];
  /** More values by node, for tooltips. */
  readonly columns: Readonly<Record<string, readonly number[]>>;
}

export function flameTree(answer: FlameAnswer): CallTree {
  const { frames, parent, frame, key, total, pruned, self, calls } = answer;
  return { frames, parent, frame, key, total, pruned, columns: { self, ...(calls && { calls }) } };
}

/** A box is as wide as both sides together, so that what was removed still shows. */
export function diffTree({ tree }: DiffAnswer): CallTree {
  const { frames, parent, frame, key, before, after } = tree;
  const both = (column: "total" | "pruned") =>
    before[column].map((value, node) => Math.abs(value) + Math.abs(after[column][node]));
  const columns = {
    before: before.total,
    after: after.total,
    selfBefore: before.self,
    selfAfter: after.self,
  };
  return { frames, parent, frame, key, total: both("total"), pruned: both("pruned"), columns };
}

/** `base` with the nodes that only `detail` has. The nodes of `base` keep their numbers. */
export function graft(base: CallTree, detail: CallTree): CallTree {
  const frames = [...base.frames];
  const frameById = new Map(frames.map(({ id }, index) => [id, index]));
  const frameOf = detail.frames.map((added) => frameById.get(added.id) ?? frames.push(added) - 1);
  const nodeByKey = new Map(base.key.map((key, node) => [key, node]));
  const [parent, frame, key, total, pruned] = (
    ["parent", "frame", "key", "total", "pruned"] as const
  ).map((name) => base[name].slice());

  const nodeOf = new Uint32Array(detail.key.length);
  const added: number[] = [];
  for (let from = 1; from < detail.key.length; from++) {
    const known = nodeByKey.get(detail.key[from]);
    nodeOf[from] = known ?? key.length;
    if (known === undefined) {
      const caller = nodeOf[detail.parent[from]];
      if (caller < base.key.length) {
        const left = pruned[caller] - detail.total[from];
        const isComplete = detail.pruned[detail.parent[from]] === 0;
        pruned[caller] = isComplete ? 0 : left;
      }
      parent.push(caller);
      frame.push(frameOf[detail.frame[from]]);
      key.push(detail.key[from]);
      total.push(detail.total[from]);
      pruned.push(detail.pruned[from]);
      added.push(from);
    }
  }
  const columns = Object.entries(base.columns).map(([name, values]) => [
    name,
    values.concat(added.map((from) => detail.columns[name][from])),
  ]);
  return { frames, parent, frame, key, total, pruned, columns: Object.fromEntries(columns) };
}

/** By node: 1 if it, or anything that it calls, has callees that are not loaded. */
export function lacksDetail({ parent, pruned }: CallTree): Uint8Array {
  const lacks = new Uint8Array(parent.length);
  for (let node = parent.length - 1; node >= 0; node--) {
    if (lacks[node] || pruned[node] !== 0) {
      lacks[node] = 1;
      lacks[Math.max(0, parent[node])] = 1;
    }
  }
  return lacks;
}

/** It alone has no id. */
const NOT_LOADED: Frame = {
  id: "",
  name: "smaller calls…",
  file: null,
  line: null,
  kind: "engine",
  package: "",
};

export interface DrawnTree extends CallTree {
  /** Nodes from here on stand for their parent's pruned callees, and have no key or columns. */
  readonly firstTrailing: number;
}

/** Without these boxes, pruned callees would look like their caller's own cost. */
export function withPrunedBoxes(tree: CallTree): DrawnTree {
  const callers: number[] = [];
  tree.pruned.forEach((amount, node) => {
    if (amount > 0) {
      callers.push(node);
    }
  });
  return {
    ...tree,
    frames: [...tree.frames, NOT_LOADED],
    parent: tree.parent.concat(callers),
    frame: tree.frame.concat(callers.map(() => tree.frames.length)),
    total: tree.total.concat(callers.map((node) => tree.pruned[node])),
    firstTrailing: tree.parent.length,
  };
}
