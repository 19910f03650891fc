// Which boxes of a comparison's flame graph changed by more than noise.

import type { DiffAnswer } from "./answers";
import type { CallTree } from "./call-tree";

/** A path counts if it holds this share of a significant change. Smaller parts come and go. */
const LEAST_SHARE = 0.1;

type Judged = Pick<DiffAnswer, "functions" | "causes">;

/**
 * By node: 1 if at least half of its change is that of significant functions. Only functions are
 * tested, since a path has too few samples and no variance of its own. In an inverted tree, the
 * function that spent the time is the one under the root.
 */
export function sureChanges(tree: CallTree, diff: Judged, isInverted: boolean): Uint8Array {
  const { before, after, selfBefore, selfAfter } = tree.columns;
  const changes = new Map(
    diff.functions.filter((row) => row.significant).map((row) => [row.name, row.self_change]),
  );
  for (const { significant, through, name, us_change } of diff.causes) {
    if (significant && !changes.has(through ?? name)) {
      changes.set(through ?? name, us_change);
    }
  }

  const spender = Uint32Array.from(before.keys());
  for (let node = 1; isInverted && node < before.length; node++) {
    spender[node] = tree.parent[node] === 0 ? node : spender[tree.parent[node]];
  }
  const sure = new Float64Array(before.length);
  const least = new Float64Array(before.length).fill(Number.POSITIVE_INFINITY);
  const isSure = new Uint8Array(tree.parent.length);
  for (let node = before.length - 1; node >= 0; node--) {
    const whole = changes.get(tree.frames[tree.frame[spender[node]]].name);
    const change = after[node] - before[node];
    if (whole !== undefined) {
      sure[node] = isInverted ? change : sure[node] + selfAfter[node] - selfBefore[node];
      least[node] = Math.min(least[node], LEAST_SHARE * Math.abs(whole));
    }
    isSure[node] = Number(Math.abs(sure[node]) >= least[node] && sure[node] / change >= 0.5);
    if (node > 0) {
      sure[tree.parent[node]] += sure[node];
      least[tree.parent[node]] = Math.min(least[tree.parent[node]], least[node]);
    }
  }
  return isSure;
}
