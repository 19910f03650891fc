// What the mouse, a trackpad and fingers do to a chart of boxes.

import { NO_BOX } from "../../lib/rows";
import { panSpan, type Span, zoomSpan } from "../../lib/span";
import type { BoxCanvas } from "./box-canvas";

const DRAG_THRESHOLD_PX = 4;

export interface GestureHandlers {
  move(view: Span): void;
  pick(box: number): void;
  hover(box: number, event: MouseEvent): void;
}

export function listenForGestures(chart: BoxCanvas, handlers: GestureHandlers): void {
  const { scroller } = chart;
  const pressed = new Map<number, PointerEvent>();
  let isDragging = false;

  const drag = (from: PointerEvent, to: PointerEvent): void => {
    const other = [...pressed.values()].find(({ pointerId }) => pointerId !== to.pointerId);
    if (other) {
      const gapPx = ({ clientX }: PointerEvent) => Math.max(20, Math.abs(clientX - other.clientX));
      handlers.move(zoomSpan(chart.view, gapPx(to) / gapPx(from), chart.across(other)));
    } else {
      scroller.scrollTop += from.clientY - to.clientY;
      handlers.move(panSpan(chart.view, (from.clientX - to.clientX) / scroller.clientWidth));
    }
  };

  scroller.addEventListener("pointerdown", (event) => {
    // The scrollbar is the scroller itself, and everything else is inside it.
    if (event.button === 0 && event.target !== scroller) {
      pressed.set(event.pointerId, event);
      scroller.setPointerCapture(event.pointerId);
      isDragging = pressed.size > 1;
    }
  });
  scroller.addEventListener("pointermove", (event) => {
    const last = pressed.get(event.pointerId);
    if (!last) {
      handlers.hover(chart.boxUnder(event), event);
      return;
    }
    const travelPx = Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY);
    isDragging ||= travelPx > DRAG_THRESHOLD_PX;
    if (isDragging) {
      handlers.hover(NO_BOX, event);
      drag(last, event);
      pressed.set(event.pointerId, event);
    }
  });
  scroller.addEventListener("pointerup", (event) => {
    const box = chart.boxUnder(event);
    if (pressed.delete(event.pointerId) && !isDragging && box !== NO_BOX) {
      handlers.hover(NO_BOX, event);
      handlers.pick(box);
    }
  });
  scroller.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
  scroller.addEventListener("pointerleave", (event) => handlers.hover(NO_BOX, event));

  const onWheel = (event: WheelEvent): void => {
    handlers.hover(NO_BOX, event);
    // A pinch on a trackpad arrives as the wheel with Ctrl.
    if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      const factor = 2 ** (-Math.max(-40, Math.min(40, event.deltaY)) / 70);
      handlers.move(zoomSpan(chart.view, factor, chart.across(event)));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      event.preventDefault();
      handlers.move(panSpan(chart.view, (event.deltaX || event.deltaY) / scroller.clientWidth));
    }
  };
  scroller.addEventListener("wheel", onWheel, { passive: false });
}
