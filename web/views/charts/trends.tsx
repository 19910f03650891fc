// Requests, errors and latency over time.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Group, SeriesAnswer } from "../../lib/fleet-answers";
import { formatShare } from "../../lib/format";
import { projectCounts } from "../../lib/series";
import { Estimated } from "../parts/estimated";
import { describeStep, type TimeLine, TimePlot } from "./time-plot";

type Field = "requests" | "errors" | "p50_us" | "p95_us" | "p99_us";

interface Trend {
  readonly title: string;
  readonly isCount: boolean;
  readonly lines: readonly { field: Field; color: string; name?: string }[];
}

const TRENDS: readonly Trend[] = [
  { title: "Requests", isCount: true, lines: [{ field: "requests", color: "chart-1" }] },
  { title: "Errors", isCount: true, lines: [{ field: "errors", color: "chart-bad" }] },
  {
    title: "Latency",
    isCount: false,
    lines: [
      { field: "p50_us", color: "chart-1", name: "p50" },
      { field: "p95_us", color: "chart-2", name: "p95" },
      { field: "p99_us", color: "chart-3", name: "p99" },
    ],
  },
];

function linesOf({ isCount, lines }: Trend, series: SeriesAnswer): TimeLine[] {
  return lines.flatMap(({ field, color }): TimeLine[] => {
    const counted = { values: series[field], color, look: isCount ? "bars" : "line" } as const;
    return field === "requests"
      ? [{ values: projectCounts(series, series.requests), color, look: "faint bars" }, counted]
      : [counted];
  });
}

interface TrendsProps {
  series: SeriesAnswer;
  whole: Group;
}

function TrendChart({ trend, series, whole }: TrendsProps & { trend: Trend }): VNode {
  const [pointed, setPointed] = useState<number | undefined>(undefined);
  const reading = (field: Field) => (pointed === undefined ? whole[field] : series[field][pointed]);
  const show = (field: Field) => {
    const value = reading(field);
    const margin =
      pointed === undefined ? whole.margins?.[field] : series.margins?.[field][pointed];
    return typeof value === "number" ? (
      <Estimated value={value} margin={margin} unit={trend.isCount ? "count" : "us"} />
    ) : (
      "–"
    );
  };
  const errors = reading("errors") ?? 0;

  return (
    <section class="card trend" aria-label={trend.title}>
      <header>
        <h2>{trend.title}</h2>
        <span class="hint">{describeStep(series, pointed)}</span>
      </header>
      <p class={whole.margins ? "headline estimated" : "headline"}>
        {trend.lines.map(({ field, color, name }) => (
          <span key={field}>
            {name && <small style={{ "--swatch": `var(--${color})` }}>{name}</small>}
            {show(field)}
            {field === "errors" && errors > 0 && (
              <em>{formatShare(errors, reading("requests") ?? 0)}</em>
            )}
          </span>
        ))}
      </p>
      <TimePlot
        label={`${trend.title} over time`}
        heightPx={128}
        series={series}
        unit={trend.isCount ? "count" : "us"}
        lines={() => linesOf(trend, series)}
        onPoint={setPointed}
      />
    </section>
  );
}

export function Trends(props: TrendsProps): VNode {
  return (
    <div class="trends">
      {TRENDS.map((trend) => (
        <TrendChart key={trend.title} trend={trend} {...props} />
      ))}
    </div>
  );
}
