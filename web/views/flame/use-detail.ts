// Loads the pruned parts of a tree as the reader zooms or searches into them.

import { useEffect, useMemo, useState } from "preact/hooks";
import {
  type CallTree,
  type DrawnTree,
  graft,
  lacksDetail,
  withPrunedBoxes,
} from "../../lib/call-tree";
import { layoutFlame } from "../../lib/flame-layout";
import type { Options } from "../../lib/place";
import { boxCovering, NO_BOX, type Rows } from "../../lib/rows";
import { parseSpan } from "../../lib/span";
import { tellError } from "../state/toast";

/** How many nodes to ask for when detail is wanted: nearly always all there are. */
export const DETAIL_NODES = 200_000;

/** Gives the largest nodes under the one that has this key. */
export type LoadDetail = (under: number, signal: AbortSignal) => Promise<CallTree>;

interface Grown {
  readonly base: CallTree;
  readonly tree: CallTree;
  /** The keys whose detail has been asked for. */
  readonly asked: readonly number[];
}

interface Detailed {
  readonly tree: DrawnTree;
  readonly rows: Rows;
  /** The node that the URL zooms to. */
  readonly zoomed: number;
  readonly isComplete: boolean;
  readonly isLoading: boolean;
}

export function useDetail(base: CallTree, load: LoadDetail, options: Options): Detailed {
  const [last, setLast] = useState<Grown | undefined>(undefined);
  const grown = last?.base === base ? last : { base, tree: base, asked: [] };
  const { tree, rows, lacks } = useMemo(() => {
    const drawn = withPrunedBoxes(grown.tree);
    return { tree: drawn, rows: layoutFlame(drawn), lacks: lacksDetail(grown.tree) };
  }, [grown.tree]);
  const zoomKey = options.zoom ? Number(options.zoom) : undefined;
  const zoomed = useMemo(() => tree.key.indexOf(zoomKey ?? NO_BOX), [tree, zoomKey]);

  const findWanted = (): number | undefined => {
    const span = parseSpan(options.span);
    if (zoomKey !== undefined && zoomed === NO_BOX && !grown.asked.includes(zoomKey)) {
      // The path may be pruned, or gone. Asking for the whole tree first can't fail if it is gone.
      const next = grown.asked.includes(tree.key[0]) ? zoomKey : tree.key[0];
      return lacks[0] ? next : undefined;
    }
    const box = options.search ? 0 : span ? boxCovering(rows, span) : zoomed;
    const node = box >= tree.firstTrailing ? tree.parent[box] : box;
    return lacks[node] && !grown.asked.includes(tree.key[node]) ? tree.key[node] : undefined;
  };
  const wanted = findWanted();

  useEffect(() => {
    if (wanted === undefined) {
      return;
    }
    const abort = new AbortController();
    const finish = (next: CallTree) =>
      setLast({ base, tree: next, asked: [...grown.asked, wanted] });
    load(wanted, abort.signal).then(
      (detail) => finish(graft(grown.tree, detail)),
      (error: Error) => {
        if (!abort.signal.aborted) {
          tellError(error);
          finish(grown.tree);
        }
      },
    );
    return () => abort.abort();
  }, [base, wanted]);

  return {
    tree,
    rows,
    zoomed: rows.width[zoomed] > 0 ? zoomed : NO_BOX,
    isComplete: !lacks[0],
    isLoading: wanted !== undefined,
  };
}
