// The part that flame graphs and timelines share: boxes to pan, zoom, point at and pick.

import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { NO_ZOOM } from "../../lib/pipeline";
import { boxSpan, countMarked, type Direction, NO_BOX, neighbour, rowCount } from "../../lib/rows";
import { formatSpan, panSpan, parseSpan, type Span, WHOLE, zoomSpan } from "../../lib/span";
import { IconButton } from "../parts/icon";
import { Cell, useCell } from "../state/cell";
import { useShortcuts } from "../state/keys";
import { currentPlace, setOptions } from "../state/navigation";
import { darkMode, token } from "../state/preferences";
import { BoxCanvas } from "./box-canvas";
import { listenForGestures } from "./gestures";
import { type Inks, ROW_PX, type Scene } from "./paint";
import { type Hover, Tooltip } from "./tooltip";
import { SETTLE_MS, useScroll } from "./use-scroll";

const ARROWS: Record<string, Direction | undefined> = {
  ArrowUp: "up",
  ArrowDown: "down",
  ArrowLeft: "left",
  ArrowRight: "right",
};

interface BoxChartProps {
  label: string;
  scene: Scene;
  /** By box: 1 if it matches the search. */
  marked: Uint8Array | undefined;
  /** It fills the view, unless the URL has a `span`. */
  selected: number;
  onPick(box: number): void;
  tooltip(box: number): ComponentChildren;
  /** One sentence, for screen readers. */
  describe(box: number): string;
  /** Receives the view as each frame is painted. */
  painted?: Cell<Span>;
}

function readInks(): Inks {
  return {
    surface: token("surface"),
    text: token("box-text"),
    faded: token("box-faded"),
    fadedText: token("text-muted"),
    match: token("box-match"),
    matchText: token("box-match-text"),
  };
}

export function BoxChart(props: BoxChartProps): VNode {
  const { label, scene, marked, selected } = props;
  const { rows } = scene;
  const latest = useRef(props);
  latest.current = props;
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const chart = useRef<BoxCanvas>(null);
  const settling = useRef(0);
  const [hover] = useState(() => new Cell<Hover | undefined>(undefined));
  const [cursor, setCursor] = useState(NO_BOX);
  const inks = useMemo(readInks, [useCell(darkMode)]);
  const counted = useMemo(() => marked && countMarked(rows, marked), [rows, marked]);
  const { span } = useCell(currentPlace).options;
  const view = parseSpan(span) ?? (selected === NO_BOX ? WHOLE : boxSpan(rows, selected));

  const isZoomed = view[1] - view[0] < 1;

  const move = (to: Span, shouldGlide: boolean) => {
    chart.current?.moveTo(to, shouldGlide);
    clearTimeout(settling.current);
    const settle = () => setOptions({ span: formatSpan(to) }, "replace");
    settling.current = setTimeout(settle, SETTLE_MS);
  };
  const pick = (box: number) => {
    clearTimeout(settling.current);
    latest.current.onPick(box);
  };

  useLayoutEffect(() => {
    const created = new BoxCanvas(
      scroller.current as HTMLElement,
      canvas.current as HTMLCanvasElement,
      (shown) => latest.current.painted?.set(shown),
    );
    created.moveTo(view, false);
    listenForGestures(created, {
      move: (to) => move(to, false),
      pick,
      hover: (box, { clientX, clientY }) => {
        created.point(box);
        hover.set(box === NO_BOX ? undefined : { box, xPx: clientX, yPx: clientY });
      },
    });
    chart.current = created;
    return () => {
      clearTimeout(settling.current);
      created.destroy();
    };
  }, []);

  useLayoutEffect(() => {
    chart.current?.show({ scene, inks, marked: counted, selected });
  }, [scene, inks, counted, selected]);

  useLayoutEffect(() => {
    if (chart.current && formatSpan(chart.current.view) !== formatSpan(view)) {
      clearTimeout(settling.current);
      chart.current.moveTo(view, true);
    }
  }, [view[0], view[1]]);

  const onScroll = useScroll(chart, rows, selected);
  useLayoutEffect(() => setCursor(NO_BOX), [selected]);

  const zoom = (factor: number) => move(zoomSpan(chart.current?.view ?? WHOLE, factor, 0.5), true);
  const pan = (views: number) => move(panSpan(chart.current?.view ?? WHOLE, views), true);
  const reset = () => {
    clearTimeout(settling.current);
    chart.current?.moveTo(WHOLE, true);
    setOptions(NO_ZOOM);
  };
  useShortcuts({
    "+": () => zoom(2),
    "=": () => zoom(2),
    "-": () => zoom(0.5),
    "0": reset,
    Escape: isZoomed ? reset : undefined,
    a: () => pan(-0.25),
    d: () => pan(0.25),
  });

  const hasCursor = cursor !== NO_BOX && rows.width[cursor] > 0;
  const onKeyDown = (event: KeyboardEvent) => {
    const direction = ARROWS[event.key];
    const from = hasCursor ? cursor : selected;
    if (direction && chart.current && !event.altKey) {
      const to = from === NO_BOX ? rows.order[0] : neighbour(rows, from, direction);
      const [left, right] = boxSpan(rows, to);
      const [viewLeft, viewRight] = chart.current.view;
      const slack = (viewRight - viewLeft) / 1000;
      if (right <= viewLeft + slack || left >= viewRight - slack) {
        move([left, right], true);
      }
      chart.current.point(to);
      chart.current.reveal(rows.row[to], 2);
      setCursor(to);
      event.preventDefault();
    } else if (event.key === "Enter" && hasCursor) {
      pick(cursor);
    }
  };

  return (
    <div class="box-chart">
      <div
        ref={scroller}
        class="box-scroller"
        role="application"
        aria-label={`${label}. Arrow keys move between boxes, and Enter zooms to one.`}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it is operated with the keyboard
        tabIndex={0}
        onKeyDown={onKeyDown}
        onScroll={onScroll}
      >
        <div style={{ minHeight: `max(100%, ${(rowCount(rows) + 2) * ROW_PX}px)` }}>
          <canvas ref={canvas} />
        </div>
      </div>
      <div class="zoom-controls">
        {isZoomed && (
          <button type="button" class="quiet" onClick={reset}>
            Reset zoom
          </button>
        )}
        <IconButton icon="minus" label="Zoom out" onClick={() => zoom(0.5)} />
        <IconButton icon="plus" label="Zoom in" onClick={() => zoom(2)} />
      </div>
      <p class="cursor" aria-live="polite">
        {hasCursor && props.describe(cursor)}
      </p>
      <Tooltip hover={hover}>{(box) => rows.width[box] > 0 && props.tooltip(box)}</Tooltip>
    </div>
  );
}
