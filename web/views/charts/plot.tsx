// uPlot in the page's colours, as wide as its box, with dragging reported and not acted on.

import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { useCell } from "../state/cell";
import { darkMode, token } from "../state/preferences";

export const PLOT_FONT = '11px "Inter", system-ui, sans-serif';

const TOUCH_SLOP_PX = 12;

export interface PlotSetup {
  readonly series: uPlot.Series[];
  readonly x: uPlot.Scale;
  readonly xAxis: uPlot.Axis;
  readonly yAxis: uPlot.Axis;
  /** Paints over the series. */
  draw?(plot: uPlot): void;
}

interface PlotProps {
  /** What it shows, for those who can't see it. */
  label: string;
  heightPx: number;
  data: uPlot.AlignedData;
  /** Called again for new data or a new theme. */
  setup(): PlotSetup;
  onPoint(index: number | undefined): void;
  onDrag(from: number, to: number): void;
}

/** Steps for an axis of counts, which has no fractions. */
export const WHOLE_STEPS = Array.from({ length: 12 }, (_, power) => 10 ** power).flatMap((ten) => [
  ten,
  2 * ten,
  5 * ten,
]);

/** The width of an axis that has these labels. */
function fitTicks(_plot: uPlot, labels: string[] | null): number {
  return 24 + 6.5 * Math.max(1, ...(labels ?? []).map((label) => label.length));
}

/** uPlot knows only the mouse. A finger points by touching, and drags by moving sideways. */
function followTouches(plot: uPlot): void {
  const { over } = plot;
  let startPx = 0;
  const follow = (event: PointerEvent) => {
    if (event.pointerType === "mouse") {
      return;
    }
    const box = over.getBoundingClientRect();
    const left = Math.min(Math.max(event.clientX - box.left, 0), box.width);
    startPx = event.type === "pointerdown" ? left : startPx;
    // The browser cancels a touch that turns out to scroll the page.
    const isDrag = event.type !== "pointercancel" && Math.abs(left - startPx) > TOUCH_SLOP_PX;
    if (event.type !== "pointercancel") {
      plot.setCursor({ left, top: 0 });
    }
    plot.setSelect(
      {
        left: Math.min(startPx, left),
        width: isDrag ? Math.abs(left - startPx) : 0,
        top: 0,
        height: box.height,
      },
      event.type === "pointerup",
    );
  };
  over.onpointerdown = over.onpointerup = over.onpointercancel = follow;
  over.onpointermove = (event) => event.buttons > 0 && follow(event);
}

function create(box: HTMLElement, latest: { current: PlotProps }): uPlot {
  const { series, x, xAxis, yAxis, draw } = latest.current.setup();
  const axis = { font: PLOT_FONT, stroke: token("text-muted"), ticks: { show: false } };
  const onSelect = (plot: uPlot) => {
    const { left, width } = plot.select;
    if (width > 3) {
      latest.current.onDrag(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
    }
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  const options: uPlot.Options = {
    width: box.clientWidth,
    height: latest.current.heightPx,
    padding: [14, 18, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: true, y: false, setScale: false } },
    scales: {
      x,
      y: { range: (_plot, least, most) => [1.05 * Math.min(least, 0), 1.05 * Math.max(most, 1)] },
    },
    axes: [
      { ...axis, size: 26, space: 70, grid: { show: false }, ...xAxis },
      {
        ...axis,
        size: fitTicks,
        gap: 8,
        space: 28,
        grid: { stroke: token("line"), width: 1 },
        ...yAxis,
      },
    ],
    series: [{}, ...series],
    hooks: {
      setSelect: [onSelect],
      setCursor: [(plot) => latest.current.onPoint(plot.cursor.idx ?? undefined)],
      ready: [followTouches],
      draw: draw ? [draw] : [],
    },
  };
  return new uPlot(options, latest.current.data, box);
}

export function Plot(props: PlotProps): VNode {
  const box = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  latest.current = props;
  const { heightPx, data } = props;

  useLayoutEffect(() => {
    const element = box.current as HTMLElement;
    const plot = create(element, latest);
    const resizes = new ResizeObserver(() =>
      plot.setSize({ width: element.clientWidth, height: heightPx }),
    );
    resizes.observe(element);
    return () => {
      resizes.disconnect();
      plot.destroy();
    };
  }, [data, heightPx, useCell(darkMode)]);

  const style = { height: `${heightPx}px` };
  return <div ref={box} class="plot" role="img" aria-label={props.label} style={style} />;
}
