// A canvas inside a native scroller, repainted at most once a frame. It works outside Preact, so
// panning and zooming render no components.

import { boxAt, NO_BOX } from "../../lib/rows";
import { blendSpans, type Span, WHOLE } from "../../lib/span";
import { FONT, forgetTextWidths, type Inks, paint, ROW_PX, type Scene } from "./paint";

const GLIDE_MS = 180;

export interface Content {
  readonly scene: Scene;
  readonly inks: Inks;
  readonly marked: Uint32Array | undefined;
  readonly selected: number;
}

export class BoxCanvas {
  /** Where the view is, or is gliding to. */
  view: Span = WHOLE;
  private shown: Span = WHOLE;
  private glide?: { from: Span; startMs: number };
  private content?: Content;
  private pointed = NO_BOX;
  private request = 0;
  private readonly resizes = new ResizeObserver(() => this.paintNow());

  constructor(
    readonly scroller: HTMLElement,
    private readonly canvas: HTMLCanvasElement,
    private readonly onPaint: (view: Span) => void,
  ) {
    this.resizes.observe(scroller);
    scroller.addEventListener("scroll", () => this.repaint(), { passive: true });
    if (!document.fonts.check(FONT)) {
      void document.fonts.load(FONT).then(() => {
        forgetTextWidths();
        this.repaint();
      });
    }
  }

  destroy(): void {
    this.resizes.disconnect();
    cancelAnimationFrame(this.request);
    this.content = undefined;
  }

  show(content: Content): void {
    if (content.scene.rows !== this.content?.scene.rows) {
      this.pointed = NO_BOX;
    }
    this.content = content;
    this.repaint();
  }

  moveTo(view: Span, shouldGlide: boolean): void {
    const glides = shouldGlide && !matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.glide = glides ? { from: this.shown, startMs: performance.now() } : undefined;
    this.view = view;
    this.repaint();
  }

  /** Outlines the box that is under the mouse or the keyboard's cursor. */
  point(box: number): void {
    if (box !== this.pointed) {
      this.pointed = box;
      this.repaint();
    }
  }

  /** Scrolls only if the row, or one of the next `rowsBelow`, is out of sight. */
  reveal(row: number, rowsBelow: number): void {
    const { scrollTop, clientHeight } = this.scroller;
    if (row * ROW_PX < scrollTop || (row + 1 + rowsBelow) * ROW_PX > scrollTop + clientHeight) {
      this.scroller.scrollTop = (row - Math.floor(clientHeight / ROW_PX / 3)) * ROW_PX;
    }
  }

  /** How far across the view an event is, from 0 to 1. */
  across(event: MouseEvent): number {
    return (event.clientX - this.canvas.getBoundingClientRect().left) / this.scroller.clientWidth;
  }

  boxUnder(event: MouseEvent): number {
    const yPx = event.clientY - this.canvas.getBoundingClientRect().top + this.scroller.scrollTop;
    const at = this.shown[0] + this.across(event) * (this.shown[1] - this.shown[0]);
    return this.content ? boxAt(this.content.scene.rows, Math.floor(yPx / ROW_PX), at) : NO_BOX;
  }

  private repaint(): void {
    this.request ||= requestAnimationFrame(() => this.paintNow());
  }

  private advanceGlide(): void {
    const progress = this.glide ? (performance.now() - this.glide.startMs) / GLIDE_MS : 1;
    if (this.glide && progress < 1) {
      this.shown = blendSpans(this.glide.from, this.view, 1 - (1 - progress) ** 3);
      this.repaint();
    } else {
      this.shown = this.view;
      this.glide = undefined;
    }
  }

  private paintNow(): void {
    cancelAnimationFrame(this.request);
    this.request = 0;
    const { canvas, content } = this;
    const { clientWidth: widthPx, clientHeight: heightPx, scrollTop } = this.scroller;
    const context = canvas.getContext("2d", { alpha: false });
    if (!content || !context || widthPx === 0) {
      return;
    }
    const width = Math.round(widthPx * devicePixelRatio);
    const height = Math.round(heightPx * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      Object.assign(canvas.style, { width: `${widthPx}px`, height: `${heightPx}px` });
    }
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.advanceGlide();
    paint(context, {
      ...content,
      view: this.shown,
      scrollPx: Math.round(scrollTop),
      widthPx,
      heightPx,
      pointed: this.pointed,
    });
    this.onPaint(this.shown);
  }
}
