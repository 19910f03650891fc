// Boxes in rows: the geometry that flame graphs and timelines share. Every look-up is a binary
// search, so a frame costs what is visible and not what exists.

import type { Span } from "./span";

export const NO_BOX = -1;

export interface Rows {
  /** By box, as fractions of the whole width. The boxes of one row don't overlap. */
  readonly left: Float64Array;
  readonly width: Float64Array;
  readonly row: Uint32Array;
  /** The boxes that have a width, row by row and from left to right. */
  readonly order: Uint32Array;
  /** Where each row begins in `order`, and then where the last one ends. */
  readonly rowStart: readonly number[];
}

export function rowCount(rows: Rows): number {
  return rows.rowStart.length - 1;
}

export function boxSpan(rows: Rows, box: number): Span {
  return [rows.left[box], Math.min(1, rows.left[box] + rows.width[box])];
}

/** The first position from `low` up to `high` whose box ends after `at`. */
function firstEndingAfter(rows: Rows, low: number, high: number, at: number): number {
  while (low < high) {
    const middle = (low + high) >>> 1;
    const box = rows.order[middle];
    if (rows.left[box] + rows.width[box] > at) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

export function boxAt(rows: Rows, row: number, at: number): number {
  if (row < 0 || row >= rowCount(rows)) {
    return NO_BOX;
  }
  const end = rows.rowStart[row + 1];
  const position = firstEndingAfter(rows, rows.rowStart[row], end, at);
  return position < end && rows.left[rows.order[position]] <= at ? rows.order[position] : NO_BOX;
}

/**
 * Visits what is in view in one row, as runs of positions in `order`. A run is one box, or all
 * those that end within the same `grain` of width, so there are at most two runs a grain.
 */
export function visitRow(
  rows: Rows,
  row: number,
  [viewLeft, viewRight]: Span,
  grain: number,
  visit: (first: number, end: number) => void,
): void {
  const end = rows.rowStart[row + 1];
  let position = firstEndingAfter(rows, rows.rowStart[row], end, viewLeft);
  while (position < end && rows.left[rows.order[position]] < viewRight) {
    const box = rows.order[position];
    const next =
      rows.width[box] >= grain
        ? position + 1
        : firstEndingAfter(rows, position + 1, end, rows.left[box] + grain);
    visit(position, next);
    position = next;
  }
}

/** The widest box of `row` whose middle lies within the span. */
function widestWithin(rows: Rows, row: number, [left, right]: Span): number {
  let widest = NO_BOX;
  visitRow(rows, row, [left, right], 0, (position) => {
    const box = rows.order[position];
    const middle = rows.left[box] + rows.width[box] / 2;
    const isWider = widest === NO_BOX || rows.width[box] > rows.width[widest];
    if (middle >= left && middle <= right && isWider) {
      widest = box;
    }
  });
  return widest;
}

export type Direction = "up" | "down" | "left" | "right";

/** Where an arrow key leads from `box`: to itself if there is nothing that way. */
export function neighbour(rows: Rows, box: number, direction: Direction): number {
  const row = rows.row[box];
  const middle = rows.left[box] + rows.width[box] / 2;
  if (direction === "left" || direction === "right") {
    const [start, end] = [rows.rowStart[row], rows.rowStart[row + 1]];
    const position = firstEndingAfter(rows, start, end, middle) + (direction === "left" ? -1 : 1);
    return position >= start && position < end ? rows.order[position] : box;
  }
  const step = direction === "up" ? -1 : 1;
  for (let next = row + step; next >= 0 && next < rowCount(rows); next += step) {
    const within = step > 0 ? widestWithin(rows, next, boxSpan(rows, box)) : NO_BOX;
    const found = within === NO_BOX ? boxAt(rows, next, middle) : within;
    if (found !== NO_BOX) {
      return found;
    }
  }
  return box;
}

/** For each position in `order`, how many marked boxes come before it; then how many in all. */
export function countMarked(rows: Rows, marked: Uint8Array): Uint32Array {
  const before = new Uint32Array(rows.order.length + 1);
  for (let position = 0; position < rows.order.length; position++) {
    before[position + 1] = before[position] + marked[rows.order[position]];
  }
  return before;
}

/** The deepest box that is under the whole of `span`, counting down from the first row. */
export function boxCovering(rows: Rows, [left, right]: Span): number {
  const slack = (right - left) / 1000;
  let covering = NO_BOX;
  for (let row = 0; ; row++) {
    const box = boxAt(rows, row, left + slack);
    if (box === NO_BOX || box !== boxAt(rows, row, right - slack)) {
      return covering;
    }
    covering = box;
  }
}
