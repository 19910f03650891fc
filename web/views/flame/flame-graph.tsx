// A flame graph with its search and its selected function. What the colours and numbers mean is
// up to a `Reading`: there is one for a profile and one for a comparison.

import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Frame } from "../../lib/answers";
import type { CallTree, DrawnTree } from "../../lib/call-tree";
import { NO_ZOOM } from "../../lib/pipeline";
import { NO_BOX } from "../../lib/rows";
import { matcher, matchNodes, nextMatch } from "../../lib/search";
import { BoxChart } from "../boxes/box-chart";
import { FunctionName, Source } from "../parts/cells";
import { Search } from "../parts/controls";
import { Facts, Message } from "../parts/layout";
import { useCell } from "../state/cell";
import { currentPlace, setOptions } from "../state/navigation";
import { type LoadDetail, useDetail } from "./use-detail";

export interface Reading {
  color(node: number): string;
  facts(node: number): (readonly [name: string, text: string])[];
  /** What these nodes, none of which is inside another, come to. */
  sum(nodes: readonly number[]): string;
  /** The release whose source has the node, where that differs from node to node. */
  release?(node: number): string | undefined;
  readonly legend: ComponentChildren;
}

interface FlameGraphProps {
  label: string;
  base: CallTree;
  load: LoadDetail;
  /** The tree is laid out again only for a new `base`, and coloured again for a new `read`. */
  read(tree: DrawnTree): Reading;
  /** What can be done with the selected function. */
  actions(frame: Frame): ComponentChildren;
  tools?: ComponentChildren;
}

export function FlameGraph({ label, base, load, read, actions, tools }: FlameGraphProps): VNode {
  const { options } = useCell(currentPlace);
  const { tree, rows, zoomed, isComplete, isLoading } = useDetail(base, load, options);
  const frameOf = (node: number) => tree.frames[tree.frame[node]];
  const isPruned = (node: number) => node >= tree.firstTrailing;
  const reading = useMemo(() => read(tree), [read, tree]);
  const scene = useMemo(
    () => ({ rows, color: reading.color, label: (node: number) => frameOf(node).name }),
    [rows, reading],
  );
  const matches = useMemo(() => {
    const isWanted = matcher(options.search ?? "");
    return (
      isWanted &&
      matchNodes(
        tree,
        tree.frames.map((frame) => frame.id !== "" && isWanted(frame)),
      )
    );
  }, [tree, options.search]);

  const zoomTo = (box: number, step?: "replace") => {
    const node = isPruned(box) ? tree.parent[box] : box;
    const isRoot = node === 0 && !isPruned(box);
    setOptions({ ...NO_ZOOM, zoom: isRoot ? undefined : `${tree.key[node]}` }, step);
  };
  const zoomToMatch = (step: 1 | -1) => {
    const widest = (matches?.outermost ?? [])
      .filter((node) => rows.width[node] > 0)
      .sort((a, b) => rows.width[b] - rows.width[a]);
    const next = nextMatch(widest, zoomed, step);
    if (next !== undefined) {
      zoomTo(next, widest.includes(zoomed) ? "replace" : undefined);
    }
  };
  const found = (nodes: readonly number[]) => {
    if (isLoading && !isComplete) {
      return "Searching…";
    }
    return nodes.length === 0 ? "No match" : `${isComplete ? "" : "≥ "}${reading.sum(nodes)}`;
  };

  const describe = (node: number) => {
    const facts = isPruned(node) ? [] : reading.facts(node).map((fact) => fact.join(" "));
    return [frameOf(node).name, ...facts, `depth ${rows.row[node]}`].join(", ");
  };
  const details = (node: number) => (
    <>
      <div class="subject">
        <FunctionName name={frameOf(node).name} />
        <Source
          file={frameOf(node).file}
          line={frameOf(node).line}
          release={reading.release?.(node)}
        />
      </div>
      {isPruned(node) ? (
        <p class="muted">Click to load them.</p>
      ) : (
        <Facts look="inline" facts={reading.facts(node)} />
      )}
    </>
  );

  return (
    <div class="graph">
      <div class="toolbar">
        <Search label="Search functions" onEnter={zoomToMatch}>
          {matches && found(matches.outermost)}
        </Search>
        {reading.legend}
        <div class="tools">{tools}</div>
      </div>
      {rows.order.length === 0 ? (
        <Message title="Nothing to draw">
          <p>
            No function has any of this metric. A short request may end before its first sample.
          </p>
        </Message>
      ) : (
        <>
          <BoxChart
            label={label}
            scene={scene}
            marked={matches?.marked}
            selected={zoomed}
            onPick={zoomTo}
            tooltip={details}
            describe={describe}
          />
          <section class="selected-box" aria-label="Selected function" aria-busy={isLoading}>
            {details(Math.max(0, zoomed))}
            <div class="controls">
              {zoomed === NO_BOX || zoomed === 0 ? (
                <span class="hint">Click a function to zoom to it</span>
              ) : (
                actions(frameOf(zoomed))
              )}
            </div>
          </section>
        </>
      )}
    </div>
  );
}
