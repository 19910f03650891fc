// A plot over the steps of a series, with releases marked. Dragging narrows the page's range.

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import uPlot from "uplot";
import type { SeriesAnswer } from "../../lib/fleet-answers";
import { formatMoment, formatValue, type Unit } from "../../lib/format";
import { deploysOf, isPartial } from "../../lib/series";
import { stepsOver, withRange } from "../../lib/time-range";
import { currentPlace, setSelection } from "../state/navigation";
import { token } from "../state/preferences";
import { PLOT_FONT, Plot, type PlotSetup, WHOLE_STEPS } from "./plot";

export interface TimeLine {
  readonly values: readonly (number | null)[];
  readonly color: string;
  readonly look: "line" | "bars" | "faint bars";
}

interface TimePlotProps {
  label: string;
  heightPx: number;
  series: SeriesAnswer;
  unit: Unit;
  /** Asked for again when `series` changes. */
  lines(): TimeLine[];
  onPoint(step: number | undefined): void;
}

const DAY_S = 86400;
const TICKS_S = [1, 2, 5, 10, 15, 30].concat(
  [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080, 43200, 525600].map(
    (minutes) => 60 * minutes,
  ),
);
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const stopwatch = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

function formatTick(unixS: number, stepS: number): string {
  const time = (stepS < 60 ? stopwatch : clock).format(unixS * 1000);
  return stepS >= DAY_S || time === "00:00" ? calendar.format(unixS * 1000) : time;
}

/** When the step that is pointed at began, or "". */
export function describeStep(series: SeriesAnswer, step: number | undefined): string {
  if (step === undefined || step >= series.time.length) {
    return "";
  }
  return formatMoment(series.time[step] * 1000) + (isPartial(series, step) ? ", in part" : "");
}

/** It is the newest that keeps its name where names would collide. */
function markReleases(plot: uPlot, series: SeriesAnswer): void {
  const { ctx: context, bbox } = plot;
  const scale = uPlot.pxRatio;
  context.save();
  context.font = PLOT_FONT.replace("11", `${11 * scale}`);
  context.textAlign = "right";
  context.textBaseline = "bottom";
  context.fillStyle = token("text-muted");
  let freeUntil = bbox.left + bbox.width + 16 * scale;
  for (const { release, unixS } of deploysOf(series)) {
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

function styleOf({ values, color, look }: TimeLine): uPlot.Series {
  const ink = token(color);
  if (look !== "line") {
    const paths = uPlot.paths.bars?.({ size: [0.8, 48] });
    return {
      paths,
      fill: ink,
      alpha: look === "bars" ? 1 : 0.3,
      width: 0,
      points: { show: false },
    };
  }
  // A point with no neighbour has no line to be seen on.
  const lonely = [...values.keys()].filter((at) =>
    [-1, 1].every((by) => typeof values[at + by] !== "number"),
  );
  return { stroke: ink, width: 1.5, points: { show: true, size: 5, fill: ink, filter: lonely } };
}

export function TimePlot({ label, heightPx, series, unit, ...props }: TimePlotProps): VNode {
  const { time, step_s } = series;
  const lines = useMemo(props.lines, [series]);
  const data = useMemo(
    (): uPlot.AlignedData => [
      time.map((startS) => startS + step_s / 2),
      ...lines.map(({ values }) => [...values]),
    ],
    [lines],
  );
  const setup = (): PlotSetup => ({
    x: { range: [time[0], time[time.length - 1] + step_s] },
    xAxis: {
      incrs: TICKS_S.filter((tickS) => tickS >= Math.min(step_s, 60)),
      values: (_plot, ticks, _axis, _space, stepS) => ticks.map((at) => formatTick(at, stepS)),
    },
    yAxis: { incrs: WHOLE_STEPS, values: (_, ticks) => ticks.map((at) => formatValue(at, unit)) },
    series: lines.map(styleOf),
    draw: (plot) => markReleases(plot, series),
  });
  const deploys = deploysOf(series).map(
    ({ release, unixS }) => `. Release ${release} began ${formatMoment(unixS * 1000)}`,
  );
  return (
    <Plot
      label={label + deploys.slice(0, 3).join("")}
      {...{ heightPx, data, setup }}
      onPoint={props.onPoint}
      onDrag={(fromS, toS) =>
        setSelection(withRange(currentPlace.get().selection, ...stepsOver(fromS, toS, step_s)))
      }
    />
  );
}
