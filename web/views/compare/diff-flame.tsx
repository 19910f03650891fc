// Both sides of a comparison in one flame graph, coloured by what changed.

import type { VNode } from "preact";
import { useCallback, useMemo } from "preact/hooks";
import type { DiffAnswer } from "../../lib/answers";
import { type DrawnTree, diffTree } from "../../lib/call-tree";
import { CHANGE_STEPS, changeColor, changeStep } from "../../lib/colors";
import { formatChange, formatRatio, formatValue } from "../../lib/format";
import { sumOver } from "../../lib/search";
import type { Term } from "../../lib/selection";
import { sureChanges } from "../../lib/sure-changes";
import { FocusAndHide } from "../analysis/pipeline-controls";
import { FlameGraph, type Reading } from "../flame/flame-graph";
import { Legend } from "../flame/legend";
import { DETAIL_NODES } from "../flame/use-detail";
import { apiUrl, ask } from "../state/api";
import { useCell } from "../state/cell";
import { darkMode, palette } from "../state/preferences";

function readDiff(
  tree: DrawnTree,
  diff: DiffAnswer,
  isInverted: boolean,
  colorOf: (step: number) => string,
): Reading {
  const { before, after, selfBefore, selfAfter } = tree.columns;
  const { unit } = diff;
  const colors = Array.from({ length: 2 * CHANGE_STEPS + 1 }, (_, at) =>
    colorOf(at - CHANGE_STEPS),
  );
  const isJudged = diff.functions.some(({ significant }) => significant !== null);
  const isSure = isJudged ? sureChanges(tree, diff, isInverted) : undefined;
  const doubt = !isJudged && unit === "us" ? ", perhaps by chance" : "";
  const stepOf = (node: number) =>
    node < tree.firstTrailing && isSure?.[node] !== 0
      ? changeStep(before[node], after[node], diff.before.mean)
      : 0;
  const change = (from: number, to: number) =>
    `${formatChange(to - from, unit)} (${formatRatio(from, to)})`;
  const entries = [
    [unit === "us" ? `Slower${doubt}` : "More", colorOf(CHANGE_STEPS - 2)],
    [unit === "us" ? `Faster${doubt}` : "Less", colorOf(2 - CHANGE_STEPS)],
    [isJudged ? "Within noise" : "Unchanged", colorOf(0)],
  ] as const;
  return {
    color: (node) => colors[stepOf(node) + CHANGE_STEPS],
    facts: (node) => [
      ["Before", formatValue(before[node], unit)],
      ["After", formatValue(after[node], unit)],
      ["Change", change(before[node], after[node])],
      ["Own change", formatChange(selfAfter[node] - selfBefore[node], unit)],
    ],
    sum: (nodes) => change(sumOver(nodes, before), sumOver(nodes, after)),
    release: (node) => (after[node] === 0 ? diff.before : diff.after).labels.release,
    legend: <Legend entries={entries} />,
  };
}

export function DiffFlame({ diff, terms }: { diff: DiffAnswer; terms: readonly Term[] }): VNode {
  const isDark = useCell(darkMode);
  const isColorBlind = useCell(palette) !== "";
  const isInverted = terms.some(([key]) => key === "invert");
  const base = useMemo(() => diffTree(diff), [diff]);
  const read = useCallback(
    (tree: DrawnTree) =>
      readDiff(tree, diff, isInverted, (step) => changeColor(step, isDark, isColorBlind)),
    [diff, isInverted, isDark, isColorBlind],
  );
  const load = async (under: number, signal: AbortSignal) =>
    diffTree(
      await ask(apiUrl("diff", terms, { under, nodes: DETAIL_NODES, limit: 1 }), { signal }),
    );

  const tools = (
    <label class="check">
      <input
        type="checkbox"
        checked={isColorBlind}
        onChange={() => palette.set(isColorBlind ? "" : "color-blind")}
      />
      Colour-blind palette
    </label>
  );
  return (
    <FlameGraph
      label="Flame graph of changes"
      actions={(frame) => <FocusAndHide frame={frame} />}
      {...{ base, load, read, tools }}
    />
  );
}
