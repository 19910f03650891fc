// Places the nodes of a call tree on a flame graph, with the heaviest callee on the left.

import type { Rows } from "./rows";

/** Parallel arrays indexed by node. Node 0 is the root; a parent precedes its children. */
export interface Tree {
  readonly parent: ArrayLike<number>;
  readonly frame: ArrayLike<number>;
  readonly total: ArrayLike<number>;
  /** Nodes from this one on go to the right of their siblings, whatever their weight. */
  readonly firstTrailing?: number;
}

/**
 * A node's weight is its total, except with memory: a path that frees more than it takes has
 * none, and a node is never lighter than its callees.
 */
function weigh({ parent, total }: Tree): Float64Array {
  const weight = new Float64Array(parent.length);
  for (let node = parent.length - 1; node > 0; node--) {
    weight[node] = total[node] > 0 ? Math.max(weight[node], total[node]) : 0;
    weight[parent[node]] += weight[node];
  }
  weight[0] = Math.max(weight[0], total[0]);
  return weight;
}

/** A box has the number of its node. */
export function layoutFlame(tree: Tree): Rows {
  const count = tree.parent.length;
  const weight = weigh(tree);
  const firstChild = new Uint32Array(count);
  const nextSibling = new Uint32Array(count);
  for (let node = count - 1; node > 0; node--) {
    if (weight[node] > 0) {
      nextSibling[node] = firstChild[tree.parent[node]];
      firstChild[tree.parent[node]] = node;
    }
  }

  const left = new Float64Array(count);
  const width = new Float64Array(count);
  const row = new Uint32Array(count);
  const order = new Uint32Array(count);
  const rowStart: number[] = [];
  const trailing = tree.firstTrailing ?? count;
  const heavierFirst = (a: number, b: number) =>
    Number(a >= trailing) - Number(b >= trailing) || weight[b] - weight[a];
  let placed = weight[0] > 0 ? 1 : 0;
  for (let position = 0; position < placed; position++) {
    const node = order[position];
    width[node] = weight[node] / weight[0];
    if (row[node] === rowStart.length) {
      rowStart.push(position);
    }
    const first = placed;
    let isSorted = true;
    for (let child = firstChild[node]; child !== 0; child = nextSibling[child]) {
      isSorted &&= placed === first || heavierFirst(order[placed - 1], child) <= 0;
      order[placed++] = child;
    }
    if (!isSorted) {
      order.subarray(first, placed).sort(heavierFirst);
    }
    for (let at = left[node], index = first; index < placed; index++) {
      const child = order[index];
      left[child] = at;
      row[child] = row[node] + 1;
      at += weight[child] / weight[0];
    }
  }
  rowStart.push(placed);
  return { left, width, row, order: order.subarray(0, placed), rowStart };
}
