// The flame graph of a profile, upright or inverted.

import type { VNode } from "preact";
import { useCallback, useMemo } from "preact/hooks";
import { type FlameAnswer, type Frame, perRequest } from "../../lib/answers";
import { type DrawnTree, flameTree } from "../../lib/call-tree";
import { sumOver } from "../../lib/flame-search";
import { formatCount, formatShare, formatValue } from "../../lib/format";
import { hrefWith } from "../../lib/place";
import type { Term } from "../../lib/selection";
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
  const amount = (sum: number) =>
    `${formatValue(perRequest(answer, sum), answer.unit)} (${formatShare(sum, answer.sum)})`;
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
  label: string;
  answer: FlameAnswer;
  terms: readonly Term[];
}

function Graph({ label, answer, terms }: GraphProps): VNode {
  const place = useCell(currentPlace);
  const isDark = useCell(darkMode);
  const by = place.options.color ?? "package";
  const base = useMemo(() => flameTree(answer), [answer]);
  const read = useCallback(
    (tree: DrawnTree) => readProfile(tree, answer, by, isDark),
    [answer, by, isDark],
  );
  const load = async (under: number, signal: AbortSignal) =>
    flameTree(await ask(apiUrl("flame", terms, { under, nodes: DETAIL_NODES }), { signal }));

  const actions = (frame: Frame) => (
    <>
      <a class="button" href={hrefWith(place, { view: "functions", function: frame.id })}>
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

function FlameReport({ label, terms, onSummary }: ViewProps & { label: string }): VNode {
  return (
    <Report<FlameAnswer> url={apiUrl("flame", terms)} onSummary={onSummary}>
      {(answer) => <Graph label={label} answer={answer} terms={terms} />}
    </Report>
  );
}

export function FlameView(props: ViewProps): VNode {
  return <FlameReport {...props} label="Flame graph" />;
}

export function InvertedView({ terms, onSummary }: ViewProps): VNode {
  const inverted: Term[] = [...terms, ["invert", "1"]];
  return <FlameReport label="Inverted flame graph" terms={inverted} onSummary={onSummary} />;
}
