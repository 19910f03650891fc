// The time range of a selection.

import type { Selected } from "./answers";
import { formatMoment } from "./format";
import { type Selection, type Term, termValue, withTerms } from "./selection";

export const PRESETS = [
  ["-15m", "Last 15 minutes"],
  ["-1h", "Last hour"],
  ["-6h", "Last 6 hours"],
  ["-24h", "Last 24 hours"],
  ["-7d", "Last 7 days"],
  ["-30d", "Last 30 days"],
  ["0", "All time"],
] as const;

const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86400, w: 604800 };

/** Unix seconds, or NaN. */
export function parseMoment(text: string, nowS: number): number {
  const relative = /^-(\d+(?:\.\d+)?)([smhdw])$/.exec(text);
  if (relative) {
    return nowS - Number(relative[1]) * SECONDS[relative[2]];
  }
  if (text === "now") {
    return nowS;
  }
  if (/^\d{13}$/.test(text)) {
    return Number(text) / 1000;
  }
  return /^\d+(\.\d+)?$/.test(text) ? Number(text) : Date.parse(text) / 1000;
}

/** As well as `from=0`, a release or a request with no start reaches back without limit. */
export function isAllTime(selection: Selection): boolean {
  const has = (key: string) => termValue(selection, key) !== undefined;
  return has("from") ? termValue(selection, "from") === "0" : has("release") || has("id");
}

/** `next` over the range of `last`, though adding or removing a release changes the default. */
export function keepingRange(last: Selection, next: Selection, nowS: number): Selection {
  if (termValue(next, "from") !== undefined || isAllTime(last) === isAllTime(next)) {
    return next;
  }
  const startS = resolveRange(last, nowS)?.[0] ?? 0;
  const isLastHour = startS > 0 && termValue(last, "to") === undefined;
  return withTerms(next, { from: isLastHour ? "-1h" : `${Math.floor(startS)}` });
}

/** It grows to whole minutes, which is what the store can still answer later. */
export function withRange(selection: Selection, fromS: number, toS: number): Selection {
  return snapRange(withTerms(selection, { from: `${Math.floor(fromS)}`, to: `${Math.ceil(toS)}` }));
}

function isFixedTime([key, text]: Term): boolean {
  return (key === "from" || key === "to") && /^\d/.test(text) && parseMoment(text, 0) > 0;
}

/** Fixed times grow to whole minutes, so that a link means the same tomorrow. */
export function snapRange(selection: Selection): Selection {
  return selection.map((term) => {
    const minutes = isFixedTime(term) ? parseMoment(term[1], 0) / 60 : 0;
    const round = term[0] === "from" ? Math.floor : Math.ceil;
    return Number.isInteger(minutes) ? term : [term[0], `${60 * round(minutes)}`];
  });
}

/** The steps of a chart that a drag is nearest to: at least one. */
export function stepsOver(fromS: number, toS: number, stepS: number): [number, number] {
  const [first, end] = [fromS, toS].map((unixS) => Math.round(unixS / stepS));
  const middle = Math.floor((fromS + toS) / 2 / stepS);
  return first < end ? [first * stepS, end * stepS] : [middle * stepS, (middle + 1) * stepS];
}

export function hasFixedTime(selection: Selection): boolean {
  return selection.some(isFixedTime);
}

/** Its fixed times become those that an answer really covered. */
export function withCovered(selection: Selection, { from, to }: Selected): Selection {
  return selection.map((term) =>
    isFixedTime(term) ? [term[0], (term[0] === "from" ? from : to) ?? term[1]] : term,
  );
}

/** In Unix seconds; `undefined` if it has no start or can't be read. */
export function resolveRange(selection: Selection, nowS: number): [number, number] | undefined {
  const from = termValue(selection, "from");
  const toS = parseMoment(termValue(selection, "to") ?? "now", nowS);
  const fromS = from === undefined ? toS - SECONDS.h : parseMoment(from, nowS);
  return !isAllTime(selection) && fromS < toS ? [fromS, toS] : undefined;
}

/** The same filters over the equally long period that ends where this one starts. */
export function periodBefore(selection: Selection, nowS: number): Selection | undefined {
  const range = resolveRange(selection, nowS);
  if (!range) {
    return undefined;
  }
  // The store counts by the minute, and the one that holds the start belongs to this period.
  const endS = Math.floor(range[0] / 60) * 60;
  return withRange(selection, endS - Math.round(range[1] - range[0]), endS);
}

export function describeRange(selection: Selection, nowS: number): string {
  const from = termValue(selection, "from");
  const to = termValue(selection, "to") ?? "now";
  if (isAllTime(selection) && to === "now") {
    return "All time";
  }
  const preset = PRESETS.find(([value]) => value === (from ?? "-1h"));
  if (preset && to === "now") {
    return preset[1];
  }
  const show = (text: string) => {
    const unixS = parseMoment(text, nowS);
    return text === "now" || Number.isNaN(unixS) ? text : formatMoment(unixS * 1000);
  };
  return from === undefined ? `Until ${show(to)}` : `${show(from)} – ${show(to)}`;
}
