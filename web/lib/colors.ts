// The colours of boxes. All are of one lightness, so one colour of text reads well on each.

import { hashText } from "./hash";

/** Dark orange is brown, so the dark theme starts from blue. */
const HUES = {
  light: [58, 238, 150, 305, 108, 190, 350, 275],
  dark: [260, 200, 150, 345, 80, 28, 312, 118],
};

/** These come first in `HUES`, so that they look the same in every profile. */
const FIXED_GROUPS = ["{app}", "{internal}"];

function tone(isDark: boolean, chroma: number, hue: number, lift = 0): string {
  const lightness = (isDark ? 0.46 : 0.855) + lift;
  return `oklch(${lightness.toFixed(3)} ${chroma.toFixed(3)} ${hue})`;
}

export function neutralColor(isDark: boolean): string {
  return tone(isDark, 0.008, 260, isDark ? -0.1 : 0.035);
}

/**
 * Gives each group a hue's number, which follows from its name so that it holds from view to view.
 * Earlier groups choose first, and none share a hue until all are taken.
 */
export function assignHues(groups: readonly string[]): Map<string, number> {
  const count = HUES.light.length - FIXED_GROUPS.length;
  const taken = new Set<number>();
  const choose = (name: string): number => {
    let free = hashText(name) % count;
    while (taken.has(free) && taken.size < count) {
      free = (free + 1) % count;
    }
    taken.add(free);
    return FIXED_GROUPS.length + free;
  };
  return new Map(
    groups.map((name) => [
      name,
      FIXED_GROUPS.includes(name) ? FIXED_GROUPS.indexOf(name) : choose(name),
    ]),
  );
}

/** `member` varies the shade, so that the files of one package stand apart. */
export function groupColor(hue: number, isDark: boolean, member?: string): string {
  const hash = member === undefined ? 12 : hashText(member) % 25;
  const angle = HUES[isDark ? "dark" : "light"][hue] + 5 * ((hash % 5) - 2);
  return tone(isDark, 0.085, angle, 0.017 * (Math.floor(hash / 5) - 2));
}

const SPAN_HUES: Partial<Record<string, number>> = { sql: 305, http: 150, redis: 20, block: 95 };

/** Stronger than a function's, so that queries stand out on a timeline. */
export function spanColor(kind: string, isDark: boolean): string {
  return tone(isDark, 0.13, SPAN_HUES[kind] ?? hashText(kind) % 360, isDark ? 0.05 : -0.09);
}

export interface Group {
  readonly name: string;
  readonly weight: number;
}

/** Adds up `weights` by `names`, heaviest first. */
export function rankGroups(names: readonly string[], weights: ArrayLike<number>): Group[] {
  const sums = new Map<string, number>();
  names.forEach((name, index) => {
    sums.set(name, (sums.get(name) ?? 0) + weights[index]);
  });
  return [...sums].map(([name, weight]) => ({ name, weight })).sort((a, b) => b.weight - a.weight);
}

export const CHANGE_STEPS = 8;

/**
 * From -CHANGE_STEPS (gone) to CHANGE_STEPS (new). A change that is tiny beside `whole` stays
 * pale however large its ratio, or stray samples would outshine the real regression.
 */
export function changeStep(before: number, after: number, whole: number): number {
  const size = Math.abs(after - before);
  const scale = Math.max(Math.abs(before), Math.abs(after), 0.05 * Math.abs(whole), size);
  const strength = size === 0 ? 0 : size / scale;
  const step = strength < 0.03 ? 0 : Math.round(CHANGE_STEPS * Math.sqrt(strength));
  return after < before && step > 0 ? -step : step;
}

/** Red and green, or for colour-blind readers orange and blue. */
export function changeColor(step: number, isDark: boolean, isColorBlind: boolean): string {
  if (step === 0) {
    return neutralColor(isDark);
  }
  const strength = Math.abs(step) / CHANGE_STEPS;
  const [worse, better] = isColorBlind ? [58, 250] : [25, 150];
  const lift = isDark ? 0.15 * strength - 0.1 : 0.045 - 0.17 * strength;
  return tone(isDark, 0.16 * strength, step > 0 ? worse : better, lift);
}
