import type { ComponentChildren, VNode } from "preact";
import { type Cell, useCell } from "../state/cell";

const GAP_PX = 14;

export interface Hover {
  readonly box: number;
  readonly xPx: number;
  readonly yPx: number;
}

interface TooltipProps {
  hover: Cell<Hover | undefined>;
  children(box: number): ComponentChildren;
}

/** Follows the mouse, and changes sides near the window's edge. */
export function Tooltip({ hover, children }: TooltipProps): VNode | null {
  const at = useCell(hover);
  if (!at) {
    return null;
  }
  const along = (px: number, flipsAtPx: number) =>
    px > flipsAtPx ? `max(0px, ${px - GAP_PX}px - 100%)` : `${px + GAP_PX}px`;
  const translate = `${along(at.xPx, 0.55 * innerWidth)} ${along(at.yPx, 0.75 * innerHeight)}`;
  return (
    <div class="tooltip" role="tooltip" style={{ translate }}>
      {children(at.box)}
    </div>
  );
}
