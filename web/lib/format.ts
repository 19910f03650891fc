// Numbers and times as people read them: three significant digits, and a unit that fits.

export type Unit = "us" | "bytes" | "count";

const MINUS = "−";
const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** Each step is a suffix and how many of it make the next one. */
type Ladder = readonly (readonly [suffix: string, next: number])[];

const TIMES: Ladder = [
  [" µs", 1000],
  [" ms", 1000],
  [" s", 60],
  [" min", 60],
  [" h", 24],
  [" d", Infinity],
];
const SIZES: Ladder = [
  [" B", 1024],
  [" KB", 1024],
  [" MB", 1024],
  [" GB", 1024],
  [" TB", Infinity],
];
const LARGE_COUNTS: Ladder = [
  ["", 1000],
  ["k", 1000],
  ["M", 1000],
  ["G", Infinity],
];

function rounded(value: number): number {
  return value >= 100 ? Math.round(value) : Number(value.toPrecision(3));
}

function climb(value: number, ladder: Ladder): string {
  let size = Math.abs(value);
  for (const [suffix, next] of ladder) {
    if (rounded(size) < next) {
      return `${value < 0 ? MINUS : ""}${rounded(size)}${suffix}`;
    }
    size /= next;
  }
  return "–";
}

export function formatTime(us: number): string {
  return us === 0 ? "0" : climb(us, TIMES);
}

export function formatBytes(bytes: number): string {
  return climb(Math.round(bytes), SIZES);
}

/** Exact up to ten million, since people compare call counts digit by digit. */
export function formatCount(count: number): string {
  const size = Math.abs(count);
  if (size < 100 || size >= 1e7) {
    return climb(count, LARGE_COUNTS);
  }
  return (count < 0 ? MINUS : "") + grouped.format(size);
}

export function formatValue(value: number, unit: Unit): string {
  return { us: formatTime, bytes: formatBytes, count: formatCount }[unit](value);
}

export function formatShare(part: number, whole: number): string {
  if (whole <= 0) {
    return "–";
  }
  const percent = Math.abs((100 * part) / whole);
  const sign = part < 0 ? MINUS : "";
  if (percent > 0 && percent < 0.05) {
    return "<0.1%";
  }
  return `${sign}${percent >= 99.95 || percent === 0 ? grouped.format(percent) : percent.toFixed(1)}%`;
}

export function formatChange(change: number, unit: Unit): string {
  return (change > 0 ? "+" : "") + formatValue(change, unit);
}

/** From `before` to `after`: a percentage, or a factor once that is easier to read. */
export function formatRatio(before: number, after: number): string {
  if (before <= 0) {
    return after > 0 && before === 0 ? "new" : "–";
  }
  if (after >= 3 * before) {
    return `${formatCount(Number((after / before).toPrecision(2)))}×`;
  }
  const percent = (100 * Math.abs(after - before)) / before;
  const digits = percent.toFixed(percent < 9.95 ? 1 : 0);
  return digits === "0.0" ? "0%" : `${after > before ? "+" : MINUS}${digits}%`;
}

/** "1 request", "2 requests", "3 queries". */
export function formatCounted(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

const moment = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

/** In the reader's time zone. */
export function formatMoment(unixMs: number): string {
  return moment.format(unixMs);
}

/** The time of day, to the second. */
export function formatClock(unixMs: number): string {
  return new Date(unixMs).toLocaleTimeString();
}

export function formatAgo(unixMs: number, nowMs: number): string {
  const seconds = Math.floor((nowMs - unixMs) / 1000);
  const spans = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ] as const;
  const span = spans.find(([length]) => seconds >= length);
  return span ? `${Math.floor(seconds / span[0])} ${span[1]} ago` : "just now";
}
