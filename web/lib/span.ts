// The stretch of a chart that is in view, as fractions of its whole width.

export type Span = readonly [left: number, right: number];

export const WHOLE: Span = [0, 1];

/** Enough for a microsecond of a quarter of an hour, with digits left for pixels. */
const NARROWEST = 1e-9;

function fit(left: number, width: number): Span {
  const start = Math.max(0, Math.min(left, 1 - width));
  return [start, start + width];
}

/** Magnifies by `factor`, keeping still the point that is `anchor` (0 to 1) across the view. */
export function zoomSpan([left, right]: Span, factor: number, anchor: number): Span {
  const width = Math.max(NARROWEST, Math.min(1, (right - left) / factor));
  return fit(left + anchor * (right - left - width), width);
}

/** Moves right by `views` times the width in view. */
export function panSpan([left, right]: Span, views: number): Span {
  return fit(left + views * (right - left), right - left);
}

/** Part of the way between two spans, at a steady rate of magnification. */
export function blendSpans(from: Span, to: Span, progress: number): Span {
  const fromWidth = from[1] - from[0];
  const toWidth = to[1] - to[0];
  const width = fromWidth * (toWidth / fromWidth) ** progress;
  const isPan = Math.abs(toWidth / fromWidth - 1) < 1e-6;
  const travelled = isPan ? progress : (width - fromWidth) / (toWidth - fromWidth);
  return fit(from[0] + travelled * (to[0] - from[0]), width);
}

export function formatSpan(span: Span): string {
  const digits = Math.ceil(-Math.log10(span[1] - span[0])) + 4;
  return span.map((edge) => Number(edge.toFixed(digits))).join(",");
}

export function parseSpan(text: string | undefined): Span | undefined {
  const [left, right] = (text ?? "").split(",").map(Number);
  return left >= 0 && left < right && right <= 1 ? [left, right] : undefined;
}

/** Round numbers from `from` to `to`, at most about `most` of them. */
export function ticks(from: number, to: number, most: number): number[] {
  const rough = (to - from) / Math.max(1, most);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(from / step);
  const length = Math.max(0, Math.floor(to / step) - first + 1) || 0;
  return Array.from({ length }, (_, index) => (first + index) * step);
}
