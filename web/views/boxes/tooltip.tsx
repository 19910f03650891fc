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

/** Follows the mouse, on the side that has more room. */
export function Tooltip({ hover, children }: TooltipProps): VNode | null {
  const at = useCell(hover);
  if (!at) {
    return null;
  }
  const along = (px: number, roomPx: number) =>
    px > 0.6 * roomPx ? `max(0px, ${px - GAP_PX}px - 100%)` : `${px + GAP_PX}px`;
  const translate = `${along(at.xPx, innerWidth)} ${along(at.yPx, innerHeight)}`;
  return (
    <div class="tooltip" role="tooltip" style={{ translate }}>
      {children(at.box)}
    </div>
  );
}
