// Draws one frame of a flame graph or timeline.

import { fitLabel } from "../../lib/label";
import { NO_BOX, type Rows, rowCount, visitRow } from "../../lib/rows";
import type { Span } from "../../lib/span";

export const ROW_PX = 20;
/** Boxes narrower than this are drawn together. */
const GRAIN_PX = 1.5;
const LABEL_PADDING_PX = 5;
const NARROWEST_LABELLED_PX = 34;
export const FONT = '450 11.5px "Inter", system-ui, sans-serif';

export interface Scene {
  readonly rows: Rows;
  label(box: number): string;
  color(box: number): string;
}

export interface Inks {
  readonly surface: string;
  readonly text: string;
  readonly faded: string;
  readonly fadedText: string;
  readonly match: string;
  readonly matchText: string;
}

export interface Picture {
  readonly scene: Scene;
  readonly inks: Inks;
  readonly view: Span;
  readonly scrollPx: number;
  readonly widthPx: number;
  readonly heightPx: number;
  /** During a search, the result of `countMarked`. */
  readonly marked: Uint32Array | undefined;
  /** Both are outlined. */
  readonly selected: number;
  readonly pointed: number;
}

const characterWidths = new Map<number, number>();

/** For when the font has loaded. */
export function forgetTextWidths(): void {
  characterWidths.clear();
}

/** Where boxes `first` to `last` of one row are, cut to the canvas. */
function edgesPx({ scene, view, widthPx }: Picture, first: number, last: number): [number, number] {
  const { left, width } = scene.rows;
  const scale = widthPx / (view[1] - view[0]);
  const leftPx = Math.max(0, Math.round((left[first] - view[0]) * scale));
  const rightPx = Math.min(widthPx + 1, Math.round((left[last] + width[last] - view[0]) * scale));
  return [leftPx, rightPx];
}

function paintRow(context: CanvasRenderingContext2D, picture: Picture, row: number): void {
  const { scene, inks, view, marked } = picture;
  const topPx = row * ROW_PX - picture.scrollPx;
  const isAboveSelected = row < scene.rows.row[picture.selected];
  const grain = (GRAIN_PX * (view[1] - view[0])) / picture.widthPx;
  const characterPx = (code: number): number => {
    let widthPx = characterWidths.get(code);
    if (widthPx === undefined) {
      widthPx = context.measureText(String.fromCodePoint(code)).width;
      characterWidths.set(code, widthPx);
    }
    return widthPx;
  };
  let ink = "";
  const use = (color: string): void => {
    if (color !== ink) {
      ink = color;
      context.fillStyle = color;
    }
  };

  visitRow(scene.rows, row, view, grain, (first, end) => {
    const box = scene.rows.order[first];
    const [leftPx, rightPx] = edgesPx(picture, box, scene.rows.order[end - 1]);
    const sizePx = rightPx - leftPx;
    const isMatch = marked !== undefined && marked[end] > marked[first];
    if (sizePx <= 0 && !isMatch) {
      return;
    }
    use(marked ? (isMatch ? inks.match : inks.faded) : scene.color(box));
    // The callers of what is zoomed to are cut to the view, so they must not look to scale.
    context.globalAlpha = isAboveSelected && !marked && sizePx >= picture.widthPx ? 0.45 : 1;
    context.fillRect(leftPx, topPx, sizePx > 2 ? sizePx - 1 : Math.max(1, sizePx), ROW_PX - 1);
    context.globalAlpha = 1;
    if (sizePx >= NARROWEST_LABELLED_PX) {
      const label = fitLabel(scene.label(box), sizePx - 2 * LABEL_PADDING_PX, characterPx);
      use(marked ? (isMatch ? inks.matchText : inks.fadedText) : inks.text);
      context.fillText(label, leftPx + LABEL_PADDING_PX, topPx + 14);
    }
  });
}

/** A bar along the bottom that shows which part of the whole is in view. */
function paintPosition(context: CanvasRenderingContext2D, picture: Picture): void {
  const { inks, view, widthPx, heightPx } = picture;
  if (view[1] - view[0] < 1) {
    const sizePx = Math.max(4, (view[1] - view[0]) * widthPx);
    context.fillStyle = inks.faded;
    context.fillRect(0, heightPx - 4, widthPx, 4);
    context.fillStyle = inks.fadedText;
    context.fillRect(Math.min(view[0] * widthPx, widthPx - sizePx), heightPx - 4, sizePx, 4);
  }
}

export function paint(context: CanvasRenderingContext2D, picture: Picture): void {
  const { scene, inks, scrollPx, widthPx, heightPx } = picture;
  context.fillStyle = inks.surface;
  context.fillRect(0, 0, widthPx + 1, heightPx + 1);
  context.font = FONT;
  const endRow = Math.min(rowCount(scene.rows), Math.ceil((scrollPx + heightPx) / ROW_PX));
  for (let row = Math.max(0, Math.floor(scrollPx / ROW_PX)); row < endRow; row++) {
    paintRow(context, picture, row);
  }

  paintPosition(context, picture);

  context.strokeStyle = inks.text;
  context.lineWidth = 1.5;
  for (const box of [picture.selected, picture.pointed].filter((each) => each !== NO_BOX)) {
    const [leftPx, rightPx] = edgesPx(picture, box, box);
    const topPx = scene.rows.row[box] * ROW_PX - scrollPx;
    if (rightPx >= leftPx) {
      const sizePx = Math.max(1, rightPx - leftPx - 2.5);
      context.strokeRect(leftPx + 0.75, topPx + 0.75, sizePx, ROW_PX - 2.5);
    }
  }
}
