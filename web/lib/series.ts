// What the charts over time show of a series.

import type { SeriesAnswer } from "./fleet-answers";

type Steps = Pick<SeriesAnswer, "step_s" | "covered_s">;

/** The range, or the data, begin or end within this step. */
export function isPartial({ step_s, covered_s }: Steps, step: number): boolean {
  return covered_s[step] < 0.95 * step_s;
}

/**
 * What each partial step would count if it were whole, and `null` for the others. A moment says
 * little, so none is taller than the tallest step that was really counted.
 */
export function projectCounts(steps: Steps, counts: readonly number[]): (number | null)[] {
  const most = Math.max(...counts);
  return counts.map((count, step) =>
    count > 0 && isPartial(steps, step)
      ? Math.min((count * steps.step_s) / steps.covered_s[step], most)
      : null,
  );
}

/** The releases that were deployed within the steps, the newest first. */
export function deploysOf({
  releases,
  time,
}: Pick<SeriesAnswer, "releases" | "time">): { release: string; unixS: number }[] {
  return releases
    .map(({ release, began }) => ({ release, unixS: Date.parse(began ?? "") / 1000 }))
    .filter(({ unixS }) => unixS >= time[0])
    .sort((a, b) => b.unixS - a.unixS);
}
