// What a list of pauses and resumes amounts to. For each agent, the latest that matches it wins.

import type { Pause } from "./fleet-answers";
import { parseSelection } from "./selection";

/** Whether two selections ask for different values of one label, so that no agent has both. */
function areApart(a: string, b: string): boolean {
  const plainTerms = (text: string) =>
    (parseSelection(text) ?? []).filter(([key, value]) => !/!$/.test(key) && !/\*/.test(value));
  const valuesOf = (text: string, key: string) =>
    plainTerms(text).flatMap((term) => (term[0] === key ? [term[1]] : []));
  return plainTerms(a).some(([key]) => {
    const [left, right] = [valuesOf(a, key), valuesOf(b, key)];
    return right.length > 0 && !left.some((value) => right.includes(value));
  });
}

/** One sentence for each pause, with the resumes that came after it. `pauses` is oldest first. */
export function describePauses(pauses: readonly Pause[]): string[] {
  return pauses.flatMap(({ selection, paused }, at) => {
    const resumed = pauses
      .slice(at + 1)
      .filter((later) => !later.paused && !areApart(selection, later.selection))
      .map((later) => later.selection);
    const except = resumed.length > 0 ? `, except ${resumed.join(" and ")}` : "";
    return paused ? [`Recording is paused for ${selection || "every agent"}${except}.`] : [];
  });
}
