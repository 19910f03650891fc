// Requests, errors and latency over time, with releases marked. Dragging narrows the range.

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import uPlot from "uplot";
import type { Group, SeriesAnswer } from "../../lib/fleet-answers";
import { formatCount, formatMoment, formatShare, formatTime } from "../../lib/format";
import type { Selection } from "../../lib/selection";
import { stepsOver, withRange } from "../../lib/time-range";
import { Estimated } from "../parts/estimated";
import { setSelection } from "../state/navigation";
import { token } from "../state/preferences";
import { PLOT_FONT, Plot, type PlotSetup, WHOLE_STEPS } from "./plot";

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

const DAY_S = 86400;
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

function formatTick(unixS: number, stepS: number): string {
  const time = clock.format(unixS * 1000);
  return stepS >= DAY_S || time === "00:00" ? calendar.format(unixS * 1000) : time;
}

/** Newest first, so that it is the newest that keeps its name where names would collide. */
function markReleases(plot: uPlot, { releases, time }: SeriesAnswer): void {
  const { ctx: context, bbox } = plot;
  const scale = uPlot.pxRatio;
  context.save();
  context.font = PLOT_FONT.replace("11", `${11 * scale}`);
  context.textAlign = "right";
  context.textBaseline = "bottom";
  context.fillStyle = token("text-muted");
  let freeUntil = bbox.left + bbox.width + 16 * scale;
  for (const { release, first_seen } of [...releases].reverse()) {
    const unixS = Date.parse(first_seen) / 1000;
    if (release === "" || unixS <= time[0]) {
      continue;
    }
    const x = Math.round(plot.valToPos(unixS, "x", true));
    for (let y = bbox.top; y < bbox.top + bbox.height; y += 5 * scale) {
      context.fillRect(x, y, scale, 2 * scale);
    }
    const name = release.length > 14 ? `${release.slice(0, 13)}…` : release;
    const width = context.measureText(name).width;
    const right = Math.min(x + width / 2, freeUntil);
    if (right >= x) {
      context.fillText(name, right, bbox.top - scale);
      freeUntil = right - width - 6 * scale;
    }
  }
  context.restore();
}

function setUp({ isCount, lines }: Trend, series: SeriesAnswer): PlotSetup {
  const { time, step_s } = series;
  const format = isCount ? formatCount : formatTime;
  const bars = uPlot.paths.bars?.({ size: [0.8, Infinity] });
  // A point with no neighbour has no line to be seen on.
  const lonely = (plot: uPlot, line: number) =>
    [...time.keys()].filter((at) => [-1, 1].every((by) => !plot.data[line][at + by]));
  return {
    x: { range: [time[0], time[time.length - 1] + step_s] },
    xAxis: {
      incrs: [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080, 43200, 525600].map(
        (minutes) => 60 * minutes,
      ),
      values: (_plot, ticks, _axis, _space, stepS) => ticks.map((at) => formatTick(at, stepS)),
    },
    yAxis: { incrs: WHOLE_STEPS, values: (_plot, ticks) => ticks.map(format) },
    series: lines.map(({ color }) => {
      const ink = token(color);
      return isCount
        ? { paths: bars, fill: ink, width: 0, points: { show: false } }
        : { stroke: ink, width: 1.5, points: { show: true, size: 5, fill: ink, filter: lonely } };
    }),
    draw: (plot) => markReleases(plot, series),
  };
}

interface TrendsProps {
  selection: Selection;
  series: SeriesAnswer;
  whole: Group;
}

function TrendChart({ trend, selection, series, whole }: TrendsProps & { trend: Trend }): VNode {
  const [pointed, setPointed] = useState<number | undefined>(undefined);
  const data = useMemo(
    (): uPlot.AlignedData => [
      series.time.map((startS) => startS + series.step_s / 2),
      ...trend.lines.map(({ field }) => series[field]),
    ],
    [series],
  );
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
        <span class="hint">
          {pointed !== undefined &&
            series.time[pointed] &&
            formatMoment(series.time[pointed] * 1000)}
        </span>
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
      <Plot
        label={`${trend.title} over time`}
        heightPx={128}
        data={data}
        setup={() => setUp(trend, series)}
        onPoint={setPointed}
        onDrag={(fromS, toS) =>
          setSelection(withRange(selection, ...stepsOver(fromS, toS, series.step_s)))
        }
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
