// What one function or query has cost over time, for its panel.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { CostSeries, SeriesAnswer } from "../../lib/fleet-answers";
import { formatCount } from "../../lib/format";
import { type Term, termValue } from "../../lib/selection";
import { Estimated } from "../parts/estimated";
import { Loaded } from "../parts/layout";
import { apiUrl, useApi } from "../state/api";
import { describeStep, TimePlot } from "./time-plot";

interface HistoryProps {
  terms: readonly Term[];
  of: { function: string } | { span: string; caller: string | undefined };
}

const TOTAL = { field: "mean_total", color: "chart-1", name: "Total" } as const;
const SELF = { field: "mean_self", color: "chart-2", name: "Self" } as const;

function CostChart(props: { series: SeriesAnswer; cost: CostSeries; isSpan: boolean }): VNode {
  const { series, cost, isSpan } = props;
  const [pointed, setPointed] = useState<number | undefined>(undefined);
  const lines = isSpan ? [{ ...TOTAL, name: "Time" }] : [TOTAL, SELF];
  const at = (column?: readonly (number | null)[]) =>
    pointed === undefined ? undefined : column?.[pointed];
  const calls = at(cost.mean_calls);
  return (
    <>
      <p class="readings">
        <span class="hint">
          {describeStep(series, pointed) || `${cost.estimate ? "Estimated, per" : "Per"} request`}
        </span>
        {lines.map(({ field, color, name }) => {
          const value = at(cost[field]);
          return (
            <span key={field}>
              <small style={{ "--swatch": `var(--${color})` }}>{name}</small>
              {typeof value === "number" && (
                <Estimated value={value} unit={cost.unit} margin={at(cost.margin)} />
              )}
            </span>
          );
        })}
        {typeof calls === "number" && (
          <span>
            <small>{isSpan ? "Runs" : "Calls"}</small>
            {formatCount(calls)}
          </span>
        )}
      </p>
      <TimePlot
        label="Cost over time"
        heightPx={112}
        series={series}
        unit={cost.unit}
        lines={() =>
          lines.map(({ field, color }) => ({ values: cost[field], color, look: "line" }))
        }
        onPoint={setPointed}
      />
    </>
  );
}

/** One request, or a heap snapshot, has no history. */
export function History({ terms, of }: HistoryProps): VNode | null {
  const hasHistory = termValue(terms, "id") === undefined && termValue(terms, "kind") !== "heap";
  const loading = useApi<SeriesAnswer>(
    hasHistory ? apiUrl("series", terms, { ...of, fit: 1 }) : undefined,
  );
  return hasHistory ? (
    <section class="history" aria-label="History">
      <Loaded from={loading}>
        {(series) =>
          series.cost?.name ? (
            <CostChart series={series} cost={series.cost} isSpan={"span" in of} />
          ) : (
            <p class="readings hint">No history: {series.notes.at(-1)}</p>
          )
        }
      </Loaded>
    </section>
  ) : null;
}
