// The flame graph of a profile, upright or inverted.

import type { VNode } from "preact";
import { useCallback, useMemo } from "preact/hooks";
import { type FlameAnswer, type Frame, hasShares, perRequest } from "../../lib/answers";
import { type DrawnTree, flameTree } from "../../lib/call-tree";
import { formatCount, formatShare, formatValue } from "../../lib/format";
import { hrefWith } from "../../lib/place";
import { sumOver } from "../../lib/search";
import { type Term, termValue } from "../../lib/selection";
import { FlameGraph, type Reading } from "../flame/flame-graph";
import { COLORINGS, colorFrames, Legend } from "../flame/legend";
import { DETAIL_NODES } from "../flame/use-detail";
import { Select } from "../parts/controls";
import { apiUrl, ask } from "../state/api";
import { useCell } from "../state/cell";
import { currentPlace, setOptions } from "../state/navigation";
import { darkMode } from "../state/preferences";
import { FocusAndHide } from "./pipeline-controls";
import { Report, type ViewProps } from "./report";

function readProfile(tree: DrawnTree, answer: FlameAnswer, by: string, isDark: boolean): Reading {
  const { self, calls } = tree.columns;
  const weights = new Float64Array(tree.frames.length);
  self.forEach((value, node) => {
    weights[tree.frame[node]] += Math.abs(value);
  });
  const { colors, key } = colorFrames(tree.frames, weights, by, isDark);
  const share = (sum: number) => (hasShares(answer) ? ` (${formatShare(sum, answer.sum)})` : "");
  const amount = (sum: number) => formatValue(perRequest(answer, sum), answer.unit) + share(sum);
  return {
    color: (node) => colors[tree.frame[node]],
    facts: (node) => [
      ["Total", amount(tree.total[node])],
      ["Self", amount(self[node])],
      ...(calls?.[node] ? [["Calls", formatCount(perRequest(answer, calls[node]))] as const] : []),
    ],
    sum: (nodes) => amount(sumOver(nodes, tree.total)),
    legend: <Legend entries={key} />,
  };
}

interface GraphProps {
  answer: FlameAnswer;
  terms: readonly Term[];
}

function Graph({ answer, terms }: GraphProps): VNode {
  const isInverted = termValue(terms, "invert") !== undefined;
  const label = isInverted ? "Inverted flame graph" : "Flame graph";
  const place = useCell(currentPlace);
  const isDark = useCell(darkMode);
  const by = place.options.color ?? "package";
  const base = useMemo(() => flameTree(answer), [answer]);
  const read = useCallback(
    (tree: DrawnTree): Reading => {
      const reading = readProfile(tree, answer, by, isDark);
      // Upside down, a box's own cost and calls are not those of its function.
      return isInverted
        ? { ...reading, facts: (node) => reading.facts(node).slice(0, 1) }
        : reading;
    },
    [answer, by, isDark],
  );
  const load = async (under: number, signal: AbortSignal) =>
    flameTree(await ask(apiUrl("flame", terms, { under, nodes: DETAIL_NODES }), { signal }));

  const actions = (frame: Frame) => (
    <>
      <a
        class="button"
        href={hrefWith(place, { view: "functions", function: frame.id, scroll: undefined })}
      >
        Callers and callees
      </a>
      <FocusAndHide frame={frame} />
    </>
  );
  const tools = (
    <Select
      label="Colour"
      value={by}
      choices={COLORINGS}
      onChange={(color) => setOptions({ color })}
    />
  );
  return <FlameGraph {...{ label, base, load, read, actions, tools }} />;
}

export function FlameView({ terms, onSummary }: ViewProps): VNode {
  return (
    <Report<FlameAnswer> url={apiUrl("flame", terms)} onSummary={onSummary}>
      {(answer) => <Graph answer={answer} terms={terms} />}
    </Report>
  );
}

export function InvertedView({ terms, onSummary }: ViewProps): VNode {
  return <FlameView terms={[...terms, ["invert", "1"]]} onSummary={onSummary} />;
}
