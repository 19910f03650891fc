// A stretch of a latency histogram. In a URL it is two numbers of microseconds.

export type Band = readonly [fromUs: number, toUs: number];

export function parseBand(text: string | undefined): Band | undefined {
  const [fromUs, toUs] = (text ?? "").split(",").map(Number);
  return fromUs >= 0 && fromUs < toUs ? [fromUs, toUs] : undefined;
}

/** The whole buckets that a drag touches; bucket `n` runs from `n` to `n + 1`. */
export function bandOver(edgesUs: readonly number[], from: number, to: number): Band {
  const last = edgesUs.length - 1;
  const first = Math.max(0, Math.min(last - 1, Math.floor(from)));
  const end = Math.max(first + 1, Math.min(last, Math.ceil(to)));
  return [Math.floor(edgesUs[first]), Math.ceil(edgesUs[end])];
}
