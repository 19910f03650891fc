import type { VNode } from "preact";
import type { Frame } from "../../lib/answers";
import { assignHues, groupColor, neutralColor, rankGroups } from "../../lib/colors";

const MOST_IN_LEGEND = 6;
const GROUP_NAMES = new Map([
  ["{app}", "Application"],
  ["{internal}", "Built-in"],
]);

export const COLORINGS = [
  ["package", "Package"],
  ["file", "File"],
] as const;

export interface Coloring {
  /** By frame. */
  readonly colors: readonly string[];
  readonly key: readonly (readonly [name: string, color: string])[];
}

/** The engine's own frames are grey. `weights` is by frame, and decides which group comes first. */
export function colorFrames(
  frames: readonly Frame[],
  weights: ArrayLike<number>,
  by: string | undefined,
  isDark: boolean,
): Coloring {
  const groupOf = (frame: Frame) => (by === "file" && frame.file) || frame.package;
  const names = frames.map((frame) => (frame.kind === "engine" ? "" : groupOf(frame)));
  const groups = rankGroups(names, weights).flatMap(({ name }) => name || []);
  const hues = assignHues(groups);
  const colors = frames.map((frame, index) => {
    const hue = hues.get(names[index]);
    const member = by === "file" ? frame.name : frame.file || frame.name;
    return hue === undefined ? neutralColor(isDark) : groupColor(hue, isDark, member);
  });
  const key = [...hues]
    .slice(0, MOST_IN_LEGEND)
    .map(([name, hue]) => [GROUP_NAMES.get(name) ?? name, groupColor(hue, isDark)] as const);
  return { colors, key };
}

export function Legend({ entries }: { entries: Coloring["key"] }): VNode {
  return (
    <ul class="legend" aria-label="Colours">
      {entries.map(([name, color]) => (
        <li key={name} style={{ "--swatch": color }}>
          {name}
        </li>
      ))}
    </ul>
  );
}
